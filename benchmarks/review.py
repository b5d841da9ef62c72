"""A simulated review of real crowd labels, in rounds, with the true labels as verdicts.

    python -m benchmarks.review [SET ...]

Each round reviews the worst rows that are left, and fits again. Accuracy is on true test labels.
"""

import argparse
import warnings
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks.common import DATA, FIGURES, remembered, write_table
from robustkernel import RobustSVCCV, TableModel

SETS, SEEDS = ("music_genre", "agnews"), range(2)
TEXT_ROWS, TEXT_TEST_ROWS = 1000, 3000
SHARES = (0, 0.1, 0.2, 0.3, 0.5)
OURS, THEIR_RANKING = "robustkernel", "cleanlab's ranking, our model"
THEIRS = "cleanlab's ranking, logistic"


def load(name, seed):
    """Return X, the given and the true labels, and the test rows with theirs."""
    folder = DATA / "text" if name == "agnews" else DATA
    train, truth, test = (
        pd.read_csv(next(folder.glob(f"{name}_{part}.csv*")))
        for part in ("train", "train_truth", "test")
    )
    rows = np.random.default_rng(seed).permutation(len(train))[:TEXT_ROWS]
    test = test.sample(min(len(test), TEXT_TEST_ROWS), random_state=0)
    columns = ["text"] if name == "agnews" else list(train.filter(like="feature"))
    given, true = (each["label"].to_numpy(object)[rows] for each in (train, truth))
    X = train[columns].iloc[rows].reset_index(drop=True)
    return X, given, true, test[columns], test["label"].to_numpy(object)


def fit_ours(name, seed, reviewed):
    """Return the test accuracy, and the rows that are left, worst first."""
    X, given, true, X_test, y_test = load(name, seed)
    sheet = pd.DataFrame({"row": reviewed, "verdict": true[reviewed]})
    model = TableModel(classifier=RobustSVCCV(learn_metric=False))
    model.fit(X, given, corrections=sheet if len(sheet) else None)
    return model.score(X_test, y_test), model.audit(top=len(X) // 5)["row"].tolist()


@cache
def tuned_logistic(name, seed):
    """Choose the terms and C by the out-of-fold log loss of the given labels."""
    X, given, _, X_test, _ = load(name, seed)
    encoders, Cs = [StandardScaler()], (0.003, 0.01, 0.03, 0.1, 0.3)
    if name == "agnews":
        terms = [{}, {"analyzer": "char_wb", "ngram_range": (3, 5)}]
        encoders = [TfidfVectorizer(min_df=2, sublinear_tf=True, **each) for each in terms]
        X, X_test, Cs = X["text"], X_test["text"], (3, 10, 30)
    encoded = [(each.fit_transform(X), each.transform(X_test)) for each in encoders]
    trials = product(encoded, [LogisticRegression(C=C, max_iter=1000) for C in Cs])
    return min(trials, key=lambda each: log_loss(given, held_out(each[1], each[0][0], given)))


def held_out(model, X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(model, X, y, cv=folds, method="predict_proba")


def fit_theirs(name, seed, reviewed):
    _, y, true, _, y_test = load(name, seed)
    (X, X_test), model = tuned_logistic(name, seed)
    y[reviewed] = true[reviewed]
    quality = get_label_quality_scores(np.unique(y, return_inverse=True)[1], held_out(model, X, y))
    ranked = [row for row in np.argsort(quality, kind="stable").tolist() if row not in reviewed]
    return model.fit(X, y).score(X_test, y_test), ranked


def review(fit, name, seed, count):
    """Yield the rows reviewed so far and the accuracy, before the first round and after each."""
    reviewed, ranked = [], []
    for share in SHARES:
        reviewed = reviewed + ranked[: round(share * count) - len(reviewed)]
        accuracy, ranked = fit(name, seed, reviewed)
        yield reviewed, accuracy


def measure(name, seed):
    _, given, true, _, _ = load(name, seed)
    wrong = given != true
    runs = {
        method: list(review(fit, name, seed, len(given)))
        for method, fit in ((OURS, fit_ours), (THEIRS, fit_theirs))
    }
    later = [(rows, fit_ours(name, seed, rows)[0]) for rows, _ in runs[THEIRS][1:]]
    runs[THEIR_RANKING] = [runs[OURS][0], *later]
    ceiling = fit_ours(name, seed, list(range(len(given))))[0]
    return [
        {
            "method": method,
            "rows": len(rows),
            "accuracy": 100 * accuracy,
            "found": 100 * wrong[rows].sum() / wrong.sum(),
            "ceiling": 100 * ceiling,
            "wrong": 100 * wrong.mean(),
        }
        for method, rounds in runs.items()
        for rows, accuracy in rounds
    ]


def rows_to_reach(curve, target):
    """Interpolate between the rounds on either side of the first that reaches `target`."""
    if not (reached := np.flatnonzero(curve >= target)).size:
        return f"over {curve.index[-1]}"
    around = curve.iloc[max(reached[0] - 1, 0) : reached[0] + 1]
    return f"{np.interp(target, around, around.index):.0f}"


def summarise(name, runs):
    means = runs.groupby(["method", "rows"]).mean()
    target = (means["accuracy"][OURS, 0] + runs["ceiling"].mean()) / 2
    for method in (OURS, THEIR_RANKING, THEIRS):
        curve = means["accuracy"][method]
        yield {
            "Set": f"{name}, {runs['wrong'].mean():.0f}% wrong",
            "Method": method,
            **{f"{share:.0%}": value for share, value in zip(SHARES, curve, strict=True)},
            "Target": target,
            "Rows to reach it": rows_to_reach(curve, target),
            "Found, %": means["found"][method].iloc[-1],
        }


def draw(table):
    figure = Figure(figsize=(8, 0.6 + 2.8 * table["set"].nunique()), layout="constrained")
    axes = figure.subplots(table["set"].nunique(), 2, squeeze=False)
    for (left, right), (name, runs) in zip(axes, table.groupby("set", sort=False), strict=True):
        means = runs.drop(columns="set").groupby(["method", "rows"]).mean()
        for method in (OURS, THEIR_RANKING, THEIRS):
            left.plot(means["accuracy"][method], "o-", label=method)
            if method != THEIRS:
                right.plot(means["found"][method], "o-")
        left.axhline(runs["ceiling"].mean(), linestyle=":", color="grey", label="all reviewed")
        left.set(title=name, xlabel="rows reviewed", ylabel="test accuracy, %")
        right.set(xlabel="rows reviewed", ylabel="wrong labels found, %")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(FIGURES / "review.png", dpi=90)


def main():
    warnings.simplefilter("ignore", UserWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    keys = list(product(parser.parse_args().sets, SEEDS))
    results = remembered("review", measure, keys)
    table = pd.DataFrame(
        {"set": name, "seed": seed} | row for (name, seed), rows in results.items() for row in rows
    )
    sets = table.groupby("set", sort=False)
    rows = [row for name, runs in sets for row in summarise(name, runs.drop(columns="set"))]
    write_table("review", rows, digits=1)
    draw(table)


if __name__ == "__main__":
    main()
