"""Fits that ADMM leaves to working sets, against LIBSVM and the optimality conditions."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import MKLClassifier, RobustSVC, load, losses, save
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers import working_set
from robustkernel._solvers.footprint import Footprint
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.working_set import Polishing, WorkingSet

GAMMA = 2.0


def moons(n_rows, flipped=0):
    X, y = make_moons(n_rows, noise=0.08, random_state=0)
    y[:flipped] ^= 1
    return X, y


def fit(X, y, weights=None, **settings):
    """ADMM alone needs many times these iterations, and a warning fails a test."""
    settings = {"C": 1000.0, "gamma": GAMMA, "max_iter": 300} | settings
    return RobustSVC(**settings).fit(X, y, weights)


def solver(X, y, loss, C=5.0, most_work=np.inf, most_variables=2000, **stopping):
    kernel, costs = KernelFunction("rbf", GAMMA), C * (1.0 + np.arange(len(y)) % 3)
    limits = most_work, most_variables
    return WorkingSet(
        kernel, X, 2.0 * y - 1, np.ones(len(y)), costs, loss, Stopping(**stopping), *limits
    )


@pytest.mark.parametrize("n_rows", [600, 5000], ids=["exact", "low rank"])
def test_a_hard_margin_is_that_of_libsvm(n_rows):
    X, y = moons(n_rows)
    model, oracle = fit(X, y, loss="hinge"), SVC(C=1000, gamma=GAMMA, tol=1e-8).fit(X, y)
    np.testing.assert_array_equal(model.support_, np.sort(oracle.support_))
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("name", ["rch", "squared_hinge", "hinge", "rescaled_hinge", "ramp"])
def test_the_solution_is_stationary(name):
    (X, y), loss = moons(500, flipped=10), losses._resolve(name)
    problem = solver(X, y, loss, tol=1e-10)
    found = problem.minimise(SVC(gamma=GAMMA).fit(X, y).decision_function(X))
    duals = np.zeros(len(y))
    duals[found.support] = found.duals
    values = rbf_kernel(X, gamma=GAMMA) @ duals + found.intercept
    u, slopes = 1 - problem.signs * values, problem.signs * duals / problem.costs
    sides = np.array([loss.derivative(u + shift) for shift in (-1e-6, 1e-6)])
    assert (sides.min(axis=0) - 1e-3 <= slopes).all() and (slopes <= sides.max(axis=0) + 1e-3).all()
    assert duals.sum() == pytest.approx(0, abs=1e-8)
    norm = duals @ (values - found.intercept)
    assert found.path[-1] == pytest.approx(norm / 2 + problem.costs @ loss(u))


@pytest.mark.parametrize("limit", [{"most_work": 1e6}, {"deadline": 0.0}, {"most_variables": 8}])
def test_a_limit_ends_a_try(limit):
    X, y = moons(500)
    start = SVC(gamma=GAMMA).fit(X, y).decision_function(X)
    assert solver(X, y, losses.Hinge()).minimise(start) is not None
    assert solver(X, y, losses.Hinge(), **limit).minimise(start) is None


def test_admm_goes_on_as_it_was_after_a_failed_try(monkeypatch, fit_by_plan):
    problem, tries = (*moons(600), KernelFunction("rbf", GAMMA), 30.0, "hinge"), []
    monkeypatch.setattr(WorkingSet, "minimise", lambda *_: tries.append(1))
    failed = fit_by_plan(*problem)
    count, alone = len(tries), fit_by_plan(*problem, working_set=False)
    assert 0 < count == len(tries)
    np.testing.assert_array_equal(failed.expansion.terms[0].coef, alone.expansion.terms[0].coef)


@pytest.mark.parametrize(("n_rows", "flipped"), [(400, 3), (1500, 8)])
def test_wrong_labels_stay_ignored_and_the_attributes_describe_the_model(
    n_rows, flipped, monkeypatch
):
    # ADMM could finish these by itself, though only to `tol`.
    monkeypatch.setattr(working_set, "_admm_work", lambda iterations, *_: 1e7 * iterations)
    X, y = moons(n_rows, flipped)
    model, loss = fit(X, y), losses.RCH()
    values, duals = model.decision_function(X), model.dual_coef_[0]
    norm = duals @ rbf_kernel(X[model.support_], gamma=GAMMA) @ duals
    objective = norm / 2 + 1000 * loss(1 - (2 * y - 1) * values).sum()
    assert model.objective_path_[-1] == pytest.approx(objective, rel=1e-6)
    assert (np.diff(model.objective_path_) <= 0).all()
    assert model.row_weights_[:flipped].max() < 0.2 < model.row_weights_[flipped:].min()
    assert (model.predict(X) == moons(n_rows)[1]).all()


@pytest.mark.parametrize("rank", ["auto", None])
def test_classes_from_both_solvers_make_one_model(rank, tmp_path):
    centres = [[0, 0], [1, 0], [8, 8]]
    X, y = make_blobs([1200, 1200, 300], centers=centres, random_state=0)
    model = fit(X, y, C=10.0, gamma=0.1, loss="hinge", rank=rank, max_iter=2000)
    scores = model.decision_function(X)
    oracles = (SVC(C=10, gamma=0.1, tol=1e-7).fit(X, y == code) for code in range(3))
    errors = abs(scores.T - [oracle.decision_function(X) for oracle in oracles])
    # ADMM solves the two classes that overlap, and only to `tol`.
    assert errors[2].max() < 1e-4 < np.median(errors[:2]) and np.median(errors, axis=1).max() < 0.05
    K = rbf_kernel(X, X[model.support_], gamma=0.1)
    np.testing.assert_allclose(K @ model.dual_coef_.T + model.intercept_, scores, atol=1e-6)
    save(model, tmp_path / "model.rk")
    np.testing.assert_array_equal(load(tmp_path / "model.rk").decision_function(X), scores)


def test_a_class_is_polished_as_early_in_a_later_batch(monkeypatch):
    (X, y), offers = make_blobs(600, centers=4, cluster_std=0.3, random_state=0), {}
    take = Polishing.take

    def recorded(self, problems, coef, support, n_iter):
        offers.setdefault(int(problems.output[0]), n_iter)
        return take(self, problems, coef, support, n_iter)

    monkeypatch.setattr(Polishing, "take", recorded)
    monkeypatch.setattr(Footprint, "batch_size", lambda *_: 1)
    fit(X, y, loss="hinge", gamma=0.1)
    assert len(offers) == 4 and len(set(offers.values())) == 1


@pytest.mark.parametrize(
    ("n_columns", "copies", "tried"),
    [(100, 1, True), (100, 20, False), (20, 1, False)],
    ids=["cheap", "the same kernel from more columns", "many rows on the margin"],
)
def test_a_costly_working_set_is_not_tried(n_columns, copies, tried, monkeypatch):
    X, y = make_blobs(1500, n_columns, centers=2, cluster_std=8, random_state=0)
    tries = []
    monkeypatch.setattr(WorkingSet, "minimise", lambda *_: tries.append(1))
    fit(np.tile(X, copies), y, C=100.0, gamma="scale")
    assert bool(tries) == tried


@pytest.mark.parametrize("loss", ["hinge", "rch"])
def test_whole_weights_are_repeated_rows(loss):
    X, y = moons(200)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = fit(X, y, weights, loss=loss)
    repeated = fit(X.repeat(weights, axis=0), y.repeat(weights), loss=loss)
    np.testing.assert_allclose(
        weighted.decision_function(X), repeated.decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("n_rows", [600, 2200])
def test_sparse_rows_and_a_kernel_matrix_give_the_same_model(n_rows):
    X, y = moons(n_rows)
    expected, K = fit(X, y, loss="hinge").decision_function(X), rbf_kernel(X, gamma=GAMMA)
    for rows, kernel in [(sparse.csr_array(X), "rbf"), (K, "precomputed")]:
        scores = fit(rows, y, loss="hinge", kernel=kernel).decision_function(rows)
        np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("stacked", [False, True])
def test_a_loss_on_a_learned_kernel_is_polished_too(stacked):
    X, y = moons(600)
    settings = {"kernels": ["rbf", "linear"], "views": {"both": [0, 1], "first": [0]}}
    if stacked:
        X = np.stack([rbf_kernel(X, gamma=gamma) for gamma in (0.5, 2)], axis=-1)
        settings = {"kernels": "precomputed"}
    model = MKLClassifier(C=1000, loss="hinge", max_iter=200, **settings).fit(X, y)
    K = model.combined_kernel(X)
    oracle = SVC(C=model.C_, kernel="precomputed", tol=1e-8).fit(K, y)
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(K), atol=1e-3)


def test_an_integer_rank_keeps_to_its_landmarks():
    X, y = moons(2500)
    assert len(fit(X, y, C=100.0, rank=8, max_iter=5000).support_) == 8


def test_on_tensors(torch, device):
    X, y = moons(2500)
    tensor = torch.asarray(X, device=device)
    scores = fit(tensor, y, loss="hinge").decision_function(tensor).cpu()
    np.testing.assert_allclose(scores, fit(X, y, loss="hinge").decision_function(X), atol=1e-5)


@pytest.mark.usefixtures("cluster")
def test_on_a_cluster():
    import dask.array as da

    X, y = moons(2500)
    scores = fit(da.from_array(X, (1300, 2)), y, loss="hinge").decision_function(X)
    np.testing.assert_allclose(scores, fit(X, y, loss="hinge").decision_function(X), atol=1e-5)
