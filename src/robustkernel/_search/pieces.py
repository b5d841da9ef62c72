"""One learned kernel's share of a search: settings and training sets, solved on one factor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robustkernel._base.arrays import like
from robustkernel._search.balance import centred
from robustkernel._search.learners import Learned
from robustkernel._search.results import Part
from robustkernel._search.samples import Sample
from robustkernel._solvers.dca import WarmStart
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.headroom import Headroom
from robustkernel._solvers.plan import FitPlan, Purpose, Request, Rung, plan_fit
from robustkernel._solvers.rungs import AnyFactor, climb, factorise, headroom_of, raised, solve_at
from robustkernel._solvers.solved import Solved
from robustkernel._solvers.stopping import Status
from robustkernel._solvers.targets import Settings


@dataclass(frozen=True, eq=False)
class Task:
    """Settings to solve on some training sets, and the (mixtures, settings) sums to score.

    If the sets include that of all rows, the first mixture of its solutions is kept as a model.
    """

    settings: Settings
    folds: Sequence[int]
    mixtures: np.ndarray
    rung: Rung | None  # None is the one that each piece was last on
    deadline: float | None
    rough: bool = True  # as in `FitPlan`
    climbs: bool = False  # whether to go on up from the rung, as a single fit does


@dataclass(frozen=True, eq=False)
class Solutions:
    """`start` has the axes (settings, folds, outputs)."""

    settings: Settings
    folds: list[int]
    start: WarmStart

    def resumed(self, settings: Settings, folds: list[int]) -> WarmStart:
        """Resume each set from its own solution, or else from a typical split's.

        That is the one of median rho: a split that lacks a rare class has almost none.
        """
        (coef, rho), at = self.start, np.array([self.settings.index(each) for each in settings])
        typical = np.argsort(rho[at], axis=1, kind="stable")[:, [len(self.folds) // 2]]
        own = np.array([[self.folds.index(k) if k in self.folds else -1] for k in folds])
        index = at[:, None, None], np.where(own >= 0, own, typical), np.arange(rho.shape[2])
        coef = coef[tuple(like(each, coef) for each in index)]
        return WarmStart(coef.reshape(rho[index].size, -1), rho[index].ravel())


@dataclass(frozen=True, eq=False)
class Piece:
    """A kernel on a sample, with what its last solve has left for the next.

    A factor is kept whole only if it is small. A larger one keeps its landmarks.
    """

    learned: Learned
    sample: Sample
    plan: FitPlan
    rung: Rung
    factor: AnyFactor | None = None
    solutions: Solutions | None = None
    status: Status = "converged"
    headroom: Headroom = field(default_factory=Headroom)  # of its landmarks, when screened
    sketches: dict[int, Duals] = field(default_factory=dict)  # of each split's functions

    @classmethod
    def planned(
        cls, learned: Learned, sample: Sample, C: float, request: Request, purpose: Purpose
    ) -> "Piece":
        sizes = Sizes.of(learned.kernel, sample.X, _weights(learned, sample))
        plan = plan_fit(sizes, request, C, purpose, learned.effort)
        return cls(learned, sample, plan, Rung(plan.ranks[0]))

    def rung_for(self, task: Task) -> Rung:
        return self.plan.rung_like(task.rung or self.rung)

    def run(self, task: Task, sets: np.ndarray | None = None) -> "Outcome":
        """Solve our part of the task, on other training `sets` if those are given."""
        sample, learned, rung = self.sample, self.learned, self.rung_for(task)
        if not (folds := [fold for fold in learned.folds if fold in task.folds]):
            return Outcome(self, 0.0, None)
        plan = self._plan_for(task)
        targets = sample.targets if sets is None else sample.targets.on(sets)
        problems = targets.problems(task.settings, learned.outputs, folds)
        work = rung, targets, problems, plan, self._start(task.settings, folds)
        if task.climbs:
            solved, rung = climb(self._factor(rung, plan), *work)
        else:
            solved = solve_at(self._factor(rung, plan), *work)
        positions = np.arange(len(problems)).reshape(len(task.settings), len(folds), -1)
        which = dict(zip(folds, positions.swapaxes(0, 1), strict=True))
        part = None
        if (final := which.pop(sample.everything, None)) is not None:
            part = Part.of(learned, solved, final, task.mixtures[0], plan.stopping.tol)
        after = replace(
            self,
            rung=rung,
            status=solved.solution.status,
            sketches={split: solved.sketch(each) for split, each in which.items()},
        )
        if sample.everything not in task.folds:
            Cs = [C for C, _ in task.settings]
            after = replace(after, headroom=headroom_of(solved.factor, targets, Cs, plan))
        # An exact factor of one split is large, and is never needed again.
        if not plan.exact or sample.everything in learned.folds:
            factor, (coef, rho) = solved.factor, solved.warm_start
            start = WarmStart(coef.reshape(*positions.shape, -1), rho.reshape(positions.shape))
            kept = factor if plan.is_small(factor.rank) else _without_features(factor)
            after = replace(after, factor=kept, solutions=Solutions(task.settings, folds, start))
        return Outcome(after, self._held_out(solved, which, task.mixtures), part)

    def _plan_for(self, task: Task) -> FitPlan:
        """Keep the tolerance, or DCA could go on to a model that was never scored."""
        stopping = replace(self.plan.stopping, deadline=task.deadline, progress=None)
        return replace(self.plan, stopping=stopping, rough=task.rough)

    def _factor(self, rung: Rung, plan: FitPlan) -> AnyFactor:
        factor = self.factor
        if factor is None:
            weights = _weights(self.learned, self.sample)
            factor = factorise(*self.learned.on(self.sample.X), weights, plan)
        elif isinstance(factor, LowRankFactor) and not plan.is_small(factor.rank):
            factor = factor.afresh()  # so that its features go when this solve is done
        return raised(factor, rung, plan)

    def _start(self, settings: Settings, folds: list[int]) -> WarmStart | None:
        last = self.solutions
        # The duals of an exact solution are no start on other rows.
        if last is None or (self.plan.exact and not set(folds) <= set(last.folds)):
            return None
        return last.resumed(settings, folds)

    def _held_out(
        self, solved: Solved, which: dict[int, np.ndarray], mixtures: np.ndarray
    ) -> np.ndarray:
        """Sum each row's scores over the splits that hold it out: (mixtures, rows, outputs)."""
        targets, outputs = self.sample.targets, self.learned.outputs
        totals = np.zeros((len(mixtures), len(targets.codes), len(targets.outputs)), np.float32)
        for split, positions in which.items():
            test, shares = np.unique(self.sample.folds.splits[split][1]), mixtures.sum(axis=1)
            values = centred(solved.values(positions, mixtures), shares, targets, split, outputs)
            totals[:, test, outputs] += values[..., test].mT
        return totals


@dataclass(frozen=True, eq=False)
class Outcome:
    piece: Piece
    totals: np.ndarray | float
    part: Part | None


def _weights(learned: Learned, sample: Sample) -> np.ndarray:
    """Rows that no set trains on are only scored, which halves the cost of one fold's factor."""
    return sample.targets.weights * sample.targets.sets[list(learned.folds)].any(axis=0)


def _without_features(factor: AnyFactor) -> LowRankFactor | None:
    return factor.afresh() if isinstance(factor, LowRankFactor) else None
