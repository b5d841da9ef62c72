"""The scikit-learn models that `evaluate` tunes beside ours, on the same encoded rows."""

import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from joblib import parallel_config
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from robustkernel._search.folds import is_fold_count
from robustkernel._tables.messages import log
from robustkernel.evaluation._evaluation import Answers
from robustkernel.evaluation._splits import Split, copies_of, split_rows

SVC_NAME = "Tuned SVC"
# LIBSVM's time grows with the square of the rows, and the search fits it 140 times.
SVC_TUNING_ROWS = 2_000
SVC_MOST_ROWS = 30_000
# The other peers hold out no more folds once they have this many rows to choose a setting by.
ENOUGH_HELD_OUT = 1_000
# Boosting takes dense rows only, and builds a histogram of every column at every node.
BOOSTING_COLUMNS, WIDE_BINS = 500, 31
BOOSTING_ROUNDS, BOOSTING_SPLITS = 1_000, 3
# The SVC has no probabilities, so under these scorers it is tuned by accuracy.
_NEEDS_PROBABILITIES = re.compile("log_loss|brier|roc_auc_ov")


@dataclass(frozen=True, eq=False)
class PeerFold:
    """One outer fold as a peer gets it. `tuned` is our classifier, whose tuning it follows."""

    X: Any
    y: NDArray
    given_weights: NDArray | None
    groups: NDArray | None
    X_test: Any
    tuned: Any
    seed: int
    is_amount: bool = False

    @property
    def class_weight(self) -> Any:
        return getattr(self.tuned, "class_weight", None)

    @cached_property
    def weights(self) -> NDArray:
        return np.ones(len(self.y)) if self.given_weights is None else self.given_weights

    @cached_property
    def kept(self) -> NDArray:
        """LIBSVM mishandles zero weights."""
        return np.flatnonzero(self.weights)

    def fit(self, estimator: Any, X: Any, rows: NDArray, **more: Any) -> Any:
        """`X` holds those `rows` alone."""
        weights = None if self.given_weights is None else self.given_weights[rows]
        return estimator.fit(X, self.y[rows], sample_weight=weights, **more)

    def splits(self, X: Any, rows: NDArray) -> list[Split]:
        """Split those `rows`, which `X` holds, keeping groups and copies together."""
        y, cv = self.y[rows], getattr(self.tuned, "cv", None)
        groups = None if self.groups is None else self.groups[rows]
        original = copies_of(X, None).original
        splits = split_rows(
            0 * y if self.is_amount else y,
            groups,
            original,
            cv if is_fold_count(cv) else 5,
            self.seed,
        )
        return [split for split in splits if len(np.unique(y[split[0]])) > 1]

    @cached_property
    def tuning_splits(self) -> list[Split]:
        """Enough splits of all rows, each holding out only classes that it trains on."""
        y, chosen = self.y, list[Split]()
        for train, test in self.splits(self.X[self.kept], self.kept):
            train, test = self.kept[train], self.kept[test]
            test = test[self.is_amount | np.isin(y[test], y[train])]
            if len(test) and sum(len(held) for _, held in chosen) < ENOUGH_HELD_OUT:
                chosen.append((train, test))
        return chosen


Peer = Callable[[PeerFold], Answers]


def choose_peers(X: Any, training_rows: int) -> Mapping[str, Peer]:
    """Return the peers that can take such data, and say how any is limited."""
    peers: dict[str, Peer] = {}
    if training_rows > SVC_MOST_ROWS:
        log.info(f"Left out the SVC, which would take hours above {SVC_MOST_ROWS:,} rows.")
    else:
        peers[SVC_NAME] = tuned_svc
        if training_rows > SVC_TUNING_ROWS:
            log.info(f"The SVC is tuned on {SVC_TUNING_ROWS:,} rows of each fold, fitted on all.")
    if X.ndim == 3:
        log.info("Left out logistic regression and gradient boosting, which take no kernels.")
        return peers
    if X.shape[1] > BOOSTING_COLUMNS:
        log.info(f"Gradient boosting takes at most {BOOSTING_COLUMNS:,} of the encoded columns.")
    return peers | {
        "Tuned logistic regression": tuned_logistic_regression,
        "HistGradientBoostingClassifier": tuned_boosting,
    }


def tuned_svc(fold: PeerFold) -> Answers:
    return Answers(tuned_kernel_machine(fold, SVC(class_weight=fold.class_weight)))


def tuned_kernel_machine(fold: PeerFold, machine: Any, usual: str | None = None) -> NDArray:
    """Search 7 values of C by 4 of gamma, or for a stack, C on the mean kernel, and predict."""
    X, X_test, kept = fold.X, fold.X_test, fold.kept
    grid = {"C": np.logspace(-1, 2, 7)}
    precomputed = X.ndim == 3
    if precomputed:
        shares = _mean_kernel_shares(X)
        X, X_test = X @ shares, (X_test @ shares)[:, kept]
    else:
        grid["gamma"] = 4.0 ** np.arange(-2, 2) / total_variance(X)

    def part(rows: NDArray) -> Any:
        return X[np.ix_(rows, rows)] if precomputed else X[rows]

    machine.set_params(kernel="precomputed" if precomputed else "rbf")
    some = np.random.default_rng(fold.seed).permutation(kept)[:SVC_TUNING_ROWS]
    if splits := fold.splits(part(some), some):
        asked = getattr(fold.tuned, "scoring", None)
        named = isinstance(asked, str) and not _NEEDS_PROBABILITIES.search(asked)
        scoring = asked if named else usual
        search = GridSearchCV(machine, grid, scoring=scoring, cv=splits, refit=False)
        with parallel_config(backend="threading", n_jobs=-1):
            machine.set_params(**fold.fit(search, part(some), some).best_params_)
    return fold.fit(machine, part(kept), kept).predict(X_test)


def tuned_logistic_regression(fold: PeerFold) -> Answers:
    """Choose among 11 values of C by held-out log loss."""
    X, y, weights = fold.X, fold.y, fold.weights
    model = LogisticRegression(max_iter=1000, class_weight=fold.class_weight)
    # The same effect on standardised columns and on TF-IDF, whose rows have length 1.
    Cs = np.logspace(-2, 3, 11) / total_variance(X) ** 0.5 / weights[fold.kept].mean()
    losses = np.zeros(len(Cs))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for train, test in fold.tuning_splits:
            path = clone(model).set_params(warm_start=True)
            for step, C in enumerate(Cs):
                stated = fold.fit(path.set_params(C=C), X[train], train).predict_proba(X[test])
                losses[step] += log_loss(
                    y[test],
                    stated,
                    normalize=False,
                    sample_weight=weights[test],
                    labels=path.classes_,
                )
        model.set_params(C=Cs[losses.argmin()] if fold.tuning_splits else 1.0)
        fold.fit(model, X[fold.kept], fold.kept)
    return Answers.likeliest(model.classes_, model.predict_proba(fold.X_test))


def tuned_boosting(fold: PeerFold) -> Answers:
    model, X_test = boosted(fold, HistGradientBoostingClassifier(class_weight=fold.class_weight))
    return Answers.likeliest(model.classes_, model.predict_proba(X_test))


def boosted(fold: PeerFold, model: Any) -> tuple[Any, NDArray]:
    """Choose the number of trees by early stopping, and fit so many. Return the test rows too."""
    # With the default of 20 rows in a leaf, a small table would get no tree at all.
    y, leaf = fold.y, int(np.clip(len(fold.kept) // 10, 1, 20))
    model.set_params(
        early_stopping=False,
        min_samples_leaf=leaf,
        max_bins=WIDE_BINS if fold.X.shape[1] > BOOSTING_COLUMNS else 255,
        random_state=fold.seed,
    )
    rounds = []
    for train, test in fold.tuning_splits[:BOOSTING_SPLITS]:
        X, X_val = _narrow(fold.X[train], y[train], fold.X[test], leaf, fold.is_amount)
        stopped = clone(model).set_params(early_stopping=True, max_iter=BOOSTING_ROUNDS, tol=1e-4)
        fold.fit(
            stopped, X, train, X_val=X_val, y_val=y[test], sample_weight_val=fold.weights[test]
        )
        rounds.append(stopped.validation_score_.argmax())
    if rounds:
        model.set_params(max_iter=max(1, round(np.mean(rounds))))
    X, X_test = _narrow(fold.X[fold.kept], y[fold.kept], fold.X_test, leaf, fold.is_amount)
    return fold.fit(model, X, fold.kept), X_test


def _narrow(X: Any, y: NDArray, X_test: Any, leaf: int, is_amount: bool) -> list[NDArray]:
    """Return both as dense matrices, of the columns that an F test on `X` ranks best."""
    # No tree can split on a column that has too few entries to fill a leaf.
    usable = np.flatnonzero((X != 0).sum(axis=0) >= leaf)
    parts = [part[:, usable if len(usable) else [0]] for part in (X, X_test)]
    X = parts[0]
    if X.shape[1] > BOOSTING_COLUMNS:
        with warnings.catch_warnings(action="ignore"):  # of constant columns, which rank last
            selector = SelectKBest(
                f_regression if is_amount else f_classif, k=BOOSTING_COLUMNS
            ).fit(X, y)
        parts = [selector.transform(part) for part in parts]
    return [part.toarray() if sparse.issparse(part) else part for part in parts]


def total_variance(X: Any) -> float:
    """The number of columns, where all are standardised."""
    squares = X.multiply(X) if sparse.issparse(X) else X**2
    return float(squares.mean(axis=0).sum() - np.square(X.mean(axis=0)).sum()) or 1.0


def _mean_kernel_shares(K: NDArray) -> NDArray:
    spread = np.einsum("iip->p", K) / len(K) - K.mean(axis=(0, 1))
    return np.divide(1 / len(spread), spread, out=np.zeros(len(spread)), where=spread > 1e-12)
