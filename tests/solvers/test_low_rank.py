import numpy as np
import pytest
from scipy import sparse

from robustkernel import RobustSVC, RobustSVCCV, datasets
from robustkernel._kernels.functions import KernelFunction


def test_nearly_full_rank_is_nearly_exact(blobs):
    X, y = blobs(200, features=2, noise=0.1)
    exact, low = (RobustSVC(rank=rank, tol=1e-7).fit(X, y) for rank in (None, 199))
    np.testing.assert_allclose(low.decision_function(X), exact.decision_function(X), atol=1e-3)


def test_auto_spends_effort_where_the_labels_need_it():
    X = np.random.default_rng(0).uniform(0, 10, (6000, 2))
    easy, hard = X[:, 0] > 5, np.floor(X).sum(axis=1) % 2
    simple, fine = (RobustSVC(10, gamma=3.0).fit(X, y) for y in (easy, hard))
    coarse = RobustSVC(10, gamma=3.0, rank=128).fit(X, hard)
    assert len(simple.support_) < len(fine.support_)
    assert fine.score(X, hard) > coarse.score(X, hard) + 0.05
    assert RobustSVC(gamma=1e-3).fit(X, easy).rank_ < 30


def test_a_search_refits_on_enough_landmarks_for_a_linear_boundary():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7000, 500))
    y = X.sum(axis=1) > 0
    noisy = y[:4000] ^ (rng.random(4000) < 0.3)
    auto, low = (
        RobustSVCCV(Cs=[0.3], gammas=[8e-4], rank=rank).fit(X[:4000], noisy)
        for rank in ("auto", 128)
    )
    assert auto.rank_ >= 500
    assert auto.score(X[4000:], y[4000:]) > low.score(X[4000:], y[4000:]) + 0.1


def test_a_head_start_begins_lower_and_ends_no_higher(blobs, fit_by_plan):
    def both(y):
        problem = X, y, KernelFunction("rbf", 0.15), 1.0, "rch", 20
        return [fit_by_plan(*problem, head_start=each) for each in (False, True)]

    (X, y), (X_test, y_test) = blobs(40_000, noise=0.2), blobs(20_000, seed=1)
    cold, warm = both(y)
    assert warm.objective_path[0] < cold.objective_path[0]
    assert warm.objective_path[-1] <= 1.001 * cold.objective_path[-1]
    # The objective is not convex, so the two may end at different points that are equally good.
    right = [np.mean((each.expansion(X_test)[:, 0] > 0) == y_test) for each in (cold, warm)]
    assert right[1] >= right[0] - 0.004
    periodic = both(np.arange(40_000) % 11 == 0)
    np.testing.assert_array_equal(*(each.expansion.terms[0].coef for each in periodic))


def test_max_memory_bounds_the_peak_and_changes_nothing(blobs, peak_bytes):
    X, y = blobs(60_000, classes=3, features=10, noise=0.1)
    free, unbounded = peak_bytes(lambda: RobustSVC(rank=150).fit(X, y))
    tight, bounded = peak_bytes(lambda: RobustSVC(rank=150, max_memory="25MB").fit(X, y))
    assert bounded < 25e6 < unbounded / 1.5
    np.testing.assert_allclose(tight.decision_function(X), free.decision_function(X), atol=1e-2)


def test_max_memory_bounds_a_search(blobs, peak_bytes):
    X, y = blobs(30_000, features=10, noise=0.1)
    search = RobustSVCCV(Cs=[0.3, 3], gammas=[0.03, 0.1], cv=3, rank=150, max_memory="25MB")
    model, peak = peak_bytes(lambda: search.fit(X, y))
    assert peak < 25e6
    assert np.isfinite(model.oof_decision_).all()


def test_a_memory_map_is_never_loaded_whole(blobs, tmp_path, peak_bytes):
    X, y = blobs(40_000, features=250)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    score, peak = peak_bytes(lambda: RobustSVC(rank=30).fit(mapped, y).score(mapped, y))
    assert peak < mapped.nbytes * 0.8
    assert score > 0.7


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2", "cosine"])
def test_sparse_rows_are_never_made_dense(kernel, peak_bytes):
    X = sparse.random_array((3000, 100_000), density=1e-4, format="csr", rng=0)
    y = np.arange(3000) % 2
    X = sparse.hstack([X, 3.0 * y[:, None]], format="csr")
    score, peak = peak_bytes(lambda: RobustSVC(kernel=kernel, rank=100).fit(X, y).score(X, y))
    assert peak < 100 * 100_000 * 8 / 2  # less than even the landmarks would take
    assert score > 0.95


def test_prediction_never_builds_the_whole_kernel(blobs, peak_bytes):
    model, (new, _) = RobustSVC().fit(*blobs(600, noise=0.3)), blobs(50_000)
    _, peak = peak_bytes(lambda: model.predict(new))
    assert peak < 50_000 * len(model.support_) * 8 / 10


@pytest.mark.parametrize("options", [{"rank": None}, {"rank": 100_000}, {"max_memory": "1MB"}])
def test_too_large_a_fit_is_refused_before_it_allocates(options, peak_bytes):
    X, y = np.arange(1e6)[:, None], np.arange(10**6) % 2

    def refuse():
        with pytest.raises(MemoryError, match="rank"):
            RobustSVC(**options).fit(X, y)

    assert peak_bytes(refuse)[1] < 1e8


def test_a_loose_fit_at_a_large_C_stops_within_a_few_percent_of_a_tight_one():
    data = datasets.make_moons(3000)
    y = datasets.flip_labels(data.y, 0.1)[0]
    loose, tight = (RobustSVC(100, tol=tol).fit(data.X, y) for tol in (1e-3, 9e-4))
    assert loose.n_iter_ < tight.n_iter_ / 2
    assert loose.objective_path_[-1] < 1.03 * tight.objective_path_[-1]
