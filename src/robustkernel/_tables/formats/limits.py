"""How large an input may be. The limits lie above real tables, and stop a damaged file early."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from robustkernel._tables.messages import InputError

MAX_COLUMNS = 1_000_000
MAX_LINE_CHARACTERS = 20_000_000
# The cells that a sheet may span if nearly all of them are empty.
MAX_EMPTY_CELLS = 5_000_000
# A compressed file may unpack to whichever of these is more.
MAX_UNPACKED_BYTES = 256 << 20
MAX_PACKING_RATIO = 200
# In a cell of a workbook, in units of UTF-16.
LONGEST_TEXT = 32_767


def check_columns(source: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, more than the limit of {MAX_COLUMNS:,}. Check that "
            "each row is on a line of its own, or keep fewer columns."
        )


def bounded_lines(source: str, file: IO[str]) -> Iterator[str]:
    lines = iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), "")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n"):
            raise InputError(
                f"{source}, line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters. Check that it is a table, with each row on a line of its own."
            )
        yield line


def check_archive(path: Path) -> None:
    """A ZIP archive, such as a workbook or an .npz file, states the sizes of its members."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(path, sum(member.file_size for member in archive.infolist()))


def check_stream(path: Path, unpacked: IO[bytes]) -> None:
    """Unpack to the end and keep nothing, which is far quicker than parsing up to the limit."""
    size = 0
    while block := unpacked.read(1 << 20):
        size += len(block)
        _check_unpacked(path, size)


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES and size > MAX_PACKING_RATIO * path.stat().st_size:
        raise InputError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB or "
            f"{MAX_PACKING_RATIO} times its size. If it is the right file, save its data without "
            "compression, such as in a plain .csv file."
        )
