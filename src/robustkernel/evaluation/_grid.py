"""A classes x classes table, such as the confusion matrix or the flip rates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Cell(NamedTuple):
    row: str
    column: str
    value: float


@dataclass(frozen=True)
class Grid:
    names: list[str]
    values: NDArray

    @property
    def shares(self) -> NDArray:
        """Each cell's share of its row."""
        totals = self.values.sum(axis=1, keepdims=True)
        return self.values / np.where(totals > 0, totals, 1)

    def largest_mix_ups(self, count: int) -> list[Cell]:
        """Return up to `count` non-zero cells off the diagonal, largest first."""
        rows, columns = np.nonzero(self.values * ~np.eye(len(self.names), dtype=bool))
        order = np.argsort(-self.values[rows, columns], kind="stable")[:count]
        return [
            Cell(self.names[row], self.names[column], self.values[row, column])
            for row, column in zip(rows[order], columns[order], strict=True)
        ]


def class_order(classes: NDArray) -> NDArray:
    """Return the order in which a reader expects the classes: 2 before 10, then the words."""
    names = pd.Series(classes, dtype=object).map(str)
    keys = pd.DataFrame({"number": pd.to_numeric(names, errors="coerce"), "name": names})
    return keys.sort_values(["number", "name"]).index.to_numpy()
