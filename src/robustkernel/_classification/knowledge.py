"""What is known before a fit: the given labels, the verdicts on some, and whose labels they are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from robustkernel._classification.likelihood import UNKNOWN, Observed

_BY_CHANCE = 0.05  # a few small groups may agree by luck


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Each row's given and checked class, either of which may be `UNKNOWN`, and any known rates.

    A label may belong to a subject, such as a patient, and not to each of its rows. `subjects` then
    numbers each row's.
    """

    given: np.ndarray
    true: np.ndarray
    rates: np.ndarray | None = None
    subjects: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray:
        return np.where(self.true == UNKNOWN, self.given, self.true)

    def within(self, groups: np.ndarray | None, weights: np.ndarray) -> Self:
        """Take the groups for subjects, if labels and verdicts are constant within them."""
        if groups is None:
            return self
        given, true = (np.where(weights > 0, each, UNKNOWN) for each in (self.given, self.true))
        spread, known = _by_subject(groups, true)[groups], given != UNKNOWN
        if np.any((spread != true)[true != UNKNOWN]) or not share_labels(
            groups[known], given[known]
        ):
            return self
        return type(self)(self.given, np.where(weights > 0, spread, self.true), self.rates, groups)

    def pooled(self, rows: Observed, weights: np.ndarray) -> tuple[Observed, np.ndarray]:
        """Return a row per subject with the mean of its rows' scores, and of their `weights`."""
        if (subjects := self.subjects) is None:
            return rows, weights
        totals = np.bincount(subjects, rows.counts)
        sums = [np.bincount(subjects, rows.counts * each) for each in rows.scores.T]
        scores = np.column_stack(sums) / (totals[:, None] + 1e-300)
        sizes = np.bincount(subjects, weights > 0)
        counted = (weights > 0) | (sizes[subjects] == 0)
        classes = (_by_subject(subjects, np.where(counted, each, UNKNOWN)) for each in rows[1:3])
        means = np.bincount(subjects, weights) / sizes.clip(1)
        counts = means * (totals > 0)
        counts *= np.count_nonzero(counts) / counts.sum()
        return Observed(scores, next(classes), next(classes), counts), means


def share_labels(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether each of the `groups` has one label, as it hardly would by chance."""
    pairs = pd.DataFrame({"group": groups, "label": labels})
    sizes, shares = pairs["group"].value_counts(), pairs["label"].value_counts(normalize=True)
    if len(pairs.drop_duplicates()) > len(sizes):
        return False
    lengths, times = np.unique(sizes, return_counts=True)
    agreeing = (shares.to_numpy() ** lengths[:, None]).sum(axis=1)
    return bool(np.prod(agreeing**times) < _BY_CHANCE)


def _by_subject(subjects: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the class that some row of each subject is known to have."""
    known = np.full(subjects.max() + 1, UNKNOWN)
    np.maximum.at(known, subjects, codes)
    return known
