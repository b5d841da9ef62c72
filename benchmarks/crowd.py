"""Several annotators: the consensus and their ranking, beside majority vote, Dawid-Skene, CROWDLAB.

python -m benchmarks.crowd [real] [simulated]
"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
from crowdkit.aggregation import DawidSkene
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.common import DATA, load, remembered, run_parts, write_table
from robustkernel import CrowdClassifier, RobustSVCCV, TableModel

CS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)
RANKED_VOTES = 10
ROWS, SEEDS = 400, range(5)
DRAWS = {"digits": range(2), "pima": range(4)}
# Annotators, and votes per row.
CROWDS = {
    "one vote": (10, 1),
    "guessers": (12, 3),
    "own confusions": (10, 3),
    "many annotators": (100, 2),
    "hard rows": (10, 3),
}


def compare(X, votes, truth, seed=0):
    """Score each method. `votes` holds the classes' numbers, and NaN for no vote."""
    np.random.seed(seed)  # noqa: NPY002 (cleanlab breaks ties with it)
    cast = votes.notna()
    actual = votes.eq(truth, axis=0).sum() / cast.sum()
    ranked = cast.sum() >= RANKED_VOTES

    def scores(consensus, quality):
        pairs = np.column_stack([quality, actual])[ranked]
        resampled = np.random.default_rng(0).choice(pairs, (100, len(pairs)))
        return {
            "consensus": 100 * np.mean(np.asarray(consensus) == truth),
            "rank": spearmanr(pairs).statistic,
            "linear": np.corrcoef(pairs.T)[0, 1],
            "rank_error": np.nanstd([spearmanr(each).statistic for each in resampled]),
        }

    model = CrowdClassifier(TableModel(classifier=RobustSVCCV(random_state=seed))).fit(X, votes)
    low, high = model.annotator_accuracy_interval_.T
    ours = scores(model.consensus_, model.annotator_accuracy_) | {
        "covered": 100 * float(((low <= actual) & (actual <= high))[ranked].mean()),
        "width": 100 * float((high - low)[ranked].mean()),
        "excess": 100 * float((model.annotator_accuracy_ - actual)[ranked].mean()),
        "stated": 100 * model.consensus_proba_.max(axis=1).mean(),
    }
    results = {
        "Majority": scores(*majority(votes, seed)),
        "Dawid-Skene": scores(*dawid_skene(votes)),
    }
    if cast.sum(axis=1).max() > 1:  # or CROWDLAB refuses
        results["CROWDLAB"] = scores(*crowdlab(votes, logistic_probabilities(X, votes, seed)))
        results["CROWDLAB, our classifier"] = scores(*crowdlab(votes, our_probabilities(model)))
    return results | {"Ours": ours}


def majority(votes, seed):
    counts = np.column_stack([votes.eq(c).sum(axis=1) for c in range(int(votes.max(None)) + 1)])
    labels = (counts + np.random.default_rng(seed).random(counts.shape) / 2).argmax(axis=1)
    return labels, votes.eq(labels, axis=0).sum() / votes.count()


def dawid_skene(votes):
    long = votes.stack().dropna().astype(int).rename_axis(["task", "worker"])
    long = long.reset_index(name="label")
    model = DawidSkene().fit(long)
    beliefs = model.probas_.sort_index().sort_index(axis=1).to_numpy()
    right = pd.Series(beliefs[long["task"], long["label"]]).groupby(long["worker"]).mean()
    return model.labels_.sort_index(), right[votes.columns]


def crowdlab(votes, probabilities):
    found = get_label_quality_multiannotator(votes, probabilities, verbose=False)
    quality = found["annotator_stats"]["annotator_quality"]
    return found["label_quality"]["consensus_label"], quality[votes.columns]


def logistic_probabilities(X, votes, seed):
    """Out-of-fold probabilities of cleanlab's majority vote, at the C of least log loss."""
    y = get_majority_vote_label(votes, verbose=False)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    if "text" in X:
        X = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(X["text"])
    else:
        X = scale(X)
    models = (LogisticRegression(C=C, max_iter=1000) for C in CS)
    trials = [cross_val_predict(m, X, y, cv=folds, method="predict_proba") for m in models]
    return min(trials, key=lambda held_out: log_loss(y, held_out))


def our_probabilities(model):
    return model.estimator_.estimator_._held_out_proba().to_numpy()


def real_crowd(name, seed):
    if name == "music_genre":
        table = pd.read_csv(DATA / "music_genre_train_votes.csv.gz")
        X = load("music_genre_train")[0]
    else:
        table = pd.read_csv(DATA / "text/agnews_votes.csv.gz")
        X = table[["text"]]
    classes, truth = np.unique(table["label"], return_inverse=True)
    numbers = dict(zip(classes, range(len(classes)), strict=True))
    votes = table.filter(like="ann_").apply(lambda column: column.map(numbers)).astype(float)
    return compare(X, votes, truth, seed)


def simulated_crowd(table, crowd, seed):
    X, y = load_digits(return_X_y=True, as_frame=True) if table == "digits" else load(table)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(X))[:ROWS]
    truth = np.unique(y, return_inverse=True)[1][rows]
    return compare(X.iloc[rows].reset_index(drop=True), draw_votes(truth, crowd, rng), truth)


def draw_votes(truth, crowd, rng):
    (size, per_row), k = CROWDS[crowd], truth.max() + 1
    eye = np.eye(k)
    accuracies = rng.uniform(0.55, 0.95, (size, 1, 1))
    confusions = accuracies * eye + (1 - accuracies) * (1 - eye) / (k - 1)
    if crowd == "guessers":
        confusions[:3], confusions[3] = 1 / k, eye[0]
    if crowd == "own confusions":
        for confusion in confusions:
            mistaken, taken_for = rng.choice(k, 2, replace=False)
            confusion[mistaken] = 0.4 * confusion[mistaken] + 0.6 * eye[taken_for]
    votes = np.full((len(truth), size), np.nan)
    for row, true in enumerate(truth):
        lure = (true + rng.integers(1, k)) % k if crowd == "hard rows" and row % 5 == 0 else true
        for annotator in rng.choice(size, per_row, replace=False):
            seen = lure if rng.random() < 0.6 else true
            votes[row, annotator] = rng.choice(k, p=confusions[annotator, seen])
    return pd.DataFrame(votes).dropna(axis=1, how="all").add_prefix("ann_")


def by_method(results, measure):
    table = {key: {name: each[name][measure] for name in each} for key, each in results.items()}
    return pd.DataFrame(table).T[list(max(table.values(), key=len))]


def trust(results):
    titles = {
        "consensus": "Consensus right, %",
        "stated": "Its mean probability, %",
        "excess": "Accuracy overstated by",
        "covered": "Intervals that cover, %",
        "width": "Their width",
    }
    table = pd.DataFrame({key: each["Ours"] for key, each in results.items()}).T
    return table[list(titles)].rename(columns=titles)


def real():
    keys = [(name, seed) for name in ("music_genre", "agnews") for seed in SEEDS]
    results = remembered("crowd_real", real_crowd, keys)

    def spread(name, measure, digits):
        runs = by_method(results, measure).loc[name]
        ends = runs.agg(["mean", "min", "max"]).map(f"{{:.{digits}f}}".format)
        return ends.apply(lambda each: "{} ({} to {})".format(*each))

    table = {
        "music_genre, consensus": spread("music_genre", "consensus", 1),
        "music_genre, ranking": spread("music_genre", "rank", 3),
        "Its standard error": by_method(results, "rank_error").loc["music_genre"].mean(),
        "Pearson's": by_method(results, "linear").loc["music_genre"].mean(),
        "agnews, consensus": spread("agnews", "consensus", 1),
    }
    write_table("crowd_real", pd.DataFrame(table).reset_index(names="Method"))
    means = trust(results).groupby(level=0, sort=False).mean()
    write_table("crowd_real_trust", means.reset_index(names="Set"), digits=1)


def simulated():
    keys = [(table, crowd, seed) for table in DRAWS for crowd in CROWDS for seed in DRAWS[table]]
    results = remembered("crowd_simulated", simulated_crowd, keys)

    def means(table, levels):
        table = table.rename_axis(["Table", "Crowd", "Seed"])
        return table.groupby(levels, sort=False).mean().reset_index()

    consensus = means(by_method(results, "consensus"), ["Table", "Crowd"])
    write_table("crowd_simulated", consensus, digits=1)
    write_table("crowd_simulated_ranks", means(by_method(results, "rank"), ["Crowd"]))
    write_table("crowd_simulated_trust", means(trust(results), ["Crowd"]), digits=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(real, simulated)
