"""The approximation gap: how much better the whole kernel would predict than its landmarks.

It is judged without a solve. Generalised cross-validation of ridge regression on the responses says
what the last half of the landmarks explained. The rest of the kernel's trace explains at most as
much per unit.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from robustkernel._base.arrays import Array, to_numpy
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.rows.features import FeatureBlock

_SURE_REACH = 2.0  # gains that fall by a third with each doubling sum to this many of the last
_FAINT = 0.05  # a smaller share of explained variance counts as this, or noise would look large


class ApproximationGap(NamedTuple):
    """Shares of the variance that is explained so far: a cautious estimate, and an upper limit.

    Flipped labels shrink both variances alike, so a share means the same under any noise.
    """

    likely: float = 0.0
    possible: float = 0.0

    @property
    def hoped(self) -> float:
        """A hopeful estimate between the two, which sweeps on real tables seldom exceed."""
        return 0.75 * (self.likely * self.possible) ** 0.5


def approximation_gap(
    factor: LowRankFactor, responses: Responses, Cs: Sequence[float]
) -> ApproximationGap:
    margins = responses.margins * responses.sets[-1]  # a wrong amount could outweigh the rest
    by_block = partial(_sums, responses.stratum_signs), responses.strata, margins
    sums, gram = to_numpy(factor.blocks.derive(*by_block).total(_copy)), to_numpy(factor.gram)
    n_rows, half, total = factor.footprint.sizes.n_weighted, (factor.rank + 1) // 2, gram[0, 0]
    tried = np.unique([min(Cs), np.median(Cs), max(Cs)]).tolist()
    squares = responses.n_outputs * responses.weights @ margins**2
    before, now = explained_shares(gram, sums, squares, n_rows, [half, factor.rank], tried)
    # As many features of pure noise would explain a chi-squared share.
    error = (1 - now) * np.sqrt(2 * half / responses.n_outputs) / n_rows
    scatters = gram.diagonal() / total - (gram[0] / total) ** 2
    reach = factor.landmarks.residual / (scatters[1 + half :].sum() + 1e-300)
    gain = max(now - before, 0)
    gains = np.clip(
        [min(reach, _SURE_REACH) * (gain - error), reach * (gain + 2 * error)], 0, 1 - now
    )
    # Classes gain little once they are apart, but an amount is judged by the error that is left.
    size = min(max(now, _FAINT), (1 - now) / 2 + 1e-3 if np.ptp(responses.margins) else 1.0)
    return ApproximationGap(*(gains / size).tolist())


def explained_shares(
    gram: np.ndarray,
    sums: np.ndarray,
    squares: float,
    n_rows: int,
    ranks: Sequence[int],
    Cs: Sequence[float],
) -> np.ndarray:
    """Return, for each rank, the share of the variance that new rows would see explained.

    That is at the best of the penalties that `Cs` stand for. Features are nested, so one Cholesky
    factor of their Gram matrix serves every rank. `sums` are their products with the responses,
    whose sum of `squares` is given. Both `gram` and `sums` begin with the constant feature.
    """
    total, totals = gram[0, 0], sums[:, 0]
    mean = gram[0, 1:] / total
    centred = gram[1:, 1:] - gram[1:, :1] * mean
    sums = (sums[:, 1:] - totals[:, None] * mean).T
    variance = squares - totals @ totals / total
    best = np.zeros(len(ranks))
    for C in Cs:
        penalty = max(0.5 / C, 1e-7 * centred.diagonal().max())
        shifted = centred.copy().T
        np.einsum("ii->i", shifted)[:] += penalty
        factor, failed = linalg.lapack.dpotrf(shifted, lower=True, overwrite_a=True)
        if failed:
            continue
        inverse = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        whitened = inverse @ sums
        freedom = np.cumsum(1 - penalty * np.einsum("ij,ij->i", inverse, inverse))
        for index, rank in enumerate(ranks):
            w = inverse[:rank].T @ whitened[:rank]
            residual = variance - (whitened[:rank] ** 2).sum() - penalty * (w**2).sum()
            error = residual / max(1 - (1 + freedom[rank - 1]) / n_rows, 1e-6) ** 2
            best[index] = max(best[index], 1 - error / variance)
    return best


def _sums(signs: np.ndarray, block: FeatureBlock, strata: np.ndarray, margins: np.ndarray) -> Array:
    return block.design().sums(signs.take(strata, axis=1) * (margins * block.weights))


def _copy(sums: Array) -> Array:
    return sums + 0.0
