"""Hashes of cells and rows, which do not depend on the format that a table was stored in."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._models.review.headings import FINGERPRINT
from robustkernel._tables.cells import NUMBER_GAPS, fold
from robustkernel._tables.column import Column
from robustkernel._tables.frames import from_frame
from robustkernel._tables.lists import list_length, vectors_of
from robustkernel._tables.measurements import Spelling
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table

GAP = 0
# A spreadsheet finds no number, date or word in these.
_LETTERS = np.array(list("bcdfghjklmpqrstv"))
ROW_LETTERS, _SEAL_LETTERS = 8, 4
# These differ from one interface or processor to another, and are nobody's work.
_UNSEALED = (FINGERPRINT, "row", "score", "margin", "suggestion_probability", "probability", "gain")


def fingerprints(rows: Table, ignored: Collection[str | None]) -> NDArray[np.object_]:
    """Eight letters for each row, from all that it holds."""
    return _as_letters(_row_hashes(rows, ignored), ROW_LETTERS)


def with_fingerprints(
    sheet: pd.DataFrame, rows: Table, ignored: Collection[str | None]
) -> pd.DataFrame:
    """Add a last column: each of the `rows`' fingerprint, and a seal on its line of the sheet."""
    letters = fingerprints(rows, ignored) + _seals(from_frame(sheet))
    return pd.concat([sheet, pd.DataFrame({FINGERPRINT: letters})], axis=1)


def is_sealed(sheet: Table) -> bool:
    """Whether the sheet has the headings and the cells that it was given."""
    if (column := sheet.columns.get(FINGERPRINT)) is None:
        return False
    return [text[ROW_LETTERS:] for text in column.texts.by_row()] == _seals(sheet).tolist()


def _seals(sheet: Table) -> NDArray[np.object_]:
    columns = {name: replace(column, decimal=".") for name, column in sheet.columns.items()}
    headings = _of_names(name for name in columns if name != FINGERPRINT)
    hashes = _row_hashes(replace(sheet, columns=columns), _UNSEALED)
    return _as_letters(hashes ^ headings, _SEAL_LETTERS)


def cell_hashes(column: Column) -> NDArray[np.uint64]:
    """Equal numbers have one hash however they are written. So have equal lists, and texts."""
    column = column.verbatim.spelled(Spelling())
    with suppress(InputError):
        if not column.stores_numbers and (length := list_length(column)):
            return _of_rows(np.nan_to_num(vectors_of(column, length)))
    try:
        values, words, *_ = column.parsed
    except InputError:  # it has no text
        return np.zeros(len(column.rows), np.uint64)
    # Readers of CSV differ in the last digit or two.
    mantissas, exponents = np.frexp(values + 0.0)
    hashes = np.where(np.isnan(values), GAP, _hash(np.ldexp(mantissas.round(13), exponents)))
    if words.any():
        texts = column.texts
        of_texts = _hash(np.array([fold(text) for text in texts.values], dtype=object))
        hashes[words & ~texts.among(NUMBER_GAPS)] = of_texts[texts.codes[words]]
    return hashes


def _row_hashes(table: Table, ignored: Collection[str | None]) -> NDArray[np.uint64]:
    """The order of the columns makes no difference, and nor does an empty one."""
    total = np.zeros(len(table), np.uint64)
    if table.matrix is not None:
        total += _of_rows(table.matrix.sum(axis=1, dtype=float) if table.is_stack else table.matrix)
    for name, column in table.columns.items():
        if name not in ignored:
            hashes = cell_hashes(column)
            total += _hash(hashes ^ _of_names([name])) * (hashes != GAP)
    return total


def _of_names(names: Iterable[str]) -> np.uint64:
    return _hash(np.array(["\n".join(map(fold, names))], dtype=object))[0]


def _as_letters(hashes: NDArray[np.uint64], count: int) -> NDArray[np.object_]:
    digits = hashes[:, None] >> np.arange(0, 4 * count, 4, dtype=np.uint64) & np.uint64(15)
    return _LETTERS[digits].view(f"U{count}")[:, 0].astype(object)


def _of_rows(matrix: NDArray | sparse.csr_matrix) -> NDArray[np.uint64]:
    """In single precision, which is what embeddings often lose on their way through text."""
    entries = sparse.coo_array(matrix)
    with np.errstate(over="ignore"):
        values = _hash(entries.data.astype(np.float32).astype(float))
    total = np.zeros(matrix.shape[0], np.uint64)
    np.add.at(total, entries.row, _hash(values + entries.col.astype(np.uint64)))
    return total


def _hash(values: NDArray) -> NDArray[np.uint64]:
    # pandas hashes the number 0 to 0, which stands for a gap here.
    return pd.util.hash_array(values, categorize=False) + np.uint64(1)
