"""Read any supported file, whole or in parts."""

import io
import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain, islice
from pathlib import Path

from robustkernel._tables.formats import arff, delimited, libsvm
from robustkernel._tables.formats.compression import inner_suffix, is_compressed, open_bytes
from robustkernel._tables.formats.limits import bounded_lines, check_stream
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, NoRowsError, option
from robustkernel._tables.table import Table, concatenate

_BINARY = {
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xlsb": "excel",
    ".xls": "excel",
    ".ods": "excel",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "stack",
    ".npz": "stack",
}
_UNSUPPORTED = (".numbers", ".json", ".jsonl", ".feather", ".sav", ".dta")
_LIBSVM_ROW = re.compile(r"([^\s,;:]+\s+)?(qid:\d+\s+)?\d+:[-+.\deE?]+(\s+\d+:|\s*$|\s+#)")


def read_table(path: Path, options: ReadOptions) -> Table:
    return concatenate(list(read_parts(path, options)))


def read_parts(path: Path, options: ReadOptions) -> Generator[Table, None, None]:
    """Yield the rows in order, a bounded number at a time. There is at least one."""
    if inner_suffix(path) in _UNSUPPORTED:
        raise InputError(f"{path} is in a format that is not read. Save it as .csv or .xlsx.")
    # A file that is missing or forbidden should be called that, not damaged.
    path.stat()
    empty = True
    with explain_damage(path):
        for table in _parts(path, options):
            empty = False
            yield table
    if empty:
        raise NoRowsError(f"{path} has no data rows.")


@contextmanager
def explain_damage(path: Path) -> Iterator[None]:
    """Turn the many errors that format libraries raise for a bad file into one."""
    try:
        yield
    except (InputError, PermissionError, MemoryError, Warning):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {getattr(error, 'encoding', 'UTF-8').upper()} text. Save it as UTF-8, "
            f"or name its encoding, such as {option('encoding')} cp1252 for Western Windows. If it "
            "is not text at all, give it the right extension, such as .xlsx or .csv.gz."
        ) from None
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is not what its name says ({error}). Export it again."
        ) from error


def refuse_transposing(path: Path, options: ReadOptions) -> None:
    if options.transpose:
        raise InputError(
            f"{option('transpose')} reads CSV, TSV and workbooks. Save {path} as one of these."
        )


def binary_format(path: Path) -> str | None:
    return "parquet" if path.is_dir() else _BINARY.get(path.suffix.lower())


def _parts(path: Path, options: ReadOptions) -> Iterator[Table]:
    if binary := binary_format(path):
        if binary != "excel":
            refuse_transposing(path, options)
        # On demand, since each of these libraries is slow to import.
        yield from import_module(f"robustkernel._tables.formats.{binary}").read(path, options)
        return
    if is_compressed(path) and path.is_file():
        with open_bytes(path, "r") as raw:
            check_stream(path, raw)
    with open_bytes(path, "r") as raw:
        encoding = options.encoding or json.detect_encoding(raw.peek(4)[:4])
        with io.TextIOWrapper(raw, encoding) as text:
            yield from _text_parts(path, bounded_lines(str(path), text), options)


def _text_parts(path: Path, lines: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    """Names such as .dat and .txt say nothing, so the first lines decide the format."""
    head = list(islice(lines, 500))
    content = [line.strip() for line in head if line.strip()[:1] not in "%#"][:20]
    suffix = inner_suffix(path)
    if suffix == ".arff" or any(line.lower().startswith("@relation") for line in content):
        read = arff.read
    elif suffix in (".libsvm", ".svm", ".svmlight") or (
        suffix not in (".csv", ".tsv")
        and 2 * sum(bool(_LIBSVM_ROW.match(line)) for line in content) > len(content)
    ):
        read = libsvm.read
    else:
        return delimited.read(str(path), chain(head, lines), options)
    refuse_transposing(path, options)
    return read(str(path), chain(head, lines), options)
