"""The part of the schema that leads from a table's columns to an estimator's input."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from robustkernel._estimators.base import KernelClassifier
from robustkernel._estimators.mkl_cv import MKLClassifierCV
from robustkernel._estimators.svc_cv import RobustSVCCV
from robustkernel._io.audit import LabelledRows
from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.encoding.categories import CategoryEncoder
from robustkernel._io.encoding.dates import DateEncoder
from robustkernel._io.encoding.numbers import NumberEncoder
from robustkernel._io.encoding.text import TextEncoder
from robustkernel._io.encoding.vectors import VectorEncoder
from robustkernel._io.matrix_encoders import SparseEncoder, StackEncoder
from robustkernel._io.measurements import Spelling
from robustkernel._io.model_file.record import UNSET, Field, Parts, Record, savable
from robustkernel._io.table_model import TableModel
from robustkernel._io.training import KINDS

_NAMES = tuple | list
_TEMPLATES: dict[str, Any] = {"RobustSVCCV": RobustSVCCV, "MKLClassifierCV": MKLClassifierCV}


@dataclass(frozen=True)
class _Template:
    """A classifier that is not fitted, and so has none of its own record's fields."""

    kind: str
    settings: dict[str, Any]


class _WithTemplate(Record):
    def split(self, instance: Any, place: str) -> Parts:
        model = copy(instance)
        if _TEMPLATES.get(kind := type(model.classifier).__name__) is type(model.classifier):
            model.classifier = _Template(kind, savable(model.classifier.get_params(deep=False)))
        for name in ("drop", *KINDS, "missing"):
            if isinstance(given := getattr(model, name), set | frozenset):
                setattr(model, name, sorted(given, key=str))
        return super().split(model, place)

    def build(self, parts: Parts) -> Any:
        model = super().build(parts)
        if (template := model.classifier) is not None:
            model.classifier = _TEMPLATES[template.kind](**template.settings)
        if "n_features" not in parts.fields:
            model._set_inputs_from_columns()
        return model


TABLE_MODELS = {
    "TableModel": _WithTemplate(
        TableModel,
        "classifier views id drop categorical numeric text missing",
        encoder=Field(ColumnEncoder | SparseEncoder | StackEncoder, "encoder_"),
        estimator=Field(KernelClassifier, "estimator_"),
        target=Field(str, "target_"),
        id=Field(str | None, "_id"),
        views=Field(dict, "views_"),
        columns=Field(_NAMES, "columns_"),
        missing=Field(_NAMES, "_missing"),
        n_features=Field(Integral, "n_features_in_", default=UNSET),
        feature_names=Field(ndarray, "feature_names_in_", default=UNSET),
        notes=Field(_NAMES, "notes_", default=()),
        labelled_rows=Field(LabelledRows | None, "_labelled", default=None),
    ),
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
