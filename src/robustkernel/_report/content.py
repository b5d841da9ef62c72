"""What a command hands to the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Evaluation:
    """Predictions for rows that took no part in fitting the model or choosing its settings."""

    method: str  # completes "measured by ...", such as "nested 5-fold cross-validation"
    labels: ArrayLike
    predictions: ArrayLike
    peers: Mapping[str, ArrayLike] = field(default_factory=dict)  # others' predictions, by name
    beats_chance: bool = True  # the verdict of the searches that made the predictions


@dataclass(frozen=True)
class Audit:
    """A fitted CV estimator, with the labels and names of its training rows."""

    estimator: Any
    labels: ArrayLike
    row_names: ArrayLike
    row_title: str = "Row"


@dataclass(frozen=True)
class Report:
    """One run of a command. The page leaves out the sections whose data is missing."""

    command: Literal["fit", "audit", "evaluate"]
    source: str
    target: str
    evaluation: Evaluation | None = None
    audit: Audit | None = None
    model: Any = None  # source of view weights and chosen settings; the audit's by default
    notes: Sequence[str] = ()
    arguments: Sequence[str] = ()  # the command line after the program's name
    settings: Mapping[str, object] = field(default_factory=dict)
