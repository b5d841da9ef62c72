"""The tasks of the tables benchmark, and the cache of each method's results on them."""

import re
import time
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.common import load, remembered
from benchmarks.noise_tasks import IDENTIFIERS, corrupt

BY_SIZE = [
    *("sonar", "heart", "bupa", "ionosphere", "wdbc", "australian", "pima", "german"),
    *("qsar_biodeg", "bace", "madelon", "splice_ordinal", "spambase", "ann_thyroid", "coil2000"),
    *("eye_movements", "phishing", "online_shoppers", "sylva", "magic", "credit_default"),
    *("bank_marketing", "electricity", "adult"),
]
HELD_ASIDE = BY_SIZE[::3]
DESIGN = [name for name in BY_SIZE if name not in HELD_ASIDE]
CLEAN, FLIPPED = "clean", "uniform 20%"
GRADES = "five grades"
TRAIN, TEST = 2000, 4000
CODES = ["OperatingSystems", "Browser", "Region", "TrafficType"]  # categories written as numbers


@dataclass(frozen=True)
class Task:
    """Raw training rows with the labels as given, and test rows with true labels."""

    X: pd.DataFrame
    y: np.ndarray
    wrong: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @property
    def categorical(self):
        return list(self.X.select_dtypes("category"))

    def fit_and_grade(self, model):
        """Fit a model, and return its measures on the test rows: all but two are in points."""
        start = time.process_time()
        model.fit(self.X, self.y)
        return {"CPU seconds": time.process_time() - start} | self.grade(
            model.predict_proba(self.X_test)
        )

    def grade(self, proba):
        aucs = [roc_auc_score(self.y_test == code, each) for code, each in enumerate(proba.T)]
        proba = np.clip(np.asarray(proba, dtype=float), 1e-4, None)
        return {
            "accuracy": 100 * float(np.mean(proba.argmax(axis=1) == self.y_test)),
            "AUC": 100 * float(np.mean(aucs)),
            "log loss": float(log_loss(self.y_test, proba / proba.sum(axis=1, keepdims=True))),
        }

    def grade_audit(self, quality):
        if not self.wrong.any():
            return {}
        return {"average precision": 100 * float(average_precision_score(self.wrong, -quality))}


def make_task(name, noise, seed, n_train=TRAIN):
    """Split the set `name` by class, and corrupt its training labels."""
    X, y = _table(name)
    n_train = min(n_train, 2 * len(y) // 3)
    sizes = {"train_size": n_train, "test_size": min(TEST, len(y) - n_train)}
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed, **sizes)
    given = corrupt(X, y, noise, seed)
    return Task(X, given, given != y, X_test, y_test)


def results(method, run, names, seeds, noises=(CLEAN, FLIPPED), n_train=TRAIN):
    """Return the grades `run(task)` of every task, as a long table. Each is measured only once."""
    keys = [(name, noise, seed, n_train) for seed, name, noise in product(seeds, names, noises)]
    cache = "_".join(["real_tables", *re.findall(r"\w+", method)])
    done = remembered(cache, lambda *key: run(make_task(*key)), keys)
    return pd.DataFrame(
        {"set": name, "noise": noise, "seed": seed, "method": method} | grades
        for (name, noise, seed, _), grades in done.items()
    )


def _grades(n_rows=30_000):
    """Return a noisy score, in five equal grades, on which six of twelve columns act in steps."""
    rng = np.random.default_rng(0)
    a, b, c, d, e, f = (X := rng.normal(size=(n_rows, 12))).T[:6]
    score = 1.2 * (a > 0.3) + 1.5 * ((b > -0.5) & (c > 0)) + 0.8 * np.floor(d) - 1.5 * (e > 1)
    score += ((f < -0.2) & (a < 1)) + rng.normal(0, 0.4, n_rows)
    return pd.DataFrame(X).add_prefix("x"), pd.qcut(score, 5, labels=False)


@lru_cache(maxsize=1)
def _table(name):
    if name == GRADES:
        return _grades()
    X, y = load(name)
    X = X.drop(columns=IDENTIFIERS, errors="ignore")
    if coded := [column for column in X if name == "adult" and "=" in column]:
        X = X.drop(columns=coded).join(pd.from_dummies(X[coded], sep="="))
    for column in X:
        if column in CODES or not pd.api.types.is_numeric_dtype(X[column]):
            X[column] = X[column].astype(str).astype("category")
        else:
            X[column] = X[column].astype(float)
    return X, np.unique(y, return_inverse=True)[1]
