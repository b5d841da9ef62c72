"""Lists of numbers, such as embeddings: scaled as a whole, which keeps their geometry."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._tables.column import Column
from robustkernel._tables.encoding.scaling import Moments, Scaling
from robustkernel._tables.lists import vectors_of
from robustkernel._tables.messages import counted, quoted


@dataclass(frozen=True, eq=False)
class VectorEncoder:
    """`(vector - offsets) * factor`, with the `means` for a gap. The variances sum to 1."""

    name: str
    means: NDArray
    offsets: NDArray
    factor: float

    @property
    def width(self) -> int:
        return len(self.means)

    def transform(self, column: Column) -> NDArray:
        X = vectors_of(column, self.width)
        np.copyto(X, self.means, where=np.isnan(X))
        X -= self.offsets
        X *= self.factor
        return X


@dataclass(frozen=True, eq=False)
class VectorSummary:
    name: str
    weight: float
    moments: Moments

    @classmethod
    def of(cls, column: Column, weights: NDArray, length: int) -> Self:
        return cls(column.name, weights.sum(), Moments.across(vectors_of(column, length), weights))

    def __add__(self, other: Self) -> "VectorSummary":
        return VectorSummary(self.name, self.weight + other.weight, self.moments + other.moments)

    @property
    def varies(self) -> bool:
        return bool((self.moments.high > self.moments.low).any())

    def note(self) -> str:
        numbers = counted(len(self.moments.means), "number")
        return f"Took the lists of {numbers} in {quoted(self.name)} as vectors."

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> VectorEncoder:
        means = self.moments.means
        factor = (self.weight / self.moments.squares.sum()) ** 0.5 if self.varies else 0.0
        offsets = means * (scaling is Scaling.STANDARD)
        factor = 1.0 if scaling is Scaling.NONE else float(factor)
        return VectorEncoder(self.name, means, offsets, factor)
