import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.functions import fit_kernel
from robustkernel._kernels.landmarks import Landmarks


def landmarks(X, kind="rbf", weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return Landmarks(
        fit_kernel(kind, X, measure_columns(X, weights), gamma=0.1),
        X,
        weights,
        300,
        "float64",
        seed=0,
    )


def test_features_give_the_centred_nystroem_kernel(blobs):
    X, _ = blobs(500, features=10)
    basis = landmarks(X).grown(200).basis
    cross = rbf_kernel(X, X[basis.positions], gamma=0.1)
    expected = (cross - basis.mean) @ np.linalg.solve(
        cross[basis.positions], (cross - basis.mean).T
    )
    features = basis.features(X)
    assert len(set(basis.positions)) == 200
    np.testing.assert_allclose(features[1:].T @ features[1:], expected, atol=1e-8)
    coef = np.random.default_rng(0).normal(size=(2, 201))
    np.testing.assert_allclose(basis.expansion(coef)(X), (coef @ features).T, atol=1e-8)


def test_a_projection_interpolates_on_the_landmarks(blobs):
    X, _ = blobs(500, features=10)
    basis = landmarks(X).grown(100).basis
    chosen, values = X[basis.positions], np.random.default_rng(0).normal(size=(100, 2))
    duals = np.linalg.solve(rbf_kernel(chosen, gamma=0.1), values)
    expected = rbf_kernel(X, chosen, gamma=0.1) @ duals
    np.testing.assert_allclose(basis.projection(values) @ basis.features(X), expected.T, atol=1e-8)


def test_growing_keeps_the_earlier_features(blobs):
    X, _ = blobs(500, features=10)
    first = landmarks(X).grown(70)
    known, basis = first.basis.features(X), first.grown(210).basis
    np.testing.assert_allclose(basis.features(X, known), basis.features(X), atol=1e-12)


def test_landmarks_stop_at_the_rank_of_the_kernel(blobs):
    assert landmarks(blobs(500, features=7)[0], "linear").grown(100).basis.rank == 7


def test_the_residual_estimates_the_missing_trace(blobs):
    X, _ = blobs(3000, features=10)
    grown = landmarks(X).grown(128)
    cross = rbf_kernel(X, X[grown.basis.positions], gamma=0.1)
    missing = 1 - (cross * np.linalg.solve(cross[grown.basis.positions], cross.T).T).sum(axis=1)
    assert grown.grown(129).residual == pytest.approx(missing.mean(), rel=0.15)


def test_a_row_of_weight_zero_is_no_landmark(blobs):
    weights = np.arange(400) % 2.0
    assert weights[landmarks(blobs(400)[0], weights=weights).grown(50).basis.positions].all()


def test_round_off_does_not_choose_the_landmarks():
    X, weights = np.random.default_rng(0).normal(size=(900, 3)), np.ones(900)
    chosen = set()
    for gamma in 0.3 + 1e-15 * np.arange(30):
        kernel = fit_kernel("rbf", X, measure_columns(X, weights), gamma)
        chosen.add(tuple(Landmarks(kernel, X, weights, 20, "float32", 0).grown(20).basis.positions))
    assert len(chosen) == 1
