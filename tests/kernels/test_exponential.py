import numpy as np
import pytest

from robustkernel._kernels import exponential


@pytest.mark.parametrize(("binary", "scale"), [(True, 1 / np.log(2)), (False, 1.0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_either_base_gives_the_exponential_and_no_denormal(monkeypatch, binary, scale, dtype):
    monkeypatch.setattr(exponential, "_BINARY", binary)
    monkeypatch.setattr(exponential, "SCALE", scale)
    exponents = np.linspace(-800, 0, 8001)
    values = exponential.exponentiate((scale * exponents).astype(dtype))
    np.testing.assert_allclose(values, np.exp(exponents), rtol=1e-5, atol=2e-11)
    assert values.min() ** 3 >= np.finfo(dtype).smallest_normal


@pytest.mark.parametrize("clip", [False, True])
def test_squarings_give_the_exponential_to_a_few_millionths(clip):
    slope, offset, mild, finish = exponential.SQUARINGS
    exponents = -np.geomspace(1e-9, 1e30 if clip else mild, 400_000)
    values = finish((slope * exponents + offset).astype(np.float32), clip)
    errors = abs(values - np.exp(exponents))
    assert errors.max() < 6e-6
    # Thousands of distant centres add up, so their errors must be far smaller.
    assert errors[exponents < -20].max() < 1e-8
    assert values.min() ** 3 >= np.finfo(np.float32).smallest_normal
