"""The exact factor: its matrix, and the model that it makes of a solution."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from robustkernel import RobustSVC, losses
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers.factors.exact import on_support
from robustkernel._solvers.ridge import CentredMatrix


@pytest.mark.parametrize("weighted", [False, True])
def test_a_matrix_acts_as_the_centred_kernel(weighted):
    rng = np.random.default_rng(0)
    features, rows = 1 + rng.normal(size=(6, 30)), rng.normal(size=(5, 30))
    weights = rng.uniform(0.1, 4, 30) if weighted else np.ones(30)
    K, centring = features.T @ features, np.eye(30) - weights / weights.sum()
    centred = centring @ K @ centring.T
    M = centred * np.outer(weights, weights) ** 0.5
    matrix = CentredMatrix(K.copy(), weights)
    for shifts in (np.full(5, 0.3), np.logspace(-2, 2, 5)):
        expected = [
            np.linalg.solve(M + s * np.eye(30), row) for s, row in zip(shifts, rows, strict=True)
        ]
        np.testing.assert_allclose(matrix.solver(shifts)(rows), expected, atol=1e-8)
    some = np.array([4, 9, 20])
    np.testing.assert_allclose(matrix.quadratic(rows), np.diag(rows @ M @ rows.T))
    np.testing.assert_allclose(matrix.raw_product(rows), rows @ K)
    np.testing.assert_allclose(matrix.raw_block(some), K[np.ix_(some, some)])
    np.testing.assert_allclose(matrix.mean, K @ weights / weights.sum())
    np.testing.assert_allclose(matrix.distances, centred.diagonal())


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_matrix_of_low_numerical_rank_matches_libsvm(kernel):
    X, y = make_moons(1300, noise=0.3, random_state=0)
    weights, new = np.random.default_rng(0).integers(0, 4, 1200), X[1200:]
    X, y, kept = X[:1200], y[:1200], weights > 0
    settings = {"kernel": kernel, "gamma": 0.5, "coef0": 1.0}
    model = RobustSVC(loss="hinge", tol=1e-7, **settings).fit(X, y, weights)
    oracle = SVC(tol=1e-9, **settings).fit(X[kept], y[kept], weights[kept])
    np.testing.assert_allclose(
        model.decision_function(new), oracle.decision_function(new), atol=2e-3
    )
    assert model.rank_ == kept.sum()
    assert set(model.support_) == set(np.flatnonzero(kept)[oracle.support_])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_whole_matrix_built_from_its_upper_blocks_matches_libsvm(blobs, kernel):
    (X, y), weights = blobs(900, noise=0.1), np.arange(900) % 5
    kept, K = weights > 0, pairwise_kernels(X, metric=kernel, gamma=2.0)
    model = RobustSVC(kernel=kernel, gamma=2.0, loss="hinge", tol=1e-7).fit(X, y, weights)
    oracle = SVC(kernel="precomputed", tol=1e-9).fit(K[kept][:, kept], y[kept], weights[kept])
    expected = oracle.decision_function(K[:, kept])
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)


def excess(model, X, y):
    """Return how far the fitted function's objective lies above the one that the solver reached."""
    signs, duals = 2 * (y == model.classes_[1]) - 1, model.dual_coef_[0]
    K = pairwise_kernels(
        X, X[model.support_], model.kernel, filter_params=True, gamma=model.gamma, coef0=0
    )
    total_loss = losses._resolve(model.loss)(1 - signs * (K @ duals + model.intercept_)).sum()
    objective = duals @ K[model.support_] @ duals / 2 + model.C * total_loss
    return objective / model.objective_path_[-1] - 1


def test_rows_that_hold_the_function_up_stay_in_the_support():
    X, y = make_blobs(150, centers=2, cluster_std=2.5, random_state=11)
    X, y = np.round(X / 4), y ^ (np.arange(150) < 8)
    model = RobustSVC(1e4, kernel="laplacian", gamma=0.5)
    assert abs(excess(model.fit(X, y), X, y)) < 1e-3 and len(model.support_) < 150


@pytest.mark.parametrize(("tries", "kept"), [(1, 30), (4, 29)])
def test_every_row_stays_if_no_support_is_found_in_time(tries, kept):
    duals = np.r_[np.ones(29), 0.0][None]
    matrix, needed = CentredMatrix(np.eye(30), np.ones(30)), np.arange(30) < 20
    rows, found = on_support(matrix, np.ones(30), duals, duals, needed, np.full(30, 0.01), tries)
    assert len(rows) == kept
    np.testing.assert_allclose(found, duals[:, :kept])


@pytest.mark.parametrize("seed", range(4))
def test_near_a_hard_margin_admm_keeps_the_objective_that_it_reached(seed, fit_by_plan):
    X, y = make_blobs(100, centers=[[0], [2]], random_state=seed)
    kernel = KernelFunction("laplacian", 0.5)
    fit = fit_by_plan(X, y, kernel, 1e5, "hinge", working_set=False)
    values, model = fit.expansion(X)[:, 0], fit.expansion
    norm = model.terms[0].coef[:, 0] @ (values[fit.support] - model.intercept)
    objective = norm / 2 + 1e5 * np.maximum(1 - (2 * y - 1) * values, 0).sum()
    assert objective < 1.01 * fit.objective_path[-1]


def test_one_far_row_does_not_drown_the_others_in_round_off():
    X, y = make_blobs(500, centers=[[-1, 0], [1, 0]], cluster_std=0.8, random_state=0)
    X[1] = [30, 20]
    model = RobustSVC(10, kernel="poly", gamma=0.3, loss="squared_hinge").fit(X, y)
    assert abs(excess(model, X, y)) < 1e-3


@pytest.mark.parametrize("loss", ["hinge", "rch"])
def test_classes_fitted_together_reach_their_own_minima(loss):
    X, y = load_digits(return_X_y=True)
    X, y = X[:600], y[:600]
    alone = [
        RobustSVC(10, loss=loss, tol=1e-5).fit(X, y == k).objective_path_[-1] for k in range(10)
    ]
    model = RobustSVC(10, loss=loss).fit(X, y)
    assert model.objective_path_[-1] == pytest.approx(sum(alone), rel=model.tol)
