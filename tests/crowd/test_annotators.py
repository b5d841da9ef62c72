import numpy as np

from robustkernel._crowd.annotators import Annotators, Beliefs


def test_a_vote_is_judged_by_the_other_votes_as_in_a_naive_loop(draw, even):
    votes, _, _ = draw([even(0.8, 3), even(0.6, 3), even(0.4, 3)], 12, 2)
    random = np.random.default_rng(1)
    truth, ways = random.dirichlet(np.ones(3), 12), random.dirichlet(np.ones(3), 24)
    everyone = list(zip(votes.rows, votes.annotators, votes.codes, ways, strict=True))
    crowd = np.array([6.0, 1, 1])
    for annotator in range(3):
        own = [way for _, who, _, way in everyone if who == annotator]
        crowd += 4 * sum(own) / (len(own) + 4)

    expected = np.empty((24, 3))
    for at, (_, annotator, vote, _) in enumerate(everyone):
        style, habit = 4 * crowd / crowd.sum(), np.full(3, 1 / 3)
        counts, mistakes = np.zeros((3, 3)), 0.5 * (1 - np.eye(3))
        for row, who, code, way in everyone[:at] + everyone[at + 1 :]:
            for true in {0, 1, 2} - {code}:
                mistakes[true, code] += way[1] * truth[row, true] / (1 - truth[row, code])
            if who == annotator:
                style, habit = style + way, habit + np.eye(3)[code]
                counts[:, code] += truth[row]
        for true in range(3):
            parts = (
                true == vote,
                mistakes[true, vote] / sum(mistakes[true]),
                habit[vote] / sum(habit),
            )
            prior = np.dot(style, parts) / sum(style)
            expected[at, true] = (counts[true, vote] + 5 * prior) / (sum(counts[true]) + 5)

    np.testing.assert_allclose(Annotators(votes, Beliefs(truth, ways)).likelihoods(5), expected)
