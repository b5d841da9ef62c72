"""What is believed of a row's class before its votes are seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

_SURPRISE = 0.01  # the share of rows whose features say nothing, so that votes can overrule them
_SPREAD = 3.0  # of normal priors on the slope and the offsets, for scores of unit size


@dataclass(frozen=True, eq=False)
class Prior:
    """A softmax of `scores` (rows, classes), with one slope and an offset per class."""

    scores: np.ndarray  # less their `mean`, and divided by their `size`
    mean: np.ndarray
    size: float
    slope: float
    offsets: np.ndarray

    @classmethod
    def start(cls, scores: np.ndarray, shares: np.ndarray) -> Self:
        """Start from these `shares` of the classes. Where scores are NaN, offsets alone decide."""
        mean = np.nanmean(scores, axis=0)
        size, logs = float(np.nanstd(scores - mean)) + 1e-9, np.log(shares)
        scores = np.nan_to_num((scores - mean) / size)
        return cls(scores, mean, size, 0.0, logs - logs.mean())

    @cached_property
    def probabilities(self) -> np.ndarray:
        return (1 - _SURPRISE) * self._softmax + _SURPRISE / len(self.offsets)

    @cached_property
    def _softmax(self) -> np.ndarray:
        return softmax(self.slope * self.scores + self.offsets, axis=1)

    def line(self) -> tuple[float, np.ndarray]:
        """Return the slope and the offsets, for scores as they were given."""
        slope = self.slope / self.size
        return slope, self.offsets - slope * self.mean

    def improved(self, draws: np.ndarray) -> Self:
        """Take a Newton step towards explaining how often each row drew each class."""
        p = self._softmax
        draws = draws * (1 - _SURPRISE) * p / self.probabilities
        fitted = draws.sum(axis=1, keepdims=True) * p
        centred = self.scores - (p * self.scores).sum(axis=1, keepdims=True)
        x = np.r_[self.slope, self.offsets]
        gradient = np.r_[np.vdot(draws, centred), (draws - fitted).sum(axis=0)] - x / _SPREAD**2
        cross = (fitted * centred).sum(axis=0, keepdims=True)
        by_offsets = np.diag(fitted.sum(axis=0)) - fitted.T @ p
        hessian = np.block([[np.vdot(fitted, centred**2), cross], [cross.T, by_offsets]])
        step = np.linalg.solve(hessian + np.eye(len(x)) / _SPREAD**2, gradient)
        x += step / max(1, np.abs(step).max())  # a longer step can overshoot
        return replace(self, slope=max(float(x[0]), 0.0), offsets=x[1:])
