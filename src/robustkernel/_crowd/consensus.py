"""The rows' classes and the annotators' confusions, each estimated from the other in turn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from robustkernel._crowd.annotators import Annotators, Beliefs, first_beliefs, first_shares
from robustkernel._crowd.prior import Prior
from robustkernel._crowd.votes import Votes, sums

_STRENGTHS = (256, 64, 16, 4, 1)  # how many votes per class an annotator's style counts for
_LEAST_GAIN = 2.0  # in log likelihood, for a weaker style to be preferred
_TOLERANCE, _MAX_ROUNDS = 1e-3, 100


@dataclass(frozen=True, eq=False)
class Crowd:
    """What the annotators see, and how they vote on it."""

    beliefs: Beliefs
    likelihoods: np.ndarray  # (rows, classes): P(a row's votes | class), scaled to sum to 1
    confusions: np.ndarray  # (annotators, class, vote)
    log_likelihood: float  # of each row's votes, under counts that leave them out


@dataclass(frozen=True, eq=False)
class Consensus:
    """As `crowd`, but of the true classes, which differ where a row deceives every annotator."""

    truth: np.ndarray  # (rows, classes)
    confusions: np.ndarray
    crowd: Crowd


def find_consensus(votes: Votes, prior: Prior) -> Consensus:
    """Combine the votes with a `prior` whose scores have not seen them, and fit that prior."""
    crowd = fit_crowd(votes, prior)
    truth = np.where(votes.known[:, None] < 0, prior.posterior(crowd.likelihoods), votes.possible())
    return Consensus(truth, prior.appearances() @ crowd.confusions, crowd)


def fit_crowd(votes: Votes, prior: Prior) -> Crowd:
    """Loosen the annotators' styles for as long as that predicts their votes better."""
    # The classes' shares stay fixed until it is clear who guesses. Otherwise an annotator who
    # always gives one class would pass for an expert on rows that nearly all belong to it.
    shares = first_shares(votes)
    start = _settle(votes, first_beliefs(votes), _STRENGTHS[0], lambda _: shares)
    best = _settle(votes, start.beliefs, _STRENGTHS[0], prior.fit)
    for strength in _STRENGTHS[1:]:
        freer = _settle(votes, best.beliefs, strength, prior.fit)
        if freer.log_likelihood < best.log_likelihood + _LEAST_GAIN:
            break
        best = freer
    return best


def _settle(
    votes: Votes, beliefs: Beliefs, strength: float, prior: Callable[[np.ndarray], np.ndarray]
) -> Crowd:
    """Alternate until no row's probabilities move by more than the tolerance."""
    ruled_out = np.where(votes.possible(), 0, -np.inf)
    for _ in range(_MAX_ROUNDS):
        annotators = Annotators(votes, beliefs)
        logs = sums(votes.rows, np.log(annotators.likelihoods(strength)), votes.n_rows) + ruled_out
        likelihoods = softmax(logs, axis=1)
        logs += np.log(prior(likelihoods))
        truth, before = softmax(logs, axis=1), beliefs.truth
        beliefs = Beliefs(truth, annotators.ways(truth))
        if np.abs(truth - before).max() < _TOLERANCE:
            break
    confusions = annotators.confusions(strength)
    return Crowd(beliefs, likelihoods, confusions, logsumexp(logs, axis=1).sum())
