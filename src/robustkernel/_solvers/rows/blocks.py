"""Row blocks: each owns some rows' features, labels and solver state, and sums over them."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    dtype_name,
    like,
    namespace,
    product,
    to_numpy,
)
from robustkernel._base.threads import one_at_a_time
from robustkernel._solvers.rows.split import Plan, Split


class FeatureMap(Protocol):
    """Nested features: a map of higher rank extends the features of the one before it."""

    @property
    def rank(self) -> int: ...

    @property
    def dtype(self) -> str: ...

    def features(self, X: Matrix, known: Array | None = None) -> Array:
        """Return (1 + rank, rows) features, the first of them constant."""


class Block:
    """The ADMM state of some rows. A subclass says how coefficients and rows meet.

    `sets` is (training sets, rows): how often each set holds each row, or what share of it.
    """

    def __init__(self, codes: np.ndarray, weights: np.ndarray, sets: np.ndarray) -> None:
        self.codes, self.weights, self.sets = codes, weights, sets
        self.offsets: np.ndarray | None = None  # (problems, rows), added to the decision values
        self._split: Split | None = None
        self._turn = -1
        self.state: Any = None  # of a solver other than ADMM

    def step(self, plan: Plan, turn: int, coef: Array) -> Array:
        """Finish an iteration with `coef`, start the next, and return its sums."""
        design, split = self._design(), self._state(plan, turn)
        measured = split is not None and split.plan.serial != plan.serial  # at this `coef`
        values = None if measured else self._values(coef, design)
        with one_at_a_time(coef.shape[0] * len(self.codes)):
            if split is None:
                split = self._rebuild(plan, values)
            else:
                if not measured:
                    split.observe(values)
                split.advance(plan)
            targets = split.targets()
        return self._sums(targets, design)

    def measure(self, plan: Plan, turn: int, coef: Array) -> Array:
        """Return a row per problem: the `Totals` and the duals' sums."""
        design, split = self._design(), self._state(plan, turn)
        values = self._values(coef, design)
        if split is None:
            split = self._rebuild(plan, values)
        with one_at_a_time(coef.shape[0] * len(self.codes)):
            split.observe(values)
            totals, duals = split.measure()
        columns = [cast(total[:, None], "float64") for total in totals]
        return namespace(duals).concat([*columns, self._sums(duals, design)], axis=1)

    def distances(self) -> np.ndarray:
        """Return the rows' squared distances from the mean, in kernel space."""
        raise NotImplementedError

    def scatter(self) -> np.ndarray:
        """Return the weighted sum of the `distances`."""
        return np.array([self.weights @ self.distances()])

    def release(self) -> None:
        self._split = self.state = None

    def _state(self, plan: Plan, turn: int) -> Split | None:
        """Return the state if it has seen every turn before this one."""
        split, last, self._turn = self._split, self._turn, turn
        current = split is not None and split.plan.serial[0] == plan.serial[0]
        return split if current and turn == last + 1 else None

    def _rebuild(self, plan: Plan, values: Array) -> Split:
        self._split = Split(
            plan, values, self.codes, self.weights, self.sets, self.distances(), self.offsets
        )
        return self._split

    def _design(self) -> Array:
        return None

    def _values(self, coef: Array, design: Array) -> Array:
        raise NotImplementedError

    def _sums(self, values: Array, design: Array) -> Array:
        raise NotImplementedError


class KernelBlock(Block):
    """All rows of an exact fit, whose coefficients begin with the decision values."""

    def __init__(
        self, codes: np.ndarray, weights: np.ndarray, sets: np.ndarray, distances: np.ndarray
    ) -> None:
        super().__init__(codes, weights, sets)
        self._squared_distances = distances

    def distances(self) -> np.ndarray:
        return self._squared_distances

    def _values(self, coef: Array, design: Array) -> Array:
        return coef[:, : len(self.codes)] + 0.0

    def _sums(self, values: Array, design: Array) -> Array:
        return values


class FeatureBlock(Block):
    """Rows `span` of `X` under a low-rank factor, whose features wait in memory or on disk."""

    def __init__(
        self, X: Matrix, span: slice, codes: np.ndarray, weights: np.ndarray, sets: np.ndarray
    ) -> None:
        super().__init__(codes[span], weights[span], sets[:, span])
        self._X, self._span = X, span
        self._held: Array | Path | None = None
        self._rank = -1
        self._squared_distances = np.zeros(len(self.codes))

    def prepare(self, basis: FeatureMap, spill_to: Path | None) -> Array:
        """Hold the features of `basis`, in a file under `spill_to` if that is given."""
        features = self._design()
        if self._rank == basis.rank:
            return features
        features = basis.features(self._X[self._span], features)
        added = features[1 + max(self._rank, 0) :]
        self._squared_distances += to_numpy(namespace(added).einsum("ij,ij->j", added, added))
        self._held, self._rank = features, basis.rank
        if spill_to is not None:
            self._held = spill_to / f"{self._span.start}.npy"
            np.save(self._held, features)
        return features

    def train_on(self, sets: np.ndarray, offsets: np.ndarray | None = None) -> None:
        """Take this block's columns of `sets` and `offsets`, which cover the rows of `X`."""
        self.sets = sets[:, self._span]
        self.offsets = None if offsets is None else offsets[:, self._span]

    def gram(self, start: int, stop: int | None = None) -> Array:
        """Return the rows from `start` on of the first `stop` features' weighted Gram matrix."""
        features = self._design()[:stop]
        if self.weights.min() != 1 or self.weights.max() != 1:
            features = features * cast(like(self.weights**0.5, features), dtype_name(features))
        old, new = features[:start], features[start:]
        # NumPy halves the work of a product with the same array's transpose.
        return cast(namespace(new).concat([new @ old.T, new @ new.T], axis=1), "float64")

    def moments(self) -> np.ndarray:
        """Return the weighted sums of the features and of their squares."""
        features = self._design()
        weights = like(self.weights[None], features, dtype_name(features))
        return np.concat([to_numpy(self._sums(weights, x)) for x in (features, features**2)])

    def distances(self) -> np.ndarray:
        return self._squared_distances

    def rescale_distances(self, squares: np.ndarray) -> None:
        """Measure distances as if each feature were multiplied by the root of its entry."""
        features = self._design()
        squares = like(squares, features, dtype_name(features))
        self._squared_distances = to_numpy(squares @ features**2).astype(float)

    def class_sums(self, n_classes: int) -> Array:
        """Return each class's weighted sum of features."""
        return self.sums((self.codes == np.arange(n_classes)[:, None]) * self.weights)

    def sums(self, weights: Array) -> Array:
        """Return the sums of the features under (problems, rows) `weights`."""
        features = self._design()
        return self._sums(like(weights, features, dtype_name(features)), features)

    def values(self, coef: Array) -> Array:
        """Return the decision values, (problems, rows)."""
        features = self._design()
        return self._values(like(coef, features), features)

    def features(self, positions: np.ndarray) -> np.ndarray:
        """Return a copy of some rows' features, in host memory."""
        features = self._design()
        return to_numpy(namespace(features).take(features, like(positions, features), axis=1))

    def _design(self) -> Array:
        return np.load(self._held) if isinstance(self._held, Path) else self._held

    def _values(self, coef: Array, design: Array) -> Array:
        return product(cast(coef, dtype_name(design)), design)

    def _sums(self, values: Array, design: Array) -> Array:
        # With few problems, BLAS is twice as fast this way round.
        return cast(product(design, values.T), "float64").T
