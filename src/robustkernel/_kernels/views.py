"""Views: named blocks of columns, with the scaling learned for them."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Matrix, cast, clip_columns, like
from robustkernel._kernels.warp import Warp

WHOLE_TABLE = "all"


@dataclass(frozen=True, eq=False)
class View:
    """``(X[:, columns] - mean) / scale``; without a `mean`, sparse rows stay sparse.

    The columns are first clipped to their `limits`, (low and high, columns), if there are any.
    A `warp` then maps them, which makes sparse rows dense.
    """

    name: str
    columns: np.ndarray
    mean: np.ndarray | None
    scale: np.ndarray
    limits: np.ndarray | None = None
    warp: Warp | None = None

    def __call__(self, X: Matrix) -> Matrix:
        """Return the view of a block of rows, in float64."""
        if sparse.issparse(X):
            rows = clip_columns(X[:, self.columns], self.limits)
            if self.mean is None and self.warp is None:
                return sparse.csr_array(rows @ sparse.diags_array(1 / self.scale))
            rows = cast(rows.toarray(), "float64")
        else:
            rows = clip_columns(cast(X[:, like(self.columns, X)], "float64"), self.limits)
        if self.warp is not None:
            rows = self.warp(rows)
        if self.mean is not None:
            rows -= like(self.mean, rows)
        rows /= like(self.scale, rows)
        return rows


def resolve_views(views: Any, n_columns: int, names: Sequence[str] | None) -> dict[str, np.ndarray]:
    """Return the column positions of each view. `names` are the columns', if they have any."""
    if views is None:
        return {WHOLE_TABLE: np.arange(n_columns)}
    if not isinstance(views, Mapping) or not views:
        raise ValueError(
            'views must map each name to its columns, as in {"mrna": "mrna_*", "age": [0]}; '
            f"got {views!r}."
        )
    known = None if names is None else {name: i for i, name in enumerate(names)}
    resolved = {}
    for view, columns in views.items():
        try:
            positions = _positions(columns, n_columns, known)
        except ValueError as error:
            raise ValueError(f"view {view!r} {error}") from None
        if not positions:
            raise ValueError(f"view {view!r} matches no column: {columns!r} selects nothing.")
        resolved[view] = np.array(list(dict.fromkeys(positions)))
    return resolved


def _positions(columns: Any, n_columns: int, known: dict[str, int] | None) -> list[int]:
    if isinstance(columns, str):
        return _named(columns, known)
    if isinstance(columns, slice):
        return _sliced(columns, n_columns, known)
    if isinstance(columns, numbers.Integral) and not isinstance(columns, bool):
        if not -n_columns <= int(columns) < n_columns:
            raise ValueError(f"matches no column at position {columns}: X has {n_columns} columns.")
        return [int(columns) % n_columns]
    if not isinstance(columns, Iterable):
        raise ValueError(f"must be column names, positions, a slice or a glob; got {columns!r}.")
    items = list(columns)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ValueError(f"is a mask of {len(items)} entries, but X has {n_columns} columns.")
        return np.flatnonzero(items).tolist()
    return [position for item in items for position in _positions(item, n_columns, known)]


def _named(pattern: str, known: dict[str, int] | None) -> list[int]:
    if known is None:
        raise ValueError(
            f"matches no column: it asks for {pattern!r}, but X has no column names. "
            "Pass a DataFrame, or give positions."
        )
    if pattern in known:
        return [known[pattern]]
    matches = [position for name, position in known.items() if fnmatchcase(name, pattern)]
    if not matches:
        shown = ", ".join(map(repr, list(known)[:6])) + (", ..." if len(known) > 6 else "")
        raise ValueError(f"matches no column with {pattern!r}. The columns are {shown}.")
    return matches


def _sliced(span: slice, n_columns: int, known: dict[str, int] | None) -> list[int]:
    """Slice by position, or by name with both ends included, as pandas does."""
    start, stop = span.start, span.stop
    if isinstance(start, str):
        start = _named(start, known)[0]
    if isinstance(stop, str):
        stop = _named(stop, known)[-1] + 1
    return list(range(n_columns)[start : stop : span.step])
