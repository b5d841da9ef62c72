"""LIBSVM's sparse text: a label, then index:value pairs."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
from scipy import sparse

from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, option
from robustkernel._tables.table import Table, make_table

_USUAL_PAIRS = 50


def read(source: str, lines: Iterator[str], options: ReadOptions) -> Iterator[Table]:
    stripped = enumerate((line.partition("#")[0].strip() for line in lines), start=1)
    rows = ((number, *_split(line)) for number, line in stripped if line)
    spellings: dict[float | str, str] = {}
    while part := list(islice(rows, options.rows_per_part(_USUAL_PAIRS))):
        numbers, given, pairs = zip(*part, strict=True)
        # Labels are numbers here, so +1 and 1 are one class. It keeps its first spelling.
        usual = {text: spellings.setdefault(_value(text), text) for text in dict.fromkeys(given)}
        labels = pa.array([usual[text] for text in given])
        table = make_table(source, ["label"], [labels], numbers, missing=options.missing)
        table = replace(table, matrix=_matrix(source, numbers, pairs), target="label")
        yield table if options.shift_indices is None else _shifted(table, options.shift_indices)


def _split(line: str) -> tuple[str, str]:
    """Take the label off, so that it stays as typed. Rows to predict need not have one."""
    first = line.split(maxsplit=1)[0]
    label, pairs = ("", line) if ":" in first else (first, line[len(first) :].lstrip())
    # A precomputed kernel's new rows have no serial number.
    return label, "0:0" + pairs[3:] if pairs.startswith("0:?") else pairs


def _value(label: str) -> float | str:
    try:
        return float(label)
    except ValueError:
        return label


def _shifted(table: Table, shift: int) -> Table:
    matrix = table.matrix
    if (negative := matrix.indices + shift < 0).any():
        row = table.rows[np.searchsorted(matrix.indptr, negative.argmax(), side="right") - 1]
        raise InputError(
            f"{table.source}, row {row} has the index 0, so it counts from 0 already. Leave out "
            f"{option('shift_indices')}."
        )
    shape = (len(table), max(matrix.shape[1] + shift, 1))
    matrix = sparse.csr_matrix((matrix.data, matrix.indices + shift, matrix.indptr), shape=shape)
    return replace(table, matrix=matrix, base_is_given=True)


def _matrix(source: str, numbers: Sequence[int], pairs: Sequence[str]) -> sparse.csr_matrix:
    from sklearn.datasets import load_svmlight_file

    text = "".join(f"0 {line}\n" for line in pairs)
    try:
        # Guessing the first index for each part could shift the parts against each other.
        matrix, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
        if np.isfinite(matrix.data).all():
            return matrix
        cause = "a value is NaN or infinite"
    except (ValueError, OverflowError) as error:
        cause = str(error).rstrip(".")
    if len(pairs) > 1:
        # The library does not say where, so halve the rows until one is left.
        half = len(pairs) // 2
        _matrix(source, numbers[:half], pairs[:half])
        _matrix(source, numbers[half:], pairs[half:])
    raise InputError(
        f"{source}, row {numbers[0]}: {cause}. A LIBSVM row is a label and then index:value "
        "pairs in rising order, such as '+1 2:0.5 7:1'."
    )
