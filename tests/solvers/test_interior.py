import cvxpy as cp
import numpy as np
import pytest

from robustkernel._solvers.dual.interior import interior_guesses


def guesses(*problem):
    steps = []
    found = list(interior_guesses(*problem, steps.append))
    return found, len(steps)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("C", [0.1, 100])
def test_the_last_guess_matches_cvxpy_with_ridges_and_bounds_of_every_size(seed, C):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(60, 3)), random.choice([-1.0, 1.0], 60)
    X[0] = 0
    costs, squared = C * 10 ** random.uniform(-6, 0, 60), np.arange(60) >= 30
    costs[:20] = C
    ridge, reach = squared / (2 * costs), y * np.where(squared, np.inf, costs)
    H = X @ X.T + np.diag(ridge)
    found, n_steps = guesses(H, y, np.minimum(reach, 0), np.maximum(reach, 0), 0.0)

    w, b = cp.Variable(3), cp.Variable()
    r = cp.pos(1 - cp.multiply(y, X @ w + b))
    primal = cp.sum_squares(w) / 2 + costs[:30] @ r[:30] + costs[30:] @ cp.square(r[30:])
    minimum, v = cp.Problem(cp.Minimize(primal)).solve(solver="CLARABEL"), found[-1]
    assert y @ v - v @ H @ v / 2 == pytest.approx(minimum, rel=1e-6)
    assert abs(v.sum()) < 1e-6 * abs(v).sum()  # snapping to the bounds disturbs the sum
    assert n_steps < 30


def test_a_guess_lies_exactly_on_the_bounds_that_hold():
    # The projection of a point on the simplex.
    found, _ = guesses(np.eye(4), np.array([0.9, 0.5, 0.1, -2]), np.zeros(4), np.ones(4), 1.0)
    assert found[0].tolist() == [pytest.approx(0.7, abs=1e-4), pytest.approx(0.3, abs=1e-4), 0, 0]


def test_an_indefinite_matrix_ends_the_guesses():
    H = np.array([[1.0, 100.0], [100.0, 1.0]])
    assert guesses(H, np.ones(2), -np.ones(2), np.ones(2), 0.0) == ([], 0)
