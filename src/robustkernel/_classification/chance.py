"""Whether out-of-fold scores predict the labels better than chance."""

import numpy as np
from scipy.special import log_softmax, ndtri, xlogy

from robustkernel._classification.likelihood import Observed, plain_decision
from robustkernel._classification.scores import per_class

_SIGNIFICANCE = 0.04  # the test is approximate, and should pass at most 5% of shuffled labels


def gain_over_chance(rows: Observed, groups: np.ndarray | None) -> float:
    """Return the log likelihood of a plain link on the rows' scores, less the class shares'.

    The rows in one of the `groups` may be dependent.
    """
    counts = rows.sampled_counts()
    sample = rows._replace(counts=counts).take(counts > 0)
    if np.count_nonzero(sizes := sample.sizes) < 2:
        return 0.0
    logs = log_softmax(plain_decision(sample).logits(sample.scores), axis=1)
    gain = sample.counts @ logs[np.arange(len(logs)), sample.labels]
    gain -= xlogy(sizes, sizes / sizes.sum()).sum()
    if groups is not None:
        gain /= _design_effect(rows.scores, rows.labels, rows.counts, groups)
    return float(gain)


def significant_gain(n_settings: int) -> float:
    """Return the gain that shuffled labels seldom reach, by the best of so many settings.

    The root of twice the gain would be standard normal. But cross-validation compares each pair of
    rows twice, once with either held out, which doubles its variance. A grid's settings are far
    from independent, so they count as the root of their number.
    """
    return float(ndtri((1 - _SIGNIFICANCE) ** (1 / np.sqrt(n_settings))) ** 2)


def _design_effect(
    scores: np.ndarray, codes: np.ndarray, records: np.ndarray, groups: np.ndarray
) -> float:
    """Return Moulton's factor, which grows as a group's rows share both label and score."""
    totals = np.bincount(groups, records)
    size = totals @ totals / totals.sum()

    def within_groups(columns: np.ndarray) -> float:
        centred = columns - records @ columns / records.sum()
        between = sum(np.square(np.bincount(groups, records * each)).sum() for each in centred.T)
        return max(0.0, between / (records @ np.square(centred).sum(axis=1) + 1e-300) - 1)

    by_class = per_class(scores)
    indicators = codes[:, None] == np.arange(by_class.shape[1])
    return 1 + within_groups(indicators) * within_groups(by_class) / max(size - 1, 1e-9)
