"""Exact squared-hinge SVMs on low-rank features, where only a handful of rows matter.

A rare or well separated class takes ADMM hundreds of iterations at the rho that it shares with the
others. Its dual on a working set of rows is small, and is the whole problem once no other row lies
inside the margin.
"""

from dataclasses import dataclass

import numpy as np

from robustkernel._base.arrays import Array, like
from robustkernel._base.threads import checkpoint
from robustkernel._solvers.dual.svm import Slack, solve_svm
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.problems import Problems

_MOST_ROWS, _SPARE_ROWS = 400, 32


@dataclass(frozen=True, eq=False)
class WorkingSets:
    """Squared-hinge `problems` on the sum of a factor's kernels, each times its coefficient."""

    factor: MultiFactor
    coefficients: np.ndarray
    problems: Problems

    def improve(self, coef: Array) -> Array | None:
        """Return `coef` with the solutions that few rows decide, or None if there are none."""
        improved = None
        for index, margins in enumerate(self.factor.margins(self.problems, coef)):
            exact = self._solve(self.problems.take(slice(index, index + 1)), margins, coef)
            if exact is not None:
                improved = coef + 0.0 if improved is None else improved
                improved[index] = exact
        return improved

    def _solve(self, problem: Problems, margins: np.ndarray, template: Array) -> Array | None:
        """Add the rows that lie inside the margin until none is left, or there are too many."""
        squares = self.factor.by_feature(self.coefficients, 0)
        rows, duals = np.zeros(0, int), np.zeros(0)
        wanted = int(np.count_nonzero(margins < 1))
        while True:
            checkpoint()
            count = min(wanted * 5 // 4 + _SPARE_ROWS, int(np.isfinite(margins).sum()))
            if not 0 < len(rows) + count <= _MOST_ROWS:
                return None
            added = np.argpartition(margins, count - 1)[:count]
            rows = np.concat([rows, added])
            features, (signs, costs) = self.factor.features(rows), self.factor.labels(problem, rows)
            # Of a start, the solver needs only which duals are not zero.
            start = np.concat([duals, 1e-3 * signs[len(duals) :] * (margins[added] < 1)])
            svm = solve_svm((features.T * squares) @ features, signs, Slack.squared(costs), start)
            duals, weights = svm.v, squares * (features @ svm.v)
            coef = like(np.append(svm.offset, weights[1:]), template)
            margins = self.factor.margins(problem, coef[None])[0]
            margins[rows] = np.inf
            wanted = min(int(np.count_nonzero(margins < 1)), len(rows))
            if not wanted:
                return coef
