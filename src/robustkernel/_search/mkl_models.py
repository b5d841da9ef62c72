"""Classifiers on weighted sums of kernels: their out-of-fold scores, and their average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import PrecomputedKernel
from robustkernel._kernels.stack import Stack
from robustkernel._search.balance import balanced, split_scores
from robustkernel._search.folds import Folds
from robustkernel._search.mkl_weights import Kernels, Weights, output_groups
from robustkernel._solvers.factors.base import Factor, Purpose, averaged
from robustkernel._solvers.fit import factorise
from robustkernel._solvers.problems import Labels, Options, Problems, Status, worst_status
from robustkernel.losses import Loss

Settings = Sequence[tuple[float, Loss]]


@dataclass(frozen=True, eq=False)
class Part:
    """``sum_p coefficients[p] * K_p(X, rows at support) @ duals + intercept``, on all outputs."""

    coefficients: np.ndarray
    support: np.ndarray
    duals: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray  # on the training rows, (rows, outputs)
    rank: int
    n_iter: int
    status: Status


@dataclass(frozen=True, eq=False)
class Models:
    """Fits on the rows of `source`. With a `stack`, no kernel is evaluated again."""

    source: Kernels
    labels: Labels
    folds: Folds
    stack: Stack | None = None
    purpose: Purpose = "fit"  # ranking settings needs less rank than predicting with one

    def held_out(
        self, weights: Weights, splits: list[int], settings: Settings, options: Options
    ) -> tuple[np.ndarray, Status]:
        """Sum each row's scores over those `splits` that hold it out: (settings, rows, outputs)."""
        sets = self.folds.training_sets()[splits]
        totals = np.zeros((len(settings), self.folds.n_rows, len(self.labels.targets)), np.float32)
        statuses = []
        for coefficients, outputs in self._groups(weights):
            with self._factorise(coefficients, sets, settings, options) as factor:
                solution = factor.solve(self._problems(sets, outputs, settings), options)
                size = solution.coef.shape[1]
                coef = solution.coef.reshape(len(settings), len(splits), -1, size)
                for index, split in enumerate(splits):
                    train, test = self.folds.splits[split]
                    values = split_scores(factor, coef[:, index], self.labels, train, outputs)
                    totals[:, np.unique(test), outputs] += values[..., np.unique(test)].mT
            statuses.append(solution.status)
        return totals, worst_status(statuses)

    def fit(
        self,
        weights: Weights,
        settings: Settings,
        shares: np.ndarray,
        factors: np.ndarray,
        options: Options,
    ) -> list[Part]:
        """Fit `settings` on all rows, weighted by `factors`, and sum them by `shares`."""
        sets, parts = factors[None], []
        for coefficients, outputs in self._groups(weights):
            with self._factorise(coefficients, sets, settings, options) as factor:
                problems = self._problems(sets, outputs, settings)
                solution = factor.solve(problems, options)
                scores = factor.values(averaged(solution.coef, shares)).T
                expansion, support = factor.finished(problems, solution, shares)()
            place = np.eye(len(self.labels.targets))[outputs]
            duals = expansion.terms[0].coef if expansion.terms else np.empty((0, len(place)))
            model = (
                coefficients,
                support,
                duals @ place,
                expansion.intercept @ place,
                scores @ place,
            )
            parts.append(Part(*model, factor.rank, int(solution.n_iter.max()), solution.status))
        return parts

    def _groups(self, weights: Weights) -> list[tuple[np.ndarray, slice]]:
        groups = output_groups(self.labels, shared=len(weights.shares) == 1)
        return list(zip(weights.coefficients, groups, strict=True))

    def _factorise(
        self, coefficients: np.ndarray, sets: np.ndarray, settings: Settings, options: Options
    ) -> Factor:
        # Rows that no set trains on are only scored, which halves the cost of one fold's factor.
        labels = replace(self.labels, weights=self.labels.weights * sets.any(axis=0))
        arguments = (labels, sets, [C for C, _ in settings], options, self.purpose)
        if self.stack is None:
            return factorise(self.source.combined(coefficients), self.source.X, *arguments)
        return factorise(PrecomputedKernel(), self.stack.combine(coefficients), *arguments)

    def _problems(self, sets: np.ndarray, outputs: slice, settings: Settings) -> Problems:
        problems = Problems.grid(settings, self.labels, sets)
        problems = problems.take(np.isin(problems.target, self.labels.targets[outputs]))
        return balanced(problems, self.labels, sets)


def merge(source: Kernels, parts: list[Part]) -> Expansion:
    """Return the sum of the parts, in a form that evaluates no kernel twice on the same row."""
    table = np.array([part.coefficients for part in parts])
    shared = np.count_nonzero(table, axis=0) > 1
    # A kernel in several parts gets a term of its own; the rest of each part stays one sum.
    pieces = [(row * ~shared, unit) for row, unit in zip(table, np.eye(len(parts)), strict=True)]
    pieces += zip(np.eye(len(shared))[shared], table.T[shared], strict=True)
    terms = []
    for coefficients, factors in pieces:
        members = [(parts[index], factors[index]) for index in np.flatnonzero(factors)]
        support = np.unique(np.concat([part.support for part, _ in members]))
        if coefficients.any() and len(support):
            duals = np.zeros((len(support), len(parts[0].intercept)))
            for part, factor in members:
                duals[support.searchsorted(part.support)] += factor * part.duals
            kernel = source.combined(coefficients)
            terms.append(Term(kernel, kernel.centres(source.X, support), duals))
    return Expansion(tuple(terms), np.sum([part.intercept for part in parts], axis=0))
