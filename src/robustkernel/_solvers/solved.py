"""Solved problems, as decision values on the training rows and as functions of new ones."""

from dataclasses import dataclass, field

import numpy as np

from robustkernel._base.arrays import Array, dtype_name, like, to_numpy
from robustkernel._solvers.admm import RESIDUAL_PER_TOL
from robustkernel._solvers.dca import Solution, WarmStart
from robustkernel._solvers.dual.working_set import SparseSolution
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.finishing.remainder import Remainder, with_remainder
from robustkernel._solvers.problems import Problems


@dataclass(frozen=True, eq=False)
class Solved:
    """ADMM's `solution`, plus any `remainder`. `polished` replaces both at its keys.

    Methods take `which` problems as positions, (settings, outputs), and sum over the settings.
    """

    factor: ExactFactor | LowRankFactor
    problems: Problems
    solution: Solution
    swept_coef: Array = None  # takes the place of the solution's, beside the remainder
    remainder: Remainder | None = None
    polished: dict[int, SparseSolution] = field(default_factory=dict)

    @property
    def warm_start(self) -> WarmStart:
        return WarmStart(self.solution.coef, self.solution.rho)

    @property
    def is_open(self) -> bool:
        """Whether more of the kernel could improve some problem, and no limit has been reached."""
        return self.solution.status == "converged" and len(self.polished) < len(self.problems)

    @property
    def unswept(self) -> np.ndarray:
        """Each problem's headroom after its sweeps, or infinity without any."""
        return (
            np.full(len(self.problems), np.inf) if self.remainder is None else self.remainder.left
        )

    @property
    def _coef(self) -> Array:
        return self.solution.coef if self.remainder is None else self.swept_coef

    def values(self, which: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
        """Return (mixtures, outputs, rows) values; `mixtures` is (mixtures, settings)."""
        coef = _mixed(self._coef, which, mixtures)
        values = self.factor.values(coef).reshape(len(mixtures), which.shape[1], -1)
        if self.remainder is not None:
            values += _mixed(self.remainder.values, which, mixtures).reshape(values.shape)
        for index, exact in self.polished.items():
            values[:, which[0] == index] = exact.values
        return values

    def duals(self, which: np.ndarray, shares: np.ndarray, tol: float) -> Duals:
        """Return the functions under these `shares` of the settings, on the rows that they need."""
        if not self.polished:
            return self._duals(which, shares, tol)
        parts = {k: (each.support, each.duals, each.intercept) for k, each in self.polished.items()}
        if len(rest := np.setdiff1d(which, list(parts))):
            rows, coef, offsets = self._duals(rest[None], shares, tol)
            parts |= {k: (rows, coef[:, j], offsets[j]) for j, k in enumerate(rest)}
        support = np.unique(np.concat([rows for rows, _, _ in parts.values()]))
        coef, intercept = np.zeros((len(support), len(parts))), np.zeros(len(parts))
        for k, (rows, duals, offset) in parts.items():
            coef[np.searchsorted(support, rows), k], intercept[k] = duals, offset
        return Duals(support, coef, intercept)

    def sketch(self, which: np.ndarray) -> Duals:
        """Return each problem's function on all the factor's centres, without any remainder.

        It costs no kernel value. Its `coef` is (centres, settings, outputs).
        """
        factor, coef = self.factor, self.solution.coef[like(which.ravel(), self.solution.coef)]
        if isinstance(factor, ExactFactor):
            duals, intercept = map(to_numpy, factor.ridge.duals(coef))
            support, duals = factor.rows, duals.T
        else:
            support, duals, intercept = factor.duals(coef)
        return Duals(support, duals.reshape(len(support), *which.shape), intercept)

    def objective_path(self) -> np.ndarray:
        """Return the problems' summed objective at the convex start, and after each DCA step."""
        paths = list(self.solution.paths)
        for index, exact in self.polished.items():
            before = paths[index] if self.problems.needs_dca()[index] else []
            # Round-off in float32 may have flattered ADMM's last step.
            paths[index] = np.minimum.accumulate(before + exact.path).tolist()
        steps = max(len(path) for path in paths)
        return np.sum([path + path[-1:] * (steps - len(path)) for path in paths], axis=0)

    def _duals(self, which: np.ndarray, shares: np.ndarray, tol: float) -> Duals:
        factor, coef = self.factor, _mixed(self._coef, which, shares[None])
        if isinstance(factor, ExactFactor):
            sums = self.solution.dual_sums[like(which.ravel(), coef)]
            needed, C = to_numpy((sums != 0).any(axis=0)), self.problems.C[which].max()
            return factor.duals(coef, needed, tol / C, RESIDUAL_PER_TOL * tol)
        if self.remainder is None:
            return factor.duals(coef)
        beyond = _mixed(self.remainder.duals, which, shares[None])
        return with_remainder(factor, to_numpy(coef), beyond)


def _mixed(rows: Array, which: np.ndarray, mixtures: np.ndarray) -> Array:
    """Return (mixtures * outputs, _) sums of the problems' `rows`."""
    by_setting = rows[like(which.ravel(), rows)].reshape(len(which), -1)
    return (like(mixtures, rows, dtype_name(rows)) @ by_setting).reshape(-1, rows.shape[1])
