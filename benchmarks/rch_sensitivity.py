"""How accuracy and ADMM's iterations depend on sigma, tau, mix and C.

python -m benchmarks.rch_sensitivity
"""

from itertools import product
from math import inf

import pandas as pd
from matplotlib import pyplot as plt

from benchmarks.common import print_table, with_error, write_table
from benchmarks.noise_tasks import NOISES
from benchmarks.rch_common import (
    CS,
    GENERATORS,
    REAL,
    SEEDS,
    accuracy,
    cached,
    make_task,
    save_figure,
    tuned,
)
from robustkernel import RobustSVC
from robustkernel.losses import RCH

SIGMAS, MIXES, TAUS = (0.5, 0.65, 0.8, 1.0, 1.5), (0.0, 0.5, 0.9), (0.0, 0.3, 1.0)
MULTICLASS = ["letter", "proteinfold", "mfeat", "msrc"]
SHAPE = ["sigma", "tau", "mix"]
SIGMA, TAU, MIX = DEFAULT = tuple(getattr(RCH(), name) for name in SHAPE)
HINGE, SQUARED_HINGE = (inf, 0.0, 0.0), (inf, 0.0, 1.0)
NAMED = {"default": DEFAULT, "hinge": HINGE, "squared hinge": SQUARED_HINGE}
SHAPES = sorted(
    {
        *product(SIGMAS, [TAU], MIXES),
        *product([SIGMA], TAUS, [MIX]),
        (SIGMA, TAU, 1.0),
        *NAMED.values(),
    }
)
# The manual's rows: the default, and the default with one parameter changed.
SHOWN = [
    DEFAULT,
    *product((0.5, 0.8, 1.5), [TAU], [MIX]),
    (SIGMA, 1.0, MIX),
    *product([SIGMA], [TAU], (0.0, 1.0)),
]


@cached
def measure(name, seed, shape, C):
    """Fit one loss on one set under each noise. C is a number or "tuned"."""
    records = []
    for noise in [*NOISES, "outliers 10%"]:
        task, loss = make_task(name, noise, seed), RCH(*shape)
        model = tuned(loss, task) if C == "tuned" else RobustSVC(C, loss=loss).fit(task.X, task.y)
        setting = {"set": name, "noise": noise, **loss.get_params(), "C": C}
        records.append(setting | {"accuracy": accuracy(model, task), "iterations": model.n_iter_})
    return records


def measure_all(names, settings):
    jobs = product(names, SEEDS, settings)
    return pd.DataFrame([row for name, seed, each in jobs for row in measure(name, seed, *each)])


def summarise(results):
    """Per loss: accuracy, and its paired difference from the hinge's with a standard error."""
    by_set = results.pivot_table("accuracy", SHAPE, "set")
    gain = by_set - by_set.loc[HINGE]
    clean = results["noise"] == "clean"
    return pd.DataFrame(
        {
            "clean": results[clean].groupby(SHAPE)["accuracy"].mean(),
            "noisy": results[~clean].groupby(SHAPE)["accuracy"].mean(),
            "over hinge": gain.mean(axis=1),
            "with its error": gain.apply(with_error, axis=1),
            "worst set": gain.min(axis=1),
            "iterations": results.groupby(SHAPE)["iterations"].mean(),
        }
    )


def overview(single, searched, multiclass):
    labels = {shape: [f"{value:g}" for value in shape] for shape in SHOWN}
    labels[DEFAULT] = [f"**{value}**" for value in labels[DEFAULT]]
    labels |= {HINGE: ["hinge", "", ""], SQUARED_HINGE: ["squared hinge", "", ""]}
    columns = {
        "Two classes, `C=1`": single,
        "Two classes, tuned": searched,
        "Many classes, `C=1`": multiclass,
    }
    for shape, label in labels.items():
        row = {f"`{name}`": value for name, value in zip(SHAPE, label, strict=True)}
        for title, table in columns.items():
            row[title] = "0" if shape == HINGE else table["with its error"].get(shape)
        yield row | {"Iterations, `C=1`": single.loc[shape, "iterations"]}


def draw_sigma(ax, table, column, mixes=MIXES):
    for mix in mixes:
        values = [table.loc[(sigma, TAU, mix), column] for sigma in SIGMAS]
        ax.plot(SIGMAS, values, "o-", color=f"C{MIXES.index(mix)}", label=f"mix = {mix:g}")
    ax.axhline(table.loc[HINGE, column], color="0.5", linestyle=":", label="hinge")
    ax.plot(SIGMA, table.loc[DEFAULT, column], "k*", markersize=11, label="default")
    ax.set_xlabel("sigma")


def draw_C(ax, results):
    for noise, style in {"clean": "-", "uniform 20%": "--"}.items():
        fixed = results[(results["noise"] == noise) & (results["C"] != "tuned")]
        by_C = fixed.pivot_table("accuracy", SHAPE, "C")
        for colour, shape in zip(["C2", "0.5", "C4"], NAMED.values(), strict=True):
            ax.semilogx(CS, by_C.loc[shape, CS], style, color=colour)
    ax.legend(list(NAMED))
    ax.set(title="Clean labels, and 20% flips (dashed)", xlabel="C", ylabel="Accuracy, %")


def draw(results, tables):
    figure, (top, bottom) = plt.subplots(2, 3, figsize=(10, 5.8))
    gain = "Accuracy over the hinge, points"
    for ax, (title, table) in zip(top, tables.items(), strict=True):
        draw_sigma(ax, table, "over hinge", [MIX] if ax is top[2] else MIXES)
        ax.set(title=title, ylabel=gain)
    draw_sigma(bottom[0], tables["C = 1"], "iterations")
    bottom[0].set(title="Cost at C = 1", ylabel="ADMM iterations")
    for title, colour in {"C = 1": "C5", "Tuned C": "C9"}.items():
        values = [tables[title].loc[(SIGMA, tau, MIX), "over hinge"] for tau in TAUS]
        bottom[1].plot(TAUS, values, "o-", color=colour, label=title)
    bottom[1].set(title="Asymmetry", xlabel="tau", ylabel=gain)
    draw_C(bottom[2], results)
    for ax in (top[0], top[1], bottom[1]):
        ax.set_ylim(-1, 1)
    for ax in bottom[:2]:
        ax.legend()
    save_figure(figure, "rch-sensitivity")


def main():
    settings = {*product(SHAPES, [1.0, "tuned"]), *product(NAMED.values(), CS)}
    results = measure_all([*REAL, *GENERATORS], settings)
    single, searched = (summarise(results[results["C"] == C]) for C in (1.0, "tuned"))
    shapes = [*product(SIGMAS, [TAU], [MIX]), HINGE, SQUARED_HINGE]
    multiclass = summarise(measure_all(MULTICLASS, product(shapes, [1.0])))
    tables = {"C = 1": single, "Tuned C": searched, "Many classes, C = 1": multiclass}
    for title, table in tables.items():
        print(f"\n{title}")
        print_table(table.reset_index())
    write_table("rch_sensitivity", overview(single, searched, multiclass), digits=0)
    draw(results, tables)


if __name__ == "__main__":
    main()
