"""Plans are pure functions of sizes, so these tests fit nothing."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import Request, Stage, most_averaged, plan_fit
from robustkernel._solvers.stopping import Stopping


def planned(n_rows, purpose="fit", C=1.0, request=None, **sizes):
    return plan_fit(
        replace(Sizes(n_rows, n_rows, 20, 20), **sizes), request or Request(), C, purpose
    )


@pytest.mark.parametrize("purpose", ["fit", "folds", "search"])
def test_the_effort_falls_without_a_jump_as_rows_grow(purpose):
    rows = np.geomspace(900, 20_000, 400).astype(int).tolist()
    plans = [planned(n, purpose) for n in rows]
    assert plans[0].exact and not plans[-1].exact
    for before, after in pairwise(plans):
        assert 1 <= after.stopping.tol / before.stopping.tol < 1.2
        assert before.exact or 0.97 < after.ranks[0] / before.ranks[0] <= 1
    averaged = np.array([most_averaged(n) for n in rows])
    assert set(np.diff(averaged, axis=0).ravel()) == {0, -1}


@pytest.mark.parametrize("rank", [None, 100, 5000])
def test_a_given_rank_is_the_only_stage_and_keeps_its_tol(rank):
    plan = planned(3000, "search", request=Request(rank))
    assert plan.ranks == (min(rank or 3000, 3000),) and plan.exact == (rank != 100)
    assert plan.stopping == Stopping() and plan.step(Stage(plan.ranks[0]), True, True) is None


def test_an_exact_plan_and_a_tight_tol_are_never_loosened():
    assert planned(1500, "folds").stopping == Stopping()
    tight = Stopping(tol=1e-5)
    plan = planned(50_000, request=Request(stopping=tight))
    assert plan.stopping == tight and plan.dtype == "float64"


def stages(plan):
    found = [Stage(plan.ranks[0])]
    while higher := plan.step(found[-1], double=True, sweep=True):
        found.append(higher)
    return found


def test_sweeps_come_when_they_are_cheaper_than_landmarks_and_only_where_they_can_run():
    assert stages(planned(15_000))[:4] == [(128, False), (256, False), (256, True), (512, True)]
    assert stages(planned(15_000, n_columns=400))[2:4] == [(512, False), (512, True)]
    for plan in (planned(15_000, place="cluster"), planned(200_000)):
        assert stages(plan) == [(2**k, False) for k in range(7, 12)]


def test_memory_limits_the_ranks():
    assert planned(1_000_000).ranks[-1] == 512  # 2 GB of features
    assert planned(1_000_000, free_bytes=4e9).ranks[-1] == 256
    assert not planned(1500, request=Request(max_memory=50_000_000)).exact


def test_float32_is_for_problems_that_it_can_solve():
    assert planned(5000).dtype == "float32"
    for plan in (planned(5000, C=1e4), planned(5000, mean_diagonal=1e4), planned(300)):
        assert plan.dtype == "float64"
