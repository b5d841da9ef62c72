"""From ADMM's duals, which only tend to zero off the support, to a model on few rows."""

import numpy as np

from robustkernel._base.arrays import Array, cast, dtype_name, like, to_numpy
from robustkernel._solvers.centred import CentredMatrix
from robustkernel._solvers.inverse import ShiftedInverse

_JITTER = {"float32": 1e-4, "float64": 1e-9}
_MOST_TRIES = 4


def on_support(
    matrix: CentredMatrix,
    weights: np.ndarray,
    duals: Array,
    values: np.ndarray,
    needed: np.ndarray,
    allowance: np.ndarray,
) -> tuple[np.ndarray, Array]:
    """Return the rows that the model keeps, at least those `needed`, and their duals.

    Dropping the other duals would shift every decision value. Projecting `w` on the span of the
    support keeps the `values` there, (problems, rows), but not elsewhere: a row that it would move
    further than its `allowance` into the margin joins the support.
    """
    dtype, sides = dtype_name(matrix.mean), np.sign(values)
    room = (abs(values) - 1).clip(0) + allowance
    for _ in range(_MOST_TRIES):
        if needed.all() or not needed.any():
            break
        support = np.flatnonzero(needed)
        columns = like(support, duals)
        change = -cast(duals, dtype)
        change[:, columns] = 0
        lost = -matrix.raw_product(change)[:, columns]
        change[:, columns] = _interpolated(matrix.raw_block(columns), weights[support], lost)
        harmed = (sides * to_numpy(matrix.raw_product(change)) < -room).any(axis=0) & ~needed
        if not harmed.any():
            return support, duals[:, columns] + change[:, columns]
        needed = needed | harmed
    return np.arange(len(needed)), duals


def _interpolated(block: Array, weights: np.ndarray, values: Array) -> Array:
    """Return the duals that give these values under the kernel `block`, which is overwritten."""
    dtype = dtype_name(block)
    roots = like(weights**0.5, block, dtype)
    block *= roots
    block *= roots[:, None]
    jitter = _JITTER[dtype] * float(block.trace()) / weights.sum() or 1.0
    return ShiftedInverse(block).solver(np.full(values.shape[0], jitter))(values * roots) * roots
