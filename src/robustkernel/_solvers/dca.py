"""DCA on a batch of problems, with each convex subproblem solved only until it descends."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from robustkernel._base.arrays import Array, like, namespace
from robustkernel._solvers.admm import ADMM, Progress, adapted_rho, initial_rho
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.blocks import Blocks
from robustkernel._solvers.rows.split import Round, SplitBlock
from robustkernel._solvers.stopping import Status, Stopping, worst_status

_START_TOL = 1.0  # solving the convex start any further led DCA to the same place
_LONGEST_ROUND = 50
_OFFER_SPACING = 1.5  # polishing needs the decision values to judge, which cost an iteration
_STALLED_GAP = 20  # times tol: the widest relative gap, if over 1, at which a fit may stall
# At a large C the convex start would already have fitted the wrong labels, and a far row would have
# turned the boundary towards itself. So the start has at most this C, on a kernel of unit spread,
# and discounts rows whose squared distance from the mean is over this many times the average.
_START_C = 1.0
_FAR = 3.0


class _Lengths(NamedTuple):
    """Iterations before a check, which costs about four.

    They never depend on a batch's progress, or one fold's labels could move another's scores.
    """

    concave_start: int  # a concave loss needs only a rough start
    convex_start: int  # also a check of the concave losses, so that both can share a batch
    shortest: int


_LENGTHS = _Lengths(concave_start=3, convex_start=13, shortest=5)
_ROUGH_LENGTHS = _Lengths(concave_start=2, convex_start=5, shortest=3)  # `stall` soon ends these


@dataclass(frozen=True, eq=False)
class Solution:
    """Arrays have a row per problem."""

    coef: Array
    dual_sums: Array  # of the z-step's duals, which are exactly zero off the support
    paths: list[list[float]]  # the objective at the convex start, then after each DCA step
    n_iter: np.ndarray
    rho: np.ndarray
    status: Status

    @classmethod
    def join(cls, parts: list["Solution"]) -> "Solution":
        xp = namespace(parts[0].coef)
        return cls(
            xp.concat([part.coef for part in parts]),
            xp.concat([part.dual_sums for part in parts]),
            [path for part in parts for path in part.paths],
            np.concat([part.n_iter for part in parts]),
            np.concat([part.rho for part in parts]),
            worst_status(part.status for part in parts),
        )

    def take(self, which: np.ndarray) -> "Solution":
        rows, paths = like(which, self.coef), [self.paths[each] for each in which]
        per_problem = (self.coef[rows], self.dual_sums[rows], paths, self.n_iter[which])
        return Solution(*per_problem, self.rho[which], self.status)


class WarmStart(NamedTuple):
    """Where to resume each problem, such as its solution at another rank."""

    coef: Array
    rho: np.ndarray

    def take(self, which: np.ndarray) -> "WarmStart":
        return WarmStart(self.coef[like(which, self.coef)], self.rho[which])


class Polisher(Protocol):
    """Another solver, which is offered the unfinished problems at growing intervals."""

    def take(self, problems: Problems, coef: Array, support: np.ndarray, n_iter: int) -> np.ndarray:
        """Return which it has solved, given their best `coef` and their `support`."""


def minimise(
    blocks: Blocks,
    ridge: Ridge,
    problems: Problems,
    stopping: Stopping,
    start: WarmStart | None = None,
    polisher: Polisher | None = None,
) -> Solution:
    """Minimise ``0.5 |w|**2 + sum_i cost_i loss(margin_i - sign_i f_i)`` for each problem.

    The `blocks` are new `SplitBlock`s, and hold the state of this solve alone.

    A problem begins at `start`, or else at the convex limit of its loss. After each round of ADMM,
    an iterate that lowers the true objective becomes the next DCA step; any other is iterated
    further. A problem is finished, and leaves the batch, when its subproblem's duality gap plus the
    last descent is at most `tol` times the objective and the residual is small: it is stationary.
    It is also finished by a step that gains less than `stopping.stall`, or by the `polisher`.
    """
    coef, live = ridge.zeros(len(problems)), np.arange(len(problems))
    admm, record = ADMM(blocks, ridge, stopping), _Record(problems, coef)
    round_ = _convex_start(blocks, ridge, problems)
    if start is not None:
        coef[:, : start.coef.shape[1]] = start.coef[:, : coef.shape[1]]
        round_ = replace(round_, number=1, rho=start.rho, convex=0 * round_.convex)
        record.resume(*admm.run(round_, coef, 0))
        # In a new round, the first step reuses the values that were just measured.
        round_ = replace(round_, number=2)
    concave, next_offer = problems.needs_dca(), 0.0
    status: Status = "converged"
    lengths = _ROUGH_LENGTHS if stopping.stall else _LENGTHS
    while True:
        length = min(max(admm.n_iter // 5, lengths.shortest), _LONGEST_ROUND)
        if admm.n_iter == 0 and start is None:
            length = lengths.concave_start if concave.any() else lengths.convex_start
        coef, progress, dual_sums = admm.run(
            round_, coef, min(length, stopping.max_iter - admm.n_iter)
        )
        moved, finished = record.judge(live, round_.convex > 0, progress, stopping)
        # Convex problems sit out a check that they would not have had alone.
        early = start is None and concave.any() and admm.n_iter < lengths.convex_start
        idle = ~concave[live] & early
        finished &= ~idle
        record.keep(live, coef, dual_sums, admm.n_iter, round_.rho)
        if polisher and admm.n_iter >= next_offer:
            # A concave loss's convex start is ADMM's to find.
            offered = np.flatnonzero(~finished & ~(concave[live] & (round_.convex > 0)))
            if len(which := live[offered]):
                best, next_offer = record.best(which), _OFFER_SPACING * admm.n_iter
                state = (best, progress.support[offered], admm.n_iter)
                finished[offered] = polisher.take(problems.take(which), *state)
        if finished.all():
            break
        if admm.n_iter >= stopping.max_iter or stopping.out_of_time():
            status = "max_iter" if admm.n_iter >= stopping.max_iter else "max_time"
            break
        stopping.report("Fitting", 1 - (~finished).sum() / len(problems))
        going = np.flatnonzero(~finished)
        round_ = _next_round(round_, progress, moved, idle, going)
        coef, live = coef[like(going, coef)], live[going]
    return record.solution(status)


def _convex_start(blocks: Blocks, ridge: Ridge, problems: Problems) -> Round:
    spread = float(blocks.total(SplitBlock.scatter)[0]) / ridge.total_weight or 1.0
    convex = np.where(problems.needs_dca(), np.minimum(1, _START_C / (problems.C * spread)), 1)
    rho = initial_rho(problems.C * convex)
    return Round(0, problems, _FAR * spread, rho, convex, None, np.zeros(len(problems), bool))


def _next_round(
    round_: Round, progress: Progress, moved: np.ndarray, idle: np.ndarray, going: np.ndarray
) -> Round:
    rho = np.where(idle, round_.rho, adapted_rho(round_.rho, progress, round_.problems.C))
    rho /= np.where(moved & (round_.convex > 0), round_.convex, 1)  # C rises to its true value
    return Round(
        number=round_.number + 1,
        problems=round_.problems.take(going),
        far=round_.far,
        rho=rho[going],
        convex=np.where(moved, 0, round_.convex)[going],
        kept=going if len(going) < len(moved) else None,
        moved=moved[going],
    )


class _Record:
    """The best iterate of each problem so far, and its path."""

    def __init__(self, problems: Problems, zeros: Array) -> None:
        self._concave = problems.needs_dca()
        self._objective = np.full(len(problems), np.inf)
        self._paths: list[list[float]] = [[] for _ in range(len(problems))]
        self._n_iter = np.zeros(len(problems), int)
        self._rho = np.zeros(len(problems))
        self._coef, self._dual_sums = zeros + 0.0, None
        self._better = np.zeros(0, int)
        self._at_start = np.zeros(len(problems), bool)

    def resume(self, coef: Array, progress: Progress, dual_sums: Array) -> None:
        """Make a given start the iterate to beat.

        ADMM may first go far astray from it, to where a bounded loss is flat and so stationary.
        """
        self._coef, self._dual_sums = coef + 0.0, dual_sums
        self._objective[:], self._at_start[:] = progress.objective, True

    def judge(
        self, live: np.ndarray, starting: np.ndarray, progress: Progress, stopping: Stopping
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return which problems take a DCA step now, and which are finished."""
        tol = stopping.tol
        descent, concave = self._objective[live] - progress.objective, self._concave[live]
        started = starting & progress.within(np.where(concave, max(tol, _START_TOL), tol))
        moved = np.where(starting, started & concave, descent > 0)
        stationary = progress.within(tol, pending=np.maximum(descent, 0))
        if stopping.stall:
            slow = (descent > 0) & (descent < stopping.stall * progress.objective)
            stationary |= slow & progress.within(max(1, _STALLED_GAP * tol))
        finished = np.where(starting, started & ~concave, stationary)
        finished &= ~(self._at_start[live] & moved)  # a small first step says little
        # A start's duals are only guessed, so an iterate within `tol` of it names the support.
        self._better = np.flatnonzero(started | (descent > 0) | (finished & self._at_start[live]))
        self._at_start[live[self._better]] = False
        self._objective[live[self._better]] = progress.objective[self._better]
        for position in np.flatnonzero(moved):
            self._paths[live[position]].append(float(progress.objective[position]))
        return moved, finished

    def keep(
        self, live: np.ndarray, coef: Array, dual_sums: Array, n_iter: int, rho: np.ndarray
    ) -> None:
        if self._dual_sums is None:
            self._dual_sums = namespace(coef).zeros_like(dual_sums)
        source, target = like(self._better, coef), like(live[self._better], coef)
        self._coef[target], self._dual_sums[target] = coef[source], dual_sums[source]
        self._n_iter[live], self._rho[live] = n_iter, rho

    def best(self, which: np.ndarray) -> Array:
        return self._coef[like(which, self._coef)]

    def solution(self, status: Status) -> Solution:
        paths = [
            path or [float(last)] for path, last in zip(self._paths, self._objective, strict=True)
        ]
        return Solution(self._coef, self._dual_sums, paths, self._n_iter, self._rho, status)
