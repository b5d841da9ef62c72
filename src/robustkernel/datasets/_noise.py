"""Corrupt labels or features, and say which rows changed. Inputs are never modified."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.preprocessing import scale as standardise
from sklearn.svm import SVC
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from robustkernel.datasets._generators import Seed


def flip_labels(
    y: ArrayLike, rate: float | Mapping[Any, float], *, random_state: Seed = 0
) -> tuple[NDArray, NDArray]:
    """Give a share of the rows another class, drawn evenly from the other classes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    rate : float, or dict of class to float
        The share of all rows to flip, or of each class named. Counts are exact, up to rounding.
    random_state : int, RandomState or None

    Returns
    -------
    noisy : ndarray of shape (n_samples,)
    flipped : ndarray
        Positions of the changed rows, ascending.
    """
    classes, codes = _encode(y)
    random = check_random_state(random_state)
    if not isinstance(rate, Mapping):
        return _flip(classes, codes, _choose(np.arange(len(codes)), rate, random), random)
    known = classes.tolist()
    if unknown := [label for label in rate if label not in known]:
        raise ValueError(f"rate names {unknown}, but the classes of y are {known}.")
    chosen = [
        _choose(np.flatnonzero(codes == code), rate.get(label, 0.0), random)
        for code, label in enumerate(known)
    ]
    return _flip(classes, codes, np.sort(np.concatenate(chosen)), random)


def flip_far_labels(
    X: ArrayLike,
    y: ArrayLike,
    rate: float,
    *,
    among: float = 0.3,
    margins: ArrayLike | None = None,
    random_state: Seed = 0,
) -> tuple[NDArray, NDArray]:
    """Flip labels far from the boundary, where they cost an unbounded loss the most.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    rate : float
        The share of all rows to flip.
    among : float
        They are drawn from this share of all rows, the deepest inside their class. With
        `among=rate` whole regions change class, which no method can tell from the truth.
    margins : array-like of shape (n_samples,), optional
        How deep each row lies. By default, its margin under an RBF `SVC` on standardised `X`.
    random_state : int, RandomState or None

    Returns
    -------
    noisy : ndarray of shape (n_samples,)
    flipped : ndarray
        Positions of the changed rows, ascending.
    """
    classes, codes = _encode(y)
    check_consistent_length(X, codes, margins)
    count, pool = _count(len(codes), rate), _count(len(codes), among, "among")
    if among < rate:
        raise ValueError(f"Cannot flip rate={rate} of the rows among={among} of them: raise among.")
    depth = _svc_margins(X, codes) if margins is None else column_or_1d(margins, dtype=float)
    random = check_random_state(random_state)
    deepest = np.argsort(-depth, kind="stable")[:pool]
    return _flip(classes, codes, np.sort(random.permutation(deepest)[:count]), random)


def swap_amounts(y: ArrayLike, rate: float, *, random_state: Seed = 0) -> tuple[NDArray, NDArray]:
    """Give a share of the rows the amount of another of them, as mixed-up records have.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
    rate : float
        The share of rows that take part.
    random_state : int, RandomState or None

    Returns
    -------
    noisy : ndarray of shape (n_samples,)
    swapped : ndarray
        Positions of the changed rows, ascending. A row that got an equal amount is not among them.
    """
    given = column_or_1d(y, dtype=float)
    rows = check_random_state(random_state).permutation(len(given))[: _count(len(given), rate)]
    noisy = given.copy()
    noisy[rows] = given[np.roll(rows, 1)]
    return noisy, np.flatnonzero(noisy != given)


def add_outliers(
    X: ArrayLike, rate: float, *, scale: float = 10.0, random_state: Seed = 0
) -> tuple[NDArray, NDArray]:
    """Throw a share of the rows far off, by adding Gaussian noise to all their features.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    rate : float
        The share of rows to move.
    scale : float
        The noise's standard deviation, in standard deviations of each column.
    random_state : int, RandomState or None

    Returns
    -------
    noisy : ndarray of shape (n_samples, n_features)
    moved : ndarray
        Positions of the changed rows, ascending.
    """
    noisy = check_array(X, dtype=[np.float64, np.float32], copy=True)
    if not 0 < scale < np.inf:
        raise ValueError(f"scale must be positive and finite, not {scale!r}.")
    random = check_random_state(random_state)
    moved = _choose(np.arange(len(noisy)), rate, random)
    noisy[moved] += scale * noisy.std(axis=0) * random.standard_normal(noisy[moved].shape)
    return noisy, moved


def _encode(y: ArrayLike) -> tuple[NDArray, NDArray]:
    check_classification_targets(y)
    classes, codes = np.unique(column_or_1d(y), return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has fewer than two classes, so there is nothing to flip a label to.")
    return classes, codes


def _count(n_rows: int, share: float, name: str = "rate") -> int:
    if not (isinstance(share, Real) and 0 <= share <= 1):
        raise ValueError(f"{name} must be a share from 0 to 1 (20% is 0.2), not {share!r}.")
    return round(share * n_rows)


def _choose(rows: NDArray, rate: float, random: np.random.RandomState) -> NDArray:
    return np.sort(random.permutation(rows)[: _count(len(rows), rate)])


def _flip(
    classes: NDArray, codes: NDArray, rows: NDArray, random: np.random.RandomState
) -> tuple[NDArray, NDArray]:
    noisy = codes.copy()
    noisy[rows] += random.randint(1, len(classes), size=len(rows))
    return classes[noisy % len(classes)], rows


def _svc_margins(X: ArrayLike, codes: NDArray) -> NDArray:
    X = standardise(X, with_mean=not issparse(X))
    scores = SVC().fit(X, codes).decision_function(X)
    if scores.ndim == 1:
        return np.where(codes == 1, scores, -scores)
    return scores[np.arange(len(codes)), codes]
