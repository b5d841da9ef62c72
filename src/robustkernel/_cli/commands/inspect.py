"""`robustkernel inspect`."""

from pathlib import Path
from typing import Any

from robustkernel._cli.console import Console
from robustkernel._cli.crowd import show_annotators
from robustkernel._cli.describing import (
    settings_of,
    show_estimator,
    show_importances,
    show_wrong_labels,
)
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.swaps import label_suspects
from robustkernel._models.table_base import TableEstimator
from robustkernel._persistence import load
from robustkernel._tables.encoding.categories import CategoryEncoder
from robustkernel._tables.encoding.dates import DateEncoder
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.text import TextEncoder
from robustkernel._tables.encoding.vectors import VectorEncoder
from robustkernel._tables.messages import counted, listed, quoted

_KINDS: dict[str, Any] = {
    "categorical": CategoryEncoder,
    "date": DateEncoder,
    "list": VectorEncoder,
    "text": TextEncoder,
}


def run(console: Console, path: Path) -> None:
    model, crowd = load(path), None
    if isinstance(model, CrowdClassifier):
        model, crowd = model.estimator_, model
    if model is None:  # a consensus of votes without features
        console.result(show_annotators(console, crowd))
        return
    estimator = getattr(model, "estimator", model)
    result = show_estimator(console, estimator)
    if isinstance(model, TableEstimator):
        result |= _show_columns(console, model)
    result |= show_importances(console, model)
    result |= show_annotators(console, crowd)
    if hasattr(estimator, "suspects_"):
        count, suspects = len(estimator.label_quality_), len(label_suspects(estimator))
        console.say(f"Fitted on {counted(count, 'row')}; {suspects:,} of their labels look wrong.")
        result |= {"rows": count, "n_suspects": suspects} | show_wrong_labels(console, estimator)
    settings = settings_of(estimator)
    if isinstance(model, TableEstimator):
        settings.pop("standardize", None)  # the encoder has done that
    console.say("Parameters: " + ", ".join(f"{name}={value}" for name, value in settings.items()))
    console.result(result | {"rank": estimator.rank_, "parameters": settings})


def _show_columns(console: Console, model: TableEstimator) -> dict[str, Any]:
    roles = {"Target": model.target, "Id": model._id}
    if named := [f"{role}: {quoted(name)}." for role, name in roles.items() if name]:
        console.say(" ".join(named))
    result: dict[str, Any] = {"target": model.target, "id": model._id, "views": model.views_}
    if isinstance(encoder := model.encoder, ColumnEncoder):
        kinds = {"numeric": encoder.numbers.names}
        kinds |= {kind: tuple(encoder.parts(part)) for kind, part in _KINDS.items()}
        for kind, names in kinds.items():
            if names:
                console.say(f"{counted(len(names), f'{kind} column')}: {listed(names, 12)}.")
        categories = {n: part.categories for n, part in encoder.parts(CategoryEncoder).items()}
        result |= {"features": encoder.names, "kinds": kinds, "categories": categories}
    return result
