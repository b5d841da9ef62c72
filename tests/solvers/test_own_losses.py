"""Losses that users write, against the optimality conditions of their own objective."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from robustkernel import RobustSVC, losses


class Logarithm(losses.Loss):
    def _value(self, r):
        return np.log1p(r)

    def _weights(self, r):
        return 1 / (1 + r), 0.0


class TripleHinge(losses.Loss):
    def _value(self, r):
        return 3 * r

    def _weights(self, r):
        return 3.0, 0.0


@pytest.mark.parametrize("rank", [None, 119], ids=["working set", "ADMM"])
def test_an_unbounded_concave_loss_is_fitted_to_its_own_stationary_point(blobs, rank):
    X, y = blobs(noise=0.15)
    model = RobustSVC(2, gamma=0.2, loss=Logarithm(), rank=rank, tol=1e-9).fit(X, y)
    r = (1 - (2 * y - 1) * model.decision_function(X)).clip(0)
    # Such a point is the SVM whose costs are the loss's slopes there.
    K = rbf_kernel(X, gamma=0.2)
    oracle = SVC(C=2, kernel="precomputed", tol=1e-9).fit(K, y, 1 / (1 + r))
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(K), atol=5e-3)
    np.testing.assert_allclose(model.row_weights_, 1 / (1 + r), atol=1e-3)


def test_a_convex_loss_other_than_the_hinge_is_not_fitted_as_the_hinge(blobs):
    X, y = blobs(noise=0.15)
    model = RobustSVC(gamma=0.2, loss=TripleHinge(), tol=1e-8).fit(X, y)
    oracle = SVC(C=3, gamma=0.2, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), oracle.decision_function(X), atol=1e-3)


def test_a_loss_without_weights_is_refused_by_name():
    class Unfinished(losses.Loss):
        def _value(self, r):
            return r

    with pytest.raises(TypeError, match="weights"):
        Unfinished()
