"""Accuracy and audits under label noise, against a tuned SVC and cleanlab.

Results are cached in benchmarks/results/noise_*.jsonl. Delete a file to measure it again.
"""

import warnings
from copy import copy
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks.common import FIGURES, paired, write_table
from benchmarks.noise_peers import run_peers
from benchmarks.noise_tasks import CROWD, DESIGN, HELD_ASIDE, NOISES, results
from robustkernel import RobustSVCCV

OURS = "RobustSVCCV"
PEERS = ["SVC", "cleanlab"]
GROUPS = {"design": DESIGN, "held aside": HELD_ASIDE, "all": DESIGN + HELD_ASIDE}
# The parts, and how to switch each off. The last three need searches of their own, on fewer splits.
SAME_SEARCH = {
    "discounted fit": {"discount": False},
    "whole correction": {"correct_flips": False},
}
OWN_SEARCH = {
    "averaging": {"average": False},
    "bounded loss": {"losses": ["hinge"]},
    "laplacian": {"kernel": "rbf"},
}
SEEDS, OWN_SEARCH_SEEDS, CROWD_SEEDS = range(6), range(2), range(5)


class Retunable(RobustSVCCV):
    """Keeps its search, so that other selection rules can be tried without repeating it."""

    def _conclude(self, result, *context):
        self._result, self._context = result, context
        return super()._conclude(result, *context)

    def _measure_importances(self, *_):
        """No table here needs them."""

    def retuned(self, discount=True, **params):
        other, result = copy(self).set_params(**params), self._result
        if not discount:
            result = replace(result, reweighted=lambda _: self._result.average)
        RobustSVCCV._conclude(other, result, *self._context)
        return other


def grade(model, task):
    return task.grade(model.predict(task.X_test), model.label_quality_, model.suspects_)


def run_ours(task):
    model = Retunable().fit(task.X, task.y)
    variants = {part: model.retuned(**params) for part, params in SAME_SEARCH.items()}
    return {method: grade(each, task) for method, each in {OURS: model, **variants}.items()}


def run_own_searches(task):
    return {
        part: grade(RobustSVCCV(**params).fit(task.X, task.y), task)
        for part, params in OWN_SEARCH.items()
    }


def by_method(table, measure):
    """Return `measure` with a row per (set, noise, seed) and a column per method."""
    wide = table.pivot(index=["set", "noise", "seed"], columns="method", values=measure)
    return wide.dropna(how="all").dropna(how="all", axis=1)


def under(wide, noise):
    noises = wide.index.get_level_values("noise")
    return wide[noises != "clean"] if noise == "mean of noises" else wide[noises == noise]


def compare(wide):
    """Return each method's mean, and our lead over each peer."""
    peers = [peer for peer in PEERS if peer in wide]
    leads = {f"Lead over {peer}": paired(wide[OURS] - wide[peer]) for peer in peers}
    return {method: wide[method].mean() for method in [*peers, OURS]} | leads


def by_noise(accuracy):
    noises = [*NOISES, "mean of noises"]
    return [{"Noise": noise} | compare(under(accuracy, noise)) for noise in noises]


def by_set(accuracy):
    noisy, clean = under(accuracy, "mean of noises"), under(accuracy, "clean")
    rows = [
        {"Set": name}
        | compare(noisy.loc[[name]])
        | {"Clean: lead over SVC": compare(clean.loc[[name]])["Lead over SVC"]}
        for name in GROUPS["all"]
    ]
    leads = noisy[PEERS].rsub(noisy[OURS], axis=0).groupby("set").mean().median()
    return [
        *rows,
        {"Set": "median"} | {f"Lead over {peer}": f"{leads[peer]:+.2f}" for peer in PEERS},
    ]


def audit(table):
    rows = [
        {"Measure": measure, "Sets": group} | compare(by_method(table, measure).loc[names])
        for measure in ("average precision", "F1")
        for group, names in GROUPS.items()
    ]
    single = {
        "F1 at uniform 35%": ("F1", "uniform 35%"),
        "flagged when clean": ("flagged", "clean"),
    }
    return rows + [
        {"Measure": label, "Sets": "all"} | compare(under(by_method(table, measure), noise))
        for label, (measure, noise) in single.items()
    ]


def crowd(table):
    measures = ("accuracy", "average precision", "F1")
    return [{"Measure": measure} | compare(by_method(table, measure)) for measure in measures]


def ablation(table):
    accuracy, precision = by_method(table, "accuracy"), by_method(table, "average precision")
    return [
        {"Part": part}
        | {
            noise.capitalize(): paired(under(accuracy[OURS] - accuracy[part], noise))
            for noise in [*NOISES, "mean of noises"]
        }
        | {"Average precision": paired(precision[OURS] - precision[part])}
        for part in SAME_SEARCH | OWN_SEARCH
    ]


def draw(table):
    means = under(by_method(table, "accuracy"), "mean of noises").groupby("set").mean()
    leads = means[PEERS].rsub(means[OURS], axis=0).sort_values("SVC")
    leads.index = [f"{name} (held aside)" if name in HELD_ASIDE else name for name in leads.index]
    axes = leads.plot.barh(figsize=(6.4, 5), width=0.8)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel(f"Lead of {OURS} in points of accuracy, mean of four noises")
    axes.legend(title="over", loc="lower right")
    FIGURES.mkdir(exist_ok=True)
    plt.savefig(FIGURES / "noise.png", dpi=90, bbox_inches="tight")


def with_peers(names, seeds):
    ours = results("noise_ours", run_ours, names, seeds)
    return pd.concat([ours, results("noise_peers", run_peers, names, seeds)])


def main():
    warnings.simplefilter("ignore", UserWarning)
    write_table("noise_crowd", crowd(with_peers([CROWD], CROWD_SEEDS)))
    table = with_peers(GROUPS["all"], SEEDS)
    accuracy = by_method(table, "accuracy")
    write_table("noise_accuracy", by_noise(accuracy))
    write_table("noise_held_aside", by_noise(accuracy.loc[HELD_ASIDE]))
    write_table("noise_sets", by_set(accuracy))
    write_table("noise_audit", audit(table))
    draw(table)
    others = results("noise_ablation", run_own_searches, GROUPS["all"], OWN_SEARCH_SEEDS)
    write_table("noise_parts", ablation(pd.concat([table, others])))


if __name__ == "__main__":
    main()
