"""How right the probabilities are: `python -m benchmarks.calibration [tables known chance]`.

The tables' results are cached in benchmarks/results/calibration_*.jsonl.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss

from benchmarks.common import run_parts, write_table
from benchmarks.noise_tasks import BALANCED, IMBALANCED, MULTICLASS, TABLES, results
from robustkernel import MKLClassifierCV, RobustSVCCV

OURS = {"RobustSVCCV": RobustSVCCV, "MKLClassifierCV": MKLClassifierCV}
PEERS = {
    "logistic": partial(LogisticRegressionCV, Cs=np.logspace(-3, 1, 5), scoring="neg_log_loss"),
    "boosting": partial(HistGradientBoostingClassifier, early_stopping=True, random_state=0),
}
GROUPS = {"balanced": BALANCED, "rare class": IMBALANCED, "multiclass": MULTICLASS}
NOISES, SEEDS, KNOWN_SEEDS = ["clean", "uniform 20%"], range(3), range(5)
N_TRAIN, N_TEST, N_BINS = 3000, 20_000, 10


def calibration_error(probabilities, y):
    """Return the mean gap between the top probability and accuracy, over bins of equal size."""
    confidence = probabilities.max(axis=1)
    gaps = (confidence - (probabilities.argmax(axis=1) == y))[np.argsort(confidence)]
    return sum(abs(each.sum()) for each in np.array_split(gaps, N_BINS)) / len(y)


def run(makers, task):
    grades = {}
    for name, make in makers.items():
        p, y = make().fit(task.X, task.y).predict_proba(task.X_test), task.y_test
        grades[name] = {"log loss": log_loss(y, p), "calibration error": calibration_error(p, y)}
    return grades


def tables():
    runs = {"calibration_ours": {"RobustSVCCV": RobustSVCCV}, "calibration_peers": PEERS}
    table = pd.concat(
        results(cache, partial(run, makers), TABLES, SEEDS, NOISES)
        for cache, makers in runs.items()
    )
    table["sets"] = table["set"].map({name: key for key in GROUPS for name in GROUPS[key]})
    write_table("calibration_log_loss", means(table, "log loss", "sets"), digits=3)
    write_table("calibration_error", means(table, "calibration error", "sets"), digits=3)
    write_table("calibration_sets", means(table, "log loss", "set"), digits=3)


def means(table, measure, by):
    wide = table.pivot_table(measure, ["noise", by], "method").reset_index()
    return wide.rename(columns=lambda name: name if name in OURS else name.capitalize())


def gaussian_classes(sizes, random):
    """Each class but the first is 1.5 deviations along a column of its own: a logistic model."""
    y = random.choice(len(sizes), N_TRAIN + N_TEST, p=np.divide(sizes, sum(sizes)))
    return random.normal(size=(len(y), 6)) + 1.5 * np.eye(len(sizes), 6, -1)[y], y


def weak_signal(random):
    """The best possible accuracy is 59%."""
    X = random.normal(size=(N_TRAIN + N_TEST, 5))
    return X, (random.random(len(X)) < expit(0.46 * X[:, 0])).astype(int)


def known():
    ratios = [(5, 1), (20, 1), (60, 1), (200, 1), (20, 20, 1), (100, 100, 1)]
    makers = {":".join(map(str, sizes)): partial(gaussian_classes, sizes) for sizes in ratios}
    rows = []
    for name, make in (makers | {"1:1, weak": weak_signal}).items():
        for method, estimator in OURS.items():
            runs = pd.DataFrame(_against_logistic(estimator, make, seed) for seed in KNOWN_SEEDS)
            spans = {
                key: f"{c.mean():.2f} ({c.min():.2f} to {c.max():.2f})" for key, c in runs.items()
            }
            rows.append({"Classes": name, "Method": method} | spans)
    write_table("calibration_known", rows)


def _against_logistic(estimator, make, seed):
    (X, X_test), (y, y_test) = (np.split(a, [N_TRAIN]) for a in make(np.random.default_rng(seed)))
    model = estimator().fit(X, y)
    ours, theirs = model.predict_proba(X_test), LogisticRegression().fit(X, y).predict_proba(X_test)
    return {
        "Mean probability / share": ours[:, -1].mean() / np.mean(y == y.max()),
        "Log loss / logistic": log_loss(y_test, ours) / log_loss(y_test, theirs),
        "Suspects, %": 100 * len(model.suspects_) / N_TRAIN,
    }


def chance():
    shapes = [
        (40, 3, [1, 1]),
        (60, 200, [1, 1]),
        (150, 5, [9, 1]),
        (80, 5, [1] * 4),
        (1200, 5, [1, 1]),
    ]
    rows = []
    for n_rows, n_columns, sizes in shapes:
        row = {"Rows": n_rows, "Columns": n_columns, "Classes": ":".join(map(str, sizes))}
        for method, estimator in OURS.items():
            runs = 100 if method == "RobustSVCCV" or n_rows < 1000 else 20
            passed = sum(_passes(estimator, n_rows, n_columns, sizes, seed) for seed in range(runs))
            row[method] = f"{passed} of {runs}"
        rows.append(row)
    write_table("calibration_chance", rows)


def _passes(estimator, n_rows, n_columns, sizes, seed):
    random = np.random.default_rng(seed)
    y = random.choice(len(sizes), n_rows, p=np.divide(sizes, sum(sizes)))
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimator().fit(random.normal(size=(n_rows, n_columns)), y)
    return not any("no better than chance" in str(each.message) for each in caught)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(tables, known, chance)
