"""Votes from an array, from a column per annotator, or from a row per vote."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.arrays import to_numpy
from robustkernel._classification.crowd.votes import Votes
from robustkernel._tables.cells import BLANKS, GAP_WORDS, GAPS, fold
from robustkernel._tables.column import Column
from robustkernel._tables.frames import as_frame, is_frame
from robustkernel._tables.labels import Tally, find_classes, labelled_rows
from robustkernel._tables.messages import (
    InputError,
    counted,
    listed,
    option,
    quoted,
    warn,
)
from robustkernel._tables.table import Table
from robustkernel._tables.typed import MIXED, from_series

_FEW_IDS = 0.1  # a column that varies within no more of the ids is a feature with some slips

# As pandas writes whole numbers in a column with gaps, and only there.
_WHOLE = re.compile(r"(-?\d+)(?:[.,]00?)?")


def votes_from_matrix(votes: Any, X: Any) -> Votes:
    """Numbers stay numbers, and text is read by the rules for a file."""
    cells, names = _cells(votes)
    n_rows = len(cells) if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
    if len(cells) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows, but votes has shape {cells.shape}. It needs a row for each "
            "row of X and a column per annotator; DataFrame.pivot makes that from a row per vote."
        )
    if is_frame(X) and is_frame(votes):
        _refuse_mismatch(X, votes)
    rows, annotators = np.nonzero(pd.notna(cells))
    given = pd.Series(cells[rows, annotators]).infer_objects()
    if pd.api.types.infer_dtype(given) == "string":
        column = Column("votes", from_series(given), rows, "votes")
        codes, classes = read_cells(column, has_blanks=len(rows) < cells.size)
        classes = classes.astype(str).astype(object)
    else:
        codes, classes = _numbered(given)
    kept = codes >= 0
    found = Votes(rows[kept], annotators[kept], codes[kept], np.full(n_rows, -1), names, classes)
    warn_of_minus_one(found, "write NaN there")
    return found


def _cells(votes: Any) -> tuple[NDArray, NDArray]:
    if sparse.issparse(votes):
        raise InputError("A sparse matrix cannot tell class 0 from no vote. Use NaN for no vote.")
    if is_frame(votes):
        # Column by column, so that no column's type is forced on another.
        frame = as_frame(votes)
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(frame.to_pydict(), dtype=object)
        return frame.astype(object).to_numpy(), np.array(list(map(str, frame)), dtype=object)
    if isinstance(votes, np.ma.MaskedArray):
        votes = votes.tolist()
    cells = np.asarray(to_numpy(votes), dtype=None if hasattr(votes, "dtype") else object)
    if cells.ndim != 2:
        raise InputError(
            f"votes must be rows by annotators, not of shape {cells.shape}. For one label per row "
            "and no annotators, use RobustSVCCV or TableModel."
        )
    return cells, np.arange(cells.shape[1])


def _refuse_mismatch(X: Any, votes: Any) -> None:
    features, annotators = (getattr(each, "column_names", each.columns) for each in (X, votes))
    if both := [name for name in annotators if isinstance(name, str) and name in features]:
        raise InputError(
            f"X holds the votes themselves, in {listed(both)}, and the model would learn to copy "
            "them. Pass X.drop(columns=votes.columns)."
        )


def _numbered(given: pd.Series) -> tuple[NDArray, NDArray]:
    if len(given) and given.dtype.kind not in "biuf":
        kinds = ", ".join(sorted({type(vote).__name__ for vote in given}))
        raise InputError(f"votes holds {kinds}. Votes must be all text or all numbers.")
    classes, codes = np.unique(given.to_numpy(), return_inverse=True)
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if len(classes) else "no vote"
        raise InputError(f"votes has {found}; a classifier needs two classes.")
    if classes.dtype.kind != "f":
        return codes, classes
    if odd := [vote for vote in classes.tolist() if not vote.is_integer()]:
        raise InputError(f"A vote is a class, not a measurement or a probability; got {odd[0]}.")
    return codes, classes.astype(int)  # they were floats for the sake of NaN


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
                    f"or leave the column out with {option('drop')} {quoted(name)}."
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


def read_cells(
    column: Column, *, exact: bool = False, has_blanks: bool = False
) -> tuple[NDArray, NDArray]:
    """Return each cell's position among the classes, or -1 for no vote, and the classes.

    Most cells may be gaps, so unlike a label, `NA` is no class for being common, unless `exact`.
    """
    texts = column.texts
    gaps = BLANKS if exact else BLANKS | GAP_WORDS
    words = [text for text in texts.values if text in gaps and text in GAP_WORDS]
    if words and (has_blanks or "" in texts.values):
        warn(f"{column.source}: took {listed(words)} for no vote. If that is a class, rename it.")
    values = ["" if text in gaps else text for text in texts.values]
    if not exact and all(_WHOLE.fullmatch(text) for text in values if text):
        values = [_WHOLE.sub(r"\1", text) for text in values]
    cells = np.array(values, dtype=object)[texts.codes]
    voted = np.flatnonzero(cells != "")
    given = replace(column, cells=pa.array(cells, pa.string())).take(voted)
    _, labels = labelled_rows(given, find_classes(Tally.of(given), (), exact=exact))
    codes = np.full(len(cells), -1)
    classes, codes[voted] = np.unique(labels, return_inverse=True)
    return codes, classes


def warn_of_minus_one(votes: Votes, remedy: str) -> None:
    """Many tools write -1 for no vote, but it may be a class, as in -1, 0, 1 for sentiment."""
    negative = [code for code, name in enumerate(votes.classes) if str(name).startswith("-")]
    if len(votes.classes) > 2 and [str(votes.classes[code]) for code in negative] == ["-1"]:
        warn(
            f"Took -1 for a class, in {np.sum(votes.codes == negative[0]):,} of "
            f"{counted(len(votes.codes), 'vote')}. If it stands for no vote, {remedy}."
        )
