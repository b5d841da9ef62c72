"""One rung of a plan: its factor, the solve on that, and the finishing steps."""

from dataclasses import replace

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.dca import WarmStart
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.finishing.polishing import Polishing
from robustkernel._solvers.finishing.remainder import descend
from robustkernel._solvers.plan import FitPlan, Rung
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.solve import solve
from robustkernel._solvers.solved import Solved
from robustkernel._solvers.targets import Targets

AnyFactor = ExactFactor | LowRankFactor


def factorise(kernel: FittedKernel, X: Matrix, weights: np.ndarray, plan: FitPlan) -> AnyFactor:
    """Return the factor of the plan's first rung."""
    plan.stopping.report("Factorising", 0.0)
    return (ExactFactor if plan.exact else LowRankFactor).of(kernel, X, weights, plan)


def raised(factor: AnyFactor, rung: Rung, plan: FitPlan) -> AnyFactor:
    """Return the factor of a later rung. Its features are computed once it is used."""
    return factor if isinstance(factor, ExactFactor) else factor.grown(rung.rank, plan.negligible)


def next_rung(factor: AnyFactor, rung: Rung, plan: FitPlan) -> Rung | None:
    """Return the rung after this one, unless there is none or the factor misses nothing."""
    if isinstance(factor, ExactFactor) or factor.landmarks.residual <= plan.negligible:
        return None
    return next(iter(plan.rungs[plan.rungs.index(rung) + 1 :]), None)


def solve_on(
    factor: AnyFactor,
    targets: Targets,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    counts: np.ndarray | None = None,
) -> Solved:
    """Solve on the factor. Given the rows' `counts`, slow problems may end on a working set."""
    polishing = None
    if counts is not None and plan.working_set and not problems.losses[0].tau:
        polishing = Polishing(factor, targets, counts, problems, plan)
    solution = solve(factor, targets, problems, plan, start, polishing)
    return Solved(factor, problems, solution, polished=polishing.solved if polishing else {})


def swept(solved: Solved, targets: Targets, plan: FitPlan) -> Solved:
    """Go on from the landmarks to the rest of the kernel."""
    assert isinstance(solved.factor, LowRankFactor)
    coef, remainder = descend(solved.factor, targets, solved.problems, solved.solution, plan)
    return replace(solved, solution=replace(solved.solution, coef=coef), remainder=remainder)
