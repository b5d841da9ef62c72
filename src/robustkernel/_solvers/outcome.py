"""One classifier from problems of which ADMM solved some, and working sets the others."""

from dataclasses import dataclass

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.dca import Solution
from robustkernel._solvers.dual.working_set import SparseSolution
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.problems import Problems


@dataclass(frozen=True, eq=False)
class Outcome:
    """`exact` replaces ADMM's `solution` at its keys, which are positions among the problems."""

    factor: Factor
    problems: Problems
    solution: Solution
    exact: dict[int, SparseSolution]

    def model(self, kernel: FittedKernel, X: Matrix) -> tuple[Expansion, np.ndarray]:
        """Return the decision functions of all the problems, and the rows of `X` that they need."""
        problems = self.problems
        if not self.exact:
            return self.factor.finished(problems, self.solution, np.ones(1))()
        parts = {k: (each.support, each.duals, each.intercept) for k, each in self.exact.items()}
        if len(rest := np.setdiff1d(range(len(problems)), list(self.exact))):
            others = problems.take(rest), self.solution.take(rest)
            expansion, rows = self.factor.finished(*others, np.ones(1))()
            columns = expansion.terms[0].coef.T if len(rows) else np.zeros((len(rest), 0))
            parts |= {k: (rows, columns[j], expansion.intercept[j]) for j, k in enumerate(rest)}
        support = np.unique(np.concat([rows for rows, _, _ in parts.values()]))
        coef, intercept = np.zeros((len(support), len(problems))), np.zeros(len(problems))
        for k, (rows, duals, offset) in parts.items():
            coef[np.searchsorted(support, rows), k], intercept[k] = duals, offset
        return Expansion.on_rows(kernel, X, support, coef, intercept), support

    def values(self) -> np.ndarray:
        """Return the decision values on the training rows, (problems, rows)."""
        values = self.factor.values(self.solution.coef)
        for index, exact in self.exact.items():
            values[index] = exact.values
        return values

    def objective_path(self) -> np.ndarray:
        """Return the problems' summed objective at the convex start, and after each DCA step."""
        paths = list(self.solution.paths)
        for index, exact in self.exact.items():
            before = paths[index] if self.problems.needs_dca()[index] else []
            # Round-off in float32 may have flattered ADMM's last step.
            paths[index] = np.minimum.accumulate(before + exact.path).tolist()
        steps = max(len(path) for path in paths)
        return np.sum([path + path[-1:] * (steps - len(path)) for path in paths], axis=0)
