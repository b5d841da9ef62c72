"""The noisy-label tasks, and the cache of each method's results on them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.common import DATA, load, remembered
from robustkernel import datasets

BY_SIZE = [
    *("colon_alon", "wpbc", "sonar", "heart", "bupa", "ionosphere", "wdbc", "australian", "pima"),
    *("german", "webkb", "splice_ordinal", "splice", "spambase", "banana", "magic", "adult"),
]
HELD_ASIDE = BY_SIZE[::3]
DESIGN = [name for name in BY_SIZE if name not in HELD_ASIDE]
CROWD = "music_genre"
NOISES = ["clean", "uniform 20%", "uniform 35%", "majority 30%", "far 10%"]
MAX_TRAIN, MAX_TEST = 600, 2000
# Larger training sets, of tables whose classes are of unequal size or more than two.
IMBALANCED = ["coil2000", "sylva", "bank_marketing", "online_shoppers", "credit_default"]
BALANCED = ["qsar_biodeg", "electricity", "phishing", "bace"]
MULTICLASS = ["ann_thyroid", "eye_movements", "mfeat"]
TABLES, TABLE_TRAIN = IMBALANCED + BALANCED + MULTICLASS, 2000
IDENTIFIERS = ["smiles", "lineNo", "assgNo", "titleNo", "wordNo"]


@dataclass(frozen=True)
class Task:
    """Standardised training rows with the labels as given, and test rows with true labels."""

    X: np.ndarray
    y: np.ndarray
    wrong: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def grade(self, predicted, quality=None, suspects=None):
        """Return the measures in points: the last two only for an audit of noisy labels."""
        grades = {"accuracy": np.mean(predicted == self.y_test)}
        if quality is not None:
            flagged = np.isin(np.arange(len(self.y)), suspects)
            grades["flagged"] = flagged.mean()
            if self.wrong.any():
                grades["average precision"] = average_precision_score(self.wrong, -quality)
                grades["F1"] = f1_score(self.wrong, flagged)
        return {measure: 100 * float(value) for measure, value in grades.items()}


def make_task(name, noise, seed):
    """Split the set `name` and corrupt its training labels. Crowd labels are only shuffled."""
    if name == CROWD:
        return _crowd_task(seed)
    X, X_test, y, y_test = split(name, seed)
    given = corrupt(X, y, noise, seed)
    return Task(X, given, given != y, X_test, y_test)


@lru_cache(maxsize=1)
def split(name, seed):
    """Return stratified, standardised training and test rows, and their labels as integers."""
    X, y = _arrays(name)
    n_train = min(TABLE_TRAIN if name in TABLES else MAX_TRAIN, 2 * len(y) // 3)
    sizes = {"train_size": n_train, "test_size": min(MAX_TEST, len(y) - n_train)}
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=seed, **sizes)
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), scaler.transform(X_test), y, y_test


def corrupt(X, y, noise, seed):
    """Return `y` under a noise named as in `NOISES`."""
    if noise == "clean":
        return y
    kind, percent = noise.split()
    rate = float(percent.rstrip("%")) / 100
    if kind == "far":
        return datasets.flip_far_labels(X, y, rate, random_state=seed)[0]
    rates = {np.bincount(y).argmax(): rate} if kind == "majority" else rate
    return datasets.flip_labels(y, rates, random_state=seed)[0]


def results(cache, run, names, seeds, noises=NOISES):
    """Return `run(task)`, a dict of grades by method, on every task, as a long table."""
    keys = list(_keys(names, seeds, noises))
    done = remembered(cache, lambda *key: run(make_task(*key)), keys)
    return pd.DataFrame(
        {"set": name, "noise": noise, "seed": seed, "method": method} | grades
        for (name, noise, seed), methods in done.items()
        for method, grades in methods.items()
    )


def _keys(names, seeds, noises):
    for name in names:
        for seed in seeds:
            yield from ((name, noise, seed) for noise in (["crowd"] if name == CROWD else noises))


@lru_cache(maxsize=1)
def _arrays(name):
    X, y = load(name)
    if name == "mfeat":  # the Fourier view, in which 6 and 9 look alike
        X = X.filter(regex="^fou")
    X = pd.get_dummies(X.drop(columns=IDENTIFIERS, errors="ignore"))
    return X.to_numpy(dtype=float), np.unique(y, return_inverse=True)[1]


def _crowd_task(seed):
    (X, y), (X_test, y_test) = load(f"{CROWD}_train"), load(f"{CROWD}_test")
    truth = pd.read_csv(DATA / f"{CROWD}_train_truth.csv")["label"].to_numpy()
    classes, given = np.unique(y, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(y))
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    return Task(X[order], given[order], (y != truth)[order], X_test, classes.searchsorted(y_test))
