"""From out-of-fold scores to the curves that give probabilities, or to the class shares."""

from dataclasses import dataclass, replace

import numpy as np

from robustkernel._classification.chance import gain_over_chance, significant_gain
from robustkernel._classification.curve import Curve, Likelihood
from robustkernel._classification.flips import FlipModel, fit_flip_model, with_stray_flips
from robustkernel._classification.labels import Labels
from robustkernel._classification.scores import per_class

# Without evidence of signal, probabilities still keep the order of the rows: their logits have at
# least this slope, and they have at most this standard deviation.
_FAINT_SLOPE, _FAINT_SPREAD = 0.02, 0.035


@dataclass(frozen=True, eq=False)
class Calibration:
    flips: FlipModel
    beats_chance: bool


def calibrate(
    scores: np.ndarray, labels: Labels, n_settings: int, share_of_flags: float = 0.0
) -> Calibration:
    """Fit the curves to `scores` (rows, outputs), which are NaN where a row was not scored."""
    known, needed, gain = _Scored(scores, labels), significant_gain(n_settings), 0.0
    seen = known.labels
    if len(known.classes) > 1:
        gain = gain_over_chance(known.scores, seen.codes, seen.records, seen.groups)
    if gain > needed:
        flips = fit_flip_model(known.scores, seen.codes, seen.counts, share_of_flags)
        return Calibration(FlipModel(*map(known.widened, vars(flips).values())), beats_chance=True)
    curve = with_stray_flips(_faint(scores, labels, gain / needed), labels.records.sum())
    return Calibration(FlipModel(curve, curve, curve), beats_chance=False)


def given_label_curve(scores: np.ndarray, labels: Labels) -> Curve:
    """Return the curve that best predicts the labels as they are given."""
    known = _Scored(scores, labels)
    if len(known.classes) < 2:
        return _faint(scores, labels, 0.0)
    seen = known.labels
    return known.widened(Likelihood(known.scores, seen.codes, seen.counts).without_flips())


def _faint(scores: np.ndarray, labels: Labels, belief: float) -> Curve:
    """Return a nearly flat curve at the class shares, with up to this share of the fitted slopes.

    A signal that misses the test may yet be real, so it is shrunk, and not discarded.
    """
    known, counts = np.nan_to_num(scores), labels.counts
    mean = np.average(per_class(known), axis=0, weights=counts)
    slopes, sizes = np.full(len(mean), _FAINT_SLOPE), np.bincount(labels.codes, counts, len(mean))
    if belief > 0:
        fitted = given_label_curve(scores, labels)
        beliefs = fitted.true_probabilities(known)
        spread = np.sqrt(np.cov(beliefs.T, aweights=counts, bias=True).max())
        slopes += fitted.slopes * min(belief, _FAINT_SPREAD / (spread + 1e-300))
    # Shares that differ by no more than chance should not outvote that signal (James-Stein).
    present = sizes[sizes > 0]
    chi_squared = len(present) * present.var() / present.mean() + 1e-300
    power = max(1e-9, 1 - (len(present) - 1) / chi_squared)
    curve, wanted = Curve(slopes, -slopes * mean, np.eye(len(mean))), sizes**power
    curve = curve.weighted(wanted)
    # A slope raises a rare class's mean probability above that at the mean score.
    reached = np.average(curve.true_probabilities(known), axis=0, weights=counts)
    return curve.weighted(wanted / np.maximum(reached, 1e-300))


class _Scored:
    """The rows that have a score and some weight, and the classes that those rows have."""

    def __init__(self, scores: np.ndarray, labels: Labels) -> None:
        rows = np.flatnonzero(np.isfinite(scores[:, 0]) & (labels.weights > 0))
        self._sizes = np.bincount(labels.codes, labels.weights, max(2, scores.shape[1]))
        self.classes = np.flatnonzero(np.bincount(labels.codes[rows]))
        seen = labels.take(rows)
        self.labels = replace(seen, codes=self.classes.searchsorted(seen.codes))
        self.scores = self._all_scores = scores[rows]
        if len(self.classes) < len(self._sizes) > 2:
            self.scores = self.scores[:, self.classes]

    def widened(self, curve: Curve) -> Curve:
        """Add the other classes to a curve. They keep their labels, and the classifier's scores.

        Nothing vouches for those scores, so such a class gets no more than its share on average.
        """
        k = len(self._sizes)
        slopes, offsets, rates = np.full(k, curve.slopes.mean()), np.zeros(k), np.eye(k)
        slopes[self.classes], offsets[self.classes] = curve.slopes, curve.offsets
        rates[np.ix_(self.classes, self.classes)] = curve.rates
        whole = Curve(slopes, offsets, rates)
        reached = whole.true_probabilities(self._all_scores).mean(axis=0) + 1e-300
        allowed = np.minimum(self._sizes / self._sizes.sum() / reached, 1)
        allowed[self.classes] = 1
        return whole.weighted(allowed)
