"""Which labels to check, from out-of-fold scores and a model of the flips."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from robustkernel._selection.flips import FlipModel

_MIN_CLASS_ROWS = 5  # fewer cannot vouch for one another


@dataclass(frozen=True, eq=False)
class Audit:
    """Per row, P(label is right) and a suggested class; and the suspects, worst first."""

    quality: np.ndarray
    suggested: np.ndarray
    suspects: np.ndarray


def audit_labels(
    model: FlipModel, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> Audit:
    """Judge each label by its out-of-fold `scores` (rows, outputs).

    A suspect's scores favour another class, and its label is doubtful enough to raise the
    list's expected F1. A row with NaN scores gets the mean quality, and is no suspect.
    """
    scored = np.isfinite(scores[:, 0])
    quality, rival, disputed = judge(model, scores, codes)
    eligible = scored & (weights > 0)
    eligible &= np.bincount(codes, weights > 0)[codes] >= _MIN_CLASS_ROWS
    doubt = np.where(eligible, 1 - quality, 0)
    typical = doubt.sum() / max(1, eligible.sum())
    needed = max(
        _best_expected_f1(doubt) / 2,
        0.5 - 2 * typical,  # on nearly clean data, about more wrong than right
        1.02 * typical,  # scores that say nothing leave every row equally doubtful
    )
    flagged = disputed & (doubt > needed)
    suspects = np.flatnonzero(flagged)
    worst_first = suspects[np.argsort(quality[suspects], kind="stable")]
    return Audit(quality, np.where(flagged, rival, codes), worst_first)


def judge(
    model: FlipModel, scores: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each label's probability, its likeliest rival, and whether the scores disagree."""
    scored, scores = np.isfinite(scores[:, 0]), np.nan_to_num(scores)
    quality, rival = np.empty(len(codes)), np.empty_like(codes)
    disputed = np.empty(len(codes), dtype=bool)
    for batch in gen_batches(len(codes), 8192):
        before, after = model.beliefs(scores[batch], codes[batch])
        own = (np.arange(len(after)), codes[batch])
        quality[batch] = np.minimum(after[own], 1)
        disputed[batch] = before.argmax(axis=1) != codes[batch]
        after[own] = -1
        rival[batch] = after.argmax(axis=1)
    quality[~scored] = quality[scored].mean()
    return quality, rival, disputed


def _best_expected_f1(doubt: np.ndarray) -> float:
    """Return the F1 expected of the best list. A row raises it if its doubt is above half of it."""
    found = np.cumsum(np.sort(doubt)[::-1])
    return float(np.max(2 * found / (np.arange(1, len(doubt) + 1) + found[-1])))
