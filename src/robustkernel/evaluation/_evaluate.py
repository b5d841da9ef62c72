"""The public `evaluate`: from any model and its rows to an `Evaluation`."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from robustkernel._base.arrays import to_numpy
from robustkernel._classification.crowd.findings import weighted_vote
from robustkernel._estimators.base import KernelEstimator
from robustkernel._estimators.rows import check_aligned
from robustkernel._estimators.validation import amount_array, check_amounts, check_labels
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.crowd.votes import votes_from_matrix
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.table_regressor import TableRegressor
from robustkernel._models.training import TrainingSet
from robustkernel._tables.frames import as_frame, from_frame, is_frame, with_index
from robustkernel._tables.messages import (
    InputError,
    collecting_warnings,
    counted,
    listed,
    warn,
)
from robustkernel._tables.subjects import find_subjects, subjects_in
from robustkernel.evaluation._evaluation import Answers, Evaluation, Scored
from robustkernel.evaluation._nested import Candidate, TableCandidate, cross_validate
from robustkernel.evaluation._prefit import tested
from robustkernel.evaluation._splits import Split


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    cv: Any = 5,
    noise: float = 0.0,
    peers: bool = True,
) -> Evaluation:
    """Score a model on rows that took no part in fitting it or choosing its settings.

    Parameters
    ----------
    model : classifier or regressor
        One of robustkernel's, or any other that follows scikit-learn. It is not changed.
    X : DataFrame, array, sparse matrix or precomputed kernels
        As `model` takes them.
    y : array-like of shape (n_rows,)
        The targets, or a `CrowdClassifier`'s votes, whose weighted majority is then the label. Rows
        without one are skipped, with a warning.
    groups : array-like of shape (n_rows,), optional
        Rows of one group stay in one fold, and the intervals allow for them. For a `TableModel`, an
        id that repeats forms the groups by default.
    sample_weight : array-like of shape (n_rows,), optional
        Shapes the fits. In the scores, every row counts once.
    cv : int, splitter, list of (train, test) positions, or "prefit"
        An integer gives shuffled, stratified folds that keep groups and copies of a row whole.
        Other splits must hold out each labelled row once. "prefit" tests the fitted `model`.
    noise : float
        The share of each fold's training labels to flip, or amounts to swap. Test rows keep theirs.
    peers : bool
        Whether to tune an SVC or SVR, a linear model and gradient boosting in the same folds.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from robustkernel import RobustSVC, datasets, evaluate
    >>> data = datasets.make_moons(300)
    >>> found = evaluate(RobustSVC(), data.X, data.y, peers=False)
    >>> bool(found.scores.loc["accuracy", "low"] > 0.8)
    True
    """
    if not (isinstance(noise, numbers.Real) and 0 <= float(noise) < 1):
        raise InputError(f"noise is a share below 1, such as 0.2 for 20%, not {noise!r}.")
    if isinstance(cv, str):
        if cv != "prefit":
            raise InputError(f'cv must be a number of folds, a splitter or "prefit"; got {cv!r}.')
        if noise or sample_weight is not None:
            raise InputError('noise and sample_weight shape fits, and cv="prefit" makes none.')
        check_is_fitted(model)
        return _test(_AnyModel.of(model, X, y, None, groups))
    if noise and isinstance(model, CrowdClassifier):
        raise InputError("noise flips labels, not votes. Leave it out.")
    candidate: Candidate
    if isinstance(model, TableEstimator):
        candidate = TableCandidate(model, model._prepare(X, y, sample_weight, groups))
    else:
        candidate = _AnyModel.of(model, X, y, sample_weight, groups)
    return cross_validate(candidate, cv, noise, None if peers else lambda *_: {})


@dataclass(frozen=True, eq=False)
class _AnyModel:
    """Any model, which gets `X` as it came. `rows.numbers` are the positions with a label."""

    model: Any
    X: Any
    votes: Any
    rows: Scored
    weights: NDArray | None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any, groups: Any) -> "_AnyModel":
        check_aligned(X, y=y, sample_weight=weights, groups=groups)
        if hasattr(X, "dask"):
            raise TypeError("evaluate needs the rows in memory. Compute X and y first.")
        X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else np.asarray(X)
        name, votes = getattr(y, "name", None), None
        if isinstance(model, CrowdClassifier) and np.ndim(y) == 2:
            votes, given = y, votes_from_matrix(y, X)
            codes, clarity = weighted_vote(given)
            y = np.where(clarity > 0, given.classes[codes].astype(object), None)
        y = column_or_1d(np.asarray(to_numpy(y), dtype=object), warn=True)
        check_consistent_length(X, y, weights, groups)
        if not len(kept := np.flatnonzero(pd.notna(y))):
            raise InputError("y has no label in any row.")
        if len(kept) < len(y):
            warn(f"y: skipped {counted(len(y) - len(kept), 'row')} without a label.")
        weights, groups = (
            a if a is None else np.asarray(to_numpy(a))[kept] for a in (weights, groups)
        )
        labels = pd.Series(y[kept]).infer_objects().to_numpy()
        if is_amount := is_regressor(model):
            labels = amount_array(y, "y")[kept]
        target = name if isinstance(name, str) else ""
        rows = Scored(labels, groups, kept, target=target, is_amount=is_amount)
        return cls(model, X, votes, rows, weights)

    @property
    def classifier(self) -> Any:
        inner = getattr(self.model, "classifier", self.model)
        return getattr(inner, "classifier", inner)

    def matrix(self) -> Any:
        if self.rows.is_amount:
            check_amounts(self.rows.labels, self.weights, len(self.rows.labels))
        else:
            check_labels(self.rows.labels, self.weights, None, len(self.rows.labels))
        everything = np.arange(len(self.rows.labels))
        return self.for_peers((everything, everything[:1]), None)[0]

    def fit(self, split: Split, y: NDArray) -> tuple[Any, Answers]:
        train, test = split
        extra = {} if self.weights is None else {"sample_weight": self.weights[train]}
        if self.rows.groups is not None and has_fit_parameter(self.model, "groups"):
            extra["groups"] = self.rows.groups[train]
        if self.votes is not None:
            y = _safe_indexing(self.votes, self._positions[train])
        model = clone(self.model).fit(self.take(train, train), y, **extra)
        return model, _answers(model, self.take(test, train))

    def for_peers(self, split: Split, model: Any) -> tuple[Any, Any]:
        train, test = split
        if is_frame(self.X):
            with collecting_warnings():
                encoder, X, _ = self._table.take(train).encode()
                return X, encoder.transform(self._table.table.take(test))
        X, X_test = (to_numpy(self.take(each, train)).astype(float) for each in split)
        if self._is_pairwise:
            return np.atleast_3d(X), np.atleast_3d(X_test)
        if sparse.issparse(X):
            return sparse.csr_array(X), sparse.csr_array(X_test)
        scaler = StandardScaler().fit(X)
        return scaler.transform(X), scaler.transform(X_test)

    def take(self, rows: NDArray, train: NDArray | None = None) -> Any:
        """Return some labelled rows. A kernel's columns are cut to those of `train`, if given."""
        X = _safe_indexing(self.X, self._positions[rows])
        if train is None or not self._is_pairwise:
            return X
        return (np.asarray(X) if is_frame(X) else X)[:, self._positions[train]]

    @property
    def _positions(self) -> NDArray:
        return np.asarray(self.rows.numbers)

    @property
    def _is_pairwise(self) -> bool:
        return get_tags(self.model).input_tags.pairwise

    @cached_property
    def _table(self) -> TrainingSet:
        rows, labels = np.arange(len(self._positions)), self.rows.labels
        codes = np.unique(labels, return_inverse=True)[1]
        return TableRegressor()._prepare(self.take(rows), codes, self.weights)


def _answers(model: Any, X: Any) -> Answers:
    if is_regressor(model):
        return Answers.amounts(model, X)
    predictions = np.asarray(to_numpy(model.predict(X)))
    if not hasattr(model, "predict_proba"):
        return Answers(predictions)
    stated = Answers.likeliest(model.classes_, to_numpy(model.predict_proba(X)))
    return stated._replace(predictions=predictions)


def _test(given: _AnyModel) -> Evaluation:
    model, rows = given.model, given.rows
    if (
        not rows.is_amount
        and not pd.Index(rows.labels, dtype=object).isin(model.classes_.tolist()).any()
    ):
        raise InputError(
            f"No label of y is one of the model's classes, which are {model.classes_.tolist()}. "
            f"y has {listed(pd.unique(rows.labels))}, of type {type(rows.labels[0]).__name__}."
        )
    X, encoded = given.take(np.arange(len(rows.labels))), None
    inner = model.estimator_ if isinstance(model, CrowdClassifier) else model
    if isinstance(inner, TableEstimator):
        with collecting_warnings():  # the predictions give them
            encoded = inner._encode(X)
        if inner._id and is_frame(X):
            table = with_index(from_frame(as_frame(X), [inner._id]), X, inner._id)
            rows = rows._replace(ids=(ids := table.get(inner._id)))
            if ids and rows.groups is None and find_subjects(table, [ids.name], ()):
                rows = rows._replace(groups=subjects_in(ids))
    elif isinstance(inner, KernelEstimator):
        encoded = to_numpy(inner._validate_rows(X))
    return tested(model, encoded, rows, _answers(model, X))
