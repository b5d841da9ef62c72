import numpy as np
import pytest
from scipy.stats import rankdata, zscore

from robustkernel._kernels.warp import Warp

RNG = np.random.default_rng(0)
X = np.c_[
    RNG.normal(size=500),
    RNG.lognormal(0, 2, 500),
    RNG.exponential(size=500) * (RNG.random(500) < 0.2),
    RNG.random(500) < 0.1,
]
ONES = np.ones(len(X))


def test_levels_are_the_mean_of_ranks_and_clipped_scores():
    ranks, scores = ((rankdata(X, axis=0) - 0.5) / len(X) - 0.5) * 12**0.5, zscore(X)
    expected = (ranks + scores / np.sqrt(1 + scores**2 / 9)) / 2
    np.testing.assert_allclose(Warp.fit(X, ONES)(X), expected, atol=0.06)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_units_do_not_matter(unit):
    np.testing.assert_allclose(Warp.fit(X * unit, ONES)(X * unit), Warp.fit(X, ONES)(X), atol=1e-9)


def test_a_weight_is_a_repeated_row():
    counts = np.arange(len(X)) % 3 + 1
    repeated = Warp.fit(X.repeat(counts, axis=0), np.ones(counts.sum()))
    np.testing.assert_allclose(Warp.fit(X, counts)(X), repeated(X), atol=1e-9)


@pytest.mark.tensors
def test_tensors_get_the_same_levels_even_beyond_the_knots():
    torch = pytest.importorskip("torch")
    warp, rows = Warp.fit(X, ONES), np.vstack([X, 3 * X - 1])
    np.testing.assert_allclose(warp(torch.asarray(rows)), warp(rows), atol=1e-12)
