"""What the votes say: of each row's label, of each annotator, and of where another would help."""

import numpy as np
from scipy.special import entr, softmax
from sklearn.utils import gen_batches

from robustkernel._classification.crowd.consensus import Consensus, find_consensus
from robustkernel._classification.crowd.votes import Votes, shares, sums

# Even steps of the angle are Jeffreys' prior on an accuracy.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 501)) ** 2
_LEAST_WEIGHT = 0.02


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


def weighted_vote(votes: Votes) -> tuple[np.ndarray, np.ndarray]:
    """Return the class that best explains each row's votes, and a weight that says how clearly.

    The sizes of the classes play no part in that, or a rare one would lose all its rows. The
    weights restore them. Every class gets a row if it can be spared, and a row without votes has
    weight zero.
    """
    k, rows = len(votes.classes), np.arange(votes.n_rows)
    consensus = find_consensus(votes)
    logs = sums(votes.rows, np.log(consensus.likelihoods), votes.n_rows)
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
    weights = labelled * np.maximum(clarity, _LEAST_WEIGHT)
    factors = shares(consensus.rows.truth[labelled].sum(axis=0)) / shares(sums(codes, weights, k))
    return codes, labelled * np.maximum(weights * factors[codes], _LEAST_WEIGHT)
