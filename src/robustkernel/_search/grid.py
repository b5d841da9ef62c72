"""Out-of-fold scores for a grid of settings: one factor per kernel, one column per problem."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix, is_dask, is_tensor, like, take_rows
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.functions import is_precomputed
from robustkernel._search.balance import balanced
from robustkernel._search.defaults import Candidate, candidates
from robustkernel._search.folds import Folds
from robustkernel._search.refit import Chosen, Screened, held_out_scores, summed
from robustkernel._search.results import Average, Screening
from robustkernel._solvers.dca import Start
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.fit import factorise, matched_to_rank
from robustkernel._solvers.problems import Labels, Options, Problems, worst_status

SCREENED_ROWS = 10_000
_RAREST_KEPT = 50
# Closer solutions changed neither the choice nor the accuracy.
_AUTO_RANK_TOL, _AUTO_RANK_STALL = 0.2, 0.05
_SCREENING_TIME = 0.6


class KernelSearch:
    """Screens every setting cheaply, then spends rows and rank on those that are chosen."""

    def __init__(
        self, X: Matrix, labels: Labels, folds: Folds, options: Options, **grid: Any
    ) -> None:
        self._candidates = candidates(X, labels.weights, **grid)
        options = replace(options, n_settings=len(self._candidates[0].settings))
        # The refit stops where the screening did, or DCA could go on to a model never scored.
        options = matched_to_rank(options, X.shape[0], _AUTO_RANK_TOL, _AUTO_RANK_STALL)
        self._X, self._labels, self._folds, self._options = X, labels, folds, options
        self._screened: list[Screened] = []
        self._chosen: list[Chosen] = []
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

        def screen(candidate: Candidate) -> Screened | None:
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
        unseen = [each.unseen_share for each in self._screened for _ in each.candidate.settings]
        return Screening(
            settings=[params for each in self._screened for params in each.candidate.params],
            rows=rows,
            oof=np.concat([each.oof for each in self._screened]),
            splits=folds.splits,
            status=worst_status(each.status if each else "max_time" for each in results),
            unseen=np.array(unseen),
        )

    def refit(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        """Fit the average of the settings under `weights`: the model, and out-of-fold scores."""
        sizes = [len(each.candidate.settings) for each in self._screened]
        shares = np.split(np.asarray(weights, dtype=float), np.cumsum(sizes)[:-1])
        X, labels, options = self._X, self._labels, self._options
        self._chosen = [
            Chosen(
                each, share, partial(_factor, each.candidate, X, labels, options), labels, options
            )
            for each, share in zip(self._screened, shares, strict=True)
            if share.any()
        ]
        parts, oof = zip(*self._on_chosen(lambda each: each.refit(self._folds)), strict=True)
        return summed(parts, self._serial), np.sum(oof, axis=0)

    def reweighted(self, factors: np.ndarray) -> Average:
        """Fit the same average again, with each row's weight multiplied by its factor."""
        return summed(self._on_chosen(lambda each: each.reweighted(factors)), self._serial)

    def _on_chosen(self, fit: Callable[[Chosen], Any]) -> list[Any]:
        serial = self._serial or not all(each.holds_factor for each in self._chosen)
        return parallel_map(fit, self._chosen, serial=serial)

    def _screen(
        self, candidate: Candidate, X: Matrix, labels: Labels, folds: Folds, options: Options
    ) -> Screened:
        sets = folds.training_sets()
        factor = _factor(candidate, X, labels, options, sets)
        problems = Problems.grid(candidate.settings, labels, sets, range(len(folds.splits)))
        solution = factor.solve(balanced(problems, labels, sets), options)
        coef = solution.coef.reshape(
            len(candidate.settings), len(folds.splits), len(labels.targets), -1
        )
        oof = held_out_scores(factor, coef, labels, folds)
        rank, start = factor.rank if X is self._X else None, None
        if rank is not None and isinstance(factor, LowRankFactor):
            start = Start(coef, solution.rho.reshape(coef.shape[:3]))
        kept = factor if rank is not None and not self._serial and rank <= 1024 else None
        if kept is None:
            factor.close()
        return Screened(candidate, oof, start, rank, kept, solution.status, factor.unseen_share())


def _factor(
    candidate: Candidate, X: Matrix, labels: Labels, options: Options, sets: np.ndarray
) -> Factor:
    Cs = [C for C, _ in candidate.settings]
    return factorise(candidate.kernel, X, labels, sets, Cs, options, "screening")


def screened_rows(labels: Labels, seed: int) -> np.ndarray:
    """Return a random sample of the rows that have weight, topped up for rare classes."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(labels.weights))
    codes = labels.codes[order]
    rare = [order[codes == code][:_RAREST_KEPT] for code in range(labels.n_classes)]
    return np.unique(np.concat([order[:SCREENED_ROWS], *rare]))
