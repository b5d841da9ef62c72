import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkernel import MKLClassifier, MKLClassifierCV, criteria, datasets, load, save
from robustkernel._kernels.functions import KernelFunction
from robustkernel._search import trials
from robustkernel._solvers import plan
from robustkernel._solvers.factors.exact import ExactFactor
from robustkernel._solvers.factors.low_rank import LowRankFactor

FOLDS = KFold(3, shuffle=True, random_state=0)
PLAIN = {"cv": FOLDS, "tol": 1e-7, "losses": ["hinge"], "correct_flips": False}


def uncalibrated(model, X):
    matrix, offsets, _ = model._decision
    scores = model.decision_function(X)
    return ((scores.reshape(len(X), -1) - offsets) @ np.linalg.inv(matrix)).reshape(scores.shape)


def multiview(n=90, classes=2, noise=0.0, junk=1, seed=0):
    data = datasets.make_multiview(
        n, n_junk=junk, n_features=4, n_classes=classes, random_state=seed
    )
    return data.X, datasets.flip_labels(data.y, noise)[0], data.views


def stack_of(X, views):
    return np.stack([rbf_kernel(X[:, columns]) for columns in views.values()], axis=-1)


def one_vs_rest(K, y, K_new, C):
    """Return LIBSVM's scores, from a matrix for all classes or from one for each."""
    targets = np.unique(y) if y.max() > 1 else [1]
    K, K_new = (np.broadcast_to(each.T, (len(targets), *each.shape[1::-1])) for each in (K, K_new))
    scores = [
        SVC(C=C, kernel="precomputed", tol=1e-8).fit(A.T, y == k).decision_function(B.T)
        for k, A, B in zip(targets, K, K_new, strict=True)
    ]
    return np.squeeze(np.transpose(scores))


# One check sets class weights 10**7 apart and lowers max_iter.
@pytest.mark.filterwarnings("ignore:.*max_iter=1000 :sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([MKLClassifierCV(["linear", "rbf"], Cs=[0.3, 3], cv=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("classes", "shared"), [(2, True), (3, True), (3, False)])
def test_it_equals_a_loop_over_folds_with_libsvm(classes, shared):
    X, y, views = multiview(90, classes, 0.05, junk=0)
    stack, single = stack_of(X, views), MKLClassifier("precomputed", shared=shared, tol=1e-7)
    model = MKLClassifierCV("precomputed", shared=shared, ps=[1], Cs=[2], **PLAIN).fit(stack, y)
    weights = []
    for train, test in FOLDS.split(X):
        seen, new = stack[np.ix_(train, train)], stack[np.ix_(test, train)]
        kernel = single.fit(seen, y[train]).combined_kernel
        expected = one_vs_rest(kernel(seen), y[train], kernel(new), 2)
        np.testing.assert_allclose(model.oof_decision_[test], expected, atol=5e-3)
        weights.append(list(single.view_weights_.values()))
    spreads = list(model.view_weights_std_.values())
    np.testing.assert_allclose(spreads, np.std(weights, axis=0), atol=1e-4)
    K = single.fit(stack, y).combined_kernel(stack)
    np.testing.assert_allclose(model.kernel_weights_, single.kernel_weights_, atol=1e-4)
    np.testing.assert_allclose(uncalibrated(model, stack), one_vs_rest(K, y, K, 2), atol=5e-3)
    assert (model.C_, model.best_params_) == (2, {"p": 1, "C": 2, "loss": "hinge"})
    assert model.gap_ <= 1e-7


@pytest.mark.parametrize("shared", [True, False])
def test_the_model_and_its_weights_are_the_average_of_its_settings(shared):
    X, y, views = multiview(classes=3, noise=0.1, junk=0)
    common = {"views": views, "shared": shared, **PLAIN, "tol": 1e-5}
    model = MKLClassifierCV(ps=[1, 2, np.inf], Cs=[0.5], **common).fit(X, y)
    weights = model.cv_results_["weight"]
    assert np.count_nonzero(weights) > 1
    singles = [MKLClassifierCV(ps=[p], Cs=[0.5], **common).fit(X, y) for p in (1, 2, np.inf)]
    for read in (
        lambda each: uncalibrated(each, X + 0.1),
        lambda each: each.oof_decision_,
        lambda each: each.kernel_weights_,
    ):
        expected = np.tensordot(weights, [read(each) for each in singles], 1)
        np.testing.assert_allclose(read(model), expected, atol=1e-5)


def test_an_averaged_model_evaluates_each_kernel_once(monkeypatch):
    X, y, views = multiview(noise=0.1, junk=0)
    model = MKLClassifierCV(views=views, ps=[1, 2, np.inf], Cs=[0.1, 0.3]).fit(X, y)
    assert len(set(model.cv_results_["param_p"][model.cv_results_["weight"] > 0])) > 1
    calls, evaluate = [], KernelFunction.__call__
    monkeypatch.setattr(KernelFunction, "__call__", lambda *a: calls.append(a[0]) or evaluate(*a))
    model.predict(X)
    assert len(calls) == len(set(calls)) == np.count_nonzero(model.kernel_weights_)


@pytest.mark.parametrize("rank", [None, 20])
def test_a_held_out_label_does_not_move_its_score(rank):
    X, y, views = multiview(noise=0.1)
    settings = {"ps": [1], "Cs": [1], "cv": FOLDS, "rank": rank, "class_weight": "balanced"}
    model, test = MKLClassifierCV(views=views, **settings), next(FOLDS.split(X))[1]
    before = model.fit(X, y).oof_decision_
    y[test[:10]] ^= 1
    after = model.fit(X, y).oof_decision_
    np.testing.assert_allclose(after[test], before[test], atol=1e-6)
    assert np.abs(after - before).max() > 0.05


def test_it_sees_through_junk_views_and_flips():
    X, y, views = multiview(300, junk=6)
    noisy, flipped = datasets.flip_labels(y, 0.2)
    model = MKLClassifierCV(views=views).fit(X, np.array(["no", "yes"])[noisy])
    X_new, y_new, _ = multiview(1000, junk=6, seed=1)
    assert model.score(X_new, np.array(["no", "yes"])[y_new]) > 0.92
    assert model.view_weights_["signal0"] + model.view_weights_["signal1"] > 0.85
    assert np.isin(model.suspects_, flipped).mean() > 0.75
    assert set(model.cv_results_["param_p"]) == {1, np.inf}
    probabilities = model.predict_proba(X_new)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(X_new)).all()


def test_a_view_that_matters_only_beside_another_is_kept():
    signal, nuisance, junk = np.random.default_rng(0).normal(size=(3, 200))
    X = np.column_stack([signal + nuisance, nuisance, junk])
    views = {"mixed": [0], "nuisance": [1], "junk": [2]}
    model = MKLClassifierCV(["linear"], views=views, ps=[1], cv=2).fit(X, signal > 0)
    assert model.view_weights_["nuisance"] > 0.2 and model.score(X, signal > 0) > 0.95


@pytest.mark.parametrize("name", [getattr(criteria, each).name for each in criteria.__all__])
def test_every_criterion_is_searched_beside_the_mean_kernel(name):
    X, y, views = multiview(60)
    model = MKLClassifierCV(["rbf"], views=views, criterion=name, Cs=[0.3, 3], cv=2).fit(X, y)
    assert model.score(*multiview(300, seed=1)[:2]) > 0.88
    mean = model.set_params(ps=[np.inf]).fit(X, y)
    np.testing.assert_allclose(mean.kernel_weights_, 1 / 3)
    assert mean.gap_ == 0 and not any(mean.view_weights_std_.values())


def test_rare_classes_constant_views_and_rows_never_held_out():
    X, y, views = multiview(60)
    y[-1], X[:, views["junk0"]] = 2, 7.0
    with pytest.warns(UserWarning, match="constant.*view 'junk0'"):
        model = MKLClassifierCV(views=views, cv=TimeSeriesSplit(3), Cs=[1]).fit(X, y)
    assert model.view_weights_["junk0"] == 0 and list(model.classes_) == [0, 1, 2]
    assert np.isnan(model.oof_decision_[:15]).all() and np.isfinite(model.oof_decision_[15:]).all()


def test_a_fold_with_one_class_falls_back_on_the_mean_kernel():
    X, y, views = multiview(40)
    order = np.argsort(y)
    model = MKLClassifierCV(views=views, cv=TimeSeriesSplit(3), Cs=[1]).fit(X[order], y[order])
    assert (model.oof_decision_[10:20] < 0).all() and model.score(X, y) > 0.8


def test_frames_sparse_rows_groups_and_stacks_in_scikit_learn():
    X, y, views = multiview()
    small = {"Cs": [1], "cv": 3, "standardize": False}
    frame = pd.DataFrame(X, columns=[f"{view}_{j}" for view in views for j in range(4)])
    groups = np.arange(len(y)) // 5
    named = MKLClassifierCV(views={view: f"{view}_*" for view in views}, **small)
    scores = named.fit(frame, y, groups=groups).decision_function(frame)
    thin = MKLClassifierCV(views=views, **small).fit(sparse.csr_array(X), y, groups=groups)
    np.testing.assert_allclose(thin.decision_function(sparse.csr_array(X)), scores, atol=1e-4)
    stacked = MKLClassifierCV("precomputed", scoring="roc_auc", **small)
    assert cross_val_score(stacked, stack_of(X, views), y, cv=2).mean() > 0.85


def test_a_saved_model_predicts_the_same(tmp_path):
    X, y, views = multiview(classes=3)
    model = MKLClassifierCV(views=views, ps=[np.inf, 1], Cs=[1], cv=2).fit(X, y)
    save(model, tmp_path / "model.rk")
    loaded = load(tmp_path / "model.rk")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.cv_results_["params"] == model.cv_results_["params"]
    assert loaded.view_weights_std_ == model.view_weights_std_


def test_large_data_is_screened_on_a_sample_and_every_row_is_scored():
    X, y, views = multiview(11_000)
    noisy, flipped = datasets.flip_labels(y, 0.15)
    model = MKLClassifierCV(["rbf"], views=views, ps=[1], Cs=[0.3, 1], rank=50, cv=3).fit(X, noisy)
    single = MKLClassifier(["rbf"], views=views, rank=50).fit(X, noisy)
    np.testing.assert_allclose(model.kernel_weights_, single.kernel_weights_, atol=1e-6)
    assert np.mean((model.oof_decision_ > 0) == y) > 0.94 and model.rank_ == 50
    assert np.isin(flipped, model.suspects_).mean() > 0.8


def test_max_time_keeps_a_model():
    X, y, views = multiview()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = MKLClassifierCV(views=views, max_time=1e-6).fit(X, y)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ps": [0.5]}, "ps must be"),
        ({"ps": []}, "ps is empty"),
        ({"Cs": [0]}, "Cs must be"),
        ({"losses": ["huber"]}, "huber"),
        ({"criterion": "ball", "rank": 10}, r"Ball\(\) has no low-rank form.*'trace'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MKLClassifierCV(**settings).fit(*multiview()[:2])


@pytest.mark.parametrize(("Cs", "exact"), [([1, 10], False), ([10], True)])
def test_the_model_is_of_the_kind_that_was_scored(blobs, monkeypatch, Cs, exact):
    kinds, solve = set(), trials.solve_at
    monkeypatch.setitem(plan._EXACT_ROWS, "search", 100)
    monkeypatch.setattr(trials, "solve_at", lambda *args: kinds.add(type(args[0])) or solve(*args))
    MKLClassifierCV(["rbf"], Cs=Cs, cv=2, average=False).fit(*blobs(300))
    assert kinds == {ExactFactor if exact else LowRankFactor}
