import numpy as np
import pytest

from robustkernel._base import products

SHAPES = [
    (35, 129, 3000),
    (3, 257, 2048),
    (2, 129, 40),
    (129, 3001, 35),
    (256, 4000, 3),
    (1000, 18, 256),
    (20, 600, 90),
    (300, 300, 300),
    (1, 257, 5000),
    (0, 257, 5),
]


@pytest.mark.parametrize("in_strips", [True, False])
@pytest.mark.parametrize("layouts", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(("rows", "inner", "columns"), SHAPES)
def test_a_product_is_the_same_however_it_is_cut(
    monkeypatch, in_strips, layouts, rows, inner, columns
):
    monkeypatch.setattr(products, "_multiplies_directly", lambda: in_strips)
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (rows, inner)), rng.integers(-9, 9, (inner, columns))
    result = products.product(a.astype("f", order=layouts[0]), b.astype("f", order=layouts[1]))
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, a @ b)  # small integers are exact in float32
