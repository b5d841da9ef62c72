"""Write results as CSV, TSV, Excel or Parquet, with users' text kept as text."""

import io
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from robustkernel._io.atomic import atomic_path
from robustkernel._io.compression import inner_suffix, open_bytes
from robustkernel._io.formulas import escape, starts_formula
from robustkernel._io.messages import InputError

_EXCEL_ROWS = 1_048_576
_BINARY = (".xlsx", ".parquet", ".pq")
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


def write_table(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """Write consecutive parts as one file, which appears only once it is whole."""
    suffix = inner_suffix(path)
    with atomic_path(path) as temporary:
        if suffix == ".xlsx":
            _write_excel(temporary, parts)
        elif suffix in (".parquet", ".pq"):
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


def _write_excel(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    frame = pd.concat(parts)
    if len(frame) >= _EXCEL_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit in a sheet. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        # A sheet keeps only 15 digits of a number.
        if not (
            isinstance(value, str) or (isinstance(value, Integral) and abs(int(value)) >= 10**15)
        ):
            return None if value is pd.NA else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"
        text.quotePrefix = starts_formula(text.value)
        return text

    # If the disk fills up, a sheet or an archive left open would print a traceback later.
    with closing(sheet):
        for row in chain([frame.columns], frame.itertuples(index=False)):
            sheet.append([cell(value) for value in row])
    archive = io.BytesIO()
    book.save(archive)
    path.write_bytes(archive.getbuffer())
