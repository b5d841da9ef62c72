"""A learner's settings, solved in the folds of some rows.

A `Sample` is the rows, and a `Job` says what to solve on them. A `Trial` has a `KernelFit` for each
kernel that its learner made: one for all folds if the kernel is fixed, and else one for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from robustkernel._base.arrays import Matrix, is_tensor, like, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._search.folds import Folds
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._search.result import FoldPart, Part
from robustkernel._search.target import Target
from robustkernel._solvers.approximation import ApproximationGap
from robustkernel._solvers.dca import WarmStart
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.fit import AnyFactor, Solved, factorise, gap_of, raised, refine, solve_at
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import FitPlan, Purpose, Request, Stage, plan_fit
from robustkernel._solvers.problems import Responses, Settings
from robustkernel._solvers.stopping import Status, Stopping, worst_status

_RAREST_KEPT = 50


@dataclass(frozen=True, eq=False)
class Sample:
    """All rows, or some on which to compare settings. `rows` are sorted positions in the data."""

    X: Matrix
    target: Target
    folds: Folds
    rows: np.ndarray

    @classmethod
    def whole(cls, X: Matrix, target: Target, folds: Folds) -> Self:
        return cls(X, target, folds, np.arange(X.shape[0]))

    @cached_property
    def responses(self) -> Responses:
        """The target's, with a training set for each split and then one of all rows."""
        return self.target.responses.on(self.target.shares(self.folds.training_sets()))

    @property
    def splits(self) -> range:
        return range(len(self.folds.splits))

    @property
    def everything(self) -> int:
        """The position of the training set that has all rows."""
        return len(self.folds.splits)

    def drawn(self, size: int, seed: int) -> "Sample":
        if size >= len(self.rows):
            return self
        rows = draw_rows(self.responses.strata, self.responses.weights, size, seed)
        X = self.X[like(rows, self.X)] if is_tensor(self.X) else take_rows(self.X, rows)
        return Sample(X, self.target.take(rows), self.folds.take(rows), rows)


def draw_rows(strata: np.ndarray, weights: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return random rows that have weight, topped up for rare strata. Larger draws nest."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    strata = strata[order]
    rare = [order[strata == each][:_RAREST_KEPT] for each in np.unique(strata)]
    return np.unique(np.concat([order[:size], *rare]))


@dataclass(frozen=True, eq=False)
class Job:
    """Settings to solve on some training sets, and the (mixtures, settings) sums to score.

    If the sets include that of all rows, the first mixture of its solutions is kept as a model.
    """

    settings: Settings
    folds: Sequence[int]
    mixtures: np.ndarray
    stage: Stage | None  # None is the one that each kernel was last at
    deadline: float | None
    rough: bool = True  # as in `FitPlan`
    refines: bool = False  # whether to follow the rank schedule from there, as a single fit does


@dataclass(frozen=True, eq=False)
class Solutions:
    """`start` has the axes (settings, folds, outputs)."""

    settings: Settings
    folds: list[int]
    start: WarmStart

    def resumed(self, settings: Settings, folds: list[int]) -> WarmStart:
        """Resume each set from its own solution, or else from a typical split's.

        That is the one of median rho: a split that lacks a rare stratum has almost none.
        """
        (coef, rho), at = self.start, np.array([self.settings.index(each) for each in settings])
        typical = np.argsort(rho[at], axis=1, kind="stable")[:, [len(self.folds) // 2]]
        own = np.array([[self.folds.index(k) if k in self.folds else -1] for k in folds])
        index = at[:, None, None], np.where(own >= 0, own, typical), np.arange(rho.shape[2])
        coef = coef[tuple(like(each, coef) for each in index)]
        return WarmStart(coef.reshape(rho[index].size, -1), rho[index].ravel())


@dataclass(frozen=True, eq=False)
class KernelFit:
    """A kernel on a sample, with what its last solve has left for the next.

    A factor is kept whole only if it is small. A larger one keeps its landmarks.
    """

    learned: Learned
    sample: Sample
    plan: FitPlan
    stage: Stage
    factor: AnyFactor | None = None
    solutions: Solutions | None = None
    status: Status = "converged"
    gap: ApproximationGap = field(default_factory=ApproximationGap)  # when it was screened

    @classmethod
    def planned(
        cls, learned: Learned, sample: Sample, C: float, request: Request, purpose: Purpose
    ) -> Self:
        sizes = Sizes.of(learned.kernel, sample.X, _weights(learned, sample))
        plan = plan_fit(sizes, request, C, purpose, learned.effort)
        return cls(learned, sample, plan, Stage(plan.ranks[0]))

    def stage_for(self, job: Job) -> Stage:
        return self.plan.stage_like(job.stage or self.stage)

    def run(self, job: Job, sets: np.ndarray | None = None) -> "_Outcome":
        """Solve our part of the job, on other training `sets` if those are given."""
        sample, learned, stage = self.sample, self.learned, self.stage_for(job)
        if not (folds := [fold for fold in learned.folds if fold in job.folds]):
            return _Outcome(self)
        # The tolerance stays, or DCA could go on to a model that was never scored.
        stopping = replace(self.plan.stopping, deadline=job.deadline, progress=None)
        plan = replace(self.plan, stopping=stopping, rough=job.rough)
        responses = sample.responses if sets is None else sample.responses.on(sets)
        problems = sample.target.problems(responses.sets, job.settings, learned.outputs, folds)
        work = stage, responses, problems, plan, self._start(job.settings, folds)
        if job.refines:
            solved, stage = refine(self._factor(stage, plan), *work)
        else:
            solved = solve_at(self._factor(stage, plan), *work)
        after = replace(self, stage=stage, status=solved.solution.status)
        if sample.everything not in job.folds:
            Cs = [C for C, _ in job.settings]
            after = replace(after, gap=gap_of(solved.factor, responses, Cs, plan))
        positions = np.arange(len(problems)).reshape(len(job.settings), len(folds), -1)
        # An exact factor of one split is large, and is never needed again.
        if not plan.exact or sample.everything in learned.folds:
            factor, (coef, rho) = solved.factor, solved.warm_start
            start = WarmStart(coef.reshape(*positions.shape, -1), rho.reshape(positions.shape))
            kept = factor if plan.is_small(factor.rank) else _without_features(factor)
            after = replace(after, factor=kept, solutions=Solutions(job.settings, folds, start))
        which, part = dict(zip(folds, positions.swapaxes(0, 1), strict=True)), None
        if (final := which.pop(sample.everything, None)) is not None:
            part = Part.of(learned, solved, final, job.mixtures[0], stopping.tol)
        if not which:
            return _Outcome(after, part)
        return _Outcome(after, part, *self._held_out(solved, which, job.mixtures))

    def _factor(self, stage: Stage, plan: FitPlan) -> AnyFactor:
        factor = self.factor
        if factor is None:
            weights = _weights(self.learned, self.sample)
            factor = factorise(*self.learned.on(self.sample.X), weights, plan)
        elif isinstance(factor, LowRankFactor) and not plan.is_small(factor.rank):
            factor = factor.afresh()  # so that its features go when this solve is done
        return raised(factor, stage, plan)

    def _start(self, settings: Settings, folds: list[int]) -> WarmStart | None:
        last = self.solutions
        # The duals of an exact solution are no start on other rows.
        if last is None or (self.plan.exact and not set(folds) <= set(last.folds)):
            return None
        return last.resumed(settings, folds)

    def _held_out(
        self, solved: Solved, which: dict[int, np.ndarray], mixtures: np.ndarray
    ) -> tuple[FoldPart, np.ndarray]:
        """Return the splits' functions, and each row's scores summed over its test sets."""
        sample, outputs, sizes = self.sample, self.learned.outputs, mixtures.sum(axis=1)
        totals = np.zeros((len(mixtures), len(sample.rows), sample.responses.n_outputs), np.float32)
        support, coef, intercept = solved.functions(np.hstack(list(which.values())), mixtures)
        intercept = intercept.reshape(len(mixtures), len(which), -1).copy()
        for at, (split, positions) in enumerate(which.items()):
            values = solved.values(positions, mixtures)
            offsets = sample.target.offsets(values, sizes, sample.responses.sets[split], outputs)
            test = np.unique(sample.folds.splits[split][1])
            totals[:, test, outputs] += (values[..., test] + offsets[..., None]).mT
            intercept[:, at] += offsets
        functions = support, coef.reshape(len(support), *intercept.shape), intercept
        return FoldPart(self.learned.kernel, sample.X, list(which), outputs, *functions), totals


class _Outcome(NamedTuple):
    fit: KernelFit
    part: Part | None = None
    fold_part: FoldPart | None = None
    totals: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class Trial:
    """Once it has run, `oof` is (mixtures, rows, outputs), and the parts hold its models."""

    learner: KernelLearner
    settings: Settings
    fits: Sequence[KernelFit]
    oof: np.ndarray = field(default_factory=lambda: np.empty(0))
    parts: Sequence[Part] = ()
    fold_parts: Sequence[FoldPart] = ()

    @property
    def sample(self) -> Sample:
        return self.fits[0].sample

    @property
    def plan(self) -> FitPlan:
        return self.fits[0].plan

    @property
    def stage(self) -> Stage:
        return self.fits[0].stage

    @property
    def is_refined(self) -> bool:
        return self.stage != Stage(self.plan.ranks[0])

    @cached_property
    def status(self) -> Status:
        return worst_status(s for each in self.fits for s in (each.status, each.learned.status))

    @property
    def gap(self) -> ApproximationGap:
        """The first split's kernel stands for those of the others."""
        return self.fits[0].gap if self.status == "converged" else ApproximationGap()


def run(
    work: Sequence[tuple[Trial, Job]], stopping: Stopping, sets: np.ndarray | None = None
) -> list[Trial]:
    """Run each trial's job, side by side where their factors are small."""
    pairs = [(fit, job) for trial, job in work for fit in trial.fits]
    done: list[KernelFit] = []

    def run_one(pair: tuple[KernelFit, Job]) -> _Outcome:
        stopping.report("Searching", len(done) / len(pairs))
        outcome = pair[0].run(pair[1], sets)
        done.append(pair[0])
        return outcome

    small = all(fit.plan.is_small(fit.stage_for(job).rank) for fit, job in pairs)
    # Narrow kernels come last and take longest; starting with them keeps every core busy.
    outcomes = iter(parallel_map(run_one, pairs[::-1], serial=not small)[::-1])
    trials = []
    for trial, _ in work:
        fits, parts, fold_parts, totals = zip(*(next(outcomes) for _ in trial.fits), strict=True)
        oof = sum(totals) / trial.sample.folds.times_held_out[:, None]
        models = list(filter(None, parts)), list(filter(None, fold_parts))
        trials.append(Trial(trial.learner, trial.settings, fits, oof, *models))
    return trials


def _weights(learned: Learned, sample: Sample) -> np.ndarray:
    """Rows that no set trains on are only scored, which halves the cost of one fold's factor."""
    return sample.responses.weights * sample.responses.sets[list(learned.folds)].any(axis=0)


def _without_features(factor: AnyFactor) -> LowRankFactor | None:
    return factor.afresh() if isinstance(factor, LowRankFactor) else None
