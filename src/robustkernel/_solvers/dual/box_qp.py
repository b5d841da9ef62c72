"""The quadratic programme behind the exact SVM, the enclosing ball and a step on kernel weights.

    minimise  0.5 v'(K + diag(ridge)) v - target'v   over  lower <= v <= upper,  sum(v) = total

`K` is positive semidefinite and may be singular. At the solution, with `offset` the multiplier of
the sum, `K v + ridge v + offset = target` on the rows strictly inside their bounds (the free rows).

Guessing the free rows and correcting every wrong guess at once (block pivoting) takes a few
Cholesky factors, and one or two from a good start, but can cycle. When it does, proximal-point
steps give better guesses. They always converge, but may need a hundred factors.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dtrtrs

from robustkernel._base.blas import product

_TOLERANCE = 1e-9
_PROXIMAL_ROUNDS = 30
_NEWTON_STEPS = 25

# Added to the diagonal, relative to it, so that a singular block has a Cholesky factor.
JITTER = 1e-12
# Below this order a new factor costs less than the bookkeeping of an update.
_UPDATE_FROM = 200


@dataclass(frozen=True)
class BoxQP:
    """The problem: `K` is `(n, n)`, `total` a number and the other arrays `(n,)`.

    `watch` is told the order of each linear solve, and may raise to end the work.
    """

    K: np.ndarray
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    total: float
    ridge: np.ndarray
    watch: Callable[[int], None] | None = None

    def report_solve(self, order: int) -> None:
        if self.watch is not None:
            self.watch(order)


@dataclass(frozen=True)
class FreeBlock:
    """The inverse of `K + diag(ridge)` on the vectors that sum to zero and vanish off `free`.

    `cholesky` (its lower triangle) belongs to `rows`, which hold the free rows and those that have
    left since, `pinned`. `ties` are the whitened constraints: the sum, then each pinned row.
    `lift` was added to every entry. Vectors that sum to zero do not see it, and without it a
    singular block would magnify rounding errors into their sum.
    """

    rows: np.ndarray
    cholesky: np.ndarray
    lift: float
    pinned: np.ndarray
    ties: np.ndarray

    @classmethod
    def factor(cls, K: np.ndarray, ridge: np.ndarray, rows: np.ndarray) -> "FreeBlock":
        diagonal = K.diagonal()[rows] + ridge[rows]
        lift = float(np.sort(np.abs(diagonal))[len(rows) // 2]) or 1.0
        # Matrices rounded to float32 or to a few decimals are slightly indefinite.
        for jitter in JITTER * 100.0 ** np.arange(7):
            block = _upper_block(K, rows, lift)
            block.flat[:: len(rows) + 1] = (diagonal + lift) * (1 + jitter)
            cholesky, failed = dpotrf(block.T, lower=1, clean=0, overwrite_a=1)
            if not failed:
                return cls._tied(rows, cholesky, lift, rows[:0])
        raise np.linalg.LinAlgError("The kernel matrix is not positive semidefinite.")

    def moved_to(self, K: np.ndarray, ridge: np.ndarray, free: np.ndarray) -> "FreeBlock":
        """Return the block of the rows in the mask `free`, reusing this factor if few differ."""
        if len(self.rows) >= _UPDATE_FROM:
            entering = np.setdiff1d(np.flatnonzero(free), self.rows, assume_unique=True)
            pinned = np.flatnonzero(~free[self.rows])
            pivots = self.cholesky.diagonal()
            # Pinning a row cancels its part of the solution, which takes a good condition number.
            stable = pivots.min() > 1e-2 * pivots.max()
            if stable and len(entering) + len(pinned) <= len(self.rows) // 4:
                cholesky = self._bordered(K, ridge, entering)
                if cholesky is not None:
                    return self._tied(np.append(self.rows, entering), cholesky, self.lift, pinned)
        return self.factor(K, ridge, np.flatnonzero(free))

    def step(self, pull: np.ndarray, shortfall: float) -> tuple[np.ndarray, float]:
        """Return `x` on `rows` and `b` with `(K + ridge) x + b = pull` and `sum(x) = shortfall`."""
        whitened = _forward(self.cholesky, pull[self.rows])
        sums = self.ties.T @ whitened
        sums[0] -= shortfall
        multipliers = self._multipliers(sums)
        x = dtrtrs(self.cholesky, whitened - self.ties @ multipliers, lower=1, trans=1)[0]
        x[self.pinned] = 0.0
        return x, float(multipliers[0] + self.lift * shortfall)

    def curvature(self, directions: np.ndarray) -> np.ndarray:
        """Return the inverse's quadratic form on `directions`, `(n, m)`, as an `(m, m)` matrix.

        It is the Hessian of minus the QP's optimal value as its target moves along them.
        """
        moves = _forward(self.cholesky, directions[self.rows])
        moves -= product(self.ties, self._multipliers(product(self.ties.T, moves)))
        return product(moves.T, moves)

    @classmethod
    def _tied(
        cls, rows: np.ndarray, cholesky: np.ndarray, lift: float, pinned: np.ndarray
    ) -> "FreeBlock":
        ties = np.zeros((len(rows), 1 + len(pinned)), order="F")
        ties[:, 0] = 1.0
        ties[pinned, 1 + np.arange(len(pinned))] = 1.0
        return cls(rows, cholesky, lift, pinned, _forward(cholesky, ties))

    def _multipliers(self, sums: np.ndarray) -> np.ndarray:
        if not len(self.pinned):
            return sums / (self.ties[:, 0] @ self.ties[:, 0])
        return dposv(product(self.ties.T, self.ties), sums)[1]

    def _bordered(self, K: np.ndarray, ridge: np.ndarray, new: np.ndarray) -> np.ndarray | None:
        """Return the factor with the rows `new` appended, unless they make it singular."""
        if not len(new):
            return self.cholesky
        border = _forward(self.cholesky, K[new][:, self.rows].T + self.lift)
        schur = K[np.ix_(new, new)] + self.lift + np.diag(ridge[new]) - product(border.T, border)
        corner, failed = dpotrf(schur, lower=1)
        if failed or corner.diagonal().min() < 1e-2 * self.cholesky.diagonal().max():
            return None
        old = len(self.rows)
        cholesky = np.empty((old + len(new),) * 2, order="F")
        cholesky[:old, :old], cholesky[old:, :old] = self.cholesky, border.T
        cholesky[old:, old:] = corner
        return cholesky


@dataclass(frozen=True)
class QPSolution:
    """The minimiser over the free rows of `block`, with the other rows fixed."""

    v: np.ndarray
    offset: float
    Kv: np.ndarray
    block: FreeBlock


def solve_box_qp(qp: BoxQP, start: np.ndarray) -> QPSolution:
    """Return the solution, starting from the rows on which `start` is inside its bounds.

    Stops when the optimality conditions hold to a relative 1e-9, or as near as rounding allows.
    """
    v = np.clip(start, qp.lower, qp.upper)
    solution, optimal = _pivot(qp, v, patience=2)
    if optimal:
        return solution
    offset, stiffness = _first_proximal_step(qp, v)
    for _ in range(_PROXIMAL_ROUNDS):
        nearby = replace(qp, ridge=qp.ridge + stiffness, target=qp.target + stiffness * v)
        proximal = _descend(nearby, v, offset)
        if proximal is None:
            stiffness *= 30
            continue
        v, offset = np.clip(proximal.v, qp.lower, qp.upper), proximal.offset
        solution, optimal = _pivot(qp, v, patience=0)
        if optimal:
            return solution
        if stiffness < 1e2 * JITTER * qp.K.diagonal().max():
            break
        stiffness /= 10
    return replace(solution, v=v, offset=offset, Kv=product(qp.K, v))


def _first_proximal_step(qp: BoxQP, v: np.ndarray) -> tuple[float, float]:
    """Return an offset, and a stiffness at which a step is about as long as `v` itself."""
    pull = _pull(qp, v)
    free = (qp.lower < v) & (v < qp.upper)
    offset = float(pull[free].mean() if free.any() else pull[_marginal_row(qp, v)])
    pull -= offset
    movable = np.where(pull > 0, v < qp.upper, v > qp.lower)
    # If no row wants to move, it is the sum that is wrong.
    force = np.linalg.norm(pull[movable]) or np.linalg.norm(pull)
    stiffness = 0.3 * force / (np.linalg.norm(v) or 1.0)
    return offset, max(float(stiffness), 1e2 * JITTER * qp.K.diagonal().max(), 1e-300)


def _pivot(qp: BoxQP, v: np.ndarray, patience: int) -> tuple[QPSolution, bool]:
    """Correct the free rows until none is wrong, or more than `patience` rounds fail to help."""
    free = (qp.lower < v) & (v < qp.upper)
    fewest, slack = len(v) + 1, _TOLERANCE * np.abs(qp.target).max()
    block = None
    while True:
        if not free.any():
            free[_marginal_row(qp, v)] = True
        if block is None:
            block = FreeBlock.factor(qp.K, qp.ridge, np.flatnonzero(free))
        else:
            block = block.moved_to(qp.K, qp.ridge, free)
        solution = _solve_free(qp, v, block)
        v = np.clip(solution.v, qp.lower, qp.upper)
        pull = qp.target - solution.Kv - qp.ridge * v - solution.offset
        leaving = np.abs(v - solution.v) > 1e-13 * np.abs(v).max()
        entering = ~free & (((pull > slack) & (v < qp.upper)) | ((pull < -slack) & (v > qp.lower)))
        # The jitter of an indefinite block holds its rows back, so one solve may not settle them.
        unsettled = free & (np.abs(pull) > slack + _TOLERANCE * np.abs(v * qp.K.diagonal()).max())
        wrong = int(np.count_nonzero(leaving | entering) or np.count_nonzero(unsettled))
        patience -= wrong >= fewest
        if wrong == 0 or patience < 0:
            return replace(solution, v=v), wrong == 0
        fewest = min(fewest, wrong)
        free = (free & ~leaving) | entering


def _marginal_row(qp: BoxQP, v: np.ndarray) -> int:
    """Return the row that would leave its bound first. The offset needs one free row."""
    pull = _pull(qp, v)
    can_rise = v < qp.upper
    if v.sum() <= qp.total and can_rise.any():
        return int(np.argmax(np.where(can_rise, pull, -np.inf)))
    return int(np.argmin(np.where(v > qp.lower, pull, np.inf)))


def _solve_free(qp: BoxQP, v: np.ndarray, block: FreeBlock) -> QPSolution:
    """Minimise over the free rows without their bounds, the others staying as in `v`."""
    qp.report_solve(len(block.rows))
    # Solving for the change from `v` makes the block's jitter a proximal term, without bias.
    change, offset = block.step(_pull(qp, v), qp.total - v.sum())
    v = v.copy()
    v[block.rows] += change
    return QPSolution(v, offset, product(qp.K, v), block)


def _pull(qp: BoxQP, v: np.ndarray) -> np.ndarray:
    """Return minus the gradient."""
    return qp.target - product(qp.K, v) - qp.ridge * v


def _descend(qp: BoxQP, coef: np.ndarray, offset: float) -> QPSolution | None:
    """Solve a problem with a positive ridge by Newton steps on its primal, searching each line.

    The primal is piecewise quadratic in the scores `K coef + offset` (Keerthi and DeCoste, 2005).
    """
    scores = product(qp.K, coef)
    for _ in range(_NEWTON_STEPS):
        pull = qp.target - scores - offset
        offset += _line_minimum(qp, pull, np.ones(len(coef)), qp.total, 0.0)
        wanted = (qp.target - scores - offset) / qp.ridge
        v = np.clip(wanted, qp.lower, qp.upper)
        free = (qp.lower < v) & (v < qp.upper)
        if not free.any():
            free[np.argmin(np.where(qp.lower < qp.upper, np.abs(v - wanted), np.inf))] = True
        newton = _solve_free(qp, v, FreeBlock.factor(qp.K, qp.ridge, np.flatnonzero(free)))
        implied = np.clip((qp.target - newton.Kv - newton.offset) / qp.ridge, qp.lower, qp.upper)
        if np.abs(implied - newton.v).max() <= 1e-6 * np.abs(newton.v).max():
            return newton
        move, change, shift = newton.v - coef, newton.Kv - scores, newton.offset - offset
        slope = move @ scores + shift * qp.total
        step = _line_minimum(qp, wanted * qp.ridge, change + shift, slope, move @ change)
        if step <= 1e-12:
            break
        coef, scores, offset = coef + step * move, scores + step * change, offset + step * shift
    return None


def _line_minimum(
    qp: BoxQP, pull: np.ndarray, change: np.ndarray, slope: float, curvature: float
) -> float:
    """Return the root of `slope + t curvature - change'clip((pull - t change) / ridge)`.

    The function rises and is linear between the points at which a row meets a bound.
    """

    def derivative(step: float) -> float:
        v = np.minimum(np.maximum((pull - step * change) / qp.ridge, qp.lower), qp.upper)
        return slope + step * curvature - change @ v

    with np.errstate(divide="ignore", invalid="ignore"):
        knots = (pull - qp.ridge * np.array([qp.lower, qp.upper])) / change
    knots = np.sort(np.append(knots[np.abs(knots) < 1e12], [0.0, 1.0]))
    knots = np.concatenate([[2 * knots[0] - 1], knots, [2 * knots[-1]]])
    after = bisect(knots, 0.0, lo=1, hi=len(knots) - 1, key=derivative)
    left, right = knots[after - 1], knots[after]
    low, high = derivative(left), derivative(right)
    return float(left - low * (right - left) / (high - low) if high > low else left)


def _forward(cholesky: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return dtrtrs(cholesky, columns, lower=1)[0]


def _upper_block(K: np.ndarray, rows: np.ndarray, lift: float) -> np.ndarray:
    """Gather the upper triangle of a block, in strips that stay in cache."""
    block = np.empty((len(rows), len(rows)))
    for top in range(0, len(rows), 64):
        strip = slice(top, top + 64)
        np.add(K.take(rows[strip], 0).take(rows[top:], 1), lift, out=block[strip, top:])
    return block
