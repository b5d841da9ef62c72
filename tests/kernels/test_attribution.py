import numpy as np
import pytest
from scipy import sparse

from robustkernel._kernels.attribution import Attribution, has_parts
from robustkernel._kernels.bank import fit_bank
from robustkernel._kernels.combined import CombinedKernel
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import KINDS, KernelFunction, PrecomputedKernel

ROWS = np.random.default_rng(0).poisson(0.8, (40, 5)) * np.linspace(0.5, 1.5, 40)[:, None]
ROWS[3] = 0


def model_on(kernel, X):
    coef = np.random.default_rng(1).normal(size=(21, 2))
    return Expansion.on_rows(kernel, X, np.arange(21), coef, np.array([0.3, -1.0]))


def assert_complete(model, reference, X):
    rest = model(X) - Attribution(model, reference)(X).sum(axis=1)
    assert np.ptp(rest, axis=0).max() < 1e-9 < 0.1 < np.ptp(model(X), axis=0).min()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trained", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("given", [np.asarray, sparse.csr_array])
def test_parts_sum_to_the_value_less_a_constant(kind, trained, given):
    model = model_on(KernelFunction(kind, 0.3, coef0=1.0), trained(ROWS))
    assert_complete(model, trained(ROWS[10:]), given(ROWS))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_overlapping_views_add_up_and_an_unused_column_has_no_part(form):
    X = form(ROWS)
    bank, _ = fit_bank(None, {"a": [2, 0], "b": [2, 3, 1]}, X, np.ones(40))
    for kernel in (CombinedKernel.of(bank, np.linspace(0, 1, len(bank))), bank[3]):
        assert_complete(model_on(kernel, X), X, X)
        assert not Attribution(model_on(kernel, X), X)(X)[:, 4].any()


def test_a_linear_model_has_its_slopes_times_the_centred_row():
    model = model_on(KernelFunction("linear"), ROWS)
    slopes = ROWS[:21].T @ model.terms[0].coef
    expected = (ROWS - ROWS.mean(axis=0))[..., None] * slopes
    np.testing.assert_allclose(Attribution(model, ROWS)(ROWS), expected, atol=1e-10)


@pytest.mark.parametrize(("kind", "power"), [("laplacian", 1), ("rbf", 2)])
def test_parts_are_the_gradients_integrated_along_the_distances(kind, power):
    model, row = model_on(KernelFunction(kind, 0.3), ROWS), ROWS[30]
    start = np.mean(np.abs(ROWS[:, None] - ROWS[:21]) ** power, axis=0)
    step = np.abs(row - ROWS[:21]) ** power - start
    way = (np.arange(2000) + 0.5) / 2000
    slopes = np.mean([-0.3 * np.exp(-0.3 * (start + t * step).sum(axis=1)) for t in way], axis=0)
    expected = (step * slopes[:, None]).T @ model.terms[0].coef
    np.testing.assert_allclose(Attribution(model, ROWS)(row[None])[0], expected, atol=1e-6)


def test_only_the_stored_entries_of_sparse_rows_have_a_part():
    X = sparse.csr_array(ROWS)
    parts = Attribution(model_on(KernelFunction("laplacian", 0.3), X), X)(X)
    np.testing.assert_array_equal(parts[..., 0] != 0, ROWS != 0)


def test_a_callable_or_a_given_matrix_has_no_parts():
    assert has_parts(model_on(KernelFunction("rbf"), ROWS))
    assert not has_parts(model_on(KernelFunction(np.dot), ROWS))
    assert not has_parts(model_on(PrecomputedKernel(), ROWS))
