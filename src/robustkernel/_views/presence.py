"""Which views each row has: found, checked and reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import chi2_contingency

from robustkernel._base.arrays import Matrix, is_dask_frame, like, map_rows, to_numpy
from robustkernel._base.caller import warn_caller
from robustkernel._base.weights import as_counts
from robustkernel._kernels.absence import has_gaps
from robustkernel._kernels.views import WHOLE_TABLE, resolve_views

_SIGNIFICANCE = 0.01  # for all the views together


@dataclass(frozen=True, eq=False)
class Presence:
    """Maps a block of rows to a (rows, views) mask. `views` has their columns, unless they are
    the kernels of a stack."""

    views: Mapping[str, np.ndarray] | None = None
    column_names: Sequence[str] | None = None

    def __call__(self, X: Matrix, numbers: np.ndarray | None = None) -> np.ndarray:
        """Raise at a NaN that is not part of an absent view. Messages use the rows' `numbers`."""
        if self.views is None:
            return ~np.isnan(X).all(axis=1)
        if not has_gaps(X):
            return np.ones((X.shape[0], len(self.views)), bool)
        gaps, values = _gaps_and_values(X)
        members = np.zeros((X.shape[1], len(self.views)), np.float32)
        for own, columns in zip(members.T, self.views.values(), strict=True):
            own[columns] = 1
        touched = gaps @ members > 0
        absent = touched & (values @ members == 0)
        # A view that overlaps an absent one cannot be used either.
        for row, view in np.argwhere(touched & ~absent):
            own = gaps[[row]].nonzero()[1]
            stray = own[(members[own, view] > 0) & ~members[own][:, absent[row]].any(axis=1)]
            if len(stray):
                raise self._refusal(view, stray[0], row if numbers is None else numbers[row])
        return ~touched

    def of(self, X: Matrix) -> np.ndarray:
        """Return the mask of all rows, wherever they live."""
        return np.concat(map_rows(self, X, np.arange(X.shape[0])))

    def _refusal(self, view: int, column: int, row: int) -> ValueError:
        name, names = list(self.views or ())[view], self.column_names
        place = f"column {int(column) if names is None else str(names[column])!r}"
        place += "" if name == WHOLE_TABLE else f" of view {name!r}"
        return ValueError(
            f"Input X, {place}, contains NaN or infinity, first in row {row}. Impute or drop those "
            "values. A view is absent from a row only if all of its columns are NaN."
        )


def _gaps_and_values(X: Matrix) -> tuple[Matrix, Matrix]:
    """A sparse row need not store NaN in every column of a view, if it stores nothing else."""
    if not sparse.issparse(X):
        gaps = to_numpy(X != X)
        return gaps, ~gaps
    layout = X.indices, X.indptr
    gaps, values = np.isnan(X.data), abs(X.data) > 0
    return sparse.csr_array((gaps, *layout), X.shape), sparse.csr_array((values, *layout), X.shape)


def with_absent_views(X: Any, views: Any, names: np.ndarray | None) -> Any:
    """Give a frame that lacks whole views the training columns, with NaN in those."""
    if views is None or names is None or not hasattr(X, "columns"):
        return X
    given = set(X.columns)
    if not given < set(names):
        return X
    lacking = np.array([name not in given for name in names])
    columns = resolve_views(views, len(names), list(names)).values()
    absent = [name for own in columns if lacking[own].all() for name in names[own]]
    if set(absent) != set(names[lacking]):
        return X
    if isinstance(X, pd.DataFrame):
        return X.reindex(columns=names)
    add = X.assign if is_dask_frame(X) else X.with_columns
    return add(**dict.fromkeys(absent, np.nan))[list(names)]


def check_training_presence(present: np.ndarray, views: Sequence[str], labels: Any) -> None:
    """Refuse rows that have no view, and warn of views whose absence depends on the target.

    `labels` have `weights`, and `codes` that sort the rows into a few kinds.
    """
    if len(bare := np.flatnonzero(~present.any(axis=1) & (labels.weights > 0))):
        raise ValueError(
            f"Input X contains NaN in every view of {len(bare):,} of its rows, first in row "
            f"{bare[0]}. A row needs at least one view: leave those out."
        )
    counts, tested = as_counts(labels.weights), np.flatnonzero(~present.all(axis=0))
    for view in tested.tolist():
        sides = present[:, view], ~present[:, view]
        table = np.array([np.bincount(labels.codes, counts * side) for side in sides])
        table = table[:, table.any(axis=0)]
        if not table.any(axis=1).all():
            continue
        if chi2_contingency(table, lambda_="log-likelihood").pvalue < _SIGNIFICANCE / len(tested):
            shares = table[1] / table.sum(axis=0)
            warn_caller(
                f"Whether a row has the view {views[view]!r} predicts its label: it is absent from "
                f"{shares.max():.0%} of one class and {shares.min():.0%} of another. The model and "
                "its scores may rest on how the samples were collected."
            )


def rows_at(X: Matrix, rows: np.ndarray) -> Matrix:
    return X if len(rows) == X.shape[0] else X[like(rows, X)]
