"""Group a table's features into views."""

import re
from collections.abc import Iterable, Mapping, Sequence

from robustkernel._io.messages import InputError, counted, listed, log, quoted, warn
from robustkernel._io.survey import Features

Views = dict[str, tuple[str, ...]]

_OTHER = "other"


def from_specs(specs: Iterable[str]) -> dict[str, list[str]]:
    views: dict[str, list[str]] = {}
    for spec in specs:
        name, _, pattern = (piece.strip() for piece in spec.partition("="))
        if not (name and pattern):
            raise InputError(
                f"--view takes NAME=GLOB, such as --view mrna='mrna_*', not {quoted(spec)}."
            )
        views.setdefault(name, []).append(pattern)
    return views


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
        raise InputError("Use either --view or --prefix-views.")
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
                "--prefix-views needs names with several prefixes, such as mrna_TP53 and "
                f"protein_AKT, not {listed(names, 3)}. Use --view NAME=GLOB."
            )
        return views
    views = restrict(files, names)
    if len(views) > 1:
        return views
    if looks_prefixed(names):
        prefixes = listed(from_prefixes(names))
        log.info(f"Columns start with {prefixes}; --prefix-views would weigh these as views.")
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
