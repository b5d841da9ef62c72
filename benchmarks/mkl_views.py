"""The criteria on multi-view data, beside the best single view and an SVC on the mean kernel.

python -m benchmarks.mkl_views
"""

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import load, write_table
from robustkernel import MKLClassifier

SETS = ("mfeat", "msrc", "proteinfold", "webkb", "breast_tcga_train")
WITH_C = ("trace_hinge", "ball", "ball_bound", "margin", "uniform", "alignment", "easy")


def tuned(model):
    return GridSearchCV(model, {"C": [0.1, 1, 10, 100]}, cv=3, error_score="raise")


def trial(X, y, train, test, standardize):
    """Return the accuracy of each method, and that of each view alone."""
    views = X.columns.groupby(X.columns.str.split("_").str[0])
    kernels = []
    for columns in views.values():
        Z = StandardScaler(with_std=standardize).fit(X[columns].iloc[train]).transform(X[columns])
        kernels.append(rbf_kernel(Z, Z[train], gamma=1 / Z[train].var(axis=0).sum()))
    stack = np.stack(kernels, axis=-1)

    def score(model, rows):
        return 100 * model.fit(rows[train], y[train]).score(rows[test], y[test])

    models = {
        name: MKLClassifier("precomputed", criterion=name) for name in ("trace", "kernel_balls")
    }
    models["trace, p=2"] = MKLClassifier("precomputed", p=2)
    models |= {name: tuned(MKLClassifier("precomputed", criterion=name)) for name in WITH_C}
    scores = {name: score(model, stack) for name, model in models.items()}
    banks = {"trace, default bank": True} | ({} if standardize else {"the same, unscaled": False})
    for name, scaled in banks.items():
        model = MKLClassifier(views=views, standardize=scaled).fit(X.iloc[train], y[train])
        scores[name] = 100 * model.score(X.iloc[test], y[test])
    svc = tuned(SVC(kernel="precomputed"))
    scores["SVC, mean kernel"] = score(svc, stack.mean(axis=-1))
    return scores, [score(svc, K) for K in kernels]


def main():
    table = {}
    for name in SETS:
        X, y = load(name)
        splitter = StratifiedShuffleSplit(5, train_size=min(300, len(y) // 2), random_state=0)
        # webkb's columns are words, already in [0, 1].
        trials = [trial(X, y, *split, name != "webkb") for split in splitter.split(X, y)]
        scores, single = zip(*trials, strict=True)
        table[name] = pd.DataFrame(scores).mean()
        table[name]["SVC, best view"] = np.mean(single, axis=0).max()
    table = pd.DataFrame(table, index=max((column.index for column in table.values()), key=len))
    table["mean"] = table.mean(axis=1, skipna=False)
    write_table("mkl_views", table.rename_axis("Method").reset_index(), digits=1)


if __name__ == "__main__":
    main()
