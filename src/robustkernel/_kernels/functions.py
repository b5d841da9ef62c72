"""Kernel functions with every parameter settled."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    clip_,
    clip_columns,
    is_tensor,
    like,
    namespace,
    row_spans,
    take_rows,
    to_numpy,
)
from robustkernel._base.outliers import WORTH_A_WARNING
from robustkernel._kernels import pairwise
from robustkernel._kernels.checks import check_kernel_matrix
from robustkernel._kernels.columns import Columns
from robustkernel._kernels.pairwise import exponentiate

KINDS = ("linear", "rbf", "laplacian", "poly", "cosine", "chi2", "tanimoto")
KINDS_WITH_GAMMA = ("rbf", "laplacian", "poly", "chi2")
UNIT_KINDS = ("rbf", "laplacian", "chi2", "tanimoto")  # 1 on the diagonal, in any units
_SAMPLE = 200

# A column whose mean lies this many deviations from zero is measured from that mean. That leaves
# rbf unchanged. It changes the linear kernel, though not the model, so there it must be large.
# The Laplacian kernel is unchanged too, and loses digits only to a large one in sparse rows.
_OFFSET_DEVIATIONS = 2.0
_SMALLEST_OFFSET = {"rbf": 0.0, "linear": 1e3, "laplacian": 1e3}


class FittedKernel(Protocol):
    """What factors and expansions need of a kernel. Centres are always in host memory."""

    def centres(self, X: Matrix, positions: np.ndarray) -> Any:
        """Return what must be kept of the training rows at `positions`."""

    def __call__(self, X: Matrix, centres: Any, dtype: str | None = None) -> Array:
        """Return a new (rows, centres) array on the device of `X`, float64 by default."""

    def diagonal(self, X: Matrix) -> Array:
        """Return the kernel of each training row with itself."""


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """A named kernel, or a callable that maps two sets of rows to their kernel matrix."""

    kind: str | Callable[[Any, Any], Any]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    origin: np.ndarray | None = None
    limits: np.ndarray | None = None  # (low and high, columns), to which rows are clipped

    def centres(self, X: Matrix, positions: np.ndarray) -> Matrix:
        return take_rows(X, positions)

    def __call__(self, X: Matrix, centres: Matrix, dtype: str | None = None) -> Array:
        dtype = np.dtype(dtype).name
        if callable(self.kind):
            return like(_call(self.kind, to_numpy(X), centres), X, dtype)
        if is_tensor(X) and sparse.issparse(centres):
            raise TypeError("This model was fitted on sparse rows; it cannot predict tensors.")
        X, centres = self.shifted(X), self.shifted(centres)
        if self.kind == "rbf":
            return exponentiate(pairwise.gaussian_exponent(X, centres, self.gamma, dtype))
        if self.kind == "laplacian":
            return exponentiate(pairwise.laplacian_exponent(X, centres, self.gamma, dtype))
        if self.kind == "chi2":
            return exponentiate(cast(pairwise.chi_squared(X, centres) * -self.gamma, dtype))
        if self.kind == "tanimoto":
            return cast(pairwise.tanimoto(X, centres), dtype)
        if self.kind == "cosine":
            products = pairwise.inner_products(X, centres) / _lengths(X)[:, None]
            return cast(products / like(_lengths(centres), X), dtype)
        return self._of_products(pairwise.inner_products(X, centres, dtype))

    def diagonal(self, X: Matrix) -> Array:
        if callable(self.kind):
            blocks = (to_numpy(X[span]) for span in row_spans(X.shape[0], 64))
            return like(np.concat([_call(self.kind, rows, rows).diagonal() for rows in blocks]), X)
        if self.kind in UNIT_KINDS:
            return like(np.ones(X.shape[0]), X)
        norms = pairwise.squared_norms(self.shifted(X))
        return cast(norms > 0, "float64") if self.kind == "cosine" else self._of_products(norms)

    def _of_products(self, products: Array) -> Array:
        if self.kind == "linear":
            return products
        return (self.gamma * products + self.coef0) ** self.degree

    def shifted(self, X: Matrix) -> Matrix:
        """Return the rows within their limits, and as measured from the origin."""
        X = clip_columns(X, self.limits)
        if self.origin is None:
            return X
        if not sparse.issparse(X):
            return X - like(self.origin, X)
        # The origin is zero except in columns that are mostly filled, so the rows stay sparse.
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        return sparse.csr_array(X) - ones @ sparse.csr_array(self.origin[None])


@dataclass(frozen=True)
class PrecomputedKernel:
    """Rows that already hold their kernel values against every training row."""

    precomputed: ClassVar[bool] = True

    def centres(self, X: Matrix, positions: np.ndarray) -> np.ndarray:
        return np.asarray(positions)

    def __call__(self, X: Matrix, centres: np.ndarray, dtype: str | None = None) -> Array:
        return cast(namespace(X).take(X, like(centres, X), axis=1), np.dtype(dtype).name)

    def diagonal(self, X: Matrix) -> Array:
        return cast(X.diagonal(), "float64")


def some_centres(centres: Any, span: slice) -> Any:
    """A kernel on several views keeps a tuple of centres."""
    return tuple(each[span] for each in centres) if isinstance(centres, tuple) else centres[span]


def is_precomputed(kernel: FittedKernel) -> bool:
    """Whether the kernel looks its values up, and so knows training rows by position alone."""
    return getattr(kernel, "precomputed", False)


def reads_columns(kind: Any) -> bool:
    """Whether a kernel takes a row's entries for features. A callable may take them for ids."""
    return isinstance(kind, str) and kind in KINDS


def fit_kernel(
    kind: Any,
    X: Matrix,
    columns: Columns | None,
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> KernelFunction | PrecomputedKernel:
    """Check a kernel's parameters, and settle those that depend on the training rows.

    Only a named kernel needs the measures of their `columns`.
    """
    if callable(kind):
        return _checked(KernelFunction(kind), X, "the kernel callable")
    if not isinstance(kind, str) or kind not in (*KINDS, "precomputed"):
        raise ValueError(
            f"kernel must be one of {', '.join(KINDS)}, precomputed, or a callable; got {kind!r}."
        )
    if kind == "precomputed":
        return PrecomputedKernel()
    check_scalar(degree, "degree", numbers.Integral, min_val=0)
    if not np.isfinite(check_scalar(coef0, "coef0", numbers.Real)):
        raise ValueError(f"coef0 must be finite; got {coef0}.")
    assert columns is not None
    mean, variance = columns.moments
    gamma = _resolve_gamma(gamma, mean, variance)
    # An outlier only sets its row apart under a distance, but in a product it outweighs all rows.
    limits = columns.limits(WORTH_A_WARNING) if kind in ("linear", "poly") else None
    origin = _origin(kind, mean, variance)
    kernel = KernelFunction(kind, gamma, int(degree), float(coef0), origin, limits)
    if kind == "poly" and coef0 < 0:
        return _checked(kernel, X, "the poly kernel with a negative coef0")
    return kernel


def _checked(kernel: KernelFunction, X: Matrix, name: str) -> KernelFunction:
    rows = take_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _SAMPLE))
    check_kernel_matrix(kernel(rows, rows), name)
    return kernel


def _resolve_gamma(gamma: Any, mean: np.ndarray, variance: np.ndarray) -> float:
    if isinstance(gamma, numbers.Real) and 0 <= float(gamma) < np.inf:
        return float(gamma)
    if not isinstance(gamma, str) or gamma not in ("scale", "auto"):
        raise ValueError(f'gamma must be "scale", "auto" or a non-negative number; got {gamma!r}.')
    spread = 1.0 if gamma == "auto" else variance.mean() + mean.var()
    return float(1 / (len(mean) * spread)) if spread > 0 else 1.0


def _origin(kind: str, mean: np.ndarray, variance: np.ndarray) -> np.ndarray | None:
    if kind not in _SMALLEST_OFFSET:
        return None
    offset = np.abs(mean) > np.maximum(_OFFSET_DEVIATIONS * variance**0.5, _SMALLEST_OFFSET[kind])
    return np.where(offset, mean, 0.0) if offset.any() else None


def _lengths(X: Matrix) -> Array:
    return clip_(pairwise.squared_norms(X), low=1e-300) ** 0.5


def _call(kernel: Callable[[Any, Any], Any], X: Matrix, Y: Matrix) -> np.ndarray:
    values = kernel(X, Y)
    values = np.array(values.toarray() if sparse.issparse(values) else values, dtype=float)
    if values.shape != (X.shape[0], Y.shape[0]):
        raise ValueError(
            f"The kernel callable must map {X.shape[0]} and {Y.shape[0]} rows to a matrix of "
            f"shape {(X.shape[0], Y.shape[0])}; it returned shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel callable returned NaN or infinity.")
    return values
