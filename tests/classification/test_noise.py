"""The posterior, on scores whose true link and rates are known."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from robustkernel._classification.audit import audit
from robustkernel._classification.calibration import Calibration
from robustkernel._classification.knowledge import Knowledge
from robustkernel._classification.labels import Labels
from robustkernel._classification.sets import set_thresholds, threshold_at


def calibrate(scores, given, weights=None, true=None, rates=None):
    weights = np.ones(len(given)) if weights is None else weights
    known = Knowledge(given, np.full(len(given), -1) if true is None else true, rates)
    return Calibration.of(
        scores, Labels(known.labels, max(2, scores.shape[1]), weights, weights), known
    )


def audited(scores, *more, **named):
    return audit(calibrate(scores, *more, **named), np.arange(max(2, scores.shape[1])))


def probabilities(calibration, scores):
    return softmax(calibration.decision()[0].logits(scores), axis=1)


@pytest.mark.parametrize(
    "rates",
    [[[0.7, 0.3], [0, 1]], [[0.8, 0.2], [0.2, 0.8]], [[0.7, 0.3, 0], [0, 1, 0], [0.1, 0, 0.9]]],
)
def test_planted_rates_and_slope_are_recovered(planted, rates):
    scores, _, given = planted(rates, 8000)
    calibration = calibrate(scores, given)
    np.testing.assert_allclose(calibration.noise.rates, rates, atol=0.03)
    np.testing.assert_allclose(calibration.noise.rates.sum(axis=1), 1)
    assert calibration.decision()[0].slope == pytest.approx(4, rel=0.2)


def test_the_offset_undoes_a_bias_that_one_sided_flips_explain(planted):
    scores, _, given = planted([[0.7, 0.3], [0, 1]], 8000)
    assert calibrate(scores + 0.3, given).decision()[0].offsets == pytest.approx([-0.3], abs=0.05)


@pytest.mark.parametrize(("k", "flip"), [(2, 0.0), (2, 0.15), (2, 0.35), (4, 0.3)])
def test_the_interval_holds_the_true_share(planted, k, flip):
    rates, held, gaps = np.where(np.eye(k), 1 - flip, flip / (k - 1)), [], []
    for scores, true, given in (planted(rates, 600, seed=seed, tilt=0.6) for seed in range(15)):
        found = audited(scores, given)
        low, high = found.wrong_share_interval
        held.append(low <= np.mean(true != given) <= high)
        gaps.append(np.ptp(found.flip_rates.diagonal()))
        assert low <= found.wrong_share <= high < low + 0.1 + flip
        assert found.wrong_share == pytest.approx(1 - found.label_quality.mean())
    assert sum(held) >= 11
    assert np.mean(gaps) < 0.05  # imbalance does not pass for uneven rates


def test_a_class_that_is_larger_by_luck_does_not_outvote_a_weak_signal():
    scores, given = np.linspace(-1, 1, 100)[:, None], (np.arange(100) % 2 == 0) * 1
    given[[71, 81, 91]] = 1
    calibration = calibrate(scores, given)
    assert not calibration.beats_chance
    found = probabilities(calibration, scores)[:, 1]
    assert 0.35 < np.mean(found > 0.5) < 0.65 and abs(found - 0.5).max() < 0.1


def test_overlap_is_not_ruled_out_and_twenty_verdicts_settle_it():
    random, before, after = np.random.default_rng(0), [], []
    for scores in random.normal(size=(8, 3000, 1)):
        given = (random.random(3000) < expit(0.46 * scores[:, 0])) * 1
        before.append(found := audited(scores, given))
        checked = np.isin(np.arange(3000), found.label_quality.argsort()[:20])
        after.append(audited(scores, given, true=np.where(checked, given, -1)))
    assert sum(each.wrong_share_interval[0] < 0.005 for each in before) >= 7
    assert np.median([each.wrong_share_interval[1] for each in before]) > 0.1
    assert np.median([len(each.suspects) for each in before]) < 0.1 * 3000
    assert all(each.wrong_share_interval[1] < 0.02 and not len(each.suspects) for each in after)


def test_verdicts_narrow_the_interval_and_the_other_flips_stay_listed(planted):
    widths = []
    for scores, true, given in (planted(np.eye(2) * 0.6 + 0.2, 400, seed) for seed in range(5)):
        first = audited(scores, given)
        checked = np.isin(np.arange(400), first.suspects[:30])
        second = audited(scores, given, true=np.where(checked, true, -1))
        widths.append([np.ptp(each.wrong_share_interval) for each in (first, second)])
        assert not checked[second.suspects].any()
        assert np.isin(np.flatnonzero((true != given) & ~checked), second.suspects).mean() > 0.6
        assert second.wrong_share == pytest.approx(np.mean(true != given), abs=0.04)
        np.testing.assert_array_equal(second.label_quality[checked], (true == given)[checked])
        np.testing.assert_array_equal(second.suggested_labels[checked], true[checked])
    assert np.mean(widths, axis=0)[1] < 0.8 * np.mean(widths, axis=0)[0]


def test_verdicts_on_the_worst_of_very_many_rows_do_not_bias_the_share(planted):
    scores, true, given = planted(np.eye(2) * 0.96 + 0.02, 200_000)
    checked = np.argsort(scores[:, 0] * (2 * given - 1)).argsort() < 1000
    found = audited(scores, given, true=np.where(checked, true, -1))
    assert found.wrong_share == pytest.approx(0.02, abs=0.004)


def test_known_rates_are_taken_as_they_are(planted):
    scores, true, given = planted(rates := np.array([[0.7, 0.3], [0.1, 0.9]]), 1000)
    found = audited(scores, given, rates=rates)
    np.testing.assert_allclose(found.flip_rates, rates)
    assert found.wrong_share == pytest.approx(np.mean(true != given), abs=0.04)
    clean = audited(scores, given, rates=np.eye(2))
    assert not len(clean.suspects) and clean.wrong_share_interval[1] < 1e-3


def test_grades_are_not_taken_for_flips_at_any_number_of_rows():
    """Each class is a stretch of one amount, so the middle ones never score high."""
    random = np.random.default_rng(0)
    signal = random.normal(size=12_000)
    given = np.digitize(signal + 0.5 * random.logistic(size=12_000), cuts := [-1, -0.3, 0.3, 1])
    best = np.diff(expit((np.r_[-np.inf, cuts, np.inf] - signal[:, None]) / 0.5))
    scores = np.tanh(3 * best - 1.5)
    calibration = calibrate(scores, given)
    assert audit(calibration, np.arange(5)).wrong_share < 0.01
    assert log_loss(given, probabilities(calibration, scores)) < log_loss(given, best) + 0.03


def test_a_small_class_that_is_never_certain_is_not_taken_for_mislabelled():
    """Its logit rises ever more slowly, as that of a customer who defaults does."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 1))
    given = random.random(20_000) < expit(2.5 - 5 * np.exp(-0.45 * scores[:, 0]))
    calibration = calibrate(scores, given * 1)
    assert audit(calibration, np.arange(2)).wrong_share_interval[0] < 0.005
    # Flips from the small class fit as well, and the average gives them their part.
    assert probabilities(calibration, scores)[:, 1].mean() == pytest.approx(given.mean(), rel=0.2)


def test_two_classes_that_the_scores_cannot_tell_apart_get_no_rate_of_their_own(planted):
    scores, _, given = planted(np.eye(4) * 0.8 + 0.05, 3000)
    twins = np.flatnonzero(given >= 2)
    scores[:, 2:] = scores[:, 2:].max(axis=1, keepdims=True) + 0.2 * scores[::-1, :2]
    given[twins] = np.random.default_rng(1).permutation(given[twins])
    assert calibrate(scores, given).noise.rates[2:, 2:].diagonal().min() > 0.7


def test_weights_count_rows(planted):
    scores, _, given = planted([[0.7, 0.3], [0, 1]], 300)
    weights = np.arange(300) % 4
    weighted = audited(scores, given, weights.astype(float))
    repeated = audited(scores.repeat(weights, axis=0), given.repeat(weights))
    np.testing.assert_allclose(weighted.flip_rates, repeated.flip_rates, atol=1e-6)
    assert weighted.wrong_share_interval == pytest.approx(repeated.wrong_share_interval, abs=1e-6)


@pytest.mark.parametrize("rates", [[[0.7, 0.3], [0, 1]], np.eye(3) * 0.7 + 0.1])
def test_quality_and_suggestions_are_right_as_often_as_they_say(planted, rates):
    scores, true, given = planted(rates, 20_000)
    found = audited(scores, given)
    for low, high in [(0, 0.2), (0.2, 0.8), (0.8, 1)]:
        rows = (found.label_quality >= low) & (found.label_quality <= high)
        stated = found.label_quality[rows].mean()
        assert np.mean((true == given)[rows]) == pytest.approx(stated, abs=0.03)
    for rows in (found.suspects, found.suggested_labels == given):
        right = np.mean((found.suggested_labels == true)[rows])
        assert right == pytest.approx(found.suggestion_proba[rows].mean(), abs=0.04)


def test_suspects_come_worst_first_and_nearly_reach_the_best_f1_of_any_length(planted):
    scores, true, given = planted(np.eye(3) * 0.7 + 0.1, 1000)
    found = audited(scores, given)
    assert np.all(np.diff(found.label_quality[found.suspects]) >= 0)
    assert set(np.flatnonzero(found.suggested_labels != given)) == set(found.suspects)
    assert np.mean(found.suggested_labels == true) > np.mean(given == true) + 0.07
    hits = np.cumsum((given != true)[found.label_quality.argsort()])
    f1 = 2 * hits / (np.arange(1, 1001) + hits[-1])
    assert f1[len(found.suspects) - 1] > f1.max() - 0.03


def test_unscored_weightless_and_rare_rows_are_never_suspects():
    given = np.repeat([0, 1, 2], [50, 50, 2])
    looks_like = np.r_[[1] * 6, [0] * 44, [1] * 50, 0, 0]
    scores, weights = 2.0 * np.eye(3)[looks_like] - 1, np.ones(102)
    scores += np.random.default_rng(0).normal(0, 0.3, scores.shape)
    scores[0], weights[1] = np.nan, 0
    found = audited(scores, given, weights)
    assert sorted(found.suspects) == [2, 3, 4, 5]
    assert np.isfinite(found.label_quality).all()


@pytest.mark.parametrize("flip", [0, 0.2])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_sets_hold_the_true_class_and_flips_do_not_widen_them(planted, flip, confidence):
    scores, true, given = planted(np.where(np.eye(6), 1 - flip, flip / 5), 12_000)
    calibration = calibrate(scores[:2000], given[:2000])
    threshold = threshold_at(calibration.set_thresholds(calibration.decision()[0]), confidence)
    sets = probabilities(calibration, scores[2000:]) >= threshold
    assert sets[np.arange(10_000), true[2000:]].mean() == pytest.approx(confidence, abs=0.03)
    assert sets.sum(axis=1).mean() < 2


@pytest.mark.parametrize("n_rows", [5, 9, 40])
def test_on_right_labels_the_threshold_is_that_of_split_conformal_prediction(n_rows):
    own = np.random.default_rng(0).random(n_rows)
    truth = np.array([np.ones(n_rows), np.zeros(n_rows)])
    thresholds = set_thresholds(np.array([own, 1 - own]), truth, np.ones(n_rows))
    assert threshold_at(thresholds, 0.9) == np.r_[0, np.sort(own)][(n_rows + 1) // 10]
