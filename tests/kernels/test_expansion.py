import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import fit_kernel
from robustkernel._kernels.pairwise import exponentiate


@pytest.mark.parametrize(("dtype", "error"), [("float32", 2e-3), ("float64", 1e-8)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outputs", [1, 7])
@pytest.mark.parametrize("far", [0, 8, 300], ids=["near", "exp underflows", "float32 cancels"])
def test_an_rbf_sum_equals_the_matrix_product(dtype, error, form, outputs, far):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 5)) + np.array([50, 0, 0, 0, 0])
    X[::100, 1] += far
    centres, coef = X[:600], rng.normal(size=(600, outputs)).astype(dtype)
    term = Term(
        fit_kernel("rbf", X, measure_columns(X, np.ones(len(X))), gamma=0.3), form(centres), coef
    )
    scores = Expansion((term,), np.full(outputs, 2.0))(form(X))
    np.testing.assert_allclose(scores, rbf_kernel(X, centres, gamma=0.3) @ coef + 2, atol=error)


@pytest.mark.parametrize("size", [0.01, 10, 300])
@pytest.mark.parametrize("gamma", [1e-3, 0.1, 2.0])
def test_a_float32_sum_is_precise(size, gamma):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(1500, 5)), size * rng.choice([-1.0, 1.0], (900, 1))
    term = Term(
        fit_kernel("rbf", X, measure_columns(X, np.ones(len(X))), gamma),
        X[:900],
        coef.astype(np.float32),
    )
    errors = Expansion((term,), np.zeros(1))(X) - rbf_kernel(X, X[:900], gamma=gamma) @ coef
    assert np.sqrt(np.mean(errors**2)) < min(2e-3, 2.5e-6 * np.linalg.norm(coef))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_no_exponential_is_small_enough_for_a_denormal_product(dtype):
    exponents = np.linspace(-800, 0, 8001)
    values = exponentiate(exponents.astype(dtype))
    np.testing.assert_allclose(values, np.exp(exponents), rtol=1e-5, atol=2e-11)
    assert values.min() ** 3 >= np.finfo(dtype).smallest_normal
