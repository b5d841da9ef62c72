"""The true classes and the annotators' confusions, each estimated from the other in turn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from robustkernel._crowd.annotators import Annotators, Beliefs, first_beliefs
from robustkernel._crowd.prior import Prior
from robustkernel._crowd.votes import Votes, sums

_STRENGTHS = (256, 64, 16, 4, 1)  # how many votes per class an annotator's style counts for
_LEAST_GAIN = 2.0  # in log likelihood, for a weaker style to be preferred
_TOLERANCE, _MAX_ROUNDS = 1e-3, 100


@dataclass(frozen=True, eq=False)
class Consensus:
    beliefs: Beliefs
    likelihoods: np.ndarray  # (rows, classes): P(a row's votes | true class), scaled to sum to 1
    confusions: np.ndarray  # (annotators, true class, vote)
    log_likelihood: float  # of each row's votes, under counts that leave them out

    @property
    def truth(self) -> np.ndarray:
        return self.beliefs.truth


def find_consensus(votes: Votes, prior: Prior) -> Consensus:
    """Combine the votes with a `prior` whose scores have not seen them, and fit that prior."""
    # Classes stay equally likely until it is clear who guesses. Otherwise an annotator who always
    # gives one class would pass for an expert on rows that nearly all belong to it.
    start = _settle(votes, first_beliefs(votes), _STRENGTHS[0], np.ones_like)
    best = _settle(votes, start.beliefs, _STRENGTHS[0], prior.fit)
    for strength in _STRENGTHS[1:]:
        freer = _settle(votes, best.beliefs, strength, prior.fit)
        if freer.log_likelihood < best.log_likelihood + _LEAST_GAIN:
            break
        best = freer
    prior.fit(best.likelihoods)
    return best


def _settle(
    votes: Votes, beliefs: Beliefs, strength: float, prior: Callable[[np.ndarray], np.ndarray]
) -> Consensus:
    """Alternate until no row's probabilities move by more than the tolerance."""
    ruled_out = np.where(votes.possible(), 0, -np.inf)
    for _ in range(_MAX_ROUNDS):
        annotators = Annotators(votes, beliefs)
        logs = sums(votes.rows, np.log(annotators.likelihoods(strength)), votes.n_rows)
        logs += ruled_out
        likelihoods = softmax(logs, axis=1)
        logs += np.log(prior(likelihoods))
        truth, before = softmax(logs, axis=1), beliefs.truth
        beliefs = Beliefs(truth, annotators.ways(truth))
        if np.abs(truth - before).max() < _TOLERANCE:
            break
    confusions = annotators.confusions(strength)
    return Consensus(beliefs, likelihoods, confusions, logsumexp(logs, axis=1).sum())
