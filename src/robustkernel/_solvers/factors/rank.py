"""Whether more landmarks would improve a classifier, judged without solving for one."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg


def most_rows_for_sweeps(rank: int, n_features: int, promising: bool) -> int:
    """Return the rows up to which to sweep the remainder, at a cost of rows squared.

    A sweep may cost as much as doubling this rank if the last doubling was `promising`, and
    otherwise a quarter of that, or doubling's fixed costs. Both allowances need landmarks that
    already span the linear functions, along which a step overshoots. A sweep makes the model as
    large as an exact one, which limits the rows at any rank.
    """
    most = rank**2 // 16
    if rank >= 2 * n_features:
        most = max(4 * most if promising else most, 2**12)
    return min(most, 2**15)


def least_refitted_rank(n_features: int) -> int:
    """Return the rank that a search's choice gets, whatever the last doubling gained.

    Noisy labels hide that gain, while fewer landmarks than columns miss even a linear boundary. A
    single fit has no such floor: at an untuned C, a low rank is often what keeps it off the noise.
    """
    return min(n_features, 512)


def worthwhile_gain(
    explained: float,
    n_rows: int,
    n_features: int,
    rank: int,
    stiffness: float | None,
    screening: bool,
) -> float:
    """Return how much of the variance the last doubling must have explained to earn another.

    It is a share of all that is `explained`, and rises with the cost of a factor that size. Where
    sweeps can follow, doubling must beat them too: `stiffness` is then C times a row's weight and
    the kernel's diagonal, which shortens their steps. Short steps make up too little for a low rank
    on many columns, so there a twentieth of what is still unexplained is enough.
    """
    for_cost = min(0.02 * (min(n_rows, 16_000) * rank**2 / 1e8) ** 0.3, 0.06)
    ease = 0.0 if stiffness is None else 1 / max(stiffness, 1.0)
    if screening:
        # Ranking kernels needs less rank, and one that explains little is not worth any.
        return max(4 * for_cost * max(explained, 0.5), 0.21 * ease**0.1 * max(explained, 0.3))
    at_stake = max(explained, 0.05)
    if stiffness is None:
        return for_cost * at_stake
    for_sweeps = 0.1 * (1 + ease) * at_stake
    if ease <= 1 / 3 and rank <= min(128, 4 * n_features):
        for_sweeps = min(for_sweeps, 0.05 * (1 - explained))
    return max(for_cost * at_stake, for_sweeps)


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
