"""From a kernel and labels to one fitted classifier."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.scale import largest_diagonal
from robustkernel._solvers import stiffness
from robustkernel._solvers.dual.working_set import INSIDE
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import FitPlan, Request, Rung, is_all_blas, plan_fit
from robustkernel._solvers.rungs import climb, factorise
from robustkernel._solvers.stopping import Status
from robustkernel._solvers.targets import Targets
from robustkernel.losses import Loss

_ALONE = np.ones((1, 1))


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
    kernel: FittedKernel, X: Matrix, targets: Targets, C: float, loss: Loss, request: Request
) -> Fit:
    """Fit one binary classifier, or one per class against the rest.

    Where round-off could swamp the fit, it is checked and may be refused. Beyond that only a hard
    margin can be found, which is the solution for every larger `C` as well.
    """
    largest = largest_diagonal(kernel, X, targets.weights)
    capped = min(C, stiffness.HARD_MARGIN / largest) if largest else C
    plan = plan_fit(Sizes.of(kernel, X, targets.costs()), request, capped)
    if C * largest <= stiffness.SOFT_MARGIN:
        with own_threads(X, request):
            return fit_planned(kernel, X, targets, C, loss, plan)
    max_iter = min(plan.stopping.max_iter, stiffness.MOST_ITERATIONS)
    plan = plan.under(replace(plan.stopping, max_iter=max_iter))
    try:
        with own_threads(X, request), np.errstate(all="ignore"):
            fit = fit_planned(kernel, X, targets, capped, loss, plan)
    except np.linalg.LinAlgError as error:
        raise stiffness.too_stiff(C, largest) from error
    if fit.status == "max_iter" or not _holds_up(fit, X, targets, loss, hard_margin=capped < C):
        raise stiffness.too_stiff(C, largest)
    return fit


def fit_planned(
    kernel: FittedKernel, X: Matrix, targets: Targets, C: float, loss: Loss, plan: FitPlan
) -> Fit:
    """Climb the plan's rungs until the rest of the kernel has little to add."""
    # With no folds to keep apart, class weights are row weights, which ADMM scales rho by.
    counts, targets = targets.weights, Targets(targets.codes, targets.n_classes, targets.costs())
    problems, which = targets.problems([(C, loss)]), np.arange(len(targets.outputs))[None]
    work = Rung(plan.ranks[0]), targets, problems, plan, None, counts
    # No name holds the first factor, so its memory is free once it has grown.
    solved, _ = climb(factorise(kernel, X, targets.weights, plan), *work)
    factor = solved.factor
    duals, row_weights = solved.duals(which, _ALONE[0], plan.stopping.tol), np.ones(X.shape[0])
    if loss._needs_dca():
        row_weights = _row_weights(loss, solved.values(which, _ALONE)[0], targets.codes)
    solution, expansion = solved.solution, duals.expansion(kernel, factor.X)
    progress = factor.rank, int(solution.n_iter.max()), solution.status
    return Fit(expansion, duals.support, solved.objective_path(), row_weights, *progress)


def _holds_up(fit: Fit, X: Matrix, targets: Targets, loss: Loss, hard_margin: bool) -> bool:
    """Whether the model's own scores separate the classes, or else at least beat a constant."""
    signs, costs = targets.signs(), targets.costs()
    losses = loss(1 - signs * to_numpy(fit.expansion(X)).T)
    if hard_margin:
        return bool(losses[:, costs > 0].max() < loss(INSIDE))
    constant = np.min([loss(1 - signs * score) @ costs for score in (-1, 0, 1)], axis=0)
    return bool((losses @ costs).sum() < constant.sum())


def _row_weights(loss: Loss, values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each row's weight in its own class's last subproblem, relative to a fitted row's."""
    own = values[0] * (2 * codes - 1) if len(values) == 1 else values[codes, np.arange(len(codes))]
    a, q = loss._weights(loss._residual(1 - own))
    return (a + q) / sum(loss._weights(np.zeros(1)))
