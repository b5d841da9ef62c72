"""The peers of the speed benchmark, each as a function from training data to a predictor."""

import os
import sysconfig
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

CORES = 2


def installed(module):
    if find_spec(module) is None:
        print(f"{module} is not installed, and is left out; see benchmarks/requirements.txt.")
    return find_spec(module) is not None


def grid_search(X, y, Cs, gammas):
    search = GridSearchCV(SVC(cache_size=1000), {"C": Cs, "gamma": gammas}, n_jobs=CORES)
    return search.fit(X, y).predict


@contextmanager
def keeping_cores():
    """liquidSVM pins the calling thread to one core, which would slow the next method."""
    cores = os.sched_getaffinity(0)
    yield
    os.sched_setaffinity(0, cores)


@keeping_cores()
def liquid_svm(X, y, Cs, gammas):
    # liquidSVM finds its library by a variable that Python 3.11 no longer has.
    sysconfig.get_config_vars().setdefault("SO", sysconfig.get_config_var("EXT_SUFFIX"))
    from liquidSVM import mcSVM

    widths = (1 / np.sqrt(gammas)).tolist()  # its kernel is exp(-d**2 / width**2)
    model = mcSVM(X, y, gammas=widths, c_values=list(Cs), folds=5, threads=CORES, random_seed=0)
    model.train()
    model.select()
    return keeping_cores()(lambda rows: np.ravel(model.predict(rows)))


def intelex(X, y):
    from sklearnex.svm import SVC as IntelSVC

    model = IntelSVC(cache_size=4000).fit(X.astype(np.float32), y)
    return lambda rows: model.predict(rows.astype(np.float32))


def nystroem(X, y):
    features = Nystroem(gamma=1 / (X.shape[1] * X.var()), n_components=500, random_state=0)
    return make_pipeline(features, LinearSVC(dual=False)).fit(X, y).predict


def snap_ml(X, y, components):
    from snapml import SupportVectorMachine

    model = SupportVectorMachine(
        kernel="rbf",
        gamma=1 / (X.shape[1] * X.var()),
        n_components=components,
        fit_intercept=True,
        n_jobs=CORES,
        random_state=0,
    )
    model.fit(X.astype(np.float32), y.astype(np.float32))
    return lambda rows: model.predict(rows.astype(np.float32))
