"""Write a copy of the data with the verdicts applied."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._io.atomic import atomic_path
from robustkernel._io.column import Column
from robustkernel._io.compression import inner_suffix, open_bytes
from robustkernel._io.formats.delimited import find_separator
from robustkernel._io.formats.grid import SAMPLE_ROWS
from robustkernel._io.formulas import escape
from robustkernel._io.messages import InputError, quoted
from robustkernel._io.review.corrections import Review
from robustkernel._io.review.values import shown_values, typed_values
from robustkernel._io.table import Table
from robustkernel._io.training import Plan
from robustkernel._io.typed import MIXED, is_number_list
from robustkernel._io.writing import BINARY, PARQUET, write_table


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
    are_parquet = all(each.is_dir() or each.suffix.lower() in PARQUET for each in sources)
    numeric, columns = {*plan.features.numeric, plan.roles.weight}, {}
    for name, column in table.columns.items():
        is_mixed = column.cells.type == MIXED
        if suffix in PARQUET and not is_mixed and (are_parquet or column.cells.type != pa.string()):
            columns[name] = pd.arrays.ArrowExtensionArray(column.cells)
        elif suffix == ".xlsx" and is_mixed and column.stores_numbers:
            columns[name] = _cell_by_cell(column)
        else:
            columns[name] = shown_values(column, numeric=name in numeric)
            if suffix in BINARY and columns[name].dtype == object:
                may_be_numbers = column.stores_numbers or not (is_mixed or are_parquet)
                columns[name] = typed_values(column, numbers=may_be_numbers)
    write_table(path, [pd.DataFrame(columns)], header=header)


def _check_copyable(table: Table, suffix: str) -> None:
    if table.matrix is not None or table.weights is not None:
        raise InputError(
            f"--corrected writes a plain table, which cannot hold all of {table.source}. Keep "
            "the sheet, and pass it with --corrections each time."
        )
    for name, column in table.columns.items():
        if is_number_list(column.cells.type) and suffix not in PARQUET:
            raise InputError(
                f"Only Parquet can hold the lists in column {quoted(name)} of {table.source}. End "
                "the name after --corrected with .parquet."
            )


def _is_delimited(table: Table, sources: Sequence[Path], suffix: str) -> bool:
    """Whether the table is one text file with that suffix, whose records are its rows."""
    is_alike = len(sources) == 1 and sources[0].is_file() and inner_suffix(sources[0]) == suffix
    is_arff = table.target is not None
    return is_alike and not is_arff and not any(c.transposed for c in table.columns.values())


def _cell_by_cell(column: Column) -> NDArray:
    numbers = column.cells.field("number").to_numpy(zero_copy_only=False)
    texts = column.as_typed().by_row()
    # The text of a number with leading zeros has what its cell's format showed.
    is_padded = [text[:1] == "0" and text[1:2].isdecimal() for text in texts]
    return np.where(np.isnan(numbers) | is_padded, texts, numbers)


def _edit_copy(path: Path, source: Path, encoding: str | None, review: Review, target: str) -> None:
    """Leave every other row exactly as it is, in the file's own encoding and dialect."""
    table = review.table
    labels, column = table.columns[target].as_typed().by_row(), list(table.columns).index(target)
    dropped, corrected = set(table.rows[review.dropped].tolist()), labels[review.sources]
    changed = corrected != labels
    new = dict(zip(table.rows[changed].tolist(), corrected[changed], strict=True))
    with open_bytes(source, "r") as raw, atomic_path(path) as temporary:
        encoding = encoding or json.detect_encoding(raw.peek(4)[:4])
        with (
            io.TextIOWrapper(raw, encoding, newline="") as text,
            open_bytes(temporary, "w") as written,
            io.TextIOWrapper(written, encoding, newline="") as out,
        ):
            sample = list(islice(text, SAMPLE_ROWS))
            separator = find_separator([line.rstrip("\r\n") + "\n" for line in sample])
            for number, (record, cells) in enumerate(_records(chain(sample, text), separator), 1):
                if number in new:
                    cells[column] = escape(new[number])
                    line = io.StringIO()
                    csv.writer(line, delimiter=separator).writerow(cells)
                    out.write(line.getvalue()[:-2] + record[len(record.rstrip("\r\n")) :])
                elif number not in dropped:
                    out.write(record)


def _records(lines: Iterator[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's text, which may span lines, and its cells."""
    parsed, kept = tee(lines)
    reader, done = csv.reader(parsed, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        yield "".join(islice(kept, reader.line_num - done)), cells
        done = reader.line_num
