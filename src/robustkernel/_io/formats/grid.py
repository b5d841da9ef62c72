"""Rows of cells, from a text file or a sheet, to tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from robustkernel._io.cells import decimal_mark
from robustkernel._io.formats.header import Row, find_header, fit_to_header, usual_width
from robustkernel._io.formats.options import ReadOptions, rows_per_part
from robustkernel._io.formats.records import only_records, without_metadata
from robustkernel._io.formats.transposed import check_upright, transpose
from robustkernel._io.messages import NoRowsError
from robustkernel._io.table import Table, make_table
from robustkernel._io.typed import Stored, mixed

SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000


def read_grid(
    source: str, rows: Iterable[Row], options: ReadOptions, *, typed: bool = False
) -> Iterator[Table]:
    """Among `typed` cells, a `Stored` one keeps its type."""
    rows = without_metadata(source, (row for row in rows if any(map(str.strip, row[1]))))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise NoRowsError(f"{source} is empty.")
    if options.transpose:
        names, sample = transpose(source, sample, rows, options)
        above = []
    else:
        check_upright(source, sample, options)
        names, start = find_header(source, sample, options)
        above, sample = sample[:start], sample[start:]
    noun = "column" if options.transpose else "row"
    rows = only_records(source, above, sample, rows, noun)
    sample = list(islice(rows, SAMPLE_ROWS))
    texts = (cell for _, cells in sample for cell in cells if not isinstance(cell, Stored))
    decimal = options.decimal or decimal_mark(islice(texts, _SAMPLE_CELLS))
    least = usual_width(source, names, sample)
    body = (
        row if len(row[1]) == len(names) else fit_to_header(source, row, names, least)
        for row in chain(sample, rows)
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
