"""From any `X` to a finite matrix, which stays where it lives."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import (
    assert_all_finite,
)
from sklearn.utils.validation import validate_data

from robustkernel._base.arrays import Matrix, is_dask, is_dask_frame, is_tensor, map_rows, namespace
from robustkernel._base.tensors import as_float_tensor


def check_aligned(X: Any, **columns: Any) -> None:
    """Rows pair up by position, where pandas would pair them by their index."""
    for name, column in columns.items():
        ours, theirs = (getattr(each, "index", None) for each in (X, column))
        if not (isinstance(ours, pd.Index) and isinstance(theirs, pd.Index)) or ours.equals(theirs):
            continue
        if len(ours) == len(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
            raise ValueError(
                f"{name} has the index of X in another order. Pass {name}.loc[X.index] to pair "
                f"the rows by their index, or {name}.to_numpy() to pair them by position."
            )


def computed_together(X: Any, **named: Any) -> tuple[Any, ...]:
    """Return `X` and its labels, weights or groups, with any Dask columns among them gathered.

    After a merge or a shuffle, each computation of a Dask frame may order its rows differently.
    """
    check_aligned(X, **named)
    columns = named.values()
    if not any(hasattr(column, "dask") for column in columns):
        return X, *columns
    import dask

    parts = [X, *columns]
    lazy = [index for index, part in enumerate(parts) if hasattr(part, "dask")]
    for index, held in zip(lazy, dask.persist(*(parts[index] for index in lazy)), strict=True):
        parts[index] = held.compute() if index else held
    return tuple(parts)


def check_rows(estimator: BaseEstimator, X: Any, *, fitting: bool, gaps: bool = False) -> Matrix:
    """Return `X` as a matrix that is finite, or else NaN if it may have `gaps`.

    Tensors, Dask arrays and memory maps stay where they are.
    """
    if is_dask_frame(X):
        validate_data(estimator, X._meta, reset=fitting, skip_check_array=True)
        X = _as_floats(X)
        X = (X.persist() if fitting else X).to_dask_array(lengths=True)
        return _check_foreign(X, fitting, gaps)
    if is_tensor(X) or is_dask(X):
        X = _check_foreign(X, fitting, gaps)
        validate_data(estimator, np.empty((0, X.shape[1])), reset=fitting, skip_check_array=True)
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        # Finding out that there is nothing to convert would take a twentieth of a small fit.
        assert_all_finite(
            X, allow_nan=gaps, estimator_name=type(estimator).__name__, input_name="X"
        )
        return validate_data(estimator, X, reset=fitting, skip_check_array=True)
    try:
        finite = "allow-nan" if gaps else True
        X = validate_data(
            estimator, X, reset=fitting, accept_sparse="csr", ensure_all_finite=finite
        )
    except (TypeError, ValueError):
        _refuse_separate_views(X)
        _refuse_objects(estimator, X)
        raise
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers, not values of type {X.dtype}.")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _as_floats(frame: Any) -> Any:
    """Give a Dask frame one type, or Boolean and nullable columns would make objects of all."""
    dtypes = frame.dtypes if frame.ndim == 2 else {frame.name: frame.dtype}
    for name, dtype in dtypes.items():
        if dtype.kind in "mM" or dtype == "string":
            raise ValueError(f"X must hold numbers, but column {name!r} is of type {dtype}.")
    return frame.astype(
        "float32" if all(each == "float32" for _, each in dtypes.items()) else float
    )


def _refuse_separate_views(X: Any) -> None:
    parts = list(X.values()) if isinstance(X, Mapping) else X
    if isinstance(parts, list | tuple) and any(getattr(part, "ndim", 0) == 2 for part in parts):
        raise ValueError(
            f"X holds {len(parts)} separate matrices, but it must be one table. Join their columns "
            "with np.hstack or pd.concat(axis=1), and name each block in the `views` of an MKL "
            'class, as in views={"scan": slice(0, 6), "blood": slice(6, 9)}. For kernel matrices, '
            'pass np.stack(matrices, axis=-1) with kernels="precomputed".'
        ) from None


def _refuse_objects(estimator: BaseEstimator, X: Any) -> None:
    """Explain to the user of a callable kernel that strings, graphs and the like are not rows."""
    given = getattr(estimator, "kernel", getattr(estimator, "kernels", None))
    kinds = given if isinstance(given, list | tuple) else [given]
    if sparse.issparse(X) or not any(callable(getattr(kind, "kind", kind)) for kind in kinds):
        return
    cells = np.asarray(X, dtype=object)
    if not all(isinstance(cell, numbers.Number | np.bool_) for cell in cells.flat):
        raise ValueError(
            "A callable kernel is given rows of numbers, but X holds other objects. For strings, "
            'graphs and the like, use a "precomputed" kernel: fit on kernel(train, train), and '
            "predict on kernel(new, train)."
        ) from None


def _check_foreign(X: Matrix, fitting: bool, gaps: bool) -> Matrix:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array of rows by features; got {X.ndim} dimensions.")
    if is_tensor(X):
        return _require_finite(as_float_tensor(X), gaps)
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    X = X.rechunk({1: -1})
    if not fitting:
        return X.map_blocks(_require_finite, gaps, meta=np.empty((0, 0), X.dtype))
    X = X.persist()  # a fit reads the rows several times
    map_rows(lambda rows: _require_finite(rows, gaps).shape, X)
    return X


def _require_finite(X: Matrix, gaps: bool) -> Matrix:
    values = X.data if sparse.issparse(X) else X
    if namespace(X).isinf(values).any() if gaps else not namespace(X).isfinite(values).all():
        raise ValueError("Input X contains NaN or infinity. Impute or drop those values first.")
    return X
