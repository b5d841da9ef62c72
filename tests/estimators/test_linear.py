"""The weights and the intercept of a linear model, in the rows' own coordinates."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import RFE
from sklearn.svm import SVC

from robustkernel import RobustSVC


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 2000])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "rank"),
    [(200, 4, None), (200, 4, 20), (2500, 4, "auto"), (40, 90, None)],
)
def test_both_forms_give_the_decision_function(
    blobs, layout, offset, classes, n_rows, n_columns, rank
):
    X, y = blobs(n_rows, classes, n_columns, noise=0.1)
    X[:, 0] += offset
    model = RobustSVC(kernel="linear", rank=rank).fit(layout(X), y)
    scores = model.decision_function(X).reshape(n_rows, -1)
    np.testing.assert_allclose(X @ model.coef_.T + model.intercept_, scores, atol=1e-6)
    K = X @ X[model.support_].T
    np.testing.assert_allclose(K @ model.dual_coef_.T + model.intercept_, scores, atol=1e-3)


def test_the_weights_are_those_of_libsvm(blobs):
    X, y = blobs()
    offset = np.array([2000, 0, 0, 0])
    model = RobustSVC(kernel="linear", loss="hinge", tol=1e-9).fit(X + offset, y)
    oracle = SVC(kernel="linear", tol=1e-9).fit(X, y)
    np.testing.assert_allclose(model.coef_, oracle.coef_, atol=1e-4)
    np.testing.assert_allclose(model.intercept_, oracle.intercept_ - oracle.coef_ @ offset, 1e-4)


def test_feature_elimination_keeps_the_columns_that_matter(blobs):
    X, y = blobs(300, classes=3, features=8)
    kept = RFE(RobustSVC(kernel="linear"), n_features_to_select=3).fit(X, y).get_support(True)
    assert kept.tolist() == [0, 1, 2]


def test_only_a_fitted_linear_model_has_weights(blobs):
    assert not hasattr(RobustSVC(kernel="linear"), "coef_")
    assert not hasattr(RobustSVC().fit(*blobs()).set_params(kernel="linear"), "coef_")
