import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from robustkernel.evaluation import _curves as curves
from robustkernel.evaluation import _measures as measures
from robustkernel.evaluation._forecast import Forecast
from robustkernel.evaluation._scores import score


def draw(shares, rows=200, seed=0, size=1, separation=1.0):
    """Labels and their true probabilities, in groups of `size` rows that are nearly copies."""
    random, classes = np.random.default_rng(seed), len(shares)
    labels = random.choice(classes, rows // size, p=shares).repeat(size)
    common = random.normal(size=(rows // size, classes)).repeat(size, axis=0)
    noise = 0.9**0.5 * common + 0.1**0.5 * random.normal(size=common.shape)
    features = separation * np.eye(classes)[labels] + noise
    return labels, softmax(separation * features + np.log(shares), axis=1)


def scored(labels, stated, **more):
    return score(labels, stated.argmax(axis=1), {}, pd.DataFrame(stated), **more)


def calibration_error(truth, stated):
    observed, claimed = calibration_curve(truth, stated, n_bins=10)
    sizes = np.histogram(stated, np.linspace(0, 1, 11))[0]
    return np.average(abs(observed - claimed), weights=sizes[sizes > 0])


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.2, 0.8), (0.5, 0.3, 0.2)])
def test_scores_equal_scikit_learns(shares):
    labels, stated = draw(shares)
    stated[:40] = stated[0]
    truth, ranked = np.eye(len(shares))[labels], [np.argmin(shares)]
    claims = truth[:, ranked[0]], stated[:, ranked[0]]
    if len(shares) > 2:
        ranked, claims = [0, 1, 2], (stated.argmax(axis=1) == labels, stated.max(axis=1))
    expected = {
        "accuracy": metrics.accuracy_score(labels, stated.argmax(axis=1)),
        "roc_auc": metrics.roc_auc_score(truth, stated),
        "average_precision": metrics.average_precision_score(truth[:, ranked], stated[:, ranked]),
        "log_loss": metrics.log_loss(labels, stated),
        "calibration_error": calibration_error(*claims),
    }
    scores, seen = scored(labels, stated), truth.mean(axis=0)
    assert {key: each.value for key, each in scores.estimates.items()} == pytest.approx(expected)
    baseline = [seen.max(), 0.5, seen[ranked].mean(), -seen @ np.log(seen), 0]
    assert list(scores.baseline.values()) == pytest.approx(baseline)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_influences_are_derivatives_in_the_weights(name):
    labels, stated = draw((0.7, 0.3), rows=16)
    scores, theirs = stated[:, 1].round(1), getattr(metrics, f"{name}_score")
    ours = getattr(measures, name)(labels == 1, scores)
    moved = [theirs(labels, scores, sample_weight=1 + 1e-6 * row) for row in np.eye(16)]
    np.testing.assert_allclose(ours.influence, (np.array(moved) - ours.value) / 1e-6, atol=1e-6)


def test_intervals_cover_the_true_scores_only_if_they_know_the_groups():
    true = scored(*draw((0.7, 0.3), rows=30_000)).estimates

    def coverage(groups):
        draws = (scored(*draw((0.7, 0.3), 400, seed, 10), groups=groups) for seed in range(50))
        held = [[e.low <= true[k].value <= e.high for k, e in d.estimates.items()] for d in draws]
        return np.mean(held, axis=0)

    grouped = coverage(np.arange(400) // 10)
    assert grouped.min() > 0.85 and grouped[:4].mean() < 0.995
    assert coverage(None).max() < 0.8


def test_a_perfect_score_keeps_the_doubt_of_its_few_groups():
    labels = np.arange(100) // 50
    scores = scored(labels, 0.1 + 0.8 * np.eye(2)[labels], groups=np.arange(100) // 10)
    for key in ("accuracy", "roc_auc", "average_precision"):
        value, low, high = scores.estimates[key]
        assert value == high == pytest.approx(1) and 0.3 < low < 0.8


def test_one_class_has_no_ranking_and_one_group_no_interval():
    labels, stated = np.zeros(6, int), np.tile([0.8, 0.2], (6, 1))
    estimates = scored(labels, stated, groups=labels).estimates
    assert np.isnan(estimates["roc_auc"]).all()
    assert estimates["log_loss"].value == pytest.approx(-np.log(0.8))
    assert np.isnan(estimates["log_loss"].low) and np.isnan(estimates["accuracy"].low)


def test_a_peer_wins_only_where_it_is_clearly_better():
    labels, best = draw((0.7, 0.3), rows=600)
    rash = softmax(4 * np.log(best), axis=1)

    def peer(ours, theirs, **more):
        answers, stated = {"peer": theirs.argmax(axis=1)}, {"peer": pd.DataFrame(theirs)}
        return score(labels, ours.argmax(1), answers, pd.DataFrame(ours), stated, **more).peers[0]

    assert peer(rash, best).wins == ["log_loss"]
    assert peer(best, rash).wins == []
    assert peer(best[::-1], best).wins == ["accuracy", "roc_auc", "average_precision", "log_loss"]


def test_a_lead_within_one_group_is_no_win():
    labels, ours = np.ones(100, int), 1 * (np.arange(100) >= 10)
    assert score(labels, ours, {"peer": labels}).peers[0].wins == ["accuracy"]
    assert score(labels, ours, {"peer": labels}, groups=np.arange(100) // 10).peers[0].wins == []


def test_thresholds_and_curves_equal_scikit_learns():
    labels, stated = draw((0.8, 0.2))
    forecast = Forecast.of(labels, pd.DataFrame(stated))
    for row in forecast.thresholds()[2:9:3]:
        chosen = stated[:, 1] >= row.threshold
        expected = metrics.precision_score(labels, chosen), metrics.recall_score(labels, chosen)
        assert row[1:] == pytest.approx((chosen.sum(), *expected))
    (own,) = curves.curves_of(forecast)
    area = metrics.roc_auc_score(labels, stated[:, 1])
    assert metrics.auc(*own.roc.T) == pytest.approx(area, abs=0.003)
    area = metrics.average_precision_score(labels, stated[:, 1])
    assert metrics.auc(*own.precision_recall.T) == pytest.approx(area, abs=0.003)
    bins = curves.bins_of(forecast, scored(labels, stated).units)
    drawn = [(each.observed.value, each.stated) for each in bins]
    np.testing.assert_allclose(
        np.transpose(drawn), calibration_curve(labels, stated[:, 1], n_bins=10)
    )
