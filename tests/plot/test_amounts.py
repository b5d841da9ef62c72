import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from robustkernel import MKLRegressorCV, TableRegressor, plot


def test_a_regressors_parts_and_view_scores_are_drawn():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    template = MKLRegressorCV(["linear"], Cs=[5], cv=2)
    model = TableRegressor(regressor=template, views={"a": "a", "b": "b"}).fit(X, 3 * X.a + X.b)
    left, right = Figure().subplots(1, 2)
    shown = plot.ExplanationDisplay.from_estimator(model, X, 3, ax=left)
    assert shown.parts == pytest.approx([3, 1] * (X - X.mean()).to_numpy()[3], abs=0.1)
    plot.ViewWeightsDisplay.from_estimator(model, ax=right)
    assert right.get_xlabel().startswith("R² on held-out rows")
