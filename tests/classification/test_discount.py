import numpy as np
import pytest

from robustkernel._classification.discount import alignment, discounts
from robustkernel._classification.flips import fit_flip_model


def factors(scores, codes):
    weights = np.ones(len(codes))
    model = fit_flip_model(scores, codes, weights)
    return discounts(model.suspected, scores, codes, weights)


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


def test_a_trusted_row_is_not_discounted(separated):
    scores, true = separated
    given, weights = np.where(np.arange(1000) < 200, 1 - true, true), np.ones(1000)
    curve = fit_flip_model(scores, given, weights).suspected
    found = discounts(curve, scores, given, weights, np.arange(1000) < 20)
    assert found[:20].min() >= 1 > 10 * np.median(found[20:200])
