"""Directions by L-BFGS, and steps along them. Arrays have a row, or an entry, per problem."""

from collections import deque
from collections.abc import Callable

import numpy as np

from robustkernel._solvers.inverse import Step

_PAIRS = 10
_FLAT, _MOST_PROBES = 0.05, 30


class Secants:
    """The last moves, and how each changed the gradient (Nocedal, 1980)."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=_PAIRS)
        self._here: list[np.ndarray] = []

    def observe(self, point: np.ndarray, gradient: np.ndarray) -> None:
        if self._here:
            move, change = point - self._here[0], gradient - self._here[1]
            bend = np.vecdot(move, change)[:, None]
            self._pairs.append((move, change, 1 / np.where(bend > 1e-300, bend, np.inf)))
        self._here = [point, gradient]

    def forget(self, problems: np.ndarray) -> None:
        for _, _, weight in self._pairs:
            weight[problems] = 0

    def direction(self, inverse: Step) -> np.ndarray:
        """Return Newton's direction, with the moves correcting a rough `inverse` of the Hessian."""
        rest, shares = -self._here[1], []
        for move, change, weight in reversed(self._pairs):
            shares.append(weight * np.vecdot(move, rest)[:, None])
            rest -= shares[-1] * change
        direction = inverse(rest)
        for move, change, weight in self._pairs:
            direction += (shares.pop() - weight * np.vecdot(change, direction)[:, None]) * move
        return direction


def best_steps(derivatives: Callable[[np.ndarray], np.ndarray], slopes: np.ndarray) -> np.ndarray:
    """Return steps near the minima of convex functions, which have these `slopes` at zero.

    `derivatives` gives the first and the second at some steps. The functions are piecewise
    quadratic, so Newton's method takes few probes. Bisection takes over where it would go astray.
    """
    steps = np.where(slopes < 0, 1.0, 0.0)
    low, high = np.zeros(len(slopes)), np.full(len(slopes), np.inf)
    for _ in range(_MOST_PROBES):
        first, second = derivatives(steps)
        flat = (abs(first) <= -_FLAT * slopes) | (slopes >= 0)
        if flat.all():
            return steps
        low, high = np.where(first < 0, steps, low), np.where(first > 0, steps, high)
        newton = steps - first / np.maximum(second, 1e-300)
        wanted = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
        steps = np.where(flat, steps, wanted)
    return np.where(flat, steps, low)
