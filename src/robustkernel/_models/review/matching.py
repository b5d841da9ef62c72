"""Find the row of the data that a row of a review sheet is about, and make sure that it is."""

import re
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustkernel._models.review.fingerprints import GAP, ROW_LETTERS, cell_hashes, fingerprints
from robustkernel._models.review.headings import FINGERPRINT, id_heading, value_headings
from robustkernel._tables.cells import fold, readings
from robustkernel._tables.column import Column
from robustkernel._tables.formats.formulas import unescape
from robustkernel._tables.formats.limits import LONGEST_TEXT
from robustkernel._tables.messages import InputError, option, quoted, warn
from robustkernel._tables.table import Table
from robustkernel._tables.typed import has_text

# The prior chance that a cell has been mended since the audit.
_MENDED = 0.1

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d{1,3}")
_PART = r"((?:" + "|".join(_MONTHS) + r")(?:t|ch|il|e|y|ust|r?uary|t?ember|ober)?|\d{1,4})"
_DATE = re.compile(rf"{_PART}(?:[-/. ]+|(?<=[a-z])(?=\d)){_PART}(?:[-/. ]+(\d{{1,4}}))?")
_MIDNIGHT = re.compile(r"[ t]0?0:00(:00)?$")
_DIGITS_KEPT, _DAY_ZERO = 15, date(1899, 12, 30)


class _Witness(NamedTuple):
    """A column of the sheet, and for each row of the sheet and of the data, a key to compare."""

    ours: Column
    our_keys: NDArray
    their_keys: NDArray
    theirs: Column | None = None  # if it is a column of the data


class Matcher:
    """A sheet names a row by its id, or else by its number. Its values must bear that out.

    The number also settles an id that repeats, or that a spreadsheet has respelled.
    """

    def __init__(self, sheet: Table, data: Table, id_name: str | None, target: str) -> None:
        self._sheet, self._data, self._ignored = sheet, data, (id_name, target)
        self._numbers, self._fingerprints = sheet.get("row"), sheet.get(FINGERPRINT)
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
        headings = value_headings(data.columns)
        found = sheet.match(headings.values())
        self._values = {
            name: found.get(heading)
            for name, heading in headings.items()
            if name not in self._ignored
        }

    @property
    def has_only_numbers(self) -> bool:
        return not (self._ids or self._fingerprints or any(self._values.values()))

    def find(self, at: int) -> int:
        """The position in the data that the sheet's row `at` names."""
        numbered = self._by_number.get(self._numbers.parsed.values[at]) if self._numbers else None
        if self._ids is not None and self._known is not None:
            cell = text_at(self._ids, at)
            if numbered is None or not may_be(cell, text_at(self._known, numbered)):
                return self._only_row(self._ids.place(at), cell)
        elif numbered is None:
            assert self._numbers is not None
            raise InputError(
                f"{self._numbers.place(at)}: {self._data.source} has no row "
                f"{quoted(text_at(self._numbers, at))}. Is this the data that the sheet is about? "
                "Numbers do not fit a subset of it, such as a fold."
            )
        return numbered

    def check(self, named: dict[int, int]) -> None:
        """Stop unless each of these rows of the sheet is about the position that it `named`."""
        if self._fingerprints is not None:
            rows = self._data.take(np.fromiter(named.values(), np.intp))
            differ = fingerprints(rows, self._ignored) != self._stated[list(named)]
            named = dict(compress(named.items(), differ))
        for at, position in named.items():
            self._weigh(at, position)

    def _weigh(self, at: int, position: int) -> None:
        """Score every row as record linkage does: a shared value counts more, the rarer it is.

        A score is the log odds that the sheet's values are that row's, and not those of a row that
        is gone.
        """
        (scores, shared), differing = np.zeros((2, len(self._data))), []
        for witness in self._witnesses:
            # A gap that someone left in a sheet of their own says nothing.
            if (key := witness.our_keys[at]) in (GAP, "") and not self._stated[at]:
                continue
            agree = witness.their_keys == key
            if witness.theirs and not agree.any():
                agree[position] = may_show(
                    text_at(witness.ours, at), text_at(witness.theirs, position)
                )
            if witness.ours is not self._ids and not agree[position]:
                differing.append(witness)
            shared += agree
            if not agree.all():
                share = max(agree.mean(), 1 / (len(agree) + 1))
                scores += np.log(np.where(agree, (1 - _MENDED) / share, _MENDED / (1 - share)))
        if not differing:
            return
        rival = np.where(shared > shared[position], scores, -np.inf).argmax()
        if has_rival := shared[rival] > shared[position] and scores[rival] > max(
            scores[position], 0
        ):
            cause = f"row {self._data.rows[rival]} has the sheet's values"
        elif scores[position] < 0 or len(differing) + self._ids_are_names == len(self._witnesses):
            cause = "too little else agrees"
        else:
            return
        ours, _, _, theirs = differing[0]
        found = f"has {quoted(text_at(theirs, position))}" if theirs else "has other values"
        doubt = (
            f"{ours.place(at)} has {quoted(text_at(ours, at))}, but row "
            f"{self._data.rows[position]} of {self._data.source} {found}, and {cause}."
        )
        if self._ids_are_names and not has_rival:
            warn(f"{doubt} The verdict went by its id.", topic=f"changed {self._sheet.source}")
            return
        raise InputError(
            f"{doubt} Have rows moved since the audit? Use the data as it was, or match by an "
            f"{option('id')} that stays with its row. If this row was only mended, clear its "
            "values and its fingerprint in the sheet."
        )

    @cached_property
    def _witnesses(self) -> list[_Witness]:
        pairs = [
            (ours, self._data.columns[name].verbatim)
            for name, ours in self._values.items()
            if ours and has_text(self._data.columns[name].cells.type)
        ]
        shows_all = len(pairs) == len(self._values) and self._data.matrix is None
        if self._ids and self._known and self._ids_are_names:
            pairs.append((self._ids, self._known))
        found = [_Witness(a, cell_hashes(a), cell_hashes(b), b) for a, b in pairs]
        if self._fingerprints is not None and not shows_all:
            # It stands in for what the sheet does not show, such as an embedding.
            theirs = fingerprints(self._data, self._ignored)
            found.append(_Witness(self._fingerprints, self._stated, theirs))
        return found

    @cached_property
    def _stated(self) -> NDArray:
        texts = self._fingerprints.texts.by_row() if self._fingerprints else [""] * len(self._sheet)
        return np.array([text[:ROW_LETTERS] for text in texts], dtype=object)

    @cached_property
    def _ids_are_names(self) -> bool:
        """Ids that count the rows may have been handed out anew, like the rows' numbers."""
        if self._ids is None or self._known is None:
            return False
        digits = [re.sub(r"\D", "", text) for text in self._known.texts.values]
        if not all(0 < len(each) < 19 for each in digits):
            return True
        steps = np.unique(np.diff(np.unique(list(map(int, digits)))))
        return len(steps) != 1 or len(digits) < len(self._data)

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


def text_at(column: Column, position: int) -> str:
    return column.texts.values[column.texts.codes[position]]


def may_be(cell: str, text: str) -> bool:
    """Whether a spreadsheet that was given `text` could have saved it as `cell`."""
    # A CSV file that was saved as a workbook keeps the apostrophe before a formula.
    if fold(unescape(cell)) == fold(text) or _is_rounded(cell, text) or _is_garbled(cell, text):
        return True
    if not set(readings(cell).values()).isdisjoint(readings(text).values()):
        return not text.isdecimal() or len(text.lstrip("0")) <= _DIGITS_KEPT
    if len(cell) == 5 and cell.isdecimal():  # a date that lost its format
        cell = str(_DAY_ZERO + timedelta(int(cell)))
    before, after = _date_parts(text), _date_parts(cell)
    is_date = after.total() == 3 or any(map(str.isalpha, cell))
    # A date gains this year, or the first of the month. Its order is the locale's.
    return is_date and bool(before) and before <= after


def may_show(cell: str, text: str) -> bool:
    """As `may_be`, for a value. A spreadsheet saves to CSV only the digits that it shows."""
    values = readings(text).values()
    shown = {float(f"{value:.{digits}g}") for value in values for digits in range(1, 16)}
    is_cut = len(cell) > LONGEST_TEXT / 2 and text.startswith(cell[:-1])
    return is_cut or not shown.isdisjoint(readings(cell).values()) or may_be(cell, text)


def _is_garbled(cell: str, text: str) -> bool:
    """A CSV file's UTF-8 is opened as Western text, so that é becomes Ã©."""
    return not text.isascii() and any(
        fold(cell) == fold(text.encode().decode(page, "replace")) for page in ("cp1252", "latin-1")
    )


def _is_rounded(cell: str, text: str) -> bool:
    """A long number keeps 15 digits, or only those that were shown, as in 1.23457E+18."""
    if not (text.isascii() and text.isdecimal()):
        return False
    if cell.isascii() and cell.isdecimal():
        last = max(len(cell) - _DIGITS_KEPT, 0)
        return abs(Decimal(cell) - Decimal(text)) < 10**last
    if not _SCIENTIFIC.fullmatch(cell):
        return False
    shown = Decimal(cell.replace(",", "."))
    last = max(int(shown.as_tuple().exponent), shown.adjusted() + 1 - _DIGITS_KEPT, 0)
    return abs(shown - Decimal(text)) < 10**last


def _date_parts(text: str) -> Counter[int]:
    found = _DATE.fullmatch(_MIDNIGHT.sub("", text.lower()))
    parts = filter(None, found.groups()) if found else ()
    return Counter(int(p) % 100 if p.isdecimal() else _MONTHS.index(p[:3]) + 1 for p in parts)
