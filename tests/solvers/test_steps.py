import dask.array as da
import numpy as np
import pytest

from robustkernel import MKLClassifierCV, RobustSVCCV, load, save
from robustkernel._solvers.metric import Examples
from robustkernel._solvers.steps import stepped_warp
from robustkernel._solvers.stopping import Stopping


def stepped(n, seed=0):
    """Two columns decide the class, by three thresholds. The third column is noise."""
    X = np.random.default_rng(seed).normal(size=(n, 3))
    return X, (X[:, 0] > 0.3) ^ ((X[:, 1] > -0.9) & (X[:, 1] < 0.1))


@pytest.mark.parametrize("n_outputs", [1, 9])
def test_the_warp_rises_at_the_true_thresholds_and_hardly_anywhere_else(n_outputs):
    X, y = stepped(3000)
    random = np.random.default_rng(1)
    values = np.outer(y, random.normal(size=n_outputs) + 2) + random.normal(size=(3000, n_outputs))
    warp, status = stepped_warp(Examples(X, values, np.ones(3000)), 0, Stopping())
    levels = warp(
        np.array(
            [
                [-9, -9, -9],
                [0.25, -0.95, 0],
                [0.35, -0.85, 0],
                [0, 0.05, 0],
                [0, 0.15, 0],
                [9, 9, 9],
            ]
        )
    )
    at_thresholds = np.sum(levels[2, :2] - levels[1, :2]) + levels[4, 1] - levels[3, 1]
    assert at_thresholds > 0.7 * np.sum(levels[-1] - levels[0]) and status == "converged"
    np.testing.assert_allclose(warp(X[:5]), warp(X)[:5], atol=1e-9)


@pytest.fixture(scope="module")
def model():
    return RobustSVCCV(Cs=[1], learn_metric=True, cv=2).fit(*stepped(2100))


def test_the_folds_choose_steps_where_they_beat_a_smooth_metric(model):
    smooth = RobustSVCCV(Cs=[1], learn_metric=True, cv=2).fit(*stepped(2000))
    test = stepped(5000, seed=1)
    assert 1 - model.score(*test) < min(0.005, (1 - smooth.score(*test)) / 2)
    assert model.cv_results_["weight"] @ model.cv_results_["learned_steps"] > 0.9
    assert model.feature_importances_[2] < 0.03


def test_a_model_of_steps_explains_saves_and_takes_dask(model, tmp_path):
    X = stepped(40, seed=2)[0]
    scores = model.decision_function(X)
    assert np.ptp(scores - model.explain(X).sum(axis=1)) < 1e-3
    save(model, tmp_path / "model.rk")
    np.testing.assert_array_equal(load(tmp_path / "model.rk").decision_function(X), scores)
    np.testing.assert_allclose(
        model.decision_function(da.from_array(X, 9)).compute(), scores, atol=1e-3
    )


def test_steps_are_learned_from_tensors(model, torch, device):
    X, y = stepped(2100)
    rows = torch.tensor(X, device=device)
    other = RobustSVCCV(Cs=[1], learn_metric=True, cv=2).fit(rows, y)
    assert np.mean(other.predict(rows).cpu().numpy() == model.predict(X)) > 0.998


def test_steps_are_learned_for_views_from_dask():
    X, y = stepped(2100)
    model = MKLClassifierCV(
        ["laplacian"], views={"a": [0, 1], "b": [2]}, learn_metric=True, Cs=[1], ps=[1], cv=2
    )
    assert model.fit(da.from_array(X, (700, 3)), y).score(*stepped(3000, seed=1)) > 0.993
