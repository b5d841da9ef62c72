"""Comparing settings, with more of them, more rank and more rows for as long as that matters.

Every learner starts at the first stage of its rank schedule, on a sample of the rows. Then, until
nothing changes:

- a leader at an edge of a default grid gets a neighbour beyond that edge;
- a learner whose approximation gap could take it into the lead goes to its next stage;
- a narrower kernel joins if it can explain what the leader leaves.

If that took more than the first stage, the best learners are compared again on more rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix, like, map_rows, spread, to_numpy
from robustkernel._base.threads import parallel_map
from robustkernel._base.weights import as_counts
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.grid import WIDTH_STEP, Grid
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._search.trials import Job, KernelFit, Sample, Trial, run
from robustkernel._solvers.plan import (
    COMPARISON_GAP_TOLERANCE,
    GAP_TOLERANCE,
    ROW_GROWTH,
    Request,
    Stage,
    may_sweep,
)
from robustkernel._solvers.problems import Settings
from robustkernel._solvers.stopping import Status, worst_status

_FINALISTS = 2  # go to the next stage, or to more rows, together
_CLEAR_LEAD = 2.0  # in log likelihood, over the neighbour on the other side, for an edge to count
# Sweeps mostly realise this share of the hoped gap, but not so surely as to outweigh a lead.
_LIKELY_SHARE, _MOST_CREDIT = 0.3, 30.0
_MOST_WIDENINGS = 8
# A narrower kernel must explain this share of the residuals, or more before any rank is raised.
_NARROWER_WIDTHS, _WORTH_EXPLAINING, _OBVIOUS = 4, 0.03, 0.25
_FIRST = Stage(0)

_PARTS, _JUDGED_ROWS, _SIGNIFICANT = 5, 500, 3.0
_FAINT = 0.02  # is added to the variance, since a nearly perfect model leaves nothing to find


@dataclass(frozen=True, eq=False)
class Screening:
    """Arrays have an entry for each of the trials' `settings`, as scored on the `sample`."""

    trials: list[Trial]
    settings: list[dict[str, Any]]
    oof: np.ndarray  # (settings, rows, outputs), and NaN for a row that no split holds out
    likelihoods: np.ndarray  # the mean log likelihood in each split
    gains: np.ndarray  # as in `Target.score`
    credits: np.ndarray  # what the sweeps of a refit are likely to add to a gain
    sample: Sample
    status: Status


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a model leaves of the responses, to judge without a fit whether a kernel explains it.

    A row's neighbours under the kernel vote with their residuals. Only rows of other folds vote, so
    that neither a row itself nor its copies can vouch for it.
    """

    X: Matrix
    values: np.ndarray  # (rows, outputs)
    counts: np.ndarray  # zero for a row without a score
    parts: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, sample: Sample) -> Self:
        """`scores` is (rows, outputs), and NaN where there is none."""
        counts = as_counts(sample.responses.weights) * sample.responses.sets[-1]
        counts *= np.isfinite(scores[:, 0])
        shares = counts / counts.sum()
        wanted = sample.responses.values().T
        fitted = np.nan_to_num(scores).clip(wanted.min(), wanted.max()).astype(float)
        wanted, fitted = wanted - shares @ wanted, fitted - shares @ fitted
        slopes = (shares @ (wanted * fitted) / (shares @ fitted**2 + 1e-12)).clip(0)
        # A single split gives no parts, but copies still have equal scores.
        parts = np.unique(scores[:, 0].round(4), return_inverse=True)[1] % _PARTS
        for split, (_, test) in enumerate(sample.folds.splits if len(sample.splits) > 1 else ()):
            parts[test] = split % _PARTS
        return cls(sample.X, wanted - slopes * fitted, counts, parts)

    def explained(self, kernel: FittedKernel, C: float) -> float:
        """Return the share of their variance that the votes explain, or 0 if chance could."""
        judged = spread(np.flatnonzero(self.counts), _JUDGED_ROWS)
        judged = judged[np.argsort(self.parts[judged], kind="stable")]
        edges = np.searchsorted(self.parts[judged], np.arange(_PARTS + 1))
        vote = partial(_votes, kernel, kernel.centres(self.X, judged), edges)
        ballots = self.values * self.counts[:, None]
        votes = np.sum(map_rows(vote, self.X, ballots, self.parts, width=len(judged)), axis=0)
        counts, residuals = self.counts[judged], self.values[judged]
        votes -= counts @ votes / counts.sum()
        agreement = (residuals * votes).sum(axis=1)
        slope, bend = counts @ agreement, (counts @ votes**2).sum()
        if slope <= _SIGNIFICANT * np.sqrt(counts @ agreement**2):
            return 0.0
        length = min(slope / bend, 2 * C)  # a row's dual is at most about 2 C times its residual
        variance = (counts @ residuals**2).sum() + _FAINT * counts.sum()
        # Widths that see only the nearest row tie, and round-off must not choose among them.
        return round(float(length * (2 * slope - length * bend) / variance), 3)


@dataclass(frozen=True, eq=False)
class _Scored:
    """A trial as judged on the first sample. Arrays have an entry per setting."""

    trial: Trial
    oof: np.ndarray
    likelihoods: np.ndarray
    gains: np.ndarray
    rise: float = np.inf  # of its best gain over that at its last stage, as a share

    @property
    def best(self) -> int:
        return int(self.gains.round(9).argmax())

    @property
    def gain(self) -> float:
        return float(self.gains.max().round(9))

    @property
    def hope(self) -> float:
        """The gain that later stages may reach. Sweeps have closed some of the gap."""
        gap = min(self.trial.gap.hoped, self.rise if self.trial.stage.sweeps else np.inf)
        return self.gain * (1 + gap) if gap > COMPARISON_GAP_TOLERANCE else self.gain

    @property
    def credit(self) -> float:
        """A low rank understates a narrow kernel, which would lose every near tie without this."""
        gap = min(self.trial.gap.hoped, COMPARISON_GAP_TOLERANCE)
        return (
            0.0 if self.trial.stage.sweeps else min(_LIKELY_SHARE * gap * self.gain, _MOST_CREDIT)
        )


class Screener:
    """Every trial is judged on the rows of the first sample, however many it was fitted on."""

    def __init__(self, whole: Sample, grid: Grid, request: Request) -> None:
        self._whole, self._grid, self._request = whole, grid, request
        sampled = all(learner.takes_samples(request) for learner in grid.learners)
        self._size = request.screened_rows if sampled else len(whole.rows)
        self._first = self._sample = whole.drawn(self._size, request.seed)
        self._scored: dict[KernelLearner, _Scored] = {}
        self._widenings = 0
        self._status: Status = "converged"

    def screen(self) -> Screening:
        learners, timed = self._grid.learners, self._request.stopping.deadline is not None
        # Under a deadline the kernels go one by one, so that those which are reached are whole.
        for some in [[each] for each in learners] if timed else [learners]:
            if not (self._scored and self._out_of_time()):
                self._run([(self._trial(learner), _FIRST) for learner in some])
        if (work := self._narrower(_OBVIOUS)) and not self._out_of_time():
            self._run(work)
        self._settle()
        before = None
        while self._needs_more_rows(before) and not self._out_of_time():
            before, self._size = self._leader.trial.learner, ROW_GROWTH * self._size
            self._sample = self._whole.drawn(self._size, self._request.seed)
            stage, finalists = self._leader.trial.stage, self._ranked()[:_FINALISTS]
            self._run([(self._again(each.trial, each.trial.settings), stage) for each in finalists])
            self._settle()
        return self._report()

    @property
    def _leader(self) -> _Scored:
        return self._ranked()[0]

    def _ranked(self) -> list[_Scored]:
        return sorted(self._scored.values(), key=lambda each: -each.gain)

    def _settle(self) -> None:
        probed = False
        while True:
            work = self._beyond_edges() or self._promotions()
            if not (work or probed):
                work, probed = self._narrower(_WORTH_EXPLAINING), True
            if not work or self._out_of_time():
                return
            self._run(work)

    def _needs_more_rows(self, last_leader: KernelLearner | None) -> bool:
        trial = self._leader.trial
        changing = trial.is_refined and trial.learner is not last_leader
        return changing and self._sample is not self._whole

    def _promotions(self) -> list[tuple[Trial, Stage]]:
        """Return the next stage of the learners that could then lead, the most hopeful first."""
        leader = self._leader
        lead = leader.gain
        if not leader.trial.is_refined:  # among equals, only a clear upset is worth the cost
            lead *= 1 + COMPARISON_GAP_TOLERANCE
        hopeful = [each for each in self._scored.values() if each.hope > max(lead, each.gain)]
        # Landmarks catch so little of a fine pattern that its gap is underrated.
        wider = leader.trial.stage.sweeps and leader.trial.learner.rescaled(1 / WIDTH_STEP)
        rival = self._find(wider) if wider else None
        if rival and rival.gain < rival.hope <= lead and not rival.trial.stage.sweeps:
            hopeful.append(rival)
        trials = [each.trial for each in sorted(hopeful, key=lambda each: -each.hope)]
        steps = [(trial, trial.plan.step(trial.stage, double=True, sweep=True)) for trial in trials]
        return [(trial, stage) for trial, stage in steps if stage][:_FINALISTS]

    def _beyond_edges(self) -> list[tuple[Trial, Stage]]:
        """Return the leader with more Cs, or its missing neighbour, if it leads from an edge."""
        leader, work = self._leader, []
        trial, (C, loss) = leader.trial, leader.trial.settings[leader.best]
        for step in (WIDTH_STEP, 1 / WIDTH_STEP):
            beyond, behind = (trial.learner.rescaled(factor) for factor in (step, 1 / step))
            rival = behind and self._find(behind)
            clear = rival and leader.gain - rival.gain > _CLEAR_LEAD
            if beyond and clear and not self._find(beyond):
                work.append((self._trial(beyond, trial.settings), Stage(0, trial.stage.sweeps)))
        others = [k for k, each in enumerate(trial.settings) if each[1] is loss and each[0] != C]
        # A low rank restrains a model by itself, and would make any larger C look better.
        judges_C = trial.plan.exact or trial.stage.sweeps or not trial.gap.possible > GAP_TOLERANCE
        if (
            not work
            and judges_C
            and others
            and leader.gain - leader.gains[others].max() > _CLEAR_LEAD
        ):
            kernel, sample = trial.fits[0].learned.kernel, trial.sample
            if settings := self._grid.widened(trial.settings, C, kernel, sample):
                work.append((self._again(trial, settings), trial.stage))
        self._widenings += len(work)
        return work if self._widenings <= _MOST_WIDENINGS else []

    def _narrower(self, least_share: float) -> list[tuple[Trial, Stage]]:
        """Return the widths down to the one that best explains the leader's residuals, if any does.

        A fine pattern leaves every wide kernel at chance, so that no edge need lead.
        """
        leader, work = self._leader, []
        for learner, scored in self._scored.items():
            widths = [learner.rescaled(WIDTH_STEP ** (1 + k)) for k in range(_NARROWER_WIDTHS)]
            if widths[0] is None or self._find(widths[0]):
                continue
            # Once one kind of kernel has led from beyond its grid, the others are too wide as well.
            model = leader if leader.trial.learner in self._grid.learners else scored
            residuals = Residuals.of(model.trial.oof[model.best], model.trial.sample)
            trials = [self._trial(each, scored.trial.settings) for each in widths if each]
            shares = [_explained(residuals, trial) for trial in trials]
            if max(shares) > least_share:
                *between, best = trials[: np.argmax(shares) + 1]
                work += [*((trial, _FIRST) for trial in between), (best, Stage(0, sweeps=True))]
        return work

    def _find(self, learner: KernelLearner) -> _Scored | None:
        same = (each for key, each in self._scored.items() if key.identity == learner.identity)
        return next(same, None)

    def _trial(self, learner: KernelLearner, settings: Settings | None = None) -> Trial:
        sample = self._sample
        # On all rows the final kernel is learned now too, from what the folds have prepared.
        folds = range(sample.everything + (sample is self._whole))
        kernels = learner.learn(sample.X, sample.responses, folds, self._request.within(0.5))
        settings = settings or self._grid.settings(learner, kernels[0].kernel, sample)
        return self._planned(learner, kernels, settings)

    def _again(self, trial: Trial, settings: Settings) -> Trial:
        """Return a new trial of the same learner, with its kernels if they will do."""
        if self._sample is self._whole and trial.sample is not self._whole:
            return self._trial(trial.learner, settings)
        return self._planned(trial.learner, [each.learned for each in trial.fits], settings)

    def _planned(self, learner: KernelLearner, kernels: list[Learned], settings: Settings) -> Trial:
        plan = self._sample, max(C for C, _ in settings), self._request, self._grid.purpose
        return Trial(learner, settings, [KernelFit.planned(each, *plan) for each in kernels])

    def _run(self, work: Sequence[tuple[Trial, Stage]]) -> None:
        stopping = self._request.stopping

        def job(trial: Trial, stage: Stage) -> Job:
            each = np.eye(len(trial.settings))
            return Job(trial.settings, trial.sample.splits, each, stage, stopping.deadline)

        trials = run([(trial, job(trial, stage)) for trial, stage in work], stopping)
        small = all(each.plan.is_small(each.stage.rank) for each in trials)
        for scored in parallel_map(self._score, trials, serial=not small):
            if before := self._scored.get(scored.trial.learner):
                same_rows = scored.trial.sample is before.trial.sample
                scored = replace(scored, rise=same_rows * (scored.gain / max(before.gain, 1) - 1))
            self._scored[scored.trial.learner] = scored

    def _score(self, trial: Trial) -> _Scored:
        oof = trial.oof
        if trial.sample is not self._first:
            oof = oof[:, trial.sample.rows.searchsorted(self._first.rows)]
        return _Scored(trial, oof, *self._first.target.score(oof, self._first.folds.tests))

    def _out_of_time(self) -> bool:
        if late := self._request.stopping.out_of_time():
            self._status = "max_time"
        return late

    def _report(self) -> Screening:
        scored = [self._scored[learner] for learner in self._grid.in_order(list(self._scored))]
        trials, swept = [each.trial for each in scored], may_sweep(len(self._whole.rows))
        return Screening(
            trials=trials,
            settings=[
                trial.learner.params | self._grid.named(setting)
                for trial in trials
                for setting in trial.settings
            ],
            oof=np.concat([each.oof for each in scored]),
            likelihoods=np.concat([each.likelihoods for each in scored]),
            gains=np.concat([each.gains for each in scored]),
            credits=np.concat([np.full(len(each.gains), each.credit * swept) for each in scored]),
            sample=self._first,
            status=worst_status([self._status, *(trial.status for trial in trials)]),
        )


def _explained(residuals: Residuals, trial: Trial) -> float:
    """Return the share of the residuals that a trial's whole kernel explains."""
    return residuals.explained(trial.fits[0].learned.kernel, max(C for C, _ in trial.settings))


def _votes(
    kernel: FittedKernel,
    judged: Any,
    edges: np.ndarray,
    X: Matrix,
    ballots: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """Return a block's votes on the judged rows, whose parts begin at `edges`."""
    values = kernel(X, judged, "float32").T
    votes = [
        values[edges[k] : edges[k + 1]] @ like(ballots * (parts != k)[:, None], X, "float32")
        for k in range(_PARTS)
    ]
    return np.concat([to_numpy(each) for each in votes], dtype=float)
