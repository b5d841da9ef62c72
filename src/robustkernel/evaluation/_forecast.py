"""Class probabilities beside the labels that judge them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel.evaluation import _measures as measures
from robustkernel.evaluation._grid import class_order
from robustkernel.evaluation._intervals import Estimate, Units
from robustkernel.evaluation._measures import Claims, Measure

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Threshold(NamedTuple):
    """What comes of predicting a class wherever its probability reaches `threshold`."""

    threshold: float
    predicted: int
    precision: float
    recall: float


@dataclass(frozen=True, eq=False)
class Forecast:
    classes: list[str]
    truth: NDArray  # (rows, classes)
    probabilities: NDArray

    @classmethod
    def of(cls, labels: NDArray, probabilities: pd.DataFrame) -> Self:
        """`probabilities` has a column per class. A class without one has probability zero."""
        classes = pd.unique(np.concatenate([probabilities.columns, labels], dtype=object))
        index = pd.Index(classes[class_order(classes)], dtype=object)
        truth = index.get_indexer(labels)[:, None] == np.arange(len(index))
        known = probabilities.reindex(columns=index, fill_value=0).to_numpy(float)
        return cls([str(name) for name in index], truth, known)

    def of_class_shares(self) -> "Forecast":
        shares = np.broadcast_to(self.truth.mean(axis=0), self.truth.shape)
        return Forecast(self.classes, self.truth, shares)

    @cached_property
    def ranked(self) -> "Forecast":
        """Of two classes, the rarer alone. Of more, all."""
        if len(self.classes) != 2:
            return self
        sizes = self.truth.sum(axis=0)
        rarer = [0 if sizes[0] < sizes[1] else 1]
        return Forecast(
            [self.classes[rarer[0]]], self.truth[:, rarer], self.probabilities[:, rarer]
        )

    @property
    def positive_class(self) -> str | None:
        has_both = len(self.classes) == 2 and self.truth.any(axis=0).all()
        return self.ranked.classes[0] if has_both else None

    @property
    def claims(self) -> Claims:
        return Claims.of(self.ranked.truth, self.ranked.probabilities)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The scores on which two models can be tested for a difference."""
        ranked = self.ranked.truth, self.ranked.probabilities
        return {
            "roc_auc": measures.over_classes(measures.roc_auc, *ranked),
            "average_precision": measures.over_classes(measures.average_precision, *ranked),
            "log_loss": measures.log_loss(self.truth, self.probabilities),
        }

    def estimates(self, units: Units) -> dict[str, Estimate]:
        present = self.truth[:, self.truth.any(axis=0)].T
        least = min(units.count(rows) for rows in present)
        # The rows of equal classes that would measure the classes' mean score as well.
        balanced = len(present) ** 2 / np.sum(1 / present.sum(axis=1))
        most = max(least, (len(present) - 1) * balanced)
        by_class = units.by_class(self.truth)
        area = pooled = self.measures["roc_auc"]
        if units.folds is not None:
            # A fold with more rows of a class has a model that saw fewer, and rates it lower.
            # So pairs of rows from different folds bias the area downwards.
            within = partial(measures.roc_auc_within, units.folds)
            area = measures.over_classes(within, self.ranked.truth, self.ranked.probabilities)
        _, low, high = by_class.share(area, least, most)
        return {
            "roc_auc": Estimate(pooled.value, min(low, pooled.value), max(high, pooled.value)),
            "average_precision": by_class.share(self.measures["average_precision"], least, most),
            "log_loss": units.positive(self.measures["log_loss"]),
            "calibration_error": units.sum_of_sizes(self.claims.gaps()),
        }

    def thresholds(self) -> list[Threshold]:
        """For the positive class, if there is one."""
        if self.positive_class is None:
            return []
        stated, truth = self.claims
        table = []
        for threshold in THRESHOLDS:
            chosen = truth[stated >= threshold]
            precision = chosen.mean() if len(chosen) else np.nan
            table.append(Threshold(threshold, len(chosen), precision, chosen.sum() / truth.sum()))
        return table
