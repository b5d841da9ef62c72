"""Whether more landmarks would improve a classifier, judged without solving for one."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg


def most_rows_for_steps(rank: int) -> int:
    """Return the rows up to which a step, at rows squared, costs less than doubling this rank.

    A step makes the model as large as an exact one, which limits the rows at any rank.
    """
    return min(rank**2 // 16, 2**15)


def worthwhile_gain(n_rows: int, rank: int) -> float:
    """Return how much the last doubling of the rank must have explained to earn another.

    It is a share of all the explained variance, and rises with the cost of a factor that size.
    """
    return min(0.02 * (min(n_rows, 16_000) * rank**2 / 1e8) ** 0.3, 0.06)


def gain_beyond_steps(stiffness: float) -> float:
    """Return the gain at which doubling the rank beats steps on the kernel's remainder.

    `stiffness` is C times a row's weight and the kernel's diagonal. It shortens the steps.
    """
    return 0.125 / max(stiffness, 1.0) ** 0.5


def explained_shares(
    gram: np.ndarray, class_sums: np.ndarray, n_rows: int, ranks: Sequence[int], Cs: Sequence[float]
) -> np.ndarray:
    """Return, for each rank, the share of the labels' variance that new rows would see explained.

    This is generalised cross-validation of ridge regression on the class indicators, at the best
    of the penalties that `Cs` stand for. Features are nested, so one Cholesky factor of their Gram
    matrix serves every rank. Both `gram` and `class_sums` begin with the constant feature.
    """
    total, counts = gram[0, 0], class_sums[:, 0]
    mean = gram[0, 1:] / total
    centred = gram[1:, 1:] - gram[1:, :1] * mean
    sums = (class_sums[:, 1:] - counts[:, None] * mean).T
    variance = total - counts @ counts / total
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
