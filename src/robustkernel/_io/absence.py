"""Views that some rows of a table lack: every cell is a gap, or the columns are not there."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._io import dates, typed
from robustkernel._io.cells import GAPS
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, listed, quoted, warn
from robustkernel._io.table import Table
from robustkernel._io.views import Views


def absent_rows(
    columns: Mapping[str, Column], views: Views, numeric: Collection[str]
) -> dict[str, NDArray[np.bool_]]:
    """Return which rows lack each view, for the views that any row lacks."""
    found, numeric = {}, set(numeric)
    for view, names in views.items():
        absent = np.ones(len(columns[names[0]].rows), bool)
        for name in names:
            if not (absent := absent & _gaps(columns[name], name in numeric)).any():
                break
        else:
            found[view] = absent
    return found


def by_column(absent: Mapping[str, NDArray], views: Views) -> dict[str, NDArray[np.bool_]]:
    """Return the rows in which each column's gap is that of a whole view."""
    found: dict[str, NDArray] = {}
    for view, rows in absent.items():
        found |= {name: rows | found.get(name, False) for name in views[view]}
    return found


def require_a_view(
    table: Table, absent: Mapping[str, NDArray], views: Views, weights: NDArray
) -> None:
    if not views or len(absent) < len(views):
        return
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


def _gaps(column: Column, is_numeric: bool) -> NDArray[np.bool_]:
    if is_numeric:
        return np.isnan(column.parsed.values)
    if typed.is_number_list(column.cells.type) or dates.is_stored(column):
        return column.cells.is_null().to_numpy(zero_copy_only=False)
    values, codes = column.texts
    return np.array([text in GAPS for text in values], dtype=bool)[codes]
