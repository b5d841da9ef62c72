"""The count of wrong labels, the list and the sets: `python -m benchmarks.wrong_labels`.

Each task is fitted twice: as it is, and with true verdicts on its twenty most doubted labels.
"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.common import DATA, load, remembered, write_table
from benchmarks.noise_tasks import BY_SIZE, NOISES, corrupt, split
from robustkernel import RobustSVCCV, audit_labels

N_CHECKED, CONFIDENCE, N_GRADES = 20, 0.9, 6
ORDERED = ["california_housing", "power_plant", "abalone"]
LARGE = ["california_housing", "bank_marketing", "electricity", "magic"]
TEXTS = ["agnews", "hausa_news", "yoruba_news", "movie_reviews"]
SMALL, GRADES, MANY, REAL = "up to 600 rows", "ordered classes", "10,000 rows", "text"
TASKS = [
    *((SMALL, name, noise, seed) for name in BY_SIZE for noise in NOISES for seed in range(2)),
    *((GRADES, name, noise, 0) for name in ORDERED for noise in NOISES[:2]),
    *((MANY, name, noise, 0) for name in LARGE for noise in NOISES[:2]),
    *((REAL, name, "real", 0) for name in TEXTS),
]


def table_task(group, name, noise, seed):
    """Return training rows with their given and true labels, and test rows with theirs."""
    if group == SMALL:
        X, X_test, y, y_test = split(name, seed)
        return X, corrupt(X, y, noise, seed), y, X_test, y_test
    if name in ORDERED:
        X = pd.read_csv(DATA / f"amounts/{name}.csv.gz")
        y = pd.qcut(X.pop(X.columns[-1]), N_GRADES, labels=False, duplicates="drop")
    else:
        X, y = load(name)
    X = pd.get_dummies(X).astype(float)
    order, size = np.random.default_rng(seed).permutation(len(X)), 10_000 if group == MANY else 2000
    X, y = scale(X.fillna(X.mean()))[order], np.unique(y, return_inverse=True)[1][order]
    test = slice(size, size + 3000)
    return X[:size], corrupt(X[:size], y[:size], noise, seed), y[:size], X[test], y[test]


def text_task(name):
    train, truth = (pd.read_csv(DATA / f"text/{name}_train{s}.csv.gz") for s in ("", "_truth"))
    rows = np.random.default_rng(0).permutation(len(train))[:2000]
    X = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(train["text"].fillna("")[rows])
    labels = np.array([each["label"][rows] for each in (train, truth)], dtype=str)
    given, true = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    size = 3 * len(rows) // 4
    return X[:size], given[:size], true[:size], X[size:], true[size:]


def measure(group, name, noise, seed):
    X, given, true, X_test, y_test = (
        text_task(name) if group == REAL else table_task(group, name, noise, seed)
    )
    wrong, rows = given != true, np.arange(len(given))

    def listing(suspects, among=rows):
        listed = np.isin(among, suspects)
        f1 = f1_score(wrong[among], listed) if wrong[among].any() else np.nan
        return {"listed": 100 * listed.mean(), "F1": 100 * f1}

    def judged(model, among=rows):
        (low, high), sets = model.wrong_share_interval_, model.predict_set(X_test, CONFIDENCE)
        slack = 0.5 / len(rows)
        return listing(model.suspects_, among) | {
            "true": 100 * wrong.mean(),
            "estimate": 100 * model.wrong_share_,
            "covers": 100.0 * (low - slack <= wrong.mean() <= high + slack),
            "width": 100 * (high - low),
            "sets cover": 100 * np.mean((sets & (y_test[:, None] == model.classes_)).any(axis=1)),
            "set size": sets.sum(axis=1).mean(),
        }

    model = RobustSVCCV(kernel="rbf" if group == REAL else "auto").fit(X, given)
    results, checked = {"ours": judged(model)}, model.label_quality_.argsort()[:N_CHECKED]
    verdicts = np.where(np.isin(rows, checked) & np.isin(true, given), true, None)
    results["verdicts"] = judged(model.fit(X, given, verdicts=verdicts), np.delete(rows, checked))

    Cs = (1, 10) if group == REAL else (0.01, 0.1, 1)
    peers = (LogisticRegression(C=C, max_iter=300) for C in Cs)
    held_out = [cross_val_predict(peer, X, given, method="predict_proba") for peer in peers]
    proba, codes = min(held_out, key=lambda p: log_loss(given, p)), np.unique(given).searchsorted
    results["audit_labels"] = listing(audit_labels(given, proba).suspects)
    ours = model.set_params(flip_rates=0).fit(X, given)._held_out_proba().reindex(rows)
    for peer, each in (("cleanlab", proba), ("cleanlab on ours", ours.fillna(ours.mean()))):
        found = find_label_issues(codes(given), np.asarray(each), n_jobs=1)
        results[peer] = listing(np.flatnonzero(found))
    return results


def main():
    done = remembered("wrong_labels", measure, TASKS)
    table = pd.DataFrame(
        {"Tables": group, "Noise": noise, "method": method} | grades
        for (group, _, noise, _), methods in done.items()
        for method, grades in methods.items()
    )
    means = table.groupby(["Tables", "Noise", "method"], sort=False).mean().unstack(sort=False)

    def columns(**wanted):
        return pd.DataFrame({title: means[key] for title, key in wanted.items()}).reset_index()

    count = {"Wrong": ("true", "ours"), "Estimate": ("estimate", "ours")}
    count |= {"Covers": ("covers", "ours"), "Width": ("width", "ours")}
    count |= {
        f"{m.capitalize()}, verdicts": (m, "verdicts") for m in ("estimate", "covers", "width")
    }
    write_table("wrong_labels_count", columns(**count), digits=1)
    methods = {
        "Ours": "ours",
        "Ours, verdicts": "verdicts",
        "cleanlab, our model": "cleanlab on ours",
        "`audit_labels`, logistic": "audit_labels",
        "cleanlab, logistic": "cleanlab",
    }
    shown = means["F1"].where(means["F1"].notna(), means["listed"])
    lists = pd.DataFrame({title: shown[method] for title, method in methods.items()})
    write_table("wrong_labels_list", lists.reset_index(), digits=1)
    sets = {"Cover": ("sets cover", "ours"), "Size": ("set size", "ours")}
    sets |= {
        "Cover, verdicts": ("sets cover", "verdicts"),
        "Size, verdicts": ("set size", "verdicts"),
    }
    formats = {"Size": ".2f", "Size, verdicts": ".2f"}
    write_table("wrong_labels_sets", columns(**sets), digits=1, formats=formats)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
