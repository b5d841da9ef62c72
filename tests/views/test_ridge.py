import numpy as np
import pytest
from sklearn.linear_model import Ridge

from robustkernel._classification.labels import Labels
from robustkernel._classification.target import ClassTarget
from robustkernel._search.folds import make_folds
from robustkernel._search.trials import Sample
from robustkernel._views.ridge import ViewRidge


@pytest.mark.parametrize("width", [4, 30])
def test_held_out_scores_are_those_of_ridge_regression_on_each_fold(width):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(3, 40, width)), rng.integers(1, 4, 40) * 1.0
    target = ClassTarget(Labels.of(np.arange(40) % 3, 3, weights))
    folds = make_folds(3, features[0], target.responses)
    responses = Sample.whole(features[0], target, folds).responses
    fit = ViewRidge(features, responses.values().T, responses.weights * responses.sets, folds).fit(
        [0, 2], 0.5
    )
    X, signs = np.hstack(features[[0, 2]]), target.responses.signs().T
    for train, test in folds.splits:
        centred = signs[train] - np.average(signs[train], axis=0, weights=weights[train])
        ridge = Ridge(1.0, fit_intercept=False).fit(X[train], centred, weights[train])
        np.testing.assert_allclose(fit.held_out.sum(0)[test], ridge.predict(X[test]), atol=1e-9)
