"""How given labels arise from scores: a softmax draws the true class, which then may flip.

    P(true = i | f) = softmax(slopes * f + offsets)_i
    P(given = j | f) = sum_i P(true = i | f) * rates[i, j]

For two classes that is a logistic curve whose floor and ceiling are the flip rates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from robustkernel._classification.labels import rarity
from robustkernel._classification.scores import per_class

# Priors. Each class starts with so many imagined rows that kept their label, and that lost it.
_KEPT, _FLIPPED = 2.0, 0.5
# The log slope, for scores of unit size. With flips, the labels alone barely determine it.
_LOG_SLOPE, _LOG_SLOPE_SPREAD, _FREE_LOG_SLOPE_SPREAD = 0.7, 0.4, 2.0
# Scales of Student's t: a small departure from the classifier's own boundary is shrunk away, and a
# clear one is left alone.
_OFFSET_SCALE, _RARE_OFFSET_SCALE, _CLASS_SLOPE_SCALE = 0.7, 10.0, 0.15
_MAX_CELLS = 400_000  # rows x classes that a fit looks at


@dataclass(frozen=True, eq=False)
class Curve:
    """`rates` is true class by given class, and its rows sum to 1."""

    slopes: np.ndarray
    offsets: np.ndarray
    rates: np.ndarray

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.slopes * per_class(scores) + self.offsets

    def true_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return P(true class | scores): (rows, classes)."""
        return softmax(self.logits(scores), axis=1)

    def posterior(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return P(true class | scores, given label)."""
        with np.errstate(divide="ignore"):
            return softmax(self.logits(scores) + np.log(self.rates.T)[codes], axis=1)

    def towards(self, other: Self, share: float) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*((1 - share) * ours + share * theirs for ours, theirs in pairs))

    def weighted(self, class_weight: np.ndarray) -> Self:
        """Return the curve whose likeliest class is the one of least expected cost."""
        relative = np.maximum(class_weight / class_weight.max(), 1e-100)
        return type(self)(self.slopes, self.offsets + np.log(relative), self.rates)

    def decision(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Return a scale and an offset per output, and the slope that turns those into logits."""
        slope = float(self.slopes.mean())
        if len(self.slopes) == 2:
            return np.ones(1), np.diff(self.offsets) / slope, slope
        return self.slopes / slope, (self.offsets - np.median(self.offsets)) / slope, slope


class Likelihood:
    """Fits curves to `scores` (rows, outputs) and `codes`, in which every class has some count.

    The parameters are the log slope, each class's departure from it, each class's logit at the
    mean score, and the log odds of a flip: none, one for all pairs of classes, or one for each.
    """

    def __init__(self, scores: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> None:
        k = max(2, scores.shape[1])
        rows, self.counts = _sample(codes, counts, _MAX_CELLS // k)
        self.scores, self.codes = scores[rows], codes[rows]
        self.class_counts = np.bincount(self.codes, self.counts, k)
        self.off_diagonal = 1 - np.eye(k)
        self._starts = np.flatnonzero(np.diff(self.codes, prepend=-1))
        self._imagined = _KEPT * np.eye(k) + _FLIPPED / (k - 1) * self.off_diagonal
        rare = rarity(self.class_counts).max()
        self._offset_scale = (1 - rare) * _OFFSET_SCALE + rare * _RARE_OFFSET_SCALE

        shares, by_class = self.counts / self.counts.sum(), per_class(self.scores)
        mean = shares @ by_class
        centred = np.ascontiguousarray((by_class - mean).T)
        self._size = 2 * np.sqrt(centred.var(axis=0) @ shares) + 1e-9
        self._mean, self._centred = mean / self._size, centred / self._size

    def __call__(self, curve: Curve) -> float:
        """Return the log likelihood of the given labels."""
        given = (curve.true_probabilities(self.scores) * curve.rates.T[self.codes]).sum(axis=1)
        return float(self.counts @ np.log(given + 1e-300))

    def without_flips(self) -> Curve:
        k = len(self.class_counts)
        start = np.r_[np.zeros(1 + k), np.log(self.class_counts / self.class_counts.mean())]
        return self._maximise(start, np.eye(k), _LOG_SLOPE, _FREE_LOG_SLOPE_SPREAD)

    def with_flips(self, start: Curve, separation: float, log_odds: np.ndarray) -> Curve:
        """Fit one rate or a rate per pair, as `log_odds` starts them.

        Given none, keep the rates of `start`. `separation` multiplies the prior slope.
        """
        log_slopes = np.log(start.slopes * self._size)
        levels = start.offsets + start.slopes * self._size * self._mean
        expected = _LOG_SLOPE + np.log(separation)
        common = log_slopes.mean()
        x = np.r_[max(common, expected), log_slopes - common, levels, log_odds]
        return self._maximise(x, start.rates, expected, _LOG_SLOPE_SPREAD)

    def _maximise(self, start: np.ndarray, rates: np.ndarray, *slope_prior: float) -> Curve:
        k = len(rates)
        bounds = [(-7, 9)] + [(-9, 9) if k > 2 else (0, 0)] * k + [(None, None)] * k
        # No flip is likelier than keeping the label: otherwise classes could swap names.
        bounds += [(-25, 0)] * (len(start) - len(bounds))
        options = {"ftol": 1e-9, "maxiter": 300}
        arguments = (rates, *slope_prior)
        x = minimize(
            self._cost, start, arguments, "L-BFGS-B", True, bounds=bounds, options=options
        ).x
        slopes, levels, rates = self._unpack(x, rates)
        offsets = levels - slopes * self._mean
        return Curve(slopes / self._size, offsets - offsets.mean(), rates)

    def _cost(
        self, x: np.ndarray, rates: np.ndarray, log_slope: float, spread: float
    ) -> tuple[float, np.ndarray]:
        """Return minus the log posterior, and its gradient."""
        k = len(rates)
        slopes, levels, rates = self._unpack(x, rates)
        before = softmax(slopes[:, None] * self._centred + levels[:, None], axis=0)
        joint = before * rates.take(self.codes, axis=1)
        given = joint.sum(axis=0) + 1e-300
        after = joint * (self.counts / given)
        surprise = before * self.counts - after

        offsets = levels - slopes * self._mean
        offset_cost, by_offset = _student(offsets - offsets.mean(), self._offset_scale)
        by_offset -= by_offset.mean()
        slope_cost, by_slope = _student(x[1 : k + 1], _CLASS_SLOPE_SCALE)
        stretch = (x[0] - log_slope) / spread
        cost = offset_cost + slope_cost + stretch**2 / 2 - self.counts @ np.log(given)

        gradient = np.empty_like(x)
        by_log_slope = slopes * (np.vecdot(surprise, self._centred) - by_offset * self._mean)
        gradient[0] = by_log_slope.sum() + stretch / spread
        gradient[1 : k + 1] = by_log_slope + by_slope
        gradient[k + 1 : 2 * k + 1] = surprise.sum(axis=1) + by_offset
        if n_odds := len(x) - 2 * k - 1:
            pairs = self._imagined + np.add.reduceat(after, self._starts, axis=1)
            by_odds = (pairs.sum(axis=1, keepdims=True) * rates - pairs) * self.off_diagonal
            gradient[-n_odds:] = by_odds.sum() if n_odds == 1 else by_odds.ravel()
            cost -= np.vdot(self._imagined, np.log(rates))
        return cost, gradient

    def _unpack(self, x: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, ...]:
        k = len(rates)
        if len(log_odds := x[2 * k + 1 :]):
            rates = softmax((log_odds * self.off_diagonal.ravel()).reshape(k, k), axis=1)
        return np.exp(x[0] + x[1 : k + 1]), x[k + 1 : 2 * k + 1], rates


def _student(x: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
    """Return minus the log density of Student's t with two degrees of freedom, and its gradient."""
    return 1.5 * np.log1p((x / scale) ** 2 / 2).sum(), 3 * x / (2 * scale**2 + x**2)


def _sample(codes: np.ndarray, counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return about `size` rows of positive count, sorted by class, and what each counts for.

    Every class is thinned alike, except that small ones keep more rows, which count for less.
    """
    share = min(1.0, size / np.count_nonzero(counts))
    rows, scaled = [], []
    for code in np.unique(codes[counts > 0]):
        members = np.flatnonzero((codes == code) & (counts > 0))
        n_kept = min(len(members), max(round(share * len(members)), 100))
        rows.append(members[np.linspace(0, len(members) - 1, n_kept).round().astype(np.intp)])
        scaled.append(counts[rows[-1]] * (share * len(members) / n_kept))
    return np.concatenate(rows), np.concatenate(scaled)
