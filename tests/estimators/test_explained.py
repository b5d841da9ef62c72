import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import permutation_importance

from robustkernel import MKLClassifierCV, RobustSVCCV

SLOPES = np.array([3.0, 2.0, 1.2, 0.6, 0.0, 0.0])


def graded(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(SLOPES)))
    return X, (X @ SLOPES + 0.5 * rng.normal(size=n) > 0) * 1


def quick(**params):
    return RobustSVCCV(**{"gammas": [0.05], "Cs": [1], "correct_flips": False} | params)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [RobustSVCCV(Cs=[1], cv=2), MKLClassifierCV(views={"a": [0, 1], "b": [1, 3]}, Cs=[1], cv=2)],
)
def test_a_rows_parts_sum_to_its_decision_less_a_constant(model, classes, blobs):
    X, y = blobs(90, classes)
    parts, scores = model.fit(X, y).explain(X), model.decision_function(X)
    assert parts.shape == (90, 4, 3)[:classes]
    assert np.ptp(scores - parts.sum(axis=1), axis=0).max() < 1e-6
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("params", [{}, {"gammas": None, "learn_metric": True, "cv": 2}])
def test_importances_follow_the_true_slopes_and_permutation_importance(params):
    model = quick(**params).fit(*graded(250))
    np.testing.assert_allclose(model.feature_importances_, SLOPES / SLOPES.sum(), atol=0.07)
    permuted = permutation_importance(
        model, *graded(500, 1), scoring="roc_auc", n_repeats=2, random_state=0
    )
    assert spearmanr(model.feature_importances_, permuted.importances_mean)[0] > 0.9


def test_the_spread_is_that_of_models_fitted_to_each_fold():
    X, y = graded(60)
    splits = [(np.flatnonzero(np.arange(60) % 3 != k), np.arange(k, 60, 3)) for k in range(3)]
    refits = [quick(cv=2).fit(X[train], y[train]) for train, _ in splits]
    for each in refits:
        each._reference = X
    sizes = np.array([each.explain(X).std(axis=0) for each in refits])
    expected = np.std(sizes / sizes.sum(axis=1, keepdims=True), axis=0)
    assert expected.min() > 0.003
    np.testing.assert_allclose(
        quick(cv=splits).fit(X, y).feature_importances_std_, expected, atol=1e-3
    )


def test_select_from_model_keeps_the_planted_columns():
    X, y = graded(150)
    selector = SelectFromModel(quick(), max_features=3, threshold=0)
    selector.fit(pd.DataFrame(X, columns=list("abcdef")), y)
    assert list(selector.get_feature_names_out()) == ["a", "b", "c"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_planted_genes_lead_among_thousands(form):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.poisson(0.1, (80, 3000)).astype(float)
    X[:, :10] += y[:, None] * (rng.random((80, 10)) < 0.8)
    model = quick(gammas=[3e-4], cv=2).fit(form(X), y)
    assert set(model.feature_importances_.argsort()[-10:]) == set(range(10))


def test_the_flags_of_one_table_column_share_a_weight_and_a_part():
    rng = np.random.default_rng(0)
    level, numbers = rng.integers(3, size=90), rng.normal(size=(90, 2))
    X, model = np.c_[np.eye(3)[level], numbers], quick(gammas=None, learn_metric=True, cv=2)
    sources = np.array([0, 0, 0, 1, 1])
    model._fit(X, level == 0, {}, {}, sources)
    parts = model.explain(X)
    scale = model._expansion.terms[0].kernel.kernels[0].view.scale
    assert scale[0] == scale[1] == scale[2] != scale[3] != scale[4]
    summed = parts @ np.eye(2)[sources]
    np.testing.assert_allclose(model._explain(X, sources), summed, atol=1e-12)
    np.testing.assert_allclose(model._source_importances[0], summed.std(0) / summed.std(0).sum())


def test_a_precomputed_kernel_has_no_columns_to_explain():
    X, y = graded(40)
    model = quick().fit(X, y).set_params(kernel="precomputed", gammas=None).fit(X @ X.T, y)
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="precomputed or callable"):
        model.explain(X @ X.T)
