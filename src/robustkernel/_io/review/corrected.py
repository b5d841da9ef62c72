"""Write a copy of the data with the verdicts applied."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
import pandas as pd

from robustkernel._io.atomic import atomic_path
from robustkernel._io.compression import inner_suffix, open_bytes
from robustkernel._io.formats.delimited import find_separator
from robustkernel._io.formats.grid import SAMPLE_ROWS
from robustkernel._io.formulas import escape
from robustkernel._io.messages import InputError
from robustkernel._io.review.corrections import Review
from robustkernel._io.review.values import shown_values
from robustkernel._io.table import Table
from robustkernel._io.training import Plan
from robustkernel._io.typed import MIXED
from robustkernel._io.writing import PARQUET, write_table


def check_copyable(table: Table) -> None:
    if table.matrix is not None or table.weights is not None:
        raise InputError(
            f"--corrected writes a plain table, which cannot hold all of {table.source}. Keep "
            "the sheet, and pass it with --corrections each time."
        )


def write_corrected(
    path: Path, sources: Sequence[Path], encoding: str | None, review: Review, plan: Plan
) -> None:
    labels, suffix = review.table.columns[plan.target], inner_suffix(path)
    is_alike = [inner_suffix(source) for source in sources] == [suffix] and not labels.transposed
    if is_alike and suffix in (".csv", ".tsv"):
        _edit_copy(path, sources[0], encoding, review, plan.target)
        return
    table = review.corrected(plan.target).take(np.flatnonzero(~review.dropped))
    numeric, columns = set(plan.features.numeric), {}
    for name, column in table.columns.items():
        if suffix in PARQUET and column.cells.type != MIXED and _are_parquet(sources):
            columns[name] = pd.arrays.ArrowExtensionArray(column.cells)
        elif suffix == ".xlsx" and column.cells.type == MIXED:
            numbers = column.cells.field("number").to_numpy(zero_copy_only=False)
            texts = column.as_typed().by_row()
            # The text of a number with leading zeros has what its cell's format showed.
            is_text = np.isnan(numbers) | [
                text[:1] == "0" and text[1:2].isdecimal() for text in texts
            ]
            columns[name] = np.where(is_text, texts, numbers)
        else:
            columns[name] = shown_values(column, numeric=name in numeric)
    write_table(path, [pd.DataFrame(columns)])


def _are_parquet(sources: Sequence[Path]) -> bool:
    return all(source.is_dir() or source.suffix.lower() in PARQUET for source in sources)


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
