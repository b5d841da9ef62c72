"""Kernel weights for an amount, which make the targets likeliest under a Gaussian process.

Each kernel is divided by its scatter, and the identity is weighted like any other, as under the
trace criterion. The likelihood is that of a few blocks of rows, so its cost is bounded.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from robustkernel._base.arrays import take_rows
from robustkernel._base.weights import as_counts
from robustkernel._kernels.stack import Stack
from robustkernel._search.mkl import Kernels, Weights
from robustkernel._solvers.plan import Request
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.stopping import Stopping
from robustkernel.criteria._base import ALL_CONSTANT

_BLOCK, _MOST_BLOCKS, _STEPS = 400, 3, 16
_NEGLIGIBLE = 0.01  # of the heaviest kernel's weight


class EvidenceWeights:
    """Learns weights on any of the training sets, from the amounts of that set alone."""

    stack = None  # the search evaluates the combined kernels itself

    def __init__(self, source: Kernels, responses: Responses, request: Request) -> None:
        self.source, self._responses = source, responses
        self._blocks = blocks_of(source, responses.weights, request.seed)
        self.mean = Weights.equal(scales_of(self._blocks, responses.weights))

    def learn(self, p: float, fold: int, stopping: Stopping) -> Weights:
        """Return the weights to the power ``1 / p``, so that infinity is the mean kernel."""
        scales, counts = (
            self.mean.scales,
            as_counts(self._responses.weights) * self._responses.sets[fold],
        )
        if p == np.inf or np.count_nonzero(scales) == 1 or not self._responses.varies(fold):
            return self.mean
        used = np.flatnonzero(scales)
        blocks = [
            _centred(stack.select(used, scales[used]), counts[rows], self._responses.margins[rows])
            for rows, stack in self._blocks
            if np.count_nonzero(counts[rows]) > 1
        ]
        variances = np.r_[np.full(len(used), 0.5 / len(used)), 0.5]
        for _ in range(_STEPS * bool(blocks)):
            explained, expected = np.sum([_moments(*block, variances) for block in blocks], axis=0)
            # MacKay's fixed point. Some noise is kept, or the matrix could become singular.
            variances = np.maximum(variances * explained / (expected + 1e-300), 1e-12)
            variances[-1] = max(variances[-1], 1e-5 * variances.sum())
            if stopping.out_of_time():
                break
        shares = np.zeros(len(scales))
        shares[used] = variances[:-1] ** (1 / p)
        shares[shares < _NEGLIGIBLE * shares.max()] = 0
        return Weights(shares[None] / shares.sum(), scales)

    def release(self) -> None:
        """The blocks are small enough to keep."""


def blocks_of(
    source: Kernels, weights: np.ndarray, seed: int, most: int = _MOST_BLOCKS
) -> list[tuple[np.ndarray, Stack]]:
    """Return random blocks of rows, and the kernels' matrices on each."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(weights))[: most * _BLOCK]
    blocks = [np.sort(rows) for rows in np.array_split(order, -(-len(order) // _BLOCK))]
    if source.X.ndim == 3:
        return [(rows, source.stack(1, None).take(rows)) for rows in blocks]
    return [(rows, source.on(take_rows(source.X, rows)).stack(1, None)) for rows in blocks]


def scales_of(blocks: list[tuple[np.ndarray, Stack]], weights: np.ndarray) -> np.ndarray:
    """Return what brings each kernel to unit scatter, and zero for a constant one."""
    scatters = np.mean([stack.scatters(weights[rows]) for rows, stack in blocks], axis=0)
    if (constant := blocks[0][1].constant(scatters)).all():
        raise ValueError(ALL_CONSTANT)
    return 1 / np.where(constant, np.inf, scatters)


def _centred(stack: Stack, counts: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices and the amounts, each times the root of its rows' weights."""
    rows = np.flatnonzero(counts)
    stack, shares, roots = stack.take(rows), counts[rows] / counts.sum(), np.sqrt(counts[rows])
    matrices = np.array([stack.matrix(index) for index in range(len(stack))])
    means = matrices @ shares
    means -= (means @ shares)[:, None] / 2
    matrices -= means[:, None] + means[..., None]
    matrices *= np.outer(roots, roots)
    return matrices, (values[rows] - shares @ values[rows]) * roots


def _moments(matrices: np.ndarray, values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return, for each kernel and then the identity, what it explains and what chance would."""
    unit = np.eye(len(values))
    covariance = np.tensordot(variances[:-1], matrices, 1) + variances[-1] * unit
    inverse = cho_solve(cho_factor(covariance, check_finite=False), unit, check_finite=False)
    duals = inverse @ values
    explained = np.r_[matrices @ duals @ duals, duals @ duals]
    return np.array([explained, np.r_[np.tensordot(matrices, inverse, 2), inverse.trace()]])
