import numpy as np

from robustkernel._classification.crowd.annotators import Annotators, Beliefs


def test_a_vote_is_judged_by_the_other_votes_as_in_a_naive_loop(draw, even):
    votes, _, _ = draw([even(0.8, 3), even(0.6, 3), even(0.4, 3)], 12, 2)
    random = np.random.default_rng(1)
    seen, ways = random.dirichlet(np.ones(3), 24), random.dirichlet(np.ones(4), 24)
    quirks = random.normal(size=24) / 2
    everyone = list(zip(seen, votes.annotators, votes.codes, ways, quirks, strict=True))
    crowd = np.array([5.0, 1, 1, 1])
    for annotator in range(3):
        own = [way for _, who, _, way, _ in everyone if who == annotator]
        crowd += 4 * sum(own) / (len(own) + 4)

    expected = np.empty((24, 3))
    for at, (_, annotator, vote, *_) in enumerate(everyone):
        style, habit = 4 * crowd / crowd.sum(), np.full(3, 1 / 3)
        counts, usual, odds = np.zeros((3, 3)), np.full((3, 3), 0.5), 1 / 3
        for view, who, code, way, quirk in everyone[:at] + everyone[at + 1 :]:
            usual[:, code] += way[1] * view
            if who == annotator:
                style, odds = style + way, odds * np.exp(quirk)
                habit[code] += way[3]
                counts[:, code] += view
        for view in range(3):
            by_crowd, by_habit = usual[view, vote] / sum(usual[view]), habit[vote] / sum(habit)
            prior = style @ [view == vote, by_crowd, (view != vote) / 2, by_habit] / sum(style)
            own = (counts[view, vote] + 4 * prior) / (sum(counts[view]) + 4)
            expected[at, view] = (odds * own + prior) / (odds + 1)

    np.testing.assert_allclose(Annotators(votes, Beliefs(seen, ways, quirks)).likelihoods, expected)
