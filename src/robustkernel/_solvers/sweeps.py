"""Descent on the part of the kernel that the landmarks miss.

With `R` the kernel less its projection on the landmarks, and `a` the slopes of the rows' losses,
the exact objective falls fastest along ``sum_i a_i R(x_i, .)``. That function is orthogonal to the
low-rank model, so its norm is ``a' R a``, and a step needs kernel values but no factorisation.
Sweeps of such steps alternate with solving the low-rank part again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Array, like, namespace, row_spans, take_rows
from robustkernel._kernels.expansion import Expansion
from robustkernel._solvers.dca import Solution, WarmStart, minimise
from robustkernel._solvers.factors.base import Duals
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.plan import GAP_TOLERANCE, FitPlan
from robustkernel._solvers.problems import Problems, Responses
from robustkernel._solvers.rows.split import SplitBlock
from robustkernel._solvers.stopping import Stopping
from robustkernel.losses import Loss

_REACH = 0.2  # rows further than this beyond the margin are taken to stay there
_WORTH_KEEPING = 0.02  # the share of the objective that is worth a larger model
_COST_OF_OBJECTIVE = 1.5  # a share of it costs as much accuracy as this many of explained variance
# Steps as long as this leave little for another sweep, and one round for the low-rank part.
_LONG_STEP, _ONE_ROUND = 0.63, 3

_RELAXATION = 1.25  # the duals must also take over from the low-rank part, once that moves
_OVERSHOOT = 2.5  # the longest step, over the one that lowers the batch's objective most
_KINK_RATE = 3.0  # how far the slope at a kink moves for each unit of u
_PRUNED = 0.05  # the share of its squared duals that a direction goes without


@dataclass(frozen=True, eq=False)
class Remainder:
    """The functions beyond the landmarks. Arrays have a row, or an entry, per problem."""

    duals: np.ndarray
    values: np.ndarray
    left: np.ndarray  # the approximation gap that further sweeps could close


class Swept(NamedTuple):
    duals: np.ndarray
    change: np.ndarray  # in the decision values
    lengths: np.ndarray  # of each problem's best step, on average; 1 would set them to the slopes
    moved: np.ndarray  # whether each problem's training set took the sweep


@dataclass(frozen=True, eq=False)
class Sweep:
    """Block descent on the duals of some rows, with the low-rank part of the model held still.

    Arrays are (problems, rows), with the rows in random order.
    `remainder(which, duals)` returns ``sum_i dual_i R(x_i, .)`` over some rows, on them all.
    """

    problems: Problems
    signs: np.ndarray
    margins: np.ndarray  # (rows,)
    costs: np.ndarray
    remainder: Callable[[np.ndarray, np.ndarray], np.ndarray]
    prunes: bool = True  # which rows it drops depends on the responses of all the problems
    batch_rows: int = 1400  # smaller batches take longer steps, but each has a fixed cost

    def run(
        self, values: np.ndarray, duals: np.ndarray, least_gain: np.ndarray, stopping: Stopping
    ) -> Swept | None:
        """Move each batch's duals towards its slopes, as the batches before it have left them.

        A training set sits out if batches like its first would gain it under `least_gain`, which
        has an entry per problem. Return None if all of them do, or if time runs out.
        """
        batches = row_spans(values.shape[1], self.batch_rows)
        duals, change = duals.copy(), np.zeros_like(values)
        taken, sizes = np.zeros((2, len(duals)))
        going, by_set = np.ones(len(duals), bool), self.problems.total_by_set
        for batch in batches:
            if stopping.out_of_time():
                return None
            slopes = self._slopes(batch, values[:, batch] + change[:, batch], duals[:, batch])
            wanted, costs = (slopes - duals[:, batch]) * going[:, None], self.costs[:, batch]
            wanted = _pruned(wanted) if self.prunes else wanted
            size = np.vecdot(wanted, wanted / np.where(costs > 0, 2 * costs, 1))
            if not size.any():
                continue
            moving = np.flatnonzero((wanted if self.prunes else costs).any(axis=0))
            direction = self.remainder(batch.start + moving, wanted[:, moving])
            norm = np.vecdot(wanted, direction[:, batch]).clip(0)
            lengths = size / np.where(size > 0, size + norm, 1)  # best for a squared loss's duals
            first = (by_set(sizes) == 0) & (by_set(size) > 0)
            going &= ~(first & (len(batches) * by_set(lengths * norm) / 2 < least_gain))
            if not going.any():
                return None
            lengths, size = lengths * going, size * going
            taken, sizes = taken + lengths * size, sizes + size
            # At a large C the duals' best step is far too long for the objective itself.
            bend = 2 * np.vecdot(costs, direction[:, batch] ** 2)
            longest = _OVERSHOOT * norm / np.where(norm > 0, norm + bend, 1)
            step = np.minimum(_RELAXATION * lengths, longest).clip(max=1)[:, None]
            duals[:, batch] += step * wanted
            change += step * direction
        lengths = np.divide(taken, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        return Swept(duals, change, lengths, by_set(sizes) > 0) if sizes.any() else None

    def _slopes(self, batch: slice, values: np.ndarray, duals: np.ndarray) -> np.ndarray:
        """Return how fast each row's loss falls as its value rises: its dual at a solution."""
        signs, costs = self.signs[:, batch], self.costs[:, batch]
        u = self.margins[batch] - signs * values
        held = signs * duals / np.where(costs > 0, costs, 1)
        slopes = [_eased_slope(loss, u[run], held[run]) for loss, run in self.problems.runs()]
        return costs * signs * np.concat(slopes)


def descend(
    factor: LowRankFactor,
    responses: Responses,
    problems: Problems,
    solution: Solution,
    plan: FitPlan,
) -> tuple[Array, Remainder]:
    """Return new coefficients on the factor, and the remainder that goes with them."""
    positions = np.arange(len(problems))
    coef, *rest = zip(
        *(
            _descend(factor, responses, problems.take(span), solution.take(positions[span]), plan)
            for span in plan.batches(len(problems), factor.rank, factor.blocks.rows_held)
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
    factor: LowRankFactor,
    responses: Responses,
    problems: Problems,
    solution: Solution,
    plan: FitPlan,
) -> tuple[Array, np.ndarray, np.ndarray, np.ndarray]:
    """Each training set decides alone how far to go, since the others see its held-out rows."""
    values, stopping, by_set = (
        factor.values(solution.coef),
        plan.stopping.silent(),
        problems.total_by_set,
    )
    near, sweep = _near_margin(factor, responses, problems, values, plan.seed)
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
            blocks = factor.blocks.derive(SplitBlock, *responses.by_row, moved[which])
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
        if not (going := step.moved & (by_set(left - GAP_TOLERANCE) > 0)).any():
            break
        # The model is now large in any case, so any further descent is worth keeping.
        values, least_gain = factor.values(start.coef), np.where(going, 0.0, np.inf)
    return start.coef, duals.astype(plan.dtype), offsets.astype(plan.dtype), left


def _near_margin(
    factor: LowRankFactor, responses: Responses, problems: Problems, values: np.ndarray, seed: int
) -> tuple[np.ndarray, Sweep]:
    """Return the rows that have a slope or may get one, and the sweep over them.

    With held-out rows it is all rows, so that those are scored, and their responses steer nothing.
    """
    signs, members = problems.signs(responses.strata), responses.sets[problems.fold]
    held_out = not members[:, responses.weights > 0].all()
    near = np.arange(len(responses.strata))
    if not held_out:
        reach = np.inf if any(loss.tau for loss in problems.losses) else _REACH
        within = signs * values < responses.margins + reach
        near = np.flatnonzero(within.any(axis=0) & (responses.weights > 0))
    np.random.default_rng(seed).shuffle(near)
    costs = problems.costs(responses.strata[near], responses.weights[near]) * members[:, near]
    rows = signs[:, near], responses.margins[near], costs
    return near, Sweep(problems, *rows, _remainder_on(factor, near), prunes=not held_out)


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


def _eased_slope(loss: Loss, u: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Return the slope, but near the kink only move towards it from the one that a row `held`.

    A row on the margin would otherwise jump between the slopes of its two sides.
    """
    a, q = loss._weights(loss._residual(u).reshape(u.shape))
    smooth = 2 * q * np.where(u > 0, u, loss.tau**2 * u)
    return smooth + np.clip(held - smooth + _KINK_RATE * u, -loss.tau * a, a)


def _pruned(duals: np.ndarray) -> np.ndarray:
    """Drop the rows that add least. Any direction will do, and a short one makes a small model."""
    sizes = (duals**2).sum(axis=0)
    order = np.argsort(sizes)
    duals[:, order[np.cumsum(sizes[order]) < _PRUNED * sizes.sum()]] = 0
    return duals
