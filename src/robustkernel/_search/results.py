"""What a search returns: the scores of its settings, and the average of those that are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.combined import combination, summands
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.learners import KernelLearner, Learned
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.solved import Solved
from robustkernel._solvers.stopping import Status, worst_status


@dataclass(frozen=True, eq=False)
class Screening:
    """Arrays and lists have an entry per setting, which was scored on the sample `rows`."""

    settings: list[dict[str, Any]]
    learners: list[KernelLearner]
    oof: np.ndarray  # (settings, rows, outputs), and NaN for a row that no split holds out
    likelihoods: np.ndarray  # the mean log likelihood in each split
    gains: np.ndarray  # the whole log likelihood, less that of the class shares
    credits: np.ndarray  # what the sweeps of a refit are likely to add to a gain
    rows: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]  # in positions among `rows`
    status: Status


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
