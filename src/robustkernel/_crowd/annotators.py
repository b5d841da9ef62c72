"""How annotators vote on what they see: a confusion matrix each, shrunk towards a style.

A style mixes four ways to vote: knowing the class, confusing it as the crowd does, slipping to any
other, and guessing by one's own habit whatever the row. Each row of a confusion matrix has a
Dirichlet prior about the style. A vote is judged by counts that leave it out, so it cannot vouch
for itself.
"""

from dataclasses import dataclass

import numpy as np

from robustkernel._crowd.votes import Votes, shares, sums

# Priors, as imagined votes. Those of the crowd's style say that most people know most classes.
_CROWD_STYLE = np.array([5.0, 1.0, 1.0, 1.0])
_OWN_STYLE = 4.0  # shared out as in the crowd's style
_HABIT = 1.0
_USUAL = 0.5  # for each cell of the crowd's confusions


@dataclass(frozen=True, eq=False)
class Beliefs:
    seen: np.ndarray  # (votes, classes): the probability that the annotator saw each class
    ways: np.ndarray  # (votes, 4): the probability of each way to the vote


class Annotators:
    """The counts that `beliefs` imply, and the probabilities of votes that follow from them."""

    def __init__(self, votes: Votes, beliefs: Beliefs) -> None:
        who, codes, k, own = votes.annotators, votes.codes, len(votes.classes), beliefs.seen
        counts = sums(who * k + codes, own, len(votes.names) * k)
        self._counts = counts.reshape(-1, k, k).transpose(0, 2, 1)  # annotator, class seen, vote
        self._alike = np.maximum(self._counts[who, :, codes] - own, 0)
        self._seen = np.maximum(self._counts.sum(axis=2)[who] - own, 0)

        ways = sums(who, beliefs.ways, len(votes.names))
        n_votes = ways.sum(axis=1, keepdims=True)
        # One busy annotator should not set the style that is expected of a newcomer.
        crowd = shares(_CROWD_STYLE + (_OWN_STYLE * ways / (n_votes + _OWN_STYLE)).sum(axis=0))
        self._styles = ways + _OWN_STYLE * crowd
        # A habit is learned from the guesses alone. Were it the share of all of one's votes, a
        # taste for a class could only be explained by rows of that class, and would inflate it.
        right, own_usual, guessed = np.eye(k)[codes], own * beliefs.ways[:, 1:2], beliefs.ways[:, 3]
        self._habits = sums(who, right * guessed[:, None], len(votes.names)) + _HABIT / k
        self._usual = sums(codes, own_usual, k).T + _USUAL

        usual = (self._usual.T[codes] - own_usual) / (self._usual.sum(axis=1) - own_usual)
        habit = (self._habits[who, codes] - guessed) / (self._habits.sum(axis=1)[who] - guessed)
        style = shares(self._styles[who] - beliefs.ways).T[:, :, None]
        # The probability of each way and vote, given the class seen: 4 x (votes, classes).
        self._ways = _mix(style, right, usual, habit[:, None])
        self._by_style = sum(self._ways)

    def likelihoods(self, strength: float) -> np.ndarray:
        """Return P(vote | class seen): (votes, classes). The style counts as `strength` votes."""
        return (self._alike + strength * self._by_style) / (self._seen + strength)

    def beliefs(self, seen: np.ndarray) -> Beliefs:
        """Add the way to each vote to these beliefs about what its annotator saw."""
        weights = seen / self._by_style
        return Beliefs(seen, np.column_stack([(way * weights).sum(axis=1) for way in self._ways]))

    def confusions(self, strength: float) -> np.ndarray:
        """Return P(vote | class seen) from all votes: (annotators, class seen, vote)."""
        style, right = shares(self._styles).T[:, :, None, None], np.eye(len(self._usual))
        ways = _mix(style, right, shares(self._usual), shares(self._habits)[:, None])
        return shares(self._counts + strength * sum(ways))


def _mix(
    style: np.ndarray, right: np.ndarray, usual: np.ndarray, habit: np.ndarray
) -> list[np.ndarray]:
    slip = (1 - right) / (right.shape[1] - 1)
    return [share * way for share, way in zip(style, (right, usual, slip, habit), strict=True)]


def first_beliefs(votes: Votes) -> Beliefs:
    """Start from each row's shares of the votes, and from the style expected of any crowd."""
    seen = shares(votes.by_row()[votes.rows])
    return Beliefs(seen, np.tile(shares(_CROWD_STYLE), (len(seen), 1)))


def first_shares(votes: Votes) -> np.ndarray:
    """Return each class's share of the votes, in which annotators count as far as they vary.

    Otherwise one who always gives a class could pass for an expert on rows that all belong to it.
    """
    counts, k = votes.by_annotator(), len(votes.classes)
    variety = 1 - np.square(shares(counts + _HABIT / k)).sum(axis=1)
    return shares(variety @ counts + 1 / k)
