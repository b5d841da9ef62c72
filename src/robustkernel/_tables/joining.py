"""Read one file per view, and join them into one table on an id column."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import permutations
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._tables import typed
from robustkernel._tables.cells import BLANKS, fold
from robustkernel._tables.column import Column
from robustkernel._tables.formats.compression import inner_suffix
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_parts, read_table
from robustkernel._tables.messages import (
    InputError,
    collecting_warnings,
    counted,
    listed,
    log,
    option,
    quoted,
    warn,
)
from robustkernel._tables.table import Table, transpose_hint


def read_views(paths: Sequence[Path], options: ReadOptions) -> list[Table]:
    """Transpose only the files that need it: labels seldom lie the way that a matrix does."""
    upright = _find_upright(paths, options) if options.transpose else paths
    return [read_table(path, replace(options, transpose=path not in upright)) for path in paths]


def _find_upright(paths: Sequence[Path], options: ReadOptions) -> Collection[Path]:
    """The files that have a wanted column, and those whose ids lie the same way as theirs."""
    starts: dict[Path, Table] = {}
    for path in paths:
        parts = read_parts(path, replace(options, transpose=False))
        with closing(parts), collecting_warnings(), suppress(InputError):
            starts[path] = next(parts)
    known = [table for table in starts.values() if table.match(options.wanted)]
    if known and (name := options.id):
        others = (table for table in starts.values() if table.get(name))
        known += [table for table in others if not _has_ids_as_columns(table, known[0], name)]
    return [path for path, table in starts.items() if table in known]


def view_names(paths: Sequence[Path], known: Collection[str] = ()) -> list[str]:
    """Name each file's view after the file, or after the one of `known` that it is most like."""
    stems = [path.name[: path.name.lower().rfind(inner_suffix(path))] for path in paths]
    if len(set(stems)) < len(stems):
        stems = [f"{path.parent.name}/{stem}" for path, stem in zip(paths, stems, strict=True)]
    if len(set(stems)) < len(stems):
        raise InputError(f"Each file is a view, so their names must differ: {listed(paths)}.")
    names = dict(zip(stems, stems, strict=True))
    for view in known:
        likeness = {stem: SequenceMatcher(None, view, stem).ratio() for stem in stems}
        best = [stem for stem in stems if likeness[stem] == max(likeness.values())]
        stem = best[0]
        # The file of another view may be the nearest to one whose own file is not given.
        nearest = max(SequenceMatcher(None, each, stem).ratio() for each in known)
        if (
            len(best) == 1
            and likeness[stem] == nearest
            and stem not in known
            and (likeness[stem] >= 0.5 or view in stem)
        ):
            names[stem] = view
    for stem, view in names.items():
        if stem != view:
            log.info(f"Took the file {quoted(stem)} for the view {quoted(view)}.")
    return list(names.values())


def join(
    tables: Mapping[str, Table], id_name: str | None, shared: Collection[str] = ()
) -> tuple[Table, dict[str, list[str]]]:
    """Return the table, and each file's columns in it.

    Rows are in the first file's order. Samples that it lacks follow, and are numbered on from its
    last row. A file's columns have gaps for the samples that it lacks.

    A `shared` column, such as the target, may be in several files if they agree. Any other name
    that is in several files becomes `view:name`.
    """
    stacks = [table for table in tables.values() if table.matrix is not None]
    if stacks:
        return _label_a_stack(stacks, list(tables.values())), {}
    if id_name is None:
        raise InputError(
            f"Several files are joined on a column that they share: name it with {option('id')}."
        )
    _check_upright(list(tables.values()), id_name)
    ids = [_checked(table.find(id_name, option("id")).verbatim) for table in tables.values()]
    common = [list(table.match(shared).values()) for table in tables.values()]
    own = [
        [c for c in table.columns.values() if c not in (table.find(id_name, option("id")), *taken)]
        for table, taken in zip(tables.values(), common, strict=True)
    ]
    orders = _with_features(match_ids(ids), ids, own)
    first = next(iter(tables.values()))
    rows, later = first.rows[orders[0]], orders[0] < 0
    rows[later] = first.rows.max() + 1 + np.arange(later.sum())
    columns = {ids[0].name: replace(_merged(ids, orders), rows=rows)}
    alike: dict[str, list[tuple[Column, np.ndarray]]] = {}
    for group, order in zip(common, orders, strict=True):
        for column in group:
            alike.setdefault(fold(column.name), []).append((column, order))
    for copies in alike.values():
        columns[copies[0][0].name] = _merged(*zip(*copies, strict=True))
    uses = Counter(column.name for group in own for column in group)
    views: dict[str, list[str]] = {}
    for view, group, order in zip(tables, own, orders, strict=True):
        named = {c.name if uses[c.name] == 1 else f"{view}:{c.name}": c for c in group}
        columns |= {name: replace(_taken(c, order), name=name) for name, c in named.items()}
        views[view] = list(named)
    weights = next(
        (
            np.where(order < 0, 1.0, table.weights[order])
            for table, order in zip(tables.values(), orders, strict=True)
            if table.weights is not None
        ),
        None,
    )
    source = " + ".join(table.source for table in tables.values())
    return Table(source, columns, rows, weights=weights), views


def named_as_joined(table: Table, view: str, wanted: Collection[str]) -> Table:
    """Give columns the `view:` that they got from a join with files that may now be absent."""
    wanted = set(wanted)
    names = [f"{view}:{name}" if f"{view}:{name}" in wanted else name for name in table.columns]
    pairs = zip(names, table.columns.values(), strict=True)
    return replace(table, columns={name: replace(column, name=name) for name, column in pairs})


def _with_features(orders: np.ndarray, ids: list[Column], own: list[list[Column]]) -> np.ndarray:
    """Say what each file gives, and leave out the samples that are only in files of labels."""
    found = orders >= 0
    if found.all():
        return orders
    kept = found[[bool(group) for group in own]].any(axis=0) | (not any(own))
    counts = found[:, kept].sum(axis=1)
    parts = ", ".join(f"{each.source} has {n:,}" for each, n in zip(ids, counts, strict=True))
    log.info(f"Joined {counted(int(kept.sum()), 'sample')}, of which {parts}.")
    if not kept.all():
        bare = _merged(ids, orders[:, ~kept]).texts.values
        warn(f"Left out {counted(len(bare), 'sample')} in no file of features: {listed(bare, 3)}.")
    return orders[:, kept]


def _taken(column: Column, order: np.ndarray) -> Column:
    """Take these positions, with a gap for each -1."""
    cells = column.cells.take(pa.array(order, mask=order < 0))
    return replace(column, cells=cells, rows=np.where(order < 0, 0, column.rows[order]))


def _merged(columns: Sequence[Column], orders: Sequence[np.ndarray] | np.ndarray) -> Column:
    """Take each sample's cell from the first file that has a value. Other values must agree."""
    kept = _taken(columns[0], orders[0])
    for column, order in zip(columns[1:], orders[1:], strict=True):
        other = _taken(column, order)
        known, given = ~kept.texts.among(BLANKS), ~other.texts.among(BLANKS)
        both = np.flatnonzero(known & given)
        _check_agreement(kept.take(both), other.take(both))
        if (new := ~known & (order >= 0)).any():
            cells = [kept.cells, other.cells]
            if cells[0].type != cells[1].type:
                cells = [typed.to_text(each) for each in cells]
            picked = pa.concat_arrays(cells).take(np.arange(len(new)) + len(new) * new)
            kept = replace(kept, cells=picked, rows=np.where(new, other.rows, kept.rows))
    return kept


def _has_ids_as_columns(table: Table, other: Table, id_name: str) -> bool:
    """Whether `table` names its columns after the rows of `other`, rather than its own rows."""
    ids, own = _ids(other, id_name), _ids(table, id_name)
    return len(ids & table.columns.keys()) > max(len(ids & own), len(ids) / 10)


def _ids(table: Table, id_name: str) -> set[str]:
    column = table.get(id_name)
    return set(column.texts.values) if column else set()


def _check_upright(tables: list[Table], id_name: str) -> None:
    for table, other in permutations(tables, 2):
        if _has_ids_as_columns(table, other, id_name):
            raise InputError(
                f"{table.source} has the ids of {other.source} as its columns. {transpose_hint()}"
            )


def describe_repeat(ids: Column) -> str | None:
    texts = ids.verbatim.texts
    repeats = np.flatnonzero(texts.counts() > 1)
    if not len(repeats):
        return None
    first, second = np.flatnonzero(texts.codes == repeats[0])[:2]
    return (
        f"{ids.place(second)}: the id {quoted(texts.values[repeats[0]])} repeats that of row "
        f"{ids.rows[first]} ({counted(len(repeats), 'duplicate id')} in all)."
    )


def _checked(ids: Column) -> Column:
    if "" in ids.texts.values:
        raise InputError(f"{ids.place(ids.texts.first(''))}: the id is empty. Fill it in.")
    if repeat := describe_repeat(ids):
        raise InputError(f"{repeat} A join needs one row per id.")
    return ids


def _check_agreement(kept: Column, other: Column) -> None:
    a, b = kept.texts.by_row(), other.texts.by_row()
    if len(differ := np.flatnonzero(a != b)):
        row = differ[0]
        raise InputError(
            f"{other.place(row)} has {quoted(b[row])}, but {kept.place(row)} has "
            f"{quoted(a[row])} for the same id. Correct one, or keep the column in one file."
        )


def _label_a_stack(stacks: list[Table], tables: list[Table]) -> Table:
    """Kernels have no ids, so a table of labels goes with them row by row."""
    stack = stacks[0]
    if len(stacks) > 1 or len(tables) > 2 or not stack.is_stack:
        raise InputError(
            "A LIBSVM file is read alone, and a kernel stack with at most one table of labels."
        )
    labels = next(table for table in tables if table is not stack)
    if len(labels) != len(stack):
        raise InputError(
            f"{labels.source} has {counted(len(labels), 'row')}, but {stack.source} has shape "
            f"{stack.matrix.shape}. A stack's shape is (rows, training rows, kernels)."
        )
    target = next(iter(labels.columns)) if len(labels.columns) == 1 else labels.target
    return replace(stack, columns=stack.columns | labels.columns, rows=labels.rows, target=target)


def match_ids(ids: Sequence[Column]) -> NDArray[np.intp]:
    """Return (files, samples) positions, with -1 where a file lacks the sample.

    Each column holds distinct ids. Samples are in order of first appearance.
    """
    positions = [{text: row for row, text in enumerate(each.texts.values)} for each in ids]
    for column, own in reversed(list(zip(ids, positions, strict=True))):
        others = {text for each in positions if each is not own for text in each}
        _check_overlap(column, others)
    for index, column in enumerate(ids):
        for other in ids[:index]:
            _check_spelling(column, other)
    samples = dict.fromkeys(text for each in positions for text in each)
    return np.array([[own.get(text, -1) for text in samples] for own in positions], np.intp)


def _check_overlap(ids: Column, others: Collection[str]) -> None:
    """A file may have few of the samples, or many more, but the smaller set must mostly match."""
    own = ids.texts.values
    absent = [text for text in own if text not in others]
    if 2 * (len(own) - len(absent)) < min(len(own), len(others)):
        unmatched = sorted(set(others) - set(own))
        raise InputError(
            f"{ids.place(ids.texts.first(absent[0]))}: the other files have no match for "
            f"{len(absent):,} of its {counted(len(own), 'id')}: {listed(absent, 3)}. Theirs "
            f"include {listed(unmatched, 3)}. Write the ids alike, or check {option('id')}."
        )


def _check_spelling(ids: Column, other: Column) -> None:
    """Ids that a spreadsheet or R has rewritten would each split one sample in two."""
    ours, theirs = set(ids.texts.values), set(other.texts.values)
    unmatched = {_plain(text): text for text in other.texts.values if text not in ours}
    for text in ids.texts.values:
        if text not in theirs and (alike := unmatched.get(_plain(text))):
            raise InputError(
                f"{ids.place(ids.texts.first(text))}: {other.source} has no match for the id "
                f"{quoted(text)}, but it has {quoted(alike)}. Write the ids alike."
            )


def _plain(text: str) -> tuple[str, ...]:
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", text.casefold()))
