from itertools import product

import numpy as np
import pytest
from sklearn import metrics

from robustkernel.evaluation._scores import score


def test_scores_equal_scikit_learns():
    labels, predictions = np.random.default_rng(0).integers(4, size=(2, 200))
    scores = score(labels, predictions, {})
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(labels, predictions)
    ours = [(each.precision, each.recall, each.f1, each.rows) for each in scores.classes]
    np.testing.assert_allclose(ours, np.column_stack([precision, recall, f1, rows]))
    assert (scores.confusion.values == metrics.confusion_matrix(labels, predictions)).all()
    assert scores.accuracy == metrics.accuracy_score(labels, predictions)
    balanced = metrics.balanced_accuracy_score(labels, predictions)
    assert scores.balanced_accuracy == pytest.approx(balanced)


def test_the_interval_is_wilsons():
    rows, share, z = 50, 0.8, 1.959964
    centre = share + z**2 / (2 * rows)
    half = z * np.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2))
    expected = np.array([centre - half, centre + half]) / (1 + z**2 / rows)
    np.testing.assert_allclose(score([1] * 50, [1] * 40 + [0] * 10, {}).interval, expected)


def test_a_peer_is_compared_on_the_rows_where_one_of_the_two_is_right():
    labels, ours = [1] * 10, [1] * 8 + [0] * 2
    behind, level = score(labels, ours, {"behind": [1] * 3 + [0] * 7, "level": ours}).peers
    assert (behind.accuracy, behind.p_value) == pytest.approx((0.3, 2 / 2**5))
    assert level.p_value == 1


def test_with_groups_the_comparison_tries_every_way_to_swap_the_two_models():
    ours, theirs = np.random.default_rng(0).random((2, 40)) < [[0.85], [0.6]]
    leads = (1 * ours - theirs).reshape(8, 5).sum(axis=1)
    sums = np.array(list(product((1, -1), repeat=8))) @ leads
    (peer,) = score([True] * 40, ours, {"peer": theirs}, groups=np.arange(40) // 5).peers
    assert peer.p_value == pytest.approx(np.mean(abs(sums) >= abs(leads.sum())))


def test_classes_that_are_numbers_sort_as_numbers_and_keep_their_spelling():
    labels = ["10", "None", "2", "007", "b"]
    assert score(labels, labels, {}).confusion.names == ["2", "007", "10", "None", "b"]


def test_a_class_that_is_only_predicted_has_no_recall():
    scores = score(["a", "a", "b"], ["a", "c", "b"], {})
    assert np.isnan(scores.classes[2].recall)
    assert scores.balanced_accuracy == 0.75
