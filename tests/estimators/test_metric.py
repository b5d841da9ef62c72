import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit

from robustkernel import MKLClassifierCV, RobustSVC, RobustSVCCV, load, save
from robustkernel._search.metric import _sample


def planted(n, junk, seed=0):
    """Five columns decide the class, two of them only together."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5 + junk))
    score = 2 * X[:, 0] * X[:, 1] + 1.5 * X[:, 2] + X[:, 3] - X[:, 4]
    return X, (score + 0.7 * rng.normal(size=n) > 0) * 1


def share(model):
    return model.cv_results_["weight"] @ model.cv_results_["learned_metric"]


def quick(cls=RobustSVCCV, **params):
    return cls(**{"learn_metric": True, "cv": 2, "Cs": [1], "correct_flips": False} | params)


@pytest.fixture(scope="module")
def small():
    X, y = planted(120, 3)
    return X, y, quick().fit(X, y)


def test_junk_columns_cost_little_and_rank_last():
    (X, y), (X_test, y_test) = planted(1000, 45), planted(3000, 45, seed=1)
    model, clean = (quick(learn_metric="auto").fit(rows, y) for rows in (X, X[:, :5]))
    assert model.score(X_test, y_test) > clean.score(X_test[:, :5], y_test) - 0.025
    assert share(model) > 0.9
    assert set(model.feature_importances_.argsort()[-5:]) == set(range(5))
    RobustSVC(**model.best_params_).fit(X[:50], y[:50])


@pytest.mark.filterwarnings("ignore:.*chance")
def test_a_metric_learned_on_noise_leaves_the_held_out_scores_at_chance():
    X, y = np.random.default_rng(0).normal(size=(120, 1000)), np.arange(120) % 2
    model = quick().fit(X, y)
    assert abs(roc_auc_score(y, model.oof_decision_) - 0.5) < 0.15


@pytest.mark.filterwarnings("ignore:.*chance")
@pytest.mark.parametrize("cls", [RobustSVCCV, MKLClassifierCV])
def test_held_out_labels_do_not_reach_their_own_scores(cls):
    (X, y), split = planted(120, 3), [(np.arange(80), np.arange(80, 120))]
    params = {"cv": split} | ({"ps": [1]} if cls is MKLClassifierCV else {})
    changed = np.r_[y[:80], y[80:][::-1]]
    first, second = (quick(cls, **params).fit(X, labels) for labels in (y, changed))
    np.testing.assert_allclose(first.oof_decision_[80:], second.oof_decision_[80:], atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "params", "tried"),
    [
        ((200, 0), {}, True),
        ((199, 0), {}, False),
        ((200, 0), {"gammas": [0.2]}, False),
        ((200, 0), {"kernel": "rbf"}, False),
        ((200, 0), {"learn_metric": False}, False),
    ],
)
def test_auto_adds_a_candidate_unless_rows_are_few_or_the_kernel_is_given(shape, params, tried):
    model = quick(**{"learn_metric": "auto"} | params).fit(*planted(*shape))
    assert set(model.cv_results_["learned_metric"]) == {False, tried}


def test_given_losses_and_Cs_hold_for_the_metric_too(small):
    results = quick(losses=["hinge"], Cs=[0.7]).fit(*small[:2]).cv_results_
    assert (set(results["param_loss"]), set(results["param_C"])) == ({"hinge"}, {0.7})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (quick(learn_metric="yes"), '"auto", True or False'),
        (quick(gammas=[1]), "Leave kernel and gammas"),
        (quick(MKLClassifierCV, kernels="rbf"), 'Add "laplacian"'),
    ],
)
def test_a_metric_that_cannot_be_learned_is_refused(model, message, small):
    with pytest.raises(ValueError, match=message):
        model.fit(*small[:2])


def test_each_view_gets_its_own_metric():
    (X, y), (X_test, y_test) = planted(300, 25), planted(1000, 25, seed=1)
    views = {"a": [0, 1, 2, *range(5, 17)], "b": [3, 4, *range(17, 28)], "narrow": [28]}
    plain, model = (
        quick(MKLClassifierCV, views=views, learn_metric=mode).fit(X, y) for mode in (False, "auto")
    )
    assert model.score(X_test, y_test) > plain.score(X_test, y_test) + 0.03
    assert sum(model.view_weights_.values()) == pytest.approx(1)
    assert set(model.feature_importances_.argsort()[-5:]) == set(range(5))
    assert model.feature_importances_[29] == 0


@pytest.mark.filterwarnings("ignore:.*copies")
def test_a_weight_is_a_repeated_row(small):
    (X, y, _), counts = small, np.arange(120) % 3
    rows = np.arange(120).repeat(counts)

    def split(rows):
        return PredefinedSplit(rows % 2)

    weighted = quick(cv=split(np.arange(120))).fit(X, y, counts)
    repeated = quick(cv=split(rows)).fit(X[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)
    for name in ("feature_importances_", "feature_importances_std_"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-5)


def test_units_and_constant_columns_do_not_matter(small):
    X, y, model = small
    other = np.c_[X * np.logspace(-3, 4, 8), np.full(120, 7.0)]
    refit = quick().fit(other, y)
    np.testing.assert_allclose(refit.predict_proba(other), model.predict_proba(X), atol=0.01)
    assert refit.feature_importances_[-1] == 0


def assert_same(small, rows, fetch):
    X, y, model = small
    other = quick().fit(rows, y)
    np.testing.assert_allclose(fetch(other.explain(rows)), model.explain(X), atol=1e-3)
    np.testing.assert_allclose(other.feature_importances_, model.feature_importances_, atol=1e-3)


def test_sparse_rows_give_the_same_model(small):
    assert_same(small, sparse.csr_array(small[0]), np.asarray)


def test_tensors_give_the_same_model(small, torch, device):
    assert_same(small, torch.asarray(small[0], device=device), lambda parts: parts.cpu().numpy())


def test_dask_arrays_give_the_same_model(small):
    rows = pytest.importorskip("dask.array").from_array(small[0], chunks=(50, 5))
    assert_same(small, rows, lambda parts: parts.compute())


def test_a_model_file_keeps_the_metric_and_what_it_explains(small, tmp_path):
    X, _, model = small
    save(model, tmp_path / "model.rk")
    loaded = load(tmp_path / "model.rk")
    assert loaded.learn_metric is True
    np.testing.assert_array_equal(loaded.explain(X), model.explain(X))
    np.testing.assert_array_equal(loaded.feature_importances_std_, model.feature_importances_std_)


def test_a_sample_keeps_a_rare_class_and_no_row_without_weight():
    codes, weights = (np.arange(10_000) < 30) * 1, np.arange(10_000) % 3
    rows = _sample(codes, weights, 100, seed=0)
    assert (len(set(rows)), codes[rows].sum(), weights[rows].min()) == (100, 20, 1)
