import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel import (
    Kernel,
    MKLClassifierCV,
    RobustSVC,
    RobustSVCCV,
    datasets,
    load,
    losses,
    save,
)
from robustkernel._solvers import plan

GAMMA = 0.01


def wide(n_classes=2):
    """A hundred independent columns, whose kernel has no good low-rank form."""
    data = datasets.make_gaussians(2100, n_features=100, n_classes=n_classes, separation=3)
    return data.X, np.where(data.X[:, 50] * data.X[:, 51] > 1, (data.y + 1) % n_classes, data.y)


def exact_objective(model, X, y, weights):
    duals, signs = model.dual_coef_.astype(float), 2.0 * (y == model.classes_[:, None]) - 1
    K = rbf_kernel(X[model.support_], X, gamma=GAMMA)
    values = duals @ K + model.intercept_[:, None]
    loss = losses._resolve(model.loss)(1 - signs[-len(duals) :] * values)
    return np.sum(duals @ K[:, model.support_] * duals) / 2 + model.C * np.sum(loss @ weights)


@pytest.mark.parametrize(
    ("n_classes", "loss"), [(2, "rch"), (3, "squared_hinge"), (2, "hinge"), (2, "pinball")]
)
def test_sweeps_close_most_of_the_way_to_the_exact_objective(n_classes, loss, monkeypatch):
    X, y = wide(n_classes)
    weights = np.arange(len(y)) % 3

    def fit(rank):
        return RobustSVC(gamma=GAMMA, loss=loss, rank=rank).fit(X, y, weights)

    swept, exact = fit("auto"), fit(None)
    monkeypatch.setattr(plan.FitPlan, "sweeps_at", lambda *_: 0)
    low = fit("auto")
    assert len(low.support_) == low.rank_ == swept.rank_ < len(swept.support_)
    assert weights[swept.support_].all()
    start, reached, best = (exact_objective(each, X, y, weights) for each in (low, swept, exact))
    assert best < reached < best + 0.5 * (start - best)


def test_a_given_rank_bounds_the_support():
    assert len(RobustSVC(gamma=GAMMA, rank=256).fit(*wide()).support_) == 256


def test_the_attributes_and_a_saved_file_reproduce_the_model(tmp_path):
    X, y = wide()
    model = RobustSVC(gamma=GAMMA).fit(X, y)
    scores = model.decision_function(X)
    K = rbf_kernel(X, X[model.support_], gamma=GAMMA)
    assert len(model.support_) > model.rank_
    # Either exponential is within 6e-6 of each kernel value, whatever the processor.
    error = 6e-6 * abs(model.dual_coef_).sum()
    np.testing.assert_allclose(scores, K @ model.dual_coef_[0] + model.intercept_, atol=error)
    save(model, tmp_path / "model.rk")
    np.testing.assert_array_equal(load(tmp_path / "model.rk").decision_function(X), scores)


@pytest.mark.parametrize("form", ["sparse", "precomputed", "tensor"])
def test_every_form_of_input_takes_the_same_sweeps(form, request):
    X, y = wide()
    expected = RobustSVC(gamma=GAMMA).fit(X, y).decision_function(X)
    rows = {
        "sparse": lambda: sparse.csr_array(X),
        "precomputed": lambda: rbf_kernel(X, gamma=GAMMA),
        "tensor": lambda: request.getfixturevalue("torch").asarray(X),
    }[form]()
    model = RobustSVC(kernel=form if form == "precomputed" else "rbf", gamma=GAMMA).fit(rows, y)
    np.testing.assert_allclose(np.asarray(model.decision_function(rows)), expected, atol=0.02)


def test_a_search_over_kernel_weights_takes_sweeps_too():
    X, y = wide()
    grid = {"Cs": [1], "cv": 2, "correct_flips": False, "standardize": False}
    model = MKLClassifierCV([Kernel("rbf", gamma=GAMMA)], **grid).fit(X, y)
    exact = RobustSVC(kernel="precomputed", rank=None).fit(model.combined_kernel(X), y)
    assert len(model._expansion.terms[0].coef) > 1000
    assert np.mean(model.predict(-X) == exact.predict(model.combined_kernel(-X, X))) > 0.93


def test_a_tuned_model_comes_closer_to_the_exact_one(monkeypatch):
    X, y = wide()
    grid = {"Cs": [1], "gammas": [GAMMA], "cv": 2, "correct_flips": False}
    exact = RobustSVC(gamma=GAMMA, rank=None).fit(X, y).decision_function(-X)
    swept = RobustSVCCV(**grid).fit(X, y)
    monkeypatch.setattr(plan.FitPlan, "sweeps_at", lambda *_: 0)
    low = RobustSVCCV(**grid).fit(X, y)
    near, far = (np.std(each.decision_function(-X) - exact) for each in (swept, low))
    assert near < 0.75 * far
    held_out = RobustSVCCV(**grid, rank=None).fit(X, y).oof_decision_
    near, far = (np.std(each.oof_decision_ - held_out) for each in (swept, low))
    assert near < 0.75 * far


def test_sweeps_at_a_large_C_cost_no_accuracy_under_flipped_labels(monkeypatch):
    X = np.random.default_rng(0).standard_t(5, size=(6000, 6))
    y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)
    given, _ = datasets.flip_labels(y[:3000], 0.2)
    swept = RobustSVC(C=30).fit(X[:3000], given)
    monkeypatch.setattr(plan.FitPlan, "sweeps_at", lambda *_: 0)
    low = RobustSVC(C=30).fit(X[:3000], given)
    assert len(swept.support_) > len(low.support_)
    assert swept.score(X[3000:], y[3000:]) > low.score(X[3000:], y[3000:]) - 0.005
