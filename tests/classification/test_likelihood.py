import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from robustkernel._classification.likelihood import UNKNOWN, Likelihood, Observed, plain_decision
from robustkernel._classification.link import FLEXIBLE, LINEAR, Link


def observed(scores, given, true=None, counts=None):
    true = np.full(len(given), UNKNOWN) if true is None else true
    return Observed(scores, given, true, np.ones(len(given)) if counts is None else counts)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("uneven", [False, True])
def test_the_gradient_matches_finite_differences(planted, k, uneven):
    scores, true, given = planted(np.eye(k) * 0.7 + 0.3 / k, 200, tilt=0.5)
    random = np.random.default_rng(1)
    given[:5], true[20:] = UNKNOWN, UNKNOWN
    likelihood = Likelihood(observed(scores, given, true, random.uniform(1, 3, 200)), FLEXIBLE)
    x = random.normal(0, 0.5, len(likelihood.link.spreads) + uneven * k * (k + 1))
    numeric = approx_fprime(x, lambda x: likelihood.cost(x, 0.2)[0], 1e-6)
    np.testing.assert_allclose(likelihood.cost(x, 0.2)[1], numeric, atol=1e-3)


def test_a_row_counts_by_whichever_of_its_classes_are_known():
    scores, rates = np.array([[-1.0], [0.5], [2.0]]), np.array([[0.9, 0.1], [0.3, 0.7]])
    rows = observed(scores, np.array([1, 0, UNKNOWN]), np.array([UNKNOWN, 1, 0]))
    likelihood = Likelihood(rows, FLEXIBLE)
    x = np.zeros(len(likelihood.link.spreads))
    q = softmax(likelihood.link.logits(x, likelihood.features), axis=0).T
    expected = (q[0] @ rates[:, 1]) * (q[1, 1] * rates[1, 0]) * q[2, 0]
    assert likelihood.cost(x, rates)[0] == pytest.approx(-np.log(expected))


def test_the_odds_of_two_rates_are_those_of_a_monte_carlo_integral(planted):
    scores, _, given = planted(np.eye(2) * 0.7 + 0.15, 80)
    likelihood = Likelihood(observed(scores, given), FLEXIBLE)
    draws = np.random.default_rng(0).normal(size=(3000, len(likelihood.link.spreads)))
    rates = (0.02, 0.2)
    drawn = [logsumexp([x @ x / 2 - likelihood.cost(x, r)[0] for x in draws]) for r in rates]
    fitted = [likelihood.fit(rate).evidence for rate in rates]
    assert np.diff(drawn) > 1
    assert np.diff(fitted) == pytest.approx(np.diff(drawn), abs=0.7)


@pytest.mark.parametrize("tilt", [0, 3])
def test_a_plain_link_is_logistic_regression(planted, tilt):
    scores, _, given = planted(np.eye(2), 8000, tilt=tilt)
    found = softmax(
        plain_decision(observed(scores / 50 - 1, given)).logits(scores / 50 - 1), axis=1
    )
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(scores, given).predict_proba(scores)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("k", [2, 3, 6])
def test_a_linear_links_decision_gives_its_probabilities(k):
    random = np.random.default_rng(0)
    scores = random.normal(1, 2, size=(30, 1 if k == 2 else k))
    link = Link(scores, np.ones(30), np.arange(1.0, k + 1), LINEAR)
    x = random.normal(0, 0.5, len(link.spreads))
    expected = softmax(link.logits(x, link.features(scores)), axis=0).T
    np.testing.assert_allclose(softmax(link.decision(x).logits(scores), axis=1), expected)


def test_a_sample_keeps_rare_classes_the_class_shares_and_every_verdict():
    given = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [180_000, 19_993, 7]))
    true = np.where(np.arange(len(given)) < 50, 1, UNKNOWN)
    sample = observed(np.zeros((len(given), 3)), given, true).sample()
    assert len(sample.given) < 21_000 and np.sum(sample.given == 2) == 7
    np.testing.assert_allclose(np.bincount(sample.given, sample.counts), np.bincount(given) / 10)
    assert sample.counts[sample.true == 1].tolist() == [1] * 50
