"""Write a copy of the data with the verdicts applied, from the cells as they were read."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from robustkernel._models.review.corrections import Review
from robustkernel._models.review.values import stored_values
from robustkernel._models.training import Plan
from robustkernel._tables.column import Column
from robustkernel._tables.formats.atomic import atomic_path
from robustkernel._tables.formats.compression import inner_suffix, open_bytes
from robustkernel._tables.formats.delimited import find_separator, plain_metadata
from robustkernel._tables.formats.formulas import escape
from robustkernel._tables.formats.grid import SAMPLE_ROWS
from robustkernel._tables.formats.reading import binary_format
from robustkernel._tables.formats.writing import BINARY, PARQUET, write_table
from robustkernel._tables.messages import InputError, option, quoted
from robustkernel._tables.table import Table
from robustkernel._tables.typed import MIXED, has_text, may_be_text


def write_corrected(
    path: Path,
    sources: Sequence[Path],
    encoding: str | None,
    review: Review,
    plan: Plan,
    *,
    header: bool = True,
) -> None:
    """`sources` are the files of `review.table`. If they have no `header`, nor has the copy."""
    suffix = inner_suffix(path)
    _check_copyable(review.table, suffix)
    if suffix not in BINARY and _is_delimited(review.table, sources, suffix):
        _edit_copy(path, sources[0], encoding, review, plan.target)
        return
    table = review.corrected(plan.target).take(np.flatnonzero(~review.dropped))
    columns = list(table.columns.values())
    names = [c.name if len(sources) > 1 or c.heading is None else c.heading for c in columns]
    is_text = None in map(binary_format, sources)  # which has no types of its own
    if suffix in PARQUET:
        if len(set(names)) < len(names):  # blank ones
            names = list(table.columns)
        copy = pa.table([_as_arrow(column, is_text) for column in columns], names)
        _write_parquet(path, copy, sources)
        return
    cells = [
        stored_values(c, is_text) if suffix in BINARY else c.as_typed().by_row() for c in columns
    ]
    frame = pd.DataFrame(dict(enumerate(cells)), dtype=object).set_axis(names, axis=1)
    write_table(path, [frame], header=header)


def _check_copyable(table: Table, suffix: str) -> None:
    if table.matrix is not None or table.weights is not None:
        raise InputError(
            f"{option('corrected')} writes a plain table, which cannot hold all of {table.source}. "
            f"Keep the sheet, and pass it with {option('corrections')} each time."
        )
    for name, column in table.columns.items():
        if not has_text(column.cells.type) and suffix not in PARQUET:
            raise InputError(
                f"Only Parquet can hold the lists or bytes in column {quoted(name)} of "
                f"{table.source}. End the name after {option('corrected')} with .parquet."
            )


def _as_arrow(column: Column, is_text: bool) -> pa.Array:
    """A column has one type here, so cells of several types all become text."""
    if not (column.cells.type == MIXED or (is_text and may_be_text(column.cells.type))):
        return column.cells
    values = stored_values(column, is_text)
    if len({float if type(each) is int else type(each) for each in values} - {type(None)}) > 1:
        return pa.array([text or None for text in column.as_typed().by_row()], pa.string())
    return pa.array(values)


def _write_parquet(path: Path, copy: pa.Table, sources: Sequence[Path]) -> None:
    from pyarrow.parquet import write_table as write

    from robustkernel._tables.formats.parquet import stored_schema

    if list(map(binary_format, sources)) == ["parquet"]:
        try:
            copy = copy.cast(stored_schema(sources[0]))
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{sources[0]} has a type that cannot hold a verdict: {error}."
            ) from None
    with atomic_path(path) as temporary:
        write(copy, temporary)


def _is_delimited(table: Table, sources: Sequence[Path], suffix: str) -> bool:
    """Whether the table is one text file with that suffix, whose records are its rows."""
    is_alike = len(sources) == 1 and sources[0].is_file() and inner_suffix(sources[0]) == suffix
    is_arff = table.target is not None
    return is_alike and not is_arff and not any(c.transposed for c in table.columns.values())


def _edit_copy(path: Path, source: Path, encoding: str | None, review: Review, target: str) -> None:
    """Leave every other cell exactly as it is, in the file's own encoding and dialect."""
    table = review.table
    labels, column = table.columns[target].as_typed().by_row(), list(table.columns).index(target)
    dropped, corrected = (
        set(table.rows[review.dropped].tolist()),
        review.corrected(target).columns[target].as_typed().by_row(),
    )
    changed = (corrected != labels) & ~review.dropped
    new = dict(zip(table.rows[changed].tolist(), corrected[changed], strict=True))
    with open_bytes(source, "r") as raw, atomic_path(path) as temporary:
        encoding = encoding or json.detect_encoding(raw.peek(4)[:4])
        with (
            io.TextIOWrapper(raw, encoding, newline="") as text,
            open_bytes(temporary, "w") as written,
            io.TextIOWrapper(written, encoding, newline="") as out,
        ):
            for number, (record, separator) in enumerate(_records(text), start=1):
                if number in new:
                    out.write(_with_cell(record, separator, column, escape(new[number])))
                elif number not in dropped:
                    out.write(record)


def _records(lines: Iterator[str]) -> Iterator[tuple[str, str]]:
    """Yield each row's text, which may span lines, and the separator."""
    parsed, kept = tee(lines)
    plain = plain_metadata(line.rstrip("\r\n") + "\n" for line in parsed)
    separator = find_separator(sample := list(islice(plain, SAMPLE_ROWS)))
    reader, done = csv.reader(chain(sample, plain), delimiter=separator, skipinitialspace=True), 0
    for _ in reader:
        yield "".join(islice(kept, reader.line_num - done)), separator
        done = reader.line_num


def _with_cell(record: str, separator: str, position: int, value: str) -> str:
    """Replace one cell, and leave the quotes and spaces of the others alone."""
    row, mark = record.rstrip("\r\n"), re.escape(separator)
    cells = list(re.finditer(rf'{mark} *("(?:[^"]|"")*"|[^{mark}]*)', separator + row))
    lacking = separator * (position + 1 - len(cells))
    start, end = (len(row), len(row)) if lacking else (n - 1 for n in cells[position].span(1))
    if row[start:end].startswith('"') or set(value) & {separator, '"', "\r", "\n"}:
        value = '"' + value.replace('"', '""') + '"'
    return record[:start] + lacking + value + record[end:]
