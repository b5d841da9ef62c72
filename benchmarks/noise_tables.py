"""Audits of imbalanced and multiclass tables, beside the plain probability of the given label.

Results are cached in benchmarks/results/tables_*.jsonl. Delete a file to measure it again.
"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.common import paired, print_table, write_table
from benchmarks.noise import by_method, under
from benchmarks.noise_tasks import TABLES, results
from robustkernel import RobustSVCCV

NOISES, SEEDS = ["uniform 20%", "majority 30%"], range(3)
OURS, RIVALS = "RobustSVCCV", ["plain", "full", "cleanlab"]


def of_given(probabilities, task):
    return probabilities[np.arange(len(task.y)), task.y]


def plain_softmax(scores, y):
    """Return the probabilities under the one slope and the offsets that fit the given labels."""
    scores = scores * [-1, 1] if scores.shape[1] == 1 else scores

    def logs(x):
        return log_softmax(x[0] * scores + x[1:], axis=1)

    best = minimize(lambda x: -logs(x)[np.arange(len(y)), y].mean(), np.zeros(1 + scores.shape[1]))
    return np.exp(logs(best.x))


def run_ours(task):
    model = RobustSVCCV().fit(task.X, task.y)
    scores, predicted = model.oof_decision_.reshape(len(task.y), -1), model.predict(task.X_test)
    full = LogisticRegression().fit(scale(scores), task.y).predict_proba(scale(scores))
    return {
        OURS: task.grade(predicted, model.label_quality_, model.suspects_),
        "plain": task.grade(predicted, of_given(plain_softmax(scores, task.y), task), []),
        "full": task.grade(predicted, of_given(full, task), []),
    }


def run_cleanlab(task):
    model = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    held_out = cross_val_predict(model, task.X, task.y, method="predict_proba")
    suspects = np.flatnonzero(find_label_issues(task.y, held_out, n_jobs=1))
    predicted = model.fit(task.X, task.y).predict(task.X_test)
    return {"cleanlab": task.grade(predicted, of_given(held_out, task), suspects)}


def compare(wide):
    leads = {f"Lead over {rival}": paired(wide[OURS] - wide[rival]) for rival in RIVALS}
    return {OURS: wide[OURS].mean()} | leads


def by_set(wide):
    rows = [{"Set": name} | compare(wide.loc[[name]]) for name in TABLES]
    return [*rows, {"Set": "mean"} | compare(wide)]


def main():
    warnings.simplefilter("ignore", UserWarning)
    runs = {"tables_ours": run_ours, "tables_cleanlab": run_cleanlab}
    table = pd.concat([results(*run, TABLES, SEEDS, NOISES) for run in runs.items()])
    precision = by_method(table, "average precision")
    write_table("noise_tables_uniform", by_set(under(precision, "uniform 20%")))
    write_table("noise_tables_majority", by_set(under(precision, "majority 30%")))
    for measure in ("accuracy", "F1"):
        wide = by_method(table, measure).drop(columns=["plain", "full"])
        print_table([{measure: noise} | dict(under(wide, noise).mean()) for noise in NOISES])


if __name__ == "__main__":
    main()
