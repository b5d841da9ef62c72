"""Both MKL classes on one factor per kernel, against the exact solver."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from robustkernel import Kernel, MKLClassifier, MKLClassifierCV, criteria, datasets, load, save

# These have few features, so their factors are complete and the exact fit is the right answer.
FINITE = ["linear", Kernel("poly", degree=2, coef0=1)]


def multiview(n, classes=2, noise=0.0, seed=0, **shape):
    shape = {"n_junk": 1, "n_features": 3} | shape
    data = datasets.make_multiview(n, n_classes=classes, random_state=seed, **shape)
    return data.X, datasets.flip_labels(data.y, noise)[0], data.views


def assert_same(low, exact, X, atol):
    np.testing.assert_allclose(low.kernel_weights_, exact.kernel_weights_, atol=atol)
    np.testing.assert_allclose(low.C_, exact.C_, rtol=10 * atol)
    np.testing.assert_allclose(low.decision_function(X), exact.decision_function(X), atol=10 * atol)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"p": 1.5}),
        (2, {"p": np.inf}),
        (2, {"C": 3.0}),
        (2, {"C": 0.5, "p": 4}),
        (2, {"loss": "hinge"}),
        (2, {"loss": "rch", "C": 5.0}),
        (3, {"class_weight": {0: 3, 1: 1, 2: 0.5}}),
        (3, {"shared": False, "loss": "squared_hinge"}),
    ],
)
def test_complete_factors_give_the_exact_fit(classes, settings):
    X, y, views = multiview(150, classes, 0.1)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    low, exact = (
        MKLClassifier(FINITE, views=views, rank=rank, tol=1e-6, **settings).fit(X, y, weights)
        for rank in (20, None)
    )
    assert_same(low, exact, X, 1e-3)
    assert low.gap_ <= 1e-6 and low.rank_ == 10


@pytest.mark.parametrize("classes", [2, 3])
def test_nearly_separable_data_gives_the_exact_fit_in_few_iterations(classes):
    X, y, views = multiview(700, classes, separation=8)
    low, exact = (
        MKLClassifier(FINITE, views=views, rank=rank, tol=1e-5, max_iter=200).fit(X, y)
        for rank in (20, None)
    )
    assert_same(low, exact, X, 5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_hard_margin_takes_few_iterations(seed):
    X, y, views = multiview(700, seed=seed, separation=12)
    model = MKLClassifier(["rbf"], views=views, rank=100, max_iter=500).fit(X, y)
    assert model.gap_ <= 1e-3 and model.C_ > 500 and model.score(X, y) == 1


def test_a_hard_margin_that_many_rows_touch_takes_few_iterations():
    X, y = make_moons(6000, random_state=0)
    model = MKLClassifier(max_iter=500).fit(X, y)
    assert model.gap_ <= 1e-3 and model.score(X, y) == 1


def test_balanced_weights_on_very_rare_classes_take_few_iterations():
    X, y = make_blobs([3000, 800, 200, 5, 2], n_features=3, cluster_std=2.5, random_state=0)
    model = MKLClassifier(rank=60, class_weight="balanced", max_iter=400).fit(X, y)
    assert model.gap_ <= 1e-3


@pytest.mark.parametrize("rank", ["auto", 40])
def test_separable_rows_that_are_many_enough_for_float32(rank):
    X, y = make_blobs(8000, n_features=5, centers=3, cluster_std=0.3, random_state=1)
    model = MKLClassifier(rank=rank, max_iter=5000).fit(X, y)
    assert model.gap_ <= 1e-3 and model.score(X, y) == 1


@pytest.mark.parametrize(("C", "weight"), [(100, 1), (None, 20)])
def test_float32_features_reach_the_gap_at_a_large_cost(C, weight):
    X = np.random.default_rng(0).integers(2, size=(5500, 4)).astype(float)
    y = X[:, :2].sum(axis=1) % 2
    model = MKLClassifier(C=C, rank=20, max_iter=5000).fit(X, y, np.full(len(y), weight))
    assert model.gap_ <= 1e-3
    np.testing.assert_allclose(model.decision_function(X), 2 * y - 1, atol=1e-2)


def test_an_infinite_C_on_repeated_rows_gives_the_exact_fit():
    X = np.random.default_rng(0).integers(2, size=(6000, 2)).astype(float)
    y = X.sum(axis=1) % 2
    model = MKLClassifier(C=np.inf, rank=20, max_iter=5000).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), 2 * y - 1, atol=1e-3)


@pytest.mark.parametrize("C", [400, np.inf])
def test_a_large_C_on_repeated_rows_with_mixed_labels_gives_their_means(C):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(20_000, 1)).astype(float)
    y = rng.random(len(X)) < 0.1 + 0.25 * X[:, 0]
    model = MKLClassifier(C=C, rank=10).fit(X, y)
    means = [2 * y[X[:, 0] == value].mean() - 1 for value in range(4)]
    np.testing.assert_allclose(model.decision_function(np.c_[range(4)]), means, atol=1e-2)
    assert model.gap_ <= 1e-3


@pytest.mark.parametrize("max_iter", [1, 2, 5, 10, 15])
def test_the_gap_bounds_how_far_an_unfinished_fit_is_from_the_minimum(max_iter):
    X, y, views = multiview(400, separation=5)
    model = MKLClassifier(FINITE, views=views, C=2.0, rank=20, tol=1e-9, max_iter=max_iter)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, y)
    exact = MKLClassifier(FINITE, views=views, C=2.0, rank=None, tol=1e-9).fit(X, y)
    reached, least = (
        criteria.Trace().solve(K[:, :, None], y, C=2.0).objective
        for K in (model.combined_kernel(X), exact.combined_kernel(X))
    )
    assert 0 <= 1 - least / reached <= model.gap_


def test_incomplete_factors_stay_close_to_the_exact_fit():
    X, y, views = multiview(4000, n_features=5)
    noisy = datasets.flip_labels(y[:800], 0.1)[0]
    low, exact = (
        MKLClassifier(["rbf", "laplacian"], views=views, rank=rank).fit(X[:800], noisy)
        for rank in (100, None)
    )
    assert low.view_weights_ == pytest.approx(exact.view_weights_, abs=0.05)
    assert low.score(X[800:], y[800:]) == pytest.approx(exact.score(X[800:], y[800:]), abs=0.005)


def test_auto_turns_to_low_rank_and_max_memory_holds(peak_bytes):
    X, y, views = multiview(20_000)
    noisy = datasets.flip_labels(y, 0.2)[0]
    model = MKLClassifier(["rbf", "laplacian"], views=views, loss="rch", max_memory="16MB")
    assert peak_bytes(lambda: model.fit(X, noisy))[1] < 16e6
    assert model.gap_ <= 1e-3 and model.view_weights_["junk0"] < 0.1
    assert model.score(X, y) > 0.95
    with pytest.raises(MemoryError, match=r"6 kernels at rank 400.*max_memory"):
        model.set_params(rank=400).fit(X, y)


def test_max_memory_holds_with_many_classes(peak_bytes):
    X, y = make_blobs(5100, n_features=12, centers=40, cluster_std=0.5, random_state=0)
    model = MKLClassifier(max_memory="50MB")
    assert peak_bytes(lambda: model.fit(X, y))[1] < 50e6
    assert model.score(X, y) == 1


def test_stacks_sparse_rows_and_model_files(tmp_path):
    X, y, views = multiview(200, 3)
    kernels, common = [Kernel("rbf", gamma=0.1)], {"rank": 60, "standardize": False}
    dense = MKLClassifier(kernels, views=views, **common).fit(X, y)
    thin = MKLClassifier(kernels, views=views, **common).fit(sparse.csr_array(X), y)
    assert_same(thin, dense, X, 1e-3)
    stack = np.stack([rbf_kernel(X[:, each], gamma=0.1) for each in views.values()], axis=-1)
    stacked = MKLClassifier("precomputed", **common).fit(stack, y)
    scores = dense.decision_function(X)
    np.testing.assert_allclose(stacked.decision_function(stack), scores, atol=0.03)
    save(dense, tmp_path / "model.rk")
    np.testing.assert_array_equal(load(tmp_path / "model.rk").decision_function(X), scores)


def test_a_class_without_weight_is_never_predicted():
    X, y, views = multiview(150, 3)
    model = MKLClassifier(FINITE, views=views, rank=20, shared=False).fit(X, y, (y > 0) * 1.0)
    assert model.gap_ <= 1e-3 and set(model.predict(X)) == {1, 2}


def test_constant_views_and_bad_kernels_are_named():
    X, y, views = multiview(200)
    with pytest.raises(ValueError, match=r"signal0:euclidean_distances.*distance"):
        MKLClassifier([euclidean_distances], views=views, rank=20).fit(X, y)
    X[:, views["junk0"]] = 3.0
    with pytest.warns(UserWarning, match="constant.*view 'junk0'"):
        assert MKLClassifier(views=views, rank=20).fit(X, y).view_weights_["junk0"] == 0
    with pytest.raises(ValueError, match="Every kernel is constant"):
        MKLClassifier(rank=20).fit(np.ones_like(X), y)


@pytest.mark.parametrize("settings", [{"rank": 20}, {"max_memory": "1MB"}])
def test_a_criterion_without_a_low_rank_form_names_those_with_one(settings):
    with pytest.raises(ValueError, match=r"Easy\(\) has no low-rank form.*'trace'"):
        MKLClassifier(criterion="easy", **settings).fit(*multiview(300)[:2])


def elsewhere(views, tol):
    common = {"views": views, "rank": 20, "tol": tol}
    search = {"ps": [1], "Cs": [0.3], "losses": ["least_squares"], "cv": 2}
    return MKLClassifier(["rbf"], loss="rch", **common), MKLClassifierCV("rbf", **search, **common)


@pytest.mark.parametrize("separation", [2.5, 8])
def test_tensors_in_give_tensors_out(torch, device, separation):
    X, y, views = multiview(500, 3, separation=separation)
    tensor = torch.asarray(X, device=device)
    for model in elsewhere(views, tol=0.02):
        expected, weights = model.fit(X, y).decision_function(X), model.kernel_weights_
        scores = model.fit(tensor, torch.asarray(y)).decision_function(tensor)
        assert scores.device == tensor.device
        np.testing.assert_allclose(scores.cpu(), expected, atol=1e-2)
        np.testing.assert_allclose(model.kernel_weights_, weights, atol=1e-3)


def test_dask_arrays_on_a_cluster_fit_like_numpy(cluster):
    import dask.array as da

    X, y, views = multiview(10_200, noise=0.1)
    order = np.argsort(y, kind="stable")
    X, y = X[order], y[order]
    lazy = da.from_array(X, ((2000, 8200), 5))
    for model in elsewhere(views, tol=0.02):
        expected, weights = model.fit(X, y).predict(X), model.kernel_weights_
        predicted = model.fit(lazy, da.from_array(y, 4000)).predict(lazy)
        assert np.mean(predicted.compute() == expected) >= 0.99
        np.testing.assert_allclose(model.kernel_weights_, weights, atol=0.03)  # as tol allows


class FirstKernel(criteria.Trace):
    """It inherits the name "trace"."""

    def _learn(self, task):
        return task.with_weights(np.eye(len(task.stack))[0])


@pytest.mark.parametrize(
    ("estimator", "settings"), [(MKLClassifier, {}), (MKLClassifierCV, {"ps": [1], "cv": 2})]
)
def test_a_subclass_of_trace_is_never_replaced_by_trace(estimator, settings, monkeypatch):
    monkeypatch.setattr("robustkernel._search.mkl.weighs_exactly", lambda *_: False)
    X, y, views = multiview(100)
    model = estimator(["rbf"], views=views, criterion=FirstKernel(), **settings)
    assert model.fit(X, y).kernel_weights_[0] == pytest.approx(1)
    with pytest.raises(ValueError, match=r"FirstKernel\(\) has no low-rank form"):
        model.set_params(rank=20).fit(X, y)
