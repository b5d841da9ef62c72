"""The search side of RobustSVCCV. What it makes of noisy labels is in test_tuned.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from robustkernel import RobustSVC, RobustSVCCV, losses

SMALL = {"Cs": [0.3, 3], "gammas": [0.05, 0.5]}
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize(
    "scoring",
    ["accuracy", "balanced_accuracy", "roc_auc", make_scorer(fbeta_score, beta=2, pos_label="a")],
)
def test_hinge_results_equal_a_grid_search_over_libsvm(blobs, scoring):
    X, y = blobs(90, noise=0.1)
    y = np.array(["b", "a"])[y]
    common = {"cv": FOLDS, "scoring": scoring}
    ours = RobustSVCCV(**SMALL, **common, losses=["hinge"], rank=None, tol=1e-7).fit(X, y)
    theirs = GridSearchCV(SVC(tol=1e-7), {"C": SMALL["Cs"], "gamma": SMALL["gammas"]}, **common)
    tables = [
        pd.DataFrame(model.cv_results_).set_index(["param_C", "param_gamma"]).sort_index()
        for model in (ours, theirs.fit(X, y))
    ]
    np.testing.assert_allclose(*(table.filter(like="test_score") for table in tables), atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_model_is_the_weighted_average_of_single_fits(blobs, classes):
    X, y = blobs(90, classes, noise=0.15)
    exact = {"tol": 1e-6, "rank": None}
    grid = {"Cs": [0.3, 1], "gammas": [0.05, 0.1], "losses": ["squared_hinge"]}
    model = RobustSVCCV(**grid, **exact, cv=FOLDS, correct_flips=False)
    results = model.fit(X, y).cv_results_
    singles = [RobustSVC(**params, **exact) for params in results["params"]]
    full = [single.fit(X, y).decision_function(X) for single in singles]
    held = [cross_val_predict(each, X, y, cv=FOLDS, method="decision_function") for each in singles]
    weights = results["weight"]
    assert np.count_nonzero(weights) > 1 and weights.sum() == pytest.approx(1)
    expected = model._decision(np.tensordot(weights, full, 1).reshape(90, -1))
    np.testing.assert_allclose(model.decision_function(X).reshape(90, -1), expected, atol=5e-3)
    np.testing.assert_allclose(model.oof_decision_, np.tensordot(weights, held, 1), atol=5e-3)
    assert len(model._expansion.terms) <= len(grid["gammas"])


def test_without_averaging_the_model_is_the_best_setting(blobs):
    X, y = blobs(noise=0.1)
    grid = {"losses": ["hinge", losses.RCH(sigma=1.5)], "kernel": ["rbf", "linear"], **SMALL}
    model = RobustSVCCV(**grid, average=False, correct_flips=False, tol=1e-6).fit(X, y)
    table = pd.DataFrame(model.cv_results_)
    assert len(table) == 12 and table["weight"].idxmax() == table["rank_test_score"].idxmin()
    assert model.best_params_ == table["params"][table["weight"].idxmax()]
    single = RobustSVC(**model.best_params_, tol=1e-6).fit(X, y)
    expected = single.decision_function(X) + model._decision.offsets
    np.testing.assert_allclose(model.decision_function(X), expected, atol=0.01)


@pytest.mark.parametrize("rank", [None, 25])
def test_a_held_out_label_cannot_move_its_own_score(blobs, rank):
    X, y = blobs(noise=0.1)
    model = RobustSVCCV(Cs=[1], gammas=[0.2], cv=FOLDS, rank=rank, class_weight="balanced")
    before = model.fit(X, y).oof_decision_
    y[7] = 1 - y[7]
    after = model.fit(X, y).oof_decision_
    assert after[7] == pytest.approx(before[7], abs=1e-9)
    assert np.abs(after - before).max() > 0.01


@pytest.mark.filterwarnings("ignore:The model is no better than chance")
@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_keep_related_rows_from_vouching_for_each_other(cv):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 3)
    X, y = random.normal(size=(60, 5))[groups], random.integers(2, size=60)[groups]
    X += random.normal(0, 0.01, X.shape)
    sharp = {"Cs": [10], "gammas": [2], "scoring": "accuracy"}
    grouped = RobustSVCCV(**sharp, cv=cv).fit(X, y, groups=groups)
    leaky = RobustSVCCV(**sharp).fit(X, y)
    assert grouped.cv_results_["mean_test_score"] < 0.7 < leaky.cv_results_["mean_test_score"]


@pytest.mark.parametrize(
    ("cv", "unscored"),
    [(TimeSeriesSplit(3), 10), (LeaveOneOut(), 0), (RepeatedKFold(n_repeats=2, random_state=0), 0)],
)
def test_any_splitter_works_and_rows_never_held_out_are_no_suspects(blobs, cv, unscored):
    X, y = blobs(40)
    y[0] = 1
    model = RobustSVCCV(**SMALL, cv=cv).fit(X, y)
    assert np.flatnonzero(np.isnan(model.oof_decision_)).tolist() == list(range(unscored))
    assert np.all(model.suspects_ >= unscored) and model.score(X, y) > 0.8


def test_a_scorer_may_use_probabilities_features_or_no_weights(blobs):
    X, y = blobs(noise=0.1)
    logs = RobustSVCCV(**SMALL, scoring="neg_log_loss").fit(X, y).cv_results_["mean_test_score"]
    assert np.all((logs > np.log(0.5)) & (logs < -0.2))

    def first_feature(estimator, X, y):
        return X[:, 0].sum()

    with pytest.warns(UserWarning, match="sample_weight"):
        model = RobustSVCCV(**SMALL, scoring=first_feature).fit(X, y, 1.0 + y)
    np.testing.assert_allclose(model.cv_results_["mean_test_score"], X[:, 0].sum() / 5)


def test_precomputed_and_sparse_input_give_the_same_model(blobs):
    X, y = blobs(noise=0.15)
    K, settings = rbf_kernel(X, gamma=0.2), {"Cs": [0.3, 3], "gammas": [0.2]}
    dense = RobustSVCCV(**settings).fit(X, y)
    for kernel, rows in [("precomputed", K), ("rbf", sparse.csr_array(X))]:
        other = RobustSVCCV(**settings, kernel=kernel).fit(rows, y)
        np.testing.assert_allclose(other.predict_proba(rows), dense.predict_proba(X), atol=1e-4)
        np.testing.assert_array_equal(other.suspects_, dense.suspects_)
    assert cross_val_score(RobustSVCCV(kernel="precomputed"), K, y, cv=2).min() > 0.7


def test_it_works_in_a_pipeline_and_survives_pickling(blobs):
    X, y = blobs()
    pipeline = clone(make_pipeline(StandardScaler(), RobustSVCCV(**SMALL))).fit(X, y)
    restored = pickle.loads(pickle.dumps(pipeline))
    np.testing.assert_array_equal(restored.predict_proba(X), pipeline.predict_proba(X))


def test_out_of_time_it_still_gives_a_whole_model(blobs):
    X, y = blobs()
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = RobustSVCCV(max_time=0).fit(X, y)
    assert model.score(X, y) > 0.8 and np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["accuracy", "f1"]}, "one score"),
        ({"scoring": "f1"}, "multiclass"),
        ({"average": "no"}, "average"),
        ({"cv": [(np.arange(30), [])]}, "held out"),
    ],
)
def test_bad_parameters_are_named(blobs, params, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        RobustSVCCV(**SMALL, **params).fit(*blobs(30, 3))


@pytest.mark.parametrize("cv", [2, 5, [(range(300, 2000), range(300))]], ids=["2", "5", "one"])
@pytest.mark.parametrize("Cs", [[10, 30], [100, 1000]], ids=str)
def test_classes_of_one_row_do_not_take_over_a_low_rank_model(blobs, cv, Cs):
    (X, y), (new, truth) = blobs(2000), blobs(500, seed=1)
    y[:8] = 2 + np.arange(8)
    model = RobustSVCCV(Cs=Cs, gammas=[0.02, 0.2], cv=cv).fit(X, y)
    assert model.score(new, truth) > SVC().fit(X, y).score(new, truth) - 0.02
