"""How large a kernel's values are, which says what sizes of `C` mean anything on it."""

from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Matrix, spread, take_rows, to_numpy
from robustkernel._base.outliers import far_out
from robustkernel._base.weights import even_sample
from robustkernel._kernels.functions import UNIT_KINDS, FittedKernel, KernelFunction, is_precomputed

_ROWS, _DIAGONAL_ROWS = 200, 2000
_LARGEST = 1e140  # solvers square the values and their duals, and sum them
_OFFSET = 10  # a diagonal this many times the scatter mostly measures the way from the origin
_GAP, _LEADING = 30, 20


class Scales(NamedTuple):
    """Squared lengths in kernel space: of the rows, and of the finest structure among them."""

    coarse: float
    fine: float


def largest_diagonal(kernel: FittedKernel, X: Matrix, weights: np.ndarray) -> float:
    """Return the kernel's largest value among the rows that have weight, or a sample of them."""
    if isinstance(kernel, KernelFunction) and kernel.kind in UNIT_KINDS:
        return 1.0
    positions = spread(np.flatnonzero(weights), _DIAGONAL_ROWS)
    if is_precomputed(kernel):
        return _require_representable(to_numpy(kernel.diagonal(X))[positions].max())
    with np.errstate(over="ignore"):
        return _require_representable(kernel.diagonal(take_rows(X, positions)).max())


def kernel_scales(kernel: FittedKernel, X: Matrix, weights: np.ndarray) -> Scales:
    """Measure a sample of the rows, less any that lie far out.

    The coarse scale is the mean diagonal or, if a common offset inflates that, the scatter. The
    fine one is far smaller if a few directions hold most of the scatter, as when columns differ in
    their units, or if many rows are short, as under a high degree. Neither happens in a kernel
    with a constant diagonal, whose small eigenvalues are its smoothness.
    """
    positions = even_sample(weights, _ROWS)
    rows = take_rows(X, positions)
    own = (X, positions) if is_precomputed(kernel) else (rows, np.arange(len(positions)))
    with np.errstate(over="ignore", invalid="ignore"):
        K = kernel(rows, kernel.centres(*own))
    _require_representable(K.diagonal().max())
    distances = K.diagonal() + K.diagonal()[:, None] - 2 * K
    near = ~far_out(np.median(distances, axis=1).clip(0) ** 0.5)
    diagonal, K = K.diagonal()[near], K[np.ix_(near, near)]
    size, scatter = float(diagonal.mean()), float(diagonal.mean() - K.mean())
    if scatter <= 1e-14 * size:
        return Scales(size or 1.0, size or 1.0)
    coarse = size if size <= _OFFSET * scatter else scatter
    if np.ptp(diagonal) <= 1e-3 * size:
        return Scales(coarse, coarse)
    short = float(np.quantile(diagonal[diagonal > 0], 0.1))
    return Scales(coarse, min(coarse, short, _minor_scatter(K)))


def _minor_scatter(K: np.ndarray) -> float:
    """Return the scatter that is left if the directions that dwarf the rest shrink to its size."""
    means = K.mean(axis=0)
    variances = np.linalg.eigvalsh(K - means - means[:, None] + means.mean())[::-1] / len(K)
    # The most negative eigenvalue shows how large the rounding errors are.
    variances = variances[variances > max(-10 * variances[-1], 1e-15 * K.max())]
    if not len(variances):
        return np.inf
    gaps = np.flatnonzero(variances[:-1] > _GAP * variances[::-1].cumsum()[-2::-1])
    minor = variances[gaps[0] + 1 if len(gaps) else 0 :]
    return float(np.minimum(minor, minor[min(len(minor), _LEADING) // 2]).sum())


def _require_representable(largest: float) -> float:
    if not largest <= _LARGEST:
        raise ValueError(
            f"The kernel's values reach {largest:.3g}, too large for floating point to fit on. "
            "Standardise the features, or lower gamma or degree."
        )
    return float(largest)
