"""How the votes on one row hang together, and what they say of its true class.

Each row has a look: the class that it seems to be. A view of the row is its look, or strays to a
fresh draw from the row's prior. Each annotator votes on a view, and the true class is one more.

- A clear row's views never stray. This is the model of Dawid and Skene.
- Half of an ambiguous row's views stray, so no number of votes makes its class certain.
- A deceptive row's look is any class at random. The annotators all see it, and the truth strays.

The prior was learned from this crowd's votes, and shares their mistakes. So where the truth strays,
the features' part in it counts half.
"""

from dataclasses import dataclass

import numpy as np

from robustkernel._classification.crowd.votes import Votes, shares, sums

# For clear, ambiguous and deceptive rows.
IMAGINED_KINDS = np.array([16.0, 3.5, 0.5])
_VOTE_STRAYS = np.array([0.0, 0.5, 0.0])
_TRUTH_STRAYS = np.array([0.0, 0.5, 1.0])
_AMBIGUOUS = 1
_KIND_ROUNDS = 5  # they cost little, and the kinds are slow to settle


@dataclass(frozen=True, eq=False)
class Rows:
    """What is believed of the rows, given their votes."""

    kinds: np.ndarray  # the shares of clear, ambiguous and deceptive rows
    truth: np.ndarray  # (rows, classes)
    leeway: np.ndarray  # the change in `truth`, were it never to stray on an ambiguous row
    looks: np.ndarray  # (rows, classes)
    seen: np.ndarray  # (votes, classes): the view behind each vote
    draws: np.ndarray  # (rows, classes): how often each class was drawn from the prior


def read_rows(votes: Votes, likelihoods: np.ndarray, prior: np.ndarray, kinds: np.ndarray) -> Rows:
    """Apply Bayes' rule to P(vote | view) and each row's `prior`, and improve `kinds` by EM."""
    views = _Views(likelihoods, prior[votes.rows], _VOTE_STRAYS)
    truths = _Views(votes.possible(), flatter := _flatter(prior), _TRUTH_STRAYS)
    logs = np.array([sums(votes.rows, each, votes.n_rows) for each in np.log(views.likelihoods)])
    logs += np.log(truths.likelihoods * [prior, prior, np.full_like(prior, 1 / prior.shape[1])])
    joint = np.exp(logs - logs.max(axis=(0, 2), keepdims=True))  # kind, row, look
    by_kind = joint.sum(axis=2)
    for _ in range(_KIND_ROUNDS):
        kinds = shares(IMAGINED_KINDS + kinds * (by_kind @ (1 / (kinds @ by_kind))))
    joint *= (kinds[:, None] / (kinds @ by_kind))[:, :, None]

    seen, strayed = views.posterior(joint[:, votes.rows])
    truth, truth_strayed = truths.posterior(joint)
    draws = joint[:-1].sum(axis=0) + sums(votes.rows, strayed, votes.n_rows) + truth_strayed
    ambiguous = joint[_AMBIGUOUS] * (votes.known < 0)[:, None]
    leeway = _TRUTH_STRAYS[_AMBIGUOUS] * (
        ambiguous - ambiguous.sum(axis=1, keepdims=True) * flatter
    )
    return Rows(kinds, shares(truth), leeway, joint.sum(axis=0), seen, draws)


def appearances(prior: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Return the share of each true class (row) that an annotator sees as each class (column)."""
    flatter, same = _flatter(prior), 0.0
    pairs = kinds[-1] * flatter.sum(axis=0)[:, None] / prior.shape[1]
    for share, vote, truth in zip(kinds[:-1], _VOTE_STRAYS, _TRUTH_STRAYS, strict=False):
        same += share * (1 - vote) * (1 - truth)
        pairs = pairs + share * (truth * flatter + (1 - truth) * vote * prior).T @ prior
    return shares(pairs + same * np.diag(prior.sum(axis=0)))


def _flatter(prior: np.ndarray) -> np.ndarray:
    return shares(np.sqrt(prior * prior.mean(axis=0)))


class _Views:
    """Views that stray this often in each kind of row, with P(evidence | view) for each."""

    def __init__(self, evidence: np.ndarray, prior: np.ndarray, strays: np.ndarray) -> None:
        self._evidence, self._drawn = evidence, evidence * prior
        self._strays, rate = strays, strays[:, None, None]
        drawn = self._drawn.sum(axis=1, keepdims=True)
        # P(evidence | look): (kinds, views, classes). A checked class rules some looks out.
        self.likelihoods = np.maximum((1 - rate) * evidence + rate * drawn, 1e-250)

    def posterior(self, joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From P(kind, look), return P(view), and the part of it in which the view strayed."""
        weights = joint / self.likelihoods
        strayed = self._drawn * (self._strays @ weights.sum(axis=2))[:, None]
        return self._evidence * np.tensordot(1 - self._strays, weights, 1) + strayed, strayed
