"""Features without names: LIBSVM's sparse rows, and kernels from any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._kernels.columns import measure_columns
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.scaling import Scaling
from robustkernel._tables.messages import InputError, counted, listed, log, option, quoted
from robustkernel._tables.table import Table, widen
from robustkernel._tables.views import restrict

# Above this share of non-zero values, a dense matrix is faster and hardly larger.
_DENSE_ENOUGH = 0.25
# With fewer rows, how often each index occurs is chance.
_ENOUGH_ROWS = 20


@dataclass(frozen=True, eq=False)
class SparseEncoder:
    """Keep the `indices` that training rows used, as `(value - offset) * factor`.

    Mostly filled data is standardised. Sparse data stays sparse (`offsets` is None) and is scaled
    to at most 1, since dividing by a tiny spread would let rare features rule the distances.
    `shares` is the share of the training rows that have each index.
    """

    indices: NDArray
    offsets: NDArray | None
    factors: NDArray
    shares: NDArray | None = None

    @classmethod
    def fit(cls, table: Table, scaling: Scaling = Scaling.STANDARD) -> Self:
        indices = np.unique(table.matrix.indices)
        if not len(indices):
            raise InputError(f"{table.source} has labels but no index:value pairs.")
        X = _keep_columns(table.matrix, indices)
        shares = np.bincount(X.indices[X.data != 0], minlength=len(indices)) / X.shape[0]
        if scaling is Scaling.NONE:
            return cls(indices, None, np.ones(len(indices)), shares)
        centre = scaling is Scaling.STANDARD
        columns = measure_columns(X, np.ones(X.shape[0]))
        if X.nnz < _DENSE_ENOUGH * X.shape[0] * X.shape[1]:
            offsets, spread = None, abs(columns.inlier_range).max(axis=0)
        else:
            varies = np.ptp(columns.inlier_range, axis=0) > 0
            offsets, spread = columns.moments.mean * centre, columns.moments.variance**0.5 * varies
        return cls(indices, offsets, np.divide(1, spread, out=spread, where=spread > 0), shares)

    def likely_shift(self, matrix: sparse.csr_matrix) -> int:
        """1 or -1 if new rows seem to need it added to their indices, and otherwise 0.

        A LIBSVM file does not say whether it counts from 0 or from 1.
        """
        rows = matrix.shape[0]
        used, counts = np.unique(matrix.indices[matrix.data != 0], return_counts=True)
        if not len(used):
            return 0
        # A file that has the index 0 counts from 0.
        for shift in [1] * bool(self.indices[0]) + [-1] * bool(used[0]):
            outside = self.indices[0] - 1 if shift == 1 else self.indices[-1] + 1
            overhangs = counts[used == outside].sum() >= min(3, rows)
            if overhangs and np.isin(used + shift, self.indices).all():
                return shift
            if self.shares is not None and rows >= _ENOUGH_ROWS:
                misfit = partial(_misfit, self.indices, self.shares, counts / rows)
                if 2 * misfit(used + shift) < misfit(used):
                    return shift
        return 0

    def transform(self, table: Table) -> Any:
        if not sparse.issparse(table.matrix):
            raise InputError(f"The model was fitted on a LIBSVM file; {table.source} is not one.")
        X = _keep_columns(table.matrix, self.indices)
        if self.offsets is not None:
            return (X.toarray() - self.offsets) * self.factors
        X.data *= self.factors[X.indices]
        return X


def matrix_table(X: Any, encoder: object) -> Table:
    """New rows from Python, for a model that was fitted on a LIBSVM file or a kernel stack."""
    matrix = sparse.csr_matrix(X) if isinstance(encoder, SparseEncoder) else np.asarray(X)
    if isinstance(encoder, SparseEncoder) and (shift := encoder.likely_shift(matrix)):
        raise InputError(
            f"The columns of X seem to lie one to the {'left' if shift > 0 else 'right'} of "
            "the training file's indices. Column j must be index j, as "
            "load_svmlight_file(..., zero_based=True) reads a file that counts the same way."
        )
    return Table("X", {}, np.arange(matrix.shape[0]), matrix)


def _misfit(indices: NDArray, shares: NDArray, new_shares: NDArray, new_indices: NDArray) -> float:
    """The squared distance between how often training rows and new rows have each index."""
    _, slots = np.unique(np.append(indices, new_indices), return_inverse=True)
    return float(np.square(np.bincount(slots, np.append(shares, -new_shares))).sum())


def _keep_columns(matrix: sparse.csr_matrix, indices: NDArray) -> sparse.csr_matrix:
    """`matrix[:, indices]`, at a cost that does not grow with the largest index."""
    entries = matrix.tocoo()
    columns = np.searchsorted(indices, entries.col).clip(max=len(indices) - 1)
    known = indices[columns] == entries.col
    kept = entries.data[known].astype(float), (entries.row[known], columns[known])
    return sparse.csr_matrix(kept, shape=(matrix.shape[0], len(indices)))


@dataclass(frozen=True, eq=False)
class StackEncoder:
    """Of a kernel stack's `width` training rows, keep those at `labelled`.

    If the kernels came as tables, `columns` has for each the names of its `width` columns.
    """

    width: int
    labelled: NDArray
    kernel_names: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...] = ()

    def transform(self, table: Table) -> Any:
        if sparse.issparse(table.matrix):
            return self._from_libsvm(table)
        if table.matrix is None and self.columns:
            return np.stack([self._from_columns(table, own) for own in self.columns], axis=-1)
        if not table.is_stack or table.matrix.shape[1] != self.width:
            found = f"has shape {table.matrix.shape}" if table.is_stack else "is not one"
            raise InputError(
                f"The model needs a kernel stack of shape (rows, {self.width}, kernels), which "
                f"compares each row with the training rows; {table.source} {found}."
            )
        stack, names = table.matrix, table.kernel_names
        if names and self.kernel_names and names != self.kernel_names:
            if absent := [name for name in self.kernel_names if name not in names]:
                raise InputError(f"{table.source} lacks the model's kernels {listed(absent)}.")
            stack = stack[:, :, [names.index(name) for name in self.kernel_names]]
        is_whole = np.array_equal(self.labelled, np.arange(self.width))
        return stack if is_whole else stack[:, self.labelled]

    def _from_libsvm(self, table: Table) -> NDArray:
        matrix = table.matrix
        if np.count_nonzero(matrix.indices == 0) < len(table) or matrix.shape[1] > self.width + 1:
            raise InputError(
                f"The model needs a precomputed kernel, so each row of {table.source} must be "
                f"'LABEL 0:SERIAL 1:VALUE ... {self.width}:VALUE', with an index per training row."
            )
        return widen(matrix, self.width + 1)[:, self.labelled + 1].toarray()[:, :, None]

    def _from_columns(self, table: Table, all_names: tuple[str, ...]) -> NDArray:
        names = [all_names[position] for position in self.labelled]
        found = table.match(names)
        if absent := [name for name in names if name not in found]:
            raise InputError(
                f"The model needs a kernel with a column for each training row; {table.source} "
                f"lacks {listed(absent, 3)}."
            )
        kernel = np.column_stack([found[name].numbers() for name in names])
        if len(gaps := np.argwhere(np.isnan(kernel))):
            row, column = gaps[0]
            raise InputError(
                f"{found[names[column]].place(row)}: a kernel has no gaps. Fill it in."
            )
        return kernel


def libsvm_kernel(table: Table) -> StackEncoder | None:
    """The way to a stack, if the rows are `0:serial 1:k(x, x_1) 2:k(x, x_2) ...`.

    The serial is the row's own index among the others, so rows may be shuffled or a subset.
    """
    if not sparse.issparse(table.matrix) or (width := table.matrix.shape[1] - 1) < len(table):
        return None
    serials = table.matrix[:, :1].toarray().ravel()
    is_index = (serials >= 1) & (serials <= width) & (serials % 1 == 0)
    if not is_index.all() or len(np.unique(serials)) < len(serials):
        return None
    encoder = StackEncoder(width, serials.astype(np.intp) - 1, ())
    if width > len(table):
        # Features with a row number at index 0 would pass so far.
        square = encoder.transform(table)[:, :, 0]
        if not np.allclose(square, square.T, rtol=1e-3):
            return None
    log.info(f"Read {table.source} as a precomputed kernel, since index 0 numbers its rows.")
    return encoder


def table_kernels(
    table: Table, names: Sequence[str], files: Mapping[str, Sequence[str]], id: str | None
) -> StackEncoder:
    """The way to a stack from the columns `names`, with a kernel for each of the `files`."""
    first = next(iter(table.columns.values()))
    ids = table.columns[id] if id else None
    if ids is None and table.columns.keys() >= set(first.texts.values):
        # The row names, which R and pandas write first.
        ids = first
    names = [name for name in names if table.columns[name] is not ids]
    return _column_kernels(table, restrict(files, names) or {table.source: names}, ids)


def _column_kernels(
    table: Table, kernels: Mapping[str, Sequence[str]], ids: Column | None
) -> StackEncoder:
    """Match each kernel's columns with the rows by their `ids`, or else in order."""
    by_row, columns = ids.verbatim.texts.by_row().tolist() if ids else [], []
    for kernel, names in kernels.items():
        # A join puts `view:` before a name that several files have.
        by_id = {name.removeprefix(f"{kernel}:"): name for name in names}
        matches = len(by_id.keys() & by_row)
        if matches == len(table):
            columns.append(tuple(by_id[each] for each in by_row))
        elif len(names) == len(table) and not matches:
            columns.append(tuple(names))
        else:
            raise InputError(
                f"A precomputed kernel has a column for each row, but {quoted(kernel)} has "
                f"{counted(len(table), 'row')} and {counted(len(names), 'column')}, {matches:,} "
                f"of them named after a row. Name the ids with {option('id')} and other columns "
                f"with {option('drop')}, or save the kernel as .npy."
            )
    names = tuple(kernels) if len(kernels) > 1 else ()
    return StackEncoder(len(table), np.arange(len(table)), names, tuple(columns))


def as_stack(table: Table, encoder: StackEncoder) -> Table:
    return replace(table, matrix=encoder.transform(table), kernel_names=encoder.kernel_names)
