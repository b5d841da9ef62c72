"""How annotators vote on what they see: by a style, or by confusions of their own.

A style mixes four ways to vote: knowing the class, confusing it as the crowd does, slipping to any
other, and guessing by one's own habit whatever the row. An annotator with quirks has a confusion
matrix, whose rows have Dirichlet priors about that style. A vote is judged by counts that leave it
out, so it cannot vouch for itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from robustkernel._classification.crowd.votes import Votes, shares, sums

# Priors, as imagined votes. Those of the crowd's style say that most people know most classes.
_CROWD_STYLE = np.array([5.0, 1.0, 1.0, 1.0])
_OWN_STYLE = 4.0  # shared out as in the crowd's style
_HABIT = 1.0
_USUAL = 0.5  # for each cell of the crowd's confusions
_STRENGTH = 4.0  # in the annotator's style, for each row of their own confusions
_QUIRKS = np.log(1 / 3)  # the prior log odds that an annotator has them


@dataclass(frozen=True, eq=False)
class Beliefs:
    seen: np.ndarray  # (votes, classes): the probability that the annotator saw each class
    ways: np.ndarray  # (votes, 4): the probability of each way to the vote
    quirks: np.ndarray  # (votes,): the log of its likelihood with quirks, over that without


class Annotators:
    """The counts that `beliefs` imply, and the probabilities of votes that follow from them."""

    def __init__(self, votes: Votes, beliefs: Beliefs) -> None:
        who, codes, seen = votes.annotators, votes.codes, beliefs.seen
        n, k = len(votes.names), len(votes.classes)
        ways = sums(who, beliefs.ways, n)
        n_votes = ways.sum(axis=1, keepdims=True)
        # One busy annotator should not set the style that is expected of a newcomer.
        crowd = shares(_CROWD_STYLE + (_OWN_STYLE * ways / (n_votes + _OWN_STYLE)).sum(axis=0))
        self._styles = ways + _OWN_STYLE * crowd
        # A habit is learned from the guesses alone. Were it the share of all of one's votes, a
        # taste for a class could only be explained by rows of that class, and would inflate it.
        right, as_usual, guessed = np.eye(k)[codes], seen * beliefs.ways[:, 1:2], beliefs.ways[:, 3]
        self._habits = sums(who, right * guessed[:, None], n) + _HABIT / k
        self._usual = sums(codes, as_usual, k).T + _USUAL

        usual = (self._usual.T[codes] - as_usual) / (self._usual.sum(axis=1) - as_usual)
        habit = (self._habits[who, codes] - guessed) / (self._habits.sum(axis=1)[who] - guessed)
        style = shares(self._styles[who] - beliefs.ways).T[:, :, None]
        # The probability of each way and vote, given the class seen: 4 x (votes, classes).
        self._ways = _mix(style, right, usual, habit[:, None])
        self._by_style = sum(self._ways)

        counts = sums(who * k + codes, seen, n * k)
        self._counts = counts.reshape(n, k, k).transpose(0, 2, 1)  # annotator, class seen, vote
        alike = np.maximum(self._counts[who, :, codes] - seen, 0)
        total = np.maximum(self._counts.sum(axis=2)[who] - seen, 0)
        self._by_quirks = (alike + _STRENGTH * self._by_style) / (total + _STRENGTH)
        self._quirks = _QUIRKS + sums(who, beliefs.quirks, n)
        quirky = expit(self._quirks[who] - beliefs.quirks)[:, None]
        # P(vote | class seen): (votes, classes).
        self.likelihoods = quirky * self._by_quirks + (1 - quirky) * self._by_style

    def beliefs(self, seen: np.ndarray) -> Beliefs:
        """Complete these beliefs about what was seen, which must follow from `likelihoods`."""
        weights = seen / self._by_style
        ways = np.column_stack([(way * weights).sum(axis=1) for way in self._ways])
        unvoted = seen / self.likelihoods  # what would be believed without the vote itself
        odds = (unvoted * self._by_quirks).sum(axis=1) / (unvoted * self._by_style).sum(axis=1)
        return Beliefs(seen, ways, np.log(odds))

    def confusions(self) -> np.ndarray:
        """Return P(vote | class seen) from all votes: (annotators, class seen, vote)."""
        style, right = shares(self._styles).T[:, :, None, None], np.eye(len(self._usual))
        by_style = sum(_mix(style, right, shares(self._usual), shares(self._habits)[:, None]))
        quirky = expit(self._quirks)[:, None, None]
        return quirky * shares(self._counts + _STRENGTH * by_style) + (1 - quirky) * by_style


def _mix(
    style: np.ndarray, right: np.ndarray, usual: np.ndarray, habit: np.ndarray
) -> list[np.ndarray]:
    slip = (1 - right) / (right.shape[1] - 1)
    return [share * way for share, way in zip(style, (right, usual, slip, habit), strict=True)]


def first_beliefs(votes: Votes) -> Beliefs:
    """Start from each row's shares of the votes, and from the style expected of any crowd."""
    seen = shares(votes.by_row()[votes.rows])
    return Beliefs(seen, np.tile(shares(_CROWD_STYLE), (len(seen), 1)), np.zeros(len(seen)))


def first_shares(votes: Votes) -> np.ndarray:
    """Return each class's share of the votes, in which annotators count as far as they vary.

    Otherwise one who always gives a class could pass for an expert on rows that all belong to it.
    """
    counts, k = votes.by_annotator(), len(votes.classes)
    variety = 1 - np.square(shares(counts + _HABIT / k)).sum(axis=1)
    return shares(variety @ counts + 1 / k)
