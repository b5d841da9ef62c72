"""Decision boundaries of four losses on two-dimensional data with wrong labels.

python -m benchmarks.rch_boundaries
"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

from benchmarks.common import write_table
from benchmarks.rch_common import save_figure
from robustkernel import RobustSVC, datasets, plot

LOSSES = ["rch", "ramp", "hinge", "least_squares"]
N_TRAIN, N_TEST, SEEDS = 200, 4000, 20


def far_cluster(shift, seed):
    """Two Gaussians, with a twentieth of the rows moved far out on the wrong side."""
    data = datasets.make_gaussians(N_TRAIN + N_TEST, random_state=seed)
    X, y = data.X[:N_TRAIN].copy(), data.y[:N_TRAIN]
    moved = np.flatnonzero(y == 0)[: N_TRAIN // 20]
    X[moved] += shift
    return data, X, y, {"kernel": "linear"}


def flipped_moons(seed):
    return _flipped(datasets.make_moons(N_TRAIN + N_TEST, random_state=seed), seed)


def flipped_checkerboard(seed):
    return _flipped(datasets.make_checkerboard(N_TRAIN + N_TEST, size=3, random_state=seed), seed)


def _flipped(data, seed):
    y = datasets.flip_labels(data.y[:N_TRAIN], 0.2, random_state=seed)[0]
    return data, data.X[:N_TRAIN], y, {"gamma": 2.0}


CASES = {
    "5% outliers, behind": partial(far_cluster, [-10, -4]),
    "5% outliers, aside": partial(far_cluster, [-5.5, 0]),
    "moons, 20% flips": flipped_moons,
    "checkerboard, 20% flips": flipped_checkerboard,
}


def score(predict, data):
    return 100 * np.mean(predict(data.X[N_TRAIN:]) == data.y[N_TRAIN:])


def measure(case, seed):
    data, X, y, kernel = case(seed)
    models = {loss: RobustSVC(loss=loss, **kernel).fit(X, y) for loss in LOSSES}
    scores = {f"`{loss}`": score(model.predict, data) for loss, model in models.items()}
    return scores | {"Bayes rule": score(data.bayes_rule, data)}


def draw(row, title, case):
    data, X, y, kernel = case(0)
    for ax, loss in zip(row, LOSSES, strict=True):
        model = RobustSVC(loss=loss, **kernel).fit(X, y)
        shown = plot.DecisionBoundaryDisplay.from_estimator(model, X, y, ax=ax)
        truth = data.posterior(np.column_stack([shown.xx0.ravel(), shown.xx1.ravel()]))[:, 1]
        truth = truth.reshape(shown.xx0.shape)
        ax.contour(shown.xx0, shown.xx1, truth, [0.5], colors="k", linestyles=":", linewidths=1)
        ax.get_legend().remove()
        ax.set(title=f"{loss}: {score(model.predict, data):.1f}%", xlabel="", ylabel="")
        ax.set(xticks=[], yticks=[])
    row[0].set_ylabel(title)


def main():
    figure, axes = plt.subplots(len(CASES), len(LOSSES), figsize=(9, 8))
    means = {}
    for row, (title, case) in zip(axes, CASES.items(), strict=True):
        draw(row, title, case)
        means[title] = pd.DataFrame([measure(case, seed) for seed in range(SEEDS)]).mean()
    write_table("rch_boundaries", pd.DataFrame(means).T.reset_index(names="Data"), digits=1)
    save_figure(figure, "rch-boundaries")


if __name__ == "__main__":
    main()
