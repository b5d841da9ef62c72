import numpy as np
import pytest
from scipy import sparse

from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.functions import KernelFunction, fit_kernel
from robustkernel._kernels.moments import column_moments

FORMULAS = {
    "linear": lambda x, y: x @ y,
    "rbf": lambda x, y: np.exp(-0.3 * ((x - y) ** 2).sum()),
    "laplacian": lambda x, y: np.exp(-0.3 * np.abs(x - y).sum()),
    "poly": lambda x, y: (0.3 * x @ y + 1) ** 2,
    "cosine": lambda x, y: x @ y / (np.linalg.norm(x) * np.linalg.norm(y) or 1),
    "chi2": lambda x, y: np.exp(-0.3 * ((x - y) ** 2 / np.where(x + y, x + y, 1)).sum()),
    "tanimoto": lambda x, y: x @ y / (x @ x + y @ y - x @ y) if x.any() or y.any() else 1.0,
}


@pytest.fixture
def counts():
    X = np.random.default_rng(0).poisson(0.8, (20, 6))
    X[0] = 0
    return X


@pytest.mark.parametrize("kind", FORMULAS)
@pytest.mark.parametrize("fitted_as", [np.float32, np.uint8, sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("given_as", [np.asarray, sparse.csr_array])
def test_each_kernel_matches_a_loop(counts, kind, fitted_as, given_as):
    X = fitted_as(counts)
    kernel = fit_kernel(kind, X, measure_columns(X, np.ones(20)), 0.3, 2, 1.0)
    expected = np.array([[FORMULAS[kind](x, y) for y in counts] for x in counts])
    centres = kernel.centres(X, np.arange(3, 9))
    np.testing.assert_allclose(kernel(given_as(counts), centres), expected[:, 3:9], atol=1e-12)
    # An exponent is a sum of 8 terms, whose sizes add up to at most 4 gamma |x|**2.
    error = 8 * np.finfo(np.float32).eps / 2 * 4 * 0.3 * (counts**2).sum(axis=1).max()
    np.testing.assert_allclose(kernel(X, centres, "float32"), expected[:, 3:9], rtol=error)
    np.testing.assert_allclose(kernel.diagonal(X), expected.diagonal())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("offset", "gamma"), [(1.7e9, 0.3), (0, 1e4)])
@pytest.mark.parametrize(("kind", "power"), [("rbf", 2), ("laplacian", 1)])
def test_distances_survive_cancellation(form, offset, gamma, kind, power):
    small = np.random.default_rng(0).normal(size=(30, 3)).round(2)
    small[15:] = small[:15] + 0.01
    expected = np.exp(-gamma * (abs(small[:, None] - small) ** power).sum(axis=2))
    X = form(small + offset)
    kernel = fit_kernel(kind, X, measure_columns(X, np.ones(30)), gamma)
    np.testing.assert_allclose(kernel(X, X, "float32"), expected, atol=1e-5)


@pytest.fixture
def few_far_rows():
    """Rows of which some lie close together and far from the rest, with their rbf matrix."""
    X = np.random.default_rng(0).normal(size=(60, 3))
    X[::12, 0] += 300
    return X, np.exp(-0.3 * ((X[:, None] - X) ** 2).sum(axis=2))


def test_rbf_is_precise_between_a_few_far_rows(few_far_rows):
    X, expected = few_far_rows
    values = KernelFunction("rbf", 0.3)(X, X, "float32")
    np.testing.assert_allclose(values, expected, atol=1e-5)


def test_rbf_is_precise_between_a_few_far_rows_of_a_tensor(few_far_rows, torch, device):
    X, expected = few_far_rows
    values = KernelFunction("rbf", 0.3)(torch.asarray(X, device=device), X, "float32")
    np.testing.assert_allclose(values.cpu(), expected, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_count_as_repeats(counts, form):
    weights = np.arange(20) % 4
    repeated = counts.repeat(weights, axis=0)
    mean, variance = column_moments(form(counts), weights.astype(float))
    np.testing.assert_allclose([mean, variance], [repeated.mean(axis=0), repeated.var(axis=0)])
    gamma = fit_kernel(
        "rbf", form(counts), measure_columns(form(counts), weights.astype(float))
    ).gamma
    assert gamma == pytest.approx(1 / (6 * repeated.var()))


def test_moments_join_across_blocks():
    X = np.random.default_rng(0).normal(1e9, 2, (3000, 300))
    mean, variance = column_moments(X, np.ones(3000))
    np.testing.assert_allclose([mean, variance], [X.mean(axis=0), X.var(axis=0)], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"kind": "sigmoid"}, "kernel must be one of"),
        ({"kind": "rbf", "gamma": -1}, "gamma"),
        ({"kind": "rbf", "gamma": "wide"}, "gamma"),
        ({"kind": "poly", "coef0": -5.0}, "negative coef0"),
        ({"kind": lambda A, B: A.sum()}, "returned shape"),
        ({"kind": lambda A, B: -A @ B.T}, "indefinite"),
    ],
)
def test_a_bad_kernel_is_named(counts, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fit_kernel(X=counts, columns=measure_columns(counts, np.ones(20)), **arguments)
