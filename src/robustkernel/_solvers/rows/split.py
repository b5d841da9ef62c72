"""The side of ADMM that lives on the rows: the z-step and its state.

Everything here is elementwise on (problems, rows) arrays of residuals ``u = 1 - y f``. ADMM is
kept in its Douglas-Rachford form, with one state `s`: the split variable is ``z = prox(s)`` and
the dual is ``rho (s - z)``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Array, cast, clip, clip_, dtype_name, like, namespace
from robustkernel._solvers.problems import Problems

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
        codes: np.ndarray,
        weights: np.ndarray,
        sets: np.ndarray,
        distances: np.ndarray,
        offsets: np.ndarray | None = None,
    ) -> None:
        self.round, self._dtype, problems = round_, dtype_name(f), round_.problems
        xp, uniform = namespace(f), weights.min() == weights.max()
        # NumPy applies a number twice as fast as a row or a column.
        self._weights = float(weights[0]) if uniform else like(weights, f, self._dtype)
        codes, counts = (
            like(codes.astype(np.int64), f),
            like(sets, f, self._dtype)[like(problems.fold, f)],
        )
        factors = like(problems.C[:, None] * problems.class_factors, f, self._dtype)
        self._costs = xp.take(factors, codes, axis=1)
        self._costs *= counts
        # A held-out row counts as positive, so that its label cannot reach even the round-off.
        negative = (codes != like(problems.target[:, None], f)) & (counts > 0)
        self._signs = 1 - 2 * cast(negative, self._dtype)
        self._weighted_signs = self._signs * self._weights
        self._trained_weights = cast(self._costs > 0, self._dtype) * self._weights
        self._nearness = like((round_.far / np.maximum(distances, round_.far)) ** 2, f, self._dtype)
        self._margins: Array = 1.0
        if offsets is not None:
            self._margins = 1 - self._signs * like(offsets, f, self._dtype)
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
