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
