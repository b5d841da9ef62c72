import numpy as np
import pytest


@pytest.fixture
def planted():
    """Return a maker of (scores, true codes, given codes): logits 4 * scores, then flips."""

    def make(rates, n_rows, seed=0, tilt=0.0):
        random, k = np.random.default_rng(seed), len(rates)
        scores = random.normal(size=(n_rows, k))
        scores[:, 0] += tilt
        true = (4 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        given = (np.cumsum(rates, axis=1)[true] < random.random((n_rows, 1))).sum(axis=1)
        return np.diff(scores) if k == 2 else scores, true, given

    return make
