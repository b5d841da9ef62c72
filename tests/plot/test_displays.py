import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from robustkernel import MKLClassifier, MKLClassifierCV, RobustSVC, RobustSVCCV, losses, plot

# As a formula the first is an error, and a legend would drop the second.
NAMES = [r"$\nosuch$", "_other"]


@pytest.fixture(autouse=True)
def figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def data(blobs):
    X, y = blobs(120, features=2, noise=0.15)
    return pd.DataFrame(X, columns=NAMES), np.array(NAMES)[y]


@pytest.fixture(scope="module")
def searched(data):
    return RobustSVCCV(Cs=[0.1, 1, 10], gammas=[0.05, 0.5], cv=3).fit(*data)


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(display):
    display.figure_.draw_without_rendering()
    return texts(display.ax_.get_legend().get_texts())


def test_losses_are_drawn_against_the_margin():
    display = plot.LossDisplay.from_losses(["hinge", losses.Ramp(cap=1.5)])
    hinge, ramp, _ = display.ax_.lines
    np.testing.assert_allclose(hinge.get_ydata(), np.maximum(1 - hinge.get_xdata(), 0))
    assert ramp.get_ydata().max() == 1.5
    assert legend(display) == ["hinge", "Ramp(cap=1.5)", "0-1 loss"]


def test_an_estimators_loss_is_its_own_or_the_searchs_best(searched):
    assert plot.LossDisplay.from_estimator(RobustSVC(loss="ramp")).names == ["ramp"]
    assert plot.LossDisplay.from_estimator(searched).names == ["rch"]
    with pytest.raises(ValueError, match="names no loss"):
        plot.LossDisplay.from_estimator(MKLClassifier())


def test_the_boundary_is_where_the_score_is_zero_and_suspects_are_ringed(searched, data):
    display = plot.DecisionBoundaryDisplay.from_estimator(searched, *data)
    boundary = display.ax_.collections[1].get_paths()[0].vertices
    assert abs(searched.decision_function(pd.DataFrame(boundary, columns=NAMES))).max() < 0.01
    assert len(searched.suspects_) > 0
    rings = display.ax_.collections[-1].get_offsets()
    np.testing.assert_array_equal(rings, data[0].iloc[searched.suspects_])
    assert legend(display) == [*NAMES, "suspect label"]
    assert display.ax_.get_xlabel() == NAMES[0]


def test_other_rows_than_the_training_rows_get_no_rings(searched, data):
    X, y = data
    assert legend(plot.DecisionBoundaryDisplay.from_estimator(searched, X[:50], y[:50])) == NAMES


def test_a_multiclass_pipeline_is_shown_in_the_users_units(blobs):
    X, y = blobs(60, classes=3, features=2)
    X = 1000 + 50 * X
    model = make_pipeline(StandardScaler(), RobustSVC()).fit(X, y)
    display = plot.DecisionBoundaryDisplay.from_estimator(model, X, y, grid_resolution=20)
    grid = np.column_stack([display.xx0.ravel(), display.xx1.ravel()])
    assert (display.scores.argmax(axis=-1).ravel() == model.predict(grid)).all()
    assert legend(display) == ["0", "1", "2"]


def test_a_boundary_needs_two_features(blobs):
    X, y = blobs(20, features=3)
    with pytest.raises(ValueError, match="needs 2 features, but X has 3"):
        plot.DecisionBoundaryDisplay.from_estimator(RobustSVC().fit(X, y), X, y)


def test_view_weights_are_sorted_bars_with_their_spread(data):
    views = {name: [position] for position, name in enumerate(NAMES)}
    model = MKLClassifierCV(["rbf"], views=views, Cs=[1], cv=3).fit(*data)
    display = plot.ViewWeightsDisplay.from_estimator(model, scores=False)
    display.figure_.draw_without_rendering()
    names, widths = (
        texts(display.ax_.get_yticklabels()),
        [b.get_width() for b in display.ax_.patches],
    )
    assert dict(zip(names, widths, strict=True)) == pytest.approx(model.view_weights_)
    assert widths[0] >= widths[1]
    whiskers = [np.ptp(line[:, 0]) / 2 for line in display.ax_.collections[0].get_segments()]
    assert whiskers == pytest.approx([model.view_weights_std_[name] for name in names])
    assert plot.SearchDisplay.from_estimator(model).scores.size == len(model.cv_results_["params"])


def test_view_scores_lead_with_the_best_view_alone():
    scores = {"alone": [0.6, 0.9], "alone_se": [0.05, 0.02], "without": [0.9, 0.6]}
    scores["without_se"] = [0.02, 0.05]
    ax = plot.ViewWeightsDisplay(["heavy", "good"], [0.8, 0.2], scores=scores).plot().ax_
    ax.figure.draw_without_rendering()
    assert texts(ax.get_yticklabels()) == ["good", "heavy"]
    assert list(ax.containers[0].lines[0].get_xdata()) == [0.9, 0.6]
    whiskers = [np.ptp(line[:, 0]) / 2 for line in ax.collections[0].get_segments()]
    assert whiskers == pytest.approx([0.02, 0.05])
    assert texts(ax.child_axes[0].get_yticklabels()) == ["20%", "80%"]


def test_view_weights_per_class_are_averaged(blobs):
    model = MKLClassifier(["rbf"], views={"a": [0, 1], "b": [2, 3]}, shared=False)
    display = plot.ViewWeightsDisplay.from_estimator(model.fit(*blobs(45, classes=3)))
    assert display.weights == pytest.approx(model.kernel_weights_.mean(axis=0))
    assert display.spreads is None


def test_the_search_surface_holds_each_score_and_stars_the_best(searched):
    ax = plot.SearchDisplay.from_estimator(searched).ax_
    results = pd.DataFrame(searched.cv_results_)
    expected = results.pivot(index="param_gamma", columns="param_C", values="mean_test_score")
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert texts(ax.get_yticklabels()) == ["gamma=0.05", "gamma=0.5"]
    column, row = ax.collections[0].get_offsets()[0].astype(int)
    best = searched.best_params_
    assert (expected.index[row], expected.columns[column]) == (best["gamma"], best["C"])


def test_the_quality_histogram_counts_every_scored_row(searched):
    bars = plot.LabelQualityDisplay.from_estimator(searched).ax_.containers
    count = len(searched.suspects_)
    assert [sum(part.datavalues) for part in bars] == [count, 120 - count]
    assert legend(plot.LabelQualityDisplay([0.1, np.nan, 0.9], [0]).plot()) == [
        "1 suspect",
        "1 other",
    ]


def test_convergence_is_the_distance_from_the_last_objective(data):
    model = RobustSVC().fit(*data)
    display = plot.ConvergenceDisplay.from_estimator(model, name=NAMES[0])
    path = model.objective_path_
    np.testing.assert_allclose(display.ax_.lines[0].get_ydata(), path[:-1] / path[-1] - 1)
    assert display.ax_.get_yscale() == "log"
    second = plot.ConvergenceDisplay([4, 2, 1], NAMES[1]).plot(ax=display.ax_)
    assert second.ax_ is display.ax_
    assert legend(second) == NAMES


def test_a_convex_fit_has_no_steps_to_show(data):
    ax = plot.ConvergenceDisplay.from_estimator(RobustSVC(loss="hinge").fit(*data)).ax_
    assert texts(ax.texts) == ["The start was already final"]


def test_the_wrong_estimator_is_named_with_the_right_one(data):
    with pytest.raises(ValueError, match=r"RobustSVC does not have. Fit RobustSVCCV"):
        plot.LabelQualityDisplay.from_estimator(RobustSVC().fit(*data))
    with pytest.raises(NotFittedError):
        plot.SearchDisplay.from_estimator(RobustSVCCV())
