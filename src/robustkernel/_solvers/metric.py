"""Column weights w for the kernel ``exp(-sum_j w_j |x_j - z_j|)``, learned from responses.

They minimise the leave-one-out error of kernel ridge regression on the responses, under a
heavy-tailed prior that they are all equal. Each step of Adam sees one small block of rows, so the
cost does not grow with the rows. See docs/mathematics/metric.md.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs

from robustkernel._kernels.pairwise import exponentiate, laplacian_exponent, weighted_gaps
from robustkernel._solvers.stopping import Status, Stopping

BLOCK = 256
_RATE, _MOMENTUM, _MEMORY = 0.3, 0.7, 0.9
_JITTER = 0.5  # noise on the log weights, which keeps them from settling in a narrow optimum
_DEGREES = 3  # of Student's t
# The centres and standard deviations of the priors on the logs of the width and the ridge.
WIDTH, _WIDTH_SD = 0.8, 0.3
_RIDGE, _RIDGE_SD = 0.5, 1.0
_LEAST_RIDGE = 5e-3  # keeps a block's matrix definite in float32
_HEAVIEST = 10.0  # so does this limit on the factor by which a row's weight lowers its ridge


@dataclass(frozen=True, eq=False)
class Examples:
    """Distinct rows, their mean (rows, outputs) responses, and their weights."""

    X: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def merged(cls, X: np.ndarray, values: np.ndarray, weights: np.ndarray) -> "Examples":
        """Join copies, which would predict each other. Then a weight equals repeating a row."""
        used = weights > 0
        X, row = np.unique(X[used], axis=0, return_inverse=True)
        sums, totals = np.zeros((len(X), values.shape[1])), np.bincount(row, weights[used])
        np.add.at(sums, row, values[used] * weights[used, None])
        return cls(X, sums / totals[:, None], totals / totals.mean())

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.X[rows], self.values[rows], self.weights[rows])


def column_weights(
    examples: Examples, groups: np.ndarray, seed: int, stopping: Stopping
) -> tuple[np.ndarray, Status]:
    """Return a weight for each column. Columns have about unit spread, and none is constant.

    Those with the same number in `groups` share a weight. The steps are fixed in number,
    unless time runs out, and the result is the mean over their second half.
    """
    prior, rng = Prior.of(examples, groups), np.random.default_rng(seed)
    n_rows, freedom = len(examples.X), np.linalg.matrix_rank(examples.values - examples.values[0])
    examples = Examples(examples.X.astype(np.float32), examples.values, examples.weights)
    # What one block says, all blocks and all independent outputs would say.
    evidence = max(n_rows / BLOCK, 1) * freedom
    x, path = prior.start(), []
    mean, square = np.zeros_like(x), np.zeros_like(x)
    blocks = _blocks(n_rows, rng)
    for step in range(1, 1 + prior.n_steps):
        weights = prior.weights(x, _JITTER * rng.standard_normal(prior.n_groups))
        _, by_column, by_ridge = leave_one_out(examples.take(next(blocks)), weights, np.exp(x[-1]))
        by_group = np.bincount(prior.groups, by_column)
        gradient = evidence * np.r_[by_group, by_group.sum(), by_ridge] + prior.penalty(x)[1]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - _MEMORY**step)) + 1e-6
        x = x - _RATE * mean / (1 - _MOMENTUM**step) / size
        x[-1] = max(x[-1], np.log(_LEAST_RIDGE))
        path.append(x)
        if stopping.out_of_time():
            break
    status: Status = "converged" if len(path) == prior.n_steps else "max_time"
    return prior.weights(np.mean(path[len(path) // 2 :], axis=0)), status


def leave_one_out(
    block: Examples, weights: np.ndarray, ridge: float
) -> tuple[float, np.ndarray, float]:
    """Return ``n / 2 * log(mean squared residual)``, and its slopes in log weights and log ridge.

    With A the inverse of the kernel matrix plus the ridge, and Y the centred responses, row i's
    residual when it is left out is ``(A @ Y)[i] / A[i, i]``. The precision is that of the rows.
    """
    n, dtype = len(block.X), block.X.dtype
    if not np.ptp(block.values, axis=0).any():
        return 0.0, np.zeros(len(weights)), 0.0
    X, shares = block.X * weights.astype(dtype), block.weights / block.weights.sum()
    kernel = exponentiate(laplacian_exponent(X, X, 1.0, dtype.name))
    ridges = ridge / block.weights.clip(1e-6, _HEAVIEST)
    inverse = _inverse(kernel, ridges)
    pivots = inverse.diagonal()[:, None]
    duals = inverse @ (block.values - shares @ block.values).astype(dtype)
    residuals = duals / pivots
    error = shares @ np.sum(residuals**2, axis=1)
    # `slopes` is the derivative in each entry of the matrix that was inverted.
    pulls = (n / error * shares[:, None] * residuals / pivots).astype(dtype)
    slopes = (inverse * np.sum(pulls * residuals, axis=1)) @ inverse
    slopes -= np.dot(inverse @ pulls, duals.T)
    by_column = -weighted_gaps(X, X, slopes * kernel).sum(axis=0, dtype=float)
    return n / 2 * np.log(error), by_column, float(slopes.diagonal() @ ridges)


@dataclass(frozen=True, eq=False)
class Prior:
    """Over vectors x of each group's log factor, the log of their common scale, and the log ridge.

    `spreads` is each group's mean distance from the mean row. The *width* is that distance in the
    metric, summed over the groups.
    """

    groups: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, examples: Examples, groups: np.ndarray) -> "Prior":
        groups, shares = np.unique(groups, return_inverse=True)[1], examples.weights
        X, shares = examples.X, shares / shares.sum()
        return cls(groups, np.bincount(groups, shares @ np.abs(X - shares @ X)))

    @property
    def n_groups(self) -> int:
        return len(self.spreads)

    @property
    def reach(self) -> float:
        """How far a log factor must rise for one group to count as much as all the others."""
        return float(np.log(max(self.n_groups, 2)))

    @property
    def n_steps(self) -> int:
        return round(10 + 12 * self.reach)

    @property
    def _units(self) -> np.ndarray:
        """A group of many columns starts as one column does, and a rare flag is not blown up."""
        return 1 / np.maximum(self.spreads, 1)

    def start(self) -> np.ndarray:
        scale = WIDTH / (self._units @ self.spreads)
        return np.r_[np.zeros(self.n_groups), np.log([scale, _RIDGE])]

    def weights(self, x: np.ndarray, noise: np.ndarray | float = 0.0) -> np.ndarray:
        return (self._units * np.exp(x[:-2] + x[-2] + noise))[self.groups]

    def penalty(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log density, up to a constant, and its gradient."""
        factors, scatter = x[:-2], _DEGREES * (self.reach / 3) ** 2
        widths = self._units * self.spreads * np.exp(factors + x[-2])
        width = np.log(widths.sum() / WIDTH) / _WIDTH_SD
        ridge = (x[-1] - np.log(_RIDGE)) / _RIDGE_SD
        value = (_DEGREES + 1) * np.log1p(factors**2 / scatter).sum() + width**2 + ridge**2
        by_factor = (_DEGREES + 1) * factors / (scatter + factors**2)
        by_factor += width / _WIDTH_SD * widths / widths.sum()
        return value / 2, np.r_[by_factor, width / _WIDTH_SD, ridge / _RIDGE_SD]


def _blocks(n_rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield random blocks of rows, for ever, with no row twice in one pass."""
    size = min(n_rows, BLOCK)
    while True:
        yield from rng.permutation(n_rows)[: n_rows - n_rows % size].reshape(-1, size)


def _inverse(kernel: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    matrix = kernel.copy()
    matrix.flat[:: len(matrix) + 1] += ridges
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    half = invert(factorise(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    whole = half + half.T
    whole.flat[:: len(matrix) + 1] /= 2
    return whole
