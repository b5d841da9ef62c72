"""The search: every learner's settings in every fold, and then the chosen ones on all rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from robustkernel._search.averaging import Scorer, choose
from robustkernel._search.grid import Grid
from robustkernel._search.learners import pooled
from robustkernel._search.result import Average, FoldModels, Result
from robustkernel._search.screening import Screener
from robustkernel._search.trials import Job, KernelFit, Sample, Trial, run
from robustkernel._solvers.plan import Request, Stage
from robustkernel._solvers.stopping import Stopping, worst_status

_SCREENING_TIME = 0.6


def search(
    whole: Sample, grid: Grid, request: Request, average: bool = True, scorer: Scorer | None = None
) -> Result:
    """Compare the grid's settings in a target's folds, and fit the average of the near-best.

    Without `average`, fit the best alone. Under `max_time`, kernels not reached are left out.
    """
    screening = Screener(whole, grid, request.within(_SCREENING_TIME)).screen()
    choice = choose(screening, len(np.flatnonzero(whole.responses.weights)), average, scorer)
    ends = np.cumsum([len(trial.settings) for trial in screening.trials])
    by_trial = zip(screening.trials, np.split(choice.weights, ends[:-1]), strict=True)
    chosen, status = [pair for pair in by_trial if pair[1].any()], screening.status
    del screening, by_trial  # the other trials' factors
    work = [_continued(trial, weights, whole, grid, request) for trial, weights in chosen]
    trials, jobs = run(work, request.stopping), [job for _, job in work]
    # A trial that was not solved in the folds again keeps its scores from the screening.
    scored = [
        (trial, np.ones(1, np.float32)) if len(job.folds) > 1 else screened
        for screened, trial, job in zip(chosen, trials, jobs, strict=True)
    ]
    parts = [part.mixed(weights) for trial, weights in scored for part in trial.fold_parts]
    fitted = _average(trials, whole)
    return Result(
        choice=choice,
        oof=np.sum([np.tensordot(weights, trial.oof, 1) for trial, weights in scored], axis=0),
        fold_models=FoldModels(parts, whole.folds, whole.responses.n_outputs),
        average=fitted,
        status=worst_status([status, fitted.status]),
        reweighted=partial(_reweighted, trials, jobs, whole, request.stopping),
    )


def _continued(
    trial: Trial, weights: np.ndarray, whole: Sample, grid: Grid, request: Request
) -> tuple[Trial, Job]:
    """Return the work that takes a screened trial's chosen settings to all rows."""
    used, folds = np.flatnonzero(weights), range(whole.everything + 1)
    settings = [trial.settings[each] for each in used.tolist()]
    # Settings that were chosen at the first stage might fit noise far beyond it.
    rough, deadline = not trial.is_refined, request.stopping.deadline
    stage = Stage(0) if rough else trial.stage
    job = Job(settings, folds, weights[None, used], stage, deadline, rough, refines=True)
    fits = trial.fits
    if trial.sample is not whole:
        final = trial.learner.learn(whole.X, whole.responses, folds[-1:], request.within(0.4))
        kernels, C = pooled([each.learned for each in fits] + final), max(C for C, _ in settings)
        fits = [KernelFit.planned(each, whole, C, request, grid.purpose) for each in kernels]
    elif not trial.stage.sweeps:  # the screening's few sweeps make no model to deliver
        if later := trial.plan.final_step(trial.stage, *trial.gap):
            job = replace(job, stage=later)
        else:
            job = replace(job, folds=folds[-1:], refines=False)
    return Trial(trial.learner, settings, fits), job


def _reweighted(
    trials: list[Trial], jobs: list[Job], whole: Sample, stopping: Stopping, factors: np.ndarray
) -> Average:
    jobs = [replace(job, folds=[whole.everything], stage=None, refines=False) for job in jobs]
    sets = np.broadcast_to(factors, whole.responses.sets.shape)
    return _average(run(list(zip(trials, jobs, strict=True)), stopping, sets), whole)


def _average(trials: Sequence[Trial], whole: Sample) -> Average:
    parts = [part for trial in trials for part in trial.parts]
    average = Average.of(parts, whole.X, whole.responses.n_outputs)
    return replace(average, status=worst_status(trial.status for trial in trials))
