"""Encoders for features without names: LIBSVM's sparse rows, and kernel stacks."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._io.encoding.mode import Scaling
from robustkernel._io.messages import InputError, listed
from robustkernel._io.table import Table, widen
from robustkernel._kernels.columns import measure_columns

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
            offsets, spread = None, abs(columns.tame_range).max(axis=0)
        else:
            varies = np.ptp(columns.tame_range, axis=0) > 0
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
