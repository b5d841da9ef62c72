"""The side of ADMM that lives on the rows: the z-step and its state.

Everything here is elementwise on (problems, rows) arrays of residuals ``u = margin - sign * f``.
ADMM is kept in its Douglas-Rachford form, with one state `s`: the split variable is ``z = prox(s)``
and the dual is ``rho (s - z)``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Array, cast, clip, clip_, dtype_name, like, namespace
from robustkernel._base.threads import one_at_a_time
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.rows.features import Block, FeatureBlock

_RELAXATION = 1.7
_PER_PROBLEM = (
    "_s",
    "_u",
    "_anchor",
    "_costs",
    "_margins",
    "_signs",
    "_weighted_signs",
    "_trained_weights",
)


@dataclass(frozen=True, eq=False)
class Round:
    """What is fixed during a round of iterations. Arrays have an entry per unfinished problem."""

    number: int  # 0 at the convex start
    problems: Problems
    far: float  # the squared distance from the mean past which a row counts for less at the start
    rho: np.ndarray
    convex: np.ndarray  # above zero, the factor on the convex loss that stands in for the true one
    kept: np.ndarray | None  # positions among the last round's problems; None for all of them
    moved: np.ndarray  # whether the last round ended in a DCA step


class Totals(NamedTuple):
    """Weighted sums over rows, per problem."""

    loss: Array
    slack: Array  # the rows' share of the duality gap
    residual: Array  # (u - z)**2
    imbalance: Array  # the signed duals, which an optimal intercept brings to zero
    dual_size: Array
    primal_size: Array
    support: Array  # the rows whose duals are not zero


class ZStep:
    """The prox of ``a r + q r**2`` with ``r = max(u, -tau u)``; `a` and `q` are divided by rho."""

    def __init__(self, a: Array, q: Array, tau: Array | None) -> None:
        self.a, self.q = a, q
        self._shrink = 0.5 / (0.5 + q)
        self._left = None if tau is None else (tau * a, 0.5 / (0.5 + tau**2 * q))

    def __call__(self, s: Array) -> Array:
        z = clip_(s - self.a, low=0.0)
        z *= self._shrink
        if self._left is None:
            return namespace(z).minimum(z, s, out=z)
        z += clip_(s + self._left[0], high=0.0) * self._left[1]
        return z


class Split:
    """The ADMM state of a batch of problems on one block of rows.

    It starts from the decision values `f`, so a lost block can be rebuilt in mid-run.
    """

    def __init__(
        self,
        round_: Round,
        f: Array,
        weights: np.ndarray,
        strata: np.ndarray,
        margins: np.ndarray,
        sets: np.ndarray,
        distances: np.ndarray,
        offsets: np.ndarray | None = None,
    ) -> None:
        self.round, self._dtype, problems = round_, dtype_name(f), round_.problems
        xp, uniform = namespace(f), weights.min() == weights.max()
        # NumPy applies a number twice as fast as a row or a column.
        self._weights = float(weights[0]) if uniform else like(weights, f, self._dtype)
        strata = like(strata.astype(np.int64), f)
        counts = like(sets, f, self._dtype)[like(problems.fold, f)]
        costs = like(problems.C[:, None] * problems.stratum_costs, f, self._dtype)
        self._costs = xp.take(costs, strata, axis=1)
        self._costs *= counts
        # A held-out row has a sign and a margin of 1, so that its own cannot reach even round-off.
        signs = xp.take(like(problems.stratum_signs, f, self._dtype), strata, axis=1)
        self._signs = xp.where(counts > 0, signs, 1.0)
        self._margins: Array = 1.0
        if (margins != 1).any():
            self._margins = xp.where(counts > 0, like(margins, f, self._dtype), 1.0)
        self._weighted_signs = self._signs * self._weights
        self._trained_weights = cast(self._costs > 0, self._dtype) * self._weights
        self._nearness = like((round_.far / np.maximum(distances, round_.far)) ** 2, f, self._dtype)
        if offsets is not None:
            self._margins = self._margins - self._signs * like(offsets, f, self._dtype)
        self._z = self._s = self._u = self._margins - self._signs * f
        self._anchor = self._residual(self._u)
        self._linearise()
        if round_.number > 0:  # guess the duals from the slope of the loss
            slope = self._z_step.a + 2 * self._z_step.q * self._anchor
            self._s = self._u + slope * xp.where(self._u > 0, 1.0, -self._column(self._taus()))
        self._s = cast(self._s + 0.0, self._dtype)

    def observe(self, f: Array) -> None:
        """Take in the f-step's decision values, overwriting them."""
        f *= self._signs
        self._u = self._margins - f

    def advance(self, round_: Round) -> None:
        """Move the state by what was observed, then switch to `round_` if it is a new one."""
        move = self._u - self._z
        move *= _RELAXATION
        self._s += move
        if round_.number != self.round.number:
            self._switch(round_)

    def targets(self) -> Array:
        """Take the z-step, and return the weighted targets of the next f-step."""
        self._z = self._z_step(self._s)
        targets = self._s - self._z
        targets -= self._z
        targets += self._margins
        targets *= self._weighted_signs
        return targets

    def measure(self) -> tuple[Totals, Array]:
        """Return sums that judge the observed values against the z-step, and its signed duals."""
        xp, weights, rho = namespace(self._u), self._weights, self._column(self.round.rho)
        r, r_z = self._residual(self._u), self._residual(self._z)
        losses = _stack([loss._value(r[run]) for loss, run in self.round.problems.runs()])
        apart, duals = self._u - self._z, self._s - self._z
        weighted = duals * weights
        # The convex loss at u less that at z, summed without cancellation.
        slopes = r + r_z
        slopes *= self._z_step.q
        slopes += self._z_step.a
        r_z -= r
        r_z *= weights
        totals = Totals(
            loss=xp.vecdot(losses, self._costs * weights),
            slack=(xp.vecdot(slopes, r_z) + xp.vecdot(weighted, apart)) * -rho[:, 0],
            residual=xp.vecdot(apart * weights, apart),
            imbalance=xp.vecdot(weighted, self._signs) * rho[:, 0],
            dual_size=xp.vecdot(weighted, duals) * rho[:, 0] ** 2,
            primal_size=xp.vecdot(self._z * self._trained_weights, self._z),
            support=xp.vecdot(cast(duals != 0, self._dtype), self._trained_weights),
        )
        weighted *= self._signs
        weighted *= rho
        return totals, weighted

    def _switch(self, round_: Round) -> None:
        old = self.round
        kept = slice(None) if round_.kept is None else round_.kept
        rescale = old.rho[kept] / round_.rho
        changed = (
            round_.kept is not None
            or round_.moved.any()
            or (old.convex[kept] != round_.convex).any()
        )
        if (rescale != 1).any():  # keep z and the duals
            z, factors = self._z_step(self._s), np.ones(len(old.rho))
            factors[kept], changed = rescale, True
            z -= self._s
            z *= self._column(1 - factors)
            self._s += z
        self.round = round_
        if round_.kept is not None:
            rows = like(round_.kept, self._s)
            for name in _PER_PROBLEM:
                if not isinstance(values := getattr(self, name), float):  # a number serves all
                    setattr(self, name, values[rows])
        if round_.moved.all():
            self._anchor = self._residual(self._u)
        elif round_.moved.any():
            moved = like(np.flatnonzero(round_.moved), self._u)
            self._anchor[moved] = self._residual(self._u)[moved]
        if changed:
            self._linearise()

    def _linearise(self) -> None:
        """Replace the loss by the convex one that touches it at the anchor."""
        round_, scale = self.round, self._costs * self._column(1 / self.round.rho)
        if round_.convex.all():
            a, q = self._convex_weights(scale, slice(None))
        else:
            runs = [(loss._weights(self._anchor[run]), run) for loss, run in round_.problems.runs()]
            a, q = (_stack([pair[i] * scale[run] for pair, run in runs]) for i in (0, 1))
            if round_.convex.any():
                starting = np.flatnonzero(round_.convex)
                rows = like(starting, a)
                a[rows], q[rows] = self._convex_weights(scale[rows], starting)
        self._z_step = ZStep(a, q, self._tau())

    def _convex_weights(self, scale: Array, which: np.ndarray | slice) -> tuple[Array, Array]:
        """Return `a` and `q` of the convex start, given these problems' costs over rho."""
        problems, factor = self.round.problems, self.round.convex[which]
        mix, concave = problems.per_loss(lambda loss: loss.mix)[which], problems.needs_dca()[which]
        if concave.all():
            scale *= self._nearness
        elif concave.any():
            scale[like(np.flatnonzero(concave), scale)] *= self._nearness
        return scale * self._column(factor * (1 - mix)), scale * self._column(factor * mix)

    def _residual(self, u: Array) -> Array:
        tau = self._tau()
        return clip(u, low=0.0) if tau is None else namespace(u).maximum(u, -tau * u)

    def _tau(self) -> Array | None:
        two_sided = any(loss.tau for loss in self.round.problems.losses)
        return self._column(self._taus()) if two_sided else None

    def _taus(self) -> np.ndarray:
        return self.round.problems.per_loss(lambda loss: loss.tau)

    def _column(self, values: np.ndarray) -> Array:
        return like(values[:, None], self._costs, self._dtype)


def _stack(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts)


class SplitBlock:
    """One solve's side of a row block: its part of `Responses.by_row`, and ADMM's state on that.

    `offsets`, (problems, rows), add to the decision values. Every message has a turn number, and a
    block that missed one rebuilds its state.
    """

    def __init__(
        self,
        block: Block,
        strata: np.ndarray,
        margins: np.ndarray,
        sets: np.ndarray,
        offsets: np.ndarray | None = None,
        distances: np.ndarray | None = None,
    ) -> None:
        self._block, self._by_row, self._offsets = block, (strata, margins, sets), offsets
        self._distances = block.distances() if distances is None else distances
        self._split: Split | None = None
        self._turn = -1

    @classmethod
    def rescaled(
        cls, squares: np.ndarray, block: FeatureBlock, *by_row: np.ndarray
    ) -> "SplitBlock":
        """Return the state for a solve that weights each feature by the root of its entry."""
        strata, margins, sets = by_row
        return cls(block, strata, margins, sets, distances=block.distances(squares))

    def step(self, round_: Round, turn: int, coef: Array) -> Array:
        """Finish an iteration with `coef`, start the next, and return its sums."""
        design, split = self._block.design(), self._state(turn)
        measured = split is not None and split.round.number != round_.number  # at this `coef`
        values = None if measured else design.values(coef)
        with one_at_a_time(coef.shape[0] * len(self._distances)):
            if split is None:
                split = self._rebuild(round_, values)
            else:
                if not measured:
                    split.observe(values)
                split.advance(round_)
            targets = split.targets()
        return design.sums(targets)

    def measure(self, round_: Round, turn: int, coef: Array) -> Array:
        """Return a row per problem: the `Totals` and the duals' sums."""
        design, split = self._block.design(), self._state(turn)
        values = design.values(coef)
        if split is None:
            split = self._rebuild(round_, values)
        with one_at_a_time(coef.shape[0] * len(self._distances)):
            split.observe(values)
            totals, duals = split.measure()
        columns = [cast(total[:, None], "float64") for total in totals]
        return namespace(duals).concat([*columns, design.sums(duals)], axis=1)

    def scatter(self) -> np.ndarray:
        """Return the weighted sum of the rows' squared distances from the mean."""
        return np.array([self._block.weights @ self._distances])

    def _state(self, turn: int) -> Split | None:
        last, self._turn = self._turn, turn
        return self._split if turn == last + 1 else None

    def _rebuild(self, round_: Round, values: Array) -> Split:
        rows = (self._block.weights, *self._by_row, self._distances, self._offsets)
        self._split = Split(round_, values, *rows)
        return self._split
