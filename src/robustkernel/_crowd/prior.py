"""What is believed of a row's class before its votes are seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

_SURPRISE = 0.01  # the share of rows whose features say nothing, so that votes can overrule them
_SLOPE_SPREAD, _OFFSET_SPREAD = 3.0, 3.0  # of normal priors, for scores of unit size


class Prior:
    """A softmax of `scores` (rows, classes), with one slope and an offset per class.

    Where scores are NaN, the offsets alone decide.
    """

    def __init__(self, scores: np.ndarray) -> None:
        known = np.isfinite(scores[:, 0])
        self._scores = np.zeros(scores.shape)
        self._mean = scores[known].mean(axis=0)
        self._size = (scores[known] - self._mean).std() + 1e-9
        self._scores[known] = (scores[known] - self._mean) / self._size
        self._x = np.zeros(1 + scores.shape[1])
        self._precisions = np.r_[_SLOPE_SPREAD, np.full(scores.shape[1], _OFFSET_SPREAD)] ** -2

    def fit(self, likelihoods: np.ndarray) -> np.ndarray:
        """Return the probabilities that best explain these P(a row's votes | true class)."""
        bounds = [(0, None)] + [(None, None)] * self._scores.shape[1]
        self._x = minimize(self._cost, self._x, (likelihoods,), "L-BFGS-B", True, bounds=bounds).x
        return (1 - _SURPRISE) * self._softmax(self._x) + _SURPRISE / self._scores.shape[1]

    def line(self) -> tuple[float, np.ndarray]:
        """Return the fitted slope and offsets, for scores as they were given."""
        slope = float(self._x[0] / self._size)
        return slope, self._x[1:] - slope * self._mean

    def _softmax(self, x: np.ndarray) -> np.ndarray:
        return softmax(x[0] * self._scores + x[1:], axis=1)

    def _cost(self, x: np.ndarray, likelihoods: np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, and its gradient."""
        before = self._softmax(x)
        joint = (1 - _SURPRISE) * before * likelihoods
        explained = joint.sum(axis=1, keepdims=True)
        total = explained + _SURPRISE * likelihoods.mean(axis=1, keepdims=True)
        by_logit = (before * explained - joint) / total
        gradient = np.r_[np.vdot(by_logit, self._scores), by_logit.sum(axis=0)]
        return self._precisions @ x**2 / 2 - np.log(total).sum(), gradient + self._precisions * x
