"""A column of dates, stored or written, as days since 1970 on a local clock."""

import datetime
import re
import zoneinfo
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._tables.cells import NUMBER_GAPS, SECONDS_PER_DAY
from robustkernel._tables.column import Column
from robustkernel._tables.messages import InputError, counted, quoted, warn

_FARTHEST_DAY = 100_000  # from 1970, within the range of pandas' clocks
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
# Without a day, only a likely year tells a month from a code such as 1001-02.
_NEAR_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<zone>[-+a-z][-+\w:/]*))?"
)
_TIME = rf"(?:(?:,? +(?:at )?|T){_CLOCK}(?: (?!\d)[\w ()]+)?)?"
_SPELLINGS = [
    re.compile(_WEEKDAY + day + _TIME * ("hour" not in day), re.IGNORECASE)
    for day in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<then>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}(?:[-/ ]| of )?{_MONTH}(?:[-/ ]|, )?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}(?:[-/ ]|, ?)(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        rf"{_MONTH} +{_DAY} {_CLOCK} (?P<year>\d{{4}})",
        rf"{_NEAR_YEAR}-(?P<month>\d\d)",
        rf"(?P<month>\d\d)/{_NEAR_YEAR}",
        rf"{_MONTH}[ -]{_NEAR_YEAR}",
        rf"{_NEAR_YEAR}[ -]?Q(?P<quarter>[1-4])",
    )
]
# A name such as CST or IST can be several zones, so it says nothing.
_OFFSET = re.compile(r"(?:Z|UTC|GMT|(?=[-+]))(?:([-+])(\d\d?):?(\d\d)?)?", re.IGNORECASE)
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_MINUTES_PER_DAY = 1_440


class Calendar(NamedTuple):
    """How a column's dates are read. Times that state their zone are moved to this `zone`."""

    day_first: bool | None = None
    zone: str | None = None


def calendar_of(column: Column) -> Calendar:
    if is_stored(column):
        return Calendar(None, getattr(column.cells.type, "tz", None))
    day_first = puts_day_first(column.texts.values)
    days, offsets = _written(column.texts.values, bool(day_first))
    known = ~np.isnan(days + offsets)
    return Calendar(day_first, _zone_of(days[known], offsets[known]))


def _zone_of(days: NDArray, offsets: NDArray) -> str | None:
    """A zone with these offsets at these times. Rows from several places have none."""
    if not len(offsets):
        return None
    if not np.ptp(offsets):
        hours, minutes = divmod(int(abs(offsets[0])), 60)
        return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
    instants = days - offsets / _MINUTES_PER_DAY
    each_offset = np.unique(offsets, return_index=True)[1]
    fitting = (
        zone
        for zone in sorted(zoneinfo.available_timezones())
        if all((_offsets(instants[at], zone) == offsets[at]).all() for at in (each_offset, ...))
    )
    return next(fitting, None)


def _offsets(instants: NDArray, zone: str) -> NDArray:
    """How many minutes that zone is ahead at these days of universal time."""
    times = pd.DatetimeIndex((instants * SECONDS_PER_DAY).round().astype("datetime64[s]"))
    local = times.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return (local - times).total_seconds().to_numpy() / 60


def is_date(text: str) -> bool:
    return any(_moment(text, day_first) for day_first in (True, False))


def is_ambiguous(text: str) -> bool:
    """Whether the day and the month could be either way round, as in 01/02/2024."""
    readings = {_moment(text, day_first) for day_first in (True, False)}
    return len(readings - {None}) > 1


def puts_day_first(texts: Iterable[str]) -> bool | None:
    """What dates such as 25/01/2024 show, or None if there are none, or they disagree."""
    matches = filter(None, map(_SPELLINGS[2].fullmatch, texts))
    pairs = {(int(found["first"]) > 12, int(found["then"]) > 12) for found in matches}
    orders = {first for first, then in pairs if first != then}
    return orders.pop() if len(orders) == 1 else None


def is_stored(column: Column) -> bool:
    return pa.types.is_timestamp(column.cells.type) or pa.types.is_date(column.cells.type)


def days_of(column: Column, day_first: bool | None, zone: str | None = None) -> NDArray[np.float64]:
    """Return NaN for a gap. `day_first` settles the order unless the cells show their own.

    Habits follow the local clock, so without a `zone` each time stays on its own.
    """
    if is_stored(column):
        ticks = column.cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        seconds = ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / 1e6
        if own := getattr(column.cells.type, "tz", None):
            # A gap stays NaN. The last day of 9999, a common code, would overflow a local clock.
            instants = np.nan_to_num(seconds / SECONDS_PER_DAY).clip(-_FARTHEST_DAY, _FARTHEST_DAY)
            seconds = seconds + 60 * _offsets(instants, zone or own)
        days = seconds / SECONDS_PER_DAY
        # A date such as 1900-01-01 can be a code for a gap.
        return np.where(np.isin(days, _written(column.missing, False)[0]), np.nan, days)
    texts = column.texts
    if (shown := puts_day_first(texts.values)) is not None:
        day_first = shown
    if day_first is None and (text := next(filter(is_ambiguous, texts.values), None)):
        raise InputError(
            f"{column.place(texts.first(text))}: {quoted(text)} could have the day or the month "
            "first. Write the dates as in 2024-01-31."
        )
    days, offsets = _written(texts.values, bool(day_first))
    if zone and (moved := ~np.isnan(days + offsets)).any():
        ahead = _offsets(days[moved] - offsets[moved] / _MINUTES_PER_DAY, zone) - offsets[moved]
        days[moved] = (days[moved] * SECONDS_PER_DAY + 60 * ahead).round(3) / SECONDS_PER_DAY
    unread = np.isnan(days) & [text not in NUMBER_GAPS for text in texts.values]
    if unread.any():
        text = texts.values[unread.argmax()]
        warn(
            f"{column.place(texts.first(text))}: {quoted(text)} is not a date, and counts as "
            f"missing ({counted(unread[texts.codes].sum(), 'such cell')}).",
            topic=f"no date {column.name}",
        )
    return days[texts.codes]


def _written(texts: Iterable[str], day_first: bool) -> NDArray:
    """Return each text's day on its own clock, and its offset in minutes. Either may be NaN."""
    moments = [_moment(text, day_first) or (None, None) for text in texts]
    return np.array(moments, dtype=float).reshape(-1, 2).T


def _moment(text: str, day_first: bool) -> tuple[float, int | None] | None:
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
    days = (day * SECONDS_PER_DAY + 3600 * hour + 60 * minute + second) / SECONDS_PER_DAY
    if not (offset := _OFFSET.fullmatch(parts["zone"] or "")):
        return days, None
    sign, hours, minutes = offset.groups("0")
    return days, (60 * int(hours) + int(minutes)) * (-1 if sign == "-" else 1)
