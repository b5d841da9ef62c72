import numpy as np
import pytest
from sklearn.model_selection import KFold, ShuffleSplit

from robustkernel import RobustSVC
from robustkernel._kernels.columns import measure_columns
from robustkernel._search import screening as screening_module
from robustkernel._search.folds import make_folds
from robustkernel._search.grid import Grid, fixed_kernels
from robustkernel._search.search import Search
from robustkernel._selection.calibration import Evidence
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.targets import Targets

TIGHT = Stopping(tol=1e-8)


def search(X, y, cv, request, class_weight=None, kernel="rbf", gammas=(0.2,), Cs=2, losses="rch"):
    ones = np.ones(len(y))
    targets = Targets(y, y.max() + 1, ones, class_weight)
    grid = Grid.of(fixed_kernels(X, measure_columns(X, ones), kernel, gammas, 3, 0), Cs, losses)
    return Search(X, targets, make_folds(cv, X, targets), Evidence(y, ones, ones), grid, request)


def test_scores_equal_separate_fits_on_each_split(blobs):
    X, y = blobs(90, classes=3, noise=0.1)
    cv = ShuffleSplit(3, test_size=0.3, random_state=0)
    screening = search(X, y, cv, Request(stopping=TIGHT), "balanced", losses=["hinge"]).screen()
    totals, counts = np.zeros((90, 3)), np.zeros((90, 1))
    for train, test in cv.split(X):
        model = RobustSVC(**screening.settings[0], class_weight="balanced", tol=1e-8)
        totals[test] += model.fit(X[train], y[train]).decision_function(X[test])
        counts[test] += 1
    assert {0, 1, 2} <= set(counts.ravel())
    expected = totals / np.where(counts, counts, np.nan)
    np.testing.assert_allclose(screening.oof[0], expected, atol=1e-4)


@pytest.mark.parametrize("rank", [None, 20])
def test_a_held_out_label_cannot_move_its_own_score(blobs, rank):
    X, y = blobs(100, noise=0.1)
    changed = y.copy()
    changed[7] = 1 - y[7]
    scores = []
    for labels in (y, changed):
        searching = search(X, labels, KFold(4), Request(rank=rank), "balanced")
        scores.append([searching.screen().oof[0, :, 0], searching.refit(np.ones(1))[1][:, 0]])
    moved = np.abs(np.subtract(*scores))
    assert moved[:, :25].max() < 1e-9
    assert moved[:, 25:].max() > 1e-2


def test_a_refit_is_the_average_of_its_settings(blobs):
    X, y = blobs(100, noise=0.1)
    searching = search(
        X, y, 3, Request(stopping=TIGHT), gammas=[0.1, 1], Cs=[0.5, 5], losses=["hinge"]
    )
    screening, weights = searching.screen(), np.array([0.5, 0.2, 0, 0.3])
    refit, oof = searching.refit(weights)
    alone = [
        RobustSVC(**each, tol=1e-8).fit(X, y).decision_function(X) for each in screening.settings
    ]
    assert len(refit.model.terms) == 2
    np.testing.assert_allclose(refit.model(X)[:, 0], weights @ alone, atol=1e-4)
    np.testing.assert_allclose(oof[:, 0], weights @ screening.oof[..., 0], atol=1e-4)


@pytest.mark.parametrize("max_memory", [None, 10**9], ids=["kept factor", "new factor"])
@pytest.mark.parametrize("rank", [None, 60])
def test_reweighting_equals_a_fit_with_sample_weights(blobs, rank, max_memory):
    X, y = blobs(100, classes=3, noise=0.1)
    request, factors = Request(rank, max_memory, stopping=TIGHT), np.linspace(0.1, 2, 100)
    searching = search(X, y, 3, request, kernel="linear", losses=["squared_hinge"])
    settings = searching.screen().settings[0]
    searching.refit(np.ones(1))
    second = searching.reweighted(factors)
    expected = RobustSVC(**settings, tol=1e-8).fit(X, y, factors).decision_function(X)
    np.testing.assert_allclose(second.model(X), expected, atol=1e-3)
    np.testing.assert_allclose(second.scores, expected, atol=1e-3)


def test_large_data_is_screened_on_a_sample_that_keeps_rare_classes(blobs, monkeypatch):
    monkeypatch.setattr(screening_module, "SCREENED_ROWS", 300)
    X, y = blobs(3000)
    y[:3] = 2
    searching = search(X, y, 3, Request())
    screening = searching.screen()
    assert len(screening.rows) < 310
    assert {0, 1, 2} <= set(screening.rows)
    assert (searching.refit(np.ones(1))[1].argmax(axis=1) == y).mean() > 0.9


def test_the_fit_on_all_rows_resumes_from_a_split_that_has_the_class(blobs):
    X, y = blobs(400)
    y[[0, 100, 200, 300]] = [2, 3, 4, 5]  # each split lacks one of these classes
    searching = search(X, y, KFold(4), Request(rank=40), Cs=[3.0, 30.0])
    searching.screen()
    solutions = searching._screened[0].pieces[0].solutions
    start = solutions.start
    resumed = solutions.resumed(solutions.settings[1:], [0, 1, 2, 3, 4]).coef.reshape(5, 6, -1)
    np.testing.assert_array_equal(resumed[:4], start.coef[1])
    for output in range(2, 6):
        (source,) = np.flatnonzero((resumed[:4, output] == resumed[4, output]).all(axis=1))
        assert source != output - 2


def test_groups_stay_whole_and_classes_spread():
    y, groups = np.arange(120) // 60, np.arange(120) // 6
    folds = make_folds(5, None, Targets(y, 2, np.ones(120)), groups)
    assert sorted(np.concat([test for _, test in folds.splits])) == list(range(120))
    for train, test in folds.splits:
        assert not set(groups[train]) & set(groups[test])
        assert np.bincount(y[test]).tolist() == [12, 12]


def test_groups_give_the_same_folds_as_numbers_and_as_text():
    targets, groups = Targets(np.arange(120) % 2, 2, np.ones(120)), np.arange(120) // 6
    numbers, text = (make_folds(5, None, targets, each) for each in (groups, groups.astype(str)))
    for (_, ours), (_, theirs) in zip(numbers.splits, text.splits, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_search_that_fits_exactly_keeps_its_tol(blobs):
    X, y = blobs(1100, noise=0.1)
    auto, exact = (search(X, y, 2, Request(rank=rank), Cs=[10]).screen() for rank in ("auto", None))
    np.testing.assert_allclose(auto.oof, exact.oof, atol=1e-6)
