"""How given labels arise from scores: a softmax draws the true class, which then may flip.

    P(true = i | f) = softmax(slope * f + offsets - log(class weight))_i
    P(given = j | f) = sum_i P(true = i | f) * rates[i, j]

For two classes that is a logistic curve whose floor and ceiling are the flip rates.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from robustkernel._selection.scores import as_counts, per_class

# Priors. Each class starts with so many imagined rows that kept their label, and that lost it.
_KEPT, _FLIPPED = 2.0, 0.5
_LOG_SLOPE_MEAN, _LOG_SLOPE_SPREAD = 0.7, 0.4  # for scores of unit size
_OFFSET_SPREAD = 0.7
_MAX_CELLS = 400_000  # rows x classes that a fit looks at


@dataclass(frozen=True, eq=False)
class Curve:
    """One fit of the model. `rates` is true class by given class, and its rows sum to 1."""

    slope: float
    offsets: np.ndarray
    rates: np.ndarray
    log_class_weight: np.ndarray

    def true_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return P(true class | scores) under the unweighted prior: (rows, classes)."""
        logits = self.slope * per_class(scores) + (self.offsets - self.log_class_weight)
        return softmax(logits, axis=1)


@dataclass(frozen=True, eq=False)
class FlipModel:
    """Fits with one common flip rate and with a rate per pair of classes, mixed by `evidence`."""

    common: Curve
    separate: Curve
    evidence: float

    @property
    def rates(self) -> np.ndarray:
        return self._mix(self.common.rates, self.separate.rates)

    @property
    def cautious(self) -> "FlipModel":
        """The same fits, with less belief in separate rates the more classes there are.

        With many classes they also soak up the overlap of similar classes, and are overconfident.
        """
        return replace(self, evidence=self.evidence / (len(self.common.rates) - 1))

    @property
    def slope(self) -> float:
        """What turns shifted scores into logits of the true class."""
        share = self.cautious.evidence
        return (1 - share) * self.common.slope + share * self.separate.slope

    @property
    def shift(self) -> np.ndarray:
        """What to add to each output so that it decides for the true class.

        Equal rates leave the best boundary where it is, so only unequal ones move it.
        """
        shift = self.evidence * self.separate.offsets / self.separate.slope
        return np.diff(shift) if len(shift) == 2 else shift

    def beliefs(self, scores: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return P(true class | scores) and P(true class | scores, given label)."""
        curves = (self.common, self.separate)
        before = [curve.true_probabilities(scores) for curve in curves]
        joint = [p * curve.rates.T[codes] for p, curve in zip(before, curves, strict=True)]
        return self._mix(*before), self._mix(*(p / p.sum(axis=1, keepdims=True) for p in joint))

    def _mix(self, common: np.ndarray, separate: np.ndarray) -> np.ndarray:
        return (1 - self.evidence) * common + self.evidence * separate


def fit_flip_model(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, class_weight: np.ndarray
) -> FlipModel:
    """Fit both curves to out-of-fold `scores` (rows, outputs), leaving out rows that are NaN."""
    posterior = _Posterior(scores, codes, weights, class_weight)
    k = len(class_weight)
    common = posterior.maximise(_start(k))
    separate = posterior.maximise(np.r_[common[:-1], np.full(k * k, common[-1])])
    gain = posterior.evaluate(separate)[2] - posterior.evaluate(common)[2]
    curve = posterior.curve(common)
    flips = posterior.class_counts[:, None] * curve.rates * (1 - np.eye(k))
    return FlipModel(curve, posterior.curve(separate), _evidence(gain, flips))


def fit_common_curve(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, class_weight: np.ndarray
) -> Curve:
    """Fit only the curve with one common flip rate."""
    posterior = _Posterior(scores, codes, weights, class_weight)
    return posterior.curve(posterior.maximise(_start(len(class_weight))))


def _start(n_classes: int) -> np.ndarray:
    return np.r_[_LOG_SLOPE_MEAN, np.zeros(n_classes), np.log(0.15 / (n_classes - 1))]


def _evidence(gain: float, expected_flips: np.ndarray) -> float:
    """Rise from 0 to 1 as the likelihood ratio climbs from chance to clearly significant.

    Under equal rates twice the `gain` is about chi-squared. A pair of classes that expects
    less than one flip adds less than one degree of freedom.
    """
    freedom = max(np.minimum(expected_flips, 1).sum() - 1, 1)
    return float(np.clip((2 * gain - freedom) / (3 * np.sqrt(freedom)), 0, 1))


class _Posterior:
    """The posterior of (log slope, offsets, log odds of a flip: one, or one per pair)."""

    def __init__(
        self, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, class_weight: np.ndarray
    ) -> None:
        k = len(class_weight)
        usable = np.isfinite(scores[:, 0]) & (class_weight[codes] > 0)
        rows, self.counts = _sample(codes, weights * usable, _MAX_CELLS // k)
        self.codes = codes[rows]
        self.class_counts = np.bincount(self.codes, self.counts, k)
        self.starts = np.flatnonzero(np.diff(self.codes, prepend=-1))
        spread = np.ascontiguousarray(per_class(scores[rows]).T)
        self.size = 2 * np.sqrt(np.average((spread**2).mean(axis=0), weights=self.counts)) + 1e-12
        self.size /= _separation(spread, self.counts)
        self.scores = spread / self.size
        relative = np.where(class_weight > 0, class_weight / class_weight.max(), 1)
        self.log_class_weight = np.log(relative)
        self.off_diagonal = 1 - np.eye(k)
        self.imagined = _KEPT * np.eye(k) + _FLIPPED / (k - 1) * self.off_diagonal

    def maximise(self, start: np.ndarray) -> np.ndarray:
        k = len(self.imagined)
        # No flip is likelier than keeping the label: otherwise classes could swap names.
        bounds = [(-5, 7)] + [(None, None)] * k + [(-25, 0)] * (len(start) - k - 1)
        return minimize(
            lambda x: self.evaluate(x)[:2],
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"ftol": 1e-8, "maxiter": 200},
        ).x

    def curve(self, x: np.ndarray) -> Curve:
        slope, offsets, rates = self._unpack(x)
        return Curve(slope / self.size, offsets, rates, self.log_class_weight)

    def evaluate(self, x: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Return minus the log posterior, its gradient, and the log likelihood."""
        slope, offsets, rates = self._unpack(x)
        before = softmax(slope * self.scores + (offsets - self.log_class_weight)[:, None], axis=0)
        joint = before * rates.take(self.codes, axis=1)
        given = joint.sum(axis=0)
        after = joint * (self.counts / given)
        surprise = before * self.counts - after

        pairs = self.imagined.copy()
        pairs[:, self.codes[self.starts]] += np.add.reduceat(after, self.starts, axis=1)
        by_odds = (pairs.sum(axis=1, keepdims=True) * rates - pairs) * self.off_diagonal
        stretch = (x[0] - _LOG_SLOPE_MEAN) / _LOG_SLOPE_SPREAD
        gradient, k = np.empty_like(x), len(offsets)
        gradient[0] = slope * np.vdot(surprise, self.scores) + stretch / _LOG_SLOPE_SPREAD
        gradient[1 : k + 1] = surprise.sum(axis=1) + offsets / _OFFSET_SPREAD**2
        gradient[k + 1 :] = by_odds.sum() if len(x) == k + 2 else by_odds.ravel()
        likelihood = self.counts @ np.log(given)
        prior = np.vdot(self.imagined, np.log(rates))
        prior -= (stretch**2 + offsets @ offsets / _OFFSET_SPREAD**2) / 2
        return -likelihood - prior, gradient, likelihood

    def _unpack(self, x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        k = len(self.imagined)
        log_odds = (x[k + 1 :] * self.off_diagonal.ravel()).reshape(k, k)
        return float(np.exp(x[0])), x[1 : k + 1], softmax(log_odds, axis=1)


def _separation(scores: np.ndarray, counts: np.ndarray) -> float:
    """Return 1 where `scores` (classes, rows) crowd the boundary, and more where they leave a gap.

    When every row of a cluster scores alike, labels cannot tell a flat curve from a steep one
    with flips. A gap speaks for the steep one, so it raises the prior slope. Every class must
    show it, since a large class scores alike under any imbalance.
    """
    second, first = np.sort(scores, axis=0)[-2:]
    winner, lead, k = scores.argmax(axis=0), first - second, len(scores)
    size, total, squares = (np.bincount(winner, counts * lead**p, k) for p in range(3))
    variation = size * squares / np.maximum(total**2, 1e-300) - 1
    crowded = np.pi / 2 - 1  # the squared variation of a half-normal lead
    variation = (size * variation + 2 * crowded) / (size + 2)
    return float(max(1, crowded / variation.max()) ** 0.7)


def _sample(codes: np.ndarray, weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return about `size` rows of positive weight, sorted by class, and what each counts for.

    Every class is thinned alike, except that small ones keep more rows, which count for less.
    """
    counts = as_counts(weights)
    share = min(1.0, size / np.count_nonzero(counts))
    rows, scaled = [], []
    for code in np.unique(codes[counts > 0]):
        members = np.flatnonzero((codes == code) & (counts > 0))
        n_kept = min(len(members), max(round(share * len(members)), 100))
        rows.append(members[np.linspace(0, len(members) - 1, n_kept).round().astype(np.intp)])
        scaled.append(counts[rows[-1]] * (share * len(members) / n_kept))
    return np.concatenate(rows), np.concatenate(scaled)
