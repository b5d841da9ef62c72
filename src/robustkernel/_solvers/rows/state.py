"""A solve's side of a row block: the labels of its rows, and ADMM's state on them."""

import numpy as np

from robustkernel._base.arrays import Array, cast, namespace
from robustkernel._base.threads import one_at_a_time
from robustkernel._solvers.rows.features import Block, FeatureBlock
from robustkernel._solvers.rows.split import Round, Split


class SplitBlock:
    """`sets` is as in `Targets`, and `offsets`, (problems, rows), add to the decision values.

    Every message has a turn number. A block that missed one rebuilds its state.
    """

    def __init__(
        self,
        block: Block,
        codes: np.ndarray,
        sets: np.ndarray,
        offsets: np.ndarray | None = None,
        distances: np.ndarray | None = None,
    ) -> None:
        self._block, self._codes, self._sets, self._offsets = block, codes, sets, offsets
        self._distances = block.distances() if distances is None else distances
        self._split: Split | None = None
        self._turn = -1

    @classmethod
    def rescaled(
        cls, squares: np.ndarray, block: FeatureBlock, codes: np.ndarray, sets: np.ndarray
    ) -> "SplitBlock":
        """Return the state for a solve that weights each feature by the root of its entry."""
        return cls(block, codes, sets, distances=block.distances(squares))

    def step(self, round_: Round, turn: int, coef: Array) -> Array:
        """Finish an iteration with `coef`, start the next, and return its sums."""
        design, split = self._block.design(), self._state(turn)
        measured = split is not None and split.round.number != round_.number  # at this `coef`
        values = None if measured else design.values(coef)
        with one_at_a_time(coef.shape[0] * len(self._codes)):
            if split is None:
                split = self._rebuild(round_, values)
            else:
                if not measured:
                    split.observe(values)
                split.advance(round_)
            targets = split.targets()
        return design.sums(targets)

    def measure(self, round_: Round, turn: int, coef: Array) -> Array:
        """Return a row per problem: the `Totals` and the duals' sums."""
        design, split = self._block.design(), self._state(turn)
        values = design.values(coef)
        if split is None:
            split = self._rebuild(round_, values)
        with one_at_a_time(coef.shape[0] * len(self._codes)):
            split.observe(values)
            totals, duals = split.measure()
        columns = [cast(total[:, None], "float64") for total in totals]
        return namespace(duals).concat([*columns, design.sums(duals)], axis=1)

    def scatter(self) -> np.ndarray:
        """Return the weighted sum of the rows' squared distances from the mean."""
        return np.array([self._block.weights @ self._distances])

    def _state(self, turn: int) -> Split | None:
        last, self._turn = self._turn, turn
        return self._split if turn == last + 1 else None

    def _rebuild(self, round_: Round, values: Array) -> Split:
        rows = (self._codes, self._block.weights, self._sets, self._distances, self._offsets)
        self._split = Split(round_, values, *rows)
        return self._split
