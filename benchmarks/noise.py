"""Accuracy and audits under label noise, against a tuned SVC and cleanlab.

Results are cached in benchmarks/results/noise_*.jsonl. Delete a file to measure it again.
"""

import warnings
from copy import copy
from functools import cache
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.common import FIGURES, print_table
from benchmarks.noise_peers import run_peers
from benchmarks.noise_tasks import CROWD, DESIGN, HELD_ASIDE, NOISES, results
from robustkernel import RobustSVCCV

OURS = "RobustSVCCV"
PEERS = ["SVC", "cleanlab"]
GROUPS = {"design": DESIGN, "held aside": HELD_ASIDE, "all": DESIGN + HELD_ASIDE}
# The parts, and how to switch each off. The last two need searches of their own, on fewer splits.
SAME_SEARCH = {
    "discounted fit": {"discount": False},
    "whole correction": {"correct_flips": False},
    "averaging": {"average": False},
}
OWN_SEARCH = {"bounded loss": {"losses": ["hinge"]}, "laplacian": {"kernel": "rbf"}}
SEEDS, OWN_SEARCH_SEEDS, CROWD_SEEDS = range(6), range(2), range(5)


class Retunable(RobustSVCCV):
    """Keeps its search, so that other selection rules can be tried without repeating it."""

    def _tune(self, search, *data):
        refit = cache(lambda weights: search.refit(np.array(weights)))
        self._data, self._search = (
            data,
            {
                "screen": cache(search.screen),
                "refit": lambda weights: refit(tuple(weights)),
                "reweighted": search.reweighted,
            },
        )
        return super()._tune(SimpleNamespace(**self._search), *data)

    def retuned(self, discount=True, **params):
        other, search = copy(self).set_params(**params), SimpleNamespace(**self._search)
        if not discount:
            search.reweighted = lambda _: search.refit(self.cv_results_["weight"])[0]
        RobustSVCCV._tune(other, search, *self._data)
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


def paired(differences):
    """Format a mean difference with its standard error over splits, the sets being fixed.

    The noises of one split share their rows, so they are averaged first.
    """
    splits = differences.dropna().groupby(["set", "seed"]).mean().groupby("set")
    error = (splits.sem() ** 2).sum() ** 0.5 / splits.ngroups
    return f"{splits.mean().mean():+.2f} ± {error:.2f}"


def under(wide, noise):
    noises = wide.index.get_level_values("noise")
    return wide[noises != "clean"] if noise == "mean of noises" else wide[noises == noise]


def compare(wide):
    """Return each method's mean, and our lead over each peer."""
    peers = [peer for peer in PEERS if peer in wide]
    leads = {f"lead over {peer}": paired(wide[OURS] - wide[peer]) for peer in peers}
    return {method: wide[method].mean() for method in [*peers, OURS]} | leads


def show(title, rows):
    print(f"\n### {title}\n")
    print_table(pd.DataFrame(rows))


def print_comparison(table):
    accuracy = by_method(table, "accuracy")
    for group, names in GROUPS.items():
        noises = [*NOISES, "mean of noises"]
        rows = [{"noise": noise} | compare(under(accuracy.loc[names], noise)) for noise in noises]
        show(f"Accuracy: {group}", rows)
    noisy, clean = under(accuracy, "mean of noises"), under(accuracy, "clean")
    rows = [
        {"set": name}
        | compare(noisy.loc[[name]])
        | {"clean: lead over SVC": compare(clean.loc[[name]])["lead over SVC"]}
        for name in GROUPS["all"]
    ]
    show("Accuracy by set, mean of noises", rows)
    rows = [
        {"measure": measure, "sets": group} | compare(by_method(table, measure).loc[names])
        for measure in ("average precision", "F1")
        for group, names in GROUPS.items()
    ]
    flagged = under(by_method(table, "flagged"), "clean")
    show("Audit", [*rows, {"measure": "flagged when clean", "sets": "all"} | compare(flagged)])


def print_crowd(table):
    for measure in ("accuracy", "average precision", "F1"):
        show(f"{CROWD}: {measure}", [compare(by_method(table, measure))])


def print_ablation(table):
    accuracy, precision = by_method(table, "accuracy"), by_method(table, "average precision")
    rows = [
        {"part": part}
        | {
            noise: paired(under(accuracy[OURS] - accuracy[part], noise))
            for noise in [*NOISES, "mean of noises"]
        }
        | {"average precision": paired(precision[OURS] - precision[part])}
        for part in SAME_SEARCH | OWN_SEARCH
    ]
    show("What each part adds", rows)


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
    print_crowd(with_peers([CROWD], CROWD_SEEDS))
    table = with_peers(GROUPS["all"], SEEDS)
    print_comparison(table)
    draw(table)
    others = results("noise_ablation", run_own_searches, GROUPS["all"], OWN_SEARCH_SEEDS)
    print_ablation(pd.concat([table, others]))


if __name__ == "__main__":
    main()
