"""How long a whole MKL fit on precomputed kernels takes, input checks included.

python -m benchmarks.mkl_speed [svc] [growth] [mklpy]

`mklpy` needs the benchmarks' own environment.
"""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import load, race, run_parts, with_error, write_table
from robustkernel import MKLClassifier, datasets

TASKS = [
    ("spambase", "views"),
    ("splice_ordinal", "views"),
    ("magic", "widths"),
    ("banana", "widths"),
]


def task(name, kind, n_rows=1000, n_kernels=10, flips=0.0, seed=0):
    """Return a training stack, its labels, a test stack of 2,000 rows and its true labels.

    The kernels are rbf, on blocks of neighbouring columns ("views") or at several "widths".
    """
    X, y = load(name)
    rows = np.random.default_rng(seed).permutation(len(y))[: n_rows + 2000]
    X, y = X.to_numpy(float)[rows], y[rows] == y[0]
    X = StandardScaler().fit(X[:n_rows]).transform(X)
    if kind == "views":
        kernels = [rbf_kernel(Z, Z[:n_rows]) for Z in np.array_split(X, n_kernels, axis=1)]
    else:
        gammas = np.geomspace(2**-6, 2**3, n_kernels) / X.shape[1]
        kernels = [rbf_kernel(X, X[:n_rows], gamma=gamma) for gamma in gammas]
    stack = np.stack(kernels, axis=-1)
    given, _ = datasets.flip_labels(y[:n_rows], flips, random_state=seed)
    return stack[:n_rows], given, stack[n_rows:], y[n_rows:]


def mkl(stack, y, criterion):
    return partial(MKLClassifier("precomputed", criterion=criterion).fit, stack, y)


def split_beside_svc(name, kind, flips, seed):
    train, y, test, truth = task(name, kind, flips=flips, seed=seed)
    mean, grid = train.mean(axis=-1), {"C": np.logspace(-3, 3, 7)}
    jobs = {criterion: mkl(train, y, criterion) for criterion in ("trace", "ball")}
    for n_jobs in (1, 2):
        search = GridSearchCV(SVC(kernel="precomputed"), grid, n_jobs=n_jobs)
        jobs[n_jobs] = partial(search.fit, mean, y)
    seconds, models = race(jobs, repeats=1)
    svc = min(seconds[1], seconds[2])
    times = [seconds["trace"], seconds["ball"], svc, svc / seconds["trace"]]
    ours, theirs = models["trace"].score(test, truth), models[1].score(test.mean(axis=-1), truth)
    return times, [100 * ours, 100 * (ours - theirs)]


def beside_svc(name, kind, flips, splits=12):
    runs = [split_beside_svc(name, kind, flips, seed) for seed in range(splits)]
    times, scores = zip(*runs, strict=True)
    trace, ball, svc, ratio = np.median(times, axis=0)
    accuracy, lead = np.transpose(scores)
    return {
        "Data": f"{name}, {kind}",
        "Flips": f"{flips:.0%}",
        "trace, s": trace,
        "ball, s": ball,
        "SVC, s": svc,
        "SVC / trace": f"{ratio:.1f}",
        "trace, %": f"{accuracy.mean():.1f}",
        "Lead over SVC": with_error(lead),
    }


def beside_ball(n_rows, n_kernels):
    train, y, _, _ = task("magic", "widths", n_rows, n_kernels)
    seconds, _ = race({name: mkl(train, y, name) for name in ("trace", "ball")}, repeats=3)
    times = {f"{name}, s": value for name, value in seconds.items()}
    ratio = f"{seconds['ball'] / seconds['trace']:.1f}"
    return {"Rows": n_rows, "Kernels": n_kernels, **times, "ball / trace": ratio}


def beside_mklpy():
    import torch
    from MKLpy.algorithms import GRAM, EasyMKL

    # On spambase, GRAM's QP solver ends with a domain error.
    train, y, test, truth = task("splice_ordinal", "views")
    listed, new = ([torch.tensor(K) for K in np.moveaxis(s, -1, 0)] for s in (train, test))
    labels = torch.tensor(2 * y - 1)
    ours = {name: mkl(train, y, name) for name in ("trace", "easy", "ball")}
    theirs = {
        "MKLpy EasyMKL": lambda: EasyMKL(learner=SVC()).fit(listed, labels),
        "MKLpy GRAM, 10 iterations": lambda: GRAM(learner=SVC(), max_iter=10).fit(listed, labels),
    }
    seconds, models = race(ours | theirs, repeats=3)
    for name, model in models.items():
        predicted = model.predict(test) if name in ours else np.asarray(model.predict(new)) > 0
        accuracy = f"{100 * np.mean(predicted == truth):.1f}"
        yield {"Method": name, "Seconds": seconds[name], "Accuracy, %": accuracy}


def svc():
    rows = [beside_svc(*each, flips) for each in TASKS for flips in (0.0, 0.2)]
    write_table("mkl_speed_svc", rows, digits=3, timed=True)


def growth():
    sizes = [(n, 10) for n in (250, 500, 1000, 2000)] + [(500, p) for p in (40, 160)]
    write_table("mkl_speed_growth", [beside_ball(*size) for size in sizes], digits=3, timed=True)


def mklpy():
    write_table("mkl_speed_mklpy", beside_mklpy(), digits=3, timed=True)


if __name__ == "__main__":
    run_parts(svc, growth, mklpy)
