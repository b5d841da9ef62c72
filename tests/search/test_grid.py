import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, ShuffleSplit

from robustkernel import RobustSVC
from robustkernel._search import grid
from robustkernel._search.folds import make_folds
from robustkernel._search.refit import _resumed
from robustkernel._solvers.problems import Labels, Options


def search(X, y, cv, options, class_weight=None, **settings):
    labels = Labels(y, y.max() + 1, np.ones(len(y)), class_weight)
    defaults = {"kernel": "rbf", "gammas": [0.2], "Cs": [2.0], "losses": ["rch"]}
    folds = make_folds(cv, X, labels)
    return grid.KernelSearch(X, labels, folds, options, degree=3, coef0=0, **defaults | settings)


def test_scores_equal_separate_fits_on_each_split(blobs):
    X, y = blobs(90, classes=3, noise=0.1)
    cv = ShuffleSplit(3, test_size=0.3, random_state=0)
    screening = search(X, y, cv, Options(tol=1e-8), "balanced", losses=["hinge"]).screen()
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
        searching = search(X, labels, KFold(4), Options(rank=rank), "balanced")
        scores.append([searching.screen().oof[0, :, 0], searching.refit(np.ones(1))[1][:, 0]])
    moved = np.abs(np.subtract(*scores))
    assert moved[:, :25].max() < 1e-9
    assert moved[:, 25:].max() > 1e-2


def test_a_refit_is_the_average_of_its_settings(blobs):
    X, y = blobs(100, noise=0.1)
    searching = search(X, y, 3, Options(tol=1e-8), gammas=[0.1, 1], Cs=[0.5, 5], losses=["hinge"])
    screening, weights = searching.screen(), np.array([0.5, 0.2, 0, 0.3])
    refit, oof = searching.refit(weights)
    alone = [
        RobustSVC(**each, tol=1e-8).fit(X, y).decision_function(X) for each in screening.settings
    ]
    assert len(refit.model().terms) == 2
    np.testing.assert_allclose(refit.model()(X)[:, 0], weights @ alone, atol=1e-4)
    np.testing.assert_allclose(oof[:, 0], weights @ screening.oof[..., 0], atol=1e-4)


@pytest.mark.parametrize("max_memory", [None, 10**9], ids=["kept factor", "new factor"])
@pytest.mark.parametrize("rank", [None, 60])
def test_reweighting_equals_a_fit_with_sample_weights(blobs, rank, max_memory):
    X, y = blobs(100, classes=3, noise=0.1)
    options, factors = Options(rank, 1e-8, max_memory=max_memory), np.linspace(0.1, 2, 100)
    searching = search(X, y, 3, options, kernel="linear", losses=["squared_hinge"])
    settings = searching.screen().settings[0]
    searching.refit(np.ones(1))
    second = searching.reweighted(factors)
    expected = RobustSVC(**settings, tol=1e-8).fit(X, y, factors).decision_function(X)
    np.testing.assert_allclose(second.model()(X), expected, atol=1e-3)
    np.testing.assert_allclose(second.scores, expected, atol=1e-3)


def test_a_refit_at_a_higher_rank_resumes_the_screening():
    X = np.random.default_rng(0).uniform(0, 6, (2500, 2))
    y = np.floor(X).sum(axis=1).astype(int) % 2
    searching = search(X, y, 3, Options(), gammas=[6.0])
    screened = searching.screen().oof[0, :, 0]
    rank = searching._screened[0].factor.rank
    refit, oof = searching.refit(np.ones(1))
    direct = RobustSVC(2.0, gamma=6.0, rank=refit.rank).fit(X, y)
    assert refit.rank > rank
    assert ((oof[:, 0] > 0) == y).mean() >= ((screened > 0) == y).mean() - 0.005
    assert ((refit.model()(X)[:, 0] > 0) == direct.predict(X)).mean() > 0.99


def test_a_kernel_is_credited_with_the_share_that_its_landmarks_miss(blobs):
    X, y = blobs(2100, features=20)
    gammas = [1e-3, 0.02, 0.04]
    searching = search(X, y, 3, Options(), gammas=gammas)
    credits = searching.screen().unseen

    def missed(gamma, positions):
        cross = rbf_kernel(X, X[positions], gamma=gamma)
        return 1 - (cross * np.linalg.solve(cross[positions], cross.T).T).sum(axis=1).mean()

    for gamma, credit, screened in zip(gammas, credits, searching._screened, strict=True):
        positions = screened.factor._landmarks.basis.positions
        least, most = (missed(gamma, positions[: len(positions) // part]) for part in (1, 2))
        assert 0.9 * least < credit < 1.1 * most  # it is measured before the last landmarks
    assert not search(X, y, 3, Options(rank=128), gammas=gammas).screen().unseen.any()


def test_large_data_is_screened_on_a_sample_that_keeps_rare_classes(blobs, monkeypatch):
    monkeypatch.setattr(grid, "SCREENED_ROWS", 300)
    X, y = blobs(3000)
    y[:3] = 2
    searching = search(X, y, 3, Options())
    screening = searching.screen()
    assert len(screening.rows) < 310
    assert {0, 1, 2} <= set(screening.rows)
    assert (searching.refit(np.ones(1))[1].argmax(axis=1) == y).mean() > 0.9


def test_the_fit_on_all_rows_resumes_from_a_split_that_has_the_class(blobs):
    X, y = blobs(400)
    y[[0, 100, 200, 300]] = [2, 3, 4, 5]  # each split lacks one of these classes
    searching = search(X, y, KFold(4), Options(rank=40), Cs=[3.0, 30.0])
    searching.screen()
    start = searching._screened[0].start
    resumed = _resumed(start, np.array([1]), [0, 1, 2, 3, 4]).coef.reshape(5, 6, -1)
    np.testing.assert_array_equal(resumed[:4], start.coef[1])
    for output in range(2, 6):
        (source,) = np.flatnonzero((resumed[:4, output] == resumed[4, output]).all(axis=1))
        assert source != output - 2


def test_groups_stay_whole_and_classes_spread():
    y, groups = np.arange(120) // 60, np.arange(120) // 6
    folds = make_folds(5, None, Labels(y, 2, np.ones(120)), groups)
    assert sorted(np.concat([test for _, test in folds.splits])) == list(range(120))
    for train, test in folds.splits:
        assert not set(groups[train]) & set(groups[test])
        assert np.bincount(y[test]).tolist() == [12, 12]


def test_a_search_that_fits_exactly_keeps_its_tol(blobs):
    X, y = blobs(1100, noise=0.1)
    auto, exact = (search(X, y, 2, Options(rank=rank), Cs=[10]).screen() for rank in ("auto", None))
    np.testing.assert_allclose(auto.oof, exact.oof, atol=1e-6)
