"""ADMM for the squared hinge, on the rows near the margin alone when those are few.

Rows beyond the margin add nothing to the objective, but ADMM ties each to its last value. On
nearly separable data that costs thousands of iterations, each over all rows. Leaving them out, as
LIBSVM's shrinking does, is exact as long as none of them ends inside the margin.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from robustkernel._base.arrays import Array
from robustkernel._solvers.admm import ADMM, Progress
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.problems import Options, Problems, Status
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.split import Plan
from robustkernel._solvers.weights.working_sets import WorkingSets

_SHORTEST_ROUND, _LONGEST_ROUND = 4, 50
_RHO_SLACK, _RHO_LEAP = 3.0, 10.0
# Rho over 2 C is roughly the share of the rows that lie inside the margin.
_SPARSE_RHO = 0.15
_CUSHION, _FEWEST_ROWS, _WORTHWHILE = 3, 32, 2.5
# A start's duals are guessed from its residuals, whose errors that magnifies by 2 C over rho.
_LEAST_STARTING_RHO = 0.01
_MOST_NOISE = 0.5  # the share of `tol` that float32's round-off may take
_PATIENCE = 24  # iterations before working sets are tried


@dataclass(frozen=True, eq=False)
class Iterate:
    """The state after a round, and the Gram matrix and f-step of the rows that it ran on."""

    coef: Array
    progress: Progress
    dual_sums: Array
    gram: Array
    ridge: Ridge
    rho: float


class ShrinkingADMM:
    """Keeps its rows and its rho from one solve to the next; `max_iter` limits all together."""

    def __init__(self, factor: MultiFactor, options: Options) -> None:
        self._factor = self._part = factor
        self._options, self._rho = options, np.inf
        self._rows = np.arange(factor.n_rows)
        self._n_iter, self._next_look = 0, 0.0
        self._some_exact = False  # whether working sets solved any problem at their last try

    @property
    def status(self) -> Status:
        if self._n_iter >= self._options.max_iter:
            return "max_iter"
        return "max_time" if self._options.out_of_time() else "converged"

    def solve(
        self,
        coefficients: np.ndarray,
        problems: Problems,
        coef: Array | None,
        settled: Callable[[Iterate], bool],
    ) -> Iterate:
        """Iterate from `coef` on the kernels' sum under `coefficients`, until it has `settled`."""
        may_shrink = True
        while True:
            last = self._run(coefficients, problems, coef, settled, may_shrink)
            coef = last.coef
            if self._part.gram is not last.gram:
                continue
            if self._part is self._factor:
                return last
            inside, near = self._near_margin(problems, coef)
            if np.isin(inside, self._rows).all():
                return last
            # At a limit, one last round on all rows keeps the reported gap true.
            going_on = self.status == "converged"
            self._use(np.union1d(self._rows, near) if going_on else np.arange(self._factor.n_rows))
            may_shrink = False

    def use_float64(self) -> bool:
        """Go on in float64, and return whether that is a change."""
        if changed := self._factor.use_float64():
            self._use(self._rows)
        return changed

    def _run(
        self,
        coefficients: np.ndarray,
        problems: Problems,
        coef: Array | None,
        settled: Callable[[Iterate], bool],
        may_shrink: bool,
    ) -> Iterate:
        """Run rounds until the iterate has settled, a limit is reached, or the features change."""
        # One rho for all classes means one factorisation. The loss curves by 2 C at most.
        most = 2 * float(problems.C[0])
        least_to_start = _LEAST_STARTING_RHO * most
        rho = min(max(self._rho, least_to_start), most)
        if self._factor.is_stiff(most / 2):
            self.use_float64()
        part, ridge = self._part, self._part.ridge(coefficients)
        admm, batch = ADMM(part.rows, ridge, self._options), secrets.randbits(62)
        coef = ridge.zeros(len(problems)) if coef is None else coef
        working_sets = WorkingSets(self._factor, coefficients, problems)
        due = 0 if self._some_exact else _PATIENCE
        while True:
            if admm.n_iter >= due:
                due, exact = max(2 * admm.n_iter, _PATIENCE), working_sets.improve(coef)
                self._some_exact = exact is not None
                if exact is not None:  # a new batch takes its duals from the coefficients
                    coef, batch, rho = exact, secrets.randbits(62), max(rho, least_to_start)
            length = min(max(admm.n_iter // 4, _SHORTEST_ROUND), _LONGEST_ROUND)
            plan = _plan((batch, 1 + admm.n_iter), problems, rho)
            coef, progress, dual_sums = admm.run(plan, coef, length)
            self._n_iter += length
            self._rho = float(np.clip(np.median(progress.balance), rho / _RHO_LEAP, most))
            last = Iterate(coef, progress, dual_sums, part.gram, ridge, rho)
            if settled(last) or self.status != "converged":
                return last
            # The noise falls with rho, which takes some rounds to find.
            if admm.n_iter > 2 * _PATIENCE and self._is_noisy(progress) and self.use_float64():
                return last
            if may_shrink and self._rho < _SPARSE_RHO * most and self._shrink(problems, coef):
                return last
            if not 1 / _RHO_SLACK < self._rho / rho < _RHO_SLACK:
                rho = min(self._rho, rho * _RHO_LEAP)

    def _shrink(self, problems: Problems, coef: Array) -> bool:
        """Now and then, look for far fewer rows to work on."""
        if self._n_iter < self._next_look or len(self._rows) < _WORTHWHILE * _FEWEST_ROWS:
            return False
        self._next_look = 1.5 * self._n_iter
        near = self._near_margin(problems, coef)[1]
        if _WORTHWHILE * len(near) > len(self._rows):
            return False
        self._use(near)
        return True

    def _near_margin(self, problems: Problems, coef: Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows inside some problem's margin, and those with the next nearest."""
        margins = self._factor.margins(problems, coef)
        inside, near = margins < 1, np.zeros(margins.shape[1], bool)
        for each, count in zip(margins, inside.sum(axis=1), strict=True):
            count = min(max(_CUSHION * count, _FEWEST_ROWS), np.isfinite(each).sum())
            near[np.argpartition(each, count - 1)[:count]] = True
        return np.flatnonzero(inside.any(axis=0)), np.flatnonzero(near)

    def _is_noisy(self, progress: Progress) -> bool:
        allowed = _MOST_NOISE * self._options.tol * progress.objective.sum()
        return bool(progress.noise.sum() > allowed)

    def _use(self, rows: np.ndarray) -> None:
        self.close()
        if _WORTHWHILE * len(rows) <= self._factor.n_rows:
            self._part, self._rows = self._factor.on_rows(rows), rows

    def close(self) -> None:
        if self._part is not self._factor:
            self._part.close()
        self._part, self._rows = self._factor, np.arange(self._factor.n_rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _plan(serial: tuple[int, int], problems: Problems, rho: float) -> Plan:
    """Plan a round on a convex loss. One after round 0 goes on from the coefficients it is sent."""
    no = np.zeros(len(problems), bool)
    return Plan(serial, problems, far=1.0, rho=no + rho, convex=no * 0.0, kept=None, moved=no)
