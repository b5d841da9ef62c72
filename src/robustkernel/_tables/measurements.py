"""Text as numbers, by what a column's cells share: a decimal mark, a unit, or a kind of clock."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustkernel._tables.cells import NUMBER_GAPS, SECONDS_PER_DAY, normal, readings

_LONGEST, _LONGEST_NUMBER = 60, 400
_PARTS = re.compile(
    r"(?:(?P<bound>[<>≤≥]=?) ?)?(?P<sign>[-+(]?)(?P<before>\D*?)"
    # After a letter, a hyphen or a point belongs to the word: T-7, Rs.673.
    r"(?P<number>(?:(?<!\w)[-+(.,])*\d+(?:[.,']\d+| \d{3}(?!\d))*(?:[eE][-+]?\d+)?"
    r"(?: ?%)?\)?(?:-$)?)(?P<after>.*)"
)
_PLURAL = re.compile(r"(?<=\w\w)s$")

_BOOLEANS = {"false": 0.0, "true": 1.0}
_STARTS_A_DURATION = re.compile(r"-?(\d|P\d*D?T)")
_TWO_PARTS = re.compile(r"(?P<minus>-)?(?P<h>\d+):(?P<m>[0-5]\d(?:[.,]\d+)?)")
_DURATIONS = (
    _TWO_PARTS,
    # Python and pandas write -30 s as -1 day plus 23:59:30, so the days have a sign of their own.
    re.compile(r"(?P<d>-?\d+) days?(?:,? \+?(?P<h>\d+):(?P<m>\d\d):(?P<s>\d\d(?:\.\d+)?))?"),
    re.compile(r"(?P<minus>-)?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:[.,]\d+)?)"),
    re.compile(r"(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d))? ?(?P<half>[AaPp])[Mm]"),
    re.compile(
        r"(?P<minus>-)?P(?:(?P<d>\d+)D)?T(?=\d)"
        r"(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>\d+(?:\.\d+)?)S)?"
    ),
    re.compile(
        r"(?=\d+ ?[a-z]+ ?\d)(?:(?P<d>\d+) ?d ?)?(?:(?P<h>\d+) ?h(?:rs?)? ?)?"
        r"(?:(?P<m>\d+) ?m(?:in)? ?)?(?:(?P<s>\d+(?:\.\d+)?) ?s(?:ec)?)?"
    ),
)
_SECONDS = {"d": SECONDS_PER_DAY, "h": 3_600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Spelling:
    """How a column writes its numbers. A model keeps it, since a few new rows may not show it."""

    mark: str | None = None  # the decimal mark
    before: str = ""
    after: str = ""
    minutes: bool | None = None  # whether 12:30 is minutes and seconds, and not hours and minutes

    @property
    def unit(self) -> str:
        return " ".join((self.before + " " + self.after).split())


class Reading(NamedTuple):
    """A value for each text, NaN where there is none, and any text that could be two numbers."""

    values: NDArray[np.float64]
    spelling: Spelling
    ambiguous: str | None = None
    mixes_marks: bool = False


def read_numbers(
    texts: Sequence[str], decimal: str | None, known: Spelling | None, stored: int = 0
) -> Reading:
    """Read distinct, tidied texts. Unless the spelling is `known`, they show it themselves.

    A decimal mark that they show, or the file's `decimal`, counts before the known one. The column
    also has this many `stored` numbers.
    """
    plain = [readings(text) if len(text) <= _LONGEST_NUMBER else {} for text in texts]
    if not (stored or any(plain)):
        # Among plain numbers, of an unknown unit, durations and booleans would be slips.
        reading = _read_durations(texts, known or Spelling())
        if 2 * np.sum(~np.isnan(reading.values)) >= sum(t not in NUMBER_GAPS for t in texts):
            return reading
    parts = [_split(text) for text in texts]
    spelling = known or _shared_unit(parts, stored)
    found = [_readings(*each, spelling) for each in zip(plain, parts, strict=True)]
    bounds = [(each and each["bound"]) or "" for each in parts]
    if not (
        known or stored or any(f and not bound for f, bound in zip(found, bounds, strict=True))
    ):
        # Without one exact value, <50 and >50 are two categories.
        return Reading(np.full(len(texts), np.nan), Spelling())
    marks = {mark for each in found if len(each) == 1 for mark in each} | {decimal} - {None}
    mark = spelling.mark if not marks else next(iter(marks)) if len(marks) == 1 else None
    values = np.array([each.get(mark or ".", next(iter(each.values()), np.nan)) for each in found])
    for at in np.flatnonzero(list(map(bool, bounds)) & np.isfinite(values)):
        values[at] = _beyond(values[at], bounds[at])
    # Where nothing speaks against it, 1.234 has a decimal point.
    unsure = (
        text
        for text, each in zip(texts, found, strict=True)
        if not mark and len(set(each.values())) > 1 and (marks or "," in text)
    )
    return Reading(values, replace(spelling, mark=mark), next(unsure, None), len(marks) > 1)


def _split(text: str) -> re.Match | None:
    return _PARTS.fullmatch(normal(text)) if len(text) <= _LONGEST else None


def _key(before: str, after: str) -> tuple[str, str]:
    """`5kg` has the unit of `5 KG`, and `1 year` that of `2 years`."""
    before, after = ("".join(side.casefold().split()).rstrip(".") for side in (before, after))
    return before, _PLURAL.sub("", after)


def _shared_unit(parts: Sequence[re.Match | None], stored: int) -> Spelling:
    """The text that stands before or after most of the numbers."""
    sides = [each.group("before", "after") for each in parts if each]
    keys = [_key(*each) for each in sides]
    for key, count in Counter(keys).most_common(1):
        if any(key) and 2 * count > len(keys) + stored:
            return Spelling(None, *sides[keys.index(key)])
    return Spelling()


def _readings(
    plain: dict[str, float], parts: re.Match | None, spelling: Spelling
) -> dict[str, float]:
    """A number may lack the column's unit, but not have another."""
    if parts is None or not (spelling.unit or parts["bound"]):
        return plain
    if not spelling.unit:
        return readings(parts.string[parts.start("sign") :])
    if _key(parts["before"], parts["after"]) in (("", ""), _key(spelling.before, spelling.after)):
        return readings(parts["sign"] + parts["number"])
    return {}


def _beyond(limit: float, bound: str) -> float:
    """Half a last digit past a strict limit, so that >2 differs from 2, and <0.1 is 0.05."""
    last_digit = 10.0 ** min(int(Decimal(f"{limit:.15g}").as_tuple().exponent), 0)
    return limit + {"<": -0.5, ">": 0.5}.get(bound, 0) * last_digit


def _read_durations(texts: Sequence[str], spelling: Spelling) -> Reading:
    """`True` is 1. A duration or a time of day is counted in days, as a spreadsheet stores it."""
    pairs = list(filter(None, map(_TWO_PARTS.fullmatch, texts)))
    if pairs and spelling.minutes is None:
        is_no_clock = any(int(each["h"]) > 24 or len(each["m"]) > 2 for each in pairs)
        spelling = replace(spelling, minutes=is_no_clock)
    return Reading(np.array([_days(text, spelling.minutes) for text in texts]), spelling)


def _days(text: str, minutes: bool | None) -> float:
    spellings = _DURATIONS if _STARTS_A_DURATION.match(text) else ()
    if not (found := next(filter(None, (each.fullmatch(text) for each in spellings)), None)):
        return _BOOLEANS.get(text.lower(), np.nan)
    parts = found.groupdict()
    amounts = (float((parts.get(unit) or "0").replace(",", ".")) for unit in _SECONDS)
    seconds = sum(amount * size for amount, size in zip(amounts, _SECONDS.values(), strict=True))
    if minutes and found.re is _TWO_PARTS:
        seconds /= 60
    if half := parts.get("half"):
        noon = SECONDS_PER_DAY / 2
        seconds = seconds % noon + noon * (half in "Pp")
    return (-seconds if parts.get("minus") else seconds) / SECONDS_PER_DAY
