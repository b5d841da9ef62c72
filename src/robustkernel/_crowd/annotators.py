"""How annotators vote, given the true class: a confusion matrix each, shrunk towards a style.

A style mixes three ways to vote: knowing the class, making the crowd's usual mistakes, and guessing
by one's own habit whatever the row. Each row of a confusion matrix has a Dirichlet prior about the
style. A vote is judged by counts that leave it out, so it cannot vouch for itself.
"""

from dataclasses import dataclass

import numpy as np

from robustkernel._crowd.votes import Votes, sums

# Priors, as imagined votes. Those of the crowd's style say that most people know most classes.
_CROWD_STYLE = np.array([6.0, 1.0, 1.0])
_OWN_STYLE = 4.0  # shared out as in the crowd's style
_HABIT = 1.0
_MISTAKE = 0.5  # for each pair of classes


@dataclass(frozen=True, eq=False)
class Beliefs:
    truth: np.ndarray  # (rows, classes): the probability of each true class
    ways: np.ndarray  # (votes, 3): the probability that a vote was known, mistaken or guessed


class Annotators:
    """The counts that `beliefs` imply, and the probabilities of votes that follow from them."""

    def __init__(self, votes: Votes, beliefs: Beliefs) -> None:
        who, codes, k = votes.annotators, votes.codes, len(votes.classes)
        self._votes, own = votes, beliefs.truth[votes.rows]
        counts = sums(who * k + codes, own, len(votes.names) * k)
        self.counts = counts.reshape(-1, k, k).transpose(0, 2, 1)  # annotator, true class, vote
        self._alike = np.maximum(self.counts[who, :, codes] - own, 0)
        self._seen = np.maximum(self.counts.sum(axis=2)[who] - own, 0)

        ways = sums(who, beliefs.ways, len(votes.names))
        n_votes = ways.sum(axis=1, keepdims=True)
        # One busy annotator should not set the style that is expected of a newcomer.
        crowd = _shares(_CROWD_STYLE + (_OWN_STYLE * ways / (n_votes + _OWN_STYLE)).sum(axis=0))
        self._styles = ways + _OWN_STYLE * crowd
        self._habits = votes.by_annotator() + _HABIT / k

        wrong = own * (1 - np.eye(k))[codes]
        wrong *= beliefs.ways[:, 1:2] / (wrong.sum(axis=1, keepdims=True) + 1e-300)
        self._mistakes = sums(codes, wrong, k).T + _MISTAKE * (1 - np.eye(k))

        mistake = (self._mistakes.T[codes] - wrong) / (self._mistakes.sum(axis=1) - wrong)
        guess = (self._habits[who, codes] - 1) / (self._habits.sum(axis=1)[who] - 1)
        style = _shares(self._styles[who] - beliefs.ways).T[:, :, None]
        # The probability of each vote and way, given each true class: 3 x (votes, classes).
        self._ways = style[0] * np.eye(k)[codes], style[1] * mistake, style[2] * guess[:, None]
        self._by_style = sum(self._ways)

    def likelihoods(self, strength: float) -> np.ndarray:
        """Return P(vote | true class): (votes, classes). The style counts as `strength` votes."""
        return (self._alike + strength * self._by_style) / (self._seen + strength)

    def ways(self, truth: np.ndarray) -> np.ndarray:
        """Return the probability of each way to each vote, given these beliefs about the rows."""
        weights = truth[self._votes.rows] / self._by_style
        return np.column_stack([(way * weights).sum(axis=1) for way in self._ways])

    def confusions(self, strength: float) -> np.ndarray:
        """Return P(vote | true class) from all votes: (annotators, true class, vote)."""
        knows, errs, guesses = _shares(self._styles).T[:, :, None, None]
        by_style = knows * np.eye(len(self._mistakes)) + errs * _shares(self._mistakes)
        by_style += guesses * _shares(self._habits)[:, None]
        return _shares(self.counts + strength * by_style)


def first_beliefs(votes: Votes) -> Beliefs:
    """Start from each row's shares of the votes, as if nobody guessed more than usual."""
    truth = _shares((votes.by_row() + 1e-9) * votes.possible())
    right = truth[votes.rows, votes.codes]
    return Beliefs(truth, _shares(np.column_stack([right, 1 - right, np.zeros_like(right)]) + 0.1))


def first_shares(votes: Votes) -> np.ndarray:
    """Return each class's share of the votes, in which annotators count as far as they vary."""
    counts, k = votes.by_annotator(), len(votes.classes)
    variety = 1 - np.square(_shares(counts + _HABIT / k)).sum(axis=1)
    return _shares(variety @ counts + 1 / k)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)
