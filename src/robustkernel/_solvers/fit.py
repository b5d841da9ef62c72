"""From a kernel and labels to one fitted classifier."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.arrays import Matrix, is_dask, to_numpy
from robustkernel._base.memory import require_memory
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel, mean_diagonal, sampled_diagonal
from robustkernel._kernels.scale import largest_diagonal
from robustkernel._solvers import stiffness
from robustkernel._solvers.dual.working_set import INSIDE
from robustkernel._solvers.factors.base import FLOAT32_STIFFNESS, Factor, Purpose
from robustkernel._solvers.factors.exact import ExactFactor, exact_bytes
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.handover import Handover
from robustkernel._solvers.outcome import Outcome
from robustkernel._solvers.problems import Labels, Options, Problems, Status
from robustkernel.losses import Loss

# Up to these sizes "auto" is exact: one C needs a Cholesky factor, several an eigendecomposition.
_EXACT_ROWS_FOR_ONE = 2000
_EXACT_ROWS_FOR_MANY = 1000
_FLOAT32_ROWS = 400
_FLOAT32_TOL = 1e-4
_FLOAT32_RANGE = 1e10  # beyond it, the squares of kernel values or of duals near its limits
_CHECKED_ROWS = 50_000
_FAR_DIAGONAL = 100  # how much stiffer than the mean a single row may be
_SINGLE_FIT_STALL = 0.02


@dataclass(frozen=True, eq=False)
class Fit:
    expansion: Expansion
    support: np.ndarray
    objective_path: np.ndarray
    row_weights: np.ndarray
    rank: int
    n_iter: int
    status: Status


def is_exact(n_rows: int, options: Options) -> bool:
    """Whether a fit uses the whole kernel matrix. Its factor and its `tol` both follow this."""
    if options.rank != "auto":
        return options.rank is None or int(options.rank) >= n_rows
    most_rows = _EXACT_ROWS_FOR_MANY if options.n_settings > 1 else _EXACT_ROWS_FOR_ONE
    return n_rows <= most_rows and exact_bytes(n_rows, "float64") <= (options.max_memory or np.inf)


def factorise(
    kernel: FittedKernel,
    X: Matrix,
    labels: Labels,
    sets: np.ndarray,
    Cs: Sequence[float],
    options: Options,
    purpose: Purpose = "fit",
) -> Factor:
    """Return the factor that `options.rank` asks for, fit to serve these `Cs` and training sets."""
    n_rows = X.shape[0]
    exact = is_exact(n_rows, options)
    dtype = _precision(kernel, X, max(Cs) * labels.weights.mean(), options.tol, exact)
    if not exact:
        factor = LowRankFactor(kernel, X, labels, sets, dtype, options)
        factor.refine(Cs, purpose)
        return factor
    if is_dask(X):
        what = f"An exact fit on {n_rows:,} rows"
        require_memory(exact_bytes(n_rows, dtype), options.max_memory, what)
        X = to_numpy(X)
    return ExactFactor(kernel, X, labels, sets, dtype, options, max(Cs))


def _precision(kernel: FittedKernel, X: Matrix, cost: float, tol: float, exact: bool) -> str:
    """Return float32 where its round-off stays well below `tol`, for rows of this mean `cost`."""
    if X.shape[0] <= _FLOAT32_ROWS or tol < _FLOAT32_TOL:
        return "float64"
    if exact:  # centring the matrix spreads the round-off of one far row to all the others
        diagonal = sampled_diagonal(kernel, X, _CHECKED_ROWS)
        scale = max(float(diagonal.mean()), float(diagonal.max()) / _FAR_DIAGONAL)
    else:
        scale = mean_diagonal(kernel, X)
    in_range = 1 / _FLOAT32_RANGE < scale < _FLOAT32_RANGE
    return "float32" if in_range and cost * scale <= FLOAT32_STIFFNESS else "float64"


def matched_to_rank(
    options: Options, n_rows: int, loosest: float = 0.01, stall: float = 0.01
) -> Options:
    """Loosen an ordinary `tol` to the size of the error that an automatic rank leaves anyway.

    At a large C the duality gap overstates the error tenfold, so a step that gains less than
    `stall` also ends such a fit.
    """
    if options.rank != "auto" or is_exact(n_rows, options) or options.tol < Options.tol:
        return options
    return replace(options, tol=max(options.tol, loosest), stall=stall)


def own_threads(X: Matrix, options: Options) -> AbstractContextManager[object]:
    """Keep BLAS to one thread, unless a large exact fit is all BLAS.

    Its idle threads spin for a while after each call, and so would take cores from ours.
    """
    large_and_exact = options.rank is None and X.shape[0] > _EXACT_ROWS_FOR_ONE
    return nullcontext() if large_and_exact else borrow_cores()


def fit_robust(
    kernel: FittedKernel, X: Matrix, labels: Labels, C: float, loss: Loss, options: Options
) -> Fit:
    """Fit one binary classifier, or one per class against the rest.

    Where round-off could swamp the fit, it is checked and may be refused. Beyond that only a hard
    margin can be found, which is the solution for every larger `C` as well.
    """
    largest = largest_diagonal(kernel, X, labels.weights)
    if C * largest <= stiffness.SOFT_MARGIN:
        return _fit(kernel, X, labels, C, loss, options)
    capped = min(C, stiffness.HARD_MARGIN / largest)
    options = replace(options, max_iter=min(options.max_iter, stiffness.MOST_ITERATIONS))
    try:
        with np.errstate(all="ignore"):
            fit = _fit(kernel, X, labels, capped, loss, options)
    except np.linalg.LinAlgError as error:
        raise stiffness.too_stiff(C, largest) from error
    if fit.status == "max_iter" or not _holds_up(fit, X, labels, loss, hard_margin=capped < C):
        raise stiffness.too_stiff(C, largest)
    return fit


def _holds_up(fit: Fit, X: Matrix, labels: Labels, loss: Loss, hard_margin: bool) -> bool:
    """Whether the model's own scores separate the classes, or else at least beat a constant."""
    signs, costs = labels.signs(), labels.costs()
    losses = loss(1 - signs * to_numpy(fit.expansion(X)).T)
    if hard_margin:
        return bool(losses[:, costs > 0].max() < loss(INSIDE))
    constant = np.min([loss(1 - signs * score) @ costs for score in (-1, 0, 1)], axis=0)
    return bool((losses @ costs).sum() < constant.sum())


def _fit(
    kernel: FittedKernel, X: Matrix, labels: Labels, C: float, loss: Loss, options: Options
) -> Fit:
    # With no folds to keep apart, class weights are row weights, which ADMM scales rho by.
    weights, labels = labels.weights, Labels(labels.codes, labels.n_classes, labels.costs())
    options = matched_to_rank(options, X.shape[0], stall=_SINGLE_FIT_STALL)
    everything = np.ones((1, X.shape[0]), np.uint8)
    with own_threads(X, options), factorise(kernel, X, labels, everything, [C], options) as factor:
        problems = Problems.grid([(C, loss)], labels, everything)
        handover = Handover(kernel, X, labels, weights, factor, problems, options)
        start = factor.head_start(problems, options)
        solution = factor.solve(problems, options, start, handover if handover.applies else None)
        outcome = Outcome(factor, problems, solution, handover.solved)
        expansion, support = outcome.model(kernel, X)
        row_weights = np.ones(X.shape[0])
        if loss._needs_dca():
            row_weights = _row_weights(loss, outcome.values(), labels.codes)
    path, n_iter = outcome.objective_path(), int(solution.n_iter.max())
    return Fit(expansion, support, path, row_weights, factor.rank, n_iter, solution.status)


def _row_weights(loss: Loss, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each row's weight in its own class's last subproblem, relative to a fitted row's."""
    own = values[0] * (2 * codes - 1) if len(values) == 1 else values[codes, np.arange(len(codes))]
    a, q = loss._weights(loss._residual(1 - own))
    return (a + q) / sum(loss._weights(np.zeros(1)))
