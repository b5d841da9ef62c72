"""What a consensus says of each annotator, and of where another vote would help."""

import numpy as np
from scipy.special import entr, softmax
from sklearn.utils import gen_batches

from robustkernel._crowd.consensus import Consensus, Crowd
from robustkernel._crowd.votes import Votes, sums

# Even steps of the angle are Jeffreys' prior on an accuracy.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 501)) ** 2


def accuracies(votes: Votes, consensus: Consensus) -> tuple[np.ndarray, np.ndarray]:
    """Return each annotator's share of right votes, and its 95% interval: NaN without votes."""
    right, n = consensus.truth[votes.rows, votes.codes], len(votes.names)
    counts, found = np.bincount(votes.annotators, None, n), np.bincount(votes.annotators, right, n)
    accuracy = found / np.maximum(counts, 1)
    low, high = _intervals(votes, consensus, right).T
    interval = np.column_stack([np.minimum(low, accuracy), np.maximum(high, accuracy)])
    accuracy[counts == 0] = interval[counts == 0] = np.nan
    return accuracy, interval


def _intervals(votes: Votes, consensus: Consensus, right: np.ndarray) -> np.ndarray:
    """A vote counts by the evidence about it, apart from the trust that its annotator enjoys.

    So the interval is the binomial one if all true classes are certain, and wider if they are not.
    """
    trust = consensus.confusions.diagonal(axis1=1, axis2=2) @ consensus.truth.mean(axis=0)
    trust, grid = trust[votes.annotators], (_EDGES[1:] + _EDGES[:-1]) / 2
    if_right, if_wrong = right / trust, (1 - right) / (1 - trust)
    logs = np.zeros((len(votes.names), len(grid)))
    for batch in gen_batches(len(right), 8192):
        likelihoods = np.outer(if_right[batch], grid) + np.outer(if_wrong[batch], 1 - grid)
        logs += sums(votes.annotators[batch], np.log(likelihoods), len(logs))
    below = np.pad(softmax(logs, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    return np.array([np.interp([0.025, 0.975], each, _EDGES) for each in below])


def worth_of_a_vote(votes: Votes, crowd: Crowd) -> np.ndarray:
    """Return the bits that a typical annotator's vote would tell of each row's class."""
    counts = np.bincount(votes.annotators, minlength=len(votes.names))
    typical, beliefs = np.average(crowd.confusions, axis=0, weights=counts), crowd.beliefs.truth
    gain = entr(beliefs @ typical).sum(axis=1) - beliefs @ entr(typical).sum(axis=1)
    return np.maximum(gain, 0) / np.log(2)
