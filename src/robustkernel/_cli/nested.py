"""Nested cross-validation: each row is predicted by models that were tuned without it."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from robustkernel._base.arrays import to_numpy
from robustkernel._base.fences import as_counts
from robustkernel._cli.console import Console
from robustkernel._cli.describing import note_copies
from robustkernel._cli.fitting import fit_model, to_device
from robustkernel._cli.flags import ModelFlags
from robustkernel._io.classifiers import scaling_for
from robustkernel._io.messages import InputError, log
from robustkernel._io.table_model import TableModel
from robustkernel._io.training import TrainingSet
from robustkernel._search.copies import Copies, find_copies
from robustkernel._search.folds import make_folds
from robustkernel._solvers.targets import Targets
from robustkernel.datasets import flip_labels

SVC_NAME = "Tuned SVC"
# LIBSVM's time grows with the square of the rows, and the search fits it 140 times.
SVC_TUNING_ROWS = 2_000
SVC_MOST_ROWS = 30_000
# The SVC has no probabilities, so under these scorers it is tuned by accuracy.
_NEEDS_PROBABILITIES = re.compile("log_loss|brier|roc_auc_ov")

Split = tuple[NDArray, NDArray]


@dataclass(frozen=True)
class Trial:
    """One outer fold. `flipped` are positions among its training rows."""

    model: TableModel
    flipped: NDArray
    predictions: NDArray
    svc_predictions: NDArray | None


def cross_validate(
    console: Console, rows: TrainingSet, X: Any, flags: ModelFlags, noise: float, folds: int
) -> tuple[NDArray, dict[str, NDArray], list[Trial]]:
    """Return our prediction for every row, the SVC's under its name, and each fold's trial.

    `X` is the encoding of all rows, which serves only to find copies.
    """
    copies = _copies(X, rows.weights)
    note_copies(copies.count)
    splits = _splits(rows.y, rows.groups, copies.original, folds, flags.seed or 0)
    if rows.groups is not None and len(np.unique(rows.groups)) < 4:
        raise InputError("Nested cross-validation needs at least four groups.")
    largest = max(len(train) for train, _ in splits)
    with_svc = largest <= SVC_MOST_ROWS
    if not with_svc:
        log.info(f"Left out the SVC, which would take hours above {SVC_MOST_ROWS:,} rows.")
    elif largest > SVC_TUNING_ROWS:
        log.info(f"The SVC is tuned on {SVC_TUNING_ROWS:,} rows of each fold and fitted on all.")
    trials = []
    for fold, split in enumerate(splits):
        with console.working(f"Fold {fold + 1} of {len(splits)}"):
            trials.append(_trial(rows, split, flags, noise, (flags.seed or 0) + fold, with_svc))
    order = np.argsort(np.concatenate([test for _, test in splits]))
    ours = np.concatenate([trial.predictions for trial in trials])[order]
    theirs = [trial.svc_predictions for trial in trials if trial.svc_predictions is not None]
    return ours, {SVC_NAME: np.concatenate(theirs)[order]} if theirs else {}, trials


def _copies(X: Any, weights: NDArray | None) -> Copies:
    counts = np.ones(X.shape[0]) if weights is None else as_counts(weights)
    return find_copies(X, counts, pairwise=X.ndim == 3)


def _splits(
    y: NDArray, groups: NDArray | None, original: NDArray, folds: int, seed: int
) -> list[Split]:
    classes, codes = np.unique(y, return_inverse=True)
    labels = Targets(codes, len(classes), np.ones(len(y)))
    return make_folds(folds, None, labels, groups, seed, original=original).splits


def _trial(
    rows: TrainingSet, split: Split, flags: ModelFlags, noise: float, seed: int, with_svc: bool
) -> Trial:
    train, test = rows.take(split[0]), rows.table.take(split[1])
    if len(np.unique(train.y)) < 2:
        raise InputError(
            "One fold leaves a single class to train on. Nested cross-validation needs several "
            "rows of each class, in different groups."
        )
    noisy, flipped = flip_labels(train.y, noise, random_state=seed)
    if train.trusted is not None:  # a checked label is not flipped
        noisy, flipped = np.where(train.trusted, train.y, noisy), flipped[~train.trusted[flipped]]
    train = replace(train, y=noisy)
    model = fit_model(train, flags, quiet=True)
    X_test = model.encoder.transform(test)
    ours = to_numpy(model.estimator.predict(to_device(X_test, flags.device)))
    if not with_svc:
        return Trial(model, flipped, ours, None)
    X = train.encode(scaling_for(model.classifier)).X
    return Trial(model, flipped, ours, _svc_predictions(train, X, X_test, flags, seed))


def _svc_predictions(
    train: TrainingSet, X: Any, X_test: Any, flags: ModelFlags, seed: int
) -> NDArray:
    """Search 7 values of C by 4 of gamma, or for a stack, C on the mean kernel."""
    grid = {"C": np.logspace(-1, 2, 7)}
    precomputed = X.ndim == 3
    if precomputed:
        shares = _mean_kernel_shares(X)
        X, X_test = X @ shares, X_test @ shares
    else:
        grid["gamma"] = 4.0 ** np.arange(-2, 2) / _total_variance(X)
    svc = SVC(kernel="precomputed" if precomputed else "rbf", class_weight=flags.class_weight)
    weights = np.ones(len(train.y)) if train.weights is None else train.weights
    # LIBSVM mishandles zero weights.
    kept = np.flatnonzero(weights)
    some = np.random.default_rng(seed).permutation(kept)[:SVC_TUNING_ROWS]

    def fit(estimator: Any, positions: NDArray) -> Any:
        part = X[np.ix_(positions, positions)] if precomputed else X[positions]
        return estimator.fit(part, train.y[positions], sample_weight=weights[positions])

    groups = None if train.groups is None else train.groups[some]
    original = _copies(X[np.ix_(some, some)] if precomputed else X[some], None).original
    splits = _splits(train.y[some], groups, original, flags.cv or 5, seed)
    splits = [split for split in splits if len(np.unique(train.y[some][split[0]])) > 1]
    if splits:
        scoring = None if _NEEDS_PROBABILITIES.search(flags.scoring or "") else flags.scoring
        search = GridSearchCV(svc, grid, scoring=scoring, cv=splits, refit=False)
        with parallel_config(backend="threading", n_jobs=-1):
            svc.set_params(**fit(search, some).best_params_)
    return fit(svc, kept).predict(X_test[:, kept] if precomputed else X_test)


def _total_variance(X: Any) -> float:
    """The number of columns, where all are standardised."""
    squares = X.multiply(X) if sparse.issparse(X) else X**2
    return float(squares.mean(axis=0).sum() - np.square(X.mean(axis=0)).sum()) or 1.0


def _mean_kernel_shares(K: NDArray) -> NDArray:
    spread = np.einsum("iip->p", K) / len(K) - K.mean(axis=(0, 1))
    return np.divide(1 / len(spread), spread, out=np.zeros(len(spread)), where=spread > 1e-12)
