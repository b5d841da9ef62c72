"""`TableRegressor` on real tables, beside CatBoost, a tuned SVR and cleanlab.

python -m benchmarks.amounts [planted] [real] [cost]

Results are kept in benchmarks/results/amounts_*.jsonl; delete a file to measure it again.
"""

import contextlib
import io
import time
import warnings
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from cleanlab.regression.learn import CleanLearning
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.svm import SVR

from benchmarks.common import DATA, cost_of_fit, in_new_process, remembered, run_parts, write_table
from robustkernel import RobustSVRCV, TableRegressor
from robustkernel.datasets import swap_amounts

SETS = [
    *("gasoline_nir", "soil_nir", "energy_heating", "esol", "insurance", "airfoil", "abalone"),
    *("wine_white", "cpu_act", "kin8nm", "power_plant", "california_housing"),
]
WIDE = SETS[:2]  # five more fits of CatBoost on each would take an hour
# With the distance from the trusted value at which a target counts as wrong.
REAL = {"aqsoldb": 1, "air_quality_co": 1, "politeness_wiki": 8}
CLEAN, SWAPPED, SLIPPED = NOISES = "clean", "a tenth swapped", "a tenth times 10"
TRAIN, TEST, OURS = 2000, 4000, "ours"


class Task(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    wrong: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def numbers(self):
        """Return the training and test rows as the peers take them."""
        both = pd.concat([self.X, self.X_test])
        if both.shape[1] == 1:
            words = TfidfVectorizer(sublinear_tf=True, max_features=500).fit(self.X.iloc[:, 0])
            return np.split(words.transform(both.iloc[:, 0]).toarray(), [len(self.X)])
        X, X_test = np.split(pd.get_dummies(both).to_numpy(float), [len(self.X)])
        return map(StandardScaler().fit(X).transform, (X, X_test))

    def grade(self, predicted=None, doubt=None):
        grades = {} if predicted is None else {"R2": r2_score(self.y_test, predicted)}
        if doubt is not None and self.wrong.any():
            grades["precision"] = average_precision_score(self.wrong, doubt)
        return {name: 100 * float(value) for name, value in grades.items()}


@cache
def make_task(name, noise):
    X = pd.read_csv(DATA / f"amounts/{name}.csv.gz").sample(frac=1, random_state=0)
    X = X.drop(columns="smiles", errors="ignore")
    y = X.pop("target").to_numpy(float)
    true = X.pop("truth").to_numpy() if name in REAL else y
    train, test, _ = np.split(np.arange(len(y)), min(TRAIN, 2 * len(y) // 3) + np.array([0, TEST]))
    given, chosen = swap_amounts(y[train], 0.1 * (noise in NOISES[1:]))
    if noise == SLIPPED:
        given = y[train] * np.where(np.isin(train, chosen), 10, 1)
    wrong = np.abs(given - true[train]) > REAL.get(name, 0)
    return Task(X.iloc[train], given, wrong, X.iloc[test], true[test])


def ours(task):
    model = TableRegressor().fit(task.X, task.y)
    low, high = model.predict_interval(task.X_test).T
    shares = {
        "wrong": task.wrong.mean(),
        "estimate": model.wrong_share_,
        "listed": len(model.estimator_.suspects_) / len(task.y),
        "covered": np.mean((low <= task.y_test) & (task.y_test <= high)),
    }
    grades = task.grade(model.predict(task.X_test), -model.estimator_.label_quality_)
    return grades | {name: 100 * float(share) for name, share in shares.items()}


def catboost(loss="RMSE"):
    quiet = {"verbose": False, "allow_writing_files": False}
    return CatBoostRegressor(loss_function=loss, thread_count=1, **quiet)


def tuned_svr(n_columns):
    grid = {"C": [0.3, 3, 30], "gamma": np.array([0.03, 0.2, 1]) / n_columns}
    search = GridSearchCV(SVR(), grid, scoring="neg_mean_absolute_error", cv=3)
    return TransformedTargetRegressor(search, transformer=RobustScaler())


def alone(make):
    def run(task):
        X, X_test = task.numbers()
        return task.grade(make(X.shape[1]).fit(X, task.y).predict(X_test))

    return run


def residuals(task):
    held_out = cross_val_predict(catboost(), next(iter(task.numbers())), task.y, cv=KFold(5))
    return task.grade(doubt=np.abs(task.y - held_out))


def cleanlab(task):
    X, X_test = task.numbers()
    model = CleanLearning(HistGradientBoostingRegressor(max_iter=50), seed=0)
    with contextlib.redirect_stdout(io.StringIO()):
        issues = model.fit(X, task.y).get_label_issues()
    listed = {"listed": 100 * float(issues["is_label_issue"].mean())}
    return task.grade(model.predict(X_test), -issues["label_quality"]) | listed


METHODS = {
    OURS: ours,
    "CatBoost, RMSE": alone(lambda _: catboost()),
    "CatBoost, MAE": alone(lambda _: catboost("MAE")),
    "tuned SVR": alone(tuned_svr),
}
AUDITORS = {"CatBoost's residuals": residuals, "cleanlab": cleanlab}


def results(methods, names, noises):
    """Return a row of grades for each method, set and noise."""
    rows = {}
    for method, run in methods.items():

        def measure(*key, run=run):
            task, start = make_task(*key), time.process_time()
            return run(task) | {"seconds": time.process_time() - start}

        cache = "amounts_" + "".join(filter(str.isalpha, method))
        for key, grades in remembered(cache, measure, list(product(names, noises))).items():
            rows[method, *key] = grades
    return pd.DataFrame(rows).T.rename_axis(["Method", "Table", "Targets"])


def planted():
    table = results(METHODS, SETS, NOISES)
    scores = table["R2"].unstack(sort=False)
    means = scores.groupby("Method", sort=False).mean()
    means["CPU seconds"] = table["seconds"].groupby("Method").median()
    write_table("amounts_means", means.reset_index(), digits=1, timed=True)
    best = scores.drop(OURS).groupby("Table").max()
    cells = scores.loc[OURS].map("{:.1f}".format) + best.map(" ({:.1f})".format)
    write_table("amounts_sets", cells.loc[SETS].reset_index())

    narrow = [name for name in SETS if name not in WIDE]
    table = pd.concat([results(METHODS, narrow, NOISES), results(AUDITORS, narrow, NOISES[1:])])
    means = table.groupby(["Method", "Targets"], sort=False).mean()
    own = means.loc[OURS, ["wrong", "estimate", "listed", "covered"]].rename(columns=str.capitalize)
    found = {f"Precision, {name}": means["precision"][name] for name in (OURS, *AUDITORS)}
    write_table("amounts_audit", own.assign(**found).reset_index(), digits=1)


def real():
    table = results(METHODS | AUDITORS, list(REAL), ["real"]).droplevel("Targets")
    for measure in ("R2", "precision"):
        table[measure] = table[measure].map("{:.1f}".format, na_action="ignore").fillna("-")
    cells = (table["R2"] + " / " + table["precision"]).unstack(sort=False)
    write_table("amounts_real", cells.reset_index())


def cost_at(method, n_rows):
    X, y = make_friedman1(n_rows + TEST, 20, noise=1, random_state=0)
    X, model = StandardScaler().fit_transform(X), RobustSVRCV() if method == OURS else catboost()
    if method != OURS:
        model.set_params(thread_count=-1)
    cost = cost_of_fit(model, X[TEST:], swap_amounts(y[TEST:], 0.1)[0])
    return cost | {"R²": 100 * r2_score(y[:TEST], model.predict(X[:TEST]))}


def cost():
    keys = list(product((OURS, "CatBoost"), (2000, 20_000, 1_000_000)))
    done = remembered("amounts_cost", lambda *key: in_new_process(cost_at, *key), keys)
    rows = [
        {"Rows": n, "Method": method} | done[method, n]
        for method, n in sorted(done, key=lambda k: k[1])
    ]
    write_table("amounts_cost", rows, digits=1, timed=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(planted, real, cost)
