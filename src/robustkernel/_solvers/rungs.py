"""Climbing a plan's rungs: factorise, solve, finish, and go on while there is headroom."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.dca import WarmStart
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.factors.low_rank import LowRankFactor
from robustkernel._solvers.finishing.polishing import Polishing
from robustkernel._solvers.finishing.remainder import descend
from robustkernel._solvers.headroom import Headroom, headroom
from robustkernel._solvers.plan import FitPlan, Rung
from robustkernel._solvers.problems import Problems
from robustkernel._solvers.solve import solve
from robustkernel._solvers.solved import Solved
from robustkernel._solvers.targets import Targets

AnyFactor = ExactFactor | LowRankFactor


def factorise(kernel: FittedKernel, X: Matrix, weights: np.ndarray, plan: FitPlan) -> AnyFactor:
    """Return the factor of the plan's first rank."""
    plan.stopping.report("Factorising", 0.0)
    return (ExactFactor if plan.exact else LowRankFactor).of(kernel, X, weights, plan)


def raised(factor: AnyFactor, rung: Rung, plan: FitPlan) -> AnyFactor:
    """Return the factor of a later rung. Its features are computed once it is used."""
    return factor if isinstance(factor, ExactFactor) else factor.grown(rung.rank, plan.negligible)


def headroom_of(
    factor: AnyFactor, targets: Targets, Cs: Sequence[float], plan: FitPlan
) -> Headroom:
    """Return none where the factor misses nothing, or the plan could not act on it."""
    if isinstance(factor, ExactFactor) or plan.is_fixed or plan.stopping.out_of_time():
        return Headroom()
    complete = factor.landmarks.residual <= plan.negligible
    return Headroom() if complete else headroom(factor, targets, Cs)


def solve_at(
    factor: AnyFactor,
    rung: Rung,
    targets: Targets,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    counts: np.ndarray | None = None,
) -> Solved:
    """Solve on the rung's factor. Given the rows' `counts`, slow problems may be polished."""
    polishing = None
    if counts is not None and plan.working_set and not problems.losses[0].tau:
        polishing = Polishing(factor, targets, counts, problems, plan)
    solution = solve(factor, targets, problems, plan, start, polishing)
    solved = Solved(factor, problems, solution, polished=polishing.solved if polishing else {})
    if not (rung.sweeps and solved.is_open and isinstance(factor, LowRankFactor)):
        return solved
    coef, remainder = descend(factor, targets, problems, solution, plan)
    return replace(solved, swept_coef=coef, remainder=remainder)


def climb(
    factor: AnyFactor,
    rung: Rung,
    targets: Targets,
    problems: Problems,
    plan: FitPlan,
    start: WarmStart | None = None,
    counts: np.ndarray | None = None,
) -> tuple[Solved, Rung]:
    """Go up from `rung`, which `factor` is on, until the estimate is within half a point of exact.

    Nothing is solved on a rung that the headroom alone rules out.
    """
    Cs = np.unique(problems.C).tolist()
    while True:
        solved, last = None, rung.sweeps and rung.rank == plan.ranks[-1]
        room = Headroom() if last else headroom_of(factor, targets, Cs, plan)
        higher = None if rung.sweeps else plan.final_step(rung, *room)
        if higher is None or higher.rank == rung.rank:
            rung = higher or rung
            solved = solve_at(factor, rung, targets, problems, plan, start, counts)
            left = min(room.likely, float(solved.unswept.mean()))
            goes_on = rung.sweeps and solved.is_open and not plan.rough
            higher = plan.final_step(rung, left, left) if goes_on else None
            if higher is None:
                return solved, rung
            start = solved.warm_start
        factor, rung = raised(factor, higher, plan), higher
