"""A warp of each column that rises where the responses change, as boosted trees find them.

The trees only propose thresholds, and are then thrown away. Each split is judged on rows that its
tree did not see, so that splits on noise cancel out. See docs/mathematics/metric.md.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from robustkernel._kernels.warp import Warp
from robustkernel._solvers.metric import Examples
from robustkernel._solvers.stopping import Status, Stopping

_TREES, _RATE, _LEAVES, _LEAF_ROWS, _TREE_ROWS = 30, 0.3, 32, 20, 4000
_SKETCH = 4  # more outputs are mixed into this many, to choose a tree's splits
_BINS = 64  # of a column, within which the splits' gains are pooled
_POWER = 0.75


def stepped_warp(examples: Examples, seed: int, stopping: Stopping) -> tuple[Warp, Status]:
    """Return a staircase for each column, which is flat if the column tells nothing."""
    found = []
    for splits in _splits(examples, np.random.default_rng(seed)):
        found.append(splits)
        if stopping.out_of_time():
            break
    columns, thresholds, gains = map(np.concat, zip(*found, strict=True))
    stairs = [
        _staircase(values, thresholds[columns == at], gains[columns == at])
        for at, values in enumerate(examples.X.T)
    ]
    width = max(each.shape[1] for each in stairs)
    padded = [np.pad(each, ((0, 0), (0, width - each.shape[1])), "edge") for each in stairs]
    return Warp(*np.stack(padded, axis=1)), "converged" if len(found) == _TREES else "max_time"


def _splits(examples: Examples, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the columns, thresholds and held-out gains of each tree's splits."""
    X, weights = examples.X.astype(np.float32), examples.weights
    residuals = examples.values - np.average(examples.values, axis=0, weights=weights)
    for _ in range(_TREES):
        seen, k = rng.permutation(len(X)) < min(-(-len(X) // 2), _TREE_ROWS), residuals.shape[1]
        sketch = np.eye(k) if k <= _SKETCH else rng.normal(size=(k, _SKETCH))
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_LEAVES,
            min_samples_leaf=_LEAF_ROWS,
            max_features=0.5,
            random_state=rng.integers(2**31),
        ).fit(X[seen], residuals[seen] @ sketch, weights[seen])
        paths, nodes = tree.decision_path(X, check_input=False).T, tree.tree_
        own, other = weights * seen, weights * ~seen
        means = paths @ (own[:, None] * residuals) / (paths @ own)[:, None]
        # How far a node's mean, taken at half its size, lowers the other rows' squared error.
        falls = np.vecdot(
            means, paths @ (other[:, None] * residuals) - means * (paths @ other)[:, None] / 4
        )
        inner = np.flatnonzero(nodes.children_left >= 0)
        gains = (
            falls[nodes.children_left[inner]] + falls[nodes.children_right[inner]] - falls[inner]
        )
        yield nodes.feature[inner], nodes.threshold[inner], gains
        residuals = residuals - _RATE * means[tree.apply(X, check_input=False)]


def _staircase(values: np.ndarray, thresholds: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return knots over their levels. A bin's rise is shared among its thresholds that gain."""
    thresholds, same = np.unique(thresholds, return_inverse=True)
    gains, distinct = np.bincount(same, gains), np.unique(values)
    bins = distinct.searchsorted(thresholds) * _BINS // len(distinct)
    totals, positive = np.bincount(bins, gains).clip(0)[bins], gains.clip(0)
    rises = totals**_POWER * positive / (np.bincount(bins, positive)[bins] + 1e-300)
    thresholds, levels = thresholds[rises > 0], np.r_[0, rises[rises > 0].cumsum()]
    # A step climbs from the last value below its threshold to the first above.
    above = distinct.searchsorted(thresholds, "right").clip(1, len(distinct) - 1)
    knots = np.column_stack(
        [(distinct[above - 1] + thresholds) / 2, (thresholds + distinct[above]) / 2]
    )
    knots = np.maximum.accumulate(np.r_[distinct[0], knots.ravel(), distinct[-1]])
    return np.array([knots, levels.repeat(2)])
