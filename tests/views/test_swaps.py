from itertools import product

import numpy as np
import pytest

from robustkernel import MKLClassifierCV, datasets
from robustkernel._models.swaps import find_swaps
from robustkernel._views.swaps import FALSE_DISCOVERY_RATE, list_swaps


def evidence_of(swapped, random, shift=4):
    """The exact log Bayes factors of normal values, which a swap shifts."""
    return shift * random.normal(shift * swapped) - shift**2 / 2


@pytest.mark.parametrize("n_swaps", [0, 4, 30])
@pytest.mark.parametrize("overstated", [1, 1.3])
def test_the_list_keeps_to_the_false_discovery_rate(n_swaps, overstated):
    random, truth = np.random.default_rng(0), np.where(np.arange(200) < n_swaps, 1, -1)
    false, found = [], []
    for _ in range(60):
        real = evidence_of(truth[:, None] == np.arange(3), random)
        planted = evidence_of(np.ones((3, 300)), random)
        listed = list_swaps(overstated * real, overstated * planted, np.ones(200))
        false.append(np.sum((listed >= 0) & (listed != truth)) / max(np.sum(listed >= 0), 1))
        found.append(np.sum(listed[:n_swaps] == 1))
    assert np.mean(false) < FALSE_DISCOVERY_RATE + 0.02
    assert np.mean(found) >= 0.5 * n_swaps


def test_absent_views_and_rows_without_weight_are_never_listed():
    evidence = np.c_[np.where(np.arange(50) < 5, 1000.0, -5), np.full(50, -np.inf)]
    listed = list_swaps(evidence, np.full((2, 9), 5.0), np.arange(50).clip(max=1))
    assert listed.tolist() == [-1] + [0] * 4 + [-1] * 45


def test_data_without_swaps_seldom_has_any_listed():
    """Every entry is false here, so the rate is the share of tables that have any."""
    views, listed = {"a": [0, 1], "b": [2, 3], "c": [4, 5]}, []
    for shared, flips, seed in product([0, 2], [0, 0.2], range(12)):
        random, y = np.random.default_rng(seed), np.arange(150) % 2
        common = shared * np.tile(random.normal(size=(150, 2)), 3)
        X = random.normal(size=(150, 6)) + common + (1.5 + shared) * y[:, None]
        model = MKLClassifierCV(["linear"], views=views, Cs=[1], cv=3)
        listed.append(len(find_swaps(model.fit(X, datasets.flip_labels(y, flips)[0])).rows))
    assert np.count_nonzero(listed) <= FALSE_DISCOVERY_RATE * len(listed)
    assert max(listed) <= 3
