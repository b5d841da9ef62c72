"""Nested cross-validation: each row is predicted by models that were tuned without it."""

import numbers
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import check_cv

from robustkernel._base.arrays import to_numpy
from robustkernel._estimators.cautions import ChanceWarning, CopiesWarning
from robustkernel._estimators.tuned_classifier import TunedClassifier
from robustkernel._kernels.absence import zero_filled
from robustkernel._models.crowd.classifier import fit_rows
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import estimator_of, scaling_for
from robustkernel._models.training import TrainingSet
from robustkernel._search.folds import is_fold_count
from robustkernel._tables.messages import InputError, log
from robustkernel.datasets import flip_labels, swap_amounts
from robustkernel.evaluation._evaluation import Answers, Evaluation, Scored
from robustkernel.evaluation._peers import Peer, PeerFold, choose_peers
from robustkernel.evaluation._regressors import choose_regressors
from robustkernel.evaluation._scores import OuterFolds
from robustkernel.evaluation._splits import Split, copies_of, note_copies, split_rows


class Candidate(Protocol):
    """An unfitted model, and the rows to test it on."""

    @property
    def classifier(self) -> Any:
        """What holds the seed and the tuning's parameters, if anything does."""

    @property
    def rows(self) -> Scored: ...

    @property
    def weights(self) -> NDArray | None: ...

    def matrix(self) -> Any:
        """Return all rows as numbers, which serve only to find copies and to choose the peers."""

    def fit(self, split: Split, y: NDArray) -> tuple[Any, Answers]:
        """Return the model of a split's training rows under these labels, and its answers."""

    def for_peers(self, split: Split, model: Any) -> tuple[Any, Any]:
        """Return the split's training and test rows as scaled numbers."""


@dataclass(frozen=True, eq=False)
class TableCandidate:
    """Each fold learns its own encoding. `place` moves a matrix to a device."""

    model: TableEstimator
    table: TrainingSet
    place: Callable[[Any], Any] = lambda X: X

    @property
    def classifier(self) -> Any:
        return self.model._template

    @property
    def rows(self) -> Scored:
        rows = self.table
        return Scored(
            rows.y,
            rows.groups,
            rows.table.rows,
            rows.ids,
            rows.plan.target,
            rows.trusted,
            rows.plan.classes is None,
        )

    @property
    def weights(self) -> NDArray | None:
        return self.table.weights

    def matrix(self) -> Any:
        encoded = self.table.encode()
        for note in encoded.notes:
            log.info(note)
        return encoded.X

    def fit(self, split: Split, y: NDArray) -> tuple[Any, Answers]:
        train, model = self.table.take(split[0]), clone(self.model)
        fit_rows(model, replace(train, y=y), self.place, quiet=True)
        X_test = self.place(model.encoder_.transform(self.table.table.take(split[1])))
        if self.rows.is_amount:
            return model, Answers.amounts(model.estimator_, X_test)
        stated = to_numpy(model.estimator_.predict_proba(X_test))
        return model, Answers.likeliest(model.classes_, stated)

    def for_peers(self, split: Split, model: Any) -> tuple[Any, Any]:
        X = self.table.take(split[0]).encode(scaling_for(self.classifier)).X
        return X, model.encoder_.transform(self.table.table.take(split[1]))


class _Fold(NamedTuple):
    model: Any
    ours: Answers
    peers: Mapping[str, Answers]


def cross_validate(
    candidate: Candidate,
    cv: Any,
    noise: float = 0.0,
    choose: Callable[[Any, int], Mapping[str, Peer]] | None = None,
    working: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> Evaluation:
    """`choose` picks the peers for such rows, and `working` may show which fold is under way."""
    rows, X = candidate.rows, candidate.matrix()
    seed = getattr(candidate.classifier, "random_state", None)
    seed = int(seed) if isinstance(seed, numbers.Integral) else 0
    strata = np.zeros(len(rows.labels)) if rows.is_amount else rows.labels
    choose = choose or (choose_regressors if rows.is_amount else choose_peers)
    copies = copies_of(X, candidate.weights, rows.labels)
    if is_fold_count(cv):
        note_copies(copies.count)
        splits = split_rows(strata, rows.groups, copies.original, cv, seed)
    else:
        splits = _given_splits(cv, rows)
    if rows.groups is not None and len(pd.unique(rows.groups)) < 4:
        raise InputError("Nested cross-validation needs at least four groups.")
    peers, folds = choose(X, max(len(train) for train, _ in splits)), []
    for number, split in enumerate(splits):
        with working(f"Fold {number + 1} of {len(splits)}"):
            folds.append(_fold(candidate, split, noise, seed + number, peers))
    order, models = np.concat([test for _, test in splits]).argsort(), [f.model for f in folds]
    tuned = [each for each in map(estimator_of, models) if isinstance(each, TunedClassifier)]
    return Evaluation(
        f"nested {len(splits)}-fold cross-validation",
        rows._replace(groups=copies.original) if rows.groups is None else rows,
        _pooled([fold.ours for fold in folds], order),
        {name: _pooled([fold.peers[name] for fold in folds], order) for name in peers},
        models,
        OuterFolds(splits, [each._held_out_proba() for each in tuned]),
        noise,
    )._checked()


def _given_splits(cv: Any, rows: Scored) -> list[Split]:
    positions = np.arange(len(rows.labels))
    codes = rows.labels if rows.is_amount else pd.factorize(rows.labels)[0]
    pairs = check_cv(cv).split(positions[:, None], codes, rows.groups)
    splits = [(positions[train], positions[test]) for train, test in pairs]
    held_out = np.concat([positions[:0], *(test for _, test in splits)])
    if not np.array_equal(np.sort(held_out), positions):
        raise InputError(
            "cv must hold out each labelled row exactly once. For another kind of split, fit the "
            'model on its training rows, and evaluate it on the others with cv="prefit".'
        )
    if any(np.isin(test, train).any() for train, test in splits):
        raise InputError("cv gave a split that trains on the rows that it tests.")
    return splits


def _fold(
    candidate: Candidate, split: Split, noise: float, seed: int, peers: Mapping[str, Peer]
) -> _Fold:
    rows, train = candidate.rows, split[0]
    if len(np.unique(rows.labels[train])) < 2:
        raise InputError(
            "One fold leaves a single class to train on. Nested cross-validation needs several "
            "rows of each class, in different groups."
        )
    y = rows.labels[train]
    y = (swap_amounts if rows.is_amount else flip_labels)(y, noise, random_state=seed)[0]
    if rows.trusted is not None:  # a checked label is not flipped
        y = np.where(rows.trusted[train], rows.labels[train], y)
    with warnings.catch_warnings():  # the evaluation judges the rows of all folds itself
        warnings.simplefilter("ignore", ChanceWarning)
        warnings.simplefilter("ignore", CopiesWarning)
        model, ours = candidate.fit(split, y)
    if not peers:
        return _Fold(model, ours, {})
    # The peers take no NaN. Zero is a number's mean, no category and no word.
    X, X_test = map(zero_filled, candidate.for_peers(split, model))
    weights, groups = (None if a is None else a[train] for a in (candidate.weights, rows.groups))
    fold = PeerFold(X, y, weights, groups, X_test, candidate.classifier, seed, rows.is_amount)
    return _Fold(model, ours, {name: peer(fold) for name, peer in peers.items()})


def _pooled(parts: list[Answers], order: NDArray) -> Answers:
    """A fold gives no probability to a class that it never saw."""
    predictions = np.concatenate([part.predictions for part in parts])[order]
    if parts[0].intervals is not None:
        return Answers(predictions, intervals=np.vstack([part.intervals for part in parts])[order])  # type: ignore[misc]
    if parts[0].probabilities is None:
        return Answers(predictions)
    stated = pd.concat([part.probabilities for part in parts]).fillna(0).sort_index(axis=1)
    return Answers(predictions, stated.iloc[order].reset_index(drop=True))
