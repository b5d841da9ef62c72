"""What an evaluation holds, and how it shows itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._base.arrays import to_numpy
from robustkernel._estimators.tuned_regressor import TunedRegressor
from robustkernel._models.review.sheet import frame_with_ids
from robustkernel._models.templates import estimator_of
from robustkernel._tables.column import Column
from robustkernel._tables.messages import counted, warn
from robustkernel.evaluation._errors import CONFIDENCE, Errors
from robustkernel.evaluation._scores import OuterFolds, score


class Answers(NamedTuple):
    predictions: NDArray
    probabilities: pd.DataFrame | None = None  # a column per class
    intervals: NDArray | None = None  # of amounts

    @classmethod
    def amounts(cls, model: Any, X: Any) -> "Answers":
        predictions = np.ravel(to_numpy(model.predict(X)))
        if not isinstance(estimator_of(model), TunedRegressor):
            return cls(predictions)
        return cls(predictions, intervals=to_numpy(model.predict_interval(X, CONFIDENCE)))

    @classmethod
    def likeliest(cls, classes: NDArray, probabilities: NDArray) -> "Answers":
        frame = pd.DataFrame(probabilities, columns=pd.Index(classes, dtype=object), dtype=float)
        return cls(classes[probabilities.argmax(axis=1)], frame)


class Scored(NamedTuple):
    """The rows that were scored: their labels, groups, numbers and ids, and the labels' name."""

    labels: NDArray
    groups: NDArray | None = None
    numbers: NDArray | None = None  # positions, unless they are given
    ids: Column | None = None
    target: str = ""
    trusted: NDArray | None = None
    is_amount: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. In a notebook it shows its tables, and `report` makes a page of it.

    Attributes
    ----------
    scores : DataFrame
        A row per score, with its `estimate` and the `low` and `high` ends of its 95% interval. An
        amount has `rmse`, `mae`, `r2` and the `coverage` of its 90% intervals.
    peers : DataFrame
        A row per peer: its scores, the p value of each difference from the model's, such as
        `accuracy_p_value`, and the scores on which it `wins` by more than chance explains.
    predictions : DataFrame
        For each scored row: its id if it has one, `row`, its position in `X`; the `fold` that held
        it out; `given_label`; `prediction`; and `probability_CLASS` for each class, or the `low`
        and `high` ends of an amount's 90% interval.
    beats_chance : bool
        Whether the interval of accuracy or of ROC AUC clears the score of a constant answer. For
        an amount, whether that of R squared does, or its absolute errors are clearly the smaller.
    method : str
        How the scores were measured, in words.
    models : list
        The fitted model of each fold, or the one that was tested.
    """

    method: str  # completes "measured by ..."
    _rows: Scored
    _answers: Answers
    _peers: Mapping[str, Answers] = field(default_factory=dict)
    models: Sequence[Any] = ()
    _folds: OuterFolds | None = None
    _noise: float = 0.0  # the share of training labels that were flipped on purpose

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(self._summary.estimates, ["estimate", "low", "high"]).T

    @property
    def peers(self) -> pd.DataFrame:
        rows = {
            peer.name: peer.values
            | {f"{key}_p_value": p for key, p in peer.p_values.items()}
            | {"wins": ", ".join(peer.wins)}
            for peer in self._summary.peers
        }
        scores = list(self._summary.estimates)
        tested = [
            f"{key}_p_value" for key in scores if key not in ("calibration_error", "coverage")
        ]
        return pd.DataFrame(rows.values(), list(rows), [*scores, *tested, "wins"])

    @property
    def predictions(self) -> pd.DataFrame:
        rows, (predictions, stated, intervals) = self._rows, self._answers
        labels = pd.Series(rows.labels).infer_objects()
        values = {"row": np.arange(len(labels)) if rows.numbers is None else rows.numbers}
        if self._folds is not None:
            values["fold"] = 1 + self._folds.of_rows
        # A label that a saved model lacks may be a word among numbers, which Parquet refuses.
        values["given_label"] = labels.map(str) if labels.dtype == object else labels
        values["prediction"] = predictions
        if intervals is not None:
            values["low"], values["high"] = intervals.T
        if stated is not None:
            values |= stated.add_prefix("probability_").to_dict("series")
        return frame_with_ids(rows.ids, values)

    @property
    def beats_chance(self) -> bool:
        return self._summary.beats_chance

    @cached_property
    def _summary(self) -> Any:
        """`Errors` for an amount, and otherwise `Scores`."""
        rows, (predictions, stated, intervals) = self._rows, self._answers
        theirs = {name: each.predictions for name, each in self._peers.items()}
        if rows.is_amount:
            return Errors.of(rows.labels, predictions, intervals, theirs, rows.groups)
        given = {name: p for name, (_, p, _) in self._peers.items() if p is not None}
        return score(rows.labels, predictions, theirs, stated, given, rows.groups, self._folds)

    def _checked(self) -> Self:
        if not self.beats_chance:
            one, other = ("R²", "MAE") if self._rows.is_amount else ("accuracy", "ROC AUC")
            warn(
                "The model is no better than chance on these rows: neither the interval of "
                f"{one} nor that of {other} clears the score of a constant answer. Check "
                "that the labels are aligned with the rows; a weak signal needs more rows."
            )
        return self

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        title = f"Scores on {counted(self._summary.rows, 'row')}, measured by {self.method}."
        title += "" if self.beats_chance else " The model is no better than chance."
        tables = [self.scores, self.peers[[*self.scores.index, "wins"]]]
        return title, [table.round(3) for table in tables if len(table)]

    def __repr__(self) -> str:
        title, tables = self._shown()
        return "\n\n".join([title, *(table.to_string(na_rep="-") for table in tables)])

    def _repr_html_(self) -> str:
        title, tables = self._shown()
        return f"<p>{escape(title)}</p>" + "".join(table.to_html(na_rep="-") for table in tables)
