"""Training and held-out rows, from whatever the user gave as `cv`."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from robustkernel._base.arrays import is_tensor, to_numpy
from robustkernel._solvers.problems import Labels


@dataclass(frozen=True, eq=False)
class Folds:
    """Row positions of each split's training and held-out rows, and each row's group, if any."""

    splits: list[tuple[np.ndarray, np.ndarray]]
    n_rows: int
    groups: np.ndarray | None = None  # numbers from zero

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
    labels: Labels,
    groups: Any = None,
    seed: int = 0,
    *,
    y: Any = None,
    original: np.ndarray | None = None,
) -> Folds:
    """An integer gives shuffled, stratified folds that keep groups whole and allow rare classes.

    It also keeps each row with the `original` that it copies. A splitter is shown `X` and `y`.
    """
    n_rows, numbered = len(labels.codes), None
    if groups is not None:
        groups = np.asarray(to_numpy(groups))
        if groups.shape != (n_rows,):
            raise ValueError(f"groups has shape {groups.shape}; expected ({n_rows},).")
        numbered = np.unique(groups, return_inverse=True)[1]
    if is_fold_count(cv):
        original = np.arange(n_rows) if original is None else original
        count, rng = 5 if cv is None else int(cv), np.random.default_rng(seed)
        fold = _assign(count, labels, numbered, original, rng)
        masks = (fold == each for each in np.unique(fold))
        splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        return Folds(splits, n_rows, numbered)
    y = labels.codes if y is None else y
    rows = np.empty((n_rows, 0)) if hasattr(X, "dask") or is_tensor(X) else X
    pairs = check_cv(cv, y, classifier=True).split(rows, y, groups)
    splits = [(_positions(train, n_rows), _positions(test, n_rows)) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits. A generator is used up by one fit; pass a list.")
    if not all(labels.weights[train].any() for train, _ in splits):
        raise ValueError("cv gave a split with no training rows of positive weight.")
    return Folds(splits, n_rows, numbered)


def _positions(rows: Any, n_rows: int) -> np.ndarray:
    return np.arange(n_rows)[np.asarray(rows)] if len(rows) else np.empty(0, int)


def _assign(
    count: int,
    labels: Labels,
    groups: np.ndarray | None,
    original: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    if count < 2:
        raise ValueError(f"cv must be at least 2, or a splitter; got {count}.")
    if groups is not None:
        return _assign_groups(count, labels, _joined(groups, original), rng)
    # Copies and rows of weight zero are dealt last, so the others fall as if they were not there.
    dealt = (labels.weights > 0) & (original == np.arange(len(original)))
    used = rng.permutation(np.flatnonzero(dealt))
    by_class = used[np.argsort(labels.codes[used], kind="stable")]
    order = np.concat([by_class, np.flatnonzero(~dealt)])
    fold = np.empty(len(order), int)
    fold[order] = np.arange(len(order)) % min(count, len(used))
    return fold[original]


def _joined(groups: np.ndarray, original: np.ndarray) -> np.ndarray:
    """Join the groups that share a copy, unless that would chain most of the rows together."""
    shape = (groups.max() + 1,) * 2
    links = sparse.coo_array((np.ones(len(groups)), (groups, groups[original])), shape)
    joined = connected_components(links, directed=False)[1][groups]
    largest = max(np.bincount(groups).max(), len(groups) / 2)
    return joined if np.bincount(joined).max() <= largest else groups


def _assign_groups(
    count: int, labels: Labels, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each group, largest first, to the fold that has the least of the group's classes."""
    names, group = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        raise ValueError("groups has only one group; holding rows out needs at least two.")
    shares = np.zeros((len(names), labels.n_classes))
    np.add.at(shares, (group, labels.codes), 1 / np.bincount(labels.codes)[labels.codes])
    filled, fold = np.zeros((min(count, len(names)), labels.n_classes)), np.empty(len(names), int)
    shuffled = rng.permutation(len(names))
    for each in shuffled[np.argsort(-shares[shuffled].sum(axis=1), kind="stable")]:
        fold[each] = (filled @ shares[each] + 1e-12 * filled.sum(axis=1)).argmin()
        filled[fold[each]] += shares[each]
    return fold[group]
