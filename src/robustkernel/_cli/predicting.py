"""The table of predictions for some rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from robustkernel._base.arrays import to_numpy
from robustkernel._cli.fitting import to_device
from robustkernel._cli.threshold import Threshold
from robustkernel._models.reasons import Reason, column_names, top_reasons
from robustkernel._models.review.sheet import frame_with_ids
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import is_amount
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.matrices import SparseEncoder
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table


class Predicted(NamedTuple):
    frame: pd.DataFrame
    gaps: dict[str, int]
    absent: dict[str, int]  # how many rows lack each view


def predict_table(
    table: Table,
    model: TableEstimator,
    id_name: str | None,
    device: str | None = None,
    explain: int = 0,
    threshold: Threshold | None = None,
    confidence: float | None = None,
) -> Predicted:
    """`id_name` must be in the table; the model's own id is used only if it is there."""
    estimator, encoder = model.estimator, model.encoder
    if isinstance(encoder, SparseEncoder):
        _check_index_base(table, encoder)
    columns = encoder.find_columns(table) if isinstance(encoder, ColumnEncoder) else table
    encoded = encoder.transform(columns)
    X = to_device(encoded, device)
    if hasattr(estimator, "feature_names_in_"):
        X = pd.DataFrame(to_numpy(X), columns=estimator.feature_names_in_)
    if hasattr(estimator, "predict_proba"):
        values = _classes(estimator, X, threshold, confidence)
    else:
        values = {"prediction": to_numpy(estimator.predict(X))}
        if confidence is not None:
            values["low"], values["high"] = to_numpy(estimator.predict_interval(X, confidence)).T
    if explain:
        values |= _reasons(table, encoded, model, values["prediction"], explain)
    ids = table.find(id_name, "--id") if id_name else None
    if ids is None and model._id is not None:
        ids = table.match([model._id]).get(model._id)
    gaps = encoder.count_gaps(columns) if isinstance(encoder, ColumnEncoder) else ({}, {})
    return Predicted(frame_with_ids(ids, values), *gaps)


def _classes(
    estimator: Any, X: Any, threshold: Threshold | None, confidence: float | None
) -> dict[str, Any]:
    probabilities, names = to_numpy(estimator.predict_proba(X)), estimator.classes_
    chosen = threshold.decide(probabilities) if threshold else probabilities.argmax(axis=1)
    values = {"prediction": names[chosen]}
    for label, column in zip(names, probabilities.T, strict=True):
        values[f"probability_{label}"] = column.astype(float).round(9)
    if confidence is not None:
        sets = probabilities >= estimator._set_threshold(confidence)
        values["set"] = np.array(["; ".join(map(str, names[row])) for row in sets], object)
        values["set_size"] = sets.sum(axis=1)
    return values


def _reasons(
    table: Table, X: Any, model: TableEstimator, predictions: Any, count: int
) -> dict[str, Any]:
    count, estimator = min(count, len(column_names(model.encoder))), model.estimator
    classes = None if is_amount(model) else estimator.classes_.searchsorted(predictions)
    found = top_reasons(estimator, model.encoder, table, count, classes, X=X)
    rows = [own + [Reason("", np.nan)] * (count - len(own)) for own in found]
    values: dict[str, Any] = {}
    for number, reasons in enumerate(zip(*rows, strict=True), start=1):
        texts, parts = zip(*reasons, strict=True)
        values |= {
            f"reason_{number}": texts,
            f"part_{number}": parts if classes is None else np.round(parts, 6),
        }
    return values


def _check_index_base(table: Table, encoder: SparseEncoder) -> None:
    if table.base_is_given or not sparse.issparse(table.matrix):
        return
    if shift := encoder.likely_shift(table.matrix):
        here, there = (0, 1) if shift > 0 else (1, 0)
        raise InputError(
            f"{table.source} seems to count its indices from {here}, and the training file from "
            f"{there}. Pass --shift-indices {shift} if so, and otherwise --shift-indices 0."
        )
