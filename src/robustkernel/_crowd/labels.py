"""Labels and weights to train a classifier on, from the votes alone."""

import numpy as np
from scipy.special import softmax

from robustkernel._crowd.consensus import find_consensus
from robustkernel._crowd.votes import Votes, sums

_LEAST_WEIGHT = 0.02


def weighted_vote(votes: Votes) -> tuple[np.ndarray, np.ndarray]:
    """Return the class that best explains each row's votes, and a weight that says how clearly.

    The sizes of the classes play no part, or a rare one would lose all its rows. Every class gets
    a row if it can be spared, and a row without votes has weight zero.
    """
    k, rows = len(votes.classes), np.arange(votes.n_rows)
    by_vote = find_consensus(votes, np.zeros((votes.n_rows, k))).likelihoods
    logs = sums(votes.rows, np.log(by_vote), votes.n_rows)
    likelihoods = softmax(np.where(votes.possible(), logs, -np.inf), axis=1)
    offered = np.where(votes.known[:, None] < 0, votes.by_row() > 0, votes.possible())
    labelled, support = offered.any(axis=1), np.where(offered, likelihoods, -1)
    codes = support.argmax(axis=1)
    for code in np.setdiff1d(np.arange(k), codes[labelled]):
        spare = labelled & (votes.known < 0) & (np.bincount(codes[labelled], None, k)[codes] > 1)
        if not spare.any():
            raise ValueError(
                f"The votes name {k} classes, which {labelled.sum()} rows are too few to learn."
            )
        codes[np.where(spare, support[:, code], -2).argmax()] = code
    clarity = (k * likelihoods[rows, codes] - 1) / (k - 1)
    return codes, labelled * np.maximum(clarity, _LEAST_WEIGHT)
