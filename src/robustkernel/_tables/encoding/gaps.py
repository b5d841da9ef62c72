"""Where a column has no value. That a test was not ordered can say more than its result."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from numpy.typing import NDArray

# Fewer gaps than this are accidents, from which nothing can be learned.
_FEWEST = 5


@dataclass(frozen=True)
class Gaps:
    cells: int
    weight: float
    pattern: int  # a hash of the rows, which adds up

    @classmethod
    def of(cls, rows: NDArray, is_gap: NDArray, weights: NDArray) -> Self:
        if not is_gap.any():
            return cls(0, 0.0, 0)
        hashes = pd.util.hash_array(rows[is_gap & (weights > 0)] + 1)
        return cls(int(is_gap.sum()), weights @ is_gap, int(hashes.sum()))

    def __add__(self, other: "Gaps") -> "Gaps":
        pattern = (self.pattern + other.pattern) % 2**64
        return Gaps(self.cells + other.cells, self.weight + other.weight, pattern)

    @property
    def are_common(self) -> bool:
        return bool(self.weight >= _FEWEST)
