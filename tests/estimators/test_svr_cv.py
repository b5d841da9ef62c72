import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustkernel import MKLRegressorCV, RobustSVRCV

QUICK = {"Cs": [1, 10], "gammas": [0.1], "kernel": "rbf", "cv": 3}
VIEWS = {"first": [0, 1], "second": [2], "junk": [3, 4, 5]}


def table(n=400, seed=0):
    """Return rows, their amounts and their means. The noise grows with the second column."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 6))
    mean = 100 + 10 * np.sin(1.5 * X[:, 0]) + 5 * X[:, 2]
    return X, mean + np.exp(0.6 * X[:, 1]) * random.normal(size=n), mean


@pytest.fixture(scope="module")
def clean():
    return RobustSVRCV().fit(*table()[:2])


@pytest.fixture(scope="module")
def slipped():
    X, y, _ = table()
    y[::10] *= 10
    return RobustSVRCV().fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        RobustSVRCV(Cs=[3], gammas=[0.05], kernel="rbf", cv=2),
        MKLRegressorCV(["linear"], Cs=[3], cv=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_on_clean_amounts_the_held_out_predictions_are_kernel_ridges():
    random, folds = np.random.default_rng(0), KFold(4)
    X = random.uniform(-2, 2, (200, 2))
    y = np.sin(X[:, 0]) + random.uniform(-0.3, 0.3, 200)
    model = RobustSVRCV(Cs=[5], gammas=[0.4], kernel="rbf", cv=folds).fit(X, y)
    theirs = cross_val_predict(KernelRidge(alpha=1 / 10, kernel="rbf", gamma=0.4), X, y, cv=folds)
    assert np.abs(model.oof_decision_ - theirs).mean() < 0.01


def test_wrong_amounts_are_found_and_steer_nothing(clean, slipped):
    X, _, mean = table(1000, seed=1)
    assert slipped.score(X, mean) > clean.score(X, mean) - 0.01 > 0.95
    assert_allclose(slipped.feature_importances_, clean.feature_importances_, atol=0.05)
    assert set(clean.feature_importances_.argsort()[-2:]) == {0, 2}
    assert len(set(slipped.suspects_) ^ set(range(0, 400, 10))) <= 2
    assert len(clean.suspects_) <= 2
    low, high = slipped.wrong_share_interval_
    assert 0.09 < low <= slipped.wrong_share_ <= high < 0.15
    assert np.abs(slipped.suggested_labels_ - table()[2])[::10].mean() < 2


def test_intervals_cover_follow_the_noise_and_ignore_wrong_amounts(clean, slipped):
    X, y, _ = table(3000, seed=1)
    widths = []
    for model in (clean, slipped):
        low, high = model.predict_interval(X, 0.9).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
        widths.append(width := high - low)
        assert width[X[:, 1] > 1].mean() > 1.5 * width[X[:, 1] < -1].mean()
    assert widths[1].mean() < 1.15 * widths[0].mean()
    with pytest.raises(ValueError, match="confidence"):
        clean.predict_interval(X, 90)


def test_the_parts_sum_to_the_prediction(clean):
    X = table(20, seed=2)[0]
    assert np.ptp(clean.predict(X) - clean.explain(X).sum(axis=1)) < 0.05


def test_the_unit_and_the_origin_change_nothing(slipped):
    X, y, _ = table()
    y[::10] *= 10
    other = RobustSVRCV().fit(X, 1e6 + y / 1000)
    assert_allclose(1000 * (other.predict(X) - 1e6), slipped.predict(X), atol=0.05)
    assert_allclose(other.label_quality_, slipped.label_quality_, atol=0.02)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, mean: random.gamma(2, mean / 2),
        lambda random, mean: random.poisson(mean),
        lambda random, mean: random.gamma(4, mean / 1.6) * (random.random(len(mean)) < 0.4),
        lambda random, mean: random.binomial(6, mean / 6),
    ],
    ids=["skewed", "counts", "many zeros", "few values"],
)
def test_a_long_tail_is_neither_shrunk_away_nor_listed(draw):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (800, 2))
    y = draw(random, mean := np.exp(0.5 + X[:, 0]))
    model = RobustSVRCV(**QUICK).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.04)
    assert r2_score(mean, model.predict(X)) > 0.9
    assert len(model.suspects_) <= 0.01 * len(y)


def test_no_amount_reaches_its_own_held_out_prediction():
    X, y, _ = table(150)
    settings = {"Cs": [3], "learn_metric": True, "average": False}
    moved = y + 8 * (np.arange(150) == 5)
    first, second = (RobustSVRCV(**settings, cv=KFold(3)).fit(X, each) for each in (y, moved))
    # Only the target's scale, a quantile of all rows, is shared.
    assert first.oof_decision_[5] == pytest.approx(second.oof_decision_[5], abs=0.05)


def test_verdicts_are_evidence_and_are_never_listed():
    X, y, _ = table(300)
    given = np.where(np.arange(300) % 6 == 0, np.roll(y, 1), y)
    before = RobustSVRCV(**QUICK).fit(X, given)
    checked = np.random.default_rng(0).permutation(300)[:150]
    verdicts = np.where(np.isin(np.arange(300), checked), y, None)
    after = RobustSVRCV(**QUICK).fit(X, given, verdicts=verdicts)
    assert np.ptp(after.wrong_share_interval_) < np.ptp(before.wrong_share_interval_)
    assert after.wrong_share_ == pytest.approx(1 / 6, abs=0.04)
    assert_allclose(after.suggested_labels_[checked], y[checked])
    assert len(after.suspects_) and not np.isin(after.suspects_, checked).any()


def test_groups_stay_in_one_fold():
    random, groups = np.random.default_rng(0), np.arange(200) // 5
    X = random.normal(size=(40, 4))[groups] + 0.05 * random.normal(size=(200, 4))
    y = random.normal(size=40)[groups]
    with pytest.warns(UserWarning, match="no better than chance"):
        model = RobustSVRCV(**QUICK).fit(X, y, groups=groups)
    assert r2_score(y, model.oof_decision_) < 0.1


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, chunks=(90, 6))])
def test_sparse_and_dask_rows_give_the_dense_answers(form):
    X, y, _ = table(200)
    dense, other = (RobustSVRCV(**QUICK, rank=80).fit(each, y) for each in (X, form(X)))
    assert_allclose(
        np.asarray(other.predict_interval(form(X))), dense.predict_interval(X), atol=0.5
    )


def test_tensors_give_the_dense_answers(torch, device):
    X, y, _ = table(200)
    rows = torch.tensor(X, device=device)
    found = RobustSVRCV(**QUICK).fit(rows, y).predict_interval(rows)
    assert_allclose(
        found.cpu().numpy(), RobustSVRCV(**QUICK).fit(X, y).predict_interval(X), atol=0.1
    )


def test_views_are_weighed_scored_and_may_be_absent():
    X, y, _ = table(300)
    y[::10] *= 10
    model = MKLRegressorCV(views=VIEWS).fit(X, y)
    new, given, mean = table(1000, seed=1)
    assert model.score(new, mean) > 0.95
    assert model.view_weights_["junk"] < 0.1
    # The first view explains about 49 of a variance of 76, and the second 25.
    assert_allclose(model.view_scores_["alone"], [0.64, 0.33, 0], atol=0.12)
    new[:, 2] = np.nan
    assert r2_score(100 + 10 * np.sin(1.5 * new[:, 0]), model.predict(new)) > 0.9
    low, high = model.predict_interval(new).T
    assert np.mean((low <= given) & (given <= high)) == pytest.approx(0.9, abs=0.07)
