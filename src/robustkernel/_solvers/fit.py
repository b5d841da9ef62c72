"""From a kernel and responses to fitted functions.

`solve` minimises a batch of problems on one factor. `solve_at` adds what a stage of the rank
schedule asks for, `refine` follows that schedule, and `fit_robust` plans and runs one whole fit.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from robustkernel._base.arrays import Array, Matrix, dtype_name, like, to_numpy
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.scale import largest_diagonal
from robustkernel._solvers.admm import RESIDUAL_PER_TOL
from robustkernel._solvers.approximation import ApproximationGap, approximation_gap
from robustkernel._solvers.dca import Polisher, Solution, WarmStart, minimise
from robustkernel._solvers.direct import is_least_squares, solve_directly
from robustkernel._solvers.factors.base import Duals, Factor
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.factors.low_rank import LowRankFactor, MultiFactor
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import FitPlan, Request, Stage, is_all_blas, plan_fit
from robustkernel._solvers.problems import Problems, Responses
from robustkernel._solvers.rows.split import SplitBlock
from robustkernel._solvers.stopping import Status, Stopping
from robustkernel._solvers.sweeps import Remainder, descend, with_remainder
from robustkernel._solvers.working_set import INSIDE, Polishing, SparseSolution
from robustkernel.losses import Loss

_THINNING = 11

AnyFactor = ExactFactor | LowRankFactor

_ALONE = np.ones((1, 1))
# The limits of float64 on a problem's stiffness, which is C times the kernel's largest value. A row
# inside the margin has a dual of about C. Its terms in a score must cancel to about 1, which takes
# as many digits as the stiffness has. Under a hard margin the duals stay far below C.
SOFT_MARGIN, _HARD_MARGIN = 1e13, 1e18
_MOST_STIFF_ITERATIONS = 2000  # beyond `SOFT_MARGIN`, ADMM settles early or wanders in round-off


@dataclass(frozen=True, eq=False)
class Solved:
    """ADMM's `solution`, plus any `remainder`. `polished` replaces both at its keys.

    Methods take `which` problems as positions, (settings, outputs), and sum over the settings.
    """

    factor: AnyFactor
    problems: Problems
    solution: Solution
    swept_coef: Array = None  # takes the place of the solution's, beside the remainder
    remainder: Remainder | None = None
    polished: dict[int, SparseSolution] = field(default_factory=dict)

    @property
    def warm_start(self) -> WarmStart:
        return WarmStart(self.solution.coef, self.solution.rho)

    @property
    def is_open(self) -> bool:
        """Whether more of the kernel could improve some problem, and no limit has been reached."""
        return self.solution.status == "converged" and len(self.polished) < len(self.problems)

    @property
    def unswept(self) -> np.ndarray:
        """Each problem's approximation gap after its sweeps, or infinity without any."""
        return (
            np.full(len(self.problems), np.inf) if self.remainder is None else self.remainder.left
        )

    @property
    def _coef(self) -> Array:
        return self.solution.coef if self.remainder is None else self.swept_coef

    def values(self, which: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
        """Return (mixtures, outputs, rows) values; `mixtures` is (mixtures, settings)."""
        coef = _mixed(self._coef, which, mixtures)
        values = self.factor.values(coef).reshape(len(mixtures), which.shape[1], -1)
        if self.remainder is not None:
            values += _mixed(self.remainder.values, which, mixtures).reshape(values.shape)
        for index, exact in self.polished.items():
            values[:, which[0] == index] = exact.values
        return values

    def duals(self, which: np.ndarray, shares: np.ndarray, tol: float) -> Duals:
        """Return the functions under these `shares` of the settings, on the rows that they need."""
        if not self.polished:
            return self._duals(which, shares, tol)
        parts = {k: (each.support, each.duals, each.intercept) for k, each in self.polished.items()}
        if len(rest := np.setdiff1d(which, list(parts))):
            rows, coef, offsets = self._duals(rest[None], shares, tol)
            parts |= {k: (rows, coef[:, j], offsets[j]) for j, k in enumerate(rest)}
        support = np.unique(np.concat([rows for rows, _, _ in parts.values()]))
        coef, intercept = np.zeros((len(support), len(parts))), np.zeros(len(parts))
        for k, (rows, duals, offset) in parts.items():
            coef[np.searchsorted(support, rows), k], intercept[k] = duals, offset
        return Duals(support, coef, intercept)

    def functions(self, which: np.ndarray, mixtures: np.ndarray) -> Duals:
        """Return the (mixtures * outputs) functions that give ADMM's and the sweeps' `values`."""
        coef = _mixed(self._coef, which, mixtures)
        if self.remainder is None or isinstance(self.factor, ExactFactor):
            return self.factor.duals(coef)
        beyond = _mixed(self.remainder.duals, which, mixtures)
        return with_remainder(self.factor, to_numpy(coef), beyond)

    def objective_path(self) -> np.ndarray:
        """Return the problems' summed objective at the convex start, and after each DCA step."""
        paths = list(self.solution.paths)
        for index, exact in self.polished.items():
            before = paths[index] if self.problems.needs_dca()[index] else []
            # Round-off in float32 may have flattered ADMM's last step.
            paths[index] = np.minimum.accumulate(before + exact.path).tolist()
        steps = max(len(path) for path in paths)
        return np.sum([path + path[-1:] * (steps - len(path)) for path in paths], axis=0)

    def _duals(self, which: np.ndarray, shares: np.ndarray, tol: float) -> Duals:
        if not isinstance(self.factor, ExactFactor):
            return self.functions(which, shares[None])
        coef = _mixed(self._coef, which, shares[None])
        sums = self.solution.dual_sums[like(which.ravel(), coef)]
        needed, C = to_numpy((sums != 0).any(axis=0)), self.problems.C[which].max()
        return self.factor.sparse_duals(coef, needed, tol / C, RESIDUAL_PER_TOL * tol)


def _mixed(rows: Array, which: np.ndarray, mixtures: np.ndarray) -> Array:
    """Return (mixtures * outputs, _) sums of the problems' `rows`."""
    by_setting = rows[like(which.ravel(), rows)].reshape(len(which), -1)
    return (like(mixtures, rows, dtype_name(rows)) @ by_setting).reshape(-1, rows.shape[1])


def solve(
    factor: Factor,
    responses: Responses,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    polisher: Polisher | None = None,
) -> Solution:
    """Minimise each problem's objective on the factor, by DCA and ADMM, a batch at a time."""
    if plan.solves_directly(len(np.unique(problems.output))) and is_least_squares(problems):
        with suppress(np.linalg.LinAlgError):
            return solve_directly(factor, responses, problems)
    if start is None and plan.head_start and isinstance(factor, LowRankFactor):
        start = _head_start(factor, responses, problems, plan)
    held, parts = responses.take(factor.rows), []
    spans = plan.batches(len(problems), factor.rank, factor.blocks.rows_held)
    for done, span in enumerate(spans):
        stopping = plan.stopping.part(done / len(spans), 1 / len(spans))
        ridge, blocks = factor.ridge, factor.blocks.derive(SplitBlock, *held.by_row)
        resumed = start and WarmStart(start.coef[span], start.rho[span])
        parts.append(minimise(blocks, ridge, problems.take(span), stopping, resumed, polisher))
    return parts[0] if len(parts) == 1 else Solution.join(parts)


def solve_weighted(
    factor: MultiFactor,
    coefficients: np.ndarray,
    responses: Responses,
    problems: Problems,
    stopping: Stopping,
) -> Solution:
    """Do the same on the sum of several kernels, each times its coefficient."""
    ridge, squares = factor.ridge(coefficients), factor.by_feature(coefficients, 0)
    blocks = factor.blocks.derive(partial(SplitBlock.rescaled, squares), *responses.by_row)
    return minimise(blocks, ridge, problems, stopping)


def _head_start(
    factor: LowRankFactor, responses: Responses, problems: Problems, plan: FitPlan
) -> WarmStart | None:
    """Solve on a few of the rows, each weighted to stand for the rest."""
    rows = slice(None, None, _THINNING)
    few, whole = responses.take(rows), np.bincount(responses.strata, responses.weights)
    weights = few.weights * _THINNING
    if not np.allclose(np.bincount(few.strata, weights, len(whole)), whole, rtol=0.2, atol=0):
        return None  # DCA would not recover a stratum that the start has missed
    quick = replace(plan, stopping=plan.stopping.within(0.5).silent(), head_start=False)
    solution = solve(factor.thinned(rows, weights), few, problems, quick)
    return WarmStart(solution.coef, solution.rho)


def factorise(kernel: FittedKernel, X: Matrix, weights: np.ndarray, plan: FitPlan) -> AnyFactor:
    """Return the factor of the plan's first rank."""
    plan.stopping.report("Factorising", 0.0)
    return (ExactFactor if plan.exact else LowRankFactor).of(kernel, X, weights, plan)


def raised(factor: AnyFactor, stage: Stage, plan: FitPlan) -> AnyFactor:
    """Return the factor of a later stage. Its features are computed once it is used."""
    return factor if isinstance(factor, ExactFactor) else factor.grown(stage.rank, plan.negligible)


def gap_of(
    factor: AnyFactor, responses: Responses, Cs: Sequence[float], plan: FitPlan
) -> ApproximationGap:
    """Return none where the factor misses nothing, or the plan could not act on it."""
    if isinstance(factor, ExactFactor) or plan.is_fixed or plan.stopping.out_of_time():
        return ApproximationGap()
    complete = factor.landmarks.residual <= plan.negligible
    return ApproximationGap() if complete else approximation_gap(factor, responses, Cs)


def solve_at(
    factor: AnyFactor,
    stage: Stage,
    responses: Responses,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    counts: np.ndarray | None = None,
) -> Solved:
    """Solve on the stage's factor. Given the rows' `counts`, slow problems may be polished."""
    polishing = None
    if counts is not None and plan.working_set and not problems.losses[0].tau:
        polishing = Polishing(factor, responses, counts, problems, plan)
    solution = solve(factor, responses, problems, plan, start, polishing)
    solved = Solved(factor, problems, solution, polished=polishing.solved if polishing else {})
    if not (stage.sweeps and solved.is_open and isinstance(factor, LowRankFactor)):
        return solved
    coef, remainder = descend(factor, responses, problems, solution, plan)
    return replace(solved, swept_coef=coef, remainder=remainder)


def refine(
    factor: AnyFactor,
    stage: Stage,
    responses: Responses,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    counts: np.ndarray | None = None,
) -> tuple[Solved, Stage]:
    """Follow the rank schedule from `stage`, which `factor` is at, until the gap is small.

    Nothing is solved at a stage that the approximation gap alone rules out.
    """
    Cs = np.unique(problems.C).tolist()
    while True:
        solved, last = None, stage.sweeps and stage.rank == plan.ranks[-1]
        gap = ApproximationGap() if last else gap_of(factor, responses, Cs, plan)
        higher = None if stage.sweeps else plan.final_step(stage, *gap)
        if higher is None or higher.rank == stage.rank:
            stage = higher or stage
            solved = solve_at(factor, stage, responses, problems, plan, start, counts)
            left = min(gap.likely, float(solved.unswept.mean()))
            goes_on = stage.sweeps and solved.is_open and not plan.rough
            higher = plan.final_step(stage, left, left) if goes_on else None
            if higher is None:
                return solved, stage
            start = solved.warm_start
        factor, stage = raised(factor, higher, plan), higher


@dataclass(frozen=True, eq=False)
class Fit:
    expansion: Expansion
    support: np.ndarray
    objective_path: np.ndarray
    row_weights: np.ndarray
    rank: int
    n_iter: int
    status: Status


def own_threads(X: Matrix, request: Request) -> AbstractContextManager[object]:
    """Keep BLAS to one thread, unless the fit is all BLAS."""
    return nullcontext() if is_all_blas(X.shape[0], request) else borrow_cores()


def fit_robust(
    kernel: FittedKernel, X: Matrix, responses: Responses, C: float, loss: Loss, request: Request
) -> Fit:
    """Fit a function for each output, on all rows.

    Where round-off could swamp the fit, it is checked and may be refused. Beyond that only a hard
    margin can be found, which is the solution for every larger `C` as well.
    """
    largest = largest_diagonal(kernel, X, responses.weights)
    capped = min(C, _HARD_MARGIN / largest) if largest else C
    plan = plan_fit(Sizes.of(kernel, X, responses.costs()), request, capped)
    if C * largest <= SOFT_MARGIN:
        with own_threads(X, request):
            return fit_planned(kernel, X, responses, C, loss, plan)
    max_iter = min(plan.stopping.max_iter, _MOST_STIFF_ITERATIONS)
    plan = plan.under(replace(plan.stopping, max_iter=max_iter))
    try:
        with own_threads(X, request), np.errstate(all="ignore"):
            fit = fit_planned(kernel, X, responses, capped, loss, plan)
    except np.linalg.LinAlgError as error:
        raise _too_stiff(C, largest) from error
    if fit.status == "max_iter" or not _holds_up(fit, X, responses, loss, hard_margin=capped < C):
        raise _too_stiff(C, largest)
    return fit


def fit_planned(
    kernel: FittedKernel, X: Matrix, responses: Responses, C: float, loss: Loss, plan: FitPlan
) -> Fit:
    """Follow the plan's rank schedule until the rest of the kernel has little to add."""
    # With no folds to keep apart, all costs can be row weights, which ADMM scales rho by.
    counts, ones = responses.weights, np.ones_like(responses.stratum_costs)
    responses = replace(responses, weights=responses.costs(), stratum_costs=ones)
    problems, which = responses.problems([(C, loss)]), np.arange(responses.n_outputs)[None]
    work = Stage(plan.ranks[0]), responses, problems, plan, None, counts
    # No name holds the first factor, so its memory is free once it has grown.
    solved, _ = refine(factorise(kernel, X, responses.weights, plan), *work)
    factor = solved.factor
    duals, row_weights = solved.duals(which, _ALONE[0], plan.stopping.tol), np.ones(X.shape[0])
    if loss._needs_dca():
        row_weights = _row_weights(loss, solved.values(which, _ALONE)[0], responses)
    solution, expansion = solved.solution, duals.expansion(kernel, factor.X)
    progress = factor.rank, int(solution.n_iter.max()), solution.status
    return Fit(expansion, duals.support, solved.objective_path(), row_weights, *progress)


def _holds_up(fit: Fit, X: Matrix, responses: Responses, loss: Loss, hard_margin: bool) -> bool:
    """Whether the model's own scores meet every margin, or else at least beat a constant."""
    signs, costs = responses.signs(), responses.costs()
    losses = loss(responses.margins - signs * to_numpy(fit.expansion(X)).T)
    if hard_margin:
        return bool(losses[:, costs > 0].max() < loss(INSIDE))
    constant = np.min(
        [loss(responses.margins - signs * score) @ costs for score in (-1, 0, 1)], axis=0
    )
    return bool((losses @ costs).sum() < constant.sum())


def _row_weights(loss: Loss, values: np.ndarray, responses: Responses) -> np.ndarray:
    """Return each row's last weight, over a fitted row's, in an output where it is positive."""
    strata, signs = responses.strata, responses.stratum_signs
    output = signs.argmax(axis=0)[strata]
    own = signs[output, strata] * values[output, np.arange(len(strata))]
    a, q = loss._weights(loss._residual(responses.margins - own))
    return (a + q) / sum(loss._weights(np.zeros(1)))


def require_solvable(C: float, largest: float) -> None:
    if C * largest > SOFT_MARGIN:
        raise _too_stiff(C, largest)


def _too_stiff(C: float, largest: float) -> ValueError:
    return ValueError(
        f"C={C:g} on a kernel whose values reach {largest:.3g} needs more digits than floating "
        "point has. Standardise the features, lower gamma or degree, or let RobustSVCCV choose C "
        "from its default Cs, which follow the kernel's scale."
    )
