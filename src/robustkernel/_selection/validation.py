"""Score every setting on every split, from out-of-fold scores alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.base import BaseEstimator, ClassifierMixin

from robustkernel._selection.calibration import Evidence, given_label_curve
from robustkernel._selection.curve import Curve
from robustkernel._selection.ranking import log_likelihoods
from robustkernel._selection.scores import predicted_codes
from robustkernel._solvers.targets import rarity

Judge = Callable[[Any], float]  # scores a fitted model on one test set


@dataclass(frozen=True, eq=False)
class Validation:
    """Out-of-fold scores (settings, rows, outputs), and the labels and test sets that judge them.

    Each method returns a table of shape (settings, splits), NaN where there is nothing to score.
    """

    oof: np.ndarray
    evidence: Evidence
    tests: Sequence[np.ndarray]

    @cached_property
    def scored(self) -> np.ndarray:
        """Whether each row has weight, and was held out."""
        scored = (self.evidence.weights > 0) & np.isfinite(self.oof[:, :, 0]).all(axis=0)
        if not scored.any():
            raise ValueError(
                "No row of positive weight was held out, so no setting can be scored. "
                "Give more rows, or a `cv` with test sets."
            )
        return scored

    def by_likelihood(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean log likelihood, and each setting's whole gain over the class shares."""
        rows, n_outputs = np.flatnonzero(self.scored), self.oof.shape[2]
        counts = self.evidence.counts * self.scored
        positive = self.evidence.codes[rows, None] == np.arange(n_outputs) + (n_outputs == 1)
        by_row = np.zeros(self.oof.shape[:2])
        by_row[:, rows] = [log_likelihoods(each[rows], positive, counts[rows]) for each in self.oof]
        table = np.full((len(self.oof), len(self.tests)), np.nan)
        for split, test in enumerate(self.tests):
            if counts[test].any():
                table[:, split] = by_row[:, test] @ counts[test] / counts[test].sum()
        shares = np.clip(counts[rows] @ positive / counts.sum(), 0, 1)
        chance = np.mean(xlogy(shares, shares) + xlogy(1 - shares, 1 - shares))
        return table, (summarise(table)[0] - chance) * counts.sum()

    def by_scorer(
        self, judge_of: Callable[[np.ndarray], Judge], classes: np.ndarray, class_weight: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return the scores of `judge_of(test rows)`, and the standard error of a good mean."""
        table = np.full((len(self.oof), len(self.tests)), np.nan)
        replays = [_Replay(scores, self.evidence, classes, class_weight) for scores in self.oof]
        for split, test in enumerate(self.tests):
            if len(test := test[self.scored[test]]):
                judge = judge_of(test)
                table[:, split] = [replay.judged(judge, test) for replay in replays]
        if np.isnan(table).all():
            raise ValueError(
                "scoring is undefined on every split. If it needs every class in each test set, "
                "use fewer folds or another score."
            )
        means, spreads = summarise(table)
        leaders = np.argsort(-means)[: max(1, len(replays) // 4)]
        n_scored = np.isfinite(table[leaders[0]]).sum()
        return table, float(np.nanmean(spreads[leaders]) / np.sqrt(max(1, n_scored - 1)))


def summarise(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each setting's mean and standard deviation over the splits that have a score."""
    scored = np.ma.masked_invalid(table)
    return scored.mean(axis=1).filled(np.nan), scored.std(axis=1).filled(np.nan)


class _Replay(ClassifierMixin, BaseEstimator):
    """Stands in for one setting's fitted models, answering a scorer from out-of-fold `scores`."""

    def __init__(
        self, scores: np.ndarray, evidence: Evidence, classes: np.ndarray, class_weight: np.ndarray
    ) -> None:
        self.scores = scores
        self.evidence = evidence
        self.classes = classes
        self.class_weight = class_weight

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def judged(self, judge: Judge, test: np.ndarray) -> float:
        self._scores = self.scores[test].astype(np.float64)
        try:
            return judge(self)
        except ValueError:
            if len(np.unique(self.evidence.codes[test])) < len(self.classes):
                return np.nan  # some scores need every class, and a rare one misses some folds
            raise

    def predict(self, X: Any) -> np.ndarray:
        return self.classes[predicted_codes(self._decisions())]

    def decision_function(self, X: Any) -> np.ndarray:
        return self._decisions()[:, 0] if len(self.classes) == 2 else self._decisions()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of the given label, which is what the scorer compares with."""
        return self._curve.true_probabilities(self._scores)

    def _decisions(self) -> np.ndarray:
        if not self._needs_calibration:
            return self._scores
        scales, offsets, _ = self._curve.decision()
        return self._scores * scales + offsets

    @cached_property
    def _needs_calibration(self) -> bool:
        """Whether the classifier's own boundary is not the one that the model would have."""
        sizes = np.bincount(self.evidence.codes, self.evidence.counts)
        return bool(np.ptp(self.class_weight) > 0 or rarity(sizes).any())

    @cached_property
    def _curve(self) -> Curve:
        return given_label_curve(self.scores, self.evidence).weighted(self.class_weight)
