import io

import numpy as np
import pytest

from robustkernel._tables.messages import InputError

K = np.arange(32.0).reshape(4, 4, 2)


def saved(write, *arrays, **named):
    buffer = io.BytesIO()
    write(buffer, *arrays, **named)
    return buffer.getvalue()


def test_a_stack_is_mapped_not_loaded(read):
    matrix = read(saved(np.save, K), "k.npy").matrix
    assert isinstance(matrix, np.memmap)
    np.testing.assert_array_equal(matrix, K)


@pytest.mark.parametrize(
    "arrays", [{"K": K, "kernel_names": ["a", "b"]}, {"a": K[..., 0], "b": K[..., 1]}]
)
def test_an_archive_with_labels(read, arrays):
    table = read(saved(np.savez, y=["007", "x", "007", "x"], **arrays), "k.npz")
    np.testing.assert_array_equal(table.matrix, K)
    assert (table.kernel_names, table.target) == (("a", "b"), "y")
    assert table.columns["y"].texts.values == ["007", "x"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"K": K, "y": np.array([{}] * 4)}, "Python objects"),
        ({"K": K, "y": [1, 2]}, "'y' has 2 values"),
        ({"a": K[..., 0], "b": K[:3, :3, 1]}, r"'b' float64 \(3, 3\)"),
        ({"y": [1, 2], "z": [1, 2]}, "no matrix"),
        ({"K": K[:2], "y": [1, 2]}, "moveaxis"),
    ],
)
def test_faults_are_named(read, learn, arrays, message):
    with pytest.raises(InputError, match=message):
        learn(read(saved(np.savez, **arrays), "k.npz"), "y")
