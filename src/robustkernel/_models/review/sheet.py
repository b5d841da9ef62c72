"""The review sheet: rows to check or to label, with what a person needs to judge them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._models.reasons import Reason, can_explain, top_reasons
from robustkernel._models.review.fingerprints import with_fingerprints
from robustkernel._models.review.headings import id_heading, value_headings
from robustkernel._models.review.values import shown_values
from robustkernel._models.swaps import all_suspects, with_findings
from robustkernel._models.templates import is_amount
from robustkernel._models.training import Encoder
from robustkernel._search.result import FoldModels
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.matrices import StackEncoder
from robustkernel._tables.encoding.vectors import VectorEncoder
from robustkernel._tables.messages import InputError, log
from robustkernel._tables.table import Table

_REASONS = 3
_MOST_VALUES = 1_000


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """For each row that an estimator was fitted on: where it was, its class's position, its id.

    For an amount, the amount stands in `codes`.
    """

    rows: NDArray
    codes: NDArray
    ids: NDArray | None
    trusted: NDArray | None = None

    @classmethod
    def of(cls, rows: NDArray, estimator: Any, ids: Column | None, trusted: NDArray | None) -> Self:
        codes = estimator._amounts if is_amount(estimator) else estimator._codes
        return cls(rows, codes, None if ids is None else id_values(ids), trusted)

    def worst(self, estimator: Any, top: int | None) -> NDArray:
        """The suspects, or `top` rows that start with them. A subject is listed once."""
        ranked = all_suspects(estimator)
        if top is not None:
            ranked = np.append(ranked, estimator.label_quality_.argsort(kind="stable"))
        units = np.arange(len(self.rows)) if estimator._subjects is None else estimator._subjects
        if self.trusted is not None:
            ranked = ranked[~np.isin(units[ranked], units[self.trusted])]
        return ranked[~pd.Index(units[ranked]).duplicated()][:top]

    def labels(self, estimator: Any) -> NDArray:
        return self.codes if is_amount(estimator) else estimator.classes_[self.codes]

    def audit(self, estimator: Any, id_name: str | None, worst: NDArray) -> pd.DataFrame:
        values = {
            "row": self.rows[worst],
            "given_label": self.labels(estimator)[worst],
            "suggested_label": estimator.suggested_labels_[worst],
            "score": estimator.label_quality_[worst].astype(float).round(6),
        }
        if is_amount(estimator):
            changed = values["suggested_label"] != values["given_label"]
            values["suggested_label"] = np.where(
                changed, rounded(values["suggested_label"], estimator), values["given_label"]
            )
            values["expected_low"], values["expected_high"] = rounded(
                estimator._ranges(worst), estimator
            ).T
        else:
            values["suggestion_probability"] = (
                estimator.suggestion_proba_[worst].astype(float).round(6)
            )
            values = with_findings(values, estimator, worst)
        if self.ids is None or id_name is None:
            return pd.DataFrame(values)
        return with_ids(id_heading(id_name), self.ids[worst], values)


def rounded(amounts: NDArray, estimator: Any) -> NDArray:
    """Leave out the digits of predictions that lie far below their noise."""
    return amounts.round(3 - int(np.floor(np.log10(np.median(estimator._spreads)))))


def id_values(ids: Column) -> NDArray:
    if pa.types.is_integer(ids.cells.type) and not ids.cells.null_count:
        return ids.cells.to_numpy()
    return ids.verbatim.texts.by_row()


def with_ids(name: str, ids: Any, values: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({f"id_{name}" if name in values else name: ids, **values})


def frame_with_ids(ids: Column | None, values: Mapping[str, Any]) -> pd.DataFrame:
    if ids is None:
        return pd.DataFrame(values)
    if pa.types.is_integer(kind := ids.cells.type):
        column = pd.array(ids.cells.to_pylist(), "UInt64" if kind == pa.uint64() else "Int64")
    else:
        column = ids.verbatim.texts.by_row()
    return with_ids(ids.name, column, values)


class Material(NamedTuple):
    """What a sheet needs of a fit, beyond the model."""

    labelled: Table
    unlabelled: Table
    whole: Table
    fold_models: FoldModels | None  # None for rows that the model never saw


def suspects_sheet(
    model: Any, labelled: LabelledRows, material: Material | None, top: int | None
) -> pd.DataFrame:
    """`model` is a `TableModel`. Without `material`, there are no reasons or values."""
    estimator = model.estimator_
    worst = labelled.worst(estimator, top)
    sheet = labelled.audit(estimator, model._id, worst)
    if material is None:
        return _with_share(sheet.assign(verdict=_blank(len(sheet))), estimator)
    if is_amount(estimator):
        found = (
            held_out_reasons(model, material, worst)
            if can_explain(estimator)
            else [[]] * len(worst)
        )
        slips = estimator._slips(worst)
        texts = [
            "; ".join(filter(None, [slip, _joined(own)]))
            for slip, own in zip(slips, found, strict=True)
        ]
        sheet["reasons"] = np.array(texts, dtype=object)
    elif can_explain(estimator):
        # For a label that is doubted but stands, a reviewer needs the case against it.
        suggested, given = sheet["suggested_label"].to_numpy(), sheet["given_label"].to_numpy()
        predicted = estimator.classes_[labelled.codes]
        held_out = estimator._held_out_proba()
        predicted[held_out.index] = estimator.classes_[held_out.to_numpy().argmax(axis=1)]
        argued = np.where(suggested == given, predicted[worst], suggested)
        found = held_out_reasons(model, material, worst, argued)
        reasons = [
            f"looks like {label}: " * bool(label != suggestion and own) + _joined(own)
            for label, suggestion, own in zip(argued, suggested, found, strict=True)
        ]
        sheet["reasons"] = np.array(reasons, dtype=object)
    return _with_share(_with_values(sheet, model, material.whole), estimator)


def _with_share(sheet: pd.DataFrame, estimator: Any) -> pd.DataFrame:
    if estimator._label_count is not None:
        sheet.attrs["wrong_share"] = estimator.wrong_share_
        sheet.attrs["wrong_share_interval"] = estimator.wrong_share_interval_
    return sheet


def held_out_reasons(
    model: Any, material: Material, positions: NDArray, labels: NDArray | None = None
) -> list[list[Reason]]:
    """What speaks for these `labels` over the given ones, by the models that held the rows out.

    For an amount, that is what moves the prediction most.
    """
    estimator, reasons = model.estimator_, dict[int, list[Reason]]()
    given = model._labelled.codes[positions]
    for judge, own in estimator._held_out_by(material.fold_models, positions):
        rows = material.labelled.take(positions[own])
        classes = None if is_amount(estimator) else estimator.classes_.searchsorted(labels)[own]
        found = top_reasons(judge, model.encoder_, rows, _REASONS, classes, given[own])
        reasons |= zip(own.tolist(), found, strict=True)
    return [reasons[at] for at in range(len(positions))]


def unlabelled_sheet(model: Any, material: Material, top: int | None) -> pd.DataFrame:
    """Start with the rows that the model is least sure of.

    One label answers for all copies of a row, so the other copies come last.
    """
    table, estimator = material.unlabelled, model.estimator_
    X = model.encoder_.transform(table) if len(table) else None
    found, sureness, classes = (_open_amounts if is_amount(estimator) else _open_classes)(
        estimator, X
    )
    order = np.lexsort((sureness, found.duplicated().to_numpy()))[:top]
    rows = table.take(order)
    ids = {id_heading(model._id): id_values(rows.columns[model._id])} if model._id else {}
    values = {"row": rows.rows, "given_label": _blank(len(rows))}
    values |= {name: found[name].to_numpy()[order] for name in found if isinstance(name, str)}
    if can_explain(estimator):
        reasons = top_reasons(
            estimator, model.encoder_, rows, _REASONS, None if classes is None else classes[order]
        )
        values["reasons"] = np.array(list(map(_joined, reasons)), dtype=object)
    return _with_values(pd.DataFrame(ids | values), model, material.whole)


def _open_classes(estimator: Any, X: Any) -> tuple[pd.DataFrame, NDArray, NDArray | None]:
    """Numbered columns only tell copies apart."""
    proba = np.zeros((0, len(estimator.classes_))) if X is None else estimator.predict_proba(X)
    (second, first), classes = np.sort(proba, axis=1)[:, -2:].T, proba.argmax(axis=1)
    found = pd.DataFrame(proba.round(12)).assign(
        suggested_label=estimator.classes_[classes],
        margin=(first - second).round(6),
        suggestion_probability=first.round(6),
    )
    return found, first - second, classes


def _open_amounts(estimator: Any, X: Any) -> tuple[pd.DataFrame, NDArray, NDArray | None]:
    values = (
        np.zeros((0, 3))
        if X is None
        else np.c_[estimator.predict(X), estimator.predict_interval(X)]
    )
    names = ["suggested_label", "expected_low", "expected_high"]
    return (
        pd.DataFrame(rounded(values, estimator), columns=names),
        values[:, 1] - values[:, 2],
        None,
    )


def _joined(reasons: list[Reason]) -> str:
    return "; ".join(reason.text for reason in reasons)


def _with_values(sheet: pd.DataFrame, model: Any, whole: Table) -> pd.DataFrame:
    encoder, rows = model.encoder_, whole.numbered(sheet["row"].to_numpy())
    numeric = encoder.numbers.names if isinstance(encoder, ColumnEncoder) else ()
    shown = _shown(rows, model, encoder)
    return for_review(sheet, rows, shown, numeric, (model._id, model.target_))


def for_review(
    findings: pd.DataFrame,
    rows: Table,
    shown: Sequence[str],
    numeric: Collection[str],
    id_and_target: tuple[str | None, str],
) -> pd.DataFrame:
    """Add an empty `verdict`, the `shown` values of these `rows`, and their fingerprints."""
    more, numeric = {"verdict": _blank(len(findings))}, set(numeric)
    headings = value_headings(rows.columns)
    for name in shown[:_MOST_VALUES]:
        with suppress(InputError):  # lists and the like have no text
            values = shown_values(rows.columns[name], numeric=name in numeric)
            more["data_" * (headings[name] in findings) + headings[name]] = values
    return with_fingerprints(pd.concat([findings, pd.DataFrame(more)], axis=1), rows, id_and_target)


def _shown(rows: Table, model: Any, encoder: Encoder) -> list[str]:
    """A reviewer also needs columns that the model left out, such as a picture's path."""
    hidden = {model.target_, model._id}
    if isinstance(encoder, StackEncoder):
        hidden.update(*encoder.columns)
    elif isinstance(encoder, ColumnEncoder):
        hidden.update(encoder.parts(VectorEncoder))
    names = [name for name in rows.columns if name not in hidden]
    if len(names) <= _MOST_VALUES:
        return names
    shares = {}
    if can_explain(model.estimator_) and isinstance(encoder, ColumnEncoder):
        importances = model.estimator_._known_importances(by_source=True)[0]
        shares = dict(zip(encoder.names, importances, strict=False))
    # Of the unused columns, a few may name the row, and thousands are features that were dropped.
    naming = set([name for name in names if name not in shares][: _MOST_VALUES // 50])
    kept = set(sorted(names, key=lambda n: -shares.get(n, n in naming))[:_MOST_VALUES])
    log.info(f"The sheet shows the {_MOST_VALUES:,} columns that matter most, of {len(names):,}.")
    return [name for name in names if name in kept]


def _blank(count: int) -> pd.Series:
    """Objects, so that a verdict may be text or a class of any type."""
    return pd.Series([""] * count, dtype=object)
