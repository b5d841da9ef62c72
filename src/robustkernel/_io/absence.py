"""Views that some rows of a table lack: every cell is a gap, or the columns are not there."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._io import dates, lists
from robustkernel._io.cells import GAPS
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, listed, quoted, warn
from robustkernel._io.table import Table
from robustkernel._io.views import Views


def absent_rows(
    columns: Mapping[str, Column], views: Views, numeric: Collection[str], vectors: Collection[str]
) -> dict[str, NDArray[np.bool_]]:
    """Return which rows lack each view, for the views that any row lacks."""
    found, numeric = {}, set(numeric)
    for view, names in _with_overlapping(views).items():
        absent = np.ones(len(columns[views[view][0]].rows), bool)
        for name in names:
            if not (absent := absent & gaps_in(name, columns[name], numeric, vectors)).any():
                break
        else:
            found[view] = absent
    return found


def gaps_in(
    name: str, column: Column, numeric: Collection[str], vectors: Collection[str]
) -> NDArray[np.bool_]:
    if name in numeric:
        return np.isnan(column.parsed.values)
    if name in vectors:
        return lists.are_empty(column)
    if dates.is_stored(column):
        return np.isnan(dates.days_of(column, None))
    return column.texts.among(GAPS)


def _with_overlapping(views: Views) -> dict[str, set[str]]:
    """A column cannot be both absent and filled, so views that share one are absent together."""
    groups: list[set[str]] = []
    for names in views.values():
        touching = [group for group in groups if not group.isdisjoint(names)]
        groups = [group for group in groups if group not in touching]
        groups.append(set(names).union(*touching))
    return {view: group for view, names in views.items() for group in groups if names[0] in group}


def by_column(absent: Mapping[str, NDArray], views: Views) -> dict[str, NDArray[np.bool_]]:
    """Return the rows in which each column's gap is that of a whole view."""
    found: dict[str, NDArray] = {}
    for view, rows in absent.items():
        found |= {name: rows | found.get(name, False) for name in views[view]}
    return found


def require_a_view(table: Table, absent: Mapping[str, NDArray], weights: NDArray) -> None:
    """`absent` has an entry for every view."""
    if len(bare := np.flatnonzero(np.all(list(absent.values()), axis=0) & (weights > 0))):
        raise InputError(
            f"{table.source}, row {table.rows[bare[0]]}: there is a label, but no value in any "
            f"view ({counted(len(bare), 'such row')} in all). Remove the row, or its label."
        )


def blank_views(table: Table, found: Collection[str], views: Views) -> dict[str, Column]:
    """Return empty columns for each view of which none is `found`."""
    lacking = [view for view, names in views.items() if not any(name in found for name in names)]
    if lacking:
        warn(
            f"{table.source} has no column of {counted(len(lacking), 'view')}: {listed(lacking)}. "
            "Its rows are predicted from the other views.",
            topic="absent views",
        )
    cells = pa.nulls(len(table), pa.string())
    names = (name for view in lacking for name in views[view])
    return {name: Column(name, cells, table.rows, table.source) for name in names}


def describe_absence(counts: Mapping[str, int], rows: int) -> Iterator[str]:
    for view, count in counts.items():
        yield f"The view {quoted(view)} is absent from {count:,} of {counted(rows, 'row')}."
