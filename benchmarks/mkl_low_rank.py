"""Low-rank MKL: its growth with rows and kernels, and its distance from the exact fit.

python -m benchmarks.mkl_low_rank [growth] [large] [agreement]

Each timed fit runs in a new process, whose peak resident size includes Python and the data.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import shuffle

import robustkernel
from benchmarks.common import (
    as_call,
    cost_of_fit,
    draw_growth,
    in_new_process,
    load,
    run_parts,
    write_table,
)
from robustkernel import MKLClassifier, datasets

USUAL = {"rows": 10_000, "kernels": 10}
FACTORS = (1, 2, 5, 10)
TEST_ROWS, EXACT_ROWS = 10_000, 2000


def views_of_five(rows, kernels, flips):
    """Return four informative views and junk ones, noisy training labels, and clean test rows."""
    shape = {"n_views": 4, "n_junk": kernels - 4, "n_features": 5, "separation": 1.8}
    train, test = (
        datasets.make_multiview(n, random_state=seed, **shape)
        for seed, n in enumerate([rows, TEST_ROWS])
    )
    return train.X, datasets.flip_labels(train.y, flips)[0], test.X, test.y, train.views


def fit_once(rows, kernels, estimator, params):
    X, y, X_test, y_test, views = views_of_five(rows, kernels, 0.2)
    model = getattr(robustkernel, estimator)(["rbf"], views=views, **params)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        cost = cost_of_fit(model, X, y)
    return cost | {"`rank_`": model.rank_, "Accuracy": 100 * model.score(X_test, y_test)}


def measure(rows, kernels, estimator="MKLClassifier", **params):
    return in_new_process(fit_once, rows, kernels, estimator, params)


@cache  # both sweeps start from the usual size
def at_size(rows, kernels):
    return {"Rows": rows, "Kernels": kernels} | measure(rows, kernels)


def growth():
    sweeps = {}
    for axis, usual in USUAL.items():
        sizes = [usual * factor for factor in FACTORS]
        sweeps[axis] = pd.DataFrame([at_size(**USUAL | {axis: size}) for size in sizes], sizes)
    table = pd.concat(sweeps.values()).drop_duplicates()
    write_table("mkl_low_rank_growth", table, digits=1, formats={"Peak GB": ".2f"}, timed=True)
    draw_growth("mkl_low_rank", sweeps)


def large():
    fits = [
        ("MKLClassifier", {"rank": 200, "p": 2, "C": 1, "loss": "rch"}),
        ("MKLClassifier", {"max_memory": "500MB"}),
        ("MKLClassifierCV", {}),
    ]
    rows = [
        {"On 100,000 rows and 10 kernels": as_call(estimator, params)}
        | measure(100_000, 10, estimator, **params)
        for estimator, params in fits
    ]
    table = pd.DataFrame(rows).drop(columns="`rank_`")
    write_table("mkl_low_rank_large", table, digits=1, formats={"Peak GB": ".2f"}, timed=True)


def real_set(name, n_views):
    """Return a data set with its columns cut into runs, as views."""
    X, y = shuffle(*load(name), random_state=0)
    views = dict(enumerate(np.array_split(np.arange(X.shape[1]), n_views)))
    test = slice(EXACT_ROWS, EXACT_ROWS + TEST_ROWS)
    return X[:EXACT_ROWS], y[:EXACT_ROWS], X[test], y[test], views


def agreement():
    tasks = {
        "artificial, 10 rbf kernels": (["rbf"], views_of_five(EXACT_ROWS, 10, 0)),
        "the same, with 20% flips": (["rbf"], views_of_five(EXACT_ROWS, 10, 0.2)),
        "magic": (None, real_set("magic", 3)),
        "spambase": (None, real_set("spambase", 3)),
    }
    rows = []
    for name, (kernels, (X, y, X_test, y_test, views)) in tasks.items():
        exact = MKLClassifier(kernels, views=views, rank=None).fit(X, y)
        accuracy, weights = 100 * exact.score(X_test, y_test), pd.Series(exact.view_weights_)
        rows.append({"Data": name, "Exact accuracy": accuracy})
        for rank in (100, 300):
            low = MKLClassifier(kernels, views=views, rank=rank).fit(X, y)
            apart = (pd.Series(low.view_weights_) - weights).abs().max()
            change = 100 * low.score(X_test, y_test) - accuracy
            rows[-1][f"`rank={rank}`"] = f"{change:+z.2f}, {apart:.3f}"
    write_table("mkl_low_rank_agreement", rows)


if __name__ == "__main__":
    run_parts(growth, large, agreement)
