"""The columns that the model relies on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustkernel._models.reasons import can_explain, column_names
from robustkernel._models.table_model import TableModel
from robustkernel._report.findings import Finding, percent
from robustkernel._report.section import Run, Section
from robustkernel._tables.messages import counted

MAX_COLUMNS = 200


class Importance(NamedTuple):
    name: str
    share: float
    spread: float


def sections(run: Run) -> Iterator[Section]:
    if run.has_signal and len(columns := importances_of(run.report.fits)) > 1:
        values = {
            "columns": columns[:MAX_COLUMNS],
            "n_columns": len(columns),
            "rest": sum(column.share for column in columns[MAX_COLUMNS:]),
            "scale": max(column.share + column.spread for column in columns),
        }
        yield Section("columns", "Column importances", values, [_finding(columns)])


def importances_of(fits: Sequence[TableModel]) -> list[Importance]:
    """Largest first: one model's shares and spreads, or the mean and spread of several's shares."""
    if not fits or not all(can_explain(fit.estimator) for fit in fits):
        return []
    shares = [dict(zip(column_names(fit.encoder), _known(fit)[0], strict=False)) for fit in fits]
    names = list(dict.fromkeys(name for own in shares for name in own))
    table = np.array([[own.get(name, 0) for name in names] for own in shares])
    spreads = table.std(axis=0) if len(fits) > 1 else _known(fits[0])[1]
    return sorted(map(Importance, names, table.mean(axis=0), spreads), key=lambda c: -c.share)


def _known(model: TableModel) -> np.ndarray:
    return model.estimator._known_importances(by_source=True)


def _finding(columns: list[Importance]) -> Finding:
    first, second = columns[:2]
    detail = f"Next is “{second.name}”, with {percent(second.share)}."
    if first.share - second.share < first.spread + second.spread:
        detail += " The two are too close to rank."
    needed = 1 + np.searchsorted(np.cumsum([column.share for column in columns]), 0.8)
    detail += f" Four fifths of the importance lie in {counted(int(needed), 'column')}"
    return Finding(
        f"The column “{first.name}” matters most, with {percent(first.share)} of the importance.",
        f"{detail} of {len(columns):,}.",
        "columns",
    )
