"""What a command hands to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike, NDArray

from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.table_model import TableModel
from robustkernel._report.folds import OuterFolds
from robustkernel._report.scores import Scores, score


@dataclass(frozen=True)
class Evaluation:
    """Predictions for rows that took no part in fitting the model or choosing its settings."""

    method: str  # completes "measured by ...", such as "nested 5-fold cross-validation"
    labels: ArrayLike
    predictions: ArrayLike
    peers: Mapping[str, ArrayLike] = field(default_factory=dict)  # others' predictions, by name
    probabilities: pd.DataFrame | None = None  # a column per class
    peer_probabilities: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    groups: ArrayLike | None = None  # rows of one group are not independent
    noise: float = 0.0  # the share of training labels that were flipped on purpose
    folds: OuterFolds | None = None  # if several models made the predictions

    @cached_property
    def scores(self) -> Scores:
        stated = self.probabilities, self.peer_probabilities
        return score(self.labels, self.predictions, self.peers, *stated, self.groups, self.folds)

    @property
    def beats_chance(self) -> bool:
        return self.scores.beats_chance


@dataclass(frozen=True)
class Audit:
    """A fitted CV estimator, with the labels and names of its training rows."""

    estimator: Any
    labels: ArrayLike
    row_names: ArrayLike
    row_title: str = "Row"
    groups: ArrayLike | None = None
    trusted: NDArray | None = None  # a mask of the rows that were reviewed


@dataclass(frozen=True)
class Report:
    """One run of a command. The page leaves out the sections whose data is missing."""

    command: Literal["fit", "audit", "evaluate"]
    source: str
    target: str
    evaluation: Evaluation | None = None
    audit: Audit | None = None
    model: Any = None  # source of view weights and chosen settings; the audit's by default
    fits: Sequence[TableModel] = ()  # the run's model, or that of each outer fold
    crowd: CrowdClassifier | None = None  # around the audit's model, if the rows had votes
    notes: Sequence[str] = ()
    arguments: Sequence[str] = ()  # the command line after the program's name
    settings: Mapping[str, object] = field(default_factory=dict)  # beyond those of the `fits`
