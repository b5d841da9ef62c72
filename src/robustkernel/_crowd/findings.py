"""What a consensus says of each annotator, and of where another vote would help."""

import numpy as np
from scipy.special import entr, softmax
from sklearn.utils import gen_batches

from robustkernel._crowd.consensus import Consensus
from robustkernel._crowd.votes import Votes, sums

# Even steps of the angle are Jeffreys' prior on an accuracy.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 501)) ** 2


def accuracies(votes: Votes, consensus: Consensus) -> tuple[np.ndarray, np.ndarray]:
    """Return each annotator's share of right votes, and its 95% interval: NaN without votes."""
    rows, given, n = consensus.rows, (votes.rows, votes.codes), len(votes.names)
    counts = np.bincount(votes.annotators, minlength=n)
    totals = sums(votes.annotators, np.column_stack([rows.truth[given], rows.leeway[given]]), n)
    accuracy, leeway = totals.T / np.where(counts, counts, np.nan)
    low, high = _intervals(votes, consensus, rows.truth[given]).T
    # No vote can tell whether the truth sides with an ambiguous row's look or with its features.
    low, high = np.minimum(low, accuracy) - abs(leeway), np.maximum(high, accuracy) + abs(leeway)
    return accuracy, np.column_stack([low, high]).clip(0, 1)


def _intervals(votes: Votes, consensus: Consensus, right: np.ndarray) -> np.ndarray:
    """A vote counts by the evidence about it, apart from the trust that its annotator enjoys.

    So the interval is the binomial one if all true classes are certain, and wider if they are not.
    """
    trust = consensus.confusions.diagonal(axis1=1, axis2=2) @ consensus.rows.truth.mean(axis=0)
    trust, grid = trust[votes.annotators], (_EDGES[1:] + _EDGES[:-1]) / 2
    if_right, if_wrong = right / trust, (1 - right) / (1 - trust)
    logs = np.zeros((len(votes.names), len(grid)))
    for batch in gen_batches(len(right), 8192):
        likelihoods = np.outer(if_right[batch], grid) + np.outer(if_wrong[batch], 1 - grid)
        logs += sums(votes.annotators[batch], np.log(likelihoods), len(logs))
    below = np.pad(softmax(logs, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    return np.array([np.interp([0.025, 0.975], each, _EDGES) for each in below])


def worth_of_a_vote(votes: Votes, consensus: Consensus) -> np.ndarray:
    """Return the bits that a typical annotator's vote would tell of what each row looks like."""
    counts = np.bincount(votes.annotators, minlength=len(votes.names))
    typical, looks = np.average(consensus.confusions, axis=0, weights=counts), consensus.rows.looks
    gain = entr(looks @ typical).sum(axis=1) - looks @ entr(typical).sum(axis=1)
    return np.where(votes.known < 0, np.maximum(gain, 0), 0) / np.log(2)
