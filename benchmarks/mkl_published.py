"""Three published tables of MKL accuracy, each by its own protocol, beside the published figures.

python -m benchmarks.mkl_published [liu] [liu-readings] [gai] [simplemkl]
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load, run_parts, write_table
from robustkernel import criteria
from robustkernel._solvers.stopping import Stopping

# Liu et al., Pattern Recognition 48 (2015), Table 2. The last figure is the spread of `trace`.
LIU = {
    "colon_alon": (71.5, 71.6, 67.9, 68.5, 68.3, 68.1, 6.8),
    "german": (71.5, 71.6, 71.1, 71.5, 70.9, 72.2, 1.2),
    "heart": (81.5, 82.9, 82.2, 80.9, 82.7, 79.5, 2.4),
    "ionosphere": (64.7, 66.2, 65.1, 65.3, 66.4, 65.1, 1.1),
    "bupa": (59.9, 60.6, 59.6, 59.3, 60.4, 61.7, 2.7),
    "sonar": (75.7, 75.9, 73.2, 74.9, 74.6, 73.9, 3.1),
    "wdbc": (95.8, 95.9, 95.4, 95.8, 95.6, 94.4, 1.0),
    "wpbc": (75.8, 76.0, 76.0, 76.1, 76.1, 75.3, 1.3),
}
# Gai, Chen and Zhang, NIPS 2010, Table 1. The last two are the spread of `ball` and its kernels.
GAI = {
    "ionosphere": (94.0, 92.9, 94.3, 95.7, 0.9, 2.8),
    "bupa": (58.0, 59.1, 67.0, 64.1, 4.2, 3.6),
    "heart": (83.7, 84.1, 83.7, 84.1, 5.7, 5.2),
    "german": (70.0, 70.0, 71.5, 73.7, 1.6, 4.8),
    "wdbc": (94.4, 97.0, 96.8, 97.4, 1.6, 6.2),
    "wpbc": (76.5, 76.5, 75.9, 76.5, 2.9, 17),
    "sonar": (76.5, 82.3, 85.2, 86.0, 2.6, 2.6),
    "colon_alon": (67.2, 82.6, 76.5, 84.2, 4.2, 7.2),
}
# Rakotomamonjy et al., JMLR 9 (2008), Table 1: accuracy, its spread, kernels kept, their spread.
SIMPLEMKL = {
    "bupa": (65.9, 2.3, 11.2, 1.2),
    "pima": (76.5, 2.6, 14.7, 1.4),
    "ionosphere": (91.5, 2.5, 23.6, 2.6),
    "wpbc": (76.7, 1.2, 15.8, 2.4),
    "sonar": (80.6, 5.1, 36.7, 5.1),
}
WIDTHS = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)
NORMALISED_COLON = "colon_alon, normalised"
LIU_MEANS = {"without ionosphere": ["ionosphere"], "nor colon_alon": ["ionosphere", "colon_alon"]}


def source(name):
    return name.partition(",")[0]


def liu_kernels(A, train, power=1):
    d, typical = cdist(A, train), np.mean(pdist(train) ** power)
    for s in typical * 2.0 ** np.arange(-2, 3):
        for ratio in (d**2 / s, d / np.sqrt(s)):
            yield from (np.exp(-np.minimum(ratio, 100)), 1 / (ratio + 1))


def gai_kernels(A, train, degrees=10):
    """Yield Gaussian and polynomial kernels, each with unit trace on the training rows."""
    squares, products = cdist(A, train, "sqeuclidean"), A @ train.T + 1
    for width in WIDTHS:
        yield np.exp(-np.minimum(squares / (2 * width**2), 100)) / len(train)
    power = 1.0
    for degree in range(1, degrees + 1):
        power = power * products
        yield power / np.sum((np.sum(train**2, axis=1) + 1) ** degree)


def simplemkl_kernels(A, train):
    for columns in (slice(None), *([j] for j in range(A.shape[1]))):
        yield from gai_kernels(A[:, columns], train[:, columns], degrees=3)


def stack(kernels):
    return np.array(list(kernels)).transpose(1, 2, 0)


def splits(name, splitter, kernels):
    """Yield the training stack, its labels as signs, the test stack and its labels."""
    X, y = load(source(name))
    if name == NORMALISED_COLON:  # as is usual for microarrays: logs, then each array standardised
        X = pd.DataFrame(StandardScaler().fit_transform(np.log(X).T).T)
    X, y = X.loc[:, X.nunique() > 1].to_numpy(float), np.where(y == y[0], 1, -1)
    for train, test in splitter.split(X, y):
        Z = StandardScaler().fit(X[train]).transform(X)
        yield (
            stack(kernels(Z[train], Z[train])),
            y[train],
            stack(kernels(Z[test], Z[train])),
            y[test],
        )


def accuracy(solution, kernels, y):
    K = kernels @ (solution.kernel_weights * solution.scales)
    return 100 * np.mean(np.where(K @ solution.dual_coef[0] + solution.intercept > 0, 1, -1) == y)


def tuned(solve, Cs, n_folds, kernels, y):
    """Solve with the C that cross-validates best, the smallest among equals."""
    scores = np.zeros(len(Cs))
    for train, test in StratifiedKFold(n_folds, shuffle=True, random_state=0).split(y, y):
        if np.ptp(y[train]) == 0:
            continue
        inner, held_out, start = kernels[np.ix_(train, train)], kernels[np.ix_(test, train)], None
        for index, C in enumerate(Cs):
            solution = solve(inner, y[train], C=C, start=start)
            scores[index] += accuracy(solution, held_out, y[test])
            start = solution.kernel_weights
    return solve(kernels, y, C=Cs[scores.round(9).argmax()])


def measure(name, splitter, kernels, methods):
    """Return each method's accuracy and number of kernels kept, as tables with a row per split."""
    scores, kept = [], []
    for train, y_train, test, y_test in splits(name, splitter, kernels):
        solutions = {label: method(train, y_train) for label, method in methods.items()}
        scores.append({label: accuracy(s, test, y_test) for label, s in solutions.items()})
        kept.append({label: np.count_nonzero(s.kernel_weights) for label, s in solutions.items()})
        for label, solution in solutions.items():
            if solution.status != "converged":
                print(f"{name}: {label} ended as {solution.status}, gap {solution.gap:.2g}")
    return pd.DataFrame(scores), pd.DataFrame(kept)


def liu_row(name):
    Cs = 2.0 ** np.arange(-5, 16, 2)
    methods = {c.name: c.solve for c in (criteria.Trace(), criteria.KernelBalls())}
    rivals = (criteria.Margin(), criteria.BallBound(), criteria.Ball(), criteria.Uniform())
    methods |= {c.name: partial(tuned, c.solve, Cs, 4) for c in rivals}
    scores, _ = measure(
        name, ShuffleSplit(30, train_size=0.2, random_state=0), liu_kernels, methods
    )
    ours = (*scores.mean(), scores["trace"].std())
    return dict(zip([*methods, "sd of trace"], zip(ours, LIU[name], strict=True), strict=True))


def gai_row(name):
    solvers = {
        "uniform": criteria.Uniform().solve,
        "margin, p=1": criteria.Margin().solve,
        "margin, p=2": partial(criteria.Margin().solve, p=2),
        "ball": criteria.Ball().solve,
    }
    Cs = (0.01, 0.1, 1, 10, 100)
    methods = {label: partial(tuned, solve, Cs, 3) for label, solve in solvers.items()}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores, kept = measure(name, folds, gai_kernels, methods)
    ours = (*scores.mean(), scores["ball"].std(), kept["ball"].mean())
    columns = [*methods, "sd of ball", "kept by ball"]
    return dict(zip(columns, zip(ours, GAI[source(name)], strict=True), strict=True))


def simplemkl_row(name):
    methods = {"margin": partial(criteria.Margin().solve, C=100, stopping=Stopping(tol=0.01))}
    splitter = ShuffleSplit(20, train_size=0.7, random_state=0)
    scores, kept = (t["margin"] for t in measure(name, splitter, simplemkl_kernels, methods))
    ours = (scores.mean(), scores.std(), kept.mean(), kept.std())
    columns = ["margin", "its sd", "kernels kept", "their sd"]
    return dict(zip(columns, zip(ours, SIMPLEMKL[name], strict=True), strict=True))


def liu_readings_row(name):
    """Score `trace` under other readings of the protocol, to locate the rows that differ."""
    row = {}
    for split, splitter in (("random", ShuffleSplit), ("stratified", StratifiedShuffleSplit)):
        for scale, power in (("d", 1), ("d^2", 2)):
            scores, _ = measure(
                name,
                splitter(30, train_size=0.2, random_state=0),
                partial(liu_kernels, power=power),
                {"trace": criteria.Trace().solve},
            )
            row[f"{split}, mean {scale}"] = (scores["trace"].mean(), LIU[source(name)][0])
    return row


def beside_published(protocol, names, other_means):
    """Return a row per set, their mean, and `other_means`, each of which leaves some sets out."""
    rows = {name: protocol(name) for name in names}
    for label, left_out in ({"mean": []} | other_means).items():
        sets = [rows[name] for name in names if name not in (*left_out, NORMALISED_COLON)]
        rows[label] = {key: np.mean([row[key] for row in sets], axis=0) for key in sets[0]}
    table = pd.DataFrame(rows).T.map(lambda pair: f"{pair[0]:.1f} ({pair[1]:.1f})")
    return table.rename_axis("Ours (published)").reset_index()


def liu():
    write_table("mkl_liu", beside_published(liu_row, LIU, LIU_MEANS))


def liu_readings():
    names = [*LIU, NORMALISED_COLON]
    write_table("mkl_liu_readings", beside_published(liu_readings_row, names, LIU_MEANS))


def gai():
    write_table("mkl_gai", beside_published(gai_row, [*GAI, NORMALISED_COLON], {}))


def simplemkl():
    write_table("mkl_simplemkl", beside_published(simplemkl_row, SIMPLEMKL, {}))


if __name__ == "__main__":
    # A fifth of colon_alon is 12 rows, so a class may have fewer rows than there are folds.
    warnings.filterwarnings("ignore", "The least populated class")
    run_parts(liu, liu_readings, gai, simplemkl)
