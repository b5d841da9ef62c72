"""Votes in a table, as a column per annotator or as a row per vote."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._crowd.votes import Votes
from robustkernel._io.cells import BLANKS, GAPS, fold
from robustkernel._io.column import Column
from robustkernel._io.crowd.cells import read_cells
from robustkernel._io.messages import InputError, counted, listed, quoted, warn
from robustkernel._io.table import Table
from robustkernel._io.typed import MIXED

_FEW_IDS = 0.1  # a column that varies within no more of the ids is a feature with some slips


def from_columns(table: Table, names: Sequence[str], title: str, exact: bool) -> Votes:
    """Read a column per annotator. Messages call them all by this `title`."""
    texts = [table.columns[name].texts for name in names]
    filled = [np.flatnonzero(np.array(each.values, dtype=object)[each.codes]) for each in texts]
    rows = np.concatenate(filled)
    cells = np.concatenate([each.by_row()[at] for each, at in zip(texts, filled, strict=True)])
    annotators = np.repeat(np.arange(len(names)), list(map(len, filled)))
    column = Column(title, pa.array(cells, pa.string()), table.rows[rows], table.source)
    codes, classes = read_cells(column, exact=exact, has_blanks=len(rows) < len(table) * len(names))
    kept, unknown = codes >= 0, np.full(len(table), -1)
    return Votes(
        rows[kept], annotators[kept], codes[kept], unknown, np.array(names, object), classes
    )


def from_rows(items: Column, ids: Column, voters: Column, labels: Column, exact: bool) -> Votes:
    """Read a row per vote, whose id is one of the distinct `items`."""
    codes, classes = read_cells(labels, exact=exact)
    voted = np.flatnonzero(codes >= 0)
    ids, voters = (column.take(voted).verbatim for column in (ids, voters))
    _require(ids, "id")
    _require(voters, "annotator")
    rows = pd.Index(items.verbatim.texts.by_row()).get_indexer(ids.texts.by_row())
    if (rows < 0).any():
        absent = pd.unique(ids.texts.by_row()[rows < 0])
        raise InputError(
            f"{ids.place(int(rows.argmin()))}: {items.source} has no match for "
            f"{counted(len(absent), 'id')}: {listed(absent)}. Add their rows, or remove the votes."
        )
    names, annotators = np.unique(voters.texts.by_row(), return_inverse=True)
    if len(alike := names[pd.Series(map(fold, names)).duplicated(keep=False)]):
        warn(f"{voters.source}: took {listed(alike)} for different annotators. Are they?")
    pairs = pd.Series(rows * len(names) + annotators)
    kept = ~pairs.duplicated(keep="last").to_numpy()
    if not kept.all():
        at = int(pairs.duplicated().argmax())
        warn(
            f"{voters.place(at)}: {quoted(names[annotators[at]])} has voted on "
            f"{quoted(ids.texts.by_row()[at])} before ({counted((~kept).sum(), 'repeat')} in all). "
            "Only the last vote counts."
        )
    unknown = np.full(len(items.rows), -1)
    votes = Votes(rows[kept], annotators[kept], codes[voted][kept], unknown, names, classes)
    return votes.take(np.arange(len(unknown)))  # a class may have had only a vote that was replaced


def one_row_per_id(table: Table, ids: Column, quiet: Collection[str]) -> Table:
    """Keep the columns that describe the item. One that varies among its rows describes a vote.

    An item's values need be on only one of its rows. No warning is given for the `quiet` columns.
    """
    _require(ids := ids.verbatim, "id")
    item = ids.texts.codes
    first = np.unique(item, return_index=True)[1]
    columns, varying = {}, []
    for name, column in table.columns.items():
        values = _value_codes(column)
        filled = np.flatnonzero(values >= 0)
        source, (found, at) = first.copy(), np.unique(item[filled], return_index=True)
        source[found] = filled[at]
        if not len(differ := filled[values[filled] != values[source[item[filled]]]]):
            columns[name] = column.take(source)
        elif name not in quiet:
            if len(np.unique(item[differ])) <= _FEW_IDS * np.sum(np.bincount(item) > 1):
                raise InputError(
                    f"{column.place(differ[0])} differs from row "
                    f"{column.rows[source[item[differ[0]]]]}, which has the same id. Correct one, "
                    f"or leave the column out with --drop {quoted(name)}."
                )
            varying.append((name, column.place(differ[0])))
    if varying:
        warn(
            f"Left out {listed(name for name, _ in varying)}, since the rows of one id differ "
            f"there (first in {varying[0][1]}). A feature must describe the item, not the vote."
        )
    weights = None if table.weights is None else table.weights[first]
    return replace(table, columns=columns, rows=table.rows[first], weights=weights)


def _value_codes(column: Column) -> NDArray:
    """Number the distinct values, with -1 for a gap."""
    if pa.types.is_nested(kind := column.cells.type) and kind != MIXED:
        cells = [None if each is None else str(each) for each in column.cells.to_pylist()]
        return pd.factorize(pd.Series(cells))[0]
    if not column.parsed.words.any():
        return pd.factorize(column.parsed.values)[0]
    texts = column.texts
    return np.where(np.isin(texts.values, list(GAPS))[texts.codes], -1, texts.codes)


def _require(column: Column, role: str) -> None:
    if gaps := [text for text in column.texts.values if text in BLANKS]:
        place = column.place(column.texts.first(gaps[0]))
        raise InputError(f"{place}: the {role} is missing. Fill it in, or remove the row.")
