"""Scores of class probabilities, each with every row's influence on it.

A row's influence is the score's derivative in that row's weight. `intervals` turns influences into
standard errors. Throughout, `truth` is a boolean matrix (rows, classes) like `probabilities`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CALIBRATION_BINS = 10


class Measure(NamedTuple):
    value: float
    influence: NDArray


class Ranking(NamedTuple):
    """Rows counted at each distinct score, from the highest down. Row `i` is at `level[i]`."""

    level: NDArray
    positives: NDArray
    negatives: NDArray

    @classmethod
    def of(cls, truth: NDArray, scores: NDArray) -> "Ranking":
        level = np.unique(-scores, return_inverse=True)[1]
        return cls(level, np.bincount(level, truth), np.bincount(level, ~truth))

    @property
    def recall(self) -> NDArray:
        return self.positives.cumsum() / self.positives.sum()

    @property
    def false_positive_rate(self) -> NDArray:
        return self.negatives.cumsum() / self.negatives.sum()

    @property
    def precision(self) -> NDArray:
        return self.positives.cumsum() / (self.positives + self.negatives).cumsum()


def mean(values: NDArray) -> Measure:
    return Measure(float(values.mean()), (values - values.mean()) / len(values))


def roc_auc(truth: NDArray, scores: NDArray) -> Measure:
    """For one class. The influences are DeLong's."""
    ranking = Ranking.of(truth, scores)
    level, positives, negatives = ranking
    negatives_below = 1 - ranking.false_positive_rate + negatives / (2 * negatives.sum())
    positives_above = ranking.recall - positives / (2 * positives.sum())
    placements = np.where(truth, negatives_below[level], positives_above[level])
    value = float(placements[truth].mean())
    return Measure(value, (placements - value) / np.where(truth, positives.sum(), negatives.sum()))


def roc_auc_within(folds: NDArray, truth: NDArray, scores: NDArray) -> Measure:
    """For one class, over the pairs of rows that share a fold, or over all if there are none."""
    won, pairs = np.zeros((2, len(truth)))  # of each row
    for rows in (folds == fold for fold in np.unique(folds)):
        if both := truth[rows].sum() * (~truth[rows]).sum():
            value, influence = roc_auc(truth[rows], scores[rows])
            pairs[rows] = np.where(truth[rows], (~truth[rows]).sum(), truth[rows].sum())
            won[rows] = value * pairs[rows] + both * influence
    if not (total := pairs[truth].sum()):
        return roc_auc(truth, scores)
    value = float(won[truth].sum() / total)
    return Measure(value, (won - value * pairs) / total)


def average_precision(truth: NDArray, scores: NDArray) -> Measure:
    """For one class."""
    ranking = Ranking.of(truth, scores)
    (level, positives, negatives), precision = ranking, ranking.precision
    value = float(precision[level][truth].mean())
    # A row also moves the precision of every positive that does not score above it.
    pull = positives / (positives + negatives).cumsum()
    up, down = (np.cumsum(each[::-1])[::-1][level] for each in (pull, pull * precision))
    return Measure(value, (truth * (precision[level] - value + up) - down) / positives.sum())


def over_classes(
    measure: Callable[[NDArray, NDArray], Measure], truth: NDArray, probabilities: NDArray
) -> Measure:
    """Average `measure` over the classes that have rows, each against the rest."""
    columns = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
    value, influence = 0.0 if len(columns) else np.nan, np.zeros(len(truth))
    for column in columns:
        own = measure(truth[:, column], probabilities[:, column])
        value, influence = value + own.value, influence + own.influence
    return Measure(value / max(1, len(columns)), influence / max(1, len(columns)))


def log_loss(truth: NDArray, probabilities: NDArray) -> Measure:
    """A probability of zero costs 36, as in scikit-learn."""
    tiny = np.finfo(float).eps
    return mean(-np.log((probabilities * truth).sum(axis=1).clip(tiny, 1 - tiny)))


class Claims(NamedTuple):
    """For each row, one stated probability and whether it came true."""

    stated: NDArray
    came_true: NDArray

    @classmethod
    def of(cls, truth: NDArray, probabilities: NDArray) -> "Claims":
        """Those of the likeliest class, which with a single column is that class."""
        likeliest = np.arange(len(truth)), probabilities.argmax(axis=1)
        return cls(probabilities[likeliest], truth[likeliest])

    @property
    def bins(self) -> NDArray:
        return np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], self.stated)

    def gaps(self) -> list[Measure]:
        """Return each bin's signed part of the calibration error."""
        errors, bins = self.came_true - self.stated, self.bins
        return [mean(errors * (bins == each)) for each in np.unique(bins)]
