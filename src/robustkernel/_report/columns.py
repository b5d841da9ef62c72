"""The columns that the model relies on."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustkernel._models.reasons import can_explain, named_importances
from robustkernel._models.templates import estimator_of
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


def importances_of(fits: Sequence[Any]) -> list[Importance]:
    """Largest first: one model's shares and spreads, or the mean and spread of several's shares."""
    if not fits or not all(can_explain(estimator_of(fit)) for fit in fits):
        return []
    first, *others = known = list(map(named_importances, fits))
    shares = pd.concat([each["share"] for each in known], axis=1).fillna(0)
    spreads = shares.std(axis=1, ddof=0) if others else first["spread"]
    columns = map(Importance, shares.index, shares.mean(axis=1), spreads)
    return sorted(columns, key=lambda column: -column.share)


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
