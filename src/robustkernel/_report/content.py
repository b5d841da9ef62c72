"""What a page is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from robustkernel._estimators.base import KernelEstimator
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import estimator_of, is_amount
from robustkernel.evaluation import Evaluation


@dataclass(frozen=True)
class Audit:
    """A fitted CV estimator, with the labels and names of its training rows."""

    estimator: Any
    labels: ArrayLike
    row_names: ArrayLike
    row_title: str = "Row"
    groups: ArrayLike | None = None
    trusted: NDArray | None = None  # a mask of the rows that were reviewed

    @classmethod
    def of(cls, model: Any, groups: ArrayLike | None) -> "Audit | None":
        """Return None for a model that has no audit, or whose file lacks its labels."""
        estimator, known = estimator_of(model), getattr(model, "_labelled", None)
        own = getattr(estimator, "_amounts" if is_amount(estimator) else "_codes", None)
        if (codes := known.codes if known else own) is None:
            return None
        labels = codes if is_amount(estimator) else estimator.classes_[codes]
        if known is None:
            return cls(estimator, labels, np.arange(len(codes)), groups=groups)
        names, title = (known.rows, "Row") if known.ids is None else (known.ids, model._id)
        return cls(estimator, labels, names, title, groups, known.trusted)


@dataclass(frozen=True)
class Report:
    """A fitted model or an evaluation. The page leaves out the sections whose data is missing."""

    command: Literal["fit", "audit", "evaluate"]
    source: str
    target: str
    evaluation: Evaluation | None = None
    audit: Audit | None = None
    model: Any = None  # source of view weights and chosen settings; the audit's by default
    fits: Sequence[Any] = ()  # the run's model, or that of each outer fold
    crowd: CrowdClassifier | None = None  # around the audit's model, if the rows had votes
    notes: Sequence[str] = ()
    arguments: Sequence[str] = ()  # the command line after the program's name
    settings: Mapping[str, object] = field(default_factory=dict)  # beyond those of the `fits`

    @classmethod
    def of(cls, subject: Any, groups: ArrayLike | None = None, **context: Any) -> "Report":
        """The `context` is what only a command knows. `groups` are those of the training rows."""
        parts: dict[str, Any]
        if isinstance(subject, Evaluation):
            fits = [_unwrapped(model) for model in subject.models]
            tested = None if subject._folds else estimator_of(fits[0])
            parts = {"command": "evaluate", "evaluation": subject, "model": tested, "fits": fits}
            return cls(**{"source": "", "target": subject._rows.target, **parts, **context})
        if not isinstance(subject, KernelEstimator | TableEstimator | CrowdClassifier):
            raise TypeError(
                "report takes a fitted model of robustkernel's, or what evaluate returns; got "
                f"{type(subject).__name__}."
            )
        check_is_fitted(subject)
        model = _unwrapped(subject)
        audit, crowd = Audit.of(model, groups), None if model is subject else subject
        parts = {"command": "fit", "audit": audit, "fits": [model], "crowd": crowd}
        parts |= {"model": None if audit else estimator_of(model)}
        parts |= {"notes": getattr(model, "notes_", ()), "target": getattr(model, "target_", "")}
        return cls(**{"source": "", **parts, **context})


def _unwrapped(model: Any) -> Any:
    return model.estimator_ if isinstance(model, CrowdClassifier) else model
