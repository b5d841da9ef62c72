import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from robustkernel._classification.labels import Labels
from robustkernel._search.copies import find_copies
from robustkernel._search.folds import make_folds

RANDOM = np.random.default_rng(0)
DISTINCT = {
    "continuous": RANDOM.normal(size=(30, 3)),
    "one column": RANDOM.normal(size=(200, 1)),
    "a number beside flags": np.c_[RANDOM.normal(size=200), RANDOM.integers(2, size=(200, 3))],
    "many flags": RANDOM.integers(2, size=(200, 40)),
    "words": (RANDOM.random((100, 400)) < 0.05) * 1.0,
}
COINCIDING = {
    "four flags": RANDOM.integers(2, size=(300, 4)),
    "yes and no": pd.get_dummies(pd.DataFrame(RANDOM.choice(["y", "n"], (600, 8)))).to_numpy(),
    "four categories": np.eye(5)[RANDOM.integers(5, size=(600, 4))].reshape(600, -1),
    "one category": np.eye(100)[RANDOM.integers(100, size=300)],
    "one integer": RANDOM.integers(50, size=(600, 1)),
}


def originals(X, **options):
    return find_copies(X, np.ones(X.shape[0]), **options).original


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", DISTINCT)
def test_each_copy_is_traced_to_its_original(name, store):
    X = DISTINCT[name]
    rows = np.r_[np.arange(len(X)), np.random.default_rng(1).integers(len(X), size=len(X))]
    np.testing.assert_array_equal(originals(store(X[rows])), rows)


@pytest.mark.parametrize("name", COINCIDING)
def test_rows_that_merely_coincide_stay_separate(name):
    X = COINCIDING[name]
    assert len(np.unique(X, axis=0)) < 0.8 * len(X)
    np.testing.assert_array_equal(originals(X), np.arange(len(X)))


def discrete(levels, rows, seed=0):
    """Independent records with random labels."""
    random = np.random.default_rng(seed)
    return random.integers(levels, size=(rows, len(levels))), random.integers(2, size=rows)


def recalled(X, y, original):
    """The held-out accuracy of looking up equal rows, where a tie counts as half right."""
    cells, signs, right = np.unique(X, axis=0, return_inverse=True)[1], 2 * y - 1, 0
    for train, test in make_folds(5, X, Labels.of(y, 2).responses, original=original).splits:
        votes = np.bincount(cells[train], signs[train], cells.max() + 1)[cells[test]]
        right += np.sum(np.sign(votes) * signs[test] + 1) / 2
    return right / len(y)


@pytest.mark.parametrize("levels", [(40, 3, 2, 4), (2,) * 9, (6, 6, 6, 4)])
@pytest.mark.parametrize("times", [[2], [3], [7], [1, 2], [1, 2, 3]])
def test_copies_in_a_discrete_table_do_not_vouch_for_random_labels(levels, times):
    X, y = discrete(levels, 300)
    rows = np.random.default_rng(1).permutation(np.arange(300).repeat(np.resize(times, 300)))
    X, y = X[rows], y[rows]
    copies = find_copies(X, np.ones(len(y)), labels=y)
    assert recalled(X, y, np.arange(len(y))) > 0.65
    assert recalled(X, y, copies.original) == pytest.approx(0.5, abs=0.07)
    assert copies.records.sum() == pytest.approx(300, rel=0.12)


@pytest.mark.parametrize("times", [1, 2])
def test_equal_records_still_vouch_for_one_another(times):
    category = discrete((100,), 400)[0].repeat(times)
    X, y = np.eye(100)[category], np.random.default_rng(1).integers(2, size=100)[category]
    copies = find_copies(X, np.ones(len(y)), labels=y)
    assert len(y) - copies.count == pytest.approx(400, abs=2)
    assert recalled(X, y, copies.original) > 0.95


def test_a_weight_counts_as_repeating_a_discrete_row():
    X, y = discrete((40, 3, 2), 200)
    weighted = find_copies(X, np.full(200, 3.0), labels=y)
    repeated = find_copies(X.repeat(3, axis=0), np.ones(600), labels=y.repeat(3))
    np.testing.assert_allclose(weighted.records, repeated.records.reshape(-1, 3).sum(axis=1))
    assert weighted.records.sum() == pytest.approx(200, abs=10)


def test_a_kernel_shows_the_copies_among_its_rows():
    rows = np.tile(np.arange(30), 2)
    K = rbf_kernel(DISTINCT["continuous"][rows])
    np.testing.assert_array_equal(originals(K, pairwise=True), rows)
    np.testing.assert_array_equal(originals(np.stack([K, K**2], -1), pairwise=True), rows)
    K = rbf_kernel(COINCIDING["four flags"])
    np.testing.assert_array_equal(originals(K, pairwise=True), np.arange(300))


def test_chunks_of_a_dask_array_are_compared_with_each_other():
    rows = np.tile(np.arange(30), 2)
    X = pytest.importorskip("dask.array").from_array(DISTINCT["continuous"][rows], chunks=(25, 3))
    np.testing.assert_array_equal(originals(X), rows)


def test_a_weight_is_one_record_unless_chance_would_repeat_the_row():
    counts = np.r_[0, np.full(15, 40.0)]
    assert find_copies(DISTINCT["continuous"][:16], counts).records.sum() == 15
    cells = (np.arange(16)[:, None] >> np.arange(4)) & 1
    assert find_copies(cells, counts).records.sum() == 600


@pytest.mark.parametrize("groups", [None, np.arange(90) // 2])
def test_folds_keep_copies_and_groups_whole(groups):
    original = np.r_[np.arange(80), np.arange(0, 80, 8)]
    labels = Labels.of(original % 2, 2).responses
    splits = make_folds(5, None, labels, groups, original=original).splits
    assert len(splits) == 5
    for train, test in splits:
        assert not set(original[train]) & set(original[test])
        assert groups is None or not set(groups[train]) & set(groups[test])
