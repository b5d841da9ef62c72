"""The peers of the tables benchmark. Each entry of `PEERS` maps a task to its grades."""

import contextlib
import io
import time

import numpy as np
from catboost import CatBoostClassifier
from cleanlab.rank import get_label_quality_scores
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def encoded(task, model):
    """Put standardised numbers and one-hot categories in front of a model."""
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((categories, task.categorical), remainder=StandardScaler())
    return make_pipeline(columns, model)


def catboost(task):
    return CatBoostClassifier(
        cat_features=task.categorical, thread_count=1, verbose=False, allow_writing_files=False
    )


def boosting(task):
    return HistGradientBoostingClassifier(early_stopping=True, random_state=0)


def forest(task):
    return encoded(task, RandomForestClassifier(300, random_state=0))


def logistic(task):
    grid = {"C": np.logspace(-3, 2, 6)}
    model = GridSearchCV(LogisticRegression(max_iter=500), grid, scoring="neg_log_loss")
    return encoded(task, model)


class XRFM(BaseEstimator):
    """xRFM at its defaults, with a fifth of the rows as the validation set that it needs."""

    def fit(self, X, y):
        from xrfm import xRFM

        parts = train_test_split(X.astype("float32"), y, test_size=0.2, stratify=y, random_state=0)
        self.model_ = xRFM(device="cpu", verbose=False, random_state=0, n_threads=1)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            self.model_.fit(parts[0], parts[2], parts[1], parts[3])
        return self

    def predict_proba(self, X):
        return np.asarray(self.model_.predict_proba(X.astype("float32")))


def alone(make):
    return lambda task: task.fit_and_grade(make(task))


def with_cleanlab(make):
    """Rank the labels by cleanlab's score, from five fits that each hold a fifth of them out."""

    def run(task):
        start, held_out = time.process_time(), np.zeros((len(task.y), task.y.max() + 1))
        for train, test in StratifiedKFold(shuffle=True, random_state=0).split(task.X, task.y):
            model = make(task).fit(task.X.iloc[train], task.y[train])
            held_out[test] = model.predict_proba(task.X.iloc[test])
        grades = task.grade_audit(get_label_quality_scores(task.y, held_out))
        return grades | {"CPU seconds": time.process_time() - start}

    return run


PEERS = {
    "CatBoost": alone(catboost),
    "HistGradientBoosting": alone(boosting),
    "random forest": alone(forest),
    "logistic regression": alone(logistic),
    "xRFM": alone(lambda task: encoded(task, XRFM())),
}
AUDITORS = {
    "cleanlab on CatBoost": with_cleanlab(catboost),
    "cleanlab on HistGradientBoosting": with_cleanlab(boosting),
}
