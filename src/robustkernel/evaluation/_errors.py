"""The scores of predicted amounts, with their intervals and paired tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robustkernel.evaluation._intervals import Estimate, Units
from robustkernel.evaluation._measures import Measure
from robustkernel.evaluation._scores import SIGNIFICANCE, Comparison, PeerScore

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Errors(Comparison):
    """A model without intervals has no coverage."""

    titles: ClassVar = {
        "rmse": "RMSE",
        "mae": "MAE",
        "r2": "R²",
        "coverage": f"{CONFIDENCE:.0%} intervals cover",
    }
    baseline_name: ClassVar = "Always the mean"
    units: Units
    estimates: dict[str, Estimate]
    baseline: dict[str, float]
    peers: list[PeerScore]
    beats_chance: bool

    @classmethod
    def of(
        cls,
        y: NDArray,
        predicted: NDArray,
        intervals: NDArray | None = None,
        peers: Mapping[str, NDArray] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        units, ours = Units.of(groups, len(y)), _measures(y, predicted)
        estimates = {key: units.positive(ours[key]) for key in ("rmse", "mae")}
        # The share that is left unexplained is the one with a long upper tail.
        left, low, high = units.positive(Measure(1 - ours["r2"].value, ours["r2"].influence))
        estimates["r2"] = Estimate(1 - left, 1 - high, 1 - low)
        if intervals is not None:
            covered = _mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))
            estimates["coverage"] = units.share(covered, len(units.shares), len(y))
        compared = []
        for name, answers in (peers or {}).items():
            theirs = _measures(y, answers)
            p_values = {key: units.p_value(ours[key], theirs[key]) for key in theirs}
            leads = {key: (theirs[key].value > ours[key].value) == (key == "r2") for key in theirs}
            wins = [key for key in theirs if leads[key] and p_values[key] < SIGNIFICANCE]
            compared.append(PeerScore(name, _values(theirs), p_values, wins))
        mean, median = (_measures(y, np.full(len(y), each)) for each in (y.mean(), np.median(y)))
        # One wild amount swamps R squared, but not a paired difference of absolute errors.
        pair = ours["mae"], median["mae"]
        is_closer = pair[0].value < pair[1].value and units.p_value(*pair) < SIGNIFICANCE
        return cls(
            units, estimates, _values(mean), compared, bool(estimates["r2"].low > 0 or is_closer)
        )

    def show(self, key: str, value: float) -> str:
        if np.isnan(value):
            return "-"
        if key in ("coverage", "r2"):
            return format(value, ".1%" if key == "coverage" else "z.3f")
        return show_amount(value)


def show_amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


def _measures(y: NDArray, predicted: NDArray) -> dict[str, Measure]:
    errors = np.abs(y - predicted) + 1e-150
    squares, variance = _mean(errors**2), _mean((y - y.mean()) ** 2 + 1e-300)
    rmse, left = np.sqrt(squares.value), squares.value / variance.value
    return {
        "rmse": Measure(rmse, squares.influence / (2 * rmse)),
        "mae": _mean(errors),
        "r2": Measure(1 - left, (left * variance.influence - squares.influence) / variance.value),
    }


def _mean(values: NDArray) -> Measure:
    return Measure(mean := float(values.mean()), (values - mean) / len(values))


def _values(measures: dict[str, Measure]) -> dict[str, float]:
    return {key: float(each.value) for key, each in measures.items()}
