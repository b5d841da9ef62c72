"""Write a frame as an Excel workbook that is ready to read, sort and fill in."""

import io
import math
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from robustkernel._tables.formats.formulas import starts_formula
from robustkernel._tables.formats.limits import LONGEST_TEXT
from robustkernel._tables.messages import InputError, quoted

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_SAMPLED_ROWS, _WIDEST_COLUMN = 50, 60
# XML cannot hold these characters, so a workbook writes them as _x001B_. Text that looks like such
# an escape gets one for its underscore.
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_TO_FILL = PatternFill("solid", start_color="FFFFF8DC")


def write_workbook(
    path: Path,
    frame: pd.DataFrame,
    choices: Mapping[str, Sequence[str]],
    comment: bytes,
    *,
    header: bool = True,
) -> None:
    """The columns in `choices` are left empty, with a drop-down of any choices in each cell.

    Such a sheet is for a person to read, so it may show only the start of a very long text.
    """
    if len(frame) >= _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        size = f"{len(frame):,} rows" if len(frame) >= _MOST_ROWS else f"{frame.shape[1]:,} columns"
        raise InputError(f"{size} do not fit in a sheet. Write .csv or .parquet.")
    if not choices:
        _check_lengths(frame)
    book = Workbook(write_only=True)
    # If the disk fills up, a sheet or an archive left open would print a traceback later.
    with closing(book.create_sheet()) as sheet:
        for name in filter(choices.get, choices):
            _offer(book, sheet, list(frame).index(name) + 1, len(frame), choices[name])
        if header:
            _write_header(sheet, frame, choices)
        for row in frame.itertuples(index=False):
            cells = zip(frame, row, strict=True)
            sheet.append([_blank(sheet) if n in choices else _cell(sheet, v) for n, v in cells])
    archive = io.BytesIO()
    book.save(archive)
    with zipfile.ZipFile(archive, "a") as written:
        written.comment = comment
    path.write_bytes(archive.getbuffer())


def _check_lengths(frame: pd.DataFrame) -> None:
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        if text := next((t for t in column if isinstance(t, str) and _fitting(t) != t), None):
            raise InputError(
                f"Column {quoted(name)} has a text of {len(text):,} characters, {quoted(text)}, "
                f"and a workbook's cell holds {LONGEST_TEXT:,}. Write .csv or .parquet."
            )


def _fitting(text: str) -> str:
    if 2 * len(text) <= LONGEST_TEXT:
        return text
    return text.encode("utf-16-le")[: 2 * LONGEST_TEXT].decode("utf-16-le", "ignore")


def _write_header(sheet: Any, frame: pd.DataFrame, choices: Mapping[str, Sequence[str]]) -> None:
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{len(frame) + 1}"
    for number, (name, column) in enumerate(frame.head(_SAMPLED_ROWS).items(), start=1):
        longest = max(len(str(value)) for value in [name, *column, *choices.get(str(name), ())])
        # With room for the arrow of a filter.
        sheet.column_dimensions[get_column_letter(number)].width = min(longest + 4, _WIDEST_COLUMN)
    titles = [_text(sheet, name) for name in frame]
    for cell in titles:
        cell.font = Font(bold=True)
    sheet.append(titles)


def _offer(book: Workbook, sheet: Any, column: int, rows: int, choices: Sequence[str]) -> None:
    """The list is on a hidden sheet, since one in a formula takes no commas and 255 characters."""
    with closing(book.create_sheet("choices")) as hidden:
        hidden.sheet_state = "hidden"
        for choice in choices:
            hidden.append([_text(hidden, choice)])
    letter = get_column_letter(column)
    rule = DataValidation(
        type="list",
        formula1=f"{hidden.title}!$A$1:$A${len(choices)}",
        sqref=f"{letter}2:{letter}{max(rows, 1) + 1}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",
        error="This is not in the list.",
    )
    sheet.data_validations.append(rule)


def _cell(sheet: Any, value: Any) -> Any:
    # A sheet keeps only 15 digits of a number.
    if isinstance(value, str) or (isinstance(value, Integral) and abs(int(value)) >= 10**15):
        return _text(sheet, value) if value != "" else None
    if isinstance(value, float) and math.isfinite(value) and float(f"{value:.16g}") != value:
        cell = WriteOnlyCell(sheet, repr(float(value)))  # openpyxl would drop the 17th digit
        cell.data_type = "n"
        return cell
    return (
        _text(sheet, value) if isinstance(value, pd.Interval) else None if pd.isna(value) else value
    )


def _text(sheet: Any, value: object) -> Any:
    cell = WriteOnlyCell(sheet, "")
    # Past the setter, which would cut the escaped text by its length and look for formulas.
    cell._value = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", _fitting(str(value)))
    cell.quotePrefix = starts_formula(cell.value)
    return cell


def _blank(sheet: Any) -> Any:
    """Formatted as text, so that a class such as 007 or 1-2 stays as it is typed."""
    cell = WriteOnlyCell(sheet)
    cell.number_format, cell.fill = "@", _TO_FILL
    return cell
