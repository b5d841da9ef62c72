"""The part of the schema that holds a consensus and its annotators."""

from copy import copy
from typing import Any

from numpy import ndarray

from robustkernel._estimators.tuned import TunedClassifier
from robustkernel._io.crowd.classifier import CrowdClassifier
from robustkernel._io.model_file.record import Field, Parts, Record, savable
from robustkernel._io.model_file.table_schema import _TEMPLATES, _Template
from robustkernel._io.table_model import TableModel

_KINDS = _TEMPLATES | {"TableModel": TableModel}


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
        estimator=Field(TunedClassifier | TableModel, "estimator_"),
        consensus_probabilities=Field(ndarray, "consensus_proba_"),
        relabel_gains=Field(ndarray, "relabel_gain_"),
        annotators=Field(ndarray, "annotators_"),
        annotator_votes=Field(ndarray, "annotator_votes_"),
        annotator_accuracies=Field(ndarray, "annotator_accuracy_"),
        annotator_intervals=Field(ndarray, "annotator_accuracy_interval_"),
        annotator_confusions=Field(ndarray, "annotator_confusion_"),
    ),
}
