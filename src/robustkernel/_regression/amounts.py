"""Each row's amount and weight, on a scale that wrong values, a unit or an origin cannot move."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from robustkernel._base.weights import as_counts
from robustkernel._solvers.problems import Responses

_ONE_DEVIATION = 0.68  # the share of normal values within one standard deviation of their mean


@dataclass(frozen=True, eq=False)
class Amounts:
    """`records` are the separate observations that each row stands for, as in `Labels`."""

    values: np.ndarray
    weights: np.ndarray
    records: np.ndarray
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None) -> Self:
        weights = np.ones(len(values)) if weights is None else weights
        return cls(values, weights, as_counts(weights))

    @cached_property
    def centre(self) -> float:
        return quantile(self.values, self.weights, 0.5)

    @cached_property
    def scale(self) -> float:
        """A standard deviation that ignores the tails, and any heap at the centre."""
        distances = np.abs(self.values - self.centre)
        weights = self.weights * (distances > 0)
        return quantile(distances, weights, _ONE_DEVIATION) if weights.any() else 1.0

    @property
    def counts(self) -> np.ndarray:
        """The weights, scaled to the number of separate observations."""
        return self.weights * (self.records.sum() / self.weights.sum())

    @property
    def codes(self) -> np.ndarray:
        """The two halves, for checks that compare kinds of row."""
        return (self.values > self.centre).astype(np.intp)

    @property
    def responses(self) -> Responses:
        return responses_of(self.standard(self.values), self.weights)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale


def responses_of(values: np.ndarray, weights: np.ndarray) -> Responses:
    return Responses.of(np.zeros(len(values), np.intp), np.ones((1, 1)), values, weights)


def quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """A whole weight acts as so many copies. A tie between two values gives their middle."""
    return float(quantiles(values, weights, np.array([share]))[0])


def quantiles(values: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    order = np.flatnonzero(weights > 0)
    order = order[values[order].argsort()]
    below = weights[order].cumsum() / weights[order].sum()
    at = below.searchsorted([shares - 1e-9, shares + 1e-9]).clip(max=len(order) - 1)
    return values[order[at]].mean(axis=0)
