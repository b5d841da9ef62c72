"""The rows' classes and the annotators' confusions, each estimated from the other in turn."""

from dataclasses import dataclass

import numpy as np

from robustkernel._classification.crowd.annotators import Annotators, first_beliefs, first_shares
from robustkernel._classification.crowd.prior import Prior
from robustkernel._classification.crowd.rows import IMAGINED_KINDS, Rows, appearances, read_rows
from robustkernel._classification.crowd.votes import Votes, shares

_TOLERANCE, _MAX_ROUNDS = 1e-4, 300


@dataclass(frozen=True, eq=False)
class Consensus:
    rows: Rows
    prior: Prior
    likelihoods: np.ndarray  # (votes, classes): P(vote | class seen), by counts that leave it out
    confusions: np.ndarray  # (annotators, true class, vote)


def find_consensus(votes: Votes, scores: np.ndarray) -> Consensus:
    """Combine the votes with `scores` (rows, classes) that have not seen them.

    It ends when the rows' probabilities move by less than the tolerance, on average.
    """
    beliefs, prior = first_beliefs(votes), Prior.start(scores, first_shares(votes))
    kinds, before = shares(IMAGINED_KINDS), np.zeros(scores.shape)
    for _ in range(_MAX_ROUNDS):
        annotators = Annotators(votes, beliefs)
        rows = read_rows(votes, annotators.likelihoods, prior.probabilities, kinds)
        if np.abs(rows.truth - before).max(axis=1).mean() < _TOLERANCE:
            break
        beliefs, prior = annotators.beliefs(rows.seen), prior.improved(rows.draws)
        kinds, before = rows.kinds, rows.truth
    confusions = appearances(prior.probabilities, kinds) @ annotators.confusions()
    return Consensus(rows, prior, annotators.likelihoods, confusions)
