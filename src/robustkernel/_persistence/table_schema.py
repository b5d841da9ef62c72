"""The part of the schema for the models of tables and of crowds."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from robustkernel._estimators.base import KernelEstimator
from robustkernel._estimators.tuned_classifier import TunedClassifier
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.review.sheet import LabelledRows
from robustkernel._models.table_model import TableModel
from robustkernel._models.table_regressor import TableRegressor
from robustkernel._models.templates import ESTIMATORS
from robustkernel._models.training import KINDS
from robustkernel._persistence.record import UNSET, Field, Parts, Record, savable
from robustkernel._tables.encoding.categories import CategoryEncoder
from robustkernel._tables.encoding.dates import DateEncoder
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.matrices import SparseEncoder, StackEncoder
from robustkernel._tables.encoding.numbers import NumberEncoder
from robustkernel._tables.encoding.text import TextEncoder
from robustkernel._tables.encoding.vectors import VectorEncoder
from robustkernel._tables.measurements import Spelling

_NAMES = tuple | list
_TEMPLATES: dict[str, Any] = {cls.__name__: cls for _, *own in ESTIMATORS.values() for cls in own}

_KINDS = _TEMPLATES | {"TableModel": TableModel}


@dataclass(frozen=True)
class _Template:
    """An estimator that is not fitted, and so has none of its own record's fields."""

    kind: str
    settings: dict[str, Any]


class _WithTemplate(Record):
    """The template is its first parameter."""

    def split(self, instance: Any, place: str) -> Parts:
        model = copy(instance)
        if _TEMPLATES.get(kind := type(template := model._template).__name__) is type(template):
            setattr(
                model, self.parameters[0], _Template(kind, savable(template.get_params(deep=False)))
            )
        for name in ("drop", *KINDS, "missing"):
            if isinstance(given := getattr(model, name), set | frozenset):
                setattr(model, name, sorted(given, key=str))
        return super().split(model, place)

    def build(self, parts: Parts) -> Any:
        model = super().build(parts)
        if (template := model._template) is not None:
            setattr(model, self.parameters[0], _TEMPLATES[template.kind](**template.settings))
        if "n_features" not in parts.fields:
            model._set_inputs_from_columns()
        return model


_TABLE = {
    "encoder": Field(ColumnEncoder | SparseEncoder | StackEncoder, "encoder_"),
    "estimator": Field(KernelEstimator, "estimator_"),
    "target": Field(str, "target_"),
    "id": Field(str | None, "_id"),
    "views": Field(dict, "views_"),
    "columns": Field(_NAMES, "columns_"),
    "missing": Field(_NAMES, "_missing"),
    "n_features": Field(Integral, "n_features_in_", default=UNSET),
    "feature_names": Field(ndarray, "feature_names_in_", default=UNSET),
    "notes": Field(_NAMES, "notes_", default=()),
    "labelled_rows": Field(LabelledRows | None, "_labelled", default=None),
}
_COLUMNS = "views id drop categorical numeric text missing"
TABLE_MODELS = {
    "TableModel": _WithTemplate(TableModel, f"classifier {_COLUMNS}", **_TABLE),
    "TableRegressor": _WithTemplate(TableRegressor, f"regressor {_COLUMNS}", **_TABLE),
}

ENCODERS = {
    "template": Record(_Template, kind=Field(str), settings=Field(dict)),
    "labelled_rows": Record(
        LabelledRows,
        rows=Field(ndarray),
        classes=Field(ndarray, "codes"),
        ids=Field(ndarray | None),
        trusted=Field(ndarray | None, default=None),
    ),
    "encoder.columns": Record(
        ColumnEncoder,
        numbers=Field(NumberEncoder),
        others=Field(tuple),
        views=Field(dict, default={}),
    ),
    "encoder.numbers": Record(
        NumberEncoder,
        names=Field(tuple),
        means=Field(ndarray),
        offsets=Field(ndarray),
        factors=Field(ndarray),
        limits=Field(ndarray | None, default=None),
        ranges=Field(ndarray | None, "extent", default=None),
        skewed=Field(ndarray, default=np.zeros(0, np.intp)),
        warps=Field(ndarray, default=np.zeros((2, 0))),
        flagged=Field(ndarray, default=np.zeros(0, np.intp)),
        counts=Field(ndarray | None, default=None),
        spellings=Field(dict, default={}),
    ),
    "spelling": Record(
        Spelling,
        decimal_mark=Field(str | None, "mark"),
        before=Field(str),
        after=Field(str),
        minutes=Field(bool | None),
    ),
    "encoder.categories": Record(
        CategoryEncoder,
        name=Field(str),
        categories=Field(_NAMES),
        pooled=Field(bool, default=False),
    ),
    "encoder.dates": Record(
        DateEncoder,
        name=Field(str),
        day_first=Field(bool | None),
        knots=Field(ndarray),
        periods=Field(ndarray),
        flagged=Field(bool),
        zone=Field(str | None, default=None),
    ),
    "encoder.vectors": Record(
        VectorEncoder,
        name=Field(str),
        means=Field(ndarray),
        offsets=Field(ndarray),
        factor=Field(Real),
    ),
    "encoder.text": Record(
        TextEncoder, name=Field(str), pieces=Field(bool), terms=Field(_NAMES), idf=Field(ndarray)
    ),
    "encoder.sparse": Record(
        SparseEncoder,
        indices=Field(ndarray),
        offsets=Field(ndarray | None),
        factors=Field(ndarray),
        shares=Field(ndarray | None, default=None),
    ),
    "encoder.stack": Record(
        StackEncoder,
        width=Field(Integral),
        labelled=Field(ndarray),
        kernel_names=Field(_NAMES),
        columns=Field(_NAMES, default=()),
    ),
}


class _WithNestedTemplate(Record):
    """The template may be a `TableModel`, which has a template of its own."""

    def split(self, instance: Any, place: str) -> Parts:
        model = copy(instance)
        model.classifier = _described(model.classifier)
        return super().split(model, place)

    def build(self, parts: Parts) -> Any:
        model = super().build(parts)
        model.classifier = _built(model.classifier)
        return model


def _described(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if _KINDS.get(kind := type(value).__name__) is not type(value):
        return value
    settings = savable(value.get_params(deep=False))
    return _Template(kind, {name: _described(each) for name, each in settings.items()})


def _built(value: Any) -> Any:
    if not isinstance(value, _Template):
        return value
    return _KINDS[value.kind](**{name: _built(each) for name, each in value.settings.items()})


CROWD_MODELS = {
    "CrowdClassifier": _WithNestedTemplate(
        CrowdClassifier,
        "classifier",
        estimator=Field(TunedClassifier | TableModel | None, "estimator_"),
        classes=Field(ndarray, "_classes", default=UNSET),
        consensus_probabilities=Field(ndarray, "consensus_proba_"),
        relabel_gains=Field(ndarray, "relabel_gain_"),
        annotators=Field(ndarray, "annotators_"),
        annotator_votes=Field(ndarray, "annotator_votes_"),
        annotator_accuracies=Field(ndarray, "annotator_accuracy_"),
        annotator_intervals=Field(ndarray, "annotator_accuracy_interval_"),
        annotator_confusions=Field(ndarray, "annotator_confusion_"),
    ),
}
