"""What a reader needs to judge a suspect: its values, and why the model doubts its label."""

from contextlib import suppress
from typing import NamedTuple

from robustkernel._models.reasons import Reason
from robustkernel._models.review.sheet import held_out_reasons
from robustkernel._models.swaps import label_suspects
from robustkernel._models.table_model import TableModel
from robustkernel._report.columns import importances_of
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table

# These keep the page small enough to send. The review sheet has every row and value.
MAX_ROWS, MAX_VALUES, MAX_CHARACTERS = 100, 30, 400


class Evidence(NamedTuple):
    reasons: list[Reason]  # with their parts in the suggestion's lead over the label
    values: dict[str, str]


def evidence_for(model: TableModel) -> list[Evidence]:
    """For the worst suspects. A page is shared, so it shows only columns that the model uses."""
    estimator, material = model.estimator, model._material
    worst = label_suspects(estimator)[:MAX_ROWS]
    if not (material and len(worst) and (columns := importances_of([model]))):
        return []
    reasons = held_out_reasons(model, material, worst, estimator.suggested_labels_[worst])
    table, shown = material.labelled.take(worst), {each.name for each in columns[:MAX_VALUES]}
    values = _values(table, [name for name in table.columns if name in shown])
    return list(map(Evidence, reasons, values))


def _values(table: Table, names: list[str]) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = [{} for _ in range(len(table))]
    for name in names:
        with suppress(InputError):  # a list has no text
            for row, text in zip(rows, table.columns[name].texts.by_row(), strict=True):
                row[name] = text[:MAX_CHARACTERS] + "…" * (len(text) > MAX_CHARACTERS)
    return rows
