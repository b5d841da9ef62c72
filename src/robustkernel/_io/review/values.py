"""A table's cells as they should stand in a file for people: numbers as such, and text as typed."""

from typing import Any

import numpy as np
import pandas as pd

from robustkernel._io.cells import NUMBER_GAPS, readings
from robustkernel._io.column import Column
from robustkernel._io.typed import is_number, to_numbers

_LARGEST_WHOLE = 2**53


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
