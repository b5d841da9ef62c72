"""Time beside the fastest peers: `python -m benchmarks.speed [work ...]`.

The works are tuning and large. The methods take turns on each random split. Rows are written to
benchmarks/results as they are measured. With --sets or --flipped, or without a peer, the manual's
tables are left as they are.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks import speed_peers as peers
from benchmarks.common import RESULTS, load, race, write_table
from robustkernel import RobustSVC, RobustSVCCV

CS = np.logspace(-1, 2, 7).tolist()
GAMMA_FACTORS = np.array([1 / 16, 1 / 4, 1, 4])
TUNING_ROWS = {"spambase": 3000, "magic": 3000, "banana": 3000, "splice": 2500}
LARGE_ROWS = {"magic": 15_000, "adult": 32_000, "letter": 15_000, "shuttle": 32_000}
FLIPS = [0.0, 0.2]
SNAP_COMPONENTS = (250, 500, 1000, 2000, 4000)


def task(name, n_train, flipped, seed=0):
    """Return standardised training rows with flipped labels, and up to 10,000 clean test rows."""
    table, labels = load(name)
    positive = {"letter": list("ABCDEFGHIJKLM"), "shuttle": ["Rad.Flow"]}.get(name, [max(labels)])
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(labels))[: n_train + 10_000]
    X = table.to_numpy(float)[order]
    X = StandardScaler().fit(X[:n_train]).transform(X)
    y = np.isin(labels, positive).astype(int)[order]
    noisy = np.where(rng.random(n_train) < flipped, 1 - y[:n_train], y[:n_train])
    return X[:n_train], noisy, X[n_train:], y[n_train:]


def tuned(X, y, Cs, gammas):
    return RobustSVCCV(Cs=Cs, gammas=gammas, losses=["rch"]).fit(X, y).predict


def tuning(name, flipped, seed):
    X, y, X_test, y_test = task(name, TUNING_ROWS[name], flipped, seed)
    methods = {"Ours": tuned, "GridSearchCV": peers.grid_search}
    if peers.installed("liquidSVM"):
        methods["liquidSVM"] = peers.liquid_svm
    gammas = (GAMMA_FACTORS / X.shape[1]).tolist()
    for method in methods.values():  # imports and worker processes are not the search
        method(X[:100], y[:100], CS, gammas)
    seconds, models = race({k: partial(f, X, y, CS, gammas) for k, f in methods.items()}, 1)
    ours = seconds.pop("Ours")
    row = {"Ours, s": ours} | {f"{key} / ours": value / ours for key, value in seconds.items()}
    return row | {f"{key}, %": 100 * np.mean(f(X_test) == y_test) for key, f in models.items()}


def large(name, flipped, seed):
    X, y, X_test, y_test = task(name, LARGE_ROWS[name], flipped, seed)
    model = RobustSVC()

    def accuracy(method):
        return 100 * np.mean(method(X, y)(X_test) == y_test)

    methods = {"Ours": lambda X, y: model.fit(X, y).predict}
    if peers.installed("sklearnex"):
        methods["intelex"] = peers.intelex
        peers.intelex(X[:100], y[:100])
    methods["Nystroem"] = peers.nystroem
    rivals, ours = list(methods)[1:], accuracy(methods["Ours"])
    if peers.installed("snapml"):  # at the fewest components that come within half a point of us
        for components in SNAP_COMPONENTS:
            methods["Snap ML"] = partial(peers.snap_ml, components=components)
            if accuracy(methods["Snap ML"]) >= ours - 0.5:
                break
    seconds, scores = race({key: partial(accuracy, f) for key, f in methods.items()}, 1)
    row = {f"{key}, s": value for key, value in seconds.items()}
    row["Faster of the first two / ours"] = min(seconds[key] for key in rivals) / seconds["Ours"]
    row |= {f"{key}, %": value for key, value in scores.items()}
    return row | {"Our rank": model.rank_}


def over_splits(measure, name, flipped, splits):
    """Return the mean of each accuracy, and the median of everything else."""
    runs = pd.DataFrame([measure(name, flipped, seed) for seed in range(splits)])
    means = [column for column in runs if column.endswith("%")]
    row = {"Data": name, "Flips": f"{flipped:.0%}", "Splits": splits}
    return row | runs.median().to_dict() | runs[means].mean().to_dict()


def write_tuning(table, all_rows):
    formats = dict.fromkeys(table.filter(like="/ ours"), ".0f")
    complete = all_rows and "liquidSVM, %" in table
    write_table("speed_tuning", table, formats=formats, timed=True, complete=complete)


def write_large(table, all_rows):
    formats = {"Faster of the first two / ours": ".1f", "Our rank": ",.0f"}
    complete = all_rows and "intelex, %" in table and "Snap ML, %" in table
    scores = [*table.filter(like="%"), "Our rank"]
    times, accuracies = table.drop(columns=scores), table[["Data", "Flips", *scores]]
    write_table("speed_large", times, formats=formats, timed=True, complete=complete)
    write_table("speed_large_accuracy", accuracies, formats=formats, complete=complete)


def main():
    works = {
        "tuning": (tuning, TUNING_ROWS, 3, write_tuning),
        "large": (large, LARGE_ROWS, 1, write_large),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=list(works))
    parser.add_argument("--splits", type=int, help="by default 3 for tuning, and 1 for large")
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--flipped", nargs="+", type=float, default=FLIPS)
    arguments = parser.parse_args()
    for work in arguments.works:
        measure, sets, splits, write = works[work]
        names, rows = arguments.sets or list(sets), []
        for name in names:
            for flipped in arguments.flipped:
                rows.append(over_splits(measure, name, flipped, arguments.splits or splits))
                pd.DataFrame(rows).to_csv(RESULTS / f"speed_{work}.csv", index=False)
        write(pd.DataFrame(rows), all_rows=names == list(sets) and arguments.flipped == FLIPS)


if __name__ == "__main__":
    main()
