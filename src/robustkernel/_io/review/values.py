"""A table's cells as they should stand in a file for people: numbers as such, and text as typed."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._io.cells import NUMBER_GAPS, readings
from robustkernel._io.column import Column
from robustkernel._io.typed import is_number, to_cell, to_numbers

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


def typed_values(column: Column, *, numbers: bool) -> NDArray:
    """The cells as booleans, dates or perhaps `numbers`, if that spells each as before."""
    texts = column.as_typed()
    for parse in (_boolean, _day, _moment, *[_whole, _finite] * numbers):
        with suppress(ValueError):
            values = [parse(text) if text else None for text in texts.values]
            if list(map(to_cell, values)) == texts.values:
                return np.array(values, dtype=object)[texts.codes]
    return texts.by_row()


def _boolean(text: str) -> bool:
    return text == "True"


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
    if not abs(number := float(text)) < _LARGEST_WHOLE:
        raise ValueError(text)
    return number
