"""Out-of-fold scores for a grid of settings: one factor per kernel, one column per problem."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from robustkernel._base.arrays import Array, Matrix, is_dask, is_tensor, like, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import is_precomputed
from robustkernel._search.defaults import Candidate, candidates
from robustkernel._search.folds import Folds
from robustkernel._search.results import Average, Screening
from robustkernel._solvers.dca import Solution, Start
from robustkernel._solvers.factors.base import Factor, averaged
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.fit import factorise, matched_to_rank
from robustkernel._solvers.problems import Labels, Options, Problems, Status, worst_status
from robustkernel.losses import _Loss

SCREENED_ROWS = 10_000
_RAREST_KEPT = 50
# Ranking settings needs less rank than predicting with one.
_SCREENING_EFFORT = 0.25
_AUTO_RANK_TOL = 0.05  # closer solutions changed neither the choice nor the accuracy
_SCREENING_TIME = 0.6


@dataclass(frozen=True, eq=False)
class _Screened:
    candidate: Candidate
    oof: np.ndarray
    start: Start | None  # (settings, splits, outputs) low-rank solutions, if on all rows
    rank: int | None  # if on all rows
    factor: Factor | None  # kept if the refit can go on from it
    status: Status


@dataclass(eq=False)
class _Chosen:
    """One kernel's settings in the average."""

    screened: _Screened
    positions: np.ndarray
    weights: np.ndarray
    fitted: Start | None = None  # the solutions on all rows

    @property
    def settings(self) -> list[tuple[float, _Loss]]:
        return [self.screened.candidate.settings[each] for each in self.positions]


class KernelSearch:
    """Screens every setting cheaply, then spends rows and rank on those that are chosen."""

    def __init__(
        self, X: Matrix, labels: Labels, folds: Folds, options: Options, **grid: Any
    ) -> None:
        # The refit stops where the screening did, or DCA could go on to a model never scored.
        options = matched_to_rank(options, X.shape[0], several_Cs=True, loosest=_AUTO_RANK_TOL)
        self._X, self._labels, self._folds, self._options = X, labels, folds, options
        self._candidates = candidates(X, labels.weights, **grid)
        self._screened: list[_Screened] = []
        self._chosen: list[_Chosen] = []
        # Each thread would hold a factor of its own, and a device is busy enough with one.
        self._serial = options.max_memory is not None or is_tensor(X) or is_dask(X)

    def screen(self) -> Screening:
        """Score every setting. Under `max_time`, kernels that are not reached are left out."""
        X, labels, folds = self._X, self._labels, self._folds
        rows = np.arange(X.shape[0])
        if X.shape[0] > SCREENED_ROWS and not is_precomputed(self._candidates[0].kernel):
            rows = screened_rows(labels, self._options.seed)
            X = X[like(rows, X)] if is_tensor(X) else take_rows(X, rows)
            labels, folds = labels.take(rows), folds.take(rows)
        options = replace(self._options.within(_SCREENING_TIME), progress=None)
        done: list[Candidate] = []

        def screen(candidate: Candidate) -> _Screened | None:
            if options.out_of_time() and candidate is not self._candidates[0]:
                return None
            self._options.report("Searching", len(done) / len(self._candidates))
            screened = self._screen(candidate, X, labels, folds, options)
            done.append(candidate)
            return screened

        serial = self._serial or (self._options.rank != "auto" and X.shape[0] > 3000)
        # Narrow kernels come last and take longest; starting with them keeps every core busy.
        order = 1 if options.deadline else -1
        results = parallel_map(screen, self._candidates[::order], serial=serial)[::order]
        self._screened = [each for each in results if each is not None]
        return Screening(
            settings=[params for each in self._screened for params in each.candidate.params],
            rows=rows,
            oof=np.concat([each.oof for each in self._screened]),
            splits=folds.splits,
            status=worst_status(each.status if each else "max_time" for each in results),
        )

    def refit(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        """Fit the average of the settings under `weights`: the model, and out-of-fold scores."""
        sizes = [len(each.candidate.settings) for each in self._screened]
        shares = np.split(np.asarray(weights, dtype=float), np.cumsum(sizes)[:-1])
        self._chosen = [
            _Chosen(screened, np.flatnonzero(share), share[share > 0])
            for screened, share in zip(self._screened, shares, strict=True)
            if share.any()
        ]
        parts, oof = zip(*self._on_chosen(self._refit), strict=True)
        return _summed(parts, self._serial), np.sum(oof, axis=0)

    def reweighted(self, factors: np.ndarray) -> Average:
        """Fit the same average again, with each row's weight multiplied by its factor."""
        return _summed(self._on_chosen(partial(self._reweighted, factors[None])), self._serial)

    def _on_chosen(self, fit: Callable[[_Chosen], Any]) -> list[Any]:
        serial = self._serial or any(each.screened.factor is None for each in self._chosen)
        return parallel_map(fit, self._chosen, serial=serial)

    def _screen(
        self, candidate: Candidate, X: Matrix, labels: Labels, folds: Folds, options: Options
    ) -> _Screened:
        sets, Cs = folds.training_sets(), [C for C, _ in candidate.settings]
        factor = factorise(candidate.kernel, X, labels, sets, Cs, options, _SCREENING_EFFORT)
        problems = Problems.grid(candidate.settings, labels, sets, range(len(folds.splits)))
        solution = factor.solve(problems, options)
        coef = solution.coef.reshape(len(Cs), len(folds.splits), len(labels.targets), -1)
        oof = _held_out_scores(factor, coef, folds)
        rank, start = factor.rank if X is self._X else None, None
        if rank is not None and isinstance(factor, LowRankFactor):
            start = Start(coef, solution.rho.reshape(coef.shape[:3]))
        if rank is not None and not self._serial and rank <= 1024:
            return _Screened(candidate, oof, start, rank, factor, solution.status)
        factor.close()
        return _Screened(candidate, oof, start, rank, None, solution.status)

    def _refit(self, chosen: _Chosen) -> tuple[Average, np.ndarray]:
        screened, sets = chosen.screened, self._folds.training_sets()
        with self._refined(chosen, sets) as factor:
            scored = factor.rank == screened.rank
            folds = [len(sets) - 1] if scored else list(range(len(sets)))
            problems = Problems.grid(chosen.settings, self._labels, sets, folds)
            start = screened.start and _resumed(screened.start, chosen.positions, folds)
            solution = factor.solve(problems, self._options, start)
            whole = np.flatnonzero(problems.fold == folds[-1])
            last = solution.take(whole)
            chosen.fitted = Start(last.coef, last.rho)
            average = _average(factor, problems.take(whole), last, chosen)
            if scored:
                return average, np.tensordot(chosen.weights, screened.oof[chosen.positions], 1)
            shape = (1, len(folds), len(self._labels.targets), -1)
            coef = averaged(solution.coef, chosen.weights).reshape(shape)
            return average, _held_out_scores(factor, coef, self._folds)[0].astype(float)

    def _reweighted(self, sets: np.ndarray, chosen: _Chosen) -> Average:
        with self._refined(chosen, sets) as factor:
            problems = Problems.grid(chosen.settings, self._labels, sets)
            solution = factor.solve(problems, self._options, chosen.fitted)
            return _average(factor, problems, solution, chosen)

    @contextmanager
    def _refined(self, chosen: _Chosen, sets: np.ndarray) -> Iterator[Factor]:
        """Yield the screening's factor or else a new one, at the rank that prediction needs."""
        candidate, kept = chosen.screened.candidate, chosen.screened.factor
        Cs = [C for C, _ in chosen.settings]
        if kept is not None:
            kept.train_on(sets)
            if chosen.fitted is None:
                kept.refine(Cs)
            yield kept
            return
        screened_Cs = [C for C, _ in candidate.settings]
        arguments = (self._X, self._labels, sets, screened_Cs, self._options, _SCREENING_EFFORT)
        with factorise(candidate.kernel, *arguments) as factor:
            factor.refine(Cs)
            yield factor


def _average(factor: Factor, problems: Problems, solution: Solution, chosen: _Chosen) -> Average:
    scores = factor.values(averaged(solution.coef, chosen.weights)).T
    finish = factor.finished(problems, solution, chosen.weights)
    rest = (scores, factor.rank, int(solution.n_iter.max()), solution.status)
    if factor is chosen.screened.factor:
        return Average(lambda: finish()[0], *rest)
    expansion, _ = finish()  # now, since this factor is about to close
    return Average(lambda: expansion, *rest)


def _summed(parts: Sequence[Average], serial: bool) -> Average:
    def model() -> Expansion:
        expansions = parallel_map(lambda part: part.model(), parts, serial=serial)
        terms = tuple(term for each in expansions for term in each.terms)
        return Expansion(terms, np.sum([each.intercept for each in expansions], axis=0))

    return Average(
        model=model,
        scores=np.sum([part.scores for part in parts], axis=0),
        rank=max(part.rank for part in parts),
        n_iter=max(part.n_iter for part in parts),
        status=worst_status(part.status for part in parts),
    )


def _resumed(screened: Start, settings: np.ndarray, folds: list[int]) -> Start:
    """Resume each split from its own solution, and the fit on all rows from the first split's."""
    splits = np.array(folds) % screened.rho.shape[1]
    coef = screened.coef[like(settings[:, None], screened.coef), like(splits, screened.coef)]
    rho = screened.rho[settings[:, None], splits].ravel()
    return Start(coef.reshape(len(rho), -1), rho)


def screened_rows(labels: Labels, seed: int) -> np.ndarray:
    """Return a random sample of the rows that have weight, topped up for rare classes."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(labels.weights))
    codes = labels.codes[order]
    rare = [order[codes == code][:_RAREST_KEPT] for code in range(labels.n_classes)]
    return np.unique(np.concat([order[:SCREENED_ROWS], *rare]))


def _held_out_scores(factor: Factor, coef: Array, folds: Folds) -> np.ndarray:
    """Score each row by the splits that hold it out; `coef` is (settings, splits, outputs, _)."""
    n_settings, _, n_outputs, size = coef.shape
    totals, counts = 0.0, np.zeros(folds.n_rows, np.float32)
    for split, (_, test) in enumerate(folds.splits):
        held_out = np.zeros_like(counts)
        held_out[test] = 1
        totals += factor.values(coef[:, split].reshape(-1, size)) * held_out
        counts += held_out
    scores = totals / np.where(counts > 0, counts, np.nan)
    return scores.reshape(n_settings, n_outputs, -1).transpose(0, 2, 1)
