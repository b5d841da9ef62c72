"""What a noise model says of the labels: which to check, and how many are wrong."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from robustkernel._auditing.findings import LabelCount, most_doubted
from robustkernel._classification.calibration import Calibration
from robustkernel._classification.likelihood import UNKNOWN

# A suspect's doubt if any label is wrong, and its doubt with the chance that none is.
_LEAST_DOUBT_IF_ANY, _LEAST_DOUBT = 0.375, 0.125
_CELLS_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class LabelAudit:
    """Which labels look wrong, and how many are.

    Attributes
    ----------
    label_quality : ndarray of shape (n_samples,)
        The probability that each given label is right.
    suspects : ndarray
        Positions of the rows whose labels should be checked, worst first.
    suggested_labels : ndarray of shape (n_samples,)
        The likeliest other class for a suspect, the verdict for a checked row, and the given label
        for every other row.
    suggestion_proba : ndarray of shape (n_samples,)
        The probability that each suggested label is the true class.
    flip_rates : ndarray of shape (n_classes, n_classes)
        The share of each true class (row) that was given each label (column).
    wrong_share : float
        The share of the given labels that is wrong, with those that verdicts have overturned.
    wrong_share_interval : tuple of float
        Its 90% interval, as (low, high).
    """

    label_quality: np.ndarray
    suspects: np.ndarray
    suggested_labels: np.ndarray
    suggestion_proba: np.ndarray
    flip_rates: np.ndarray
    wrong_share: float
    wrong_share_interval: tuple[float, float]
    _label_count: LabelCount

    def __repr__(self) -> str:
        low, high = self.wrong_share_interval
        return (
            f"<LabelAudit: {len(self.suspects):,} suspects; {self.wrong_share:.1%} of "
            f"{self._label_count.labels:,} labels are wrong ({low:.1%} to {high:.1%})>"
        )


def audit(calibration: Calibration, classes: np.ndarray) -> LabelAudit:
    """Judge each label by its held-out scores. One that has none gets the mean quality."""
    noise, units, weights = calibration.noise.pruned(), calibration.units, calibration.weights
    labels, is_open = units.labels, units.true == UNKNOWN
    judged = is_open & (units.counts > 0)
    doubt, rival, rival_proba = np.empty(len(labels)), labels.copy(), np.empty(len(labels))
    moments = np.zeros((2, len(noise.fits)))  # of the number of wrong labels, under each fit
    for batch in gen_batches(len(labels), _CELLS_AT_ONCE // len(classes) + 1):
        own, counts = units.take(batch), (units.counts * judged)[batch]
        others = own.labels != np.arange(len(classes))[:, None]
        mean = np.zeros(others.shape)
        for at, (weight, (_, after)) in enumerate(
            zip(noise.weights, noise.beliefs(own), strict=True)
        ):
            wrong = (after * others).sum(axis=0)
            moments[:, at] += wrong @ counts, wrong * (1 - wrong) @ counts
            mean += weight * after * others
        doubt[batch], rival[batch], rival_proba[batch] = mean.sum(0), mean.argmax(0), mean.max(0)

    overturned = ~is_open & (units.given != UNKNOWN) & (units.given != units.true)
    shares = noise.share(moments, units.counts @ judged)
    if not calibration.beats_chance and calibration.known.rates is None:  # nothing bounds it
        shares[1:] = 0.0, 1 - 1 / len(classes)
    doubt[is_open & (weights > 0) & ~judged] = shares[0]

    any_wrong = noise.weights @ -np.expm1(-moments[0])
    least = max(_LEAST_DOUBT_IF_ANY * any_wrong, _LEAST_DOUBT)
    suspects = most_doubted(np.where(judged & calibration.beats_chance, doubt, 0), least)
    quality = (1 - doubt).clip(0, 1)
    suggested, proba = labels.copy(), quality.copy()
    suggested[suspects], proba[suspects] = rival[suspects], rival_proba[suspects]
    quality[overturned] = 0
    checked, subjects = calibration.known.true != UNKNOWN, calibration.known.subjects
    if subjects is not None:
        quality, suggested, proba = (each[subjects] for each in (quality, suggested, proba))
        rows = np.flatnonzero(calibration.rows.counts)
        listed, first = np.unique(subjects[rows], return_index=True)
        suspects, checked = (
            rows[first[listed.searchsorted(suspects)]],
            np.bincount(subjects, checked),
        )
    label_count = LabelCount.of(weights, checked > 0, overturned)
    share, low, high = label_count.with_found(shares, np.average(is_open, weights=weights))
    suggested = classes[suggested]
    return LabelAudit(
        quality, suspects, suggested, proba, noise.rates, share, (low, high), label_count
    )
