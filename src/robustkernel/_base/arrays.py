"""The few operations that differ between NumPy, SciPy sparse, PyTorch and Dask arrays."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeAlias, TypeVar

import array_api_compat
import numpy as np
from scipy import sparse

from robustkernel._base.threads import parallel_map

Array: TypeAlias = Any  # a NumPy array or a tensor
Matrix: TypeAlias = Any  # an Array, a CSR matrix or a Dask array, with one row per sample
Result = TypeVar("Result")

is_tensor: Callable[[Any], bool] = array_api_compat.is_torch_array
is_dask: Callable[[Any], bool] = array_api_compat.is_dask_array

_SMALL = 2**13
_CACHE_ENTRIES = 2**18
_DEVICE_ENTRIES = 2**27


def is_dask_frame(X: Any) -> bool:
    return hasattr(X, "to_dask_array")


def namespace(x: Matrix) -> Any:
    """Return the array API namespace in which results for `x` are computed."""
    if isinstance(x, np.ndarray) or not is_tensor(x):
        return np
    return array_api_compat.array_namespace(x)


def on_accelerator(x: Matrix) -> bool:
    return is_tensor(x) and x.device.type != "cpu"


def to_numpy(x: Any) -> Any:
    """Bring a tensor or a Dask array into this process's memory; leave anything else alone."""
    if is_tensor(x):
        narrow = x.is_floating_point() and x.dtype.itemsize < 4  # NumPy has no bfloat16
        return (x.float() if narrow else x).detach().cpu().numpy()
    return x.compute() if is_dask(x) else x


def like(values: Array, other: Matrix, dtype: str | None = None) -> Array:
    """Return `values` on the device of `other`, as the named dtype or else as they are."""
    xp = namespace(other)
    if xp is np:
        return np.asarray(values, dtype=dtype)
    if isinstance(values, np.ndarray):
        values = np.array(values)  # PyTorch refuses read-only and reversed arrays
    return xp.asarray(values, dtype=dtype and getattr(xp, dtype), device=other.device)


def cast(x: Array, dtype: str) -> Array:
    return like(x, x, dtype)


def dtype_name(x: Array) -> str:
    return "float32" if x.dtype.itemsize == 4 else "float64"


def product(a: Array, b: Array) -> Array:
    """Return ``a @ b``. NumPy's operator would keep the GIL whenever the result is small."""
    return np.dot(a, b) if isinstance(a, np.ndarray) else a @ b


def clip(
    x: Array, low: float | None = None, high: float | None = None, in_place: bool = False
) -> Array:
    """Clip `x` into a new array, or in place, which the array API cannot express."""
    if not isinstance(x, np.ndarray):
        return x.clamp_(low, high) if in_place else x.clamp(low, high)
    out = x if in_place else None
    if x.size < _SMALL and (low is None or high is None):
        one_sided, limit = (np.maximum, low) if high is None else (np.minimum, high)
        return one_sided(x, x.dtype.type(limit), out=out)
    # Two limits are slower to call, but twice as fast per entry.
    return x.clip(-np.inf if low is None else low, np.inf if high is None else high, out=out)


def clip_(x: Array, low: float | None = None, high: float | None = None) -> Array:
    """Clip `x` in place."""
    return clip(x, low, high, in_place=True)


def clip_columns(X: Matrix, limits: np.ndarray | None) -> Matrix:
    """Clip a block of rows to (low and high, columns) `limits`, if there are any."""
    if limits is None:
        return X
    if not sparse.issparse(X):
        return namespace(X).clip(cast(X, "float64"), *like(limits, X))
    # A column whose limits exclude zero is mostly filled already.
    floor, X = np.clip(0.0, *limits), sparse.csr_array(X)
    values = np.clip(X.data, *limits[:, X.indices]) - floor[X.indices]
    floors = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(floor[None])
    return sparse.csr_array((values, X.indices, X.indptr), X.shape) + floors


def take_rows(X: Matrix, positions: np.ndarray) -> Matrix:
    """Return some rows of `X` in this process's memory, dense or sparse as `X` is."""
    if is_dask(X):
        order = np.argsort(positions)  # Dask slices sorted positions chunk by chunk
        return X[positions[order]].compute()[np.argsort(order)]
    if isinstance(X, np.ndarray) and X.flags.c_contiguous:
        return np.asarray(X.take(positions, axis=0))  # several times faster than indexing
    rows = to_numpy(X[like(positions, X)])
    return rows if sparse.issparse(rows) else np.asarray(rows)


def dense_columns(X: Matrix, columns: np.ndarray) -> np.ndarray:
    """Return some columns of a block of rows, in float64 and in this process's memory."""
    cells = to_numpy(X[:, like(columns, X)])
    return np.asarray(cells.toarray() if sparse.issparse(cells) else cells, dtype=float)


def row_spans(n_rows: int, most: int) -> list[slice]:
    """Cut the rows into runs of nearly equal length, none longer than `most`."""
    count = max(1, -(-n_rows // max(1, most)))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """Return the first row and others at even intervals: the worst few tend to be neighbours."""
    return rows[:: max(-(-len(rows) // most), 1)]


def chunk_spans(X: Matrix) -> list[slice]:
    """Return the rows of each chunk of a Dask array."""
    ends = np.cumsum(X.chunks[0]).tolist()
    return [slice(end - size, end) for size, end in zip(X.chunks[0], ends, strict=True)]


def stored_width(X: Matrix) -> int:
    """Return how many numbers a row holds, on average."""
    return X.nnz // max(1, X.shape[0]) + 1 if sparse.issparse(X) else int(np.prod(X.shape[1:]))


def map_rows(
    function: Callable[..., Result], X: Matrix, *aligned: np.ndarray, width: int = 0
) -> list[Result]:
    """Call `function(rows, *aligned)` on each block of rows, where those rows live.

    `aligned` are arrays with an entry per row. `width` is how many numbers per row the function
    makes; blocks are sized so that these stay in cache.
    """
    if is_dask(X):
        import dask

        chunks = X.rechunk({1: -1}).to_delayed().ravel()
        task = dask.delayed(partial(_map_chunk, function, width))
        jobs = [
            task(chunk, *(Packed(each[span]) for each in aligned))
            for chunk, span in zip(chunks, chunk_spans(X), strict=True)
            if span.stop > span.start
        ]
        return [result for results in dask.compute(*jobs) for result in results]
    entries = _DEVICE_ENTRIES if on_accelerator(X) else _CACHE_ENTRIES
    spans = row_spans(X.shape[0], max(128, entries // max(1, width, stored_width(X))))
    return parallel_map(
        lambda span: function(X[span], *(each[span] for each in aligned)),
        spans,
        serial=is_tensor(X),
    )


def _map_chunk(
    function: Callable[..., Result], width: int, X: Matrix, *aligned: "Packed"
) -> list[Result]:
    return map_rows(function, X, *(each.unpack() for each in aligned), width=width)


class Packed:
    """Labels or weights on their way to a worker, in as few bytes as is easy."""

    def __init__(self, values: np.ndarray) -> None:
        self._shape, self._dtype = values.shape, values.dtype
        if values.min() == values.max():
            values = values.flat[0]
        elif values.dtype.kind == "i" and values.min() >= 0:
            values = values.astype(np.min_scalar_type(values.max()))
        self._values = values

    def unpack(self) -> np.ndarray:
        return np.broadcast_to(self._values, self._shape).astype(self._dtype)


def dask_client() -> Any:
    """Return the client of the Dask cluster in use, or None."""
    if find_spec("distributed") is None:
        return None
    from distributed import get_client

    try:
        return get_client()
    except ValueError:
        return None
