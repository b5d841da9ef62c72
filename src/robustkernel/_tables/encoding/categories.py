"""Categories: one 0/1 column each, and one for all the rare ones where there are many."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._tables.cells import GAPS, fold, number
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.scaling import Scaling
from robustkernel._tables.messages import listed, quoted, warn

# Up to the first number, every category has a column. Beyond, only those of several rows have.
FEW_CATEGORIES, MOST_CATEGORIES = 50, 1_000
_GAP = -1


@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """A gap is all zeros. So is any other value, unless those are `pooled` in a last column."""

    name: str
    categories: tuple[str, ...]
    pooled: bool

    @property
    def width(self) -> int:
        return len(self.categories) + self.pooled

    def transform(self, column: Column) -> sparse.csr_array:
        codes = self._codes(column)
        rows = np.flatnonzero(codes != _GAP)
        return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), self.width))

    def _codes(self, column: Column) -> NDArray:
        exact = {text: code for code, text in enumerate(self.categories)}
        # A stored number has lost its spelling, so 7 is the category 007.
        key = _by_value if column.stores_numbers else fold
        other = len(exact) if self.pooled else _GAP
        alike: dict[float | str, int] = {}
        for text, code in exact.items():
            alike[key(text)] = other if key(text) in alike else code
        texts = column.texts
        codes = [
            _GAP if text in GAPS else exact.get(text, alike.get(key(text), other))
            for text in texts.values
        ]
        pairs = zip(texts.values, codes, strict=True)
        if unseen := [text for text, code in pairs if code == _GAP and text not in GAPS]:
            warn(
                f"{column.place(texts.first(unseen[0]))}: unseen categories, which the training "
                f"rows did not have, count as missing: {listed(unseen)}.",
                topic=f"unseen {column.name}",
            )
        return np.array(codes, dtype=np.intp)[texts.codes]


@dataclass(frozen=True, eq=False)
class CategorySummary:
    name: str
    sizes: Mapping[str, float]
    gaps: int

    @classmethod
    def of(cls, column: Column, weights: NDArray) -> Self:
        values, codes = column.texts
        sizes = zip(values, np.bincount(codes, weights, len(values)).tolist(), strict=True)
        kept = {text: size for text, size in sizes if size and text not in GAPS}
        return cls(column.name, kept, int(column.texts.among(GAPS).sum()))

    def __add__(self, other: Self) -> "CategorySummary":
        sizes = Counter(self.sizes) + Counter(other.sizes)
        return CategorySummary(self.name, sizes, self.gaps + other.gaps)

    @property
    def varies(self) -> bool:
        return self.encoder().width + bool(self.gaps) > 1

    def note(self) -> str | None:
        if not (rare := len(self.sizes) - len(self.encoder().categories)):
            return None
        return (
            f"Pooled the {rare:,} rarest of {len(self.sizes):,} categories in {quoted(self.name)}."
        )

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> CategoryEncoder:
        kept = list(self.sizes)
        if len(kept) > FEW_CATEGORIES:
            kept = commonest(self.sizes, MOST_CATEGORIES)
        return CategoryEncoder(self.name, tuple(sorted(kept)), len(kept) < len(self.sizes))


def commonest(sizes: Mapping[str, float], most: int) -> list[str]:
    """Return up to `most` of the values that several rows have. Row order breaks no tie."""
    shared = [value for value, size in sizes.items() if size >= 2]
    return sorted(shared, key=lambda value: (-sizes[value], value))[:most]


def _by_value(text: str) -> float | str:
    return fold(text) if (value := number(text)) is None else value
