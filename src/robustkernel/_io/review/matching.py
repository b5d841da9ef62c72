"""Find the row of the data that a row of a review sheet is about."""

import math
import re
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from robustkernel._io.cells import NUMBER_GAPS, readings
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, option, quoted
from robustkernel._io.review.headings import id_heading, value_headings
from robustkernel._io.review.respelling import may_be
from robustkernel._io.table import Table
from robustkernel._io.typed import is_number_list

# Of continuous columns. Those with few values cost less and tell less, so more are compared.
_COMPARED_COLUMNS = 30
# An encoding that was misread spoils every other character.
_UNSURE = re.compile("[^0-9a-z]")


class Matcher:
    """Rows match by id, so the data may be sorted anew, or else by their number.

    The number also settles an id that repeats, or that a spreadsheet has respelled.
    """

    def __init__(self, sheet: Table, data: Table, id_name: str | None, target: str) -> None:
        self._sheet, self._data = sheet, data
        self._id_name, self._target = id_name, target
        self._numbers = sheet.get("row")
        # By name alone: `get` would take the id `1` of a file without a header for a position.
        heading = id_heading(id_name or "")
        self._ids = sheet.match([heading]).get(heading) if id_name else None
        self._known = data.columns[id_name].verbatim if id_name else None
        if self._ids is None and self._numbers is None:
            wanted = f"{quoted(id_name)} or 'row'" if id_name else "'row'"
            way_out = "" if id_name else f" Name its column of ids with {option('id')}."
            raise InputError(
                f"{sheet.source} has no column {wanted} to say which rows it means.{way_out} "
                + sheet.describe_columns()
            )

    def find(self, at: int, *, check_values: bool) -> int:
        """The position in the data of the sheet's row `at`."""
        numbered = self._numbered(at)
        if self._ids is not None and self._known is not None:
            cell = text_at(self._ids, at)
            if numbered is None or not may_be(cell, text_at(self._known, numbered)):
                numbered = self._only_row(self._ids.place(at), cell)
            if cell and cell == text_at(self._known, numbered) and len(self._by_id[cell]) == 1:
                return numbered
        elif numbered is None:
            assert self._numbers is not None
            raise InputError(
                f"{self._numbers.place(at)}: {self._data.source} has no row "
                f"{quoted(text_at(self._numbers, at))}. Is this the data that the sheet is about?"
            )
        if check_values:
            self._check_values(at, numbered)
        return numbered

    def _numbered(self, at: int) -> int | None:
        return self._by_number.get(self._numbers.parsed.values[at]) if self._numbers else None

    @cached_property
    def _by_number(self) -> dict[int, int]:
        return {number: position for position, number in enumerate(self._data.rows.tolist())}

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        assert self._known is not None
        positions: dict[str, list[int]] = {}
        for position, text in enumerate(self._known.texts.by_row()):
            positions.setdefault(text, []).append(position)
        return positions

    def _only_row(self, place: str, cell: str) -> int:
        if not cell:
            raise InputError(f"{place}: the id is empty. Fill it in, or delete the row.")
        found = self._by_id.get(cell) or [
            position for text, own in self._by_id.items() if may_be(cell, text) for position in own
        ]
        if len(found) == 1:
            return found[0]
        if not found:
            raise InputError(
                f"{place}: {self._data.source} has no id {quoted(cell)}. Restore the id if it was "
                "changed, or delete the row from the sheet."
            )
        first, second = self._data.rows[sorted(found)[:2]]
        raise InputError(
            f"{place}: the id {quoted(cell)} fits both row {first} and row {second} of "
            f"{self._data.source}. Put the right number in a column 'row'."
        )

    @cached_property
    def _shared(self) -> list[tuple[Column, Column]]:
        headings = value_headings(self._data.columns)
        found = self._sheet.match(headings.values())
        pairs = [
            (found[headings[name]], column.verbatim)
            for name, column in self._data.columns.items()
            if headings[name] in found
            and name not in (self._id_name, self._target)
            and not is_number_list(column.cells.type)
        ]
        sizes = accumulate(len(column.texts.values) for _, column in pairs)
        limit = _COMPARED_COLUMNS * len(self._data)
        return pairs[: next((at for at, size in enumerate(sizes) if size > limit), None)]

    def _check_values(self, at: int, position: int) -> None:
        """A few cells may have been mended or reformatted since the audit.

        But rows have moved if most differ, or if another row has them all.
        """
        agreeing: list[Column] = []
        differing: list[tuple[Column, Column]] = []
        for own, other in self._shared:
            if NUMBER_GAPS.isdisjoint(pair := (text_at(own, at), text_at(other, position))):
                if _alike(*pair):
                    agreeing.append(other)
                else:
                    differing.append((own, other))
        if len(differing) > len(agreeing):
            cause = "most of their values differ"
        elif differing and len(rivals := self._rivals(at, position, agreeing, differing)):
            cause = f"row {self._data.rows[rivals[0]]} has the sheet's values"
        else:
            return
        own, other = differing[0]
        way_out = "give each row its own id" if self._ids else f"match by {option('id')}"
        raise InputError(
            f"{own.place(at)} has {quoted(text_at(own, at))}, but row {self._data.rows[position]} "
            f"of {self._data.source} has {quoted(text_at(other, position))}, and {cause}. Have "
            f"rows moved since the audit? Use the data as it was, or {way_out}."
        )

    def _rivals(
        self,
        at: int,
        position: int,
        agreeing: list[Column],
        differing: list[tuple[Column, Column]],
    ) -> NDArray:
        """The rows that match the sheet's wherever the one at `position` does, and elsewhere."""
        rows = np.arange(len(self._data))
        for column in agreeing:
            rows = rows[column.texts.codes[rows] == column.texts.codes[position]]
        ids = [(self._ids, self._known)] if self._ids and self._known else []
        for own, other in (*differing, *ids):
            cell, (values, codes) = text_at(own, at), other.texts
            fitting = [code for code in np.unique(codes[rows]) if _alike(cell, values[code])]
            rows = rows[np.isin(codes[rows], fitting)]
        return rows


def text_at(column: Column, position: int) -> str:
    return column.texts.values[column.texts.codes[position]]


def _alike(cell: str, text: str) -> bool:
    if cell == text:
        return True
    if numbers := [(a, b) for a in readings(cell).values() for b in readings(text).values()]:
        # A spreadsheet saves to CSV only the digits that it shows.
        return any(math.isclose(a, b, rel_tol=1e-3) or a in _roundings(b) for a, b in numbers)
    return may_be(cell, text) or _start(cell) == _start(text)


def _roundings(value: float) -> list[float]:
    return [np.round(value, digits) for digits in range(1, 10)]


def _start(text: str) -> str:
    return _UNSURE.sub("", text.lower())[:200]
