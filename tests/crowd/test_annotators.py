import numpy as np

from robustkernel._crowd.annotators import Annotators, Beliefs


def test_a_vote_is_judged_by_the_other_votes_as_in_a_naive_loop(draw, even):
    votes, _, _ = draw([even(0.8, 3), even(0.6, 3), even(0.4, 3)], 12, 2)
    random = np.random.default_rng(1)
    seen, ways = random.dirichlet(np.ones(3), 24), random.dirichlet(np.ones(4), 24)
    everyone = list(zip(seen, votes.annotators, votes.codes, ways, strict=True))
    crowd = np.array([5.0, 1, 1, 1])
    for annotator in range(3):
        own = [way for _, who, _, way in everyone if who == annotator]
        crowd += 4 * sum(own) / (len(own) + 4)

    expected = np.empty((24, 3))
    for at, (_, annotator, vote, _) in enumerate(everyone):
        style, habit = 4 * crowd / crowd.sum(), np.full(3, 1 / 3)
        counts, usual = np.zeros((3, 3)), np.full((3, 3), 0.5)
        for view, who, code, way in everyone[:at] + everyone[at + 1 :]:
            usual[:, code] += way[1] * view
            if who == annotator:
                style = style + way
                habit[code] += way[3]
                counts[:, code] += view
        for view in range(3):
            by_crowd, by_habit = usual[view, vote] / sum(usual[view]), habit[vote] / sum(habit)
            prior = style @ [view == vote, by_crowd, (view != vote) / 2, by_habit] / sum(style)
            expected[at, view] = (counts[view, vote] + 5 * prior) / (sum(counts[view]) + 5)

    np.testing.assert_allclose(Annotators(votes, Beliefs(seen, ways)).likelihoods(5), expected)
