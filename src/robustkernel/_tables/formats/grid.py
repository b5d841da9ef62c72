"""Rows of cells, from a text file or a sheet, upright or on their side, to tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from robustkernel._tables.cells import decimal_mark, fold
from robustkernel._tables.formats.header import (
    Row,
    choose_layout,
    find_header,
    first_full_row,
    fit_to_header,
    numbered,
    omits_row_names,
    usual_width,
)
from robustkernel._tables.formats.limits import check_columns
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.records import only_records, without_metadata
from robustkernel._tables.messages import InputError, NoRowsError, log, quoted
from robustkernel._tables.table import Table, make_table, transpose_hint
from robustkernel._tables.typed import Stored, mixed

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
    yield from to_tables(source, names, body, replace(options, decimal=decimal), typed=typed)


def to_tables(
    source: str,
    names: Sequence[str],
    rows: Iterable[Row],
    options: ReadOptions,
    *,
    typed: bool = False,
) -> Iterator[Table]:
    width, rows = len(names), iter(rows)
    spelling = {"decimal": options.decimal, "missing": options.missing}
    while True:
        # One flat list, since a list per row doubles the time through garbage collection.
        numbers, cells = [], []
        for number, row in islice(rows, options.rows_per_part(width)):
            numbers.append(number)
            cells += row
        if not numbers:
            return
        flat = mixed(cells) if typed else pa.array(cells, pa.string())
        arrays = (flat.take(np.arange(column, len(flat), width)) for column in range(width))
        yield make_table(source, names, arrays, numbers, transposed=options.transpose, **spelling)


def transpose(
    source: str, sample: Sequence[Row], rest: Iterable[Row], options: ReadOptions
) -> tuple[list[str], list[Row]]:
    """Return the names in the first column, and each other column as a row with its number."""
    start = first_full_row([cells for _, cells in sample])
    (number, top), below = sample[start], sample[start + 1 :]
    if start:
        log.info(f"{source}: skipped what is above row {number}.")
    if omits_row_names(top, [cells for _, cells in below]):
        top = ["", *top]
    rows = [top, *(fit_to_header(source, row, top)[1] for row in chain(below, rest))]
    check_columns(source, len(rows))
    numbered_columns = enumerate(map(list, zip(*rows, strict=True)), start=1)
    columns = [column for column in numbered_columns if any(map(str.strip, column[1]))]
    if options.header is False:
        return choose_layout(source, len(rows), options.layouts or [numbered(len(rows))]), columns
    names = columns[0][1]
    if options.id and not options.id.isdecimal():
        known = {fold(name) for name in options.wanted}
        if fold(names[0]) not in known and fold(options.id) not in map(fold, names):
            # The corner cell describes the names below it, such as "gene", not the ids beside it.
            names[0] = options.id
    return names, columns[1:]


def check_upright(source: str, sample: Sequence[Row], options: ReadOptions) -> None:
    """Refuse a table that has the wanted names down its first column, and not across its top."""
    wanted = {fold(name) for name in options.wanted if not name.isdecimal()}
    rows = [cells for _, cells in sample]
    rows = rows[first_full_row(rows) :]
    down, across = [fold(cells[0]) for cells in rows], list(filter(None, rows[0][1:]))
    if options.header is False or len(set(down)) < len(down) or wanted.isdisjoint(down):
        return
    # In the corner, a name may head either. Labels beside it repeat, and column names do not.
    found = [cells[0] for cells in rows[1:] if fold(cells[0]) in wanted]
    if not found and 2 * len(set(across)) < len(across):
        found = [rows[0][0]]
    if found and not any(wanted.intersection(map(fold, cells[1:])) for cells in rows):
        raise InputError(f"{source} has {quoted(found[0])} as a row. {transpose_hint()}")
