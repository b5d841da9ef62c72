import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

from robustkernel._classification.curve import Curve, Likelihood, _sample


@pytest.mark.parametrize("n_odds", [0, 1, 9])
def test_the_gradient_matches_finite_differences(planted, n_odds):
    rates = np.eye(3) * 0.7 + 0.1
    scores, _, given = planted(rates, 200, tilt=0.5)
    random = np.random.default_rng(1)
    cost = Likelihood(scores, given, random.uniform(1, 3, 200))._cost
    x = np.r_[random.normal(0, 0.5, size=7), -random.uniform(1, 3, n_odds)]
    numeric = approx_fprime(x, lambda x: cost(x, rates, 0.7, 0.4)[0], 1e-6)
    np.testing.assert_allclose(cost(x, rates, 0.7, 0.4)[1], numeric, atol=1e-3)


@pytest.mark.parametrize("tilt", [0, 3])
def test_without_flips_it_is_logistic_regression(planted, tilt):
    scores, _, given = planted(np.eye(2), 8000, tilt=tilt)
    scores = scores / 50 - 1
    curve = Likelihood(scores, given, np.ones(8000)).without_flips()
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(50 * scores + 50, given)
    np.testing.assert_allclose(
        curve.true_probabilities(scores), expected.predict_proba(50 * scores + 50), atol=0.02
    )


@pytest.mark.parametrize("k", [2, 3])
def test_the_decision_values_give_the_curves_logits(k):
    slopes = np.full(2, 3.0) if k == 2 else np.array([1.0, 2, 4])
    curve = Curve(slopes, np.arange(k) / 2, np.eye(k))
    scores = np.random.default_rng(0).normal(size=(9, 1 if k == 2 else k))
    scales, offsets, slope = curve.decision()
    logits = slope * (scores * scales + offsets)
    np.testing.assert_allclose(logits if k == 2 else np.diff(logits), np.diff(curve.logits(scores)))


def test_thinning_keeps_rare_classes_and_the_class_shares():
    codes = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [90_000, 9_993, 7]))
    rows, counts = _sample(codes, np.ones(len(codes)), 1000)
    assert len(rows) < 1200 and np.sum(codes[rows] == 2) == 7
    np.testing.assert_allclose(np.bincount(codes[rows], counts), np.bincount(codes) / 100)
