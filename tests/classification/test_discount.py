import numpy as np
import pytest
from scipy.special import softmax

from robustkernel import audit_labels
from robustkernel._classification.discount import alignment, discounts
from robustkernel._classification.scores import per_class


def factors(scores, codes):
    proba = softmax(3 * per_class(scores), axis=1)
    return discounts(audit_labels(codes, proba).label_quality, codes, np.ones(len(codes)))


@pytest.fixture
def separated():
    true = np.arange(1000) % 2
    return np.random.default_rng(0).normal(2.0 * true - 1, 0.3)[:, None], true


def test_flipped_rows_lose_their_weight_to_the_rest_of_their_class(separated):
    scores, true = separated
    given = np.where(np.arange(1000) < 200, 1 - true, true)
    found = factors(scores, given)
    assert np.median(found[:200]) < 0.1 and np.median(found[200:]) > 1.2
    np.testing.assert_allclose(np.bincount(given, found), np.bincount(given))


def test_clean_labels_need_no_second_fit(separated):
    assert factors(*separated) is None


def test_a_rare_class_that_the_scores_miss_keeps_every_row(separated):
    scores, true = separated
    given = np.where(np.arange(1000) < 200, 1 - true, true)
    given[-4:] = 2
    assert factors(np.hstack([-scores, scores, 0 * scores - 1]), given)[-4:].min() > 0.8


def test_alignment_undoes_a_change_of_scale_and_ignores_rows_without_weight():
    reference = np.random.default_rng(0).normal(size=(50, 3))
    scores, weights = 4 * reference + [1, -2, 3], np.arange(50.0)
    scores[0] = 1e3
    scale, offsets = alignment(scores, reference, weights)
    np.testing.assert_allclose((scale * scores + offsets)[1:], reference[1:])


def test_a_certain_label_is_not_discounted():
    quality = np.random.default_rng(0).random(100)
    quality[:10] = 1
    assert discounts(quality, np.arange(100) % 2, np.ones(100))[:10].min() >= 1
