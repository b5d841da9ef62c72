import numpy as np
import pytest
from scipy.special import expit

from robustkernel._classification.flips import fit_flip_model


def claimed(scores, codes, weights=None):
    weights = np.ones(len(codes)) if weights is None else weights
    return fit_flip_model(scores, codes, weights).claimed


@pytest.mark.parametrize(
    "rates",
    [
        [[0.7, 0.3], [0, 1]],
        [[0.8, 0.2], [0.2, 0.8]],
        [[0.7, 0.3, 0], [0, 1, 0], [0.1, 0, 0.9]],
    ],
)
def test_planted_rates_and_slope_are_recovered(planted, rates):
    scores, _, given = planted(rates, 8000)
    curve = claimed(scores, given)
    np.testing.assert_allclose(curve.rates, rates, atol=0.03)
    np.testing.assert_allclose(curve.rates.sum(axis=1), 1)
    np.testing.assert_allclose(curve.slopes, 4, rtol=0.15)


def test_the_offset_undoes_a_bias_that_one_sided_flips_explain(planted):
    scores, _, given = planted([[0.7, 0.3], [0, 1]], 8000)
    assert claimed(scores + 0.3, given).decision()[1] == pytest.approx([-0.3], abs=0.05)


@pytest.mark.parametrize(("k", "flip"), [(2, 0.0), (2, 0.3), (4, 0.3)])
def test_equal_rates_and_imbalance_seldom_pass_for_uneven_rates(planted, k, flip):
    rates = np.where(np.eye(k), 1 - flip, flip / (k - 1))
    draws = [planted(rates, 600, seed=seed, tilt=1.2) for seed in range(20)]
    gaps = [np.ptp(claimed(scores, given).rates.diagonal()) for scores, _, given in draws]
    assert np.median(gaps) < 1e-9 and np.mean(gaps) < 0.03


def test_overlap_is_seldom_taken_for_flips():
    random, rates = np.random.default_rng(0), []
    for scores in random.normal(size=(20, 3000, 1)):
        given = random.random(3000) < expit(0.46 * scores[:, 0])
        rates.append(1 - claimed(scores, given * 1).rates.diagonal().min())
    assert np.sum(np.array(rates) > 0.02) <= 1


def test_evenly_spread_scores_are_no_gap():
    random, rates = np.random.default_rng(0), []
    for scores in random.uniform(-1, 1, size=(20, 600, 1)):
        given = random.random(600) < expit(1.5 * scores[:, 0])
        rates.append(1 - claimed(scores, given * 1).rates.diagonal().min())
    assert np.sum(np.array(rates) > 0.05) <= 2


def test_a_small_class_that_is_never_certain_is_not_taken_for_mislabelled():
    """Its probability levels off at 0.7, as if 30% of it were flipped."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 1))
    given = random.random(20_000) < 0.7 * expit(2.5 * scores[:, 0] - 3.5)
    curve = claimed(scores, given * 1)
    assert curve.rates.diagonal().min() > 0.98
    assert curve.true_probabilities(scores)[:, 1].mean() == pytest.approx(given.mean(), rel=0.05)


def test_two_classes_that_the_scores_cannot_tell_apart_get_no_rate_of_their_own(planted):
    scores, _, given = planted(np.eye(4) * 0.8 + 0.05, 3000)
    twins = np.flatnonzero(given >= 2)
    given[twins] = np.random.default_rng(1).permutation(given[twins])
    assert claimed(scores, given).rates[2:, 2:].diagonal().min() > 0.7


def test_weights_count_rows(planted):
    scores, _, given = planted([[0.7, 0.3], [0, 1]], 300)
    weights = np.arange(300) % 4
    weighted = claimed(scores, given, weights.astype(float))
    repeated = claimed(scores.repeat(weights, axis=0), given.repeat(weights))
    np.testing.assert_allclose(weighted.rates, repeated.rates, atol=1e-8)
    np.testing.assert_allclose(weighted.offsets, repeated.offsets, atol=1e-8)
