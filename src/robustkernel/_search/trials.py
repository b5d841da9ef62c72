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
from robustkernel._solvers.headroom import Headroom
from robustkernel._solvers.plan import FitPlan, Rung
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
    def plan(self) -> FitPlan:
        return self.pieces[0].plan

    @property
    def rung(self) -> Rung:
        return self.pieces[0].rung

    @property
    def has_climbed(self) -> bool:
        return self.rung != Rung(self.plan.ranks[0])

    @cached_property
    def status(self) -> Status:
        return worst_status(s for each in self.pieces for s in (each.status, each.learned.status))

    @property
    def headroom(self) -> Headroom:
        """The first split's kernel stands for those of the others."""
        return self.pieces[0].headroom if self.status == "converged" else Headroom()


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

    small = all(each.plan.is_small(each.rung_for(task).rank) for each, task in jobs)
    # Narrow kernels come last and take longest; starting with them keeps every core busy.
    outcomes = iter(parallel_map(job, jobs[::-1], serial=not small)[::-1])
    trials = []
    for trial, _ in work:
        own = [next(outcomes) for _ in trial.pieces]
        oof = sum(each.totals for each in own) / trial.sample.times_held_out[:, None]
        parts = [each.part for each in own if each.part is not None]
        trials.append(replace(trial, pieces=[each.piece for each in own], oof=oof, parts=parts))
    return trials
