"""Group a table's features into views."""

import re
from collections.abc import Iterable, Mapping, Sequence

from robustkernel._io.messages import InputError, quoted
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
