import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from robustkernel import RobustSVC, RobustSVCCV, TableModel, plot

FORMULA = r"$\nosuch$"


@pytest.fixture(autouse=True)
def figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def quick():
    return RobustSVCCV(Cs=[1], gammas=[0.1], cv=2)


@pytest.fixture(scope="module")
def fitted():
    random, codes = np.random.default_rng(0), np.arange(60) % 3
    X = pd.DataFrame(random.normal(size=(60, 3)).round(2), columns=["a", "b", FORMULA])
    X[FORMULA] += 6 * codes
    X["colour"] = random.choice(["red", "blue"], 60)
    return TableModel(classifier=quick()).fit(X, np.array(["x", "y", FORMULA])[codes]), X


def bars(display):
    names = [text.get_text() for text in display.ax_.get_yticklabels()]
    return dict(zip(names, display.ax_.containers[-1].datavalues, strict=True))


def test_importances_are_by_the_tables_columns_with_their_spread(fitted):
    model, _ = fitted
    display = plot.ImportanceDisplay.from_estimator(model, top=2)
    display.figure_.draw_without_rendering()
    assert next(iter(bars(display).items())) == (FORMULA, model.feature_importances_[2])
    whisker = display.ax_.collections[0].get_segments()[0][:, 0]
    assert np.ptp(whisker) == pytest.approx(2 * model.feature_importances_std_[2])
    assert "Not shown: 2 columns" in display.ax_.get_xlabel()


def test_a_rows_bars_add_up_to_its_lead_over_the_runner_up(fitted):
    model, X = fitted
    display = plot.ExplanationDisplay.from_estimator(model, X.iloc[:, ::-1], 2, top=1)
    display.figure_.draw_without_rendering()
    assert (display.label, display.rival) == (FORMULA, "y")
    assert list(bars(display)) == [f"{FORMULA} = {X[FORMULA][2]:g}", "3 other columns"]
    totals = dict(zip(model.classes_, model.explain(X)[2].sum(axis=0), strict=True))
    assert sum(bars(display).values()) == pytest.approx(totals[FORMULA] - totals["y"])


def test_a_pipeline_transforms_the_row_and_either_class_can_be_explained(fitted):
    X = fitted[1].iloc[:, :3]
    model = make_pipeline(StandardScaler(), quick()).fit(X, np.arange(60) % 3 == 0)
    parts = model[-1].explain(model[0].transform(X))[1]
    predicted = plot.ExplanationDisplay.from_estimator(model, X, 1)
    np.testing.assert_allclose(predicted.parts, -parts, atol=1e-6)
    other = plot.ExplanationDisplay.from_estimator(model, X, 1, label=True)
    np.testing.assert_allclose(other.parts, parts, atol=1e-6)
    assert plot.ImportanceDisplay.from_estimator(model).names == list(X)
    with pytest.raises(ValueError, match="but the classes are"):
        plot.ExplanationDisplay.from_estimator(model, X, label="cat")
    with pytest.raises(ValueError, match="Fit RobustSVCCV"):
        plot.ImportanceDisplay.from_estimator(RobustSVC().fit(X, np.arange(60) % 2))
