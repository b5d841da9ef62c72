"""From the screening of some kernels to the average of their chosen settings, on all rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from robustkernel._base.arrays import Array, like
from robustkernel._base.threads import parallel_map
from robustkernel._kernels.expansion import Expansion
from robustkernel._search.balance import balanced, split_scores
from robustkernel._search.defaults import Candidate
from robustkernel._search.folds import Folds
from robustkernel._search.results import Average
from robustkernel._solvers.dca import Solution, Start
from robustkernel._solvers.factors.base import Factor, averaged
from robustkernel._solvers.problems import Labels, Options, Problems, Status


@dataclass(frozen=True, eq=False)
class Screened:
    """What the screening of one kernel leaves for its refit."""

    candidate: Candidate
    oof: np.ndarray
    start: Start | None  # (settings, splits, outputs) low-rank solutions, if on all rows
    rank: int | None  # if on all rows
    factor: Factor | None  # kept if the refit can go on from it
    status: Status
    unseen_share: float


class Chosen:
    """One kernel's settings of positive weight. `factorise` makes a factor for training sets."""

    def __init__(
        self,
        screened: Screened,
        weights: np.ndarray,
        factorise: Callable[[np.ndarray], Factor],
        labels: Labels,
        options: Options,
    ) -> None:
        self._screened, self._factorise = screened, factorise
        self._labels, self._options = labels, options
        self._positions = np.flatnonzero(weights)
        self._weights = weights[self._positions]
        self._settings = [screened.candidate.settings[each] for each in self._positions]
        self._fitted: Start | None = None  # the solutions on all rows

    @property
    def holds_factor(self) -> bool:
        return self._screened.factor is not None

    def refit(self, folds: Folds) -> tuple[Average, np.ndarray]:
        """Return this kernel's part of the model, and of the out-of-fold scores."""
        screened, sets = self._screened, folds.training_sets()
        with self._refined(sets) as factor:
            scored = factor.rank == screened.rank
            needed = [len(sets) - 1] if scored else list(range(len(sets)))
            problems = self._problems(sets, needed)
            start = screened.start and _resumed(screened.start, self._positions, needed)
            solution = factor.solve(problems, self._options, start)
            on_all_rows = np.flatnonzero(problems.fold == needed[-1])
            whole = solution.take(on_all_rows)
            self._fitted = Start(whole.coef, whole.rho)
            average = self._average(factor, problems.take(on_all_rows), whole)
            if scored:
                return average, np.tensordot(self._weights, screened.oof[self._positions], 1)
            shape = (1, len(needed), len(self._labels.targets), -1)
            share = self._weights.sum()
            coef = averaged(solution.coef, self._weights / share).reshape(shape)
            return average, share * held_out_scores(factor, coef, self._labels, folds)[0]

    def reweighted(self, factors: np.ndarray) -> Average:
        """Go on from `refit`, with each row's weight multiplied by its factor."""
        with self._refined(factors[None]) as factor:
            problems = self._problems(factors[None], [0])
            solution = factor.solve(problems, self._options, self._fitted)
            return self._average(factor, problems, solution)

    def _problems(self, sets: np.ndarray, folds: list[int]) -> Problems:
        problems = Problems.grid(self._settings, self._labels, sets, folds)
        return balanced(problems, self._labels, sets)

    @contextmanager
    def _refined(self, sets: np.ndarray) -> Iterator[Factor]:
        """Yield the screening's factor or else a new one, at the rank that prediction needs."""
        kept, Cs = self._screened.factor, [C for C, _ in self._settings]
        if kept is None:
            with self._factorise(sets) as factor:
                factor.refine(Cs, "refit")
                yield factor
            return
        kept.train_on(sets)
        if self._fitted is None:
            kept.refine(Cs, "refit")
        yield kept

    def _average(self, factor: Factor, problems: Problems, solution: Solution) -> Average:
        scores = factor.values(averaged(solution.coef, self._weights)).T
        finish = factor.finished(problems, solution, self._weights)
        rest = (scores, factor.rank, int(solution.n_iter.max()), solution.status)
        if self.holds_factor:
            return Average(lambda: finish()[0], *rest)
        expansion, _ = finish()  # now, since this factor is about to close
        return Average(lambda: expansion, *rest)


def summed(parts: Sequence[Average], serial: bool) -> Average:
    def model() -> Expansion:
        expansions = parallel_map(lambda part: part.model(), parts, serial=serial)
        terms = tuple(term for each in expansions for term in each.terms)
        return Expansion(terms, np.sum([each.intercept for each in expansions], axis=0))

    return Average.of(model, parts)


def held_out_scores(factor: Factor, coef: Array, labels: Labels, folds: Folds) -> np.ndarray:
    """Score each row by the splits that hold it out; `coef` is (settings, splits, outputs, _)."""
    totals, counts = 0.0, np.zeros(folds.n_rows, np.float32)
    for split, (train, test) in enumerate(folds.splits):
        held_out = np.zeros_like(counts)
        held_out[test] = 1
        totals += split_scores(factor, coef[:, split], labels, train) * held_out
        counts += held_out
    scores = totals / np.where(counts > 0, counts, np.nan)
    return scores.transpose(0, 2, 1)


def _resumed(screened: Start, settings: np.ndarray, folds: list[int]) -> Start:
    """Resume each split from its own solution, and the fit on all rows from a typical split's.

    That is the one of median rho: a split that lacks a rare class has almost none.
    """
    _, n_splits, n_outputs = screened.rho.shape
    typical = np.argsort(screened.rho[settings], axis=1, kind="stable")[:, [n_splits // 2]]
    own = np.array(folds)[:, None]
    index = (settings[:, None, None], np.where(own < n_splits, own, typical), np.arange(n_outputs))
    coef = screened.coef[tuple(like(each, screened.coef) for each in index)]
    rho = screened.rho[index].ravel()
    return Start(coef.reshape(len(rho), -1), rho)
