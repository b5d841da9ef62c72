"""What the estimators for a table share: from its columns to a fitted model, and back."""

import numbers
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from robustkernel._estimators.rows import check_aligned
from robustkernel._models.frame_training import prepare_frame, roles_of, words_for_gaps
from robustkernel._models.review.corrections import read_sheets
from robustkernel._models.review.sheet import (
    LabelledRows,
    Material,
    suspects_sheet,
    unlabelled_sheet,
)
from robustkernel._models.templates import check_template, estimator_for, scaling_for, views_for
from robustkernel._models.training import KINDS, Encoded, Encoder, Plan, TrainingSet
from robustkernel._search.folds import is_fold_count
from robustkernel._search.result import FoldModels
from robustkernel._tables.cells import missing_codes
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.encoder import ColumnEncoder, warn_of_empty
from robustkernel._tables.encoding.matrices import StackEncoder, matrix_table
from robustkernel._tables.encoding.vectors import VectorEncoder
from robustkernel._tables.formats.header import choose_layout, numbered
from robustkernel._tables.frames import (
    as_frame,
    as_record,
    column_names,
    from_frame,
    from_records,
    has_integer_labels,
    has_names,
    is_frame,
    with_index,
)
from robustkernel._tables.messages import log
from robustkernel._tables.subjects import find_subjects, subjects_in
from robustkernel._tables.table import Table


class TableEstimator(BaseEstimator):
    """A subclass gives the `_task`, and the `_template` of the estimator to fit."""

    _task: str
    views: Mapping[str, Any] | None
    id: str | None
    categorical: Any
    missing: Any
    encoder_: Encoder
    columns_: tuple[str, ...]
    _id: str | None
    _missing: tuple[str, ...]
    _labelled: LabelledRows | None  # None in a model file that predates `audit`
    _material: Material | None = None  # never saved

    @property
    def _template(self) -> Any:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        corrections: Any = None,
        trusted: Any = None,
        verdicts: Any = None,
    ) -> Self:
        """Learn how to encode the columns, and fit the model on them.

        Parameters
        ----------
        X : pandas or polars DataFrame
            The column that `y` came from is left out. An array's columns are named "1", "2", ...
        y : array-like of shape (n_rows,)
            Rows without a label are skipped, with a warning.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 2 counts as two rows.
        groups : array-like of shape (n_rows,), optional
            Rows of one group, such as a patient, stay in one fold. By default, an id that repeats
            forms the groups.
        corrections : DataFrame, path or list of them, optional
            Sheets from `audit` on this `X` and `y`. Each `verdict` is a class or an amount,
            "keep", "drop" or blank. Rows with one are trusted, and show how often labels are wrong.
            `X` and `y` are not changed.
        trusted : array-like of bool, of shape (n_rows,), optional
            Further rows whose labels are certain: never discounted, and never listed by `audit`.
        verdicts : array-like of shape (n_rows,), optional
            In place of a sheet: the true label of each checked row, and None or NaN for the others.
        """
        self._fit_rows(self._prepare(X, y, sample_weight, groups, corrections, trusted, verdicts))
        frame = as_frame(X)
        self.columns_ = self.columns_[: frame.shape[1]]  # without the index
        self._set_inputs(column_names(frame) if has_names(X) else None, frame.shape[1])
        return self

    def audit(
        self,
        top: int | None = None,
        *,
        X: Any = None,
        y: Any = None,
        groups: Any = None,
        unlabelled: bool = False,
    ) -> pd.DataFrame:
        """Make a review sheet of the rows whose labels look wrong, worst first.

        Parameters
        ----------
        top : int, optional
            How many rows to list, suspect or not. By default, the suspects. Trusted rows are
            never listed.
        X, y : DataFrame and array-like, optional
            A new batch to judge in place of the training rows, without a new fit. How often its
            labels are wrong is estimated from the batch alone.
        groups : array-like of shape (n_rows,), optional
            The new rows' groups. By default, an id that repeats forms them.
        unlabelled : bool
            List instead the rows that have no label, with the most useful to label first. Their
            `margin`, between the two likeliest classes' probabilities, replaces the `score`.

        Returns
        -------
        DataFrame
            The `id` column if there is one; `row`, the position in `X` or the row in the file;
            `given_label`; `suggested_label`, which is the given one for a row that is no suspect;
            `score`, the estimated chance that the given label is right; `suggestion_probability`;
            the main `reasons` for the suggestion; an empty `verdict`; the row's own values; and a
            `row_fingerprint`, by which `fit` knows the row again.
            With views, `finding` is "label" or, where one `view` disagrees with the rest, "view".
            A model that was saved or pickled has left its table behind, and with it the reasons,
            the values and the unlabelled rows. `attrs` holds the `wrong_share` and its interval.
        """
        check_is_fitted(self)
        if top is not None:
            check_scalar(top, "top", numbers.Integral, min_val=0)
        if X is not None or y is not None or groups is not None:
            if X is None or y is None or unlabelled:
                raise ValueError("A new batch needs both X and y, and cannot be unlabelled=True.")
            return self._judging_frame(X, y, groups).audit(top)
        if self._labelled is None:
            raise ValueError("This model's file does not hold its training labels. Fit it again.")
        if not unlabelled:
            return suspects_sheet(self, self._labelled, self._material, top)
        if self._material is None:
            raise ValueError("A saved model does not hold its unlabelled rows. Fit it again.")
        return unlabelled_sheet(self, self._material, top)

    def _judging_frame(self, X: Any, y: Any, groups: Any) -> Self:
        check_aligned(X, y=y, groups=groups)
        check_consistent_length(X, y, groups)
        table = self._table(X)
        if is_frame(X) and has_names(X):  # a reviewer needs the other columns too
            table = with_index(from_frame(as_frame(X), missing=self._missing), X, self._id)
        positions, targets = self._new_targets(y)
        groups = None if groups is None else np.asarray(groups)[positions]
        return self._judging(table, positions, targets, {"groups": groups})

    def _new_targets(self, y: Any) -> tuple[NDArray, NDArray]:
        """Return the new rows that have a target, and those as the estimator judges them."""
        raise NotImplementedError

    def _judging(
        self,
        whole: Table,
        positions: NDArray,
        targets: NDArray,
        by_row: dict[str, Any],
        *known: Any,
    ) -> Self:
        """Return a stand-in whose audit is that of these rows of a new table."""
        table, judge = whole.take(positions), copy(self)
        ids = table.match([self._id]).get(self._id) if self._id else None
        used = {column.name for column in table.match([self.target_, *self._needed]).values()}
        if by_row.get("groups") is None and (
            name := find_subjects(table, [ids.name] if ids else [], used)
        ):
            by_row = by_row | {"groups": subjects_in(table.columns[name])}
        judge.estimator_ = self.estimator_._judging(self._encoded(table), targets, by_row, *known)
        checked = pd.notna(by_row["verdicts"]) if "verdicts" in by_row else None
        judge._labelled = LabelledRows.of(table.rows, judge.estimator_, ids, checked)
        judge._id, judge._material = ids.name if ids else None, Material(table, table, whole, None)
        return judge

    @property
    def wrong_share_(self) -> float:
        return self.estimator_.wrong_share_

    @property
    def wrong_share_interval_(self) -> tuple[float, float]:
        return self.estimator_.wrong_share_interval_

    @property
    def estimator(self) -> Any:
        return self.estimator_

    @property
    def encoder(self) -> Encoder:
        return self.encoder_

    @property
    def target(self) -> str:
        return self.target_

    @property
    def columns(self) -> tuple[str, ...]:
        return self.columns_

    def predict(self, X: Any) -> NDArray:
        """Predict a label, or an amount, for each row.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        encoded = self._encode(X)
        return self.estimator_.predict(encoded)

    def explain(self, X: Any) -> NDArray:
        """Give each column's part in each row's `decision_function`, or predicted amount.

        Parameters
        ----------
        X : DataFrame, dict or list of dicts
            Has at least the columns that the model uses. A dict is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_features_in_) or (n_rows, n_features_in_, n_classes)
            Columns are in the order of `feature_names_in_`, whatever their order in `X`. A row's
            parts sum to its decision value less one constant.
        """
        encoded = self._encode(X)
        return self._by_input(self.estimator_._explain(encoded, self.estimator_._sources))

    @property
    def feature_importances_(self) -> NDArray:
        return self._importances()[0]

    @property
    def feature_importances_std_(self) -> NDArray:
        return self._importances()[1]

    @property
    def view_scores_(self) -> dict[str, Any]:
        return self.estimator_.view_scores_

    def _importances(self) -> NDArray:
        check_is_fitted(self)
        return self._by_input(self.estimator_._known_importances(by_source=True))

    def _by_input(self, values: NDArray) -> NDArray:
        """Turn the second axis from the encoder's columns into the input's."""
        if not isinstance(self.encoder_, ColumnEncoder):
            return values
        spread = np.zeros((len(values), self.n_features_in_, *values.shape[2:]))
        used = self.encoder_.names[: values.shape[1]]
        spread[:, pd.Index(self._inputs).get_indexer(used)] = values
        return spread

    @property
    def _inputs(self) -> list[str]:
        """The columns of `X`. A file's target is not among them."""
        has_target = len(self.columns_) > self.n_features_in_
        return [name for name in self.columns_ if not (has_target and name == self.target_)]

    @property
    def _numbered(self) -> bool:
        """Whether it was fitted on an array, or on a file without a header."""
        is_counted = bool(self.columns_) and list(self.columns_) == numbered(len(self.columns_))
        return is_counted and not hasattr(self, "feature_names_in_")

    @property
    def _needed(self) -> tuple[str, ...]:
        """The columns that new rows must have."""
        if isinstance(self.encoder_, StackEncoder):
            return tuple(name for names in self.encoder_.columns for name in names)
        return self.encoder_.names if isinstance(self.encoder_, ColumnEncoder) else ()

    @property
    def _layouts(self) -> list[list[str]]:
        """The columns that new rows without a header may have."""
        if not isinstance(self.encoder_, ColumnEncoder):
            return []
        unused = set(self.columns_) - set(self.encoder_.names)
        return [[n for n in self.columns_ if n not in out] for out in ((), {self.target_}, unused)]

    def _prepare(
        self,
        X: Any,
        y: Any,
        weights: Any = None,
        groups: Any = None,
        corrections: Any = None,
        trusted: Any = None,
        verdicts: Any = None,
    ) -> TrainingSet:
        check_template(self._template, self._task)
        check_aligned(
            X, y=y, sample_weight=weights, groups=groups, trusted=trusted, verdicts=verdicts
        )
        missing, views = words_for_gaps(self.missing), getattr(self._template, "views", None)
        selections = {name: getattr(self, name) for name in ("drop", *KINDS)}
        table = with_index(from_frame(as_frame(X), missing=missing), X, self.id)
        roles = roles_of(table, y, self.views or views, self.id, **selections)
        roles = replace(roles, task=self._task)
        metadata = weights, groups, trusted, read_sheets(corrections), verdicts
        own, index = is_fold_count(getattr(self._template, "cv", None)), getattr(X, "index", None)
        return prepare_frame(table, roles, missing, y, *metadata, makes_folds=own, index=index)

    def _fit_rows(
        self, rows: TrainingSet, place: Callable[[Any], Any] = lambda X: X, *, quiet: bool = False
    ) -> Self:
        """Fit on a table that was read and checked. `place` moves its matrix to a device."""
        by_view = bool(views_for(self._template, rows.plan))
        encoded = rows.encode(scaling_for(self._template), by_view=by_view)
        encoded = encoded._replace(X=place(encoded.X), notes=() if quiet else encoded.notes)
        folds = self._fit_encoded(rows.plan, encoded, *rows.as_given(), rows.table.rows, rows.ids)
        self._material = None if quiet else Material(rows.table, rows.unlabelled, rows.whole, folds)
        return self

    def _fit_encoded(
        self,
        plan: Plan,
        encoded: Encoded,
        y: NDArray,
        by_row: Mapping[str, Any],
        rows: NDArray,
        ids: Column | None = None,
    ) -> FoldModels:
        for note in encoded.notes:
            log.info(note)
        views = views_for(self._template, plan)
        estimator = estimator_for(self._template, self._task, views, encoded.encoder)
        sources = encoded.encoder.sources if isinstance(encoded.encoder, ColumnEncoder) else None
        fold_models = estimator._fit(encoded.X, y, by_row, {}, sources)
        labelled = LabelledRows.of(rows, estimator, ids, by_row.get("trusted"))
        table = plan.target, plan.roles.id, views, plan.columns, plan.missing
        self._set_fitted(encoded.encoder, estimator, *table, encoded.notes, labelled)
        return fold_models

    def _set_fitted(
        self,
        encoder: Encoder,
        estimator: Any,
        target: str,
        id: str | None,
        views: dict[str, tuple[str, ...]],
        columns: tuple[str, ...],
        missing: tuple[str, ...],
        notes: tuple[str, ...] = (),
        labelled: LabelledRows | None = None,
    ) -> Self:
        self.encoder_, self.estimator_, self.target_, self._id = encoder, estimator, target, id
        self.views_, self.columns_, self._missing = views, columns, missing
        self.notes_, self._labelled = notes, labelled
        self._set_inputs_from_columns()
        return self

    def _without_ids(self) -> Self:
        model = copy(self)
        model._labelled = self._labelled and replace(self._labelled, ids=None)
        return model

    def _set_inputs_from_columns(self) -> None:
        if isinstance(self.encoder_, ColumnEncoder):
            inputs = [name for name in self.columns_ if name != self.target_]
            has_header = list(self.columns_) != numbered(len(self.columns_))
            self._set_inputs(inputs if has_header else None, len(inputs))

    def _set_inputs(self, names: list[str] | None, count: int) -> None:
        self.n_features_in_ = count
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _encode(self, X: Any) -> Any:
        if not hasattr(self, "encoder_"):  # the check alone would take a tenth of a prediction
            check_is_fitted(self)
        if isinstance(encoder := self.encoder_, ColumnEncoder):
            row, codes = as_record(X), missing_codes(frozenset(self._missing))
            if row and (encoded := encoder.transform_plain(row, codes)) is not None:
                return encoded
            X = from_records(X, len(encoder.parts(VectorEncoder)) == len(encoder.names))
        return self._encoded(self._table(X))

    def _encoded(self, table: Table) -> Any:
        if not isinstance(self.encoder_, ColumnEncoder):
            return self.encoder_.transform(table)
        encoded = self.encoder_.transform(table := self.encoder_.find_columns(table))
        warn_of_empty(self.encoder_.count_gaps(table)[0], len(table))
        return encoded

    def _table(self, X: Any) -> Table:
        if not (self._needed and (is_frame(X) or isinstance(self.encoder_, ColumnEncoder))):
            return matrix_table(X, self.encoder_)
        frame, names = as_frame(X), None
        if not is_frame(X):
            validate_data(self, frame.to_numpy(), reset=False, skip_check_array=True)
            names = self._inputs
        elif self._numbered and has_integer_labels(X):
            # pandas counts columns from 0, and the commands from 1.
            frame, names = X.sort_index(axis=1), choose_layout("X", X.shape[1], self._layouts)
        return from_frame(frame, self._needed, self._missing, names)

    def __getstate__(self) -> dict[str, Any]:
        # The table may hold names and other columns that the user kept from the model.
        return {k: v for k, v in super().__getstate__().items() if k != "_material"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
