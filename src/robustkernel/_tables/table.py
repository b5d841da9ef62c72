"""Named columns of equal length, and how names typed by a user find them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._tables.cells import fold, tidy
from robustkernel._tables.column import Column
from robustkernel._tables.formats.limits import check_columns
from robustkernel._tables.measurements import Spelling
from robustkernel._tables.messages import InputError, in_python, listed, option, quoted
from robustkernel._tables.typed import may_be_text, plain, whole


def transpose_hint() -> str:
    way_out = "transpose it" if in_python() else f"pass {option('transpose')}"
    return f"It looks transposed: {way_out} if each of its columns is a sample."


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of a file, numbered as the user sees them there.

    Features that have no names are in `matrix`, in place of columns: a CSR matrix for LIBSVM,
    or a stack of shape (rows, training rows, kernels). `target` and `weights` are the format's own.
    `base_is_given` says that the user has settled whether LIBSVM's indices count from 0 or 1.
    """

    source: str
    columns: dict[str, Column]
    rows: NDArray[np.int64]
    matrix: Any = None
    kernel_names: tuple[str, ...] = ()
    target: str | None = None
    weights: NDArray[np.float64] | None = None
    base_is_given: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_stack(self) -> bool:
        return self.matrix is not None and self.matrix.ndim == 3

    def take(self, positions: NDArray[np.intp], among: NDArray[np.intp] | None = None) -> Self:
        """Keep some rows; of a kernel stack, also keep only the training rows `among`."""
        if self.is_stack and among is not None:
            matrix = self.matrix[np.ix_(positions, among)]
        else:
            matrix = None if self.matrix is None else self.matrix[positions]
        columns = {name: column.take(positions) for name, column in self.columns.items()}
        rows = self.rows[positions]
        weights = None if self.weights is None else self.weights[positions]
        return replace(self, columns=columns, rows=rows, matrix=matrix, weights=weights)

    def numbered(self, rows: NDArray[np.int64]) -> Self:
        """The rows with these numbers."""
        return self.take(pd.Index(self.rows).get_indexer(rows))

    def spelled(self, spellings: Mapping[str, Spelling]) -> Self:
        columns = {name: self.columns[name].spelled(own) for name, own in spellings.items()}
        return replace(self, columns=self.columns | columns)

    def match(self, names: Iterable[str]) -> dict[str, Column]:
        """Those of `names` that are here, as spelled or else in one other letter case."""
        names = list(names)
        found = {name: self.columns[name] for name in names if name in self.columns}
        if len(found) == len(names):
            return found
        spare: dict[str, list[Column]] = {}
        for name in self.columns.keys() - found.keys():
            spare.setdefault(fold(name), []).append(self.columns[name])
        for name in names:
            if name not in found and len(spare.get(fold(name), ())) == 1:
                found[name] = spare.pop(fold(name))[0]
        return found

    def get(self, name: str) -> Column | None:
        """The column with that name, or else with that number, counting from 1."""
        column = self.match([tidy(name)]).get(tidy(name))
        if column is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return list(self.columns.values())[int(name) - 1]
        return column

    def find(self, name: str, role: str) -> Column:
        column = self.get(name)
        if column is None:
            raise self._not_found(name, role)
        return column

    def glob(self, pattern: str, role: str) -> list[str]:
        """Names for a column, a glob, or several of these between commas."""
        if column := self.get(pattern):
            return [column.name]
        if "," in pattern:
            return [name for part in pattern.split(",") for name in self.glob(part.strip(), role)]
        names = [name for name in self.columns if fnmatchcase(name, pattern)]
        names = names or [name for name in self.columns if fnmatchcase(fold(name), fold(pattern))]
        if not names:
            raise self._not_found(pattern, role)
        return names

    def has_as_rows(self, names: Iterable[str]) -> bool:
        """Whether the first column lists any of `names`, as that of a transposed table does."""
        first = next(iter(self.columns.values()), None)
        if first is None or first.transposed or not may_be_text(first.cells.type):
            return False
        values = first.texts.values
        return 2 * len(values) > len(self) and not set(map(fold, names)).isdisjoint(
            map(fold, values)
        )

    def _not_found(self, name: str, role: str) -> InputError:
        by_key = {fold(known): known for known in self.columns}
        near = get_close_matches(fold(name), by_key, n=1)
        hint = f"Did you mean {quoted(by_key[near[0]])}?" if near else self.describe_columns()
        if self.has_as_rows([name]):
            hint = transpose_hint()
        return InputError(f"{self.source} has no column {quoted(name)} for {role}. {hint}")

    def describe_columns(self) -> str:
        names = list(self.columns)
        if len(names) <= 12:
            return f"Its columns are {listed(names, 12)}." if names else "It has no columns."
        return f"Its {len(names):,} columns are {listed(names[:5])}, ..., {listed(names[-3:])}."


def make_table(
    source: str,
    names: Sequence[object],
    arrays: Iterable[pa.Array],
    rows: Iterable[int],
    **spelling: Any,
) -> Table:
    """Put arrays under tidied, distinct names. `spelling` goes to each `Column`."""
    check_columns(source, len(names))
    numbers = np.fromiter(rows, dtype=np.int64)
    columns: dict[str, Column] = {}
    for position, (given, array) in enumerate(zip(names, arrays, strict=True)):
        name = tidy(str(given)) or f"Unnamed: {position}"
        if name in columns:
            where = f"in columns {list(columns).index(name) + 1} and {position + 1}"
            if columns[name].transposed:
                where = "which starts two rows"
            raise InputError(
                f"{source}: duplicate column name {quoted(name)}, {where}. Rename or remove one."
            )
        heading = None if name == given else str(given)
        columns[name] = Column(name, plain(array), numbers, source, heading=heading, **spelling)
    return Table(source, columns, numbers)


def concatenate(parts: Sequence[Table]) -> Table:
    """Join the consecutive parts of one file."""
    first = parts[0]
    if len(parts) == 1:
        return first
    rows = np.concatenate([part.rows for part in parts])
    columns = {}
    for name, column in first.columns.items():
        cells = pa.chunked_array([part.columns[name].cells for part in parts])
        columns[name] = replace(column, cells=whole(cells), rows=rows)
    if any(part.weights is not None for part in parts):
        weights = [np.ones(len(p)) if p.weights is None else p.weights for p in parts]
        first = replace(first, weights=np.concatenate(weights))
    if first.matrix is None:
        return replace(first, columns=columns, rows=rows)
    width = max(part.matrix.shape[1] for part in parts)
    matrix = sparse.vstack([widen(part.matrix, width) for part in parts], format="csr")
    return replace(first, columns=columns, rows=rows, matrix=matrix)


def widen(matrix: sparse.csr_matrix, width: int) -> sparse.csr_matrix:
    """Add empty columns, which a LIBSVM file does not record."""
    shape = (matrix.shape[0], max(width, matrix.shape[1]))
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape=shape)
