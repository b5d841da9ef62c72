"""How well predictions match labels: overall, by class, and beside other models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from robustkernel.evaluation._forecast import Forecast
from robustkernel.evaluation._grid import Grid, class_order
from robustkernel.evaluation._intervals import Estimate, Units
from robustkernel.evaluation._measures import mean

TITLES = {
    "accuracy": "Accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "calibration_error": "Calibration error",
}
SIGNIFICANCE = 0.05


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
        if not self.inner:  # another kind of model, which may owe everything to luck
            return 2.0
        pairs = []
        for (train, _), stated in zip(self.splits, self.inner, strict=True):
            rows = train[stated.index]
            both = outer, Forecast.of(labels[rows], stated)
            first, second = (each.measures["roc_auc"].influence for each in both)
            pairs.append([first[rows], second])
        (first, shared), (_, second) = np.inner(*[np.hstack(pairs)] * 2)
        # Where the classes are fully apart, no row has any influence.
        return float(2 - shared**2 / (first * second)) if first * second > 1e-30 else 1.0


@dataclass(frozen=True)
class ClassScore:
    """One class's scores, which are NaN where there is no row to measure them on."""

    name: str
    rows: int
    recall: float
    precision: float
    f1: float


@dataclass(frozen=True)
class PeerScore:
    """Another model's scores on the same rows, and tests of their differences from ours."""

    name: str
    values: dict[str, float]
    p_values: dict[str, float]
    wins: list[str]  # the scores on which it is better by more than chance explains

    @property
    def accuracy(self) -> float:
        return self.values["accuracy"]

    @property
    def p_value(self) -> float:
        """That of the first score."""
        return next(iter(self.p_values.values()))


class Comparison:
    """A model's scores, beside its peers' and those of a constant answer."""

    titles: ClassVar[Mapping[str, str]]
    baseline_name: ClassVar[str]
    units: Units
    estimates: dict[str, Estimate]

    @property
    def rows(self) -> int:
        return len(self.units.codes)

    def show(self, key: str, value: float) -> str:
        return show(key, value)

    def show_interval(self, key: str) -> str:
        _, low, high = self.estimates[key]
        return "-" if np.isnan(low) else f"{self.show(key, low)} to {self.show(key, high)}"


@dataclass(frozen=True)
class Scores(Comparison):
    """Scores are keyed as in `TITLES`. A model without probabilities has only accuracy."""

    titles: ClassVar = TITLES
    baseline_name: ClassVar = "Always the class shares"
    units: Units
    estimates: dict[str, Estimate]
    baseline: dict[str, float]
    balanced_accuracy: float
    classes: list[ClassScore]
    confusion: Grid
    forecast: Forecast | None
    peers: list[PeerScore]

    @property
    def accuracy(self) -> float:
        return self.estimates["accuracy"].value

    @property
    def interval(self) -> tuple[float, float]:
        return self.estimates["accuracy"][1:]

    @property
    def beats_chance(self) -> bool:
        """False if the intervals of accuracy and ROC AUC both reach down to a constant answer's."""
        if self.largest_class.rows == self.rows:  # rows of one class cannot show that
            return True
        keys = self.estimates.keys() & {"accuracy", "roc_auc"}
        return any(self.estimates[key].low > self.baseline[key] for key in keys)

    @property
    def largest_class(self) -> ClassScore:
        return max(self.classes, key=lambda score: score.rows)


def score(
    labels: ArrayLike,
    predictions: ArrayLike,
    peers: Mapping[str, ArrayLike],
    probabilities: pd.DataFrame | None = None,
    peer_probabilities: Mapping[str, pd.DataFrame] | None = None,
    groups: ArrayLike | None = None,
    folds: OuterFolds | None = None,
) -> Scores:
    """Score our answers, and each peer's for the same rows, against `labels`."""
    labels, predictions = np.asarray(labels, dtype=object), np.asarray(predictions, dtype=object)
    confusion, units = count_pairs(labels, predictions), Units.of(groups, len(labels))
    classes, correct = _class_scores(confusion), labels == predictions
    forecast = None if probabilities is None else Forecast.of(labels, probabilities)
    if forecast and folds:
        units = replace(units, folds=folds.of_rows, inflation=folds.inflation(labels, forecast))
    estimates = {"accuracy": units.share(mean(correct), len(units.shares), len(labels))}
    baseline = {"accuracy": max(each.rows for each in classes) / len(labels)}
    if forecast:
        estimates |= forecast.estimates(units)
        baseline |= _values(forecast.of_class_shares(), units)
    theirs = {name: Forecast.of(labels, own) for name, own in (peer_probabilities or {}).items()}
    compared = [
        _peer_score(
            name, units, correct, labels == np.asarray(own, object), forecast, theirs.get(name)
        )
        for name, own in peers.items()
    ]
    balanced = float(np.nanmean([each.recall for each in classes]))
    return Scores(units, estimates, baseline, balanced, classes, confusion, forecast, compared)


def out_of_fold_scores(estimator: Any, labels: ArrayLike, groups: ArrayLike | None) -> Scores:
    """Score a search's own held-out rows, which chose the settings and so flatter the model."""
    stated = estimator._held_out_proba()
    groups = None if groups is None else np.asarray(groups)[stated.index]
    predictions = stated.columns[stated.to_numpy().argmax(axis=1)]
    return score(np.asarray(labels)[stated.index], predictions, {}, stated, groups=groups)


def show(name: str, value: float) -> str:
    """A score as it is printed."""
    if np.isnan(value):
        return "-"
    return f"{value:.1%}" if name == "accuracy" else f"{value:.3f}"


def count_pairs(rows: NDArray, columns: NDArray) -> Grid:
    """Count how often each label in `rows` meets each label in `columns`."""
    codes, classes = pd.factorize(np.concatenate([rows, columns], dtype=object))
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    order = class_order(classes)
    return Grid([str(name) for name in classes[order]], counts[np.ix_(order, order)])


def _class_scores(confusion: Grid) -> list[ClassScore]:
    hits = np.diag(confusion.values)
    given, predicted = confusion.values.sum(axis=1), confusion.values.sum(axis=0)
    with np.errstate(invalid="ignore"):
        columns = (given, hits / given, hits / predicted, 2 * hits / (given + predicted))
    return [ClassScore(*row) for row in zip(confusion.names, *columns, strict=True)]


def _values(forecast: Forecast, units: Units) -> dict[str, float]:
    return {name: estimate.value for name, estimate in forecast.estimates(units).items()}


def _peer_score(
    name: str,
    units: Units,
    we_are_right: NDArray,
    it_is_right: NDArray,
    ours: Forecast | None,
    theirs: Forecast | None,
) -> PeerScore:
    pairs = {"accuracy": (mean(we_are_right), mean(it_is_right))}
    values = {"accuracy": float(it_is_right.mean())}
    p_values = {"accuracy": units.exact_p_value(we_are_right, it_is_right)}
    if ours and theirs:
        pairs |= {key: (own, theirs.measures[key]) for key, own in ours.measures.items()}
        values |= _values(theirs, units)
        by_class = units.by_class(ours.truth)
        p_values |= {key: by_class.p_value(*pairs[key]) for key in ("roc_auc", "average_precision")}
        p_values["log_loss"] = units.p_value(*pairs["log_loss"])
    wins = [
        key
        for key, (own, other) in pairs.items()
        if p_values[key] < SIGNIFICANCE and (other.value < own.value) == (key == "log_loss")
    ]
    return PeerScore(name, values, p_values, wins)
