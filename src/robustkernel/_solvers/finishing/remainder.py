"""Descent on the part of the kernel that the landmarks miss.

With `R` the kernel less its projection on the landmarks, and `a` the slopes of the rows' losses,
the exact objective falls fastest along ``sum_i a_i R(x_i, .)``. That function is orthogonal to the
low-rank model, so its norm is ``a' R a``, and a step needs kernel values but no factorisation.
Sweeps of such steps alternate with solving the low-rank part again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.arrays import Array, like, namespace, take_rows
from robustkernel._kernels.expansion import Expansion
from robustkernel._solvers.dca import Solution, WarmStart, minimise
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.finishing.sweep import Sweep
from robustkernel._solvers.plan import HALF_A_POINT, FitPlan
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.rows.state import SplitBlock
from robustkernel._solvers.solve import batches
from robustkernel._solvers.targets import Targets

_REACH = 0.2  # rows further than this beyond the margin are taken to stay there
_WORTH_KEEPING = 0.02  # the share of the objective that is worth a larger model
_COST_OF_OBJECTIVE = 1.5  # a share of it costs as much accuracy as this many of explained variance
# Steps as long as this leave little for another sweep, and one round for the low-rank part.
_LONG_STEP, _ONE_ROUND = 0.63, 3


@dataclass(frozen=True, eq=False)
class Remainder:
    """The functions beyond the landmarks. Arrays have a row, or an entry, per problem."""

    duals: np.ndarray
    values: np.ndarray
    left: np.ndarray  # the headroom that further sweeps have, judged by the last one


def descend(
    factor: LowRankFactor, targets: Targets, problems: Problems, solution: Solution, plan: FitPlan
) -> tuple[Array, Remainder]:
    """Return new coefficients on the factor, and the remainder that goes with them."""
    positions = np.arange(len(problems))
    coef, *rest = zip(
        *(
            _descend(factor, targets, problems.take(span), solution.take(positions[span]), plan)
            for span in batches(factor, len(problems), plan)
        ),
        strict=True,
    )
    return namespace(coef[0]).concat(coef), Remainder(*map(np.concat, rest))


def with_remainder(factor: LowRankFactor, coef: np.ndarray, duals: np.ndarray) -> Duals:
    """Return the sum of low-rank `coef` and of (outputs, rows) `duals` on the remainder."""
    support, basis = np.flatnonzero(duals.any(axis=0)), factor.basis
    if not len(support):
        return factor.duals(coef)
    on_landmarks = _sum(factor, support, duals[:, support])(take_rows(factor.X, basis.positions))
    low_rank, duals = factor.duals(coef - basis.projection(on_landmarks)), duals.T.astype(float)
    duals[basis.positions] += low_rank.coef
    support = np.union1d(support, basis.positions)
    return Duals(support, duals[support].astype(basis.dtype), low_rank.intercept)


def _descend(
    factor: LowRankFactor, targets: Targets, problems: Problems, solution: Solution, plan: FitPlan
) -> tuple[Array, np.ndarray, np.ndarray, np.ndarray]:
    """Each training set decides alone how far to go, since the others hold its held-out labels."""
    values, stopping, by_set = (
        factor.values(solution.coef),
        plan.stopping.silent(),
        problems.total_by_set,
    )
    near, sweep = _near_margin(factor, targets, problems, values, plan.seed)
    start = WarmStart(solution.coef + 0.0, solution.rho.copy())
    objective, last_descent = _objectives(solution), None
    (duals, offsets), left = np.zeros((2, *values.shape)), np.zeros(len(problems))
    least_gain = _WORTH_KEEPING * by_set(objective)
    for _ in range(plan.sweeps_at(factor.rank)):
        step = sweep.run((values + offsets)[:, near], duals[:, near], least_gain, stopping)
        if step is None:
            break
        moved, descent = offsets.copy(), np.zeros(len(problems))
        moved[:, near] += step.change
        nearly_done = by_set(step.lengths <= _LONG_STEP) == 0
        for group, max_iter in (nearly_done, _ONE_ROUND), (~nearly_done, stopping.max_iter):
            if not len(which := np.flatnonzero(group & step.moved)):
                continue
            blocks = factor.blocks.derive(SplitBlock, targets.codes, targets.sets, moved[which])
            limit = replace(stopping, max_iter=max_iter)
            beside = minimise(blocks, factor.ridge, problems.take(which), limit, start.take(which))
            norms = np.vecdot(step.duals, moved[:, near])[which]
            descent[which] = (objective[which] - _objectives(beside) - norms / 2).clip(0)
            kept, better = which[descent[which] > 0], beside.take(np.flatnonzero(descent[which]))
            start.coef[like(kept, start.coef)], start.rho[kept] = better.coef, better.rho
            offsets[kept], duals[np.ix_(kept, near)] = moved[kept], step.duals[kept]
        # Descents fall about geometrically: at first by the share that a step leaves, and later
        # seldom by more than half.
        rate, objective = 1 - step.lengths, objective - descent
        if last_descent is not None:
            rate = (descent / (last_descent + 1e-300)).clip(0.5)
        rate, last_descent = rate.clip(max=0.9), descent
        to_come = _COST_OF_OBJECTIVE * descent * rate / (1 - rate) / (objective + 1e-300)
        left = np.where(step.moved, to_come, left)
        if not (going := step.moved & (by_set(left - HALF_A_POINT) > 0)).any():
            break
        # The model is now large in any case, so any further descent is worth keeping.
        values, least_gain = factor.values(start.coef), np.where(going, 0.0, np.inf)
    return start.coef, duals.astype(plan.dtype), offsets.astype(plan.dtype), left


def _near_margin(
    factor: LowRankFactor, targets: Targets, problems: Problems, values: np.ndarray, seed: int
) -> tuple[np.ndarray, Sweep]:
    """Return the rows that have a slope or may get one, and the sweep over them.

    With held-out rows it is all rows, so that those are scored, and their labels steer nothing.
    """
    signs, members = problems.signs(targets.codes), targets.sets[problems.fold]
    held_out = not members[:, targets.weights > 0].all()
    near = np.arange(len(targets.codes))
    if not held_out:
        reach = np.inf if any(loss.tau for loss in problems.losses) else _REACH
        near = np.flatnonzero((signs * values < 1 + reach).any(axis=0) & (targets.weights > 0))
    np.random.default_rng(seed).shuffle(near)
    costs = problems.costs(targets.codes[near], targets.weights[near]) * members[:, near]
    return near, Sweep(problems, signs[:, near], costs, _remainder_on(factor, near), not held_out)


def _remainder_on(
    factor: LowRankFactor, near: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    X = take_rows(factor.X, np.concat([near, factor.basis.positions]))

    def remainder(which: np.ndarray, duals: np.ndarray) -> np.ndarray:
        values, on_landmarks = np.split(_sum(factor, near[which], duals)(X), [len(near)])
        return values.T - factor.values(factor.basis.projection(on_landmarks))[:, near]

    return remainder


def _sum(factor: LowRankFactor, positions: np.ndarray, duals: np.ndarray) -> Expansion:
    """Return the sums of the kernels of these rows, under (outputs, rows) duals."""
    coef = duals.T.astype(factor.basis.dtype, order="C")
    return Expansion.on_rows(factor.kernel, factor.X, positions, coef, np.zeros(len(duals)))


def _objectives(solution: Solution) -> np.ndarray:
    return np.array([path[-1] for path in solution.paths])
