"""What is believed of a row's class before its votes are seen."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

_SURPRISE = 0.01  # the share of rows whose features say nothing, so that votes can overrule them
_SLOPE_SPREAD, _OFFSET_SPREAD = 3.0, 3.0  # of normal priors, for scores of unit size
_MOST_DECEPTIVE = 0.4
_DECEPTION_EVIDENCE = 3.0  # in log likelihood; overlapping classes give much the same votes


class Prior:
    """A softmax of `scores` (rows, classes), with one slope and an offset per class.

    Where scores are NaN, the offsets alone decide. A share `deceptive` of the rows look like
    another class to every annotator.
    """

    def __init__(self, scores: np.ndarray) -> None:
        known, self._k = np.isfinite(scores[:, 0]), scores.shape[1]
        self._scores = np.zeros(scores.shape)
        self._mean = scores[known].mean(axis=0)
        self._size = (scores[known] - self._mean).std() + 1e-9
        self._scores[known] = (scores[known] - self._mean) / self._size
        self._x = np.zeros(2 + self._k)  # the slope, the offsets and the deceptive share
        self._precisions = np.r_[_SLOPE_SPREAD**-2, np.full(self._k, _OFFSET_SPREAD**-2), 0]

    def fit(self, likelihoods: np.ndarray) -> np.ndarray:
        """Return the probabilities that best explain these P(a row's votes | its class)."""
        self._x = self._maximise(likelihoods, 0.0).x
        return self._probabilities()

    def posterior(self, likelihoods: np.ndarray) -> np.ndarray:
        """Fit again, with deceptive rows if there is evidence of them. Return P(true class)."""
        plain, free = (self._maximise(likelihoods, most) for most in (0.0, _MOST_DECEPTIVE))
        self._x = free.x if plain.fun - free.fun > _DECEPTION_EVIDENCE else plain.x
        joint = self._probabilities() * (likelihoods @ self.appearances().T)
        return joint / joint.sum(axis=1, keepdims=True)

    def appearances(self) -> np.ndarray:
        """Return the share of each true class (row) that looks like each class (column)."""
        return np.where(np.eye(self._k), 1 - self._x[-1], self._x[-1] / (self._k - 1))

    def line(self) -> tuple[float, np.ndarray]:
        """Return the fitted slope and offsets, for scores as they were given."""
        slope = float(self._x[0] / self._size)
        return slope, self._x[1:-1] - slope * self._mean

    def _probabilities(self) -> np.ndarray:
        return (1 - _SURPRISE) * self._softmax(self._x) + _SURPRISE / self._k

    def _softmax(self, x: np.ndarray) -> np.ndarray:
        return softmax(x[0] * self._scores + x[1:-1], axis=1)

    def _maximise(self, likelihoods: np.ndarray, most_deceptive: float) -> Any:
        bounds = [(0, None), *[(None, None)] * self._k, (0, most_deceptive)]
        start = np.r_[self._x[:-1], most_deceptive / 8]
        return minimize(self._cost, start, (likelihoods,), "L-BFGS-B", True, bounds=bounds)

    def _cost(self, x: np.ndarray, likelihoods: np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, and its gradient. Each row's `likelihoods` sum to 1."""
        before, change = (1 - _SURPRISE) * self._softmax(x), 1 - self._k * likelihoods
        change /= self._k - 1
        joint = before * (likelihoods + x[-1] * change)
        explained = joint.sum(axis=1, keepdims=True)
        total = explained + _SURPRISE / self._k
        by_logit = (before * explained / (1 - _SURPRISE) - joint) / total
        by_share = -np.vdot(before / total, change)
        gradient = np.r_[np.vdot(by_logit, self._scores), by_logit.sum(axis=0), by_share]
        return self._precisions @ x**2 / 2 - np.log(total).sum(), gradient + self._precisions * x
