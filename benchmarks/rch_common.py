"""Tasks, tuning and figures shared by the experiments on the RCH loss."""

from functools import cache

import joblib
from matplotlib import pyplot as plt

from benchmarks.common import FIGURES, RESULTS
from benchmarks.noise_tasks import DESIGN, Task, corrupt, split
from robustkernel import RobustSVCCV, datasets

GENERATORS = {
    "gaussians": lambda n, seed: datasets.make_gaussians(n, n_features=10, random_state=seed),
    "moons": lambda n, seed: datasets.make_moons(n, random_state=seed),
    "checkerboard": lambda n, seed: datasets.make_checkerboard(n, size=3, random_state=seed),
}
# webkb's 4,840 columns would take as long as all the other sets together.
REAL = [name for name in DESIGN if name != "webkb"]
LOSSES = [
    *("rch", "rescaled_hinge", "c_loss", "ramp"),
    *("hinge", "squared_hinge", "pinball", "least_squares"),
]
SEEDS = range(2)
CS = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0]

# Delete benchmarks/results/rch to measure again after a change to the library.
cached = joblib.Memory(RESULTS / "rch", verbose=0).cache

plt.rcParams.update(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": "medium",
        "figure.constrained_layout.use": True,
        "font.size": 9,
    }
)


@cache
def make_task(name, noise, seed):
    """Return a real or artificial task under a label noise, or under "outliers 10%" in X."""
    if name in GENERATORS:
        data = GENERATORS[name](2300, seed)
        X, X_test, y, y_test = data.X[:300], data.X[300:], data.y[:300], data.y[300:]
    else:
        X, X_test, y, y_test = split(name, seed)
    if noise == "outliers 10%":
        X, noise = datasets.add_outliers(X, 0.1, scale=3.0, random_state=seed)[0], "clean"
    given = corrupt(X, y, noise, seed)
    return Task(X, given, given != y, X_test, y_test)


def tuned(loss, task):
    """Fit the RBF classifier whose C scores best over five folds of the given labels."""
    gamma = 1 / (task.X.shape[1] * task.X.var())
    model = RobustSVCCV(Cs=CS, gammas=[gamma], losses=[loss], average=False, correct_flips=False)
    return model.fit(task.X, task.y)


def accuracy(model, task):
    return task.grade(model.predict(task.X_test))["accuracy"]


def save_figure(figure, name):
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=110)
    print(f"Wrote {FIGURES / name}.png")
