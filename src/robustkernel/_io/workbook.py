"""Write a frame as an Excel workbook that is ready to read, sort and fill in."""

import io
from collections.abc import Mapping, Sequence
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from robustkernel._io.formulas import starts_formula
from robustkernel._io.messages import InputError

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_SAMPLED_ROWS, _WIDEST_COLUMN = 50, 60
_TO_FILL = PatternFill("solid", start_color="FFFFF8DC")


def write_workbook(
    path: Path, frame: pd.DataFrame, choices: Mapping[str, Sequence[str]], *, header: bool = True
) -> None:
    """The columns in `choices` are left empty, with a drop-down in each cell."""
    if len(frame) >= _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        size = f"{len(frame):,} rows" if len(frame) >= _MOST_ROWS else f"{frame.shape[1]:,} columns"
        raise InputError(f"{size} do not fit in a sheet. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    # If the disk fills up, a sheet or an archive left open would print a traceback later.
    with closing(book.create_sheet()) as sheet:
        for name, own in choices.items():
            _offer(book, sheet, list(frame).index(name) + 1, len(frame), own)
        if header:
            _write_header(sheet, frame, choices)
        for row in frame.itertuples(index=False):
            cells = zip(frame, row, strict=True)
            sheet.append([_blank(sheet) if n in choices else _cell(sheet, v) for n, v in cells])
    archive = io.BytesIO()
    book.save(archive)
    path.write_bytes(archive.getbuffer())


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
    return None if pd.isna(value) else value


def _text(sheet: Any, value: object) -> Any:
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
    cell.data_type = "s"
    cell.quotePrefix = starts_formula(cell.value)
    return cell


def _blank(sheet: Any) -> Any:
    """Formatted as text, so that a class such as 007 or 1-2 stays as it is typed."""
    cell = WriteOnlyCell(sheet)
    cell.number_format, cell.fill = "@", _TO_FILL
    return cell
