import numpy as np
import pytest

from robustkernel._regression.amounts import Amounts, quantiles
from robustkernel._regression.audit import slip


def test_a_whole_weight_acts_as_copies():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=40), random.integers(0, 4, 40)
    shares = np.linspace(0.05, 0.95, 19)
    expected = np.quantile(values.repeat(weights), shares, method="averaged_inverted_cdf")
    assert quantiles(values, weights, shares) == pytest.approx(expected)


def test_the_scale_ignores_wild_values_and_a_heap_of_zeros():
    values = np.random.default_rng(0).normal(0, 3, 4000)
    values[:40] = 1e12
    assert Amounts.of(values).scale == pytest.approx(3, rel=0.06)
    assert Amounts.of(np.r_[values, np.zeros(20_000)]).scale == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (5200, "looks too large by a factor of 100: 52 would fit"),
        (0.048, "looks too small by a factor of 1,000: 48 would fit"),
        (-51, "the sign looks wrong: 51 would fit"),
        (200, ""),
        (55, ""),
    ],
)
def test_a_slip_is_named_only_if_undoing_it_fits(given, said):
    assert slip(given, 50, 40, 60) == said
