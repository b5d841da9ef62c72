"""Join a fitted CV estimator with the votes that its labels came from."""

from typing import Any

import numpy as np

from robustkernel._crowd.consensus import Consensus, find_consensus
from robustkernel._crowd.votes import Votes
from robustkernel._estimators.validation import check_labels
from robustkernel._selection.curve import Curve
from robustkernel._selection.scores import per_class


def reconcile(estimator: Any, votes: Votes, codes: np.ndarray) -> Consensus:
    """Find the consensus, and make the estimator's probabilities and audit follow it.

    `codes` are the labels that it was fitted on. It is not fitted again: each row's consensus has
    seen its neighbours' votes, and would hand them back to those neighbours as their prior.
    """
    scales, offsets = estimator._oof_to_decision
    scores = per_class(estimator.oof_decision_.reshape(len(codes), -1) * scales + offsets)
    consensus = find_consensus(votes, scores)
    truth, (slope, intercepts) = consensus.rows.truth, consensus.prior.line()
    if estimator._beats_chance and slope > 0:
        _recalibrate(estimator, slope, intercepts, truth.sum(axis=0))
    _audit(estimator, truth, codes, np.bincount(votes.rows, None, len(codes)) > 0)
    return consensus


def _recalibrate(estimator: Any, slope: float, intercepts: np.ndarray, sizes: np.ndarray) -> None:
    """Its own curve was fitted to weighted labels, whose class shares are not the true ones."""
    k = len(sizes)
    costs = check_labels(estimator.classes_, sizes, estimator.class_weight, k)[1].class_factors()
    curve = Curve(np.full(k, slope), intercepts, np.eye(k)).weighted(costs)
    _, shifts, estimator._slope = curve.decision()
    estimator._expansion = estimator._expansion.rescaled(1.0, shifts)
    estimator._oof_to_decision = estimator._oof_to_decision + np.outer([0, 1], shifts)


def _audit(estimator: Any, truth: np.ndarray, codes: np.ndarray, voted: np.ndarray) -> None:
    quality, best = truth[np.arange(len(codes)), codes], truth.argmax(axis=1)
    suspects = np.flatnonzero(voted & (best != codes))
    estimator.label_quality_ = np.where(voted, quality, 1.0)
    estimator.suspects_ = suspects[np.argsort(quality[suspects], kind="stable")]
    estimator.suggested_labels_ = estimator.classes_[best]
    estimator.suggestion_proba_ = truth.max(axis=1)
