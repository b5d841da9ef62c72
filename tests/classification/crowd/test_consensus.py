from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import beta

from robustkernel._classification.crowd.consensus import find_consensus
from robustkernel._classification.crowd.findings import accuracies, weighted_vote, worth_of_a_vote


@pytest.fixture(scope="module")
def known_model(draw, even):
    swaps, always = even(0.9, 3)[[0, 0, 2]], np.eye(3)[[1, 1, 1]]
    confusions = np.array([even(0.9, 3), even(0.7, 3), even(1 / 3, 3), swaps, always])
    votes, scores, truth = draw(confusions, 1500, 3)
    return confusions, votes, scores, truth, find_consensus(votes, softmax(scores, axis=1))


def test_the_true_model_is_recovered(known_model):
    confusions, votes, scores, _, found = known_model
    logs = scores.copy()
    for row, who, code in zip(votes.rows, votes.annotators, votes.codes, strict=True):
        logs[row] += np.log(confusions[who, :, code])
    # No row is ambiguous, but the votes cannot rule out that some are.
    assert np.abs(found.rows.truth - softmax(logs, axis=1)).mean() < 0.03
    assert np.abs(found.confusions - confusions).max() < 0.09
    assert found.rows.kinds[0] > 0.85


def test_intervals_hold_the_true_accuracies(known_model):
    confusions, votes, *_, found = known_model
    accuracy, interval = accuracies(votes, found)
    true = confusions.diagonal(axis1=1, axis2=2).mean(axis=1)
    np.testing.assert_allclose(accuracy, true, atol=0.05)
    assert np.sum((interval[:, 0] < true) & (true < interval[:, 1])) >= 4
    assert np.diff(interval).max() < 0.11


def test_the_rows_most_worth_a_vote_hold_most_errors(known_model):
    _, votes, _, truth, found = known_model
    wrong = found.rows.truth.argmax(axis=1) != truth
    assert wrong[np.argsort(-worth_of_a_vote(votes, found))[:300]].sum() > wrong.sum() / 2


def test_with_known_classes_the_interval_is_the_binomial_one(draw, even):
    votes, scores, truth = draw([even(0.9, 2), even(0.6, 2)], 40, 2)
    votes = replace(votes, known=truth)
    found = find_consensus(votes, softmax(scores, axis=1))
    np.testing.assert_array_equal(found.rows.truth, np.eye(2)[truth])
    right = np.bincount(votes.annotators, votes.codes == truth[votes.rows])[:, None]
    expected = beta.ppf([0.025, 0.975], right + 0.5, 40 - right + 0.5)
    np.testing.assert_allclose(accuracies(votes, found)[1], expected, atol=1e-3)


def test_one_vote_per_row_is_enough_to_rank_annotators(draw, even):
    votes, scores, truth = draw([even(each, 3) for each in (0.95, 0.7, 0.4)], 600, 1)
    found = find_consensus(votes, softmax(scores, axis=1))
    np.testing.assert_allclose(accuracies(votes, found)[0], [0.95, 0.7, 0.4], atol=0.1)
    assert np.mean(found.rows.truth.argmax(axis=1) == truth) > np.mean(votes.codes == truth) + 0.1
    np.testing.assert_array_equal(weighted_vote(votes)[0], votes.codes)


def test_a_constant_annotator_does_not_swallow_a_class_when_features_say_nothing(draw, even):
    crowd = [even(each, 2) for each in (0.5, 0.5, 0.6, 0.65, 0.7, 0.8)] + [np.eye(2)[[0, 0]]]
    votes = draw(crowd, 400, 3, signal=0)[0]
    assert find_consensus(votes).rows.truth[:, 0].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("stray", ["one vote", "one annotator"])
def test_a_class_that_nobody_else_gives_leaves_the_others_as_they_are(draw, even, stray):
    votes, _, truth = draw([even(0.9, 2), even(0.75, 2), even(0.5, 2)], 150, 2)
    odd = np.arange(300) == 0 if stray == "one vote" else votes.annotators == 2
    votes = replace(votes, codes=np.where(odd, 2, votes.codes), classes=np.arange(3))
    codes, weights = weighted_vote(votes)
    assert np.average(codes == truth, weights=weights) > 0.8
    assert 2 in codes


def test_clear_features_overrule_rows_that_deceive_everyone(draw, even):
    votes, scores, truth = draw([even(0.95, 3)] * 4, 400, 4, signal=3.5)
    votes = replace(votes, codes=(votes.codes + (votes.rows < 40)) % 3)
    found = find_consensus(votes, softmax(scores, axis=1)).rows
    assert np.mean(found.truth[:40].argmax(axis=1) == truth[:40]) > 0.8
    assert found.kinds[-1] == pytest.approx(0.15, abs=0.04)  # a third of them look right


def test_annotators_who_see_ambiguous_rows_alike_are_not_taken_at_their_word(draw, even):
    """Each row has its own odds, from which the truth and what each one sees are drawn."""
    votes, scores, _ = draw([even(0.9, 3)] * 4, 600, 4)
    random = np.random.default_rng(1)
    odds = [random.dirichlet(each) for each in softmax(scores, axis=1)]
    truth, *views = np.transpose([random.choice(3, 5, p=each) for each in odds])
    votes = replace(votes, codes=np.transpose(views).ravel())
    found = find_consensus(votes, softmax(scores, axis=1))
    right = np.mean(found.rows.truth.argmax(axis=1) == truth)
    # These features share none of the crowd's mistakes, which the model cannot know.
    assert right - 0.1 < found.rows.truth.max(axis=1).mean() < right
    actual = np.bincount(votes.annotators, votes.codes == truth[votes.rows]) / 600
    low, high = accuracies(votes, found)[1].T
    assert np.all((low < actual) & (actual < high))


def test_tastes_for_a_class_do_not_make_it_swallow_the_other(draw):
    tastes = [[[1 - each, each]] * 2 for each in (0.1, 0.2, 0.3, 0.7, 0.8, 0.9)]
    votes = draw(tastes, 300, 3, signal=0, seed=0)[0]
    assert find_consensus(votes).rows.truth[:, 0].mean() == pytest.approx(0.5, abs=0.25)
