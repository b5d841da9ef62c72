"""Rows of cells, from a text file or a sheet, to tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from robustkernel._io.cells import NUMBER_GAPS, decimal_mark, readings
from robustkernel._io.formats.header import Row, find_header, fit_to_header
from robustkernel._io.formats.options import ReadOptions, rows_per_part
from robustkernel._io.formats.transposed import check_upright, transpose
from robustkernel._io.messages import NoRowsError, quoted, warn
from robustkernel._io.table import Table, make_table
from robustkernel._io.typed import StoredNumber, mixed

SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt)\s*:?\s*", re.IGNORECASE)


def read_grid(
    source: str, rows: Iterable[Row], options: ReadOptions, *, typed: bool = False
) -> Iterator[Table]:
    """Among `typed` cells, a `StoredNumber` keeps its value."""
    rows = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise NoRowsError(f"{source} is empty.")
    if options.transpose:
        names, sample = transpose(source, sample, rows, options)
    else:
        check_upright(source, sample, options)
        names, start = find_header(source, sample, options)
        sample = sample[start:]
    texts = (cell for _, cells in sample for cell in cells if not isinstance(cell, StoredNumber))
    decimal = options.decimal or decimal_mark(islice(texts, _SAMPLE_CELLS))
    body = (
        row if len(row[1]) == len(names) else fit_to_header(source, row, names)
        for row in _without_total(source, sample, rows, "column" if options.transpose else "row")
    )
    yield from to_tables(
        source,
        names,
        body,
        typed=typed,
        decimal=decimal,
        missing=options.missing,
        transposed=options.transpose,
    )


def to_tables(
    source: str, names: Sequence[str], rows: Iterable[Row], *, typed: bool = False, **spelling: Any
) -> Iterator[Table]:
    width, rows = len(names), iter(rows)
    while True:
        # One flat list, since a list per row doubles the time through garbage collection.
        numbers, cells = [], []
        for number, row in islice(rows, rows_per_part(width)):
            numbers.append(number)
            cells += row
        if not numbers:
            return
        flat = mixed(cells) if typed else pa.array(cells, pa.string())
        arrays = (flat.take(np.arange(column, len(flat), width)) for column in range(width))
        yield make_table(source, names, arrays, numbers, **spelling)


def _without_total(source: str, sample: list[Row], rest: Iterable[Row], noun: str) -> Iterator[Row]:
    """Leave out a last row that has the word "Total" and otherwise only numbers."""
    rows = chain(sample, rest)
    if (last := next(rows, None)) is None:
        return
    for row in rows:
        yield last
        last = row
    number, cells = last
    words = [cell for cell in cells if cell.strip() not in NUMBER_GAPS and not readings(cell)]
    above = [row[1] for row in sample if row is not last]
    # A word that other rows have too is a category, as in a total or a partial resection.
    if not (above and words and _TOTAL.fullmatch(words[0])) or any(words[0] in r for r in above):
        yield last
    elif len(words) == 1:
        warn(
            f"{source}: left out {noun} {number}, which says {quoted(words[0])} and closes the "
            "table. If it is data, move it or rename it."
        )
    else:
        warn(f"{source}, {noun} {number} says {quoted(words[0])}. If it is not data, remove it.")
        yield last
