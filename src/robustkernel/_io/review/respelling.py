"""What a spreadsheet makes of a cell's text: 007 becomes 7, and SEPT2 the second of September."""

import re
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

from robustkernel._io.cells import fold, readings
from robustkernel._io.formulas import unescape
from robustkernel._io.limits import LONGEST_TEXT

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d{1,3}")
_PART = r"((?:" + "|".join(_MONTHS) + r")(?:t|ch|il|e|y|ust|r?uary|t?ember|ober)?|\d{1,4})"
_DATE = re.compile(rf"{_PART}(?:[-/. ]+|(?<=[a-z])(?=\d)){_PART}(?:[-/. ]+(\d{{1,4}}))?")
_MIDNIGHT = re.compile(r"[ t]0?0:00(:00)?$")
_DIGITS_KEPT, _DAY_ZERO = 15, date(1899, 12, 30)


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
