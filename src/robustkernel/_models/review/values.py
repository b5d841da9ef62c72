"""A table's cells as they should stand in a file for people: numbers as such, and text as typed."""

import datetime
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._tables.cells import NUMBER_GAPS, readings
from robustkernel._tables.column import Column, Texts
from robustkernel._tables.typed import MIXED, decoded, is_number, may_be_text, to_cell, to_numbers

_LARGEST_WHOLE = 2**53
_FIRST_YEAR = 1901  # of those that a spreadsheet counts rightly


def shown_values(column: Column, *, numeric: bool) -> Any:
    """Only a `numeric` feature becomes numbers: in any other column, 007 is not 7."""
    column = column.verbatim
    if numeric and is_number(column.cells.type):
        numbers = to_numbers(column.cells)
    elif numeric and all(text in NUMBER_GAPS or readings(text) for text in column.texts.values):
        numbers = column.parsed.values
    else:
        return column.as_typed().by_row()
    assert numbers is not None
    filled = numbers[~np.isnan(numbers)]
    if (np.abs(filled) >= _LARGEST_WHOLE).any():
        return column.as_typed().by_row()
    return numbers if (filled % 1).any() else pd.array(numbers, "Int64")


def stored_values(column: Column, is_text: bool) -> NDArray:
    """The cells with the types that they had, where a spreadsheet can hold them, or else as text.

    The cells of a text file have none. They take one if that spells all of them as they were.
    """
    texts, kind = column.as_typed(), decoded(column.cells).type
    if kind == MIXED:
        stored = column.cells.field("stored").to_numpy(zero_copy_only=False) == np.True_
        values = np.array([_typed([text])[0] for text in texts.values], dtype=object)[texts.codes]
        return np.where(stored, values, _untyped(texts))
    if may_be_text(kind) and not is_text:
        return _untyped(texts)
    return np.array(_typed(texts.values), dtype=object)[texts.codes]


def _untyped(texts: Texts) -> NDArray:
    return np.array([text or None for text in texts.values], dtype=object)[texts.codes]


def _typed(texts: list[str]) -> list[Any]:
    """Words for a gap stay words."""
    filled = [text for text in texts if text not in NUMBER_GAPS]
    for parse in (_whole, _finite, _boolean, _day, _moment, datetime.time.fromisoformat, _duration):
        with suppress(ValueError):
            values: list[Any] = list(map(parse, filled))
            # Among fractions, Python writes 3 as 3.0.
            is_pythons = parse is _finite and any(value % 1 for value in values)
            if list(map(to_cell, values)) == filled or (
                is_pythons and list(map(str, values)) == filled
            ):
                known = dict(zip(filled, values, strict=True))
                return [known.get(text, text or None) for text in texts]
    return [text or None for text in texts]


def _boolean(text: str) -> bool:
    return text == "True"


def _duration(text: str) -> datetime.timedelta:
    if not re.fullmatch(r"\d{1,4} days [\d:]{8}", text):
        raise ValueError(text)
    return pd.Timedelta(text).to_pytimedelta()


def _day(text: str) -> datetime.date:
    return _moment(text).date()


def _moment(text: str) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    if moment.year < _FIRST_YEAR or moment.tzinfo or moment.microsecond:
        raise ValueError(text)
    return moment


def _whole(text: str) -> int:
    _finite(text)
    return int(text)


def _finite(text: str) -> float:
    if not abs(number := float(text)) < (
        _LARGEST_WHOLE if text.lstrip("-").isdecimal() else np.inf
    ):
        raise ValueError(text)
    return number
