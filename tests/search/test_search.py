from dataclasses import dataclass, replace

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, ShuffleSplit

from robustkernel import RobustSVC, losses
from robustkernel._classification.labels import Labels
from robustkernel._classification.target import ClassTarget
from robustkernel._kernels.columns import measure_columns
from robustkernel._search.folds import make_folds
from robustkernel._search.grid import Grid, fixed_kernels
from robustkernel._search.screening import Screener
from robustkernel._search.search import search
from robustkernel._search.target import Target
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.stopping import Stopping

TIGHT = Request(stopping=Stopping(tol=1e-8))


def posed(X, y, cv, kernel="rbf", gammas=(0.2,), Cs=2, losses="rch"):
    target = y if isinstance(y, Amounts) else ClassTarget(Labels.of(y, y.max() + 1))
    kernels = fixed_kernels(X, measure_columns(X, np.ones(len(X))), kernel, gammas, 3, 0)
    folds = make_folds(cv, X, target.responses)
    return Sample.whole(X, target, folds), Grid.of(kernels, Cs, losses)


def test_scores_equal_separate_fits_on_each_split(blobs):
    X, y = blobs(90, classes=3, noise=0.1)
    cv = ShuffleSplit(3, test_size=0.3, random_state=0)
    result = search(*posed(X, y, cv, losses=["hinge"]), TIGHT)
    totals, counts = np.zeros((90, 3)), np.zeros((90, 1))
    for train, test in cv.split(X):
        model = RobustSVC(**result.choice.settings[0], tol=1e-8)
        totals[test] += model.fit(X[train], y[train]).decision_function(X[test])
        counts[test] += 1
    assert {0, 1, 2} <= set(counts.ravel())
    np.testing.assert_allclose(result.oof, totals / np.where(counts, counts, np.nan), atol=1e-4)


@pytest.mark.parametrize(
    ("n_rows", "gamma", "rank"), [(150, 0.2, None), (300, 0.2, 30), (2100, 3.0, "auto")]
)
@pytest.mark.parametrize("rare", [False, True])
def test_the_fold_models_give_the_held_out_scores(blobs, n_rows, gamma, rank, rare):
    X, y = blobs(n_rows, classes=3, noise=0.1)
    y = np.where(rare & (y == 2) & (np.arange(n_rows) > n_rows // 5), 0, y)
    whole, grid = posed(X, y, 2, gammas=[gamma, gamma / 2], Cs=[1, 2])
    result = search(whole, grid, Request(rank))
    for split, test in enumerate(whole.folds.tests):
        model = result.fold_models.side_by_side([split])
        np.testing.assert_allclose(model(X[test]), result.oof[test], atol=5e-3)
    with pytest.raises(ValueError, match="read-only"):
        result.oof[0] = 0


def test_the_model_is_the_average_of_its_settings(blobs):
    X, y = blobs(100, noise=0.1)
    grid = {"gammas": [0.1, 0.2], "Cs": [0.5, 1], "losses": ["hinge"]}
    result = search(*posed(X, y, 3, **grid), TIGHT)
    choice, screened = result.choice, Screener(*posed(X, y, 3, **grid), TIGHT).screen()
    alone = [RobustSVC(**each, tol=1e-8).fit(X, y).decision_function(X) for each in choice.settings]
    assert len(result.average.model.terms) == 2 and choice.weights.all()
    np.testing.assert_allclose(result.average.model(X)[:, 0], choice.weights @ alone, atol=1e-4)
    np.testing.assert_allclose(result.oof[:, 0], choice.weights @ screened.oof[..., 0], atol=1e-4)


@pytest.mark.parametrize("max_memory", [None, 10**9], ids=["kept factor", "new factor"])
@pytest.mark.parametrize("rank", [None, 60])
def test_reweighting_equals_a_fit_with_sample_weights(blobs, rank, max_memory):
    X, y = blobs(100, classes=3, noise=0.1)
    request, factors = replace(TIGHT, rank=rank, max_memory=max_memory), np.linspace(0.1, 2, 100)
    result = search(*posed(X, y, 3, kernel="linear", losses=["squared_hinge"]), request)
    second, settings = result.reweighted(factors), result.choice.settings[0]
    expected = RobustSVC(**settings, tol=1e-8).fit(X, y, factors).decision_function(X)
    np.testing.assert_allclose(second.model(X), expected, atol=1e-3)
    np.testing.assert_allclose(second.scores, expected, atol=1e-3)


def test_large_data_is_screened_on_a_sample_that_keeps_rare_classes(blobs):
    X, y = blobs(3000)
    y[:3], request = 2, Request(screened_rows=300)
    rows = Screener(*posed(X, y, 3), request).screen().sample.rows
    assert len(rows) < 310 and {0, 1, 2} <= set(rows)
    assert (search(*posed(X, y, 3), request).oof.argmax(axis=1) == y).mean() > 0.9


def test_the_fit_on_all_rows_resumes_from_a_split_that_has_the_class(blobs):
    X, y = blobs(400)
    y[[0, 100, 200, 300]] = [2, 3, 4, 5]  # each split lacks one of these classes
    screening = Screener(*posed(X, y, KFold(4), Cs=[3.0, 30.0]), Request(rank=40)).screen()
    solutions = screening.trials[0].fits[0].solutions
    resumed = solutions.resumed(solutions.settings[1:], [0, 1, 2, 3, 4]).coef.reshape(5, 6, -1)
    np.testing.assert_array_equal(resumed[:4], solutions.start.coef[1])
    for output in range(2, 6):
        (source,) = np.flatnonzero((resumed[:4, output] == resumed[4, output]).all(axis=1))
        assert source != output - 2


def test_groups_stay_whole_and_classes_spread():
    y, groups = np.arange(120) // 60, np.arange(120) // 6
    folds = make_folds(5, None, Labels.of(y, 2).responses, groups)
    assert sorted(np.concat(folds.tests)) == list(range(120))
    for train, test in folds.splits:
        assert not set(groups[train]) & set(groups[test])
        assert np.bincount(y[test]).tolist() == [12, 12]


def test_groups_give_the_same_folds_as_numbers_and_as_text():
    responses, groups = Labels.of(np.arange(120) % 2, 2).responses, np.arange(120) // 6
    numbers, text = (make_folds(5, None, responses, each) for each in (groups, groups.astype(str)))
    np.testing.assert_array_equal(numbers.tests, text.tests)


def test_a_search_that_fits_exactly_keeps_its_tol(blobs):
    X, y = blobs(1100, noise=0.1)
    auto, exact = (search(*posed(X, y, 2, Cs=[10]), Request(rank)) for rank in ("auto", None))
    np.testing.assert_allclose(auto.oof, exact.oof, atol=1e-6)


@dataclass(frozen=True)
class Amounts(Target):
    """All that the solvers and the search need to fit an amount, here with Laplace errors."""

    values: np.ndarray

    @property
    def counts(self):
        return np.ones(len(self.values))

    @property
    def responses(self):
        return Responses.of(
            np.zeros(len(self.values), int), np.ones((1, 1)), self.values, self.counts
        )

    def take(self, rows):
        return Amounts(self.values[rows])

    def score(self, oof, tests):
        errors, blind = abs(oof[..., 0] - self.values), abs(self.values - np.median(self.values))
        table = -np.log([errors[:, test].mean(axis=1) for test in tests]).T
        return table, len(blind) * np.log(blind.mean() / errors.mean(axis=1))


def wave(n_rows, wrong=0.0):
    random = np.random.default_rng(0)
    X = random.uniform(-3, 3, (n_rows, 2))
    truth = np.sin(2 * X[:, 0]) + X[:, 1] / 3
    return X, truth, truth + random.normal(0, 0.05, n_rows) + 6 * (random.random(n_rows) < wrong)


def test_an_amount_under_least_squares_is_kernel_ridge_regression():
    X, _, y = wave(90)
    result = search(*posed(X, Amounts(y), KFold(3), Cs=5, losses="least_squares"), TIGHT)

    def ridge(train):
        K, ones = rbf_kernel(X, X[train], gamma=0.2), np.ones((len(train), 1))
        system = np.block([[K[train] + np.eye(len(train)) / 10, ones], [ones.T, 0]])
        *duals, intercept = np.linalg.solve(system, np.append(y[train], 0))
        return K @ duals + intercept

    np.testing.assert_allclose(result.average.model(X)[:, 0], ridge(np.arange(90)), atol=1e-3)
    for train, test in KFold(3).split(X):
        np.testing.assert_allclose(result.oof[test, 0], ridge(train)[test], atol=1e-3)


@pytest.mark.parametrize("n_rows", [400, 2500], ids=["exact", "landmarks"])
def test_a_bounded_loss_finds_an_amount_despite_wrong_values(n_rows):
    X, truth, y = wave(n_rows, wrong=0.15)

    def error(loss):
        result = search(*posed(X, Amounts(y), 3, gammas=None, Cs=None, losses=[loss]), Request())
        return np.sqrt(np.mean((result.average.model(X)[:, 0] - truth) ** 2))

    assert error(losses.RCH(tau=1.0)) < 0.15 < 0.5 < error("least_squares")
