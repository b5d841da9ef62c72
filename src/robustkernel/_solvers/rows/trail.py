"""Extrapolation of a slow iteration from its last few moves, which are spread over row blocks.

This is reduced rank extrapolation: it finds the shortest affine combination of the moves, and
leaps to the same combination of their ends. If the iteration is linear and has fewer slow modes
than there are moves, that is its fixed point.
"""

from collections import deque

import numpy as np

from robustkernel._base.arrays import Array, dtype_name, like, namespace

MOVES = 4
# Bounds the leap where the moves are nearly equal, and lies well above float32's round-off.
_DAMPING = 1e-5
_FALL = 0.9
_ROWS, _COLUMNS = np.tril_indices(MOVES)


class Trail:
    """One block's last moves, each shaped like `state`: (problems, rows).

    Those that a rebuilt block has missed count as zero.
    """

    def __init__(self, state: Array) -> None:
        self.moves = deque([namespace(state).zeros_like(state)] * MOVES, MOVES)

    def products(self, weights: Array) -> list[Array]:
        """Return the lower triangle of the moves' Gram matrix, row by row, for each problem."""
        moves, xp = list(self.moves), namespace(self.moves[0])
        weighted = (move * weights for move in moves)
        return [xp.vecdot(a, b) for index, a in enumerate(weighted) for b in moves[: index + 1]]

    def leap(self, factors: np.ndarray) -> Array:
        """Return the sum of the moves under (problems, moves) `factors`."""
        columns = like(factors.T[:, :, None], self.moves[0], dtype_name(self.moves[0]))
        return sum(column * move for column, move in zip(columns, self.moves, strict=True))


class Leaps:
    """Chooses each problem's leaps.

    Where the iteration is not linear, a leap can undo a round's work, again and again. So the next
    leap waits for a move that is shorter, by `_FALL`, than the one before the last leap. Either
    the moves then shrink to nothing, or the leaps end and the plain iteration converges.
    """

    def __init__(self, count: int) -> None:
        self._ceiling, self._rho = np.full(count, np.inf), np.zeros(count)

    def keep(self, which: np.ndarray) -> None:
        self._ceiling, self._rho = self._ceiling[which], self._rho[which]

    def factors(self, products: np.ndarray, rho: np.ndarray) -> np.ndarray:
        """Return how much of each move to add to the last state, given the blocks' `products`."""
        ceiling = np.where(rho == self._rho, self._ceiling, np.inf)  # rho sets the moves' scale
        length = np.sqrt(products[-1])
        due = length < ceiling
        self._ceiling, self._rho = np.where(due, _FALL * length, ceiling), rho
        gram = np.empty((len(rho), MOVES, MOVES))
        gram[:, _ROWS, _COLUMNS] = gram[:, _COLUMNS, _ROWS] = products.T
        gram += (_DAMPING * gram + 1e-200) * np.eye(MOVES)
        shares = np.linalg.solve(gram, np.ones(MOVES))
        shares /= shares.sum(axis=1, keepdims=True)
        return np.where(due[:, None], shares - shares.cumsum(axis=1), 0.0)
