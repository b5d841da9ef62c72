import numpy as np
import pandas as pd
import pytest

from robustkernel import datasets


def test_uniform_flips_change_exactly_the_rows_returned():
    y = pd.Series(["cat", "dog", "elephant"] * 1000, index=np.arange(3000)[::-1])
    noisy, flipped = datasets.flip_labels(y, 0.2)
    np.testing.assert_array_equal(np.flatnonzero(noisy != y.to_numpy()), flipped)
    assert len(flipped) == 600
    assert np.mean(noisy[y == "cat"] == "elephant") == pytest.approx(0.1, abs=0.03)


def test_class_dependent_flips_touch_only_the_classes_named():
    y = np.repeat([True, False], [70, 30])
    noisy, flipped = datasets.flip_labels(y, {True: 0.3})
    assert len(flipped) == 21 and y[flipped].all() and noisy.dtype == bool
    assert y.sum() == 70


@pytest.mark.parametrize("n_classes", [2, 3])
def test_far_flips_are_rows_that_the_bayes_rule_is_sure_of(n_classes):
    data = datasets.make_gaussians(500, n_classes=n_classes)
    noisy, flipped = datasets.flip_far_labels(data.X, data.y, 0.1)
    np.testing.assert_array_equal(np.flatnonzero(noisy != data.y), flipped)
    assert len(flipped) == 50
    assert data.posterior(data.X)[flipped, data.y[flipped]].min() > 0.9


def test_given_margins_choose_the_pool():
    y = np.arange(10) % 2
    _, flipped = datasets.flip_far_labels(np.eye(10), y, 0.3, among=0.3, margins=np.arange(10))
    assert flipped.tolist() == [7, 8, 9]


def test_outliers_move_by_each_columns_own_spread():
    X = np.random.default_rng(0).normal(size=(4000, 2)) * [1, 100]
    noisy, moved = datasets.add_outliers(X, 0.25, scale=5)
    np.testing.assert_array_equal(np.flatnonzero((noisy != X).any(axis=1)), moved)
    np.testing.assert_allclose((noisy - X)[moved].std(axis=0), [5, 500], rtol=0.08)


@pytest.mark.parametrize(
    ("y", "rate", "cause"),
    [
        ([0, 1], 20, "20% is 0.2"),
        ([0, 1], float("nan"), "share"),
        ([0, 1], {2: 0.1}, "classes of y"),
        ([1, 1], 0.1, "two classes"),
        ([0.5, 1.7], 0.1, "continuous"),
    ],
)
def test_bad_input_is_named(y, rate, cause):
    with pytest.raises(ValueError, match=cause):
        datasets.flip_labels(y, rate)


def test_swapping_keeps_the_amounts_and_names_the_changed_rows():
    y = np.arange(50.0)
    noisy, swapped = datasets.swap_amounts(y, 0.2)
    assert len(swapped) == 10 and swapped.tolist() == np.flatnonzero(noisy != y).tolist()
    assert sorted(noisy) == y.tolist() == list(range(50))
