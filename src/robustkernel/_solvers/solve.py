"""Problems on a factor, solved as many at a time as memory allows."""

from dataclasses import replace
from functools import partial

import numpy as np

from robustkernel._base.arrays import row_spans
from robustkernel._solvers.dca import Polisher, Solution, WarmStart, minimise
from robustkernel._solvers.factors.base import Factor
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.rows.state import SplitBlock
from robustkernel._solvers.stopping import Stopping
from robustkernel._solvers.targets import Targets

_THINNING = 11


def batches(factor: Factor, n_problems: int, plan: FitPlan) -> list[slice]:
    rank = None if plan.exact else factor.rank
    return row_spans(n_problems, plan.footprint.batch_size(rank, factor.blocks.rows_held))


def solve(
    factor: Factor,
    targets: Targets,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    polisher: Polisher | None = None,
) -> Solution:
    """Minimise each problem's objective on the factor, by DCA and ADMM."""
    if start is None and plan.head_start and isinstance(factor, LowRankFactor):
        start = _head_start(factor, targets, problems, plan)
    held, spans, parts = targets.take(factor.rows), batches(factor, len(problems), plan), []
    for done, span in enumerate(spans):
        stopping = plan.stopping.part(done / len(spans), 1 / len(spans))
        ridge, blocks = factor.ridge, factor.blocks.derive(SplitBlock, held.codes, held.sets)
        resumed = start and WarmStart(start.coef[span], start.rho[span])
        parts.append(minimise(blocks, ridge, problems.take(span), stopping, resumed, polisher))
    return parts[0] if len(parts) == 1 else Solution.join(parts)


def solve_weighted(
    factor: MultiFactor,
    coefficients: np.ndarray,
    targets: Targets,
    problems: Problems,
    stopping: Stopping,
) -> Solution:
    """Do the same on the sum of several kernels, each times its coefficient."""
    ridge, squares = factor.ridge(coefficients), factor.by_feature(coefficients, 0)
    blocks = factor.blocks.derive(
        partial(SplitBlock.rescaled, squares), targets.codes, targets.sets
    )
    return minimise(blocks, ridge, problems, stopping)


def _head_start(
    factor: LowRankFactor, targets: Targets, problems: Problems, plan: FitPlan
) -> WarmStart | None:
    """Solve on a few of the rows, each weighted to stand for the rest."""
    rows = slice(None, None, _THINNING)
    few, whole = targets.take(rows), np.bincount(targets.codes, targets.weights)
    weights = few.weights * _THINNING
    if not np.allclose(np.bincount(few.codes, weights, len(whole)), whole, rtol=0.2, atol=0):
        return None  # DCA would not recover a class that the start has missed
    quick = replace(plan, stopping=plan.stopping.within(0.5).silent(), head_start=False)
    solution = solve(factor.thinned(rows, weights), few, problems, quick)
    return WarmStart(solution.coef, solution.rho)
