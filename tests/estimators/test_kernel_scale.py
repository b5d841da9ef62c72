"""Kernels far from unit size: offsets, mixed units and high degrees."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import MKLClassifierCV, RobustSVC, RobustSVCCV
from robustkernel._kernels.functions import KernelFunction, PrecomputedKernel
from robustkernel._search.grid import CS, default_Cs

UNITS = {
    "offset": lambda Z: Z + 300,
    "one large column": lambda Z: Z * [1, 1, 1, 1, 500],
    "graded columns": lambda Z: Z * [1, 1, 8, 60, 500] + 50,
    "tiny": lambda Z: Z * 1e-8,
}


def separable(n):
    """The first two columns decide the class, with a gap between the classes."""
    Z = np.random.default_rng(0).normal(size=(n + 500, 5))
    y = Z[:, 0] + Z[:, 1] > 0
    Z[:, :2] += np.where(y, 0.3, -0.3)[:, None]
    return Z, y


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("route", ["named", "precomputed", "bank", "stack"])
def test_a_linear_search_finds_the_boundary_in_any_units(units, route):
    Z, y = separable(100)
    X = UNITS[units](Z)
    model, X = {
        "named": (RobustSVCCV(kernel="linear"), X),
        "precomputed": (RobustSVCCV(kernel="precomputed"), X @ X[:100].T),
        "bank": (MKLClassifierCV(["linear"], standardize=False), X),
        "stack": (MKLClassifierCV("precomputed"), X @ X[:100].T),
    }[route]
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.96


def test_ordinary_kernels_keep_the_ordinary_grid():
    X = separable(0)[0][:, :2] / 2**0.5
    ones = np.ones(len(X))
    assert default_Cs(PrecomputedKernel(), rbf_kernel(X, gamma=0.25), ones) == list(CS)
    assert default_Cs(KernelFunction("linear"), X, ones) == list(CS)
    X[1] = 99999
    assert default_Cs(PrecomputedKernel(), X @ X.T, ones) == list(CS)


@pytest.mark.parametrize("loss", ["rch", "hinge"])
@pytest.mark.parametrize(("degree", "gamma", "coef0"), [(7, 1e3, 0), (9, 100, 1)])
def test_a_huge_polynomial_kernel_finds_the_hard_margin_of_libsvm(loss, degree, gamma, coef0):
    X, y = separable(200)
    settings = {"kernel": "poly", "degree": degree, "gamma": gamma, "coef0": coef0}
    ours, theirs = (
        each.fit(X[:200], y[:200]) for each in (RobustSVC(loss=loss, **settings), SVC(**settings))
    )
    assert np.mean(ours.predict(X) == theirs.predict(X)) > 0.98


@pytest.mark.parametrize("n", [200, 500])  # the second is large enough for float32
def test_a_search_follows_a_huge_polynomial_kernel(n):
    X, y = separable(n)
    model = RobustSVCCV(kernel="poly", gammas=[1e12]).fit(X[:n], y[:n])
    assert model.score(X[n:], y[n:]) > 0.96


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (RobustSVC(kernel="poly", degree=1, gamma=1e30), "more digits than floating point"),
        (RobustSVCCV(kernel="poly", gammas=[1e9], Cs=[1, 10]), "more digits than floating point"),
        (RobustSVC(kernel="poly", degree=51, gamma=1e6), "too large for floating point"),
        (RobustSVCCV(kernel="poly", degree=51, gammas=[1e6]), "too large for floating point"),
    ],
)
def test_what_floating_point_cannot_solve_is_refused(model, cause):
    X, y = separable(0)
    with pytest.raises(ValueError, match=cause):
        model.fit(X[:100], y[:100] ^ (np.arange(100) < 15))
