import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel import RobustSVCCV
from robustkernel._base.threads import parallel_map
from robustkernel._solvers.inverse import ShiftedInverse

SHIFTS = {
    "one row": [0.5],
    "a few rows to a shift": [0.5, 3, 0.5, 0.1, 3, 0.5],
    "many rows to a shift": [0.5] * 9 + [3],
    "many shifts": [0.1, 0.5, 3, 9, 0.5],
}


@pytest.mark.parametrize("shifts", SHIFTS.values(), ids=SHIFTS)
@pytest.mark.parametrize("order", [30, 450])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("threaded", [False, True])
def test_each_row_is_solved_with_its_own_shift(shifts, order, dtype, threaded):
    rng, shifts = np.random.default_rng(0), np.array(shifts)
    M = rbf_kernel(rng.normal(size=(order, 5))).astype(dtype)
    rows = rng.normal(size=(len(shifts), order)).astype(dtype)
    given = rows.copy()
    solved, _ = parallel_map(
        lambda _: ShiftedInverse(M).solver(shifts)(given), [0, 1], serial=not threaded
    )
    assert solved.dtype == dtype
    # Both factorisations are backward stable, which bounds a residual by the solution's size.
    residuals = solved.astype(float) @ M + shifts[:, None] * solved - rows
    allowed = order * np.finfo(dtype).eps * (M.sum(axis=1).max() + shifts)
    assert (np.linalg.norm(residuals, axis=1) <= allowed * np.linalg.norm(solved, axis=1)).all()
    np.testing.assert_array_equal(given, rows)


def test_a_search_under_max_memory_never_widens_its_matrix(blobs, monkeypatch):
    """NumPy's workspace would break the limit, and tracemalloc cannot see it."""
    monkeypatch.setattr(np.linalg, "eigh", lambda _: pytest.fail("NumPy computes in float64"))
    X, y = blobs(500, features=10, noise=0.1)
    assert RobustSVCCV(gammas=[0.1, 0.3], rank=None, max_memory="6MB").fit(X, y).rank_ == 500
