"""Rows that lack views, and the evidence for each view."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel

import robustkernel
from robustkernel import MKLClassifier, MKLClassifierCV

VIEWS = {"strong": [0, 1], "fair": [2, 3], "good": [4, 5], "junk": [6, 7]}
SHIFTS = np.array([2.0, 2.0, 0.5, 0.5, 1.0, 1.0, 0.0, 0.0])
QUICK = {"views": VIEWS, "ps": [1], "Cs": [1], "cv": 3, "learn_metric": False}
KERNELS = ["linear", "rbf"]


def draw(n, seed):
    """Gaussian classes at -SHIFTS and +SHIFTS, whose log odds are 2 * X @ SHIFTS."""
    y = np.arange(n) % 2
    return np.random.default_rng(seed).normal(size=(n, 8)) + np.outer(2 * y - 1, SHIFTS), y


def without(X, *views, rows=slice(None)):
    X = X.copy()
    for view in views:
        X[rows, VIEWS[view][0] : VIEWS[view][-1] + 1] = np.nan
    return X


def patchy(X):
    for start, view in enumerate(["strong", "fair", "good"]):
        X = without(X, view, rows=slice(start, None, 3))
    return X


def stack_of(A, B):
    def kernel(columns):
        K = rbf_kernel(np.nan_to_num(A[:, columns]), np.nan_to_num(B[:, columns]), gamma=0.1)
        return K + 0 * A[:, columns[:1]] + 0 * B[:, columns[0]]

    return np.stack([kernel(columns) for columns in VIEWS.values()], axis=-1)


X, Y = draw(150, 0)
NEW, NEW_Y = draw(1000, 1)


@pytest.fixture(scope="module")
def tuned():
    return MKLClassifierCV(KERNELS, **QUICK).fit(X, Y)


@pytest.fixture(scope="module")
def incomplete():
    return MKLClassifierCV(KERNELS, **QUICK).fit(patchy(X), Y)


@pytest.mark.parametrize("absent", [["strong"], ["strong", "good"], ["strong", "fair", "junk"]])
def test_a_row_gets_the_bayes_answer_for_the_views_that_it_has(tuned, absent):
    rows = without(NEW, *absent)
    truth = expit(2 * np.nan_to_num(rows) @ SHIFTS)
    assert tuned.view_weights_["strong"] > 0.7
    assert tuned.score(rows, NEW_Y) > np.mean((truth > 0.5) == NEW_Y) - 0.02
    assert np.abs(tuned.predict_proba(rows)[:, 1] - truth).mean() < 0.06


def test_views_that_only_help_together_are_used_together():
    rng = np.random.default_rng(0)
    y, batch = np.arange(400) % 2, 5 * rng.normal(size=400)
    rows = np.column_stack([9 * y, 3 * y + batch, batch]) + 0.5 * rng.normal(size=(400, 3))
    model = MKLClassifier(["linear"], views={"a": [0], "b": [1], "c": [2]})
    model.fit(rows[:100], y[:100])
    rows[:, 0] = np.nan
    assert model.score(rows[100:], y[100:]) > 0.93


def test_a_prediction_does_not_depend_on_the_other_rows(tuned):
    rows = patchy(NEW[:6])
    rows[0] = NEW[0]
    alone = [tuned.decision_function(row[None])[0] for row in rows]
    np.testing.assert_allclose(tuned.decision_function(rows), alone, atol=1e-6)
    assert alone[0] == pytest.approx(tuned.decision_function(NEW[:1])[0])


def test_a_row_with_no_view_gets_the_class_shares_and_cannot_be_fitted():
    model = MKLClassifierCV(["rbf"], **QUICK).fit(X[:60], Y[:60], sample_weight=1 + Y[:60])
    with pytest.warns(UserWarning, match="1 of 1 rows have no view"):
        np.testing.assert_allclose(model.predict_proba(np.full((1, 8), np.nan)), [[1 / 3, 2 / 3]])
    with pytest.raises(ValueError, match="every view of 1 of its rows, first in row 4"):
        model.fit(without(X, *VIEWS, rows=4), Y)


def test_a_gap_within_a_view_is_still_refused(tuned):
    rows = without(NEW[:3], "strong")
    rows[2, 3] = np.nan
    with pytest.raises(ValueError, match=r"column 3 of view 'fair', contains NaN .* row 2"):
        tuned.predict(rows)


def test_a_frame_may_leave_out_whole_views():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = MKLClassifier(["rbf"], views=VIEWS).fit(frame, Y)
    blank = model.decision_function(frame.assign(a=np.nan, b=np.nan))
    np.testing.assert_array_equal(model.decision_function(frame.drop(columns=["a", "b"])), blank)
    with pytest.raises(ValueError, match="missing"):
        model.predict(frame.drop(columns="a"))


@pytest.mark.parametrize("rank", [None, 60])
def test_kernels_are_definite_and_normalised_over_the_rows_that_have_them(rank):
    rows = patchy(X)
    model = MKLClassifier(["rbf"], views=VIEWS, p=np.inf, C=1, rank=rank).fit(rows, Y)
    expected = np.zeros((len(X), len(X)))
    for columns in VIEWS.values():
        has = ~np.isnan(rows[:, columns[0]])
        own = rows[has][:, columns]
        K = rbf_kernel((own - own.mean(axis=0)) / own.std(axis=0), gamma=0.5)
        expected[np.ix_(has, has)] += K / (1 - K.mean()) / 4
    np.testing.assert_allclose(model.combined_kernel(rows), expected, atol=2e-3)
    assert model.score(NEW, NEW_Y) > 0.97


@pytest.mark.parametrize("rank", [None, 40])
def test_a_stack_lacks_a_view_as_a_row_and_column_of_nan(rank):
    rows, new = patchy(X), without(NEW[:300], "strong")
    model = MKLClassifier("precomputed", rank=rank).fit(stack_of(rows, rows), Y)
    assert model.score(stack_of(new, rows), NEW_Y[:300]) > 0.89
    # Values against training rows that lacked a view are not used.
    scores = model.decision_function(stack_of(NEW[:9], rows))
    np.testing.assert_array_equal(model.decision_function(stack_of(NEW[:9], X)), scores)
    half = stack_of(rows, rows)
    half[0, 1, 0] = 0.5
    with pytest.raises(ValueError, match=r"kernel_0.*NaN"):
        model.fit(half, Y)


@pytest.mark.parametrize("library", ["sparse", "torch", "dask.array"])
def test_other_arrays_give_the_same_model(library):
    convert = sparse.csr_array if library == "sparse" else pytest.importorskip(library).asarray
    model = MKLClassifier(["rbf"], views=VIEWS, rank=20, C=1, p=np.inf, standardize=False)
    expected = model.fit(patchy(X), Y).decision_function(patchy(NEW[:30]))
    scores = model.fit(convert(patchy(X)), Y).decision_function(convert(patchy(NEW[:30])))
    np.testing.assert_allclose(np.asarray(scores), expected, atol=0.02)


def test_absence_that_predicts_the_label_is_reported():
    with pytest.warns(UserWarning, match="'fair' predicts its label: .* 53% of one class and 0%"):
        MKLClassifier(["rbf"], views=VIEWS).fit(without(X, "fair", rows=slice(0, 80, 2)), Y)


def test_view_scores_are_near_the_true_areas(tuned, incomplete):
    scores = pd.DataFrame(tuned.view_scores_).set_index("view")
    true = pd.Series({"strong": 1.0, "fair": 0.841, "good": 0.977, "junk": 0.5})
    assert ((scores["alone"] - true).abs() <= 2.5 * scores["alone_se"] + 0.002).all()
    assert scores["drop"].idxmax() == scores["without"].idxmin() == "strong"
    assert incomplete.view_scores_["rows"].tolist() == [100, 100, 100, 150]
    np.testing.assert_array_equal(np.isnan(incomplete.view_quality_), np.isnan(patchy(X))[:, ::2])


def test_quality_tells_a_swapped_view_from_a_wrong_label():
    rows, labels = X.copy(), Y.copy()
    rows[:6, :2] = rows[[1, 0, 3, 2, 5, 4], :2]
    labels[6:10] = 1 - labels[6:10]
    quality = MKLClassifierCV(KERNELS, **QUICK).fit(rows, labels).view_quality_
    assert np.median(quality[:6, 0]) < 0.2
    assert np.median(quality[:6, 1:]) > 0.9
    assert np.median(quality[6:10, 0]) > 0.8
    assert np.mean(quality[10:, 0] < 0.5) < 0.02


def test_rows_beyond_the_sample_are_judged_too():
    rows, labels = draw(700, 2)
    rows[-20:, :2] *= -1
    model = MKLClassifierCV(["linear"], **QUICK, rank=8, max_memory="1MB").fit(rows, labels)
    assert np.mean(model.view_quality_[-20:, 0] < 0.5) >= 0.75
    assert np.mean(model.view_quality_[:-20, 0] < 0.5) < 0.02


def test_parts_follow_the_model_that_a_row_is_given(incomplete):
    for rows in NEW[:20], without(NEW[:20], "strong"):
        parts = incomplete.explain(rows)
        assert np.ptp(incomplete.decision_function(rows) - parts.sum(axis=1)) < 1e-6
    assert not parts[:, :2].any()


def test_a_model_file_keeps_all_of_it(incomplete, tmp_path):
    robustkernel.save(incomplete, tmp_path / "model.rk")
    loaded, rows = robustkernel.load(tmp_path / "model.rk"), patchy(NEW[:9])
    np.testing.assert_array_equal(loaded.predict_proba(rows), incomplete.predict_proba(rows))
    np.testing.assert_array_equal(loaded.view_quality_, incomplete.view_quality_)
    assert pd.DataFrame(loaded.view_scores_).equals(pd.DataFrame(incomplete.view_scores_))


def test_a_metric_is_learned_on_the_rows_that_have_its_view():
    model = MKLClassifierCV(["laplacian"], **QUICK | {"learn_metric": True}).fit(patchy(X), Y)
    assert model.score(NEW, NEW_Y) > 0.97
    assert model.feature_importances_[:2].sum() > 0.4


def test_models_of_single_views_join_a_default_search_only_where_they_predict():
    def with_and_without(X, y, new):
        settings = {"views": {"a": [0, 1], "b": [2, 3]}, "cv": 3, "learn_metric": False}
        models = (MKLClassifierCV("rbf", losses=given, **settings) for given in (None, ["rch"]))
        return np.array([model.fit(X, y).predict_proba(new)[:, 1] for model in models])

    weak = NEW[:, 2:6]
    errors = np.abs(with_and_without(X[:, 2:6], Y, weak) - expit(2 * weak @ SHIFTS[2:6]))
    assert errors[0].mean() < errors[1].mean()
    board = np.random.default_rng(0).uniform(0, 4, (400, 4))
    colours = board[:, :2].astype(int).sum(axis=1) % 2
    np.testing.assert_array_equal(*with_and_without(board, colours, board))


def test_views_that_tell_classes_apart_only_together_do_so_without_the_others():
    random = np.random.default_rng(0)
    y, shared = random.integers(2, size=2000), random.normal(0, 4, (2000, 2))
    # The first two views have the class in their difference, and the last two each by itself.
    X = np.c_[shared + 2 * y[:, None], shared, np.outer(y, [3, 3, 3, 3])]
    X += random.normal(0, 0.5, X.shape)
    whole = MKLClassifier(views=VIEWS).fit(X[:300], y[:300])
    refitted = MKLClassifier(views={"a": [0, 1], "b": [2, 3]}).fit(X[:300], y[:300])
    score = whole.score(without(X[300:], "good", "junk"), y[300:])
    assert score > refitted.score(X[300:], y[300:]) - 0.02 > 0.9
