"""A column of dates, stored or written, as days since 1970 on the clock of its own place."""

import datetime
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkernel._io.cells import NUMBER_GAPS, SECONDS_PER_DAY
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, quoted, warn

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
# Without a day, only a likely year tells a month from a code such as 1001-02.
_NEAR_YEAR = r"(?P<year>(?:19|20)\d\d)"
# Whatever follows the time is its zone. People's habits follow the local clock, so it is ignored.
_TIME = (
    r"(?:(?:,? +|T)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?[-+a-z][-+\w:/]*)?)?"
)
_SPELLINGS = [
    re.compile(day + _TIME, re.IGNORECASE)
    for day in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<then>\d\d?)(?P=mark){_YEAR}",
        rf"(?P<day>\d\d?)[ -]?{_MONTH}[ -]?{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
        rf"{_NEAR_YEAR}-(?P<month>\d\d)",
        rf"(?P<month>\d\d)/{_NEAR_YEAR}",
        rf"{_MONTH}[ -]{_NEAR_YEAR}",
        rf"{_NEAR_YEAR}[ -]?Q(?P<quarter>[1-4])",
    )
]
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def is_date(text: str) -> bool:
    return any(_day_number(text, day_first) is not None for day_first in (True, False))


def is_ambiguous(text: str) -> bool:
    """Whether the day and the month could be either way round, as in 01/02/2024."""
    readings = {_day_number(text, day_first) for day_first in (True, False)}
    return len(readings - {None}) > 1


def puts_day_first(texts: Iterable[str]) -> bool | None:
    """What dates such as 25/01/2024 show, or None if there are none, or they disagree."""
    matches = filter(None, map(_SPELLINGS[2].fullmatch, texts))
    pairs = {(int(found["first"]) > 12, int(found["then"]) > 12) for found in matches}
    orders = {first for first, then in pairs if first != then}
    return orders.pop() if len(orders) == 1 else None


def is_stored(column: Column) -> bool:
    return pa.types.is_timestamp(column.cells.type) or pa.types.is_date(column.cells.type)


def days_of(column: Column, day_first: bool | None) -> NDArray[np.float64]:
    """Return NaN for a gap. `day_first` settles the order unless the cells show their own."""
    if is_stored(column):
        cells = column.cells
        cells = pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells
        ticks = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        seconds = ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / 1e6
        days = seconds / SECONDS_PER_DAY
        # A date such as 1900-01-01 can be a code for a gap.
        codes = np.array([_day_number(word, False) for word in column.missing], dtype=float)
        return np.where(np.isin(days, codes), np.nan, days)
    texts = column.texts
    if (shown := puts_day_first(texts.values)) is not None:
        day_first = shown
    if day_first is None and (text := next(filter(is_ambiguous, texts.values), None)):
        raise InputError(
            f"{column.place(texts.first(text))}: {quoted(text)} could have the day or the month "
            "first. Write the dates as in 2024-01-31."
        )
    days = np.array([_day_number(text, bool(day_first)) for text in texts.values], dtype=float)
    unread = np.isnan(days) & [text not in NUMBER_GAPS for text in texts.values]
    if unread.any():
        text = texts.values[unread.argmax()]
        warn(
            f"{column.place(texts.first(text))}: {quoted(text)} is not a date, and counts as "
            f"missing ({counted(unread[texts.codes].sum(), 'such cell')}).",
            topic=f"no date {column.name}",
        )
    return days[texts.codes]


def _day_number(text: str, day_first: bool) -> float | None:
    if not (found := next(filter(None, (each.fullmatch(text) for each in _SPELLINGS)), None)):
        return None
    parts = found.groupdict()
    if "first" in parts:
        order = ("day", "month") if day_first else ("month", "day")
        parts.update(zip(order, (parts["first"], parts["then"]), strict=True))
    if "quarter" in parts:
        parts["month"] = str(3 * int(parts["quarter"]) - 2)
    year, month = int(parts["year"]), parts["month"].lower()
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as strptime reads it
    try:
        number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
        day = datetime.date(year, number, int(parts.get("day", 1))).toordinal() - _EPOCH
    except ValueError:
        return None
    hour, minute, second = (float(parts[unit] or 0) for unit in ("hour", "minute", "second"))
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "p")
    return (day * SECONDS_PER_DAY + 3600 * hour + 60 * minute + second) / SECONDS_PER_DAY
