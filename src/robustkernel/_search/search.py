"""The search: every learner's settings in every fold, and then the chosen ones on all rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._search.fold_models import fold_models
from robustkernel._search.folds import Folds
from robustkernel._search.grid import Grid
from robustkernel._search.learners import pooled
from robustkernel._search.pieces import Piece, Task
from robustkernel._search.results import Average, Screening
from robustkernel._search.samples import Sample
from robustkernel._search.screening import Screener
from robustkernel._search.trials import Trial, run
from robustkernel._selection.calibration import Evidence
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import worst_status
from robustkernel._solvers.targets import Targets

_SCREENING_TIME = 0.6


class Search:
    """Call `screen`, then `refit`, and then perhaps `reweighted`. `refit` sets `by_fold`."""

    def __init__(
        self,
        X: Matrix,
        targets: Targets,
        folds: Folds,
        evidence: Evidence,
        grid: Grid,
        request: Request,
    ) -> None:
        self._whole = Sample.whole(X, targets, folds)
        self._evidence, self._grid, self._request = evidence, grid, request
        self._screened: list[Trial] = []
        self._chosen: list[tuple[Trial, Task]] = []

    def screen(self) -> Screening:
        """Score every setting. Under `max_time`, kernels that are not reached are left out."""
        request = self._request.within(_SCREENING_TIME)
        screener = Screener(self._whole, self._evidence, self._grid, request)
        self._screened, screening = screener.screen()
        return screening

    def refit(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        """Fit the average of the settings under `weights`: the model, and out-of-fold scores."""
        sizes = np.cumsum([len(trial.settings) for trial in self._screened])
        split = np.split(np.asarray(weights, dtype=float), sizes[:-1])
        chosen = [pair for pair in zip(self._screened, split, strict=True) if pair[1].any()]
        self.by_fold = fold_models(chosen)
        work, scores = zip(*(self._resumed(*pair) for pair in chosen), strict=True)
        trials = [
            trial if known is None else replace(trial, oof=known)
            for trial, known in zip(self._run(work), scores, strict=True)
        ]
        self._chosen = [(each, task) for each, (_, task) in zip(trials, work, strict=True)]
        return self._average(trials), np.sum([trial.oof for trial in trials], axis=0)[0]

    def reweighted(self, factors: np.ndarray) -> Average:
        """Fit the same average again, with each row's weight multiplied by its factor."""
        whole = self._whole
        work = [
            (trial, replace(task, folds=[whole.everything], rung=None, climbs=False))
            for trial, task in self._chosen
        ]
        sets = np.broadcast_to(factors, whole.targets.sets.shape)
        return self._average(self._run(work, sets))

    def _resumed(
        self, trial: Trial, weights: np.ndarray
    ) -> tuple[tuple[Trial, Task], np.ndarray | None]:
        """Return the work on a trial's chosen settings, and their scores if those will stand."""
        whole, used, request = self._whole, np.flatnonzero(weights), self._request
        settings, shares = [trial.settings[each] for each in used.tolist()], weights[None, used]
        chosen, folds = replace(trial, settings=settings), range(whole.everything + 1)
        # Settings that were chosen on the lowest rung might fit noise far above it.
        rough, deadline = not trial.has_climbed, request.stopping.deadline
        task = Task(settings, folds, shares, trial.rung, deadline, rough, climbs=True)
        if trial.sample is whole:
            if trial.rung.sweeps:  # the screening's few sweeps make no model to deliver
                return (chosen, task), None
            if higher := trial.plan.final_step(trial.rung, *trial.headroom):
                return (chosen, replace(task, rung=higher)), None
            task = replace(task, folds=folds[-1:], climbs=False)
            return (chosen, task), np.tensordot(weights[None], trial.oof, 1)
        final = trial.learner.learn(whole.X, whole.targets, folds[-1:], request.within(0.4))
        kernels = pooled([each.learned for each in trial.pieces] + final)
        C = max(C for C, _ in settings)
        pieces = [Piece.planned(each, whole, C, request, self._grid.purpose) for each in kernels]
        return (replace(chosen, pieces=pieces), task), None

    def _run(
        self, work: Sequence[tuple[Trial, Task]], sets: np.ndarray | None = None
    ) -> list[Trial]:
        return run(work, self._request.stopping, sets)

    def _average(self, trials: Sequence[Trial]) -> Average:
        parts = [part for trial in trials for part in trial.parts]
        average = Average.of(parts, self._whole.X, len(self._whole.targets.outputs))
        return replace(average, status=worst_status(trial.status for trial in trials))
