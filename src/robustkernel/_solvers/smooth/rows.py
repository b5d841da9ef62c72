"""The solver's side on the row blocks: residuals along a line, and the sums that it asks for."""

import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Array, like, namespace, to_numpy
from robustkernel._solvers.factors.low_rank import MultiFactor
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.problems import Problems, Responses
from robustkernel._solvers.rows.blocks import Blocks
from robustkernel._solvers.rows.features import FeatureBlock


class WorkingRows:
    """A factor with its responses. One in float64 takes its place once a solve needs that."""

    def __init__(self, factor: MultiFactor, responses: Responses, plan: FitPlan) -> None:
        self.factor, self.responses, self.plan = factor, responses, plan

    def prepare_for(self, C: float) -> None:
        if self.plan.is_stiff(C):
            self.use_float64()

    def use_float64(self) -> bool:
        """Change to float64, memory allowing, and return whether that is a change."""
        before, self.factor = self.factor.basis.dtype, self.factor.in_float64()
        return self.factor.basis.dtype != before


@dataclass(eq=False)
class LineBlock:
    """One solve's residuals on a block, and its part of `Responses.by_row`."""

    features: FeatureBlock
    strata: np.ndarray
    margins: np.ndarray
    sets: np.ndarray
    state: "_Residuals | None" = None

    def values(self, coef: np.ndarray) -> Array:
        return self.features.design().values(coef)


@dataclass(frozen=True, eq=False)
class Position:
    """The coefficients ``origin + steps * direction``, with a row and a step per problem."""

    problems: Problems
    origin: np.ndarray
    direction: np.ndarray
    steps: np.ndarray
    line: int = field(default_factory=lambda: secrets.randbits(62))  # the serial of the origin
    serial: int = field(default_factory=lambda: secrets.randbits(62), init=False)

    @property
    def coef(self) -> np.ndarray:
        return self.origin + self.steps[:, None] * self.direction

    def turned(self, direction: np.ndarray) -> "Position":
        """Return the same point, as the origin of another line."""
        return Position(self.problems, self.coef, direction, 0 * self.steps, self.serial)


class LineTotals(NamedTuple):
    """Sums over the rows, per problem. A row's bend is the second derivative of its loss."""

    loss: np.ndarray
    bends: np.ndarray
    counts: np.ndarray  # of the rows inside the margin
    sums: np.ndarray  # of the features under the signed duals: minus the loss's gradient


def totals_at(blocks: Blocks, at: Position) -> LineTotals:
    columns = blocks.total(_totals, at)
    return LineTotals(columns[:, 0], columns[:, 1], columns[:, 2], columns[:, 3:])


def loss_derivatives(block: LineBlock, at: Position) -> np.ndarray:
    """Return the loss's first and second derivatives by the step, (2, problems)."""
    rows = _moved(block, at)
    xp, pull = namespace(rows.u), rows.bends() * rows.fall
    return to_numpy(xp.stack([-xp.vecdot(pull, rows.u), xp.vecdot(pull, rows.fall)]))


def _totals(block: LineBlock, at: Position) -> np.ndarray:
    rows = _moved(block, at)
    xp, bends = namespace(rows.u), rows.bends()
    duals, counts = bends * rows.u, xp.astype((bends > 0).sum(axis=1), bends.dtype)
    scalars = xp.stack([xp.vecdot(duals, rows.u) / 2, bends.sum(axis=1), counts], axis=1)
    sums = block.features.design().sums(duals * rows.signs)
    return to_numpy(xp.concat([scalars, sums], axis=1))


def samples(
    block: LineBlock, at: Position, mixtures: np.ndarray, rates: np.ndarray
) -> list[np.ndarray]:
    """Return scaled (features, rows) whose Gram matrix estimates each mixture of the Hessians.

    `mixtures` is (mixtures, problems), and each draws about its rate times its sum of bends. Half
    of the chances go by distance, since a few far rows can make most of a Hessian. Rows are drawn
    at even intervals of chance, which needs no seed and serves sorted rows well.
    """
    drawn, distances = [], block.features.distances()
    for bends, rate in zip(mixtures @ to_numpy(_moved(block, at).bends()), rates, strict=True):
        farness = distances * (bends.sum() / (bends @ distances or 1.0))
        chances = np.minimum(rate * bends * (1 + farness) / 2, 1)
        positions = np.flatnonzero(np.diff(np.ceil(np.cumsum(chances)), prepend=0))
        weights = bends[positions] / chances[positions]
        drawn.append((positions, weights * (bends.sum() / (weights.sum() or 1.0))))
    positions, weights = zip(*drawn, strict=True)
    held = block.features.design().array
    features = to_numpy(namespace(held).take(held, like(np.concat(positions), held), axis=1))
    features *= np.sqrt(np.concat(weights), dtype=features.dtype)
    return np.split(features, np.cumsum([len(each) for each in positions[:-1]]), axis=1)


class _Residuals:
    """``u = margin - sign * f``, (problems, rows), which drops by `fall` for each unit of step.

    It is carried from line to line in float64. The round-off of float32 features then shifts the
    problem a little, where fresh values would add noise to every gradient.
    """

    def __init__(self, block: LineBlock, at: Position) -> None:
        problems, values = at.problems, block.values(at.origin)
        costs = problems.costs(block.strata, block.features.weights) * block.sets[problems.fold]
        self._costs, self.signs = like(costs, values), like(problems.signs(block.strata), values)
        self.u = like(block.margins, values) - self.signs * values
        self.turn(block, at)

    def turn(self, block: LineBlock, at: Position) -> None:
        self.line, self._origin = at.line, self.u
        self.fall = self.signs * (block.values(at.direction) if at.direction.any() else 0.0)

    def move(self, at: Position) -> None:
        self.serial, self.u = at.serial, self._origin - like(at.steps[:, None], self.u) * self.fall

    def bends(self) -> Array:
        """Return twice each row's cost inside the margin, and zero beyond it."""
        return 2 * self._costs * (self.u > 0)


def _moved(block: LineBlock, at: Position) -> _Residuals:
    """Follow the solver. A block that has not seen the line's origin starts again from there."""
    rows = block.state
    if rows is None or at.line not in (rows.line, rows.serial):
        rows = block.state = _Residuals(block, at)
    elif at.line != rows.line:
        rows.turn(block, at)
    rows.move(at)
    return rows
