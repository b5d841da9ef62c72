"""Whether a precomputed stack has the right shape, and holds kernels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf
from sklearn.utils import gen_batches

from robustkernel._base.arrays import to_numpy
from robustkernel._kernels.absence import has_gaps
from robustkernel._kernels.bank import name_kernels
from robustkernel._kernels.checks import check_kernel_matrix
from robustkernel._kernels.stack import Stack

_HOW_TO_STACK = "np.stack(kernels, axis=-1)"
_SAMPLED_ROWS = 320


def as_stack_array(X: Any, kernel_names: Sequence[str] | None = None) -> np.ndarray:
    """Return `X` as floats of shape `(n, n_train, n_kernels)`, without copying if it is that."""
    _refuse_separate_matrices(X, kernel_names)
    if sparse.issparse(X):
        raise TypeError(f"Sparse precomputed kernels are not supported; use {_HOW_TO_STACK}.")
    array = np.asarray(to_numpy(X))
    if np.iscomplexobj(array):
        raise ValueError("Complex data not supported: a kernel's entries are real.")
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(
            'With kernels="precomputed", X must have shape (n_rows, n_train, n_kernels); '
            f"got {array.shape}. Build it with {_HOW_TO_STACK}."
        )
    return np.atleast_3d(array if array.dtype == np.float32 else array.astype(float, copy=False))


def check_training_stack(array: np.ndarray, kernel_names: Sequence[str] | None) -> list[str]:
    """Raise unless `array` holds kernel matrices on its last axis, and return their names."""
    if array.shape[0] != array.shape[1]:
        raise ValueError(
            'With kernels="precomputed", X must hold square matrices, in shape (n, n, n_kernels); '
            f"got {array.shape}. {_layout_hint(array.shape[1] == array.shape[2])}"
        )
    names = name_kernels(kernel_names, [f"kernel_{p}" for p in range(array.shape[2])])
    stack = training_stack(array)
    check_each(stack, names, _suspects(stack))
    return names


def training_stack(array: np.ndarray) -> Stack:
    """Return the stack, with zeros for each row and column of NaN. Other NaN are left to fail."""
    present = ~np.isnan(array.diagonal().T)
    if present.all():
        return Stack.of(array)
    lacking = ~(present[:, None] & present)
    # A value among the gaps fails too.
    return Stack.of(np.where(lacking, np.where(np.isnan(array), 0, np.nan), array), present)


def check_test_stack(
    array: np.ndarray, n_train: int, names: Sequence[str], lacking: np.ndarray | None = None
) -> np.ndarray:
    """Raise unless each row has a kernel's value against every training row, or against none.

    Return the array, with NaN against the (training rows, kernels) that are `lacking`.
    """
    if array.shape[1:] != (n_train, len(names)):
        first = array.shape[::2] == (len(names), n_train)
        raise ValueError(
            f"X must have shape (n_rows, {n_train}, {len(names)}): each new row against the "
            f"{n_train} training rows, for {len(names)} kernels; got {array.shape}. "
            + _layout_hint(first)
        )
    known = array = array if lacking is None else np.where(lacking, np.nan, array)
    if has_gaps(array):
        absent = np.isnan(array).all(axis=1, keepdims=True)
        known = np.where(absent if lacking is None else absent | lacking, 0, array)
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(known.sum(axis=0, dtype=float)).all(axis=0)
    if not finite.all():
        raise ValueError(f"kernel {names[int(finite.argmin())]!r} contains NaN or infinity.")
    return array


def check_each(stack: Stack, names: Sequence[str], which: Iterable[int]) -> None:
    """Check some of the matrices in full."""
    for index in which:
        check_kernel_matrix(stack.matrix(index), f"kernel {names[index]!r}")


def _suspects(stack: Stack) -> Iterable[int]:
    """Yield the kernels that a cheap screen cannot clear. Checking all in full would cost a fit.

    `u'K v - v'K u` for random vectors shows any entry that is asymmetric or not finite. A Cholesky
    factor tests the definiteness of a sample of the rows, or of all if they are few.
    """
    random, n = np.random.default_rng(0), stack.n_rows
    probes = random.standard_normal((4, n))
    sizes = np.abs(stack.diagonals).max(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        forms = np.einsum("un,vnp->uvp", probes, stack.products(probes))
        skew = np.abs(forms - forms.swapaxes(0, 1)).max(axis=(0, 1))
    symmetric = skew <= sizes * (2e-4 if stack.array.dtype == np.float32 else 2e-5)
    rows = np.sort(random.permutation(n)[:_SAMPLED_ROWS])
    for index, K in enumerate(_blocks(stack.array, rows)):
        if not (symmetric[index] and _is_definite(K, 1e-4 * sizes[index])):
            yield index


def _blocks(array: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each kernel on `rows`. Neighbours share cache lines, so several are read at once."""
    for span in gen_batches(array.shape[2], 2 * len(array) ** 2 // len(rows) ** 2):
        gathered = array[rows[:, None], rows, span]
        yield from (np.array(K, dtype=float, order="C") for K in np.moveaxis(gathered, -1, 0))


def _is_definite(K: np.ndarray, allowance: float) -> bool:
    K.flat[:: len(K) + 1] += allowance
    return dpotrf(K.T, lower=1, clean=0, overwrite_a=1)[1] == 0


def _layout_hint(kernels_first: bool) -> str:
    if kernels_first:
        return (
            "The kernels seem to be on the first axis, but they go on the last axis: "
            f"use np.moveaxis(X, 0, -1), or {_HOW_TO_STACK}."
        )
    return f"Kernels go on the last axis, as from {_HOW_TO_STACK}."


def _refuse_separate_matrices(X: Any, kernel_names: Sequence[str] | None) -> None:
    if isinstance(X, Mapping):
        kernel_names, X = list(X), list(X.values())
    if not isinstance(X, list | tuple) or not X or np.ndim(X[0]) != 2:
        return
    shapes = [np.shape(matrix) for matrix in X]
    if isinstance(X[0], list) and set(shapes) == {shapes[0]}:
        return  # nested lists, as from `tolist`
    names = name_kernels(kernel_names, [f"kernel_{p}" for p in range(len(X))])
    unequal = [
        f" They must also be of equal size, but kernel {name!r} has shape {shape} and "
        f"kernel {names[0]!r} has shape {shapes[0]}."
        for name, shape in zip(names, shapes, strict=True)
        if shape != shapes[0]
    ]
    raise ValueError(
        "X is a list of kernel matrices, but it must be one array with the kernels on the last "
        f"axis: pass {_HOW_TO_STACK}.{''.join(unequal[:1])}"
    )
