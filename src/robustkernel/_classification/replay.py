"""A classifier made of out-of-fold scores alone, for the user's scorer to judge."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from robustkernel._classification.labels import Labels, rarity
from robustkernel._classification.likelihood import UNKNOWN, Observed, plain_decision
from robustkernel._classification.link import Decision
from robustkernel._classification.scores import predicted_codes
from robustkernel._search.scoring import Judge


class Replay(ClassifierMixin, BaseEstimator):
    """Stands in for one setting's fitted models, answering a scorer from out-of-fold `scores`."""

    def __init__(
        self, scores: np.ndarray, labels: Labels, classes: np.ndarray, class_weight: np.ndarray
    ) -> None:
        self.scores = scores
        self.labels = labels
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
            if len(np.unique(self.labels.codes[test])) < len(self.classes):
                return np.nan  # some scores need every class, and a rare one misses some folds
            raise

    def predict(self, X: Any) -> np.ndarray:
        return self.classes[predicted_codes(self._decisions())]

    def decision_function(self, X: Any) -> np.ndarray:
        return self._decisions()[:, 0] if len(self.classes) == 2 else self._decisions()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of the given label, which is what the scorer compares with."""
        return softmax(self._decision.logits(self._scores), axis=1)

    def _decisions(self) -> np.ndarray:
        return self._decision(self._scores) if self._needs_calibration else self._scores

    @cached_property
    def _needs_calibration(self) -> bool:
        """Whether the classifier's own boundary is not the one that the model would have."""
        sizes = np.bincount(self.labels.codes, self.labels.counts)
        return bool(np.ptp(self.class_weight) > 0 or rarity(sizes).any())

    @cached_property
    def _decision(self) -> Decision:
        codes, counts = self.labels.codes, self.labels.counts * np.isfinite(self.scores[:, 0])
        rows = Observed(self.scores, codes, np.full(len(codes), UNKNOWN), counts).sample()
        return plain_decision(rows).weighted(self.class_weight)
