"""Write results as CSV, TSV, Excel or Parquet, with users' text kept as text."""

import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from robustkernel._io.atomic import atomic_path
from robustkernel._io.compression import inner_suffix, open_bytes
from robustkernel._io.formulas import escape
from robustkernel._io.messages import InputError

PARQUET = (".parquet", ".pq")
_BINARY = (".xlsx", *PARQUET)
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
    if suffix in _NOT_WRITTEN or (suffix in _BINARY and suffix != path.suffix.lower()):
        raise InputError(f"Cannot write {path}: end its name with .csv, .tsv, .xlsx or .parquet.")


def write_table(
    path: Path, parts: Iterable[pd.DataFrame], choices: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Write consecutive parts as one file, which appears only once it is whole.

    In a workbook, the columns in `choices` offer theirs in a drop-down.
    """
    suffix = inner_suffix(path)
    with atomic_path(path) as temporary:
        if suffix == ".xlsx":
            _write_excel(temporary, parts, choices or {})
        elif suffix in PARQUET:
            _write_parquet(temporary, parts)
        else:
            with (
                open_bytes(temporary, "w") as raw,
                io.TextIOWrapper(raw, "utf-8", newline="") as file,
            ):
                write_delimited(file, parts, "\t" if suffix == ".tsv" else ",")


def write_delimited(file: IO[str], parts: Iterable[pd.DataFrame], separator: str = ",") -> None:
    for number, part in enumerate(parts):
        words = part.select_dtypes(exclude=["number", "bool"])
        safe = part.assign(**{name: column.map(escape) for name, column in words.items()})
        header = [escape(name) for name in part.columns] if number == 0 else False
        safe.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _write_parquet(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_excel(
    path: Path, parts: Iterable[pd.DataFrame], choices: Mapping[str, Sequence[str]]
) -> None:
    # On demand, since openpyxl is slow to import.
    from robustkernel._io.workbook import write_workbook

    write_workbook(path, pd.concat(parts), choices)
