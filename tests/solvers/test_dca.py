from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import RobustSVC, losses
from robustkernel._classification.labels import Labels
from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.functions import KernelFunction, fit_kernel
from robustkernel._solvers.dca import WarmStart
from robustkernel._solvers.fit import factorise, solve
from robustkernel._solvers.footprint import Sizes
from robustkernel._solvers.plan import Request, plan_fit
from robustkernel._solvers.stopping import Stopping

BOUNDED = [losses.RCH(), losses.RCH(0.6, 0.3, 0.5), "rescaled_hinge", "c_loss", "ramp"]


def cvxpy_values(K, signs, a, q, tau):
    """Minimise 0.5 |w|^2 + sum a r + q r^2; return the decision values and the minimum."""
    values, vectors = np.linalg.eigh(K)
    features = vectors * np.sqrt(values.clip(0))
    w, b = cp.Variable(len(K)), cp.Variable()
    u = 1 - cp.multiply(signs, features @ w + b)
    r = cp.pos(u) + tau * cp.neg(u)
    cost = cp.sum(cp.multiply(a, r) + cp.multiply(q, cp.square(r)))
    minimum = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cost)).solve(cp.CLARABEL)
    return features @ w.value + b.value, minimum


@pytest.mark.parametrize("C", [0.1, 1, 10, 100])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_hinge_matches_libsvm(blobs, C, kernel):
    (X, y), (new, _) = blobs(150, noise=0.1), blobs(50, seed=1)
    model = RobustSVC(C, kernel=kernel, loss="hinge", rank=None, tol=1e-7).fit(X, y)
    libsvm = SVC(C=C, kernel=kernel, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(
        model.decision_function(new), libsvm.decision_function(new), atol=1e-3
    )
    assert set(model.support_) == set(libsvm.support_)


@pytest.mark.parametrize("name", ["hinge", "squared_hinge", "pinball", "least_squares"])
def test_convex_losses_match_cvxpy(blobs, name):
    X, y = blobs(60, noise=0.1)
    loss, weights = losses._resolve(name), np.random.default_rng(0).uniform(0.2, 3, 60)
    model = RobustSVC(3, gamma=0.2, loss=name, class_weight={0: 2}, tol=1e-8).fit(X, y, weights)
    costs = 3 * weights * np.where(y == 0, 2, 1)
    a, q = costs * (1 - loss.mix), costs * loss.mix
    values, minimum = cvxpy_values(rbf_kernel(X, gamma=0.2), 2 * y - 1, a, q, loss.tau)
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-3)
    np.testing.assert_allclose(model.objective_path_, [minimum], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rare", [2, 5])
@pytest.mark.parametrize("rank", [None, 200])
def test_a_rare_class_does_not_stop_short_of_its_intercept(rank, rare, seed):
    X, y = make_blobs([300, rare], random_state=seed)
    X /= X.std(axis=0)
    model = RobustSVC(gamma=0.2, loss="squared_hinge", rank=rank).fit(X, y)
    minimum = cvxpy_values(rbf_kernel(X, gamma=0.2), 2 * y - 1, 0, 1, 0)[1]
    assert model.objective_path_[-1] == pytest.approx(minimum, rel=model.tol)


def test_the_last_weighted_subproblem_matches_cvxpy(blobs):
    X, y = blobs(60, noise=0.2)
    model = RobustSVC(3, gamma=0.2, loss=losses.RCH(0.7, 0.2, 0.6), tol=1e-8).fit(X, y)
    u = 1 - (2 * y - 1) * model.decision_function(X)
    r = np.maximum(u, -0.2 * u)
    a = 0.4 * np.exp(-r / 0.7) / 0.7 / (1 - np.exp(-1 / 0.7))
    q = 0.6 * np.exp(-(r**2) / 0.98) / 0.98 / (1 - np.exp(-1 / 0.98))
    values, _ = cvxpy_values(rbf_kernel(X, gamma=0.2), 2 * y - 1, 3 * a, 3 * q, 0.2)
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-3)
    np.testing.assert_allclose(model.row_weights_, (a + q) / (a + q).max(), atol=1e-3)


@pytest.mark.parametrize("loss", BOUNDED, ids=str)
@pytest.mark.parametrize(("n", "classes", "rank"), [(100, 2, None), (500, 3, None), (700, 2, 40)])
def test_the_objective_never_rises(blobs, loss, n, classes, rank):
    X, y = blobs(n, classes, noise=0.2)
    model = RobustSVC(10, gamma=0.2, loss=loss, rank=rank).fit(X, y)
    assert len(model.objective_path_) > 1
    assert (np.diff(model.objective_path_) <= 0).all()
    signs = np.where(y[:, None] == model.classes_[-len(model.intercept_) :], 1, -1)
    u = 1 - signs * model.decision_function(X).reshape(signs.shape)
    norm = np.trace(
        model.dual_coef_ @ rbf_kernel(X[model.support_], gamma=0.2) @ model.dual_coef_.T
    )
    objective = norm / 2 + 10 * losses._resolve(loss)(u).sum()
    assert model.objective_path_[-1] == pytest.approx(objective, rel=1e-3)


@pytest.mark.parametrize("loss", BOUNDED, ids=str)
def test_the_last_iterate_is_stationary(blobs, loss):
    """Some choice of slopes at the kink must make the gradient in w and in b vanish."""
    X, y = blobs(100, noise=0.2)
    model = RobustSVC(2, kernel="linear", loss=loss, tol=1e-8).fit(X, y)
    loss, signs = losses._resolve(loss), 2 * y - 1
    u = 1 - signs * model.decision_function(X)
    slope = lambda u: (loss(u + 1e-7) - loss(u - 1e-7)) / 2e-7  # noqa: E731
    low, high = np.sort([slope(u - 1e-5), slope(u + 1e-5)], axis=0)
    pulls = 2 * (np.c_[X, np.ones(100)] * signs[:, None]).T
    w = np.append(model.dual_coef_[0] @ X[model.support_], 0)
    assert np.abs(lsq_linear(pulls, w, (low - 1e-9, high + 1e-9), method="bvls").fun).max() < 1e-2


def planned(X, targets, rank, C):
    kernel = fit_kernel("rbf", X, measure_columns(X, targets.weights))
    plan = plan_fit(Sizes.of(kernel, X, targets.weights), Request(rank), C)
    return factorise(kernel, X, targets.weights, plan), plan


def solved(X, y, settings, sets, rank, folds=None):
    targets = replace(Labels.of(y, 3), class_weight=np.array([1, 2, 0.5])).responses.on(sets)
    factor, plan = planned(X, targets, rank, 1.0)
    solution = solve(factor, targets, targets.problems(settings, folds=folds), plan)
    return factor.values(solution.coef), solution.n_iter


@pytest.mark.parametrize("rank", [None, 25])
def test_a_batch_equals_its_problems_one_by_one(blobs, rank):
    X, y = blobs(90, classes=3, noise=0.2)
    sets = (np.arange(90) // 3 % 2 == np.arange(2)[:, None]).astype(np.uint8)
    kinds = (losses.RCH(), losses.Pinball(), losses.Ramp())
    settings = [(C, loss) for loss in kinds for C in (0.1, 30.0)]
    together, n_iter = solved(X, y, settings, sets, rank)
    alone = [solved(X, y, [each], sets, rank, [fold])[0] for each in settings for fold in (0, 1)]
    np.testing.assert_allclose(together, np.concat(alone), atol=1e-8)
    assert n_iter.min() < n_iter.max()  # finished problems left the batch


@pytest.mark.parametrize("rank", [None, 30])
@pytest.mark.parametrize("max_iter", [1, 1000])
@pytest.mark.parametrize("rho", [1e-7, 1e-4, 5.0])
def test_a_resumed_fit_ends_no_higher_than_its_start(blobs, rank, max_iter, rho):
    """The start has never seen the only positive row, and a small rho first throws ADMM far off."""
    X, y = blobs(300)[0], (np.arange(300) == 0).astype(int)
    targets = Labels.of(y, 2).responses.on(np.array([1 - y, y >= 0], np.uint8))
    (factor, plan), loss = planned(X, targets, rank, 30.0), losses.RCH()
    without, whole = (targets.problems([(30.0, loss)], folds=[fold]) for fold in (0, 1))
    rough, cut = (plan.under(Stopping(0.2, most, stall=0.05)) for most in (50_000, max_iter))
    start = WarmStart(solve(factor, targets, without, rough).coef, np.array([rho]))
    resumed = solve(factor, targets, whole, cut, start)
    before, after = (
        loss(1 - (2 * y - 1) * factor.values(each.coef)[0]).sum() for each in (start, resumed)
    )
    assert after <= 1.25 * before
    assert max_iter == 1 or resumed.status == "converged"


def test_several_row_blocks_equal_one(blobs, fit_by_plan):
    problem = *blobs(300, classes=3, noise=0.2), KernelFunction("rbf", 0.1), 1.0, "rch", 40
    whole, parts = (fit_by_plan(*problem, block_rows=n).expansion for n in (300, 17))
    np.testing.assert_allclose(parts.terms[0].coef, whole.terms[0].coef, atol=1e-8)


def test_far_mislabelled_rows_drag_the_hinge_but_not_rch():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 2)) + np.c_[3 * y - 1.5, np.zeros(200)]

    def turn(loss, distance):
        """The angle by which six wrong rows at this many spreads turn the boundary."""
        far = distance * X.std() * np.array([0.6, 0.8]) + rng.normal(0, 0.1, (6, 2))
        angles = []
        for rows, labels in ((X, y), (np.r_[X, far], np.r_[y, [0] * 6])):
            model = RobustSVC(kernel="linear", loss=loss).fit(rows, labels)
            angles.append(
                np.angle(complex(*(model.dual_coef_[0] @ rows[model.support_])), deg=True)
            )
        return abs(angles[1] - angles[0])

    assert max(turn("rch", 5), turn("rch", 10)) < 1
    assert 5 < turn("hinge", 5) < turn("hinge", 10)
