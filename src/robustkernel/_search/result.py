"""What a search returns. Calibration, audits and importances are functions of one `Result`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.combined import combination, summands
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.folds import Folds
from robustkernel._search.learners import Learned
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.fit import Solved
from robustkernel._solvers.stopping import Status, worst_status


@dataclass(frozen=True, eq=False)
class Choice:
    """The settings compared, each one's score in each split, and its share of the model."""

    settings: Sequence[dict[str, Any]]
    learns_metric: np.ndarray
    learns_steps: np.ndarray
    table: np.ndarray
    weights: np.ndarray
    best: int


@dataclass(frozen=True, eq=False)
class Part:
    """One kernel's functions for some outputs, and their (rows, outputs) training scores."""

    kernel: FittedKernel
    outputs: slice
    duals: Duals
    scores: np.ndarray
    rank: int
    n_iter: int
    status: Status

    @classmethod
    def of(
        cls, learned: Learned, solved: Solved, which: np.ndarray, shares: np.ndarray, tol: float
    ) -> Self:
        return cls(
            learned.kernel,
            learned.outputs,
            solved.duals(which, shares, tol),
            solved.values(which, shares[None])[0].T,
            solved.factor.rank,
            int(solved.solution.n_iter.max()),
            worst_status([learned.status, solved.solution.status]),
        )


@dataclass(frozen=True, eq=False)
class Average:
    """A weighted average of settings fitted on all rows, and its (rows, outputs) scores there."""

    model: Expansion
    scores: np.ndarray
    rank: int
    n_iter: int
    status: Status

    @classmethod
    def of(cls, parts: Sequence[Part], X: Matrix, n_outputs: int) -> Self:
        scores, intercept = np.zeros((X.shape[0], n_outputs)), np.zeros(n_outputs)
        for part in parts:
            scores[:, part.outputs] += part.scores
            intercept[part.outputs] += part.duals.intercept
        return cls(
            model=Expansion(_terms(parts, X, n_outputs), intercept),
            scores=scores,
            rank=max(part.rank for part in parts),
            n_iter=max(part.n_iter for part in parts),
            status=worst_status(part.status for part in parts),
        )


@dataclass(frozen=True, eq=False)
class FoldPart:
    """One kernel's functions in some splits, for some outputs, centred on the rows `X[support]`."""

    kernel: FittedKernel
    X: Matrix
    splits: Sequence[int]
    outputs: slice
    support: np.ndarray
    coef: np.ndarray  # (support, mixtures, splits, outputs)
    intercept: np.ndarray  # (mixtures, splits, outputs)

    def mixed(self, weights: np.ndarray) -> Self:
        """Return the one mixture that sums ours under these weights."""
        coef, intercept = (
            np.tensordot(self.coef, weights, (1, 0)),
            np.tensordot(weights, self.intercept, 1),
        )
        return replace(self, coef=coef[:, None], intercept=intercept[None])


@dataclass(frozen=True, eq=False)
class FoldModels:
    """The average as each split fitted it: the functions that gave the out-of-fold scores."""

    parts: Sequence[FoldPart]  # of one mixture each
    folds: Folds
    n_outputs: int

    def side_by_side(self, splits: Sequence[int]) -> Expansion:
        """Return the models of these splits, with the outputs of one after those of another."""
        terms, intercept = [], np.zeros((len(splits), self.n_outputs))
        for part in self.parts:
            if not (wanted := [split for split in splits if split in part.splits]):
                continue
            ours, theirs = (
                [each.index(split) for split in wanted] for each in (splits, part.splits)
            )
            coef = np.zeros((len(part.support), *intercept.shape))
            coef[:, ours, part.outputs] = part.coef[:, 0, theirs]
            intercept[ours, part.outputs] += part.intercept[0, theirs]
            if len(part.support):
                centres = part.kernel.centres(part.X, part.support)
                terms.append(Term(part.kernel, centres, coef.reshape(len(coef), -1)))
        return Expansion(tuple(terms), intercept.ravel())


@dataclass(frozen=True, eq=False)
class Result:
    """The chosen settings' average: its scores and models in the folds, and its fit on all rows."""

    choice: Choice
    oof: np.ndarray  # (rows, outputs), and NaN for a row that no split holds out
    fold_models: FoldModels
    average: Average
    status: Status
    # Fits the same average on all rows, with each row's weight multiplied by its factor.
    reweighted: Callable[[np.ndarray], Average]

    def __post_init__(self) -> None:
        self.oof.flags.writeable = self.average.scores.flags.writeable = False

    def blended(
        self, share: float, oof: np.ndarray, parts: Sequence[FoldPart], model: Expansion
    ) -> Self:
        """Return the result in which another `model`, with these `oof` scores, has a share."""
        scores = np.nan_to_num(oof)  # they stand in for its training scores, and spare a pass

        def blend(ours: Average) -> Average:
            both = ours.model.rescaled(1 - share, 0.0) + model.rescaled(share, 0.0)
            return replace(ours, model=both, scores=(1 - share) * ours.scores + share * scores)

        parts = [part.mixed(np.array([share])) for part in parts]
        parts += [part.mixed(np.array([1 - share])) for part in self.fold_models.parts]
        return replace(
            self,
            oof=(1 - share) * self.oof + share * oof,
            fold_models=replace(self.fold_models, parts=parts),
            average=blend(self.average),
            reweighted=lambda factors: blend(self.reweighted(factors)),
        )


def _terms(parts: Sequence[Part], X: Matrix, n_outputs: int) -> tuple[Term, ...]:
    """Return the sum of the parts, in a form that evaluates no kernel twice on the same row."""
    sums = [summands(part.kernel) for part in parts]
    groups: list[tuple[dict[Any, float], list[tuple[Part, float]]]] = []
    # A kernel in several parts gets a term of its own; the rest of each part stays one sum.
    pairs = list(zip(parts, sums, strict=True))
    owners = {key: [(part, of[key]) for part, of in pairs if key in of] for s in sums for key in s}
    for part, of in pairs:
        groups.append(({key: of[key] for key in of if len(owners[key]) == 1}, [(part, 1.0)]))
    groups += [({key: 1.0}, members) for key, members in owners.items() if len(members) > 1]
    terms = []
    for coefficients, members in groups:
        support = np.unique(np.concat([part.duals.support for part, _ in members]))
        if coefficients and len(support):
            dtype = np.result_type(*(part.duals.coef for part, _ in members))
            coef, kernel = np.zeros((len(support), n_outputs), dtype), combination(coefficients)
            for part, factor in members:
                coef[support.searchsorted(part.duals.support), part.outputs] += (
                    factor * part.duals.coef
                )
            terms.append(Term(kernel, kernel.centres(X, support), coef))
    return tuple(terms)
