"""Checks of what users pass to `fit`, with errors that name the cause."""

import numbers
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import (
    assert_all_finite,
    check_array,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from robustkernel._base.arrays import Matrix, is_dask, is_tensor, map_rows, namespace, to_numpy
from robustkernel._base.memory import parse_size
from robustkernel._base.tensors import as_float_tensor
from robustkernel._estimators.caller import warn_caller
from robustkernel._solvers.problems import Labels, Options


def check_positive(value: Any, name: str) -> float:
    check_scalar(value, name, numbers.Real)
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value}.")
    return float(value)


def check_options(estimator: Any) -> Options:
    """Check the parameters that all estimators share, and start the clock."""
    rank, seed, max_time = estimator.rank, estimator.random_state, estimator.max_time
    counts = isinstance(rank, numbers.Integral) and not isinstance(rank, bool) and int(rank) > 0
    if not (counts or rank is None or (isinstance(rank, str) and rank == "auto")):
        raise ValueError(f'rank must be "auto", None or a positive integer; got {rank!r}.')
    if not isinstance(seed, numbers.Integral):
        seed = check_random_state(seed).randint(2**31 - 1)
    if max_time is not None:
        check_scalar(max_time, "max_time", numbers.Real, min_val=0)
    return Options(
        rank=int(rank) if counts else rank,
        tol=check_positive(estimator.tol, "tol"),
        max_iter=int(check_scalar(estimator.max_iter, "max_iter", numbers.Integral, min_val=1)),
        deadline=None if max_time is None else time.monotonic() + max_time,
        max_memory=parse_size(estimator.max_memory),
        seed=int(check_scalar(seed, "random_state", numbers.Integral, min_val=0)),
    )


def is_dask_frame(X: Any) -> bool:
    return hasattr(X, "to_dask_array")


def computed_together(X: Any, *columns: Any) -> tuple[Any, ...]:
    """Return `X` and its labels, weights or groups, with any Dask columns among them gathered.

    After a merge or a shuffle, each computation of a Dask frame may order its rows differently.
    """
    if not any(hasattr(column, "dask") for column in columns):
        return X, *columns
    import dask

    parts = [X, *columns]
    lazy = [index for index, part in enumerate(parts) if hasattr(part, "dask")]
    for index, held in zip(lazy, dask.persist(*(parts[index] for index in lazy)), strict=True):
        parts[index] = held.compute() if index else held
    return tuple(parts)


def check_rows(estimator: BaseEstimator, X: Any, *, fitting: bool) -> Matrix:
    """Return `X` as a finite matrix. Tensors, Dask arrays and memory maps stay where they are."""
    if is_dask_frame(X):
        validate_data(estimator, X._meta, reset=fitting, skip_check_array=True)
        X = _as_floats(X)
        return _check_foreign((X.persist() if fitting else X).to_dask_array(lengths=True), fitting)
    if is_tensor(X) or is_dask(X):
        X = _check_foreign(X, fitting)
        validate_data(estimator, np.empty((0, X.shape[1])), reset=fitting, skip_check_array=True)
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        # Finding out that there is nothing to convert would take a twentieth of a small fit.
        assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")
        return validate_data(estimator, X, reset=fitting, skip_check_array=True)
    try:
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr")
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


def _check_foreign(X: Matrix, fitting: bool) -> Matrix:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array of rows by features; got {X.ndim} dimensions.")
    if is_tensor(X):
        return _require_finite(as_float_tensor(X))
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    X = X.rechunk({1: -1})
    if not fitting:
        return X.map_blocks(_require_finite, meta=np.empty((0, 0), X.dtype))
    X = X.persist()  # a fit reads the rows several times
    map_rows(lambda rows: _require_finite(rows).shape, X)
    return X


def _require_finite(X: Matrix) -> Matrix:
    values = X.data if sparse.issparse(X) else X
    if not namespace(X).isfinite(values).all():
        raise ValueError("Input X contains NaN or infinity. Impute or drop those values first.")
    return X


def check_labels(
    y: Any, sample_weight: Any, class_weight: Any, n_rows: int
) -> tuple[np.ndarray, Labels]:
    """Return the classes in order, and each row's class and weight."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    y = _label_array(to_numpy(y))
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows but {len(y)} labels."
        )
    classes = np.unique(y)
    codes = np.searchsorted(classes, y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two.")
    weights = _check_weights(sample_weight, n_rows)
    labels = Labels(codes, len(classes), weights, _check_class_weight(class_weight, classes))
    if np.count_nonzero(np.bincount(codes, labels.costs())) < 2:
        raise ValueError("The weights leave only one class, or none; a classifier needs two.")
    _warn_of_unlabelled(classes, codes, weights)
    return classes, labels


def _warn_of_unlabelled(classes: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
    counted = classes.dtype.kind in "if" and len(classes) > 2 and classes[0] == -1
    if counted and (count := np.count_nonzero(weights[codes == 0])):
        warn_caller(
            f'The label -1, on {count:,} rows, is taken as a class and not as "unlabelled". '
            "If those rows have no label, leave them out of the fit.",
        )


def _label_array(y: Any) -> np.ndarray:
    if getattr(getattr(y, "dtype", None), "na_value", None) is not None:
        y = np.asarray(y, dtype=object)  # or pandas' nullable integers would turn into floats
    if isinstance(y, list | tuple) and np.asarray(y).dtype.kind == "U":
        _untangled(np.asarray(y, dtype=object).ravel())  # or NumPy would make a class of "nan"
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind not in "biuU":
        y = column_or_1d(y, warn=True)
    if y.dtype == object:
        y = _untangled(y)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        row = np.flatnonzero(~np.isfinite(y))[0]
        raise ValueError(f"Input y contains NaN or infinity, first in row {row}.")
    if y.dtype.kind not in "biuUO":
        check_classification_targets(y)
    return y


def _untangled(y: np.ndarray) -> np.ndarray:
    """Return labels held as objects as text or as numbers, whichever all of them are."""
    kinds = set(map(type, y))
    if all(issubclass(kind, str) for kind in kinds):
        return y
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return np.array(y.tolist())
    names = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise ValueError(
        f"Unknown label type: y holds {names}. Labels must be all text or all numbers, "
        "with none missing (NaN or None)."
    )


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        to_numpy(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"sample_weight must not be negative; row {row} has {weights[row]}.")
    if weights.max() == 0:
        raise ValueError("Every sample_weight is zero; at least one must be non-zero.")
    return weights


def _check_class_weight(class_weight: Any, classes: np.ndarray) -> np.ndarray | str | None:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict; got {class_weight!r}.')
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    return factors
