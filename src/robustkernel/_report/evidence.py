"""What a reader needs to judge a suspect: its values, and why the model doubts its label."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.messages import InputError
from robustkernel._io.table import Table
from robustkernel._io.table_model import TableModel
from robustkernel._report.columns import column_names, importances_of
from robustkernel._report.content import Audit

# These keep the page small enough to send. The review sheet has every row and value.
MAX_ROWS, MAX_VALUES, MAX_CHARACTERS = 100, 30, 400
REASONS = 3


class Evidence(NamedTuple):
    reasons: list[tuple[str, float]]  # each with its part in the suggestion's lead over the label
    values: dict[str, str]


def evidence_for(model: TableModel, audit: Audit) -> list[Evidence]:
    """For the worst suspects. Only columns that the model uses are shown, as a page is shared."""
    estimator = audit.estimator
    worst = estimator.suspects_[:MAX_ROWS]
    if audit.table is None or not len(worst) or not (columns := importances_of([model])):
        return []
    table = audit.table.take(worst)
    labels = estimator.suggested_labels_[worst], np.asarray(audit.labels)[worst]
    reasons = _reasons(model, table, *(estimator.classes_.searchsorted(each) for each in labels))
    shown = {column.name for column in columns[:MAX_VALUES]}
    values = _values(table, [name for name in table.columns if name in shown])
    return list(map(Evidence, reasons, values))


def _reasons(
    model: TableModel, table: Table, suggested: NDArray, given: NDArray
) -> list[list[tuple[str, float]]]:
    encoder, names, rows = model.encoder, column_names(model), np.arange(len(table))
    sources = encoder.sources if isinstance(encoder, ColumnEncoder) else None
    parts = model.estimator._explain(encoder.transform(table), sources)
    if parts.ndim == 2:
        parts = np.stack([np.zeros_like(parts), parts], axis=2)
    found = []
    for row, leads in enumerate(parts[rows, :, suggested] - parts[rows, :, given]):
        best = {names[at]: leads[at] for at in np.argsort(-leads)[:REASONS] if leads[at] > 0}
        (values,) = _values(table.take(rows[[row]]), [n for n in best if n in table.columns])
        texts = (f"{name} = {values[name][:40]}" if name in values else name for name in best)
        found.append(list(zip(texts, best.values(), strict=True)))
    return found


def _values(table: Table, names: list[str]) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = [{} for _ in range(len(table))]
    for name in names:
        with suppress(InputError):  # a list has no text
            for row, text in zip(rows, table.columns[name].texts.by_row(), strict=True):
                row[name] = text[:MAX_CHARACTERS] + "…" * (len(text) > MAX_CHARACTERS)
    return rows
