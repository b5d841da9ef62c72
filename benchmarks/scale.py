"""Time and peak memory as the job grows: `python -m benchmarks.scale [million] [growth]`.

Each fit runs in a new process, whose peak resident size includes Python and the data.
"""

import numpy as np
import pandas as pd

from benchmarks.common import (
    as_call,
    cost_of_fit,
    draw_growth,
    in_new_process,
    run_parts,
    write_table,
)

USUAL = {"rows": 30_000, "rank": 200, "classes": 3}
FACTORS = (1, 2, 5, 10)


def ringnorm(n_rows, flipped, seed):
    """Breiman's ringnorm: N(0, 4 I) against N(1 / sqrt(20), I), in 20 dimensions."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    X = rng.standard_normal((n_rows, 20))
    X *= (1 + y)[:, None]
    X += ((1 - y) / 20**0.5)[:, None]
    return X, np.where(rng.random(n_rows) < flipped, 1 - y, y)


def clusters(n_rows, classes, flipped, seed):
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(classes, 20))
    y = rng.integers(0, classes, n_rows)
    noisy = np.where(
        rng.random(n_rows) < flipped, (y + rng.integers(1, classes, n_rows)) % classes, y
    )
    return centres[y] + rng.standard_normal((n_rows, 20)), noisy


def fit_once(estimator, rows, classes, params):
    import robustkernel

    def make(n_rows, flipped, seed):
        if classes is None:
            return ringnorm(n_rows, flipped, seed)
        return clusters(n_rows, classes, flipped, seed)

    model, (X, y) = getattr(robustkernel, estimator)(**params), make(rows, 0.2, 1)
    return cost_of_fit(model, X, y) | {"Accuracy, %": 100 * model.score(*make(50_000, 0, 2))}


def measure(estimator, rows, classes=None, **params):
    return in_new_process(fit_once, estimator, rows, classes, params)


def million():
    fits = [
        ("RobustSVC", 100_000, {"rank": 500}),
        ("RobustSVC", 1_000_000, {"rank": 500}),
        ("RobustSVC", 1_000_000, {"rank": 500, "max_memory": "500MB"}),
        ("RobustSVCCV", 1_000_000, {}),
    ]
    rows = [
        {"Fit": as_call(estimator, params), "Rows": n_rows} | measure(estimator, n_rows, **params)
        for estimator, n_rows, params in fits
    ]
    write_table("scale_million", rows, formats={"Seconds": ".1f"}, timed=True)


def growth():
    sweeps, rows = {}, []
    for axis, usual in USUAL.items():
        sizes = [usual * factor for factor in FACTORS]
        costs = [measure("RobustSVC", **USUAL | {axis: size}) for size in sizes]
        sweeps[axis] = pd.DataFrame(costs, index=sizes)
        ratio = costs[-1]["Seconds"] / costs[0]["Seconds"]
        rows.append({"Ten times the": axis, "Times as long": ratio})
    write_table("scale_growth", rows, digits=1, timed=True)
    draw_growth("scale_growth", sweeps)


if __name__ == "__main__":
    run_parts(million, growth)
