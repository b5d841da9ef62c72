"""From the arguments of `TableModel.fit` to rows ready for an estimator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, column_or_1d

from robustkernel._estimators.validation import check_labels, check_trusted
from robustkernel._io.cells import tidy
from robustkernel._io.column import Column
from robustkernel._io.labels import Tally, find_classes, labelled_rows
from robustkernel._io.messages import InputError, counted, log, quoted, warn
from robustkernel._io.review.corrections import Review, review_rows
from robustkernel._io.table import Table
from robustkernel._io.training import Roles, TrainingSet, plan_columns, warn_of_repeated_ids
from robustkernel._io.typed import from_series
from robustkernel._kernels.views import resolve_views


def roles_of(table: Table, y: Any, views: Any, id: str | None, **selections: Any) -> Roles:
    """Resolve the parameters. `selections` are `drop`, `categorical` and `text`."""
    if not (views is None or isinstance(views, Mapping)):
        raise InputError(
            f'views must map each name to its columns, as in {{"mrna": "mrna_*"}}; got {views!r}.'
        )
    target = name if isinstance(name := getattr(y, "name", None), str) and name else None
    if target and (own := table.columns.get(tidy(target))):
        target = own.name
        log.info(f"Left out {quoted(target)}, which is the target.")
    # As on the command line, naming the target keeps its look-alike labels apart.
    known = replace(table, columns={target: _labels(y, ())} | table.columns) if target else table
    names = {role: _selected(table, each, f"{role}=", known) for role, each in selections.items()}
    views = {v: _selected(table, own, f"view {quoted(v)}") for v, own in (views or {}).items()}
    id = None if id is None else _selected(table, id, "id=")[0]
    return Roles(target, id, views=views, **names).checked()  # type: ignore[arg-type]


def prepare_frame(
    table: Table,
    roles: Roles,
    missing: Iterable[str],
    y: Any,
    weights: Any,
    groups: Any,
    trusted: Any = None,
    sheets: Sequence[Table] = (),
) -> TrainingSet:
    if y is None:
        raise ValueError("TableModel requires y to be passed, but the target y is None.")
    y = _vector(y)
    check_consistent_length(table.rows, y, groups)
    trusted, review = check_trusted(trusted, len(table)), Review(table)
    if sheets:
        given = _labels(y, missing, roles.target or "y")
        review = review_rows(sheets, table, given, roles.id, roles.target in roles.categorical)
    positions, y = _labelled(y[review.sources], roles, missing)
    positions, y = (each[~review.dropped[positions]] for each in (positions, y))
    if weights is not None:
        weights = np.full(len(table), weights) if np.isscalar(weights) else np.asarray(weights)
        check_consistent_length(table.rows, weights)
        weights = weights[positions]
    classes, labels = check_labels(y, weights, None, len(positions))
    table = table.take(positions) if len(positions) < len(table) else table
    plan = plan_columns(table, roles, {}, {}, tuple(sorted(missing)))
    weights = None if weights is None else labels.weights
    groups = None if groups is None else np.asarray(groups)[positions]
    rows = TrainingSet(plan, table, classes[labels.codes], weights, groups, None)
    warn_of_repeated_ids(rows)
    return rows.under(review, trusted)


def _selected(table: Table, columns: Any, role: str, named: Table | None = None) -> list[str]:
    """Names and globs match as the commands' do. Integers, slices and masks give positions."""
    if columns is None:
        return []
    items = [columns] if isinstance(columns, str) else columns
    items = list(items) if isinstance(items, Iterable) else items
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [name for glob in items for name in (named or table).glob(glob, role)]
    names = list(table.columns)
    return [names[at] for at in resolve_views({role: items}, len(names), names)[role]]


def _vector(y: Any) -> NDArray:
    if isinstance(y, str):
        raise InputError(f"y must hold the labels, not their name: fit(X, X[{quoted(y)}]).")
    # NumPy would turn a gap among words into "nan", and pandas' integers with a gap into floats.
    is_nullable = getattr(getattr(y, "dtype", None), "na_value", None) is not None
    if is_nullable or isinstance(y, list | tuple):
        y = np.asarray(y, dtype=object)
    return column_or_1d(y, warn=True)


def _labels(y: Any, missing: Iterable[str], name: str = "y") -> Column:
    cells = from_series(pd.Series(_vector(y)))
    return Column(name, cells, np.arange(len(cells)), "y", missing=frozenset(missing))


def _labelled(y: NDArray, roles: Roles, missing: Iterable[str]) -> tuple[NDArray, NDArray]:
    """The rows that have a label, by the rules for a file. Labels keep their type."""
    column = _labels(y, missing, roles.target or "y")
    if pd.api.types.infer_dtype(y[pd.notna(y)]) == "string":
        exact = roles.target in roles.categorical
        classes = find_classes(Tally.of(column), column.missing, exact=exact)
        return labelled_rows(column, {text: tidy(text) for text in classes}, object)
    gaps = pd.isna(y) | (column.texts.by_row() == "" if column.missing else False)
    if gaps.all():
        raise InputError("Input y contains NaN or no label in every row.")
    if gaps.any():
        rows = counted(gaps.sum(), "row")
        warn(f"y: skipped {rows} without a label (the first is row {gaps.argmax()}).")
    return np.flatnonzero(~gaps), y[~gaps]
