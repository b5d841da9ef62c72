"""Real label noise in text, beside tuned logistic regression on TF-IDF, with and without cleanlab.

    python -m benchmarks.text [--rows N] [SET ...]

Accuracy is on true test labels. Average precision is that of ranking the wrong training labels.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.common import DATA, write_table
from robustkernel import TableModel

SETS = ("agnews", "hausa_news", "yoruba_news", "movie_reviews")
CS = (0.3, 1, 3, 10, 30)
WORDS = [{}, {"ngram_range": (1, 2)}]
PARTS = [{"analyzer": "char_wb", "ngram_range": (3, 5)}]


def load(name, rows):
    """Return training rows, with a given and a true label, and test rows with a true one."""
    train = pd.read_csv(DATA / f"text/{name}_train.csv.gz")
    train["truth"] = pd.read_csv(DATA / f"text/{name}_train_truth.csv.gz")["label"]
    train = train.sample(frac=1, random_state=0)
    if (path := DATA / f"text/{name}_test.csv.gz").exists():
        return train[:rows], pd.read_csv(path).rename(columns={"label": "truth"})
    cut = 2 * len(train) // 3
    return train[: min(rows, cut)], train[cut:]


def ours(train, test):
    model = TableModel().fit(train[["text"]], train["label"])
    return {"robustkernel": (model.predict(test), model.estimator_.label_quality_)}


def peers(train, test):
    """Choose the terms and C by out-of-fold log loss, whose probabilities cleanlab then uses."""
    classes, y = np.unique(train["label"], return_inverse=True)
    folds, trials = StratifiedKFold(5, shuffle=True, random_state=0), []
    # The peer may choose the terms that we use. On long texts, those are words.
    for terms in WORDS + PARTS * bool(train["text"].str.len().mean() <= 500):
        tfidf = TfidfVectorizer(min_df=2, sublinear_tf=True, **terms)
        X = tfidf.fit_transform(train["text"])
        for C in CS:
            model = LogisticRegression(C=C, max_iter=1000)
            held_out = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
            trials.append((log_loss(y, held_out), model, tfidf, X, held_out))
    _, model, tfidf, X, held_out = min(trials, key=lambda trial: trial[0])
    X_test, quality = tfidf.transform(test["text"]), get_label_quality_scores(y, held_out)
    plain = classes[model.fit(X, y).predict(X_test)]
    kept = ~find_label_issues(y, held_out, n_jobs=1)
    # As in CleanLearning, each class is weighted back up to its size before pruning.
    weights = (np.bincount(y) / np.bincount(y[kept], minlength=len(classes)).clip(1))[y[kept]]
    cleaned = classes[model.fit(X[kept], y[kept], weights).predict(X_test)]
    return {"logistic": (plain, quality), "cleanlab": (cleaned, quality)}


def run(name, rows):
    train, test = load(name, rows)
    wrong = train["label"] != train["truth"]
    for method in (ours, peers):
        start = time.process_time()
        results = method(train, test)
        seconds = time.process_time() - start
        for label, (predictions, quality) in results.items():
            yield {
                "Set": name,
                "Rows": len(train),
                "Wrong, %": 100 * wrong.mean(),
                "Method": label,
                "Accuracy": 100 * np.mean(predictions == test["truth"]),
                "Average precision": 100 * average_precision_score(wrong, -quality),
                "CPU seconds": seconds,
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--rows", type=int, default=2000, help="the most training rows")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    table = [row for name in arguments.sets for row in run(name, arguments.rows)]
    complete = arguments == parser.parse_args([])
    write_table("text", table, digits=1, timed=True, complete=complete)
