import numpy as np
import pytest

from robustkernel._classification.scores import leads
from robustkernel._search.averaging import closeness, family_shares, sparse_weights


def test_closeness_counts_standard_errors_and_drops_unscored_settings():
    scores = np.array([0.9, np.nan, 0.86, 0.9])
    assert closeness(scores, 0.02) == pytest.approx([0, -np.inf, -2, 0])
    assert closeness(scores, 0.0).tolist() == [0, -np.inf, -np.inf, 0]


def test_weights_stay_on_the_heaviest_groups():
    raw = np.array([5, 0.01, 4, 3, 4, 2, 1])
    groups = np.array([0, 0, 1, 1, 2, 2, 2])
    weights = sparse_weights(np.log(raw), groups, max_groups=2, max_settings=4)
    np.testing.assert_allclose(weights, np.array([0, 0, 4, 3, 4, 2, 0]) / 13)


def test_a_lead_is_the_distance_to_the_best_other_class():
    assert leads(np.array([[3.0, 1, 0], [2, 2, -1]])).tolist() == [[2, -2, -3], [0, 0, -3]]


def test_a_lead_over_another_family_counts_for_less_on_more_rows():
    log_weights, families = np.array([0.0, -1.0, -3.0]), np.array([0, 0, 1])
    assert family_shares(log_weights, families, 100).tolist() == [1, 0]
    np.testing.assert_allclose(family_shares(log_weights, families, 900), [0.731, 0.269], atol=1e-3)
