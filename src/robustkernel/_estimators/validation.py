"""Checks of parameters, labels and weights, with errors that name the cause."""

import numbers
import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import (
    check_array,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from robustkernel._base.arrays import to_numpy
from robustkernel._base.caller import warn_caller
from robustkernel._base.memory import parse_size
from robustkernel._classification.labels import Labels
from robustkernel._regression.amounts import Amounts
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Stopping
from robustkernel.losses import RCH, Loss, Pinball, _resolve


def check_positive(value: Any, name: str) -> float:
    check_scalar(value, name, numbers.Real)
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value}.")
    return float(value)


def check_confidence(confidence: Any) -> None:
    check_scalar(confidence, "confidence", numbers.Real)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.9; got {confidence}.")


def check_request(estimator: Any) -> Request:
    """Check the parameters that all estimators share, and start the clock."""
    rank, seed, max_time = estimator.rank, estimator.random_state, estimator.max_time
    counts = isinstance(rank, numbers.Integral) and not isinstance(rank, bool) and int(rank) > 0
    if not (counts or rank is None or (isinstance(rank, str) and rank == "auto")):
        raise ValueError(f'rank must be "auto", None or a positive integer; got {rank!r}.')
    if not isinstance(seed, numbers.Integral):
        seed = check_random_state(seed).randint(2**31 - 1)
    if max_time is not None:
        check_scalar(max_time, "max_time", numbers.Real, min_val=0)
    stopping = Stopping(
        tol=check_positive(estimator.tol, "tol"),
        max_iter=int(check_scalar(estimator.max_iter, "max_iter", numbers.Integral, min_val=1)),
        deadline=None if max_time is None else time.monotonic() + max_time,
    )
    return Request(
        rank=int(rank) if counts else rank,
        max_memory=parse_size(estimator.max_memory),
        seed=int(check_scalar(seed, "random_state", numbers.Integral, min_val=0)),
        stopping=stopping,
    )


def check_labels(
    y: Any, sample_weight: Any, class_weight: Any, n_rows: int
) -> tuple[np.ndarray, Labels]:
    """Return the classes in order, and each row's class and weight."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    y = label_array(to_numpy(y))
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows but {len(y)} labels."
        )
    classes = np.unique(y)
    codes = np.searchsorted(classes, y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}; a classifier needs two.")
    weights = _check_weights(sample_weight, n_rows)
    costs = _check_class_weight(class_weight, classes)
    labels = replace(Labels.of(codes, len(classes), weights), class_weight=costs)
    if np.count_nonzero(labels.sizes * labels.class_costs(labels.sizes)) < 2:
        raise ValueError("The weights leave only one class, or none; a classifier needs two.")
    _warn_of_unlabelled(classes, codes, weights)
    return classes, labels


def accuracy(y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
    from sklearn.metrics import accuracy_score

    if len(predicted) and isinstance(predicted[0], pd.Interval):  # which scikit-learn refuses
        y, predicted = np.ravel(y) == predicted, np.ones(len(predicted), bool)
    return accuracy_score(y, predicted, sample_weight=sample_weight)


def check_amounts(y: Any, sample_weight: Any, n_rows: int) -> Amounts:
    if y is None:
        raise ValueError("This regressor requires y to be passed, but the target y is None.")
    values = amount_array(y, "y")
    if len(values) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows, {len(values)} targets."
        )
    if (gaps := np.isnan(values)).any():
        raise ValueError(
            f"Input y contains NaN, first in row {gaps.argmax()}. Leave out the rows without a "
            "target, as TableRegressor does."
        )
    weights = _check_weights(sample_weight, n_rows)
    if np.ptp(counted := values[weights > 0]) == 0:
        found = (
            "only 1 sample" if len(counted) == 1 else f"the constant {counted[0]:g} in every row"
        )
        raise ValueError(f"y has {found}, so there is nothing to predict. Is it the target?")
    return Amounts.of(values, weights)


def amount_array(given: Any, name: str) -> np.ndarray:
    """Return numbers, with NaN for a gap. Text and infinities are errors that name their row."""
    cells = pd.Series(column_or_1d(np.asarray(to_numpy(given)), warn=True))
    values = pd.to_numeric(cells, errors="coerce") if cells.dtype.kind not in "biuf" else cells
    values = values.to_numpy(float, na_value=np.nan)
    if cells.dtype.kind in "mM":
        raise ValueError(f"{name} holds times. Turn them into numbers, such as days.")
    if (faults := np.isinf(values) | (np.isnan(values) & cells.notna().to_numpy())).any():
        row = int(faults.argmax())
        cause = "infinity" if np.isinf(values[row]) else f"{cells[row]!r}, which is no number,"
        raise ValueError(f"Input {name} contains {cause} in row {row}. An amount must be finite.")
    return values


def r_squared(y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
    from sklearn.metrics import r2_score

    return float(r2_score(y, predicted, sample_weight=sample_weight))


def symmetric(loss: Any) -> Loss:
    """Return the loss on residuals that a name or an object stands for."""
    named = {"rch": RCH(tau=1.0), "absolute": Pinball(1.0)}
    loss = _resolve(named.get(loss, loss) if isinstance(loss, str) else loss)
    if not loss.tau:
        raise ValueError(
            f"{loss!r} ignores predictions that are too high, since its tau is 0. For an amount, "
            'use "rch", "least_squares", "absolute", or an object such as RCH(sigma=2, tau=1).'
        )
    return loss


def check_trusted(trusted: Any, n_rows: int) -> np.ndarray:
    if trusted is None:
        return np.zeros(n_rows, dtype=bool)
    mask = np.asarray(to_numpy(trusted))
    if mask.shape != (n_rows,) or mask.dtype != bool:
        raise ValueError(
            f"trusted must be True or False for each of the {n_rows} rows; got {mask.dtype} of "
            f"shape {mask.shape}."
        )
    return mask


def _warn_of_unlabelled(classes: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> None:
    counted = classes.dtype.kind in "if" and len(classes) > 2 and classes[0] == -1
    if counted and (count := np.count_nonzero(weights[codes == 0])):
        warn_caller(
            f'The label -1, on {count:,} rows, is taken as a class and not as "unlabelled". '
            "If those rows have no label, leave them out of the fit.",
        )


def label_array(y: Any) -> np.ndarray:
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
    """Return labels held as objects as text, intervals or numbers, whichever all of them are."""
    kinds = set(map(type, y))
    if kinds == {pd.Interval} or all(issubclass(kind, str) for kind in kinds):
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
