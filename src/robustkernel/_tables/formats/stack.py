"""Precomputed kernels in NumPy's .npy and .npz files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._tables.formats.limits import check_archive
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, quoted
from robustkernel._tables.table import Table, make_table


def read(path: Path, options: ReadOptions) -> Iterator[Table]:
    """An archive holds one stack or a matrix per kernel, and may hold vectors as columns."""
    check_archive(path)
    arrays = _load(path)
    given_names = arrays.pop("kernel_names", None)
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1}
    kernels = {name: array for name, array in arrays.items() if array.ndim > 1}
    # A lone vector is the labels for a stack in another file.
    stack, names = (None, ()) if len(vectors) == len(arrays) == 1 else _stack(path, kernels)
    count = len(next(iter(vectors.values())) if stack is None else stack)
    if given_names is not None:
        names = tuple(np.atleast_1d(given_names).astype(str).tolist())
    for name, vector in vectors.items():
        if len(vector) != count:
            raise InputError(
                f"{path}: {quoted(name)} has {len(vector)} values, but the kernels have "
                f"{count} rows. A stack's shape is (rows, training rows, kernels)."
            )
    columns = (pa.array(vector.tolist(), from_pandas=True) for vector in vectors.values())
    rows = range(1, count + 1)
    table = make_table(str(path), list(vectors), columns, rows, missing=options.missing)
    target = next(iter(table.columns)) if len(vectors) == 1 else None
    yield replace(table, matrix=stack, kernel_names=names, target=target)


def _load(path: Path) -> dict[str, NDArray]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {path.stem: loaded}
        with loaded:
            return dict(loaded)
    except ValueError:
        raise InputError(
            f"{path} is damaged or holds Python objects, which are never loaded. Save arrays of "
            "numbers or of strings, such as labels.to_numpy(dtype=str)."
        ) from None


def _stack(path: Path, kernels: dict[str, NDArray]) -> tuple[NDArray, tuple[str, ...]]:
    arrays = list(kernels.values())
    if all(array.dtype.kind in "fiub" for array in arrays):
        if len(arrays) == 1 and arrays[0].ndim == 3:
            return arrays[0], ()
        if len({array.shape for array in arrays}) == 1 and arrays[0].ndim == 2:
            if len(arrays) == 1:
                return arrays[0][:, :, None], ()
            return np.stack(arrays, axis=-1), tuple(kernels)
    found = ", ".join(f"{quoted(name)} {k.dtype} {k.shape}" for name, k in kernels.items())
    raise InputError(
        f"{path} must hold one numeric stack of shape (rows, training rows, kernels), or one "
        f"matrix per kernel, all of one shape. It holds {found or 'no matrix'}."
    )
