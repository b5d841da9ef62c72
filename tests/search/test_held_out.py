"""At fixed settings, no label reaches the score of the split that holds it out, on any route."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

from robustkernel import MKLClassifierCV, RobustSVCCV
from robustkernel._classification.labels import Labels
from robustkernel._search.metric import Steps
from robustkernel._solvers.plan import Request

FIXED = {"Cs": [4], "cv": KFold(2), "correct_flips": False}
VIEWS = {"views": {"a": [0, 1, 2], "b": [3, 4, 5]}, "ps": [1]}


def two_classes(X):
    return (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)


def three_classes(X):
    return X[:, :3].argmax(axis=1)


def rare_class(X):
    return (X[:, 0] + X[:, 3] > 2).astype(int)


def uneven_classes(X):
    return (X * [3, 2, 1, 1, 0.5, 0.5]).argmax(axis=1)


def stacked(X):
    return np.stack([rbf_kernel(X[:, :3]), rbf_kernel(X[:, 3:])], axis=-1)


def patchy(X):
    return np.where((np.arange(len(X)) % 3 == 0)[:, None] & (np.arange(6) > 2), np.nan, X)


def svc(**settings):
    return RobustSVCCV(**{"gammas": [0.3]} | FIXED | settings)


def mkl(kernels=("rbf",), **settings):
    return MKLClassifierCV(list(kernels), **VIEWS | FIXED | settings)


ROUTES = {
    "exact": (svc(), 200, two_classes, np.asarray),
    "exact in float32": (svc(class_weight="balanced"), 600, three_classes, np.asarray),
    "rare class": (svc(), 400, rare_class, np.asarray),
    "landmarks": (svc(rank=40), 300, three_classes, sparse.csr_array),
    "sweeps": (svc(gammas=[1.2]), 2100, two_classes, np.asarray),
    "sweeps of three classes": (svc(gammas=[1.5]), 2100, three_classes, np.asarray),
    "screened on a sample": (svc(rank=20), 10_500, two_classes, np.asarray),
    "least squares": (svc(losses=["least_squares"]), 400, uneven_classes, np.asarray),
    "precomputed": (svc(kernel="precomputed", gammas=None), 200, two_classes, rbf_kernel),
    "metric": (svc(gammas=None, learn_metric=True), 200, three_classes, np.asarray),
    "kernel weights": (mkl(), 200, two_classes, np.asarray),
    "kernel weights by class": (mkl(shared=False), 200, three_classes, np.asarray),
    "kernel weights on landmarks": (mkl(rank=20), 200, two_classes, np.asarray),
    "metrics of views": (mkl(["laplacian"], learn_metric=True), 200, two_classes, np.asarray),
    "absent views": (mkl(), 200, two_classes, patchy),
    "stack": (MKLClassifierCV("precomputed", ps=[1], **FIXED), 200, two_classes, stacked),
}


@pytest.mark.parametrize("route", ROUTES)
def test_held_out_labels_do_not_move_their_own_scores(route):
    model, n_rows, labels_of, form = ROUTES[route]
    X = np.random.default_rng(0).normal(size=(n_rows, 6))
    y, changed = labels_of(X), np.arange(n_rows) < n_rows // 21
    before = model.fit(form(X), y).oof_decision_
    assert len(model.cv_results_["params"]) == 1
    after = model.fit(form(X), (y + changed) % (y.max() + 1)).oof_decision_
    own, others = np.split(abs(after - before), 2)
    # Problems of one batch share matrix products, and so their round-off.
    assert own.max() < (1e-6 if n_rows <= 400 else 1e-3) and others.max() > 0.05


def test_held_out_labels_do_not_move_the_steps():
    X, sets = np.random.default_rng(0).normal(size=(600, 6)), np.arange(600)[None] >= 100

    def warped(y):
        responses = Labels.of(y, 2).responses.on(sets)
        return Steps("all", np.arange(6), None).kernel(X, responses, 0, Request()).view(X)

    y = two_classes(X)
    np.testing.assert_array_equal(warped(y), warped(np.where(sets[0], y, 1 - y)))
    assert not np.array_equal(warped(y), warped(np.roll(y, 1)))
