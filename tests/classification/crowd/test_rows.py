from dataclasses import replace
from itertools import product

import numpy as np

from robustkernel._classification.crowd.rows import appearances, read_rows


def stories(prior, mean, kinds):
    """Yield every way for a row to get a true class and two views, and how likely it is."""
    k = len(prior)
    for kind, look, *views in product(range(3), *[range(k)] * 4):
        chance = kinds[kind] * (1 / k if kind == 2 else prior[look])
        rates = [(0, 0, 0), (0.5, 0.5, 0.5), (1, 0, 0)][kind]
        drawn_from = [np.sqrt(prior * mean) / np.sqrt(prior * mean).sum(), prior, prior]
        for view, rate, odds in zip(views, rates, drawn_from, strict=True):
            chance *= (1 - rate) * (view == look) + rate * odds[view]
        yield chance, *views


def test_beliefs_match_a_sum_over_every_story(draw, even):
    votes = replace(draw([even(0.7, 3)] * 3, 4, 2)[0], known=np.array([-1, 2, -1, 0]))
    random = np.random.default_rng(0)
    likelihoods, prior = random.random((8, 3)), random.dirichlet(np.ones(3), 4)
    found = read_rows(votes, likelihoods, prior, np.array([0.5, 0.3, 0.2]))

    before, after = np.zeros((2, 4, 3, 3, 3))
    for row, known in enumerate(votes.known):
        first, second = likelihoods[votes.rows == row]
        for chance, true, one, other in stories(prior[row], prior.mean(axis=0), found.kinds):
            before[row, true, one, other] += chance
            if known in (-1, true):
                after[row, true, one, other] += chance * first[one] * second[other]
    totals = after.sum(axis=(1, 2, 3), keepdims=True)
    np.testing.assert_allclose(found.truth, (after / totals).sum(axis=(2, 3)))
    np.testing.assert_allclose(found.seen[::2], (after / totals).sum(axis=(1, 3)))
    pairs = before.sum(axis=(0, 3))
    np.testing.assert_allclose(appearances(prior, found.kinds), pairs / pairs.sum(axis=1)[:, None])
