"""The rows' classes and the annotators' confusions, each estimated from the other in turn."""

from dataclasses import dataclass

import numpy as np

from robustkernel._classification.crowd.annotators import Annotators, first_beliefs, first_shares
from robustkernel._classification.crowd.rows import IMAGINED_KINDS, Rows, appearances, read_rows
from robustkernel._classification.crowd.votes import Votes, shares

_TOLERANCE, _MAX_ROUNDS = 1e-4, 300
_SURPRISE = 0.01  # the share of rows whose features say nothing, so that votes can overrule them


@dataclass(frozen=True, eq=False)
class Consensus:
    rows: Rows
    likelihoods: np.ndarray  # (votes, classes): P(vote | class seen), by counts that leave it out
    confusions: np.ndarray  # (annotators, true class, vote)


def find_consensus(votes: Votes, proba: np.ndarray | None = None) -> Consensus:
    """Combine the votes with calibrated probabilities (rows, classes) that have not seen them.

    Without any, every row's prior is the classes' shares, which are estimated too. It ends when
    the rows' probabilities move by less than the tolerance, on average.
    """
    k, sizes = len(votes.classes), first_shares(votes)
    beliefs, kinds, before = first_beliefs(votes), shares(IMAGINED_KINDS), np.zeros(k)
    for _ in range(_MAX_ROUNDS):
        prior = np.tile(shares(sizes), (votes.n_rows, 1)) if proba is None else proba
        prior, annotators = (1 - _SURPRISE) * prior + _SURPRISE / k, Annotators(votes, beliefs)
        rows = read_rows(votes, annotators.likelihoods, prior, kinds)
        if np.abs(rows.truth - before).max(axis=1).mean() < _TOLERANCE:
            break
        beliefs, sizes = annotators.beliefs(rows.seen), rows.draws.sum(axis=0) + 1 / k
        kinds, before = rows.kinds, rows.truth
    confusions = appearances(prior, kinds) @ annotators.confusions()
    return Consensus(rows, annotators.likelihoods, confusions)
