"""Group a table's features into views, and find the rows that lack one."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._tables import dates, lists
from robustkernel._tables.cells import GAPS
from robustkernel._tables.column import Column
from robustkernel._tables.messages import (
    InputError,
    counted,
    in_python,
    listed,
    log,
    option,
    quoted,
    warn,
)
from robustkernel._tables.survey import Features
from robustkernel._tables.table import Table

Views = dict[str, tuple[str, ...]]

_OTHER = "other"


def within(views: Mapping[str, Sequence[str]], names: Sequence[str]) -> list[str]:
    """Those of the would-be features that are in one of the user's `views`."""
    kept = restrict(views, names)
    if empty := [view for view in views if view not in kept]:
        raise InputError(f"View {listed(empty)} matches no column that is used as a feature.")
    wanted = {name for own in kept.values() for name in own}
    if outside := [name for name in names if name not in wanted]:
        warn(f"Left out {counted(len(outside), 'column')} in no view: {listed(outside, 3)}.")
    return [name for name in names if name in wanted]


def choose(
    names: Sequence[str],
    declared: Mapping[str, Sequence[str]],
    files: Mapping[str, Sequence[str]],
    *,
    by_prefix: bool,
) -> Views:
    """Group the features as `declared`, by their prefixes, by their `files`, or else not at all."""
    if declared and by_prefix:
        raise InputError(f"Use either {option('view')} or {option('prefix_views')}.")
    if declared:
        views = restrict(declared, names)
        # No error, since one split of a study may well have no sample of a rare assay.
        if empty := [view for view in declared if view not in views]:
            warn(f"Left out {counted(len(empty), 'view')} with no column left: {listed(empty)}.")
        return views
    if by_prefix:
        views = restrict(from_prefixes(names), names)
        if len(views) < 2:
            raise InputError(
                f"{option('prefix_views')} needs names with several prefixes, such as mrna_TP53 "
                f"and protein_AKT, not {listed(names, 3)}. Use {option('view')}."
            )
        return views
    views = restrict(files, names)
    if len(views) > 1:
        return views
    if looks_prefixed(names) and not in_python():
        prefixes = listed(from_prefixes(names))
        log.info(
            f"Columns start with {prefixes}; {option('prefix_views')} would weigh these as views."
        )
    return {}


def from_prefixes(names: Iterable[str]) -> dict[str, list[str]]:
    """The view is what comes before the first `_`, `.` or `:`. Lone columns share one view."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(re.split(r"[_.:]", name)[0], []).append(name)
    views: dict[str, list[str]] = {}
    for prefix, group in groups.items():
        alone = not prefix or group == [prefix]
        views.setdefault(_OTHER if alone else prefix, []).extend(group)
    return views


def looks_prefixed(names: Sequence[str]) -> bool:
    views = from_prefixes(names)
    return _OTHER not in views and 2 <= len(views) <= len(names) / 5


def restrict(views: Mapping[str, Sequence[str]], names: Iterable[str]) -> Views:
    """Keep only `names`, once each, and only the views that still have a column."""
    names = set(names)
    kept = {view: tuple(dict.fromkeys(n for n in own if n in names)) for view, own in views.items()}
    return {view: own for view, own in kept.items() if own}


def separate(views: Views, features: Features) -> Views:
    """Give text and lists views of their own, or a few standardised columns would drown them.

    A view that was given stays whole if it holds only text or only lists.
    """
    own = [*features.vectors, *features.texts]
    if not own or (not views and len(features.names) == 1):
        return views
    separated: Views = {}
    for view, names in (views or {_OTHER: features.names}).items():
        if views and any(kind.keys() >= set(names) for kind in (features.vectors, features.texts)):
            separated[view] = names
            continue
        if rest := tuple(name for name in names if name not in own):
            separated[view] = rest
        for name in (name for name in names if name in own):
            is_taken = name in views or name in separated
            separated[f"{view}:{name}" if is_taken else name] = (name,)
    return separated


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
