"""`MKLClassifierCV` on multi-view sets, with and without junk views and flipped labels.

python -m benchmarks.multiview

Results are kept in benchmarks/results/multiview.jsonl; delete it to measure again.
"""

import warnings
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVC

from benchmarks.common import load, paired, remembered, write_table
from robustkernel import MKLClassifier, MKLClassifierCV, datasets

SETS = ("mfeat", "msrc", "proteinfold", "webkb", "breast_tcga_train")
CONDITIONS = {"clean": (0, 0), "flips": (0, 0.25), "junk": (6, 0), "junk and flips": (6, 0.25)}
SEEDS, MAX_TRAIN, MAX_TEST, JUNK_COLUMNS = range(5), 300, 700, 30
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
    # webkb's columns are words, already in [0, 1].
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


def results():
    keys = [(name, each, seed) for seed, name, each in product(SEEDS, SETS, CONDITIONS)]
    done = remembered("multiview", lambda *key: run(*make_task(*key)), keys)
    index = pd.MultiIndex.from_tuples(keys, names=["set", "condition", "seed"])
    return pd.DataFrame(done.values(), index)


def over_better_peer(runs):
    return runs[OURS] - runs[runs[[TRACE, MEAN]].mean().idxmax()]


def summary(condition, runs):
    means = runs.mean()
    row = {
        "Condition": condition,
        "`MKLClassifierCV`": means[OURS],
        "`trace`": means[TRACE],
        "SVC": means[MEAN],
        "Over the SVC": paired(runs[OURS] - runs[MEAN], digits=1),
        "Over the better peer": paired(over_better_peer(runs), digits=1),
    }
    junk = {"Weight on junk": means["weight on junk"], "`trace`'s": means["trace's weight on junk"]}
    return row | junk if "junk" in condition else row


def lead_on_set(name, runs):
    """Format the lead over the better peer, in bold if it is a loss of over half a point."""
    lead = over_better_peer(runs.loc[[name]])
    cell = paired(lead, digits=1)
    return f"**{cell}**" if lead.mean() < -0.5 else cell


def main():
    table = results()
    runs = {condition: table.xs(condition, level="condition") for condition in CONDITIONS}
    write_table("multiview", [summary(*each) for each in runs.items()], digits=1)
    rows = [
        {"Over the better peer": name.removesuffix("_train")}
        | {condition: lead_on_set(name, runs[condition]) for condition in CONDITIONS}
        for name in sorted(SETS)
    ]
    write_table("multiview_sets", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main()
