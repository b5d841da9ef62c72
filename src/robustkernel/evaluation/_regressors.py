"""The scikit-learn regressors that `evaluate` tunes beside ours."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from robustkernel._regression.amounts import Amounts
from robustkernel._tables.messages import log
from robustkernel.evaluation._evaluation import Answers
from robustkernel.evaluation._peers import (
    SVC_MOST_ROWS,
    SVC_TUNING_ROWS,
    Peer,
    PeerFold,
    boosted,
    total_variance,
    tuned_kernel_machine,
)


def choose_regressors(X: Any, training_rows: int) -> Mapping[str, Peer]:
    """Return the peers that can take such data, and say how any is limited."""
    peers: dict[str, Peer] = {}
    if training_rows > SVC_MOST_ROWS:
        log.info(f"Left out the SVR, which would take hours above {SVC_MOST_ROWS:,} rows.")
    else:
        peers["Tuned SVR"] = tuned_svr
        if training_rows > SVC_TUNING_ROWS:
            log.info(f"The SVR is tuned on {SVC_TUNING_ROWS:,} rows of each fold, fitted on all.")
    if X.ndim == 3:
        log.info("Left out ridge regression and gradient boosting, which take no kernels.")
        return peers
    return peers | {
        "Tuned ridge regression": tuned_ridge,
        "HistGradientBoostingRegressor": tuned_boosting,
    }


def tuned_svr(fold: PeerFold) -> Answers:
    """Its grid suits a target of unit size, which a few wild values must not shrink."""
    amounts = Amounts.of(fold.y, fold.weights)
    standard = replace(fold, y=amounts.standard(fold.y))
    return Answers(
        amounts.centre
        + amounts.scale * tuned_kernel_machine(standard, SVR(), "neg_mean_absolute_error")
    )


def tuned_ridge(fold: PeerFold) -> Answers:
    """Choose among 13 penalties by held-out squared error."""
    X, y, weights = fold.X, fold.y, fold.weights
    alphas = np.logspace(-4, 2, 13) * total_variance(X) * weights[fold.kept].mean()

    def error(alpha: float) -> float:
        fits = (
            (fold.fit(Ridge(alpha), X[train], train), test) for train, test in fold.tuning_splits
        )
        return sum(weights[test] @ (fit.predict(X[test]) - y[test]) ** 2 for fit, test in fits)

    return Answers(
        fold.fit(Ridge(min(alphas, key=error)), X[fold.kept], fold.kept).predict(fold.X_test)
    )


def tuned_boosting(fold: PeerFold) -> Answers:
    # Early stopping's tolerance suits a target of unit size.
    scale = fold.y[fold.kept].std() or 1.0
    model, X_test = boosted(replace(fold, y=fold.y / scale), HistGradientBoostingRegressor())
    return Answers(scale * model.predict(X_test))
