"""Write results as CSV, TSV, Excel or Parquet, with users' text kept as text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from robustkernel._tables.formats.atomic import atomic_path
from robustkernel._tables.formats.compression import inner_suffix, open_bytes
from robustkernel._tables.formats.formulas import escape
from robustkernel._tables.messages import InputError

PARQUET = (".parquet", ".pq")
BINARY = (".xlsx", *PARQUET)
# The comment of a workbook's archive, which no program keeps when it saves the file again.
UNTOUCHED = b"robustkernel"
_NOT_WRITTEN = (
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".json",
    ".html",
    ".arff",
    ".npy",
    ".npz",
    ".feather",
)


def check_format(path: Path) -> None:
    """Any name that does not promise another format gets CSV."""
    suffix = inner_suffix(path)
    if suffix in _NOT_WRITTEN or (suffix in BINARY and suffix != path.suffix.lower()):
        raise InputError(f"Cannot write {path}: end its name with .csv, .tsv, .xlsx or .parquet.")


def write_table(
    path: Path,
    parts: Iterable[pd.DataFrame],
    choices: Mapping[str, Sequence[str]] | None = None,
    *,
    header: bool = True,
) -> None:
    """Write consecutive parts as one file, which appears only once it is whole.

    In a workbook, the columns in `choices` offer theirs in a drop-down.
    """
    suffix = inner_suffix(path)
    with atomic_path(path) as temporary:
        if suffix == ".xlsx":
            # On demand, since openpyxl is slow to import.
            from robustkernel._tables.formats.workbook import write_workbook

            write_workbook(temporary, pd.concat(parts), choices or {}, UNTOUCHED, header=header)
        elif suffix in PARQUET:
            _write_parquet(temporary, parts)
        else:
            with (
                open_bytes(temporary, "w") as raw,
                io.TextIOWrapper(raw, "utf-8", newline="") as file,
            ):
                write_delimited(file, parts, "\t" if suffix == ".tsv" else ",", header=header)


def write_delimited(
    file: IO[str], parts: Iterable[pd.DataFrame], separator: str = ",", *, header: bool = True
) -> None:
    for number, part in enumerate(parts):
        names, part = list(part.columns), part.set_axis(range(part.shape[1]), axis=1)
        words = part.select_dtypes(exclude=["number", "bool"])
        safe = {name: column.map(lambda cell: escape(str(cell))) for name, column in words.items()}
        # Before Python 3.13, `csv` may leave a lone carriage return bare, which would end the row.
        has_return = any("\r" in "".join(column) for column in safe.values())
        pd.DataFrame(dict(part.items()) | safe).to_csv(
            file,
            sep=separator,
            header=header and number == 0 and [escape(name) for name in names],
            index=False,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL,
        )


def _write_parquet(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
