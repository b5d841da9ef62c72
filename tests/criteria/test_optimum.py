"""Each criterion against its primal, written independently for CVXPY."""

import cvxpy as cp
import numpy as np
import pytest

from robustkernel import criteria
from robustkernel._solvers.stopping import Stopping

TIGHT = Stopping(tol=1e-7)


def features(stack):
    for K in np.moveaxis(stack, -1, 0):
        values, vectors = np.linalg.eigh(K)
        keep = values > 1e-10
        yield vectors[:, keep] * np.sqrt(values[keep])


def signs_of(y):
    return [np.where(y == k, 1, -1) for k in (range(y.max() + 1) if y.max() > 1 else [1])]


def scatters(stack):
    return np.array([F.var(axis=0).sum() for F in features(stack)])


def radii(stack):
    def radius(F):
        distances = cp.norm(F - np.ones((len(F), 1)) @ cp.Variable((1, F.shape[1])), axis=1)
        return cp.Problem(cp.Minimize(cp.max(distances))).solve(cp.CLARABEL)

    return np.array([radius(F) ** 2 for F in features(stack)])


def primal(stack, y, d, slack_cost, constraints):
    """Minimise sum_p |w_p|^2 / (2 d_p) plus the cost of slack, over the weights `d` too."""
    objective = 0
    for signs in signs_of(y):
        scores, slack = cp.Variable(), cp.Variable(len(y), nonneg=True)
        for p, F in enumerate(features(stack)):
            w = cp.Variable(F.shape[1])
            scores, objective = scores + F @ w, objective + cp.quad_over_lin(w, d[p]) / 2
        constraints = [*constraints, cp.multiply(signs, scores) >= 1 - slack]
        objective += slack_cost(slack)
    program = cp.Problem(cp.Minimize(objective), constraints)
    with np.errstate(divide="ignore", invalid="ignore"):  # CVXPY evaluates it at weights of zero
        program.solve(cp.CLARABEL)
    return program.solution.opt_val


@pytest.mark.parametrize(("p", "n_classes"), [(1, 2), (1, 3), (4 / 3, 2), (3, 3), (np.inf, 2)])
@pytest.mark.parametrize(
    ("criterion", "sizes"), [(criteria.Trace(), scatters), (criteria.KernelBalls(), radii)]
)
def test_learned_C(problem, criterion, sizes, p, n_classes):
    stack, y = problem(n_classes=n_classes)
    n, d, identity = len(y), cp.Variable(3, nonneg=True), cp.Variable()
    best = primal(
        stack / sizes(stack),
        y,
        d,
        lambda slack: cp.quad_over_lin(slack, identity) * (n - 1) / (2 * n),
        [cp.norm(d, p) + identity <= 1, identity >= 1e-6],
    )
    solution = criterion.solve(stack, y, p=p, stopping=TIGHT)
    assert solution.objective == pytest.approx(best, rel=1e-5)
    np.testing.assert_allclose(solution.kernel_weights, d.value / d.value.sum(), atol=2e-3)
    if identity.value > 1e-3:
        expected = d.value.sum() * (n - 1) / (2 * n * identity.value)
        assert pytest.approx(expected, rel=1e-2) == solution.C


@pytest.mark.parametrize(("p", "C"), [(1, 0.05), (1, 1), (1, 100), (2, 1)])
@pytest.mark.parametrize("criterion", [criteria.Margin(), criteria.TraceHinge(), criteria.Trace()])
def test_given_C_and_a_gap_that_bounds_the_error(problem, criterion, p, C):
    stack, y = problem()
    d, costs = cp.Variable(3, nonneg=True), np.where(y == 0, 2.0, 1.0)
    power = 2 if criterion.name == "trace" else 1
    scaled = stack if criterion.name == "margin" else stack / scatters(stack)
    best = primal(scaled, y, d, lambda slack: C * costs @ slack**power, [cp.norm(d, p) <= 1])
    for tol in (0.1, 1e-3, 1e-7):
        solution = criterion.solve(stack, y, C=C, p=p, costs=costs, stopping=Stopping(tol=tol))
        assert solution.gap <= tol
        assert -1e-6 <= 1 - best / solution.objective <= solution.gap + 1e-6


def test_ball_bound(problem):
    stack, y = problem()
    d, sizes = cp.Variable(3, nonneg=True), radii(stack)
    best = primal(stack, y, d, lambda slack: 2 * cp.quad_over_lin(slack, sizes @ d), [sum(d) <= 1])
    solution = criteria.BallBound().solve(stack, y, C=2, stopping=TIGHT)
    assert solution.objective == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(
    ("cap", "slack", "n_classes"), [(None, "linear", 2), (0.1, "linear", 3), (None, "squared", 2)]
)
def test_ball_reaches_the_global_minimum(problem, cap, slack, n_classes):
    stack, y = problem(n_classes=n_classes)
    g, level, distances = cp.Variable(3, nonneg=True), cp.Variable(), 0
    for p, F in enumerate(features(stack)):
        centre = cp.Variable(F.shape[1])  # times sqrt(g[p])
        distances += g[p] * (F**2).sum(axis=1) - 2 * F @ centre + cp.quad_over_lin(centre, g[p])
    radius = level + (cap or 1) * cp.sum(cp.pos(distances - level))
    power = 1 if slack == "linear" else 2
    best = primal(stack, y, g, lambda slack: 3 * cp.sum(slack**power), [radius <= 1])
    solution = criteria.Ball(cap, slack).solve(stack, y, C=3, stopping=TIGHT)
    assert solution.objective == pytest.approx(best, rel=1e-5)
    raw = solution.kernel_weights * solution.scales
    np.testing.assert_allclose(raw / raw.sum(), g.value / g.value.sum(), atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_alignment(problem, n_classes):
    stack, y = problem(n_classes=n_classes)
    H, g = np.eye(len(y)) - 1 / len(y), cp.Variable(3, nonneg=True)
    centred = sum(g[p] * (H @ stack[:, :, p] @ H) for p in range(3))
    target = sum(np.outer(signs, signs) for signs in signs_of(y))
    cp.Problem(cp.Minimize(cp.sum_squares(centred - target))).solve(cp.CLARABEL)
    solution = criteria.Alignment().solve(stack, y)
    raw = solution.kernel_weights * solution.scales
    np.testing.assert_allclose(raw / raw.sum(), g.value / g.value.sum(), atol=1e-4)


@pytest.mark.parametrize("lam", [0, 0.1, 1])
def test_easy(problem, lam):
    stack, y = problem()
    signs, shares = 2 * y - 1, cp.Variable(len(y), nonneg=True)
    distance = cp.quad_form(cp.multiply(signs, shares), cp.psd_wrap(stack.mean(axis=-1)))
    objective = (1 - lam) * distance + lam * cp.sum_squares(shares)
    cp.Problem(cp.Minimize(objective), [shares @ y == 1, shares @ (1 - y) == 1]).solve(cp.CLARABEL)
    v = signs * shares.value
    expected = np.einsum("i,ijp,j->p", v, stack, v)
    found = criteria.Easy(lam).solve(stack, y).kernel_weights
    np.testing.assert_allclose(found, expected / expected.sum(), atol=1e-4)


def test_trace_is_hard_margin_on_the_normalised_kernels_and_the_identity(problem):
    stack, y = problem(60)
    n = len(y)
    extended = np.dstack([stack / scatters(stack), np.eye(n) * n / (n - 1)])
    d = criteria.Margin().solve(extended, y, C=np.inf, stopping=TIGHT).kernel_weights
    trace = criteria.Trace().solve(stack, y, stopping=TIGHT)
    np.testing.assert_allclose(trace.kernel_weights, d[:3] / d[:3].sum(), atol=1e-5)
    assert pytest.approx(d[:3].sum() * (n - 1) / (2 * n * d[3]), rel=1e-4) == trace.C
