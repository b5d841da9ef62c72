"""Both CV classes at default settings, on the ordinary data that misleads a classifier."""

import warnings

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score

from robustkernel import MKLClassifierCV, RobustSVCCV, datasets

both = pytest.mark.parametrize("estimator", [RobustSVCCV, MKLClassifierCV])
CHANCE = "no better than chance"


def fit_and_listen(model, *data, **more):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(*data, **more)
    return model, [str(each.message) for each in caught]


def shifted_classes(sizes, n_rows, seed=0, shift=1.5):
    """Return training and test rows of which logistic regression is the true model."""
    random = np.random.default_rng(seed)
    y = random.choice(len(sizes), n_rows + 10_000, p=np.divide(sizes, sum(sizes)))
    X = random.normal(size=(len(y), 6)) + shift * np.eye(len(sizes), 6, -1)[y]
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


@pytest.mark.filterwarnings("ignore:.*never predicted")
@both
@pytest.mark.parametrize(
    ("sizes", "n_rows"), [((5, 1), 400), ((20, 1), 2100), ((200, 1), 6000), ((50, 50, 1), 2100)]
)
def test_a_rare_class_gets_its_share_of_the_probability(estimator, sizes, n_rows):
    X, y, X_test, y_test = shifted_classes(sizes, n_rows)
    slow = n_rows > (400 if estimator is MKLClassifierCV else 2100)  # with a metric in every fold
    model = estimator(learn_metric=False) if slow else estimator()
    ours = model.fit(X, y).predict_proba(X_test)
    theirs = LogisticRegression().fit(X, y).predict_proba(X_test)
    assert ours[:, -1].mean() == pytest.approx(np.mean(y == y.max()), rel=0.25)
    assert log_loss(y_test, ours) < 1.1 * log_loss(y_test, theirs)


def test_a_rare_class_is_recalled_as_by_logistic_regression():
    X, y, X_test, y_test = shifted_classes((20, 1), 2100, shift=2)
    models = (model.fit(X, y) for model in (RobustSVCCV(kernel="rbf"), LogisticRegression()))
    ours, theirs = (recall_score(y_test, model.predict(X_test)) for model in models)
    assert ours > 0.7 * theirs > 0.15


def test_a_class_that_is_never_predicted_is_named():
    X, y, *_ = shifted_classes((30, 1), 2100, shift=0.8)
    names = np.array(["sound", "faulty"])[y]
    (message,) = fit_and_listen(RobustSVCCV(), X, names)[1]
    assert message.startswith("Class 'faulty' is never predicted")
    assert not fit_and_listen(RobustSVCCV(kernel="rbf", class_weight="balanced"), X, names)[1]


@both
@pytest.mark.parametrize("sizes", [(1, 1), (9, 1), (3, 2, 1)])
def test_without_signal_it_says_so_and_claims_nothing(estimator, sizes):
    X, y, X_test, _ = shifted_classes(sizes, 200, shift=0)
    model, (message,) = fit_and_listen(estimator(), X, y)
    assert CHANCE in message and not len(model.suspects_)
    assert model.flip_rates_.diagonal().min() > 0.99 and model.label_quality_.min() > 0.9
    gaps = abs(model.predict_proba(X_test[:500]) - np.bincount(y) / 200)
    assert gaps.mean() < 0.04 and gaps.max() < 0.15


@pytest.mark.parametrize("related", ["not", "as copies", "by weight", "as groups"])
def test_shuffled_labels_seldom_pass_for_signal(related):
    model, passed = RobustSVCCV(Cs=[0.1, 3], gammas=[0.03, 0.5]), 0
    rows = np.repeat(np.arange(40), 4 if related.startswith("as") else 1)
    more = {"by weight": {"sample_weight": 9.0}, "as groups": {"groups": rows}}.get(related, {})
    for seed in range(40):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(40, 4))[rows], (np.arange(40) % 2)[rows]
        X += random.normal(0, 0.1, X.shape) * (related == "as groups")
        passed += not any(CHANCE in each for each in fit_and_listen(model, X, y, **more)[1])
    assert passed <= 2


def test_a_few_large_groups_do_not_hide_a_signal():
    X, y, *_ = shifted_classes((1, 1), 200)
    assert not fit_and_listen(RobustSVCCV(Cs=[1], gammas=[0.1]), X, y, groups=np.arange(200) % 3)[1]


def excess_log_loss(model, seed, n_train, n_columns, slope):
    """Fit clean labels that are logistic in one column, and compare with that true model."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_train + 5000, n_columns))
    chance = expit(slope * X[:, 0])
    y = random.random(len(X)) < chance
    ours = model.fit(X[:n_train], y[:n_train]).predict_proba(X[n_train:])
    return log_loss(y[n_train:], ours) - log_loss(y[n_train:], chance[n_train:])


@both
def test_overlap_is_not_noise(estimator):
    model = estimator()
    assert excess_log_loss(model, seed=0, n_train=3000, n_columns=5, slope=0.46) < 0.03
    assert model.wrong_share_interval_[0] == 0 and model.wrong_share_ < 0.1


def clean_with_a_gap(cause):
    """Return rows, clean labels and their true probabilities, whose scores fall in two clusters."""
    random = np.random.default_rng(4 if cause == "metric" else 0)
    if cause == "metric":
        X = random.normal(size=(6000, 20))
        chance = expit(0.8 * X[:, 0])
    else:
        category, noise = random.integers(cause, size=6000), random.normal(size=(6000, 3))
        X, chance = np.c_[np.eye(cause)[category], noise], np.where(category % 2, 0.8, 0.2)
    return X, random.random(6000) < chance, chance


@pytest.mark.parametrize(
    ("cause", "n_checked"),
    [
        *[(6, 0), (2, 20), ("metric", 20)],
        pytest.param("metric", 0, marks=pytest.mark.xfail(reason="its scores look like flips'")),
    ],
)
def test_a_gap_that_a_category_or_a_metric_leaves_in_the_scores_costs_no_log_loss(cause, n_checked):
    X, y, chance = clean_with_a_gap(cause)
    model = RobustSVCCV(learn_metric=cause == "metric" or "auto").fit(X[:1000], y[:1000])
    best = log_loss(y[1000:], chance[1000:])
    if cause != "metric":
        assert log_loss(y[1000:], model.predict_proba(X[1000:])) < best + 0.03
    if n_checked:
        assert model.wrong_share_interval_[0] < 0.01 < 0.1 < model.wrong_share_interval_[1]
        checked = np.isin(np.arange(1000), model.suspects_[:n_checked])
        model.fit(X[:1000], y[:1000], verdicts=np.where(checked, y[:1000], None))
        assert model.wrong_share_interval_[1] < 0.03 and not len(model.suspects_)
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < best + 0.03


@both
@pytest.mark.parametrize("copies", [2, 3])
def test_copies_hide_no_flips(estimator, copies):
    data = datasets.make_gaussians(2150, separation=4)
    noisy, flipped = datasets.flip_labels(data.y[:150], 0.2)
    rows = np.tile(np.arange(150), copies)
    model, (message,) = fit_and_listen(estimator(), data.X[rows], noisy[rows])
    assert f"{len(rows) - 150} of {len(rows)} rows are copies" in message
    assert np.isin(flipped, model.suspects_).mean() > 0.85
    assert model.score(data.X[150:], data.y[150:]) > 0.94


@pytest.mark.parametrize("rule", [[0, 1, 0, 1, 0], [0, 0, 0, 1, 1]], ids=["parity", "majority"])
def test_rows_that_coincide_vouch_for_each_other(rule):
    X = np.random.default_rng(0).integers(2, size=(300, 4))
    y = np.take(rule, X.sum(axis=1))
    noisy, flipped = datasets.flip_labels(y, 0.1)
    model, messages = fit_and_listen(RobustSVCCV(), X, noisy)
    assert not messages and model.score(X, y) == 1
    assert set(model.suspects_) == set(flipped)


def test_an_id_outside_the_views_does_not_hide_copies(blobs):
    X, y = blobs(40)
    X = np.c_[np.tile(X, (2, 1)), np.arange(80)]
    with pytest.warns(UserWarning, match="40 of 80 rows are copies"):
        MKLClassifierCV(views={"all": slice(4)}, Cs=[1]).fit(X, np.tile(y, 2))


@both
def test_a_class_weight_is_a_cost_on_the_true_class(estimator):
    data = datasets.make_gaussians(2300, separation=4)
    X, noisy = data.X[:300], datasets.flip_labels(data.y[:300], 0.15)[0]
    plain, weighted = (estimator(class_weight=each).fit(X, noisy) for each in (None, {1: 10}))
    for name in ("suspects_", "label_quality_", "flip_rates_"):
        np.testing.assert_array_equal(getattr(weighted, name), getattr(plain, name))
    odds = [np.diff(np.log(model.predict_proba(X))) for model in (weighted, plain)]
    np.testing.assert_allclose(odds[0] - odds[1], np.log(10), atol=1e-6)
    assert recall_score(data.y[300:], weighted.predict(data.X[300:]), pos_label=0) > 0.6


def test_balanced_weights_follow_the_true_class_sizes():
    data = datasets.make_gaussians(1500, separation=5, priors=[9, 1])
    noisy = datasets.flip_labels(data.y, 0.2, random_state=1)[0]
    models = (RobustSVCCV(class_weight=each).fit(data.X, noisy) for each in ("balanced", None))
    weighted, plain = (np.diff(np.log(model.predict_proba(data.X[:1]))) for model in models)
    assert np.exp(weighted - plain) == pytest.approx(9, rel=0.3)  # the labels' ratio is 2.8


def test_a_class_of_one_row_gets_no_more_than_its_share(blobs):
    (X, y), (new, _) = blobs(200), blobs(2000, seed=1)
    y[0] = 2
    model, _ = fit_and_listen(RobustSVCCV(Cs=[1, 10], gammas=[0.2]), X, y)
    assert model.predict_proba(new)[:, 2].mean() < 2 / 200
