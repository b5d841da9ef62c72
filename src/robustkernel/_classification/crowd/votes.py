"""Who gave which class to which row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Votes:
    """Three positions per vote: its row, its annotator in `names` and its class in `classes`.

    An annotator has at most one vote on a row. `known` is each row's checked class, or -1.
    """

    rows: np.ndarray
    annotators: np.ndarray
    codes: np.ndarray
    known: np.ndarray
    names: np.ndarray
    classes: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.known)

    def take(self, rows: np.ndarray) -> Self:
        """Return the votes on these distinct rows, which are numbered from zero."""
        renumbered = np.full(self.n_rows, -1)
        renumbered[rows] = np.arange(len(rows))
        kept = renumbered[self.rows] >= 0
        codes, known = self.codes[kept], self.known[rows]
        used = np.union1d(codes, known[known >= 0])
        return replace(
            self,
            rows=renumbered[self.rows[kept]],
            annotators=self.annotators[kept],
            codes=used.searchsorted(codes),
            known=np.where(known < 0, -1, used.searchsorted(known)),
            classes=self.classes[used],
        )

    def possible(self) -> np.ndarray:
        """Mark the classes that each row may have: (rows, classes)."""
        known = self.known[:, None]
        return (known < 0) | (known == np.arange(len(self.classes)))

    def by_row(self) -> np.ndarray:
        """Count the votes: (rows, classes)."""
        return sums(self.rows, np.eye(len(self.classes))[self.codes], self.n_rows)

    def by_annotator(self) -> np.ndarray:
        """Count the votes: (annotators, classes)."""
        return sums(self.annotators, np.eye(len(self.classes))[self.codes], len(self.names))


def sums(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Add up the rows of `values` that are in each group."""
    n = len(groups)
    return sparse.csc_array((np.ones(n), groups, np.arange(n + 1)), (n_groups, n)) @ values


def shares(counts: np.ndarray) -> np.ndarray:
    """Scale the last axis to sum to 1."""
    return counts / counts.sum(axis=-1, keepdims=True)
