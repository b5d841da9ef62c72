"""How well scores order the rows of each class, whatever their scale and threshold."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import expit, xlogy

from robustkernel._classification.labels import Labels
from robustkernel._classification.scores import leads
from robustkernel._search.scoring import scored_rows, summarise

_N_BINS, _REACH = 30, 3.0  # bins of scores, within so many standard deviations of their mean


def held_out_likelihoods(
    oof: np.ndarray, labels: Labels, tests: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return (settings, splits) mean log likelihoods, and each setting's gain over the shares."""
    rows = np.flatnonzero(scored := scored_rows(oof, labels.weights))
    counts, positive = labels.counts * scored, labels.codes[rows, None] == labels.outputs
    by_row = np.zeros(oof.shape[:2])
    by_row[:, rows] = [log_likelihoods(each[rows], positive, counts[rows]) for each in oof]
    table = np.full((len(oof), len(tests)), np.nan)
    for split, test in enumerate(tests):
        if counts[test].any():
            table[:, split] = by_row[:, test] @ counts[test] / counts[test].sum()
    shares = np.clip(counts[rows] @ positive / counts.sum(), 0, 1)
    chance = np.mean(xlogy(shares, shares) + xlogy(1 - shares, 1 - shares))
    return table, (summarise(table)[0] - chance) * counts.sum()


def log_likelihoods(scores: np.ndarray, positive: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each row's log likelihood under the best curve of each output, averaged over those.

    `scores` and `positive` are (rows, outputs). A curve is logistic, with a floor and a ceiling for
    flips. Accuracy would be blind to a rare class, and would prefer a threshold that follows
    one-sided flips. Binning the scores turns the search over curves into one matrix product.
    """
    n_outputs, shares = scores.shape[1], counts / counts.sum()
    centred = leads(scores).astype(np.float64)
    centred -= shares @ centred
    standard = centred / (np.sqrt(shares @ centred**2) + 1e-9)
    bins = np.clip((standard / _REACH + 1) * (_N_BINS / 2) + 1e-6, 0, _N_BINS - 1).astype(np.intp)
    cells = (2 * np.arange(n_outputs) + positive) * _N_BINS + bins
    totals = np.bincount(cells.ravel(), np.repeat(counts, n_outputs), 2 * _N_BINS * n_outputs)
    best = (totals.reshape(n_outputs, -1) @ _curves()).argmax(axis=1)
    return _curves().T[best].ravel()[cells].mean(axis=1)


@cache
def _curves() -> np.ndarray:
    """Return the log probability of a negative, then a positive, in each bin under each curve."""
    centres = ((np.arange(_N_BINS)[:, None] + 0.5) / (_N_BINS / 2) - 1) * _REACH
    rates = [0.003, 0.05, 0.12, 0.2, 0.3, 0.4]
    midpoint, slope, floor, shortfall = np.reshape(
        np.meshgrid(np.linspace(-2.4, 2.4, 17), np.geomspace(0.3, 16, 7), rates, rates), (4, -1)
    )
    flipped = floor + (1 - floor - shortfall) * expit(slope * (centres - midpoint))
    # A rare class's curve has its midpoint far beyond the scores.
    level, slope = np.reshape(
        np.meshgrid(np.linspace(-12, 12, 97), np.geomspace(0.1, 8, 20)), (2, -1)
    )
    clean = 1e-5 + (1 - 2e-5) * expit(slope * centres + level)
    positive = np.hstack([flipped, clean])
    return np.log(np.vstack([1 - positive, positive]))
