"""The rows' classes and the annotators' confusions, each estimated from the other in turn."""

from dataclasses import dataclass

import numpy as np

from robustkernel._crowd.annotators import Annotators, Beliefs, first_beliefs, first_shares
from robustkernel._crowd.prior import Prior
from robustkernel._crowd.rows import IMAGINED_KINDS, Rows, appearances, read_rows
from robustkernel._crowd.votes import Votes, shares

_STRENGTHS = (256, 64, 16)  # how many votes per class an annotator's style counts for
_LEAST_GAIN = 2.0  # in log likelihood, for a weaker style to be preferred
_TOLERANCE, _MAX_ROUNDS = 1e-4, 300


@dataclass(frozen=True, eq=False)
class Consensus:
    rows: Rows
    prior: Prior
    beliefs: Beliefs
    likelihoods: np.ndarray  # (votes, classes): P(vote | class seen), by counts that leave it out
    confusions: np.ndarray  # (annotators, true class, vote)


def find_consensus(votes: Votes, scores: np.ndarray) -> Consensus:
    """Combine the votes with `scores` (rows, classes) that have not seen them.

    The annotators' styles are loosened for as long as that predicts their votes better.
    """
    prior = Prior.start(scores, first_shares(votes))
    best = _settle(votes, first_beliefs(votes), prior, shares(IMAGINED_KINDS), _STRENGTHS[0])
    for strength in _STRENGTHS[1:]:
        freer = _settle(votes, best.beliefs, best.prior, best.rows.kinds, strength)
        if freer.rows.log_likelihood < best.rows.log_likelihood + _LEAST_GAIN:
            break
        best = freer
    return best


def _settle(
    votes: Votes, beliefs: Beliefs, prior: Prior, kinds: np.ndarray, strength: float
) -> Consensus:
    """Alternate until the rows' probabilities move by less than the tolerance, on average."""
    before = np.zeros_like(prior.scores)
    for _ in range(_MAX_ROUNDS):
        annotators = Annotators(votes, beliefs)
        likelihoods = annotators.likelihoods(strength)
        rows = read_rows(votes, likelihoods, prior.probabilities, kinds)
        beliefs = annotators.beliefs(rows.seen)
        if np.abs(rows.truth - before).max(axis=1).mean() < _TOLERANCE:
            break
        before, prior, kinds = rows.truth, prior.improved(rows.draws), rows.kinds
    confusions = appearances(prior.probabilities, kinds) @ annotators.confusions(strength)
    return Consensus(rows, prior, beliefs, likelihoods, confusions)
