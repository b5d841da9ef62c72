import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from robustkernel.evaluation._measures import roc_auc, roc_auc_within
from robustkernel.evaluation._scores import OuterFolds, score


def test_the_area_within_folds_is_the_mean_over_their_pairs():
    random = np.random.default_rng(0)
    folds, truth = random.integers(4, size=300), random.random(300) < 0.3
    truth[folds == 3] = False
    scores = (truth + random.normal(size=300) + 5 * folds).round(1)

    def naive(weights):
        pairs = np.outer(weights * truth, weights * ~truth) * (folds[:, None] == folds)
        return np.average((np.sign(scores[:, None] - scores) + 1) / 2, weights=pairs)

    value, influence = roc_auc_within(folds, truth, scores)
    assert value == pytest.approx(naive(np.ones(300)))
    slopes = [(naive(1 + 1e-6 * step) - value) / 1e-6 for step in np.eye(300)[:20]]
    np.testing.assert_allclose(influence[:20], slopes, atol=1e-6)
    assert roc_auc_within(truth, truth, scores).value == roc_auc(truth, scores).value


def cross_validated(X, y):
    """The folds and held-out probabilities of the nearest class mean."""
    folds, stated = np.arange(len(y)) % 5, np.empty(len(y))
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    for train, test in splits:
        low, high = (X[train][y[train] == code].mean(axis=0) for code in (0, 1))
        stated[test] = expit((X[test] - (low + high) / 2) @ (high - low))
    return splits, pd.DataFrame({0: 1 - stated, 1: stated})


def areas(rows, shift, seed):
    """The estimates of ROC AUC that ignore the folds, and that allow for them."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    X = random.normal(size=(rows, 8)) + shift * y[:, None]
    splits, stated = cross_validated(X, y)
    folds = OuterFolds(splits, [cross_validated(X[train], y[train])[1] for train, _ in splits])
    found = [score(y, stated.idxmax(axis=1), {}, stated, folds=each) for each in (None, folds)]
    assert found[1].estimates["roc_auc"].value == pytest.approx(roc_auc_score(y, stated[1]))
    return [each.estimates["roc_auc"] for each in found]


def test_the_interval_holds_on_noise():
    _, low, high = np.transpose([areas(100, 0, seed) for seed in range(100)])
    ignoring, allowing = ((low > 0.5) | (high < 0.5)).sum(axis=1)
    assert allowing <= 7 < ignoring


def test_the_interval_of_a_stable_model_is_hardly_wider():
    ignoring, allowing = (each.high - each.low for each in areas(1000, 0.4, 0))
    assert allowing == pytest.approx(ignoring, rel=0.05)
