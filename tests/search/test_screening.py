"""How far a search looks: wider grids, higher ranks and more rows, where they are needed."""

import numpy as np
import pytest
from sklearn.svm import SVC

from robustkernel import RobustSVCCV
from robustkernel._classification.labels import Labels
from robustkernel._classification.target import ClassTarget
from robustkernel._kernels.columns import measure_columns
from robustkernel._search import screening
from robustkernel._search.folds import make_folds
from robustkernel._search.grid import CS, Grid, fixed_kernels
from robustkernel._search.search import search
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request


def board(squares, n_rows, seed=0):
    X = np.random.default_rng(seed).uniform(0, squares, (n_rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


@pytest.fixture
def tried(monkeypatch):
    """The rows and the stage of every trial that is screened."""
    seen, run = [], screening.run

    def recorded(*arguments):
        trials = run(*arguments)
        seen.extend((len(trial.sample.rows), trial.stage) for trial in trials)
        return trials

    monkeypatch.setattr(screening, "run", recorded)
    return seen


def test_a_pattern_that_every_default_width_misses_is_found_and_not_blamed_on_the_labels():
    (X, y), test = board(11, 2100), board(11, 3000, seed=1)
    model = RobustSVCCV(kernel="rbf", cv=3).fit(X, y)
    means, gammas = (model.cv_results_[key] for key in ("mean_test_score", "param_gamma"))
    assert means[: 4 * len(CS)].max() < np.log(0.5) + 0.01 and (np.diff(gammas) >= 0).all()
    assert model.score(*test) > SVC(C=10, gamma=3.6).fit(X, y).score(*test) - 0.02
    assert len(model.suspects_) < 20


def test_a_default_grid_grows_past_a_leading_edge_but_a_given_one_never_does():
    X, y = board(8, 500)
    free = RobustSVCCV(kernel="rbf", cv=3).fit(X, y)
    gammas = np.unique(free.cv_results_["param_gamma"])
    assert gammas[3] < free.best_params_["gamma"] < gammas[-1]
    given = RobustSVCCV(gammas=gammas[:4], Cs=CS, cv=3).fit(X, y)
    assert len(given.cv_results_["params"]) == 4 * len(CS)


def test_default_Cs_grow_for_a_kernel_that_needs_more():
    X, y = board(2, 300)
    free, given = (RobustSVCCV(gammas=[0.03], Cs=Cs, cv=3).fit(X, y) for Cs in (None, CS))
    assert free.best_params_["C"] > given.best_params_["C"] == CS[-1]
    assert free.cv_results_["mean_test_score"].max() > given.cv_results_["mean_test_score"].max()


def searched(X, y, gammas, Cs, screened_rows):
    target = ClassTarget(Labels.of(y, 2))
    grid = Grid.of(
        fixed_kernels(X, measure_columns(X, target.counts), "rbf", gammas, 3, 0), Cs, None
    )
    whole = Sample.whole(X, target, make_folds(2, X, target.responses))
    return search(whole, grid, Request(screened_rows=screened_rows))


def test_easy_data_stays_at_the_first_stage_of_the_first_sample(blobs, tried):
    searched(*blobs(5000, noise=0.1), [0.03, 0.1], [0.3, 3], 2000)
    assert tried == [(2000, (128, False))] * 2


def test_hard_data_gets_later_stages_and_then_more_rows(tried):
    (X, y), (X_test, y_test) = board(14, 4000), board(14, 3000, seed=1)
    result = searched(X, y, [0.1, 4], [1, 3], 1200)
    assert any(stage.sweeps for _, stage in tried) and max(rows for rows, _ in tried) >= 3600
    accuracy = np.mean((result.average.model(X_test)[:, 0] > 0) == y_test)
    assert accuracy > SVC(C=3, gamma=4).fit(X, y).score(X_test, y_test) - 0.01
    assert np.mean((result.oof[:, 0] > 0) == y) > 0.75


def test_an_integer_rank_is_never_raised(tried):
    RobustSVCCV(gammas=[4], Cs=[1, 3], cv=2, rank=50).fit(*board(14, 1500))
    assert tried == [(1500, (50, False))]
