"""A learner's settings, tried on one sample at one rung."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from robustkernel._base.threads import parallel_map
from robustkernel._search.learners import KernelLearner
from robustkernel._search.pieces import Outcome, Piece, Task
from robustkernel._search.results import Part
from robustkernel._search.samples import Sample
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.finishing.headroom import Residuals
from robustkernel._solvers.plan import Rung
from robustkernel._solvers.stopping import Status, Stopping, worst_status
from robustkernel._solvers.targets import Settings


@dataclass(frozen=True, eq=False)
class Trial:
    """Once it has run, `oof` is (mixtures, rows, outputs), and `parts` hold any model."""

    learner: KernelLearner
    settings: Settings
    pieces: Sequence[Piece]
    oof: np.ndarray = field(default_factory=lambda: np.empty(0))
    parts: Sequence[Part] = ()

    @property
    def sample(self) -> Sample:
        return self.pieces[0].sample

    @property
    def rung(self) -> Rung:
        return self.pieces[0].rung

    @property
    def higher(self) -> Rung | None:
        return self.pieces[0].higher

    @cached_property
    def status(self) -> Status:
        return worst_status(s for each in self.pieces for s in (each.status, each.learned.status))

    def residuals(self, scores: np.ndarray) -> Residuals:
        return Residuals.of(scores.T, self.sample.targets, self.sample.parts)

    def headroom(self, scores: np.ndarray) -> float:
        """Return the share of what (rows, outputs) `scores` leave that a higher rung may explain.

        The first split's kernel stands for those of the others.
        """
        factor, C = self.pieces[0].factor, max(C for C, _ in self.settings)
        if self.higher is None or self.status != "converged":
            return 0.0
        assert isinstance(factor, LowRankFactor)
        return self.residuals(scores).headroom(factor.kernel, factor.X, C, factor.basis)


def run(
    work: Sequence[tuple[Trial, Task]], stopping: Stopping, sets: np.ndarray | None = None
) -> list[Trial]:
    """Run each trial's task, side by side where their factors are small."""
    jobs = [(piece, task) for trial, task in work for piece in trial.pieces]
    done: list[Piece] = []

    def job(pair: tuple[Piece, Task]) -> Outcome:
        stopping.report("Searching", len(done) / len(jobs))
        outcome = pair[0].run(pair[1], sets)
        done.append(pair[0])
        return outcome

    small = all(each.plan.is_small(each.plan.rung_like(task.rung).rank) for each, task in jobs)
    # Narrow kernels come last and take longest; starting with them keeps every core busy.
    outcomes = iter(parallel_map(job, jobs[::-1], serial=not small)[::-1])
    trials = []
    for trial, _ in work:
        own = [next(outcomes) for _ in trial.pieces]
        oof = sum(each.totals for each in own) / trial.sample.times_held_out[:, None]
        parts = [each.part for each in own if each.part is not None]
        trials.append(replace(trial, pieces=[each.piece for each in own], oof=oof, parts=parts))
    return trials
