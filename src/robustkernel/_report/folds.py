"""How much less certain a score is when cross-validation's models share their training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._report.forecast import Forecast


@dataclass(frozen=True, eq=False)
class OuterFolds:
    """Each fold's training and test rows, and its inner folds' probabilities for the former."""

    splits: Sequence[tuple[NDArray, NDArray]]
    inner: Sequence[pd.DataFrame]  # indexed by position among the training rows

    @property
    def of_rows(self) -> NDArray:
        tests = [test for _, test in self.splits]
        return np.arange(len(tests)).repeat(list(map(len, tests)))[np.concat(tests).argsort()]

    def inflation(self, labels: NDArray, outer: Forecast) -> float:
        """Return the factor, from 1 to 2, on a variance that takes the rows as independent.

        Two rows each help to predict the other, so what a model learns by luck counts twice. That
        is the share of the rows' influence on ROC AUC which other models do not reproduce, and the
        inner folds have scored every row with other models.
        """
        pairs = []
        for (train, _), stated in zip(self.splits, self.inner, strict=True):
            rows = train[stated.index]
            both = outer, Forecast.of(labels[rows], stated)
            first, second = (each.measures["roc_auc"].influence for each in both)
            pairs.append([first[rows], second])
        (first, shared), (_, second) = np.inner(*[np.hstack(pairs)] * 2)
        # Where the classes are fully apart, no row has any influence.
        return float(2 - shared**2 / (first * second)) if first * second > 1e-30 else 1.0
