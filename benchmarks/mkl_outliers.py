"""Accuracy, and drift of the kernel weights, as training rows are thrown far off.

python -m benchmarks.mkl_outliers
"""

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, with_error, write_table
from benchmarks.mkl_published import accuracy, tuned
from robustkernel import bounds, criteria, datasets

SETS = ("australian", "heart", "ionosphere", "sonar", "wdbc")
RATES = (0.0, 0.01, 0.05, 0.1)
ROWS = 140
CS = 10.0 ** np.arange(-1, 4)


def kernels(A, B):
    """Return two unbounded kernels, which an outlier stretches, and three bounded ones."""
    gaussians = [rbf_kernel(A, B, gamma=factor / A.shape[1]) for factor in (0.25, 1, 4)]
    return np.stack([linear_kernel(A, B), polynomial_kernel(A, B, degree=2), *gaussians], axis=-1)


def solutions(stack, y):
    return {
        "trace": criteria.Trace().solve(stack, y),
        "kernel_balls": criteria.KernelBalls().solve(stack, y),
        "ball": tuned(criteria.Ball().solve, CS, 3, stack, y),
        "capped ball": tuned(criteria.Ball(cap=0.05).solve, CS, 3, stack, y),
    }


def trial(X, y, train, test, seed):
    # Scaling is learned before the damage, so that only the criterion meets the outliers.
    X = StandardScaler().fit(X[train]).transform(X)
    sizes = [bounds.scatter_trace(K) for K in kernels(X[train], X[train]).T]
    clean = {}
    for rate in RATES:
        rows, _ = datasets.add_outliers(X[train], rate, random_state=seed)
        for method, solution in solutions(kernels(rows, rows), y[train]).items():
            shares = solution.kernel_weights * solution.scales * sizes
            shares /= shares.sum()
            drift = np.abs(shares - clean.setdefault(method, shares)).sum() / 2
            score = accuracy(solution, kernels(X[test], rows), y[test])
            yield {"Outliers": rate, "method": method, "accuracy": score, "drift": drift}


def summary(records, measure, digits):
    runs = pd.DataFrame(records).pivot(index=["Outliers", "run"], columns="method", values=measure)
    table = runs.groupby("Outliers").mean()
    leads = (runs["trace"] - runs["ball"]).groupby("Outliers")
    table["trace - ball"] = leads.agg(with_error, digits)
    return table.rename(index="{:.0%}".format).reset_index()


def main():
    records = []
    for name in SETS:
        X, y = load(name)
        X, y = X.to_numpy(float), np.where(y == y[0], 1, -1)
        splits = StratifiedShuffleSplit(6, train_size=ROWS, random_state=0).split(X, y)
        for seed, (train, test) in enumerate(splits):
            records += [row | {"run": (name, seed)} for row in trial(X, y, train, test, seed)]
    write_table("mkl_outliers_accuracy", summary(records, "accuracy", 1), digits=1)
    write_table("mkl_outliers_drift", summary(records, "drift", 2), digits=2)


if __name__ == "__main__":
    main()
