import os
import signal

import numpy as np
import pytest

from robustkernel import RobustSVC, RobustSVCCV

da = pytest.importorskip("dask.array")

CHUNKS = (700, 1, 0, 1299, 1500, 900, 1600)


@pytest.fixture
def rows(blobs):
    """Rows sorted by class and cut unevenly, so that most chunks hold a single class."""
    X, y = blobs(sum(CHUNKS), classes=3, noise=0.1)
    order = np.argsort(y, kind="stable")
    X, y = X[order], np.array(["a", "b", "c"])[y[order]]
    return X, y, da.from_array(X, (CHUNKS, 2)), da.from_array(y, 1000)


@pytest.fixture
def messages(monkeypatch):
    """Call a hook with each message's method, arguments and answers."""
    from robustkernel._solvers.rows.cluster import ClusterBlocks

    hooks, send = [], ClusterBlocks._send

    def spy(self, gather, method, args):
        answers = send(self, gather, method, args)
        for hook in hooks:
            hook(self, method.__name__, answers)
        return answers

    monkeypatch.setattr(ClusterBlocks, "_send", spy)
    return hooks


def test_without_a_cluster_a_dask_array_fits_like_numpy(rows):
    X, y, lazy_X, lazy_y = rows
    local, lazy = RobustSVC(rank=40).fit(X, y), RobustSVC(rank=40).fit(lazy_X, lazy_y)
    np.testing.assert_allclose(lazy.decision_function(X), local.decision_function(X), atol=1e-3)


def test_a_fit_equals_the_local_one_and_moves_only_sums(cluster, rows, messages):
    X, y, lazy_X, lazy_y = rows
    shapes, shares = set(), set()
    messages.append(lambda _, name, answers: name == "step" and shapes.add(answers[0].shape))
    messages.append(lambda rows, *_: shares.add(rows.rows_held))
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = RobustSVC(rank=40).fit(lazy_X, lazy_y, da.from_array(weights, 999))
    local = RobustSVC(rank=40).fit(X, y, weights)

    predicted = model.predict(lazy_X)
    assert isinstance(predicted, da.Array)
    assert (predicted.compute() == local.predict(X)).mean() >= 0.999
    np.testing.assert_allclose(model.row_weights_, local.row_weights_, atol=1e-2)
    assert (3, 41) in shapes
    assert shapes <= {(1, 41), (2, 41), (3, 41)}
    assert max(shares) < len(y)


def test_a_search_equals_the_local_one(cluster, rows):
    X, y, lazy_X, lazy_y = rows
    search = {"Cs": [1.0], "gammas": [0.1, 0.3], "cv": 3, "rank": 30}
    model, local = RobustSVCCV(**search).fit(lazy_X, lazy_y), RobustSVCCV(**search).fit(X, y)
    assert np.isfinite(model.oof_decision_).all()
    assert (model.predict(lazy_X).compute() == local.predict(X)).mean() >= 0.99
    probabilities = model.predict_proba(lazy_X)
    assert isinstance(probabilities, da.Array)
    np.testing.assert_allclose(probabilities.compute(), model.predict_proba(X), atol=1e-9)


def test_nan_on_a_worker_is_named(cluster, rows):
    X, y, *_ = rows
    X[4000, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        RobustSVC(rank=10).fit(da.from_array(X, (1000, 4)), y)


def test_a_fit_survives_the_loss_of_a_worker(cluster, rows, messages):
    X, y, lazy_X, lazy_y = rows
    steps, victims = [], []

    def kill_midway(rows, name, _):
        steps.append(name)
        if steps.count("step") == 12 and not victims:
            victims.extend(rows._homes[-1])
            os.kill(cluster.run(os.getpid, workers=victims)[victims[0]], signal.SIGTERM)

    messages.append(kill_midway)
    model, local = RobustSVC(rank=40).fit(lazy_X, lazy_y), RobustSVC(rank=40).fit(X, y)
    assert victims[0] not in cluster.nthreads()
    assert (model.predict(X) == local.predict(X)).mean() >= 0.99
    assert (np.diff(model.objective_path_) <= 0).all()
    assert model.objective_path_[-1] == pytest.approx(local.objective_path_[-1], rel=5e-3)
