"""Outliers in the training rows, and new rows far outside their range."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.svm import SVC

from robustkernel import MKLClassifier, MKLClassifierCV, RobustSVC, RobustSVCCV
from robustkernel._base.outliers import OutlierWarning, medians_and_spreads
from robustkernel._kernels.columns import measure_columns

pytestmark = pytest.mark.filterwarnings("error::robustkernel._base.outliers.OutlierWarning")
ESTIMATORS = [RobustSVC, RobustSVCCV, MKLClassifier, MKLClassifierCV]


@pytest.fixture(params=["dense", "sparse", "tensor", "dask"])
def form(request):
    if request.param == "tensor":
        return pytest.importorskip("torch").asarray
    if request.param == "dask":
        return lambda X: pytest.importorskip("dask.array").from_array(X, chunks=(700, -1))
    return np.asarray if request.param == "dense" else sparse.csr_array


def separated(n, seed=0):
    """Only the first column tells the classes apart, and it does so for 97.7% of the rows."""
    X, y = np.random.default_rng(seed).normal(size=(n, 4)), np.arange(n) % 2
    X[:, 0] += 4 * y
    return X, y


def awkward(n, seed=0):
    """Skewed, zero-inflated, rare and constant columns, none with a mistake in it."""
    rng = np.random.default_rng(seed)
    mostly_zero = (rng.random(n) < 0.05) * rng.exponential(5000, n)
    rare = np.arange(n) % 997 == 1
    skewed = [rng.lognormal(size=n), rng.poisson(0.3, n), rng.standard_t(3, n)]
    return np.column_stack([*skewed, mostly_zero, rare, np.full(n, 7.0)])


@pytest.mark.parametrize(
    "model",
    [
        *(each() for each in ESTIMATORS),
        RobustSVC(kernel="linear"),
        RobustSVC(kernel="linear", rank=20),
        RobustSVC(kernel="poly", coef0=1),
        RobustSVC(rank=50),
        RobustSVCCV(kernel="linear"),
        MKLClassifier(["linear"]),
        MKLClassifier(standardize=False),
    ],
    ids=repr,
)
def test_an_outlier_is_named_and_costs_no_accuracy(model):
    (X, y), (new, truth), names = separated(150), separated(1000, seed=1), list("abcd")
    X[8, 0] = 99999
    with pytest.warns(OutlierWarning, match="Row 8 of X has 99999 in column 'a'") as caught:
        model.fit(pd.DataFrame(X, columns=names), y)
    assert len(caught) == 1
    assert model.score(pd.DataFrame(new, columns=names), truth) > 0.95


@pytest.mark.parametrize("model", [RobustSVC(kernel="linear"), MKLClassifier()], ids=repr)
def test_far_values_that_mark_a_rare_class_still_mark_it(model):
    X, y = np.random.default_rng(0).normal(size=(1200, 3)), np.arange(1200) % 25 == 0
    X[y, 0] += 1000
    with pytest.warns(OutlierWarning):
        model.fit(X[:200], y[:200])
    predicted = model.predict(X[200:])
    assert predicted[y[200:]].all() and predicted[~y[200:]].mean() < 0.01


def test_an_outlier_counts_as_the_median_in_any_form(form):
    X = separated(3000)[0] + [0, 0, 500, 0]
    X[:, 3] = 0
    clean = X.copy()
    X[[4, 2001], 0], X[5, 2], X[6, 3] = [1e12, -1e9], 0, 99999
    columns = measure_columns(form(X), np.ones(3000))
    assert (columns.inflation > 1).tolist() == [True, False, True, True]
    np.testing.assert_allclose(columns.moments, [clean.mean(axis=0), clean.var(axis=0)], atol=0.01)


def test_standardised_views_clip_alike_in_any_form(form):
    X, y = separated(100)
    X[:, 1] += 5000
    X[3, 1], X[4, 0] = 0, 99999
    with pytest.warns(OutlierWarning):
        model, dense = MKLClassifier(["rbf"]).fit(form(X), y), MKLClassifier(["rbf"]).fit(X, y)
    np.testing.assert_allclose(model.combined_kernel(form(X)), dense.combined_kernel(X), atol=1e-6)


@pytest.mark.parametrize("n", [300, 30_000])
def test_awkward_columns_keep_their_plain_moments(form, n):
    X = awkward(n)
    X[:, 4] *= 1e7  # a rare column that a sample nearly misses, and the largest of all
    X[2, 4] = 1e7
    columns = measure_columns(form(X), np.ones(n))
    np.testing.assert_allclose(columns.moments, [X.mean(axis=0), X.var(axis=0)], atol=1e-12)
    np.testing.assert_array_equal(columns.range, [X.min(axis=0), X.max(axis=0)])


def test_without_outliers_gamma_is_that_of_svc_and_new_rows_draw_no_warning():
    X, y = awkward(200), np.arange(200) % 2
    model = RobustSVC().fit(X, y)
    assert model._expansion.terms[0].kernel.gamma == pytest.approx(SVC().fit(X, y)._gamma)
    model.predict(awkward(5000, seed=1))


@pytest.mark.parametrize("n", [60, 2000])
def test_weights_count_as_repeats(n):
    X, weights = separated(n)[0], np.arange(n) % 4
    X[1, 0], X[4, 1] = 99999, 99999  # the second has weight zero
    weighted = measure_columns(X, weights.astype(float))
    repeated = measure_columns(X.repeat(weights, axis=0), np.ones(weights.sum()))
    assert (weighted.inflation > 1).tolist() == [True, False, False, False]
    np.testing.assert_allclose(weighted.moments, repeated.moments)
    np.testing.assert_array_equal(weighted.inlier_range, repeated.inlier_range)


def test_the_spread_is_a_percentile_of_the_deviations_that_are_neither_zero_nor_missing():
    X = awkward(501)
    X[::5] = np.nan
    medians, spreads = medians_and_spreads(X)
    np.testing.assert_array_equal(medians, np.nanquantile(X, 0.5, axis=0, method="lower"))
    deviations = abs(X - medians).T[:4]
    expected = [np.quantile(each[each > 0], 0.9, method="lower") for each in deviations]
    np.testing.assert_array_equal(spreads, [*expected, np.nan, np.nan])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_rows_whose_logarithm_was_undone_draw_a_warning(estimator):
    X, y = separated(60)
    X = pd.DataFrame(X + 8, columns=list("abcd"))
    with pytest.warns(OutlierWarning, match="60 of 60 rows lie far.*column 'a'"):
        estimator().fit(X, y).predict(2**X)


def test_far_rows_are_counted_in_any_form(form):
    X, y = separated(200)
    X[:, 3] += 1000
    model, new = RobustSVC().fit(X, y), X.copy()
    new[5, 1], new[9, 3] = -1e4, 0
    with pytest.warns(OutlierWarning, match="2 of 200 rows.*column 1, with -10000"):
        np.asarray(model.predict(form(new)))


def test_columns_outside_all_views_draw_no_warning():
    X, y = separated(60)
    X[0, 3] = 99999
    MKLClassifier(views={"signal": [0, 1]}).fit(X, y).predict(X * [1, 1, 1e6, 1])
