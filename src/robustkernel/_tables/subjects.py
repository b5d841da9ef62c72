"""Rows that belong together, as one patient's do, and must not vouch for one another."""

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from robustkernel._tables.cells import GAPS
from robustkernel._tables.column import Column
from robustkernel._tables.identifiers import FEWEST_SUBJECTS, is_headed_as_id, is_text_id
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table
from robustkernel._tables.typed import has_text

_NO_GROUP = GAPS - {"NA"}


def find_subjects(
    table: Table, ids: Iterable[str | None], used: Collection[str | None]
) -> str | None:
    """Return the id whose repeats make the largest groups.

    Beside the known `ids`, it may be a column that is not `used`: dropping it parts no rows.
    """
    unused = (name for name in table.columns if name not in used and is_headed_as_id(name))
    known, counts = [name for name in ids if name], {}
    for name in dict.fromkeys([*known, *unused]):
        if not has_text((column := table.columns[name].verbatim).cells.type):
            continue
        values = [text for text in column.texts.values if text not in _NO_GROUP]
        cells = int(np.sum(~column.texts.among(_NO_GROUP)))
        if FEWEST_SUBJECTS <= len(values) < cells and (
            name in known or is_text_id(name, values[:100], len(values), cells)
        ):
            counts[name] = len(values) + len(table) - cells
    return min(counts, key=counts.__getitem__, default=None)


def subjects_in(column: Column) -> NDArray:
    """A row without an id is a group of its own."""
    texts = column.verbatim.texts
    groups, gaps = texts.by_row(), np.flatnonzero(texts.among(_NO_GROUP))
    groups[gaps] = [f" {column.rows[at]} {at}" for at in gaps]  # no id starts with a space
    return groups


def groups_in(column: Column) -> NDArray:
    texts = column.texts
    if gap := [text for text in texts.values if text in _NO_GROUP]:
        raise InputError(f"{column.place(texts.first(gap[0]))}: the group is missing. Fill it in.")
    return texts.by_row().astype(str)
