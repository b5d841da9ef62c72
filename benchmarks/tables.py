"""`TableModel` on real tables, beside CatBoost and other peers.

python -m benchmarks.tables [small] [large] [one-row] [junk]

Results are kept in benchmarks/results/real_tables_*.jsonl; delete a file to measure it again.
"""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.common import (
    in_new_process,
    peak_gb,
    race,
    remembered,
    run_parts,
    with_error,
    write_table,
)
from benchmarks.tables_peers import AUDITORS, PEERS, catboost
from benchmarks.tables_tasks import BY_SIZE, CLEAN, FLIPPED, GRADES, HELD_ASIDE, make_task, results
from robustkernel import RobustSVCCV, TableModel

OURS, PLAIN, RIVAL = "ours", "ours, `learn_metric=False`", "CatBoost"
SEEDS = range(2)
MEASURES = {"accuracy": 1, "AUC": 1, "log loss": 3}  # with their digits
# Five more fits of CatBoost on each of the wider tables would take an hour.
NARROW = ["heart", "bupa", "australian", "pima", "magic", "bank_marketing", "electricity", "adult"]
LARGE = ["electricity", "credit_default", "bank_marketing", "adult", GRADES]
LARGE_TRAIN, LARGE_METHODS = 20_000, (OURS, RIVAL, "HistGradientBoosting")


def ours(**params):
    def run(task):
        model = TableModel(classifier=RobustSVCCV(**params), categorical=task.categorical)
        return task.fit_and_grade(model) | task.grade_audit(model.estimator_.label_quality_)

    return run


METHODS = {OURS: ours(), PLAIN: ours(learn_metric=False), **PEERS}


def by_method(table, measure, noise):
    """Return `measure` with a row per set and a column per method."""
    return table[table["noise"] == noise].pivot_table(measure, "set", "method")


def summary(table, noise):
    rows = []
    for method in METHODS:
        row = {"Method": method}
        for measure, digits in MEASURES.items():
            wide = by_method(table, measure, noise)
            row[measure] = f"{wide[method].mean():.{digits}f}"
            if method != OURS:
                row[measure] += f" ({with_error(wide[OURS] - wide[method], digits)})"
        rows.append(row | {"CPU seconds": by_method(table, "CPU seconds", noise)[method].mean()})
    return rows


def leads(table, names):
    """Return the differences from CatBoost on these sets, with an error if they are several."""
    row = {}
    for noise, prefix in ((CLEAN, ""), (FLIPPED, "flips: ")):
        for measure, digits in MEASURES.items() if noise in set(table["noise"]) else ():
            wide = by_method(table, measure, noise).loc[names]
            lead = wide[OURS] - wide[RIVAL]
            single = f"{lead.mean():+z.{digits}f}"
            row[prefix + measure] = with_error(lead, digits) if len(names) > 1 else single
    seconds = by_method(table, "CPU seconds", CLEAN).loc[names].mean()
    return row | {"seconds": seconds[OURS], "CatBoost's": seconds[RIVAL]}


def audit(table, auditor, names):
    table = pd.concat([table, results(auditor, AUDITORS[auditor], names, SEEDS, [FLIPPED])])
    precision, seconds = (
        by_method(table, each, FLIPPED).loc[names] for each in ("average precision", "CPU seconds")
    )
    return {
        "Peer": auditor,
        "Tables": len(names),
        "Ours": precision[OURS].mean(),
        "Theirs": precision[auditor].mean(),
        "Difference": with_error(precision[OURS] - precision[auditor]),
        "Our seconds": seconds[OURS].mean(),
        "Their seconds": seconds[auditor].mean(),
    }


def small():
    table = pd.concat([results(*method, BY_SIZE, SEEDS) for method in METHODS.items()])
    write_table("real_tables_clean", summary(table, CLEAN), digits=1, timed=True)
    write_table("real_tables_flips", summary(table, FLIPPED), digits=1)
    groups = {f"{name}†" if name in HELD_ASIDE else name: [name] for name in BY_SIZE}
    groups |= {"**held aside (†)**": HELD_ASIDE, "**all**": BY_SIZE}
    rows = [{"Table": label} | leads(table, names) for label, names in groups.items()]
    write_table("real_tables_sets", rows, digits=1)
    rows = [audit(table, *each) for each in zip(AUDITORS, (NARROW, BY_SIZE), strict=True)]
    write_table("real_tables_audit", rows, digits=1)


def large_fit(method, name, noise):
    warnings.simplefilter("ignore", UserWarning)
    return METHODS[method](make_task(name, noise, 0, LARGE_TRAIN)) | {"Peak GB": peak_gb()}


def large():
    keys = list(product(LARGE_METHODS, LARGE, (CLEAN, FLIPPED)))
    done = remembered("real_tables_large", lambda *key: in_new_process(large_fit, *key), keys)
    table = pd.DataFrame(done).T.rename_axis(["Method", "Table", "Labels"])
    means = table.groupby(["Labels", "Method"], sort=False).mean()
    columns, formats = [*MEASURES, "CPU seconds", "Peak GB"], {"log loss": ".3f"}
    rows = means.loc[[CLEAN, FLIPPED], columns].reset_index()
    write_table("real_tables_large", rows, digits=1, formats=formats, timed=True)
    cells = table["accuracy"].map("{:.1f}".format) + table["CPU seconds"].map(" ({:.0f})".format)
    write_table("real_tables_large_sets", cells.unstack("Method", sort=False).reset_index())


def one_row():
    rows = []
    for name in ("magic", "adult", "spambase"):
        task = make_task(name, CLEAN, 0)
        ours, theirs = (each.fit(task.X, task.y) for each in (TableModel(), catboost(task)))
        frame, record = task.X_test[:1], task.X_test.to_dict("records")[0]
        jobs = {
            "Ours, frame": partial(ours.predict, frame),
            "Ours, dict": partial(ours.predict, record),
            "CatBoost, frame": partial(theirs.predict, frame),
        }
        times = {method: 1000 * seconds for method, seconds in race(jobs, 300)[0].items()}
        rows.append({"Table": name, "Columns": frame.shape[1]} | times)
    write_table("real_tables_one_row", rows, timed=True)


def planted_accuracy(n_junk, learn_metric, seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(5000, 50)), rng.normal(0, 0.7, 5000)
    X, y = X[:, : 5 + n_junk], 2 * X[:, 0] * X[:, 1] + X[:, 2:5] @ [1.5, 1, -1] + noise > 0
    model = RobustSVCCV(learn_metric=learn_metric).fit(X[:1000], y[:1000])
    return 100 * model.score(X[1000:], y[1000:])


def junk():
    keys = [
        (n_junk, mode, seed) for n_junk in (0, 45) for mode in ("auto", False) for seed in (0, 1)
    ]
    done = pd.Series(remembered("real_tables_junk", planted_accuracy, keys))
    means = done.groupby(level=[0, 1], sort=False).mean()
    rows = [{"Junk columns": k, OURS: means[k, "auto"], PLAIN: means[k, False]} for k in (0, 45)]
    write_table("real_tables_junk", rows, digits=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    run_parts(small, large, one_row, junk)
