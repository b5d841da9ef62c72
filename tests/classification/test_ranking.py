import numpy as np
import pytest
from scipy.special import expit

from robustkernel._classification.ranking import log_likelihoods


def total(scores, positive):
    return log_likelihoods(scores, positive[:, None], np.ones(len(positive))).sum()


def test_it_sees_the_order_of_rows_but_not_threshold_or_scale(planted):
    scores, _, given = planted([[0.7, 0.3], [0, 1]], 1000)
    blurred = scores + np.random.default_rng(1).normal(size=scores.shape)
    sharp, moved, blunt, constant = (
        total(each, given > 0) for each in (scores, 3 * scores - 5, blurred, np.ones_like(scores))
    )
    assert sharp == pytest.approx(moved)
    assert sharp > blunt + 30 > constant + 60


@pytest.mark.parametrize(("level", "floor"), [(0, 0), (0, 0.2), (-6, 0)])
def test_it_is_near_the_true_curves_likelihood_even_for_a_rare_class(level, floor):
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 1))
    chance = floor + (1 - 2 * floor) * expit(1.5 * scores[:, 0] + level)
    positive = random.random(len(chance)) < chance
    best = np.log(np.where(positive, chance, 1 - chance)).sum()
    assert total(scores, positive) == pytest.approx(best, rel=0.02)
