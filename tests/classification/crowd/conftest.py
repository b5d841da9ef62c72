import numpy as np
import pytest

from robustkernel._classification.crowd.votes import Votes


@pytest.fixture(scope="session")
def draw():
    """Draw votes from these confusions, for true classes whose scores are exact log odds."""

    def draw(confusions, n_rows, per_row, signal=1.5, seed=0):
        random, (size, k, _) = np.random.default_rng(seed), np.shape(confusions)
        truth = random.integers(k, size=n_rows)
        scores = signal * (signal * np.eye(k)[truth] + random.normal(size=(n_rows, k)))
        who = random.random((n_rows, size)).argsort(axis=1)[:, :per_row].ravel()
        rows = np.repeat(np.arange(n_rows), per_row)
        below = np.asarray(confusions)[who, truth[rows]].cumsum(axis=1)
        codes = (random.random((len(rows), 1)) > below).sum(axis=1)
        votes = Votes(rows, who, codes, np.full(n_rows, -1), np.arange(size), np.arange(k))
        return votes, scores, truth

    return draw


@pytest.fixture(scope="session")
def even():
    return lambda accuracy, k: np.where(np.eye(k), accuracy, (1 - accuracy) / (k - 1))
