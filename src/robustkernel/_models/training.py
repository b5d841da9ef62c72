"""From a table and the roles that a user gave its columns, to rows ready for an estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._base.weights import as_counts
from robustkernel._classification.crowd.votes import Votes
from robustkernel._models.review.corrections import Review, review_rows
from robustkernel._models.review.targets import AmountTargets, ClassTargets, Targets
from robustkernel._tables import views as grouping
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.encoder import ColumnEncoder, Summary
from robustkernel._tables.encoding.matrices import (
    SparseEncoder,
    StackEncoder,
    as_stack,
    libsvm_kernel,
    table_kernels,
)
from robustkernel._tables.encoding.scaling import Scaling, Shapes, shapes_of
from robustkernel._tables.joining import describe_repeat
from robustkernel._tables.labels import Tally, find_classes, labelled_rows, rows_with_amounts
from robustkernel._tables.messages import InputError, listed, log, option, quoted, warn
from robustkernel._tables.subjects import find_subjects, groups_in, subjects_in
from robustkernel._tables.survey import Features, survey
from robustkernel._tables.table import Table

Encoder = ColumnEncoder | SparseEncoder | StackEncoder

# The roles that say what kind of feature a column is.
KINDS = ("categorical", "text", "numeric")


@dataclass(frozen=True)
class Roles:
    """Columns as the user named them: by name in any case, by number, some by glob.

    With `precomputed`, the other columns hold kernels.
    """

    target: str | None = None
    id: str | None = None
    groups: str | None = None
    weight: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    views: Mapping[str, Sequence[str]] = field(default_factory=dict)
    prefix_views: bool = False
    precomputed: bool = False
    numeric: Sequence[str] = ()
    task: str | None = None  # "regression" if the target is an amount
    needs_features: bool = True  # votes and probabilities can be audited without any

    def resolve(self, table: Table) -> Self:
        """The same roles, with the table's own names."""
        target = self.target or table.target
        if target is None:
            hint = table.describe_columns()
            if not table.columns:
                hint = "Give a table of labels after the kernels."
            raise InputError(
                f"Name the column of labels in {table.source} with {option('target')}. {hint}"
            )
        if not self.target:
            log.info(f"Took {quoted(target)} as the target; {option('target')} picks another.")
        given = {"target": target, "id": self.id, "groups": self.groups, "weight": self.weight}
        names = {
            role: None if name is None else table.find(name, option(role)).name
            for role, name in given.items()
        }
        for role in ("id", "groups", "weight"):
            if names[role] == names["target"]:
                raise InputError(
                    f"Column {quoted(target)} cannot be both {option('target')} and {option(role)}."
                )

        def matching(globs: Sequence[str], role: str) -> list[str]:
            return [name for glob in globs for name in table.glob(glob, role)]

        if table.matrix is not None:
            self.refuse_views(table)
        return replace(
            self,
            **names,  # type: ignore[arg-type]
            drop=matching(self.drop, option("drop")),
            categorical=matching(self.categorical, option("categorical")),
            text=matching(self.text, option("text")),
            numeric=matching(self.numeric, option("numeric")),
            views={view: matching(own, f"view {quoted(view)}") for view, own in self.views.items()},
        ).checked()

    def refuse_views(self, table: Table) -> None:
        if self.views or self.prefix_views:
            raise InputError(f"Views are sets of named columns, and {table.source} has none.")

    def checked(self) -> Self:
        for one, other in combinations(KINDS, 2):
            if both := sorted(set(getattr(self, one)) & set(getattr(self, other))):
                raise InputError(
                    f"{listed(both)} cannot be both {option(one)} and {option(other)}."
                )
        return self


@dataclass(frozen=True, eq=False)
class Plan:
    """What to do with each column. It holds no rows, so it serves every part of a table."""

    roles: Roles
    target: str
    classes: dict[str, str | int] | None  # None for an amount
    features: Features
    views: grouping.Views
    columns: tuple[str, ...]
    missing: tuple[str, ...]
    subjects: str | None = None  # an id that repeats, and forms the groups

    @property
    def separated_views(self) -> grouping.Views:
        """The user's `views`, and those that text and lists need."""
        return grouping.separate(self.views, self.features)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.subjects is None:
            return ()
        return (
            f"The id {quoted(self.subjects)} repeats, so the rows that share one stay in one fold. "
            f"{option('groups')} names other groups.",
        )

    def select(self, table: Table) -> "TrainingSet":
        """Keep the rows that have a label."""
        positions, y = _with_targets(table.columns[self.target], self.classes)
        width = len(table)
        if len(positions) < width:
            table = table.take(positions, among=positions)
        weights = _weights(table.columns[self.roles.weight]) if self.roles.weight else table.weights
        groups = groups_in(table.columns[self.roles.groups]) if self.roles.groups else None
        groups = subjects_in(table.columns[self.subjects]) if self.subjects else groups
        stack = StackEncoder(width, positions, table.kernel_names) if table.is_stack else None
        return TrainingSet(self, table, y, weights, groups, stack)


class Encoded(NamedTuple):
    encoder: Encoder
    X: Any
    notes: tuple[str, ...] = ()  # what was done to the columns


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Labelled rows. A kernel stack among them is square; `stack` cuts new ones to match.

    `review` has the whole table that they were taken from, and any verdicts on it.
    """

    plan: Plan
    table: Table
    y: NDArray
    weights: NDArray | None
    groups: NDArray | None
    stack: StackEncoder | None
    review: Review | None = None
    trusted: NDArray | None = None
    votes: Votes | None = None  # if there are any, `y` is their weighted majority
    reviewed: NDArray | None = None  # the label that a row had before its verdict, or else None

    def take(self, positions: NDArray) -> Self:
        table = self.table.take(positions, among=positions)
        weights, groups = (None if a is None else a[positions] for a in (self.weights, self.groups))
        stack = self.stack and StackEncoder(len(self.y), positions, table.kernel_names)
        y, trusted = self.y[positions], None if self.trusted is None else self.trusted[positions]
        rows = replace(self, table=table, y=y, weights=weights, groups=groups, stack=stack)
        votes = self.votes and self.votes.take(positions)
        reviewed = None if self.reviewed is None else self.reviewed[positions]
        return replace(rows, review=None, trusted=trusted, votes=votes, reviewed=reviewed)

    def under(
        self, review: Review, trusted: NDArray | bool = False, groups: NDArray | None = None
    ) -> Self:
        """Trust the rows that have a verdict, and those of the whole table that are `trusted`.

        `groups` are those of the whole table, if no column holds them.
        """
        rows, at = self, pd.Index(review.table.rows).get_indexer(self.table.rows)
        if review.verdicts and self.plan.classes is None:
            given = review.labels[at].astype(object)
            rows = replace(
                self, reviewed=np.where(review.trusted[at] & pd.notna(given), given, np.array(None))
            )
        elif review.verdicts:
            classes = dict(zip(review.labels[review.sources[at]], self.y, strict=True))
            if groups is None and (name := self.plan.roles.groups or self.plan.subjects):
                groups = subjects_in(review.table.columns[name])
            review = review if groups is None else review.within(groups)
            y, reviewed = self.y.copy(), np.full(len(at), None)
            for row in np.flatnonzero(review.trusted[at]):
                y[row] = classes[review.labels[review.sources[at[row]]]]
                reviewed[row] = classes.get(review.labels[at[row]])
            rows = replace(self, y=y, reviewed=reviewed)
            if len(kept := np.flatnonzero(~review.dropped[at])) < len(at):
                stack = self.stack and replace(self.stack, labelled=self.stack.labelled[kept])
                rows, at = replace(rows.take(kept), stack=stack), at[kept]
        mask = (review.trusted | trusted)[at]
        return replace(rows, review=review, trusted=mask if mask.any() else None)

    def as_given(self) -> tuple[NDArray, dict[str, Any]]:
        """Return the labels before any verdicts, and an estimator's other arguments of `fit`."""
        by_row = {"sample_weight": self.weights, "groups": self.groups, "trusted": self.trusted}
        if self.reviewed is None or self.votes is not None:
            return self.y, by_row
        # A label whose rows were all given another is no class.
        known, y, is_amount = pd.notna(self.reviewed), self.y.copy(), self.plan.classes is None
        known &= is_amount | pd.Index(self.reviewed).isin(pd.unique(self.y).tolist())
        y[known] = self.reviewed[known]
        if not is_amount and len(pd.unique(y)) < len(pd.unique(self.y)):
            return self.y, by_row
        return y, by_row | {"verdicts": np.where(known, self.y.astype(object), np.array(None))}

    @property
    def unlabelled(self) -> Table:
        """The rows of the whole table that still wait for a label."""
        whole = self.review or Review(self.table)
        waiting = ~whole.dropped & ~np.isin(whole.table.rows, self.table.rows)
        return whole.table.take(np.flatnonzero(waiting))

    @property
    def whole(self) -> Table:
        """The table as it was read."""
        return self.table if self.review is None else self.review.table

    @property
    def ids(self) -> Column | None:
        return self.table.columns[self.plan.roles.id] if self.plan.roles.id else None

    def shapes(self) -> Shapes:
        columns = self.table.spelled(self.plan.features.spellings).columns
        return shapes_of([columns[name] for name in self.plan.features.numeric], self._counts())

    def summary(self, shapes: Shapes | None = None, *, by_view: bool = False) -> Summary:
        """Summaries add up only if they were given the same `shapes`.

        `by_view` says that the classifier will weigh the plan's `separated_views`.
        """
        views = self._optional_views() if by_view or len(self.plan.views) > 1 else {}
        shapes = shapes or self.shapes()
        return Summary.of(self.table, self.plan.features, self._counts(), shapes, views)

    def _optional_views(self) -> grouping.Views:
        """The views that a row may lack."""
        features, views = self.plan.features, self.plan.separated_views
        if len(views) < 2:
            return {}
        absent = grouping.absent_rows(self.table.columns, views, features.numeric, features.vectors)
        # Unless the user made the views, a blank that training rows have, such as no note, is a
        # value whose meaning the fit can learn. But no list of numbers can stand for a blank.
        learned = [
            view
            for view in absent
            if len(self.plan.views) < 2 and views[view][0] not in features.vectors
        ]
        if len(absent) == len(views) and not learned:
            grouping.require_a_view(self.table, absent, self._counts())
        return {view: names for view, names in views.items() if view not in learned}

    def _counts(self) -> NDArray:
        if self.weights is None:
            return np.ones(len(self.y))
        return as_counts(self.weights) if self.weights.any() else self.weights

    def encode(self, scaling: Scaling = Scaling.STANDARD, *, by_view: bool = False) -> Encoded:
        """Learn the encoding from these rows alone, and return it with their matrix."""
        if self.stack is not None:
            return Encoded(self.stack, self.table.matrix, self.plan.notes)
        if self.table.matrix is not None:
            scaler = SparseEncoder.fit(self.table, scaling)
            return Encoded(scaler, scaler.transform(self.table))
        summary = self.summary(by_view=by_view)
        encoder = summary.encoder(scaling)
        notes = *self.plan.notes, *summary.notes(scaling)
        return Encoded(encoder, encoder.transform(self.table), notes)


def prepare(
    table: Table, roles: Roles, files: Mapping[str, Sequence[str]], sheets: Sequence[Table] = ()
) -> TrainingSet:
    """Check a whole table and say what will be done with it. `files` are the views of a join."""
    roles = roles.resolve(table)
    target = str(roles.target)
    review = review_rows(sheets, table, target_reader(table.columns[target], roles), roles.id)
    table = review.corrected(target)
    kernels = libsvm_kernel(table)
    if roles.precomputed and table.matrix is None:
        kernels = table_kernels(table, _free_columns(table, roles), files, roles.id)
    if kernels:
        table = as_stack(table, kernels)
    if table.is_stack and table.matrix.shape[0] != table.matrix.shape[1]:
        raise InputError(
            f"{table.source} has shape {table.matrix.shape}, but training kernels have shape "
            "(rows, rows, kernels). If the kernels come first, use numpy.moveaxis(K, 0, -1). "
            "Features belong in a table, such as CSV or Parquet."
        )
    if roles.task == "regression":
        rows_with_amounts(table.columns[target].take(np.flatnonzero(~review.dropped)))
    plan = make_plan(table, roles, files, lambda: review.tally(target))
    rows = plan.select(table).under(review)
    if kernels and rows.stack:
        # New rows will come in the file's own layout.
        kernels = replace(kernels, labelled=kernels.labelled[rows.stack.labelled])
        views = dict(zip(kernels.kernel_names, kernels.columns, strict=False))
        rows = replace(rows, stack=kernels, plan=replace(plan, views=views))
    warn_of_repeated_ids(rows)
    if rows.weights is not None and not rows.weights.any():
        where = f"column {quoted(roles.weight)}" if roles.weight else "braces"
        raise InputError(f"{table.source}: every weight in {where} is zero.")
    if table.weights is not None:
        fate = "Ignored" if roles.weight else "Used"
        log.info(f"{fate} the weights in braces at the ends of the rows.")
    return rows


def target_reader(labels: Column, roles: Roles) -> Targets:
    """Return what reads verdicts on these targets."""
    if roles.task == "regression":
        return AmountTargets(labels)
    return ClassTargets(labels, exact=roles.target in roles.categorical)


def _with_targets(column: Column, classes: dict[str, str | int] | None) -> tuple[NDArray, NDArray]:
    return (
        rows_with_amounts(column, quiet=True) if classes is None else labelled_rows(column, classes)
    )


def warn_of_repeated_ids(rows: TrainingSet) -> None:
    is_explained = rows.plan.roles.id in (rows.plan.subjects, rows.plan.roles.groups)
    if rows.ids is not None and not is_explained and (repeat := describe_repeat(rows.ids)):
        warn(repeat)


def _free_columns(table: Table, roles: Roles) -> list[str]:
    taken = {roles.target, roles.id, roles.groups, roles.weight, *roles.drop}
    return [name for name in table.columns if name not in taken]


def make_plan(
    table: Table,
    roles: Roles,
    files: Mapping[str, Sequence[str]],
    tally: Callable[[], Tally] | None = None,
) -> Plan:
    """`roles` are resolved. `table` may be a first part, if `tally` covers the whole."""
    target = str(roles.target)
    labels = table.columns[target]
    classes = None
    if roles.task != "regression":
        classes = find_classes(
            tally() if tally else Tally.of(labels),
            labels.missing,
            exact=target in roles.categorical,
        )
    missing = tuple(sorted(labels.missing))
    if table.matrix is not None:
        roles.refuse_views(table)
        return Plan(roles, target, classes, Features(), {}, (), missing, _subjects(table, roles))
    labelled, _ = _with_targets(labels, classes)
    rows = table.take(labelled) if 0 < len(labelled) < len(table) else table
    return plan_columns(rows, roles, files, classes, missing)


def plan_columns(
    rows: Table,
    roles: Roles,
    files: Mapping[str, Sequence[str]],
    classes: dict[str, str | int] | None,
    missing: tuple[str, ...],
) -> Plan:
    """Decide from the labelled `rows`, but not from their labels, what each column is."""
    names = _free_columns(rows, roles)
    if roles.views:
        names = grouping.within(roles.views, names)
    features = survey(rows, names, roles.categorical, roles.text, roles.numeric)
    if roles.needs_features and not features.names:
        raise InputError(f"{rows.source} has no columns left to learn from.")
    views = grouping.choose(features.names, roles.views, files, by_prefix=roles.prefix_views)
    columns, subjects = tuple(rows.columns), _subjects(rows, roles, features)
    return Plan(roles, roles.target or "", classes, features, views, columns, missing, subjects)


def _subjects(table: Table, roles: Roles, features: Features | None = None) -> str | None:
    if roles.groups:
        return None
    ids, used = (features.ids, features.names) if features else ((), ())
    return find_subjects(table, [roles.id, *ids], {roles.target, roles.weight, *used})


def _weights(column: Column) -> NDArray:
    weights = column.numbers()
    if not (valid := weights >= 0).all():
        position = int(valid.argmin())
        cause = "missing" if np.isnan(weights[position]) else "negative"
        raise InputError(f"{column.place(position)}: the weight is {cause}. Use 0 or more.")
    return weights
