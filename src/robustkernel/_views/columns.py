"""Columns that do not hold finite numbers: refused in a view, and ignored outside all views."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from robustkernel._base.arrays import is_dask_frame
from robustkernel._kernels.views import resolve_views

Checked = TypeVar("Checked")


def validate_by_view(validate: Callable[[Any], Checked], X: Any, views: Any) -> Checked:
    """Return `validate(X)`, with zeros in any column outside the views that could fail it."""
    if is_dask_frame(X):  # its faults would show only once it is computed
        unused = _unused(views, X.columns)
        return validate(X.map_partitions(_blanked, unused) if unused else X)
    try:
        return validate(X)
    except (TypeError, ValueError) as error:
        if hasattr(X, "with_columns") and (unused := _unused(views, X.columns)):  # polars
            return validate(X.with_columns(**{X.columns[column]: 0.0 for column in unused}))
        if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2:
            raise
        table = pd.DataFrame(X)
        faults = [_fault(column) for _, column in table.items()]
        # scikit-learn's convention is a TypeError for an array of other objects.
        if not any(faults) or (
            views is None and isinstance(X, np.ndarray) and isinstance(error, TypeError)
        ):
            raise
    for view, columns in _resolved(views, table.columns).items():
        absent = table.iloc[:, columns].isna().all(axis=1).to_numpy()
        for column in columns:
            if faults[column] and (fault := _fault(table.iloc[:, column], absent)):
                place = f"column {table.columns[column]!r}"
                place += "" if views is None else f" of view {view!r}"
                raise ValueError(f"Input X, {place}, contains {fault}.")
    table = _blanked(table, _unused(views, table.columns))
    return validate(table if isinstance(X, pd.DataFrame) else table.to_numpy())


def _resolved(views: Any, columns: Sequence[Any]) -> dict[str, np.ndarray]:
    return resolve_views(views, len(columns), [str(name) for name in columns])


def _unused(views: Any, columns: Sequence[Any]) -> list[int]:
    used = np.concat(list(_resolved(views, columns).values()))
    return np.setdiff1d(np.arange(len(columns)), used).tolist()


def _blanked(table: pd.DataFrame, columns: list[int]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for column in columns:
        table.isetitem(column, np.zeros(len(table)))
    return table


def _fault(column: pd.Series, absent: np.ndarray | bool = False) -> str | None:
    remedy = "Encode it as numbers, or leave it out of the views"
    if column.dtype.kind in "mM":
        return f"values of type {column.dtype}. {remedy}"
    cells = column if column.dtype.kind in "biuf" else column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce")
    bad = numbers.isna().to_numpy() | numbers.isin([np.inf, -np.inf]).to_numpy()
    if not (bad := bad & np.logical_not(absent)).any():
        return None
    row = int(bad.argmax())
    if isinstance(value := column.iloc[row], str):
        return f"text ({value!r} in row {row}). {remedy}"
    if not (isinstance(value, float | np.floating) or pd.isna(value) is True):
        return f"values of type {type(value).__name__}, first in row {row}. {remedy}"
    return f"NaN or infinity, first in row {row}. Impute or drop those values"
