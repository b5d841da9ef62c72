"""Least squares for many outputs, which share one Cholesky factor for each `C` and training set.

ADMM would iterate on every output alone. The solutions are the same, and have the same form.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from robustkernel._solvers.dca import Solution
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.inverse import substitution
from robustkernel._solvers.problems import Problems, Responses
from robustkernel._solvers.rows.features import FeatureBlock


def is_least_squares(problems: Problems) -> bool:
    """Whether the problems differ only in their `C`, their training set and their signs."""
    squared = all(loss.mix == loss.tau == 1 and not loss._needs_dca() for loss in problems.losses)
    _, first, fold = np.unique(problems.fold, return_index=True, return_inverse=True)
    return squared and bool((problems.stratum_costs == problems.stratum_costs[first[fold]]).all())


def solve_directly(factor: Factor, responses: Responses, problems: Problems) -> Solution:
    """Raise `LinAlgError` if the factor's precision cannot hold some `C`."""
    held, outputs = responses.take(factor.rows), np.unique(problems.output)
    coef, objectives = factor.ridge.zeros(len(problems)), np.zeros(len(problems))
    for fold in np.unique(problems.fold).tolist():
        some = problems.take(problems.fold == fold)
        costs = held.weights * some.stratum_costs[0][held.strata] * held.sets[fold]
        Cs = np.unique(some.C)
        solver = _exact if isinstance(factor, ExactFactor) else _on_features
        for C, (solved, values) in zip(Cs, solver(factor, held, outputs, costs, Cs), strict=True):
            own = np.flatnonzero((problems.fold == fold) & (problems.C == C))
            at = outputs.searchsorted(problems.output[own])
            coef[own], objectives[own] = solved[at], values[at]
    if isinstance(factor, ExactFactor):
        dual_sums = coef[:, factor.rank : -1]
    else:
        dual_sums = coef * (np.arange(coef.shape[1]) > 0)
    paths, steps = objectives[:, None].tolist(), np.ones(len(problems), int)
    return Solution(coef, dual_sums, paths, steps, 2 * problems.C, "converged")


def _exact(
    factor: Any, responses: Responses, outputs: np.ndarray, costs: np.ndarray, Cs: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the outputs' coefficients and objectives at each `C`."""
    rows, dtype = np.flatnonzero(costs), factor.ridge.dtype
    K, wanted = factor.matrix.raw_block(rows), responses.take(rows).values()[outputs]
    sides = np.vstack([wanted, np.ones(len(rows))]).astype(dtype)
    for C in Cs:
        solved = _solved(K, 0.5 / (C * costs[rows]), sides)
        # The intercept is what makes the duals sum to zero.
        intercept = solved[:-1].sum(axis=1, keepdims=True) / solved[-1].sum()
        duals = np.zeros((len(outputs), len(costs)), dtype)
        duals[:, rows] = solved[:-1] - intercept * solved[-1]
        values = factor.matrix.raw_product(duals) + intercept
        mean = np.average(values, axis=1, weights=factor.weights, keepdims=True)
        yield np.hstack([values, duals, mean]), np.vecdot(duals[:, rows], wanted) / 2


def _on_features(
    factor: Any, responses: Responses, outputs: np.ndarray, costs: np.ndarray, Cs: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    by_block = partial(_products, responses.stratum_signs[outputs])
    parts = factor.blocks.derive(by_block, responses.strata, responses.margins, costs)
    gram, sums = np.vsplit(parts.total(np.copy), [1 + factor.rank])
    for C in Cs:
        coef = _solved(gram, np.r_[0, np.full(factor.rank, 0.5 / C)], sums)
        yield coef, C * (costs @ responses.margins**2 - np.vecdot(coef, sums))


def _products(
    signs: np.ndarray,
    block: FeatureBlock,
    strata: np.ndarray,
    margins: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """Return the Gram matrix of a block's features, over their products with the responses."""
    features, rows = block.design().array, np.flatnonzero(costs)
    roots = np.sqrt(costs[rows]).astype(features.dtype)
    features, wanted = features[:, rows] * roots, signs[:, strata[rows]] * margins[rows] * roots
    return np.vstack(
        [features @ features.T, wanted.astype(features.dtype) @ features.T], dtype=float
    )


def _solved(matrix: np.ndarray, ridges: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return `sides` times the inverse of the matrix, with `ridges` added to its diagonal."""
    shifted = matrix.copy().T  # symmetric, and now in LAPACK's order
    np.einsum("ii->i", shifted)[:] += ridges
    factor, _ = linalg.cho_factor(shifted, lower=True, overwrite_a=True, check_finite=False)
    return substitution(factor, len(sides))(sides)
