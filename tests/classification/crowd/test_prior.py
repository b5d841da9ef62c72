import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from robustkernel._classification.crowd.prior import Prior


def test_newton_steps_end_where_a_general_optimiser_does():
    random = np.random.default_rng(0)
    scores = 5 + 3 * random.normal(size=(40, 3))
    draws = softmax(scores / 2 + random.normal(size=(40, 3)), axis=1) * [1, 2, 0.1]
    prior = Prior.start(scores, np.ones(3))
    for _ in range(40):
        prior = prior.improved(draws)

    def cost(x):
        probabilities = 0.99 * softmax(x[0] * prior.scores + x[1:], axis=1) + 0.01 / 3
        return x @ x / 18 - np.vdot(draws, np.log(probabilities))

    assert [prior.slope, *prior.offsets] == pytest.approx(minimize(cost, np.zeros(4)).x, abs=1e-3)
    slope, offsets = prior.line()
    expected = 0.99 * softmax(slope * scores + offsets, axis=1) + 0.01 / 3
    np.testing.assert_allclose(prior.probabilities, expected)
