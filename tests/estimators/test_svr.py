import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkernel import RobustSVR, losses


def wave(n=120, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (n, 2))
    mean = 50 + 10 * np.sin(2 * X[:, 0]) + 3 * X[:, 1]
    return X, mean + random.normal(size=n), mean


def scale_of(y):
    return np.quantile(np.abs(y - np.median(y)), 0.68, method="averaged_inverted_cdf")


@parametrize_with_checks([RobustSVR()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_absolute_loss_is_libsvms_svr_without_a_tube():
    X, y, _ = wave()
    ours = RobustSVR(2, gamma=0.5, loss="absolute", tol=1e-7).fit(X, y)
    theirs = SVR(C=2 * scale_of(y), gamma=0.5, epsilon=0, tol=1e-7).fit(X, y)
    new = wave(seed=1)[0]
    assert_allclose(ours.predict(new), theirs.predict(new), atol=0.02)


def test_least_squares_is_kernel_ridge_with_an_intercept():
    X, y, _ = wave()
    K, ones = rbf_kernel(X, gamma=0.5), np.ones((len(y), 1))
    system = np.block([[K + np.eye(len(y)) / 8, ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.r_[y, 0])
    ours = RobustSVR(4, gamma=0.5, loss="least_squares", tol=1e-8).fit(X, y)
    assert_allclose(ours.predict(X), np.c_[K, ones] @ solution, atol=1e-3)


def test_an_uneven_loss_is_the_quantile_programme_that_cvxpy_solves():
    X, y, _ = wave(60)
    w, b = cp.Variable(2), cp.Variable()
    residuals = (y - X @ w - b) / (scale := scale_of(y))
    cost = cp.sum(cp.maximum(residuals, -0.25 * residuals))
    cp.Problem(cp.Minimize(cp.sum_squares(w / scale) / 2 + cost)).solve()
    ours = RobustSVR(kernel="linear", loss=losses.Pinball(0.25), tol=1e-8).fit(X, y)
    assert_allclose(ours.predict(X), X @ w.value + b.value, atol=0.02)


@pytest.mark.parametrize("rank", [None, 60])
def test_the_bounded_loss_ignores_amounts_that_wreck_least_squares(rank):
    X, y, mean = wave(300)
    y[::7] *= 10
    bounded, squares = (
        RobustSVR(10, loss=loss, rank=rank).fit(X, y) for loss in ("rch", "least_squares")
    )
    assert bounded.score(X, mean) > 0.97
    assert squares.score(X, mean) < 0
    assert (np.diff(bounded.objective_path_) < 1e-3 * bounded.objective_path_[0]).all()


def test_the_unit_and_the_origin_change_nothing():
    X, y, _ = wave()
    first, second = (RobustSVR().fit(X, each).predict(X) for each in (y, 1e9 + 1e4 * y))
    assert_allclose((second - 1e9) / 1e4, first, atol=1e-3)


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, chunks=(50, 2))])
def test_sparse_and_dask_rows_give_the_dense_model(form):
    X, y, _ = wave()
    dense, other = (RobustSVR(rank=40, tol=1e-6).fit(each, y) for each in (X, form(X)))
    assert_allclose(np.asarray(other.predict(form(X))), dense.predict(X), atol=0.05)


def test_tensors_give_the_dense_model_and_a_tensor(torch, device):
    X, y, _ = wave()
    rows, targets = (torch.tensor(each, device=device) for each in (X, y))
    predicted = RobustSVR(tol=1e-6).fit(rows, targets).predict(rows)
    assert predicted.device == rows.device
    assert_allclose(predicted.cpu().numpy(), RobustSVR(tol=1e-6).fit(X, y).predict(X), atol=0.02)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.inf, "infinity in row 3"), ("n.d.", "'n.d.', which is no number, in row 3")],
)
def test_a_bad_target_is_named_by_its_row(value, message):
    X, y, _ = wave(10)
    with pytest.raises(ValueError, match=message):
        RobustSVR().fit(X, [*y[:3], value, *y[4:]])


def test_a_constant_target_and_a_one_sided_loss_are_refused():
    X, y, _ = wave(10)
    with pytest.raises(ValueError, match="the constant 4 in every row"):
        RobustSVR().fit(X, np.full(10, 4))
    with pytest.raises(ValueError, match="ignores predictions that are too high"):
        RobustSVR(loss="hinge").fit(X, y)
