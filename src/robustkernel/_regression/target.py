"""An amount as the target of a search: least squares, on each row as far as it is believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from robustkernel._regression.amounts import responses_of
from robustkernel._search.scoring import Judge, scored_rows
from robustkernel._search.target import Target
from robustkernel._solvers.problems import Responses

_FARTHEST = 1e4  # a wrong amount has no weight, but must not overflow either


@dataclass(frozen=True, eq=False)
class AmountTarget(Target):
    """Standardised `values`, and how far each training set, and last all rows, `believes` them."""

    values: np.ndarray
    weights: np.ndarray
    observations: np.ndarray
    believes: np.ndarray

    @cached_property
    def responses(self) -> Responses:
        return responses_of(self.values.clip(-_FARTHEST, _FARTHEST), self.weights)

    @property
    def counts(self) -> np.ndarray:
        return self.observations * self.believes[-1]

    def take(self, rows: np.ndarray) -> "AmountTarget":
        by_row = self.values, self.weights, self.observations, self.believes
        return AmountTarget(*(each[..., rows] for each in by_row))

    def shares(self, sets: np.ndarray) -> np.ndarray:
        return sets * self.believes

    def score(self, oof: np.ndarray, tests: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood is normal, which asks for the mean."""
        counts = self.counts * scored_rows(oof, self.weights) + 1e-300
        values = self.responses.margins
        squares = np.square(np.nan_to_num(oof[..., 0]) - values)
        errors = squares @ counts / counts.sum() + 1e-12
        variance = np.cov(values, aweights=counts, bias=True) + 1e-12
        table = np.full((len(oof), len(tests)), np.nan)
        for split, test in enumerate(tests):
            if counts[test].sum() > 1e-100:
                own = squares[:, test] @ counts[test] / counts[test].sum()
                table[:, split] = -(np.log(2 * np.pi * errors) + own / errors) / 2
        return table, counts.sum() / 2 * np.log(variance / errors)


class AmountReplay(RegressorMixin, BaseEstimator):
    """Stands in for one setting's fitted models, answering a scorer from held-out `predictions`."""

    def __init__(self, predictions: np.ndarray) -> None:
        self.predictions = predictions

    def judged(self, judge: Judge, test: np.ndarray) -> float:
        self._answers = self.predictions[test]
        return judge(self)

    def predict(self, X: Any) -> np.ndarray:
        return self._answers
