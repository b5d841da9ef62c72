"""Training and held-out rows, from whatever the user gave as `cv`."""

import numbers
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from robustkernel._base.arrays import is_tensor, to_numpy
from robustkernel._solvers.problems import Responses

_STRATIFIED_GROUPS = 2000  # more are slow to stratify, and random folds of them are even enough


@dataclass(frozen=True, eq=False)
class Folds:
    """Row positions of each split's training and held-out rows, and each row's group, if any."""

    splits: list[tuple[np.ndarray, np.ndarray]]
    n_rows: int
    groups: np.ndarray | None = None  # numbers from zero

    @cached_property
    def times_held_out(self) -> np.ndarray:
        """How many splits hold out each row, or NaN for none."""
        counts = np.zeros(self.n_rows, np.float32)
        for _, test in self.splits:
            counts[test] += 1
        return np.where(counts > 0, counts, np.nan)

    @property
    def tests(self) -> list[np.ndarray]:
        return [test for _, test in self.splits]

    @property
    def parts(self) -> np.ndarray:
        """The last split that holds out each row, or -1."""
        parts = np.full(self.n_rows, -1)
        for split, test in enumerate(self.tests):
            parts[test] = split
        return parts

    def training_sets(self) -> np.ndarray:
        """Return how often each split trains on each row, and then a set of all rows."""
        counts = [np.bincount(train, minlength=self.n_rows) for train, _ in self.splits]
        return np.array([*(each.clip(max=255) for each in counts), np.ones(self.n_rows)], np.uint8)

    def take(self, rows: np.ndarray) -> "Folds":
        """Return the splits of these rows alone, numbered from zero."""
        renumbered = np.full(self.n_rows, -1)
        renumbered[rows] = np.arange(len(rows))
        splits = [(renumbered[train], renumbered[test]) for train, test in self.splits]
        return Folds([(train[train >= 0], test[test >= 0]) for train, test in splits], len(rows))


def is_fold_count(cv: Any) -> bool:
    return cv is None or isinstance(cv, numbers.Integral)


def make_folds(
    cv: Any,
    X: Any,
    responses: Responses,
    groups: Any = None,
    seed: int = 0,
    *,
    y: Any = None,
    original: np.ndarray | None = None,
) -> Folds:
    """An integer gives shuffled folds that share out each stratum and keep groups whole.

    It also keeps each row with the `original` that it copies. A splitter is shown `X` and `y`.
    """
    n_rows = len(responses.strata)
    numbered, groups = (
        numbered_groups(groups, n_rows),
        None if groups is None else np.asarray(to_numpy(groups)),
    )
    if is_fold_count(cv):
        original = np.arange(n_rows) if original is None else original
        fold = _assign(5 if cv is None else int(cv), responses, numbered, original, seed)
        masks = (fold == each for each in np.unique(fold))
        splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        return Folds(splits, n_rows, numbered)
    y = responses.strata if y is None else y
    rows = np.empty((n_rows, 0)) if hasattr(X, "dask") or is_tensor(X) else X
    pairs = check_cv(cv).split(rows, y, groups)
    splits = [(_positions(train, n_rows), _positions(test, n_rows)) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up by one fit; pass a list.")
    if not all(responses.weights[train].any() for train, _ in splits):
        raise ValueError("cv gave a split with no training rows of positive weight.")
    return Folds(splits, n_rows, numbered)


def numbered_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(to_numpy(groups))
    if groups.shape != (n_rows,):
        raise ValueError(f"groups has shape {groups.shape}; expected ({n_rows},).")
    # By first appearance, so that 9 and 10 give the same folds as "9" and "10".
    return pd.factorize(groups, use_na_sentinel=False)[0]


def _positions(rows: Any, n_rows: int) -> np.ndarray:
    return np.arange(n_rows)[np.asarray(rows)] if len(rows) else np.empty(0, int)


def _assign(
    count: int, responses: Responses, groups: np.ndarray | None, original: np.ndarray, seed: int
) -> np.ndarray:
    """Return each row's fold. There are fewer than `count` if the rows or groups are too few."""
    if count < 2:
        raise ValueError(f"cv must be at least 2, or a splitter; got {count}.")
    rows, kinds = np.arange(len(original)), (StratifiedKFold, KFold)
    if groups is None:
        # Copies and rows of weight zero are left out, so the others fall as if they were not there.
        rows = np.flatnonzero((responses.weights > 0) & (original == rows))
        n_units = len(rows)
    else:
        groups, kinds = _joined(groups, original), (StratifiedGroupKFold, GroupKFold)
        if (n_units := len(np.unique(groups))) < 2:
            raise ValueError("groups has only one group; holding rows out needs at least two.")
    count, strata = min(count, n_units), responses.strata[rows]
    fold = np.arange(len(original)) % count
    if count < 2:
        return fold
    stratify = np.bincount(strata).max() >= count and (
        groups is None or n_units <= _STRATIFIED_GROUPS
    )
    splitter = kinds[0 if stratify else 1](count, shuffle=True, random_state=seed % 2**32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for index, (_, test) in enumerate(splitter.split(rows, strata, groups)):
            fold[rows[test]] = index
    return fold[original] if groups is None else fold


def _joined(groups: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Join the groups that share a copy, unless that would chain most of the rows together."""
    shape = (groups.max() + 1,) * 2
    links = sparse.coo_array((np.ones(len(groups)), (groups, groups[original])), shape)
    joined = connected_components(links, directed=False)[1][groups]
    largest = max(np.bincount(groups).max(), len(groups) / 2)
    return joined if np.bincount(joined).max() <= largest else groups
