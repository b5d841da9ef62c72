"""For each kind of target: what a verdict means, and whether a sheet's label is the data's."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._models.review.headings import DROP, KEEP, verdict_choices
from robustkernel._models.review.matching import may_be, text_at
from robustkernel._tables.cells import fold, number, tidy
from robustkernel._tables.column import Column
from robustkernel._tables.labels import Tally, find_classes
from robustkernel._tables.messages import InputError, collecting_warnings, listed, quoted
from robustkernel._tables.typed import MIXED, decoded, is_number, to_cell

DROPPED = -1


class Meaning(NamedTuple):
    """The position of the row whose label is right, or `DROPPED`; or else a new amount."""

    source: int
    amount: float | None = None


class ClassTargets:
    """The classes in the data, each with the position of a row that has it."""

    def __init__(self, labels: Column, exact: bool) -> None:
        self.labels, self._exact = labels, exact

    @cached_property
    def _first(self) -> dict[str, int]:
        with collecting_warnings():
            names = find_classes(Tally.of(self.labels), self.labels.missing, exact=self._exact)
        return {name: self.labels.texts.first(name) for name in set(map(tidy, names))}

    def by_row(self) -> NDArray:
        texts = self.labels.texts
        return np.where(texts.among(set(self._first)), texts.by_row(), "")

    def source_of(self, position: int) -> int | None:
        return self._first.get(text_at(self.labels, position))

    def agrees(self, cell: str, position: int) -> bool:
        """Whether a sheet's given label is that of a row."""
        label = text_at(self.labels, position)
        if cell in self._first or not cell or label not in self._first:
            return cell == label or (not cell and label not in self._first)
        return may_be(cell, label)

    def read(self, verdict: str, position: int, place: str) -> Meaning:
        named = [verdict] if verdict in self._first else []
        named = named or [name for name in self._first if fold(name) == fold(verdict)]
        named = named or [name for name in self._first if may_be(verdict, name)]
        if len(named) == 1:
            return Meaning(self._first[named[0]])
        if named:
            raise InputError(
                f"{place}: the verdict {quoted(verdict)} fits the classes {listed(sorted(named))}. "
                "Format the cell as text, and type the class exactly."
            )
        if fold(verdict) in map(fold, DROP):
            return Meaning(DROPPED)
        if fold(verdict) not in map(fold, KEEP):
            *classes, keep, drop = verdict_choices(sorted(self._first))
            raise InputError(
                f"{place}: unknown verdict {quoted(verdict)}. Write a class "
                f"({listed(classes, 12)}), {quoted(keep)} or {quoted(drop)}, or leave it blank. "
                "To add a class, give it to a row in the data."
            )
        if (own := self.source_of(position)) is None:
            raise InputError(f"{place}: this row has no label to keep. Write its class.")
        return Meaning(own)


class AmountTargets:
    def __init__(self, labels: Column) -> None:
        self.labels = labels

    def by_row(self) -> NDArray:
        return self._values

    def source_of(self, position: int) -> int:
        return position

    def agrees(self, cell: str, position: int) -> bool:
        """A spreadsheet may have rounded the amount, or saved it with a decimal comma."""
        value = self._values[position]
        if not cell or np.isnan(value):
            return not cell and bool(np.isnan(value))
        return any(np.isclose(number(cell, mark) or 0, value, rtol=1e-5, atol=0) for mark in ".,")

    def read(self, verdict: str, position: int, place: str) -> Meaning:
        if fold(verdict) in map(fold, DROP):
            return Meaning(DROPPED)
        given, spelling = self._values[position], self.labels.parsed.spelling
        if fold(verdict) in map(fold, KEEP):
            if np.isnan(given):
                raise InputError(f"{place}: this row has no amount to keep. Write it.")
            return Meaning(position)
        bare = verdict.removeprefix(spelling.before.strip()).removesuffix(spelling.after.strip())
        if (amount := number(bare.strip(), spelling.mark)) is None or not np.isfinite(amount):
            raise InputError(
                f"{place}: unknown verdict {quoted(verdict)}. Write the right amount as a number, "
                f"{quoted(KEEP[0])} or {quoted(DROP[0])}, or leave it blank."
            )
        return Meaning(position, None if amount == given else amount)

    @cached_property
    def _values(self) -> NDArray:
        return self.labels.numbers()


Targets = ClassTargets | AmountTargets


def with_amounts(column: Column, amounts: list[float]) -> pa.Array:
    """Return the column's cells and then these amounts, in its own type and spelling."""
    cells, spelling = decoded(column.cells), column.parsed.spelling
    if is_number(cells.type):
        is_whole = pa.types.is_integer(cells.type) and not any(amount % 1 for amount in amounts)
        kind = pa.int64() if is_whole else pa.float64()
        return pa.concat_arrays([cells.cast(kind), pa.array(amounts).cast(kind)])
    texts = [
        spelling.before + to_cell(amount).replace(".", spelling.mark or ".") + spelling.after
        for amount in amounts
    ]
    if cells.type != MIXED:
        return pa.concat_arrays([cells.cast(pa.string()), pa.array(texts)])
    new = [{"text": to_cell(amount), "number": amount, "stored": True} for amount in amounts]
    return pa.concat_arrays([cells, pa.array(new, MIXED)])
