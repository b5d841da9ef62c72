"""Out-of-fold scores for multiple kernel learning, with the weights learned inside each fold."""

import numbers
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from robustkernel._base.arrays import is_dask, is_tensor, like, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._search.defaults import CS, LOSSES, as_list, default_Cs, positive_list
from robustkernel._search.folds import Folds
from robustkernel._search.grid import SCREENED_ROWS, screened_rows
from robustkernel._search.mkl_models import Models, Settings, merge
from robustkernel._search.mkl_weights import Kernels, Learner, Weights
from robustkernel._search.results import Average, Screening
from robustkernel._solvers.fit import matched_to_rank
from robustkernel._solvers.problems import Labels, Options, Status, worst_status
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._trace import is_plain_trace
from robustkernel.criteria._uniform import Uniform
from robustkernel.losses import _resolve

# Infinity makes the weights equal, so the mean kernel competes with the sparse weights.
PS = (1.0, np.inf)
# The standard errors by which the mean kernel starts behind, times the share of idle views.
# On noisy labels it often ties by chance, and would then report junk views as useful.
_DOUBT = 4.0
_SCREENING_TIME = 0.7


@dataclass(frozen=True, eq=False)
class Blend:
    """The averaged model's kernel weights, on all rows and in each split, and its mean `C`."""

    weights: Weights
    by_split: np.ndarray  # (splits, groups of outputs, kernels)
    C: float


class MKLSearch:
    """Searches `p`, and then `C` and the loss on the kernel that each fold has learned.

    `refit` leaves the kernel weights of the model that it returns in `blend`.
    """

    blend: Blend

    def __init__(
        self,
        source: Kernels,
        labels: Labels,
        folds: Folds,
        options: Options,
        *,
        criterion: Criterion,
        shared: bool,
        ps: Any,
        Cs: Any,
        losses: Any,
    ) -> None:
        self._ps = _norms(ps, criterion, len(source.names))
        self._Cs = None if Cs is None else positive_list(Cs, "Cs")
        names = as_list(LOSSES if losses is None else losses, "losses")
        self._losses = [(name, _resolve(name)) for name in names]
        self._criterion, self._shared = criterion, shared
        options = replace(options, n_settings=len(self._Cs or CS) * len(names))
        # Only the weights that are reported, with their gap, need all the digits asked for.
        self._tol, self._options = options.tol, matched_to_rank(options, folds.n_rows)
        if is_dask(source.X) and folds.n_rows <= SCREENED_ROWS:
            # No more rows than a sample to screen on, and a thousand messages fewer.
            source = source.on(source.X.compute())
        self._models = self._screened = Models(source, labels, folds)
        self._rows, X = np.arange(folds.n_rows), source.X
        # Each thread would hold a factor of its own, and a device is busy enough with one.
        self._serial = options.max_memory is not None or is_tensor(X) or is_dask(X)
        scalable = is_plain_trace(criterion) and options.rank is not None and X.ndim == 2
        self._sampled = scalable and folds.n_rows > SCREENED_ROWS
        if self._sampled:
            self._rows = rows = screened_rows(labels, options.seed)
            sample = source.on(X[like(rows, X)] if is_tensor(X) else take_rows(X, rows))
            self._screened = Models(
                sample, labels.take(rows), folds.take(rows), purpose="screening"
            )

    def screen(self) -> Screening:
        """Score every setting. Under `max_time`, any `p` that is not reached is left out."""
        options = self._options.within(_SCREENING_TIME)
        self._learn(options.within(0.5))
        Cs = self._Cs or self._default_Cs()
        self._settings = [(C, loss) for _, loss in self._losses for C in Cs]
        self._oof: list[np.ndarray] = []
        statuses = [each.status for weights in self._weights for each in weights]
        for index, weights in enumerate(self._weights):
            if index and options.out_of_time():
                statuses.append("max_time")
                break
            options.report("Searching", index / len(self._ps))
            oof, status = self._held_out(self._screened, weights, self._settings, options)
            self._oof.append(oof)
            statuses.append(status)
        settings = [
            {"p": p, "C": C, "loss": name if isinstance(name, str) else loss}
            for p in self._ps[: len(self._oof)]
            for name, loss in self._losses
            for C in Cs
        ]
        splits = self._screened.folds.splits
        prior = np.array([each["p"] == np.inf for each in settings]) * -_DOUBT * self._idle_share()
        oof, status = np.concat(self._oof), worst_status(statuses)
        return Screening(settings, self._rows, oof, splits, status, prior)

    def refit(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        """Fit the average of the settings under `weights`: the model, and out-of-fold scores."""
        table = np.reshape(weights, (len(self._oof), -1))
        chosen = np.flatnonzero(table.any(axis=1))
        final = self._final_weights(chosen)
        self._chosen: list[tuple[Weights, Settings, np.ndarray]] = []
        oof, statuses = [], [each.status for each in final]
        for index, kernel_weights in zip(chosen, final, strict=True):
            used = np.flatnonzero(table[index])
            settings, shares = [self._settings[each] for each in used], table[index, used]
            self._chosen.append((kernel_weights, settings, shares))
            scores = self._oof[index][used]
            if self._sampled:
                by_split = self._weights[index]
                options = self._options.within(0.5)
                scores, status = self._held_out(self._models, by_split, settings, options)
                statuses.append(status)
            oof.append(np.tensordot(shares, scores, 1))
        self.blend = self._blend(table, chosen, final)
        average = self.reweighted(np.ones(self._models.folds.n_rows, np.uint8))
        status = worst_status([*statuses, average.status])
        return replace(average, status=status), np.sum(oof, axis=0)

    def reweighted(self, factors: np.ndarray) -> Average:
        """Fit the chosen average on its kernels, with each row's weight times its factor."""
        parts = [
            part
            for chosen in self._chosen
            for part in self._models.fit(*chosen, factors, self._options)
        ]
        return Average.of(partial(merge, self._models.source, parts), parts)

    def _learn(self, options: Options) -> None:
        """Learn each `p`'s weights in each split and, unless they are a sample, on all rows."""
        sets = self._screened.folds.training_sets()[: -1 if self._sampled else None]
        with self._learner(self._screened, sets, options) as learner:
            jobs = [(p, fold) for p in self._ps for fold in range(len(sets))]
            done: list[Weights] = []

            def learn(job: tuple[float, int]) -> Weights:
                options.report("Learning kernel weights", len(done) / len(jobs))
                tol = self._tol if job[1] == len(self._models.folds.splits) else options.tol
                done.append(weights := learner.learn(*job, replace(options, tol=tol)))
                return weights

            found = parallel_map(learn, jobs, serial=self._serial or learner.stack is None)
        self._weights = [found[at : at + len(sets)] for at in range(0, len(jobs), len(sets))]
        if options.max_memory is None and not self._sampled:
            self._models = self._screened = replace(self._models, stack=learner.stack)

    def _default_Cs(self) -> list[float]:
        source, weights = self._screened.source, self._screened.labels.weights
        kernel = source.combined(self._weights[0][0].coefficients[0])
        # Where features have no units, a faint part of the kernel is faint by its learned weight.
        return default_Cs(kernel, source.X, weights, extend=not source.standardized)

    def _idle_share(self) -> float:
        """Return the share of the views to which the sparsest weights give next to nothing."""
        views = self._screened.source.views
        codes = np.array([views.index(view) for view in views])
        shares = self._weights[int(np.argmin(self._ps))][-1].shares.mean(axis=0)
        totals = np.bincount(codes, shares)[np.unique(codes)]
        return float(np.mean(totals < 0.1 / len(totals)))

    def _final_weights(self, chosen: np.ndarray) -> list[Weights]:
        if not self._sampled:
            return [self._weights[index][-1] for index in chosen]
        everything = np.ones((1, self._models.folds.n_rows), np.uint8)
        options = replace(self._options.within(0.4), tol=self._tol)
        with self._learner(self._models, everything, options) as learner:
            return [learner.learn(self._ps[index], 0, options) for index in chosen]

    def _learner(self, models: Models, sets: np.ndarray, options: Options) -> Learner:
        return Learner(models.source, models.labels, sets, self._criterion, self._shared, options)

    def _held_out(
        self, models: Models, weights: list[Weights], settings: Settings, options: Options
    ) -> tuple[np.ndarray, Status]:
        """Return the mean score of each row from the splits that hold it out, or else NaN."""
        # Splits with the same weights, as under the mean kernel, share one factor.
        jobs: dict[Weights, list[int]] = {}
        counts = np.zeros((models.folds.n_rows, 1), np.float32)
        for split, (_, test) in enumerate(models.folds.splits):
            jobs.setdefault(weights[split], []).append(split)
            counts[test] += 1
        options = replace(options, progress=None)
        results = parallel_map(
            lambda job: models.held_out(*job, settings, options),
            list(jobs.items()),
            serial=self._serial or models.stack is None,
        )
        scores = sum(totals for totals, _ in results) / np.where(counts > 0, counts, np.nan)
        return scores, worst_status(status for _, status in results)

    def _blend(self, table: np.ndarray, chosen: np.ndarray, final: list[Weights]) -> Blend:
        groups = 1 if self._shared else len(self._models.labels.targets)

        def average(weights: list[Weights]) -> np.ndarray:
            shares = [np.broadcast_to(each.shares, (groups, len(each.scales))) for each in weights]
            return np.tensordot(table[chosen].sum(axis=1), shares, 1)

        splits = range(len(self._models.folds.splits))
        by_split = [average([self._weights[index][split] for index in chosen]) for split in splits]
        weights = Weights(average(final), final[0].scales, max(each.gap for each in final))
        Cs = np.array([C for C, _ in self._settings])
        return Blend(weights, np.array(by_split), float(np.prod(Cs ** table.sum(axis=0))))


def _norms(ps: Any, criterion: Criterion, n_kernels: int) -> list[float]:
    if ps is None:
        return list(PS[:1] if n_kernels == 1 or type(criterion) is Uniform else PS)
    ps = as_list(ps, "ps")
    if not all(isinstance(p, numbers.Real) and float(p) >= 1 for p in ps):
        raise ValueError(f"ps must be numbers from 1 to infinity; got {ps}.")
    return [float(p) for p in ps]
