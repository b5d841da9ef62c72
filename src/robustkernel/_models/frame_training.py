"""From the arguments of `TableModel.fit` to rows ready for an estimator."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, column_or_1d

from robustkernel._base.caller import is_called_by
from robustkernel._estimators.auditing import codes_of
from robustkernel._estimators.validation import check_amounts, check_labels, check_trusted
from robustkernel._kernels.views import resolve_views
from robustkernel._models.review.corrections import Review, review_by_row, review_rows
from robustkernel._models.review.targets import Targets
from robustkernel._models.training import (
    Roles,
    TrainingSet,
    plan_columns,
    target_reader,
    warn_of_repeated_ids,
)
from robustkernel._tables.cells import tidy
from robustkernel._tables.column import Column
from robustkernel._tables.frames import is_frame
from robustkernel._tables.labels import (
    Tally,
    find_classes,
    labelled_rows,
    match_classes,
    rows_with_amounts,
)
from robustkernel._tables.messages import InputError, counted, listed, log, option, quoted, warn
from robustkernel._tables.subjects import subjects_in
from robustkernel._tables.table import Table
from robustkernel._tables.typed import from_series

_SPLITTING = ("model_selection.", "calibration.", "ensemble.", "feature_selection.")


def words_for_gaps(missing: Any) -> frozenset[str]:
    is_list = isinstance(missing, Iterable) and not isinstance(missing, str)
    words = () if missing is None else missing if is_list else [missing]
    return frozenset(str(word).strip() for word in words)


def roles_of(table: Table, y: Any, views: Any, id: str | None, **selections: Any) -> Roles:
    """Resolve the parameters. `selections` are `drop` and the `KINDS`."""
    if not (views is None or isinstance(views, Mapping)):
        raise InputError(
            f'views must map each name to its columns, as in {{"mrna": "mrna_*"}}; got {views!r}.'
        )
    target = _target(table, y)
    # As on the command line, naming the target keeps its look-alike labels apart.
    known = replace(table, columns={target: _labels(y, ())} | table.columns) if target else table
    names = {role: _selected(table, each, f"{role}=", known) for role, each in selections.items()}
    if target in table.columns and target not in names["drop"]:
        _check_source(table.columns[target].verbatim, _labels(y, ()))
    views = {v: _selected(table, own, f"view {quoted(v)}") for v, own in (views or {}).items()}
    if len(ids := _selected(table, id, "id=")) > 1:
        raise InputError(f"id= takes one column, not {listed(ids)}.")
    id = ids[0] if ids else None
    return Roles(target, id, views=views, **names).checked()  # type: ignore[arg-type]


def _target(table: Table, y: Any) -> str | None:
    """The name of the labels, under which `X` may still hold them."""
    name = y.columns[0] if is_frame(y) and len(y.columns) == 1 else getattr(y, "name", None)
    if isinstance(name, str):
        return tidy(name) or None
    # Two unrelated frames may each have a column 0, so such a name is not enough.
    own = None if name is None else table.columns.get(str(name))
    if own and np.array_equal(own.verbatim.texts.by_row(), _labels(y, ()).texts.by_row()):
        return own.name
    return None


def _check_source(column: Column, labels: Column) -> None:
    """A column with the name of `y` is left out, which is right only if `y` came from it."""
    check_consistent_length(column.rows, labels.rows)
    name, own, given = quoted(column.name), column.texts, labels.texts
    same = np.mean(own.by_row() == given.by_row())
    pairs = len(np.unique(own.codes * len(given.values) + given.codes))
    if same == 1:
        log.info(f"Left out {name}, which is the target.")
    elif same > 0.5 or pairs == len(own.values) <= len(own.codes) / 2:
        warn(f"Left out {name}: y has its name, and seems to be it, mended or recoded.")
    else:
        raise InputError(
            f"X has a column {name}, which has the name of y but other values. If y was made from "
            f"it, pass {option('drop', column.name)}. If it is a feature, rename y."
        )


def prepare_frame(
    table: Table,
    roles: Roles,
    missing: Iterable[str],
    y: Any,
    weights: Any,
    groups: Any,
    trusted: Any = None,
    sheets: Sequence[Table] = (),
    verdicts: Any = None,
    *,
    makes_folds: bool = True,
    index: Any = None,
) -> TrainingSet:
    """Only a classifier that `makes_folds` itself can be asked to keep subjects together."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = _vector(y)
    weights, groups = _per_row(weights, "sample_weight"), _per_row(groups, "groups")
    check_consistent_length(table.rows, y, groups)
    trusted, review = check_trusted(trusted, len(table)), Review(table)
    if verdicts is not None or sheets:
        targets = target_reader(_labels(y, missing, roles.target or "y"), roles)
        review = _review(table, targets, sheets, verdicts, roles.id, index)
    if is_amount := roles.task == "regression":
        positions, y = _with_amounts(y, review, missing)
    else:
        positions, y = _labelled(y[review.sources], roles, missing)
    positions, y = (each[~review.dropped[positions]] for each in (positions, y))
    if weights is not None:
        weights = np.full(len(table), weights) if np.isscalar(weights) else np.asarray(weights)
        check_consistent_length(table.rows, weights)
        weights = weights[positions]
    labels: Any
    if is_amount:
        labels = check_amounts(y, weights, len(positions))
    else:
        classes, labels = check_labels(y, weights, None, len(positions))
        y = classes[labels.codes]
    table = table.take(positions) if len(positions) < len(table) else table
    plan = plan_columns(table, roles, {}, None if is_amount else {}, tuple(sorted(missing)))
    weights = None if weights is None else labels.weights
    all_groups = None if groups is None else np.asarray(groups)
    groups = None if all_groups is None else all_groups[positions]
    if groups is not None and (gaps := pd.isna(groups)).any():
        raise InputError(f"groups: row {positions[gaps.argmax()]} has no group. Fill it in.")
    if groups is not None or not makes_folds:
        plan = replace(plan, subjects=None)
    elif plan.subjects:
        groups = subjects_in(table.columns[plan.subjects])
    rows = TrainingSet(plan, table, y, weights, groups, None)
    warn_of_repeated_ids(rows)
    return rows.under(review, trusted, all_groups)


def _review(
    table: Table, targets: Targets, sheets: Sequence[Table], verdicts: Any, id: Any, index: Any
) -> Review:
    if verdicts is None:
        return review_rows(sheets, table, targets, id, _renumbered(index))
    if sheets:
        raise InputError("Give either corrections or verdicts, not both.")
    check_consistent_length(table.rows, verdicts := _vector(verdicts))
    return review_by_row(_labels(verdicts, (), "verdicts"), table, targets)


def _renumbered(index: Any) -> str | None:
    """Say why a row's number may not be its position in `X`."""
    if is_called_by(*(f"sklearn.{name}" for name in _SPLITTING)):
        return "cross-validation gives each fit a subset of the rows, and numbers them anew."
    is_numbered = isinstance(index, pd.Index) and index.dtype.kind in "iu"
    if is_numbered and not index.equals(pd.RangeIndex(len(index))):
        return (
            "X's index has other numbers than its positions, as that of a subset has. If positions "
            "are meant, reset the index of X and y."
        )
    return None


def _selected(table: Table, columns: Any, role: str, named: Table | None = None) -> list[str]:
    """Names and globs match as the commands' do. Integers, slices and masks give positions."""
    if columns is None:
        return []
    items = [columns] if isinstance(columns, str) else columns
    items = list(items) if isinstance(items, Iterable) else items
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [name for glob in items for name in (named or table).glob(glob, role)]
    names = list(table.columns)
    try:
        return [names[at] for at in resolve_views({"": items}, len(names), names)[""]]
    except ValueError as error:
        raise InputError(str(error).replace("view ''", role, 1)) from None


def _per_row(values: Any, name: str) -> Any:
    if isinstance(values, str):
        raise InputError(f"{name} takes values, not a column's name: pass X[{quoted(values)}].")
    return values


def _vector(y: Any) -> NDArray:
    y = _per_row(y, "y")
    # NumPy would turn a gap among words into "nan", and integers with a gap into floats.
    if hasattr(y, "to_list") and not isinstance(y.dtype, np.dtype):
        y = y.to_list()
    if isinstance(y, list | tuple):
        y = np.asarray(y, dtype=object)
    return column_or_1d(y, warn=True)


def _labels(y: Any, missing: Iterable[str], name: str = "y") -> Column:
    cells = from_series(pd.Series(_vector(y)))
    return Column(name, cells, np.arange(len(cells)), "y", missing=frozenset(missing))


def _with_amounts(y: NDArray, review: Review, missing: Iterable[str]) -> tuple[NDArray, NDArray]:
    column = _labels(y, missing)
    if review.amounts:
        values = column.numbers().copy()
        values[list(review.amounts)] = list(review.amounts.values())
        column = _labels(values, ())
    return rows_with_amounts(column, quiet=len(y) == 1)


def new_amounts(y: Any, missing: Iterable[str]) -> tuple[NDArray, NDArray]:
    return rows_with_amounts(_labels(_vector(y), missing), quiet=True)


def new_labels(y: Any, classes: NDArray, missing: Iterable[str]) -> tuple[NDArray, NDArray]:
    """Return the new rows that have a label, and its position among a fitted model's `classes`."""
    y = _vector(y)
    if classes.dtype.kind in "OU":
        return known_labels(_labels(y, missing), classes)
    positions = np.flatnonzero(pd.notna(y))
    return positions, codes_of(y, classes, "y")[positions]


def known_labels(labels: Column, classes: NDArray) -> tuple[NDArray, NDArray]:
    """The same for a column, whose labels may be spelled as loosely as in a training file."""
    names = [tidy(str(name)) for name in classes]
    known = match_classes(Tally.of(labels), labels.missing, names, "they cannot be audited")
    positions, y = labelled_rows(labels, known, object)
    codes = pd.Index(names, dtype=object).get_indexer(y)
    return positions[codes >= 0], codes[codes >= 0]


def _labelled(y: NDArray, roles: Roles, missing: Iterable[str]) -> tuple[NDArray, NDArray]:
    """The rows that have a label, by the rules for a file. Labels keep their type."""
    column = _labels(y, missing, roles.target or "y")
    if pd.api.types.infer_dtype(y[pd.notna(y)]) == "string":
        tally, exact = Tally.of(column), roles.target in roles.categorical
        classes = find_classes(tally, column.missing, exact=exact)
        typed = sorted(classes, key=tally.counts.__getitem__)
        # Predictions are compared with `y`, so a class keeps its usual spelling, spaces and all.
        usual = {tidy(text): text for text in typed}
        return labelled_rows(column, {text: usual[tidy(text)] for text in typed}, object)
    gaps = pd.isna(y) | (column.texts.by_row() == "" if column.missing else False)
    if gaps.all():
        raise InputError("Input y contains NaN or no label in every row.")
    if gaps.any():
        rows = counted(gaps.sum(), "row")
        warn(f"y: skipped {rows} without a label (the first is row {gaps.argmax()}).")
    return np.flatnonzero(~gaps), y[~gaps]
