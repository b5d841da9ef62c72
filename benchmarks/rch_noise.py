"""Accuracy of each named loss as the share of flipped labels grows.

python -m benchmarks.rch_noise
"""

from itertools import product

import pandas as pd
from matplotlib import pyplot as plt

from benchmarks.common import with_error, write_table
from benchmarks.rch_common import (
    GENERATORS,
    LOSSES,
    REAL,
    SEEDS,
    accuracy,
    cached,
    make_task,
    save_figure,
    tuned,
)

RATES = [0, 10, 20, 30, 40]
GROUPS = {"artificial": list(GENERATORS), "real": REAL}


@cached
def measure(name, seed, loss):
    tasks = {rate: make_task(name, f"uniform {rate}%", seed) for rate in RATES}
    return [
        {"set": name, "loss": loss, "rate": rate, "accuracy": accuracy(tuned(loss, task), task)}
        for rate, task in tasks.items()
    ]


def over_hinge(results):
    by_set = results[results["rate"] > 0].pivot_table("accuracy", "loss", "set")
    return (by_set - by_set.loc["hinge"]).drop("hinge").apply(with_error, axis=1)


def summarise(real, artificial):
    """Per loss: accuracy at each rate, and the paired gain over the hinge under flips."""
    table = real.pivot_table("accuracy", "loss", "rate").rename(columns="{}%".format)
    table["Real"], table["Artificial"] = over_hinge(real), over_hinge(artificial)
    table.loc["hinge", ["Real", "Artificial"]] = "0"
    return table.loc[LOSSES].rename(index="`{}`".format).reset_index(names="Loss")


def draw(column, results, title):
    curves = results.pivot_table("accuracy", "rate", "loss")
    for position, loss in enumerate(LOSSES):
        style = {"linestyle": "-" if position < 4 else "--", "linewidth": 1.2 if position else 2.6}
        column[0].plot(RATES, curves[loss], label=loss, **style)
        column[1].plot(RATES, curves[loss] - curves["hinge"], **style)
    column[0].set(title=title, ylabel="Accuracy on clean labels, %")
    column[1].set(xlabel="Flipped training labels, %", ylabel="Over the hinge, points")
    column[1].set_xticks(RATES)


def main():
    results = {}
    figure, axes = plt.subplots(2, 2, figsize=(9, 6), sharex=True)
    for column, (group, names) in zip(axes.T, GROUPS.items(), strict=True):
        jobs = product(names, SEEDS, LOSSES)
        results[group] = pd.DataFrame([row for job in jobs for row in measure(*job)])
        draw(column, results[group], f"{len(names)} {group} sets")
    write_table("rch_noise", summarise(**results), digits=1)
    axes[0, 0].legend(ncols=2)
    save_figure(figure, "rch-noise")


if __name__ == "__main__":
    main()
