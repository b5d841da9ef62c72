"""Which labels to check, from out-of-fold scores and a model of the flips."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from robustkernel._classification.calibration import Calibration
from robustkernel._classification.curve import Curve

_MIN_CLASS_ROWS = 5  # fewer cannot vouch for one another
_SUSPICION = 1 / 3  # the belief in flips that fit the labels, but that overlap would explain too
_RIVAL_ODDS = 2.0  # how much likelier than its label the features must make another class


@dataclass(frozen=True, eq=False)
class Audit:
    """Per row, P(label is right), a suggested class and P(it is right); and the suspects."""

    quality: np.ndarray
    suggested: np.ndarray
    suggestion_proba: np.ndarray
    suspects: np.ndarray  # worst first


def audit_labels(
    calibration: Calibration,
    scores: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    trusted: np.ndarray | bool = False,
) -> Audit:
    """Judge each label by its out-of-fold `scores` (rows, outputs).

    A suspect's scores clearly favour another class, and its label is doubtful enough to raise
    the list's expected F1. A row with NaN scores gets the mean quality, and is no suspect.
    A `trusted` label is certain.
    """
    suspected, rival, _ = judge(calibration.flips.suspected, scores, codes)
    claimed, _, disputed = judge(calibration.flips.claimed, scores, codes)
    quality = np.where(trusted, 1.0, claimed + _SUSPICION * (suspected - claimed))
    eligible = np.isfinite(scores[:, 0]) & (weights > 0) & calibration.beats_chance
    eligible &= np.bincount(codes, weights > 0)[codes] >= _MIN_CLASS_ROWS
    eligible &= np.logical_not(trusted)
    doubt = np.where(eligible, 1 - suspected, 0)
    # On nearly clean data, a suspect is about as likely to be wrong as right, or more.
    needed = max(_best_expected_f1(doubt) / 2, 0.5 - 2 * doubt.sum() / max(1, eligible.sum()))
    suspects = np.flatnonzero(disputed & (doubt > needed))
    suspects = suspects[np.argsort(quality[suspects], kind="stable")]
    suggested, proba = codes.copy(), quality.copy()
    suggested[suspects] = rival[suspects]
    if len(suspects):
        low, high = (
            curve.posterior(scores[suspects], codes[suspects])[
                range(len(suspects)), rival[suspects]
            ]
            for curve in (calibration.flips.claimed, calibration.flips.suspected)
        )
        proba[suspects] = low + _SUSPICION * (high - low)
    return Audit(quality, suggested, proba, suspects)


def judge(
    curve: Curve, scores: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each label's probability, its likeliest rival, and whether the scores disagree."""
    scored, scores = np.isfinite(scores[:, 0]), np.nan_to_num(scores)
    quality, rival = np.empty(len(codes)), np.empty_like(codes)
    disputed = np.empty(len(codes), dtype=bool)
    for batch in gen_batches(len(codes), 8192):
        posterior = curve.posterior(scores[batch], codes[batch])
        own = (np.arange(len(posterior)), codes[batch])
        quality[batch] = np.minimum(posterior[own], 1)
        logits = curve.logits(scores[batch])
        disputed[batch] = logits.max(axis=1) - logits[own] > np.log(_RIVAL_ODDS)
        posterior[own] = -1
        rival[batch] = posterior.argmax(axis=1)
    quality[~scored] = quality[scored].mean()
    return quality, rival, disputed


def _best_expected_f1(doubt: np.ndarray) -> float:
    """Return the F1 expected of the best list. A row raises it if its doubt is above half of it."""
    found = np.cumsum(np.sort(doubt)[::-1])
    return float(np.max(2 * found / (np.arange(1, len(doubt) + 1) + found[-1])))
