"""Exact SVMs on a weighted sum of kernels, as a convex function of the weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._kernels.stack import Stack
from robustkernel._solvers.dual.box_qp import BoxQP, QPSolution, solve_box_qp


@dataclass(frozen=True)
class Slack:
    """What a margin violation costs, seen from the dual: a bound on alpha and a ridge, `(n,)`."""

    bound: np.ndarray
    ridge: np.ndarray

    @classmethod
    def linear(cls, costs: np.ndarray) -> "Slack":
        """Return the hinge loss with a cost per row."""
        return cls(costs, np.zeros(len(costs)))

    @classmethod
    def squared(cls, costs: np.ndarray) -> "Slack":
        """Return the squared hinge: a hard margin on `K + diag(1 / (2 costs))`."""
        return cls(np.where(costs > 0, np.inf, 0.0), 0.5 / np.where(costs > 0, costs, np.inf))

    def smoothed(self, width: float) -> "Slack":
        """Round the hinge's corner over `width`, which lowers `J` by at most that share of it."""
        return replace(
            self, ridge=self.ridge + width / np.where(self.bound > 0, self.bound, np.inf)
        )

    def duality_gap(self, alpha: np.ndarray, residuals: np.ndarray) -> float:
        """Return the primal objective minus the dual one, given the rows' `residuals`."""
        # No optimal alpha exceeds their sum. Saying so keeps a hard margin's primal finite.
        bound = np.minimum(self.bound, alpha.sum())
        best = np.clip(residuals / np.maximum(self.ridge, 1e-100), 0, bound)
        return float(np.sum((best - alpha) * (residuals - self.ridge * (best + alpha) / 2)))


def solve_svm(
    K: np.ndarray,
    signs: np.ndarray,
    slack: Slack,
    start: np.ndarray | None = None,
    watch: Callable[[int], None] | None = None,
    margins: np.ndarray | float = 1.0,
) -> QPSolution:
    """Maximise `margins'alpha - v'(K + ridge) v / 2` over `0 <= alpha <= bound`, `sum(v) = 0`.

    `v = alpha * signs`, and the decision values are `K v + offset`. `start` is an earlier `v`, and
    `watch` is as in `BoxQP`.
    """
    reach = signs * slack.bound
    qp = BoxQP(
        K, signs * margins, np.minimum(reach, 0), np.maximum(reach, 0), 0.0, slack.ridge, watch
    )
    solution = solve_box_qp(qp, _first_guess(K, signs, slack) if start is None else start)
    if not (qp.lower.any() and qp.upper.any()):  # the weights leave one side without rows
        zeros = np.zeros(len(K))
        return replace(solution, v=zeros, Kv=zeros, offset=1.0 if qp.upper.any() else -1.0)
    return replace(solution, offset=_central_offset(qp, solution))


def _first_guess(K: np.ndarray, signs: np.ndarray, slack: Slack) -> np.ndarray:
    return signs * np.minimum(slack.bound / 2, 1 / (K.diagonal() + slack.ridge).mean())


def _central_offset(qp: BoxQP, solution: QPSolution) -> float:
    """Return the offset, or the middle of the range of optimal ones if every row is at a bound."""
    margin = 1e-9 * np.abs(solution.v).max()
    can_rise, can_fall = solution.v < qp.upper - margin, solution.v > qp.lower + margin
    if (can_rise & can_fall).any() or not (can_rise.any() and can_fall.any()):
        return solution.offset
    pull = qp.target - solution.Kv - qp.ridge * solution.v
    return float(pull[can_rise].max() + pull[can_fall].min()) / 2


@dataclass(frozen=True)
class DualPoint:
    """The SVMs at one set of weights.

    `J` lies between `value` and `value + excess`, their dual and primal objectives.
    `moves[k, :, j]` is the kernel's derivative by weight `j`, times `coef[k]`.
    """

    weights: np.ndarray
    value: float
    excess: float
    coef: np.ndarray
    solutions: list[QPSolution]
    moves: np.ndarray

    def gains(self) -> np.ndarray:
        """Return minus the gradient: `0.5 v'K_p v`, summed over the problems."""
        return 0.5 * np.einsum("kn,knp->p", self.coef, self.moves)

    def hessian(self) -> np.ndarray:
        """Return the Hessian, from the Cholesky factors that the inner solves left."""
        return np.sum(
            [s.block.curvature(moves) for s, moves in zip(self.solutions, self.moves, strict=True)],
            axis=0,
        )


@dataclass(frozen=True)
class SVMDual:
    """`J(d)`: the optimal values of the SVMs `signs`, `(k, n)`, on `sum_p d_p K_p`, summed.

    With `loads`, the slack's ridge is multiplied by `loads @ d`. A load beyond the stack's last
    kernel belongs to a weight on the ridge alone.
    """

    stack: Stack
    signs: np.ndarray
    slack: Slack
    loads: np.ndarray | None = None

    def __call__(self, weights: np.ndarray, start: np.ndarray | None = None) -> DualPoint:
        """Solve the SVMs at `weights`, from the coefficients `start`, `(k, n)`."""
        K, slack = self.stack.combine(weights[: len(self.stack)]), self.slack
        if self.loads is not None:
            slack = replace(slack, ridge=slack.ridge * (self.loads @ weights))
        solutions = [
            solve_svm(K, signs, slack, None if start is None else start[k])
            for k, signs in enumerate(self.signs)
        ]
        coef, scores = np.array([s.v for s in solutions]), np.array([s.Kv for s in solutions])
        value = np.sum(coef * (self.signs - 0.5 * (scores + slack.ridge * coef)))
        residuals = 1 - self.signs * (scores + [[s.offset] for s in solutions])
        excess = slack.duality_gap(np.abs(coef), residuals)
        return DualPoint(weights, float(value), excess, coef, solutions, self._moves(coef))

    def _moves(self, coef: np.ndarray) -> np.ndarray:
        products = self.stack.products(coef)
        if self.loads is None:
            return products
        moves = (self.slack.ridge * coef)[:, :, None] * self.loads
        moves[:, :, : len(self.stack)] += products
        return moves
