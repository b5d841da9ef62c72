import numpy as np
import pytest

from robustkernel._classification.audit import _best_expected_f1, audit_labels
from robustkernel._classification.calibration import calibrate
from robustkernel._classification.labels import Labels


def audit(scores, codes, weights=None):
    weights = np.ones(len(codes)) if weights is None else weights
    calibration = calibrate(scores, Labels(codes, max(2, scores.shape[1]), weights, weights), 1)
    return audit_labels(calibration, scores, codes, weights)


@pytest.mark.parametrize("rates", [[[0.7, 0.3], [0, 1]], np.eye(3) * 0.7 + 0.1])
def test_quality_is_the_share_of_right_labels(planted, rates):
    scores, true, given = planted(rates, 20_000)
    result = audit(scores, given)
    for low, high in [(0, 0.2), (0.2, 0.8), (0.8, 1)]:
        rows = (result.quality >= low) & (result.quality <= high)
        assert np.mean((true == given)[rows]) == pytest.approx(
            result.quality[rows].mean(), abs=0.03
        )


def test_suspects_come_worst_first_and_only_they_get_another_label(planted):
    scores, true, given = planted(np.eye(3) * 0.7 + 0.1, 1000)
    result = audit(scores, given)
    assert np.all(np.diff(result.quality[result.suspects]) >= 0)
    assert set(np.flatnonzero(result.suggested != given)) == set(result.suspects)
    assert np.mean(result.suggested == true) > np.mean(given == true) + 0.07


def test_unscored_weightless_and_rare_rows_are_never_suspects():
    codes = np.repeat([0, 1, 2], [50, 50, 2])
    looks_like = np.r_[[1] * 6, [0] * 44, [1] * 50, 0, 0]
    scores, weights = 2.0 * np.eye(3)[looks_like] - 1, np.ones(102)
    scores[0], weights[1] = np.nan, 0
    result = audit(scores, codes, weights)
    assert sorted(result.suspects) == [2, 3, 4, 5]
    assert np.isfinite(result.quality).all()


def test_the_best_list_holds_the_rows_above_half_its_f1():
    doubt = np.random.default_rng(0).random(10) ** 3
    lists = (np.arange(1, 1024)[:, None] >> np.arange(10)) & 1
    f1 = 2 * lists @ doubt / (lists.sum(axis=1) + doubt.sum())
    np.testing.assert_array_equal(lists[f1.argmax()], doubt > _best_expected_f1(doubt) / 2)


def test_a_suggestion_is_right_as_often_as_it_says(planted):
    scores, true, given = planted(np.eye(3) * 0.7 + 0.1, 5000)
    result = audit(scores, given)
    for rows in (result.suspects, result.suggested == given):
        right = np.mean((result.suggested == true)[rows])
        assert right == pytest.approx(result.suggestion_proba[rows].mean(), abs=0.04)
