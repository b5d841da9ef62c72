"""What calamine does not tell about an .xlsx file: its size in memory, and number formats."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from functools import cache, reduce
from pathlib import Path

from robustkernel._io.formats.header import Row
from robustkernel._io.limits import MAX_EMPTY_CELLS
from robustkernel._io.messages import InputError
from robustkernel._io.typed import StoredNumber

_STYLES = "xl/styles.xml"
_ZEROS_FORMAT = re.compile(rb'formatCode="00+"')
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>(?!</c>)')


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
