import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel import RobustSVC, losses
from robustkernel._classification.labels import Labels
from robustkernel._kernels.functions import KernelFunction
from robustkernel._solvers.approximation import approximation_gap, explained_shares
from robustkernel._solvers.fit import factorise, solve
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import GAP_TOLERANCE, Request, plan_fit


def factor_of(X, gamma, rank):
    kernel, ones = KernelFunction("rbf", gamma), np.ones(len(X))
    plan = plan_fit(Sizes.of(kernel, X, ones), Request(rank), 1.0)
    return factorise(kernel, X, ones, plan), plan


def test_explained_shares_match_ridge_regression(blobs):
    X, y = blobs(80, classes=3, features=10)
    design, targets = np.c_[np.ones(80), X], np.eye(3)[y]
    shares = explained_shares(design.T @ design, targets.T @ design, 80, 80, [4, 10], [0.1])
    for share, rank in zip(shares, (4, 10), strict=True):
        part = design[:, : rank + 1]
        hat = part @ np.linalg.solve(part.T @ part + np.diag([0] + [5] * rank), part.T)
        error = ((targets - hat @ targets) ** 2).sum() / (1 - hat.trace() / 80) ** 2
        assert share == pytest.approx(1 - error / (80 * targets.var(axis=0).sum()))


@pytest.mark.parametrize("flipped", [0.0, 0.2])
def test_there_is_a_gap_where_the_labels_are_finer_than_the_landmarks(flipped):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (6000, 2))
    factor, flips = factor_of(X, 3.0, 128)[0], rng.random(6000) < flipped
    fine, noise = (
        approximation_gap(factor, Labels.of(y ^ flips, 2).responses, [1.0])
        for y in (np.floor(X).sum(axis=1).astype(int) % 2, rng.integers(2, size=6000))
    )
    assert noise.likely < GAP_TOLERANCE < 5 * GAP_TOLERANCE < fine.likely <= fine.possible


def test_a_factor_is_the_same_after_solves_and_growth(blobs):
    X, y = blobs(300, noise=0.1)
    (factor, plan), targets = factor_of(X, 0.3, 20), Labels.of(y, 2).responses
    problems = targets.problems([(1.0, losses.RCH())])
    first = solve(factor, targets, problems, plan).coef
    grown = [factor.grown(60, 0.0) for _ in range(2)]
    solve(grown[0], Labels.of(1 - y, 2, targets.weights).responses, problems, plan)
    np.testing.assert_array_equal(solve(factor, targets, problems, plan).coef, first)
    np.testing.assert_array_equal(*(each.basis.positions for each in grown))
    features = grown[0].basis.features(X)
    np.testing.assert_allclose(grown[0].gram, features @ features.T, atol=1e-8)
    np.testing.assert_allclose(features[:21], factor.basis.features(X), atol=1e-12)


@pytest.mark.parametrize(("squares", "C", "gamma"), [(6, 10, 6.0), (12, 1, 8.0)])
def test_an_automatic_rank_predicts_as_an_exact_fit_does(squares, C, gamma):
    X = np.random.default_rng(0).uniform(0, squares, (7000, 2))
    y = np.floor(X).sum(axis=1) % 2
    auto, low = (
        RobustSVC(C, gamma=gamma, rank=rank).fit(X[:2900], y[:2900]) for rank in ("auto", 128)
    )
    K = rbf_kernel(X, X[:2900], gamma=gamma)
    exact = RobustSVC(C, kernel="precomputed", rank=None, tol=0.01).fit(K[:2900], y[:2900])
    best = exact.score(K[2900:], y[2900:])
    assert low.score(X[2900:], y[2900:]) < best - 0.01 < auto.score(X[2900:], y[2900:])
