"""A prepared problem, and the two ways in which criteria solve it."""

from dataclasses import dataclass, replace

import numpy as np

from robustkernel._kernels.stack import Stack
from robustkernel._solvers.dual.svm import DualPoint, Slack, SVMDual
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.weights.gauges import Gauge, Norm
from robustkernel._solvers.weights.newton import Descent, minimise_weights, relative_gap

# The share of `tol` spent on rounding the hinge. Without it the duals of a singular kernel are not
# unique, and `J` has kinks at which neither a Newton step nor the gap can be trusted.
_SMOOTHING = 0.2


@dataclass(frozen=True, eq=False)
class Learned:
    """Weights on any scale, and the SVMs with cost `C` on the sum that they weight."""

    weights: np.ndarray
    C: float
    coef: np.ndarray
    intercept: np.ndarray
    objective: float
    gap: float = 0.0
    n_iter: int = 1
    status: str = "converged"

    @classmethod
    def at(cls, point: DualPoint, C: float) -> "Learned":
        intercept = np.array([solution.offset for solution in point.solutions])
        return cls(point.weights, C, point.coef, intercept, point.value)


@dataclass(frozen=True, eq=False)
class Task:
    """Normalised kernels, none of them constant, on rows of positive weight.

    `counts` are the rows' weights, scaled up to at least their number. `costs` multiply `C`.
    """

    stack: Stack
    signs: np.ndarray
    counts: np.ndarray
    costs: np.ndarray
    given_C: float | None
    p: float
    start: np.ndarray | None
    stopping: Stopping

    @property
    def C(self) -> float:
        return self.given_C or 1.0

    def dual(self, loss: str, loads: np.ndarray | None = None) -> SVMDual:
        """Return `J` for the "hinge" or the "squared_hinge" at cost `C`."""
        slack = Slack.linear if loss == "hinge" else Slack.squared
        return SVMDual(self.stack, self.signs, slack(self.C * self.costs), loads)

    def first_weights(self) -> np.ndarray:
        """Return weights of norm 1 from which to descend."""
        weights = np.ones(len(self.stack))
        if self.start is not None and self.start.any():
            weights = self.start if self.p == 1 else np.maximum(self.start, 1e-6)
        return Norm(self.p)(weights).weights

    def with_weights(self, weights: np.ndarray) -> Learned:
        """Return the hinge SVMs on the kernel that `weights`, scaled to sum to 1, combine."""
        return Learned.at(self.dual("hinge")(weights / weights.sum()), self.C)

    def minimise(self, dual: SVMDual, gauge: Gauge, weights: np.ndarray | None = None) -> Learned:
        """Return the weights of size 1 that minimise `dual`, with a certified gap."""
        weights = self.first_weights() if weights is None else weights
        if dual.slack.ridge.any():
            return self._certify(minimise_weights(dual, gauge, weights, self.stopping))
        tol = self.stopping.tol
        smooth = replace(dual, slack=dual.slack.smoothed(_SMOOTHING * min(tol, 1e-2)))
        stopping = replace(self.stopping, tol=(1 - _SMOOTHING) * tol)
        descent = minimise_weights(smooth, gauge, weights, stopping)
        exact = dual(descent.point.weights, descent.point.coef)
        bound = max(descent.lower_bound, exact.value * (1 - relative_gap(exact, descent.boundary)))
        return self._certify(replace(descent, point=exact, lower_bound=bound))

    def _certify(self, descent: Descent) -> Learned:
        upper_bound = descent.point.value + descent.point.excess
        gap = max(upper_bound - descent.lower_bound, 0.0) / (upper_bound or 1.0)
        status = "stalled" if descent.status == "converged" else descent.status
        return replace(
            Learned.at(descent.point, self.C),
            gap=gap,
            n_iter=descent.n_iter,
            status="converged" if gap <= self.stopping.tol else status,
        )
