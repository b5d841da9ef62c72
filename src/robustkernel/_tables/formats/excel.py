"""Workbooks from Excel and LibreOffice."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, reduce
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from robustkernel._tables.cells import fold
from robustkernel._tables.formats.grid import SAMPLE_ROWS, read_grid
from robustkernel._tables.formats.header import Row, header_position
from robustkernel._tables.formats.limits import MAX_EMPTY_CELLS, check_archive
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, listed, log, option, quoted, warn
from robustkernel._tables.table import Table
from robustkernel._tables.typed import StoredNumber, to_cell

# What lies beyond this many empty columns is no part of the table.
_WIDEST_GAP = 100

_STYLES = "xl/styles.xml"
_ZEROS_FORMAT = re.compile(rb'formatCode="00+"')
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>(?!</c>)')


def read(path: Path, options: ReadOptions) -> Iterator[Table]:
    with _opened(path) as book:
        sheet = _choose_sheet(path, book, options)
    width, stray = _width(sheet)
    if stray:
        warn(f"{path}: left out the cells in column {stray:,} and beyond, far from the table.")
    rows = _rows(sheet, width)
    if shows_leading_zeros(path):
        rows = with_leading_zeros(path, sheet.name, rows, width)
    if _has_merges(path) and (merges := sheet.merged_cell_ranges):
        rows = _unmerged(rows, merges, _used_columns(sheet))
    yield from read_grid(str(path), rows, options, typed=True)


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    check_archive(path)
    check_stray_cells(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except PasswordError:
        raise InputError(f"{path} is protected by a password. Save a copy without one.") from None
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        raise InputError(
            f"{path} has a sheet that spans too many rows and columns ({error}). Delete any "
            "cells far from the table, or save it as .csv."
        ) from None


def _choose_sheet(path: Path, book: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if options.sheet is not None:
        for title in titles:
            if fold(title) == fold(options.sheet):
                return _load(path, book, title)
        raise InputError(
            f"{path} has no sheet {quoted(options.sheet)}. It has {listed(titles, 12)}."
        )
    titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or titles
    if len(titles) == 1:
        return _load(path, book, titles[0])
    wanted = {fold(name) for name in (*options.wanted, options.id) if name and not name.isdecimal()}
    best, most = None, (-1, False)
    for title in titles:
        sheet = _load(path, book, title)
        if (merit := _merit(sheet, wanted, options.transpose)) > most:
            best, most = sheet, merit
        if most == (len(wanted), True):
            break
    if best is None:
        raise InputError(f"{path} has no sheet of cells.")
    log.info(f"{path}: read sheet {quoted(best.name)}; {option('sheet')} picks another.")
    return best


def _load(path: Path, book: CalamineWorkbook, title: str) -> CalamineSheet:
    return book.get_sheet_by_name(title, load_merged_cells=_has_merges(path))


def _has_merges(path: Path) -> bool:
    """calamine does not report those of LibreOffice's format."""
    return path.suffix.lower() != ".ods"


def first_rows(path: Path) -> list[list[list[str]]]:
    """The top of each sheet."""
    with _opened(path) as book:
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        return [_top(_load(path, book, each.name)) for each in sheets]


def _top(sheet: CalamineSheet) -> list[list[str]]:
    return [cells for _, cells in islice(_rows(sheet, _width(sheet)[0]), SAMPLE_ROWS)]


def _merit(sheet: CalamineSheet, wanted: set[str], transposed: bool) -> tuple[int, bool]:
    """How many wanted columns a sheet has, and whether it is more than a cover page."""
    if not (rows := _top(sheet)):
        return 0, False
    names = rows[header_position(rows)]
    if transposed:
        names = [to_cell(values[0]) for _, values in _filled_rows(sheet)]
    is_table = sum(sum(map(bool, cells)) > 1 for cells in rows) > 1
    return len(wanted.intersection(map(fold, names))) if len(rows) > 1 else 0, is_table


def _filled_rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """Rows start at the sheet's first column that has a value. An error cell has none."""
    for number, values in enumerate(sheet.iter_rows() if sheet.start else (), start=1):
        if values.count("") < len(values):
            yield number, values


def _margin(sheet: CalamineSheet) -> int:
    return sheet.start[1] if sheet.start else 0


def _used_columns(sheet: CalamineSheet) -> list[int]:
    sample, first = islice(_filled_rows(sheet), SAMPLE_ROWS), _margin(sheet) + 1
    return sorted({n for _, values in sample for n, v in enumerate(values, first) if v != ""})


def _width(sheet: CalamineSheet) -> tuple[int, int | None]:
    """The number of the table's last column, and of the first stray one beyond it."""
    used = _used_columns(sheet)
    gaps = ((left, right) for left, right in pairwise(used) if right - left > _WIDEST_GAP)
    return next(gaps, (max(used, default=0), None))


def _rows(sheet: CalamineSheet, width: int) -> Iterator[Row]:
    margin = [""] * _margin(sheet)
    for number, values in _filled_rows(sheet):
        yield number, margin + [to_cell(value) for value in values[: width - len(margin)]]


def _unmerged(rows: Iterator[Row], merges: list[Any], used: list[int]) -> Iterator[Row]:
    """Give each cell of a merged range its value. The corners of the `merges` count from 0.

    A title or a note, which is alone in its row, stays one cell.
    """
    waiting, active = sorted(merges, reverse=True), list[tuple[int, list[int], str]]()
    for number, cells in rows:
        while waiting and waiting[-1][0][0] < number:
            (top, left), (bottom, right) = waiting.pop()
            if top == number - 1 and left < len(cells):
                last = right if len(cells) - cells.count("") > 1 else left
                across = [n - 1 for n in used if left < n <= min(last + 1, len(cells))]
                active.append((bottom + 1, across, cells[left]))
        active = [each for each in active if each[0] >= number]
        for _, across, value in active:
            for position in across:
                cells[position] = value
        yield number, cells


def check_stray_cells(path: Path) -> None:
    """calamine takes 32 bytes for every cell up to the farthest value, and aborts if it cannot."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                stated = _DIMENSION.search(member.read(4096))
            # The stated size includes cells that only have a format, which cost nothing.
            if stated and _column(stated[1]) * int(stated[2]) > MAX_EMPTY_CELLS:
                _check_sheet(path, archive.read(name))


def _check_sheet(path: Path, sheet: bytes) -> None:
    count, right, bottom = 0, b"A", 1
    for cell in _FILLED_CELL.finditer(sheet):
        count += 1
        right, bottom = max(right, cell[1], key=_column), max(bottom, int(cell[2]))
    if _column(right) * bottom > max(MAX_EMPTY_CELLS, 100 * count):
        raise InputError(
            f"{path} has a nearly empty sheet that reaches column {right.decode()} and row "
            f"{bottom:,}, past the limit of {MAX_EMPTY_CELLS:,} cells for one. Delete the cells "
            "that lie far from the table, or save the table as .csv."
        )


@cache
def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def shows_leading_zeros(path: Path) -> bool:
    """Whether there is a number format such as 000, which shows the id or label 7 as 007."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _STYLES in archive.namelist() and bool(_ZEROS_FORMAT.search(archive.read(_STYLES)))


def with_leading_zeros(path: Path, title: str, rows: Iterator[Row], width: int) -> Iterator[Row]:
    """calamine does not report number formats, so these come from the slower openpyxl."""
    import openpyxl

    with warnings.catch_warnings():
        # These are about styles and extensions that would be lost on saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            # Many programs record a wrong size, which would cut the sheet short.
            book[title].reset_dimensions()
            digits = {
                (cell.row, cell.column): len(cell.number_format)
                for cells in book[title].iter_rows(max_col=width)
                for cell in cells
                if cell.value is not None and set(cell.number_format) == {"0"}
            }
    for number, cells in rows:
        for position, cell in enumerate(cells):
            if isinstance(cell, StoredNumber) and (number, position + 1) in digits:
                cells[position] = StoredNumber.of(cell.value, digits[number, position + 1])
        yield number, cells
