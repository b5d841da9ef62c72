"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from robustkernel._tables.cells import readings
from robustkernel._tables.formats.formulas import unescape
from robustkernel._tables.formats.grid import SAMPLE_ROWS, read_grid
from robustkernel._tables.formats.header import Row
from robustkernel._tables.formats.limits import MAX_LINE_CHARACTERS, check_columns
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table

# A quoted value, which the end of a sample may cut short.
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"?')


def read(source: str, lines: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    # The default, of 128 KiB, is less than a document or a DNA sequence.
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = plain_metadata(lines)
    sample = list(islice(lines, SAMPLE_ROWS))
    for line in sample:
        # Counting costs no memory, and trying each separator would.
        check_columns(source, 1 + max(map(line.count, ",;\t|")))
    return read_grid(source, _rows(source, chain(sample, lines), find_separator(sample)), options)


def plain_metadata(lines: Iterator[str]) -> Iterator[str]:
    """The lines above a table that start with `!` need not follow its rules for quotes."""
    for line in lines:
        if line.lstrip()[:1] not in ("!", ""):
            yield from chain([line], lines)
            return
        yield line.replace('"', "")


def find_separator(lines: Sequence[str]) -> str:
    """The separator that gives most lines one width, and of several, the cleanest cells."""
    # The lines of a quoted document are no rows.
    text = _QUOTED.sub(lambda value: value[0].replace("\n", " "), "".join(lines))
    lines = [line for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if line[0] != "!"] or lines
    if lines and not set(lines[0]) & set(",;\t|") and all(map(readings, lines[1:])):
        # A single column, in which any comma is part of a number.
        return ";"
    agreement = {separator: _agreement(lines, separator) for separator in "\t;|,"}
    most = max(agreement.values())
    if 2 * most <= len(lines) and _agreement(lines, " ") > 0.9 * len(lines):
        return " "
    if not most:
        return ","
    tied = [separator for separator, count in agreement.items() if count == most]
    # Nobody types a tab in a cell.
    return "\t" if "\t" in tied else min(tied, key=lambda each: _strays(lines, each, tied))


def _agreement(lines: Sequence[str], separator: str) -> int:
    widths = Counter(map(len, _split(lines, separator)))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _strays(lines: Sequence[str], separator: str, rivals: Sequence[str]) -> int:
    """How many `rivals` would be left within cells, other than the commas of numbers."""
    cells = chain.from_iterable(_split(lines, separator))
    return sum(n for cell in cells if (n := sum(map(cell.count, rivals))) and not readings(cell))


def _split(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    with suppress(csv.Error):
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(source: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            check_columns(source, len(cells))
            yield number, list(map(unescape, cells)) if "'" in "".join(cells) else cells
    except csv.Error as error:
        raise InputError(
            f"{source}, row {number + 1} has a quote that is out of place or never closed "
            f'({error}). Put quotes around the whole value, and write each " in it as "".'
        ) from None
