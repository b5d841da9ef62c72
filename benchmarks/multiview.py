"""`MKLClassifierCV` on multi-view sets, with and without junk views and flipped labels.

python -m benchmarks.multiview [--seeds 5]

Results are kept in benchmarks/results/multiview.jsonl; delete it to measure again.
"""

import argparse
import json
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC

from benchmarks.common import RESULTS, load, print_table
from robustkernel import MKLClassifier, MKLClassifierCV, datasets

SETS = ("mfeat", "msrc", "proteinfold", "webkb", "breast_tcga_train")
CONDITIONS = {"clean": (0, 0), "junk": (6, 0), "flips": (0, 0.25), "junk and flips": (6, 0.25)}
MAX_TRAIN, MAX_TEST, JUNK_COLUMNS = 300, 700, 30
OURS, TRACE, MEAN = "MKLClassifierCV", "trace", "SVC, mean kernel"

cached_load = lru_cache(maxsize=1)(load)


def make_task(name, condition, seed):
    """Return training rows with given labels, test rows with true ones, and the bank's settings."""
    (table, y), (n_junk, rate) = cached_load(name), CONDITIONS[condition]
    junk = np.random.default_rng(seed).normal(size=(len(y), n_junk * JUNK_COLUMNS))
    owners = [*table.columns.str.split("_").str[0], *np.repeat(range(n_junk), JUNK_COLUMNS)]
    owners = np.array([owner if isinstance(owner, str) else f"junk{owner}" for owner in owners])
    views = {str(view): np.flatnonzero(owners == view) for view in dict.fromkeys(owners)}
    n_train = min(MAX_TRAIN, 2 * len(y) // 3)
    sizes = {"train_size": n_train, "test_size": min(MAX_TEST, len(y) - n_train)}
    X, X_test, y, y_test = train_test_split(
        np.hstack([table, junk]), y, stratify=y, random_state=seed, **sizes
    )
    # webkb's columns are words, already in [0, 1]. Standardising them inflates the rare ones.
    bank = {"views": views, "standardize": name != "webkb"}
    return X, datasets.flip_labels(y, rate, random_state=seed)[0], X_test, y_test, bank


def junk_share(model):
    return 100 * sum(weight for view, weight in model.view_weights_.items() if "junk" in view)


def run(X, y, X_test, y_test, bank):
    """Return each method's accuracy and weight on junk, in points. All use the same kernels."""
    ours = MKLClassifierCV(**bank).fit(X, y)
    trace = MKLClassifier(**bank).fit(X, y)
    mean = MKLClassifier(**bank, p=np.inf, C=1.0).fit(X, y)
    svc = GridSearchCV(SVC(kernel="precomputed"), {"C": np.logspace(-1, 2, 7)})
    svc.fit(mean.combined_kernel(X), y)
    return {
        OURS: 100 * ours.score(X_test, y_test),
        TRACE: 100 * trace.score(X_test, y_test),
        MEAN: 100 * svc.score(mean.combined_kernel(X_test, X), y_test),
        "weight on junk": junk_share(ours),
        "trace's weight on junk": junk_share(trace),
    }


def results(seeds):
    path = RESULTS / "multiview.jsonl"
    path.touch()
    done = {tuple(key): row for key, row in map(json.loads, path.read_text().splitlines())}
    keys = [(name, each, seed) for seed, name, each in product(range(seeds), SETS, CONDITIONS)]
    for key in keys:
        if key not in done:
            done[key] = run(*make_task(*key))
            with path.open("a") as file:
                print(json.dumps([key, done[key]]), file=file)
    index = pd.MultiIndex.from_tuples(keys, names=["Set", "Condition", "seed"])
    return pd.DataFrame([done[key] for key in keys], index)


def lead(rows, peer):
    """Return the mean paired difference, and its standard error over splits of the same sets."""
    by_set = (rows[OURS] - rows[peer]).groupby("Set")
    error = np.sqrt((by_set.sem() ** 2).sum()) / by_set.ngroups
    return f"{by_set.mean().mean():+.1f} ± {error:.1f}"


def summary(rows):
    means = rows.mean()
    better = means[[TRACE, MEAN]].idxmax()
    leads = {"Over the mean kernel": lead(rows, MEAN), "Over the better peer": lead(rows, better)}
    return pd.Series({**means[[OURS, TRACE, MEAN]], **leads, **means.filter(like="junk")})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    table = results(parser.parse_args().seeds)
    for levels in ("Condition", ["Condition", "Set"]):
        print_table(table.groupby(levels).apply(summary).reset_index(), 1)
        print()


if __name__ == "__main__":
    main()
