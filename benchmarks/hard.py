"""Shapes that a coarse grid or a low rank would miss: `python -m benchmarks.hard [part ...]`.

The parts are searches, single-fits, thresholds and classes.
"""

import time
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearnex.svm import SVC as FastSVC

from benchmarks.common import run_parts, write_table
from benchmarks.speed import task
from robustkernel import RobustSVC, RobustSVCCV

TEST_ROWS = 8000


def checkerboard(squares, n_rows, rng):
    X = rng.uniform(0, squares, (n_rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def clusters(count, n_rows, rng, n_classes=2):
    """Gaussian clusters in 16 columns, each of a random class."""
    centres, members = rng.normal(size=(count, 16)), rng.integers(count, size=n_rows)
    classes = rng.permutation(count) % n_classes
    return centres[members] + rng.normal(0, 0.5, (n_rows, 16)), classes[members]


def populations(n_rows, rng):
    """Three Gaussian populations in 20 columns, each with a quadratic boundary of its own."""
    members, offsets = rng.integers(3, size=n_rows), rng.normal(size=(n_rows, 20))
    centres, directions = rng.normal(0, 1.5, (3, 20)), rng.normal(0, 20**-0.5, (3, 3, 20))
    a, b, c = np.einsum("nkd,nd->kn", directions[members], offsets)
    return centres[members] + offsets, (a + b * c + (b**2 - 1) / 2 > 0).astype(int)


def drawn(make, n_rows, flipped=0.0):
    """Return standardised training rows with flipped labels, and clean test rows."""
    rng = np.random.default_rng(0)
    X, y = make(n_rows + TEST_ROWS, rng)
    X = StandardScaler().fit(X[:n_rows]).transform(X)
    given = np.where(rng.random(n_rows) < flipped, 1 - y[:n_rows], y[:n_rows])
    return X[:n_rows], given, X[n_rows:], y[n_rows:]


def measured(model, data):
    """Return the seconds of a fit, and its accuracy in percent."""
    X, y, X_test, y_test = data
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start, 100 * model.score(X_test, y_test)


def searches():
    shapes = [
        ("10 x 10 board", partial(checkerboard, 10), 1000, 30),
        ("10 x 10 board", partial(checkerboard, 10), 1001, 30),
        ("10 x 10 board", partial(checkerboard, 10), 2000, 30),
        ("20 x 20 board", partial(checkerboard, 20), 10_000, 100),
        ("1,500 clusters", partial(clusters, 1500), 15_000, 0.25),
        ("1,500 clusters", partial(clusters, 1500), 33_000, 0.25),
    ]
    rows = []
    for name, make, n_rows, gamma in shapes:
        data, ours = drawn(make, n_rows), RobustSVCCV()
        seconds, accuracy = measured(ours, data)
        oracle = measured(FastSVC(C=10, gamma=gamma, cache_size=4000), data)[1]
        rows.append(
            {"Data": name, "Rows": n_rows, "Seconds": seconds, "Ours, %": accuracy}
            | {"SVC, %": oracle, "Its gamma": f"{gamma:g}", "Suspects": len(ours.suspects_)}
        )
    write_table("hard_searches", rows, digits=1, timed=True)


def single_fits():
    cases = [
        ("populations", 1, drawn(populations, 18_000, 0.2)),
        ("populations", 1, drawn(populations, 5000)),
        ("populations", 10, drawn(populations, 5000)),
        ("1,500 clusters", 1, drawn(partial(clusters, 1500), 5000)),
        ("letter", 1, task("letter", 5000, 0.2)),
        ("letter", 30, task("letter", 5000, 0.0)),
    ]
    rows = []
    for name, C, data in cases:
        seconds, accuracy = measured(RobustSVC(C), data)
        exact = (
            measured(RobustSVC(C, rank=None, tol=0.01), data)[1] if len(data[0]) < 10_000 else None
        )
        rows.append(
            {"Data": name, "Rows": len(data[0]), "C": C, "Seconds": seconds, "Ours, %": accuracy}
            | {"`rank=None`, %": exact, "SVC, %": measured(FastSVC(C=C, cache_size=4000), data)[1]}
        )
    write_table("hard_single_fits", rows, digits=1, formats={"Seconds": ".2f"}, timed=True)


def thresholds():
    X, y, X_test, y_test = task("magic", 10_001, 0.1)
    RobustSVCCV().fit(X[:100], y[:100])  # loads the compiled loops
    rows = []
    for n_rows in (700, 1000, 1001, 1400, 2000, 2001, 3000, 10_000, 10_001):
        data, row = (X[:n_rows], y[:n_rows], X_test, y_test), {"Rows": n_rows}
        for name, model in {"Search": RobustSVCCV(), "Single fit": RobustSVC()}.items():
            row[f"{name}, s"], row[f"{name}, %"] = measured(model, data)
        rows.append(row)
    write_table("hard_thresholds", rows, timed=True)


def classes():
    data, rows = drawn(partial(clusters, 100, n_classes=100), 1000), []
    grid = {"C": [0.1, 0.3, 1, 3, 10, 30], "gamma": np.array([1 / 16, 1 / 4, 1, 4]) / 16}
    models = {"`RobustSVCCV`": RobustSVCCV(), "`GridSearchCV`": GridSearchCV(SVC(), grid, n_jobs=2)}
    for name, model in models.items():
        seconds, accuracy = measured(model, data)
        rows.append({"Search": name, "Seconds": seconds, "Accuracy, %": accuracy})
    write_table("hard_classes", rows, digits=1, timed=True)


if __name__ == "__main__":
    run_parts(searches, single_fits, thresholds, classes)
