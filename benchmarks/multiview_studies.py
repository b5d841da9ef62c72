"""`MKLClassifierCV` when views are absent or swapped, and on omics studies.

python -m benchmarks.multiview_studies [absent] [swaps] [omics]

Results are kept in benchmarks/results/multiview_PART.jsonl; delete one to measure again.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import DATA, paired, remembered, run_parts, write_table
from benchmarks.multiview import make_task
from robustkernel import MKLClassifierCV, TableModel, datasets

SETS, SEEDS = ("artificial", "breast_tcga_train", "msrc", "mfeat"), range(6)
STUDIES, REPEATS, FOLDS = ("ibd", "rosmap", "stabl_covid", "stabl_ssi", "tcga_acc"), range(3), 5
SWAPPED_PAIRS, SWAP_DRAWS = 3, 2


def split(name, seed):
    if name != "artificial":
        *parts, bank = make_task(name, "clean", seed)
        return *parts, bank["views"]
    data = datasets.make_multiview(1180, random_state=seed)
    views = {view: np.arange(data.X.shape[1])[own] for view, own in data.views.items()}
    return data.X[:180], data.y[:180], data.X[180:], data.y[180:], views


def blanked(X, views, absent):
    """`absent` is (rows, views)."""
    X = X.copy()
    for rows, columns in zip(absent.T, views.values(), strict=True):
        X[np.ix_(rows, columns)] = np.nan
    return X


def patchy(X, views, rng):
    """Take each view from a third of the rows, but leave every row one."""
    absent = rng.random((len(X), len(views))) < 1 / 3
    bare = np.flatnonzero(absent.all(axis=1))
    absent[bare, rng.integers(len(views), size=len(bare))] = False
    return blanked(X, views, absent)


def heaviest_view_absent(model, X, y, X_test, y_test, views):
    heaviest = max(views, key=model.view_weights_.get)
    rest = {view: columns for view, columns in views.items() if view != heaviest}
    refitted, lacking, filled = MKLClassifierCV(views=rest).fit(X, y), X_test.copy(), X_test.copy()
    lacking[:, views[heaviest]] = np.nan
    filled[:, views[heaviest]] = X[:, views[heaviest]].mean(axis=0)
    return {
        "absent": 100 * model.score(lacking, y_test),
        "refitted": 100 * refitted.score(X_test, y_test),
        "absent, filled": 100 * model.score(filled, y_test),
        "log loss": log_loss(y_test, model.predict_proba(lacking)),
        "refitted log loss": log_loss(y_test, refitted.predict_proba(X_test)),
    }


def incomplete_training(X, y, X_test, y_test, views, rng):
    X, tests = patchy(X, views, rng), {"complete": X_test, "incomplete": patchy(X_test, views, rng)}
    whole, fill = ~np.isnan(X).any(axis=1), SimpleImputer().fit(X).transform
    ours, dropped = (MKLClassifierCV(views=views).fit(X[at], y[at]) for at in (slice(None), whole))
    filled, results = MKLClassifierCV(views=views).fit(fill(X), y), {}
    for kind, rows in tests.items():
        results[kind] = 100 * ours.score(rows, y_test)
        results[f"{kind}, dropped"] = 100 * dropped.score(rows, y_test)
        results[f"{kind}, filled"] = 100 * filled.score(fill(rows), y_test)
    return results


def conditions(name, seed):
    X, y, X_test, y_test, views = task = split(name, seed)
    model, rng = MKLClassifierCV(views=views).fit(X, y), np.random.default_rng(seed)
    return heaviest_view_absent(model, *task) | incomplete_training(
        X, y, X_test, y_test, views, rng
    )


def absent():
    keys = [(name, seed) for seed, name in product(SEEDS, SETS)]
    done = remembered("multiview_absent", conditions, keys)
    runs = pd.DataFrame(done.values(), pd.MultiIndex.from_tuples(keys, names=["set", "seed"]))
    by_set = {name.removesuffix("_train"): runs.loc[[name]] for name in SETS}
    rows = [
        {
            "Set": name,
            "Accuracy": each["absent"].mean(),
            "Over a refit": paired(each["absent"] - each["refitted"], 1),
            "Over filling": paired(each["absent"] - each["absent, filled"], 1),
            "Log loss": f"{each['log loss'].mean():.3f}",
            "The refit's": f"{each['refitted log loss'].mean():.3f}",
        }
        for name, each in by_set.items()
    ]
    write_table("multiview_absent", rows, digits=1)
    rows = [
        {
            "Set": name,
            "Test rows": kind,
            "Accuracy": each[kind].mean(),
            "Over dropping": paired(each[kind] - each[f"{kind}, dropped"], 1),
            "Over filling": paired(each[kind] - each[f"{kind}, filled"], 1),
        }
        for (name, each), kind in product(by_set.items(), ("complete", "incomplete"))
    ]
    write_table("multiview_incomplete", rows, digits=1)


def listed_views(model):
    return model.audit().query("finding == 'view'")


def swapped(X, y, views, view, rng):
    """Exchange a view within pairs of rows of different classes, and audit the result."""
    pairs = rng.permutation(len(y))[: len(y) // 2 * 2].reshape(-1, 2)
    pairs, X = pairs[y[pairs[:, 0]] != y[pairs[:, 1]]][:SWAPPED_PAIRS], X.copy()
    X[np.ix_(pairs.ravel(), views[view])] = X[np.ix_(pairs[:, ::-1].ravel(), views[view])]
    sheet = listed_views(TableModel(views=views).fit(X, y))
    found = (sheet["row"].isin(pairs.ravel()) & (sheet["view"] == view)).sum()
    return {
        "Swaps found": 100 * found / pairs.size,
        "False discoveries": 100 * (len(sheet) - found) / max(len(sheet), 1),
    }


def swap_audits(name, seed):
    (X, y, _, _, views), rng = split(name, seed), np.random.default_rng(seed)
    flipped = datasets.flip_labels(y, 0.25, random_state=seed)[0]
    clean, noisy = (TableModel(views=views).fit(X, labels) for labels in (y, flipped))
    alone = pd.DataFrame(clean.view_scores_).set_index("view")["alone"]
    draws = pd.DataFrame(swapped(X, y, views, alone.idxmax(), rng) for _ in range(SWAP_DRAWS))
    return {
        "Its AUC alone": 100 * alone.max(),
        **draws.mean(),
        "Rows listed without swaps": len(listed_views(clean)),
        "The same with flips": len(listed_views(noisy)),
    }


def swaps():
    keys = list(product(SETS, SEEDS))
    done = remembered("multiview_swaps", swap_audits, keys)
    runs = pd.DataFrame(done.values(), [name.removesuffix("_train") for name, _ in keys])
    means = runs.groupby(level=0, sort=False).mean()
    write_table("multiview_swaps", means.reset_index(names="Set"), digits=1)


def load_study(name):
    """Return the columns, with logarithms of counts; the labels; and each view's columns."""
    paths = sorted(DATA.glob(f"omics/{name}*.csv*"))
    table = pd.concat(map(pd.read_csv, paths), ignore_index=True)
    X, owners = table.drop(columns="label"), table.columns.drop("label").str.split("_").str[0]
    views = {view: list(X.columns[owners == view]) for view in owners.unique()}
    counts = [own for own in views.values() if X[own].min(axis=None) >= 0]
    counts = [column for own in counts if X[own].max(axis=None) > 1000 for column in own]
    X = pd.concat([X.drop(columns=counts), np.log1p(X[counts])], axis=1)
    return X, table["label"].to_numpy(), views


def logistic(Cs, **penalty):
    search = GridSearchCV(LogisticRegression(**penalty), {"C": Cs}, scoring="neg_log_loss", cv=3)
    return make_pipeline(SimpleImputer(), StandardScaler(), search)


def late_fusion(X, y, X_test, views):
    """Average a logistic regression per view, over the views that a row has."""
    total = 0
    for columns in views.values():
        has, test_has = (each[columns].notna().any(axis=1).to_numpy() for each in (X, X_test))
        model = logistic([0.003, 0.03, 0.3]).fit(X.loc[has, columns], y[has])
        total += model.predict_proba(X_test[columns]) * test_has[:, None]
    return total / total.sum(axis=1, keepdims=True)


def study_fold(name, repeat, fold):
    X, y, views = load_study(name)
    train, test = list(StratifiedKFold(FOLDS, shuffle=True, random_state=repeat).split(X, y))[fold]
    X, y, X_test, y_test = X.iloc[train], y[train], X.iloc[test], y[test]
    forest = RandomForestClassifier(300, random_state=0)
    models = {
        "`TableModel`": TableModel(views=views),
        "Elastic net": logistic([0.03, 0.3, 3], l1_ratio=0.5, solver="saga", tol=0.01),
        "Random forest": make_pipeline(SimpleImputer(), forest),
    }
    found = {title: model.fit(X, y).predict_proba(X_test) for title, model in models.items()}
    found["Late fusion"], classes = late_fusion(X, y, X_test, views), np.unique(y)
    return {
        title: [
            100 * np.mean(classes[p.argmax(axis=1)] == y_test),
            100 * roc_auc_score(y_test, p if len(classes) > 2 else p[:, 1], multi_class="ovr"),
        ]
        for title, p in found.items()
    }


def omics():
    keys = [(name, *rest) for *rest, name in product(REPEATS, range(FOLDS), STUDIES)]
    done = remembered("multiview_omics", study_fold, keys)
    runs = pd.DataFrame(done.values(), [name for name, _, _ in keys]).map(np.array)
    means = runs.groupby(level=0).sum() / (len(REPEATS) * FOLDS)
    means.loc["mean"] = means.sum() / len(means)
    cells = means.map(lambda pair: "{:.1f} / {:.1f}".format(*pair))
    write_table("multiview_omics", cells.reset_index(names="Accuracy / AUC"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(absent, swaps, omics)
