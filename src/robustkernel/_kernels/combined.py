"""Weighted sums of kernels, which hold and evaluate only those of non-zero weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from robustkernel._base.arrays import Array, Matrix, cast, like, take_rows
from robustkernel._kernels.absence import has_gaps, whole_rows, zero_filled
from robustkernel._kernels.bank import ViewKernel
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.views import View


@dataclass(frozen=True, eq=False)
class CombinedKernel:
    """``sum_p coefficients[p] * kernels[p]`` on rows of features. Centres are kept by view."""

    kernels: tuple[ViewKernel, ...]
    coefficients: np.ndarray

    @classmethod
    def of(cls, bank: Sequence[ViewKernel], coefficients: np.ndarray) -> "CombinedKernel":
        used = np.flatnonzero(coefficients)
        return cls(tuple(bank[index] for index in used.tolist()), coefficients[used])

    def centres(self, X: Matrix, positions: np.ndarray) -> tuple[Matrix, ...]:
        rows = take_rows(X, positions)
        return tuple(view(rows) for view, _ in self._by_view())

    def __call__(self, X: Matrix, centres: tuple[Matrix, ...], dtype: str | None = None) -> Array:
        total = like(np.zeros((X.shape[0], centres[0].shape[0]), dtype), X)
        for (view, members), kept in zip(self._by_view(), centres, strict=True):
            rows = view(X)
            for index in members:
                values = self.kernels[index].on_view(rows, kept, dtype)
                values *= float(self.coefficients[index])
                total += values
        return total

    def diagonal(self, X: Matrix) -> Array:
        pairs = zip(self.coefficients, self.kernels, strict=True)
        return sum(float(coefficient) * kernel.diagonal(X) for coefficient, kernel in pairs)

    def with_centres(self, centres: tuple[Matrix, ...]) -> list[tuple[ViewKernel, float, Matrix]]:
        """Return each kernel with its coefficient and the centres of its view."""
        return [
            (self.kernels[index], float(self.coefficients[index]), kept)
            for (_, members), kept in zip(self._by_view(), centres, strict=True)
            for index in members
        ]

    def _by_view(self) -> list[tuple[View, list[int]]]:
        groups: dict[str, tuple[View, list[int]]] = {}
        for index, kernel in enumerate(self.kernels):
            groups.setdefault(kernel.view.name, (kernel.view, []))[1].append(index)
        return list(groups.values())


@dataclass(frozen=True, eq=False)
class CombinedStack:
    """The same sum on precomputed rows, `(n, n_train, n_kernels)`. Centres are positions."""

    precomputed: ClassVar[bool] = True
    kernels: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, coefficients: np.ndarray) -> "CombinedStack":
        used = np.flatnonzero(coefficients)
        return cls(used, coefficients[used])

    def centres(self, X: Array, positions: np.ndarray) -> np.ndarray:
        return np.asarray(positions)

    def __call__(self, X: Array, centres: np.ndarray, dtype: str | None = None) -> Array:
        used = X[:, like(centres[:, None], X), like(self.kernels, X)]
        return cast(self._sum(used), np.dtype(dtype).name)

    def diagonal(self, X: Array) -> Array:
        rows = like(np.arange(X.shape[0]), X)
        return self._sum(X[rows, rows][:, like(self.kernels, X)])

    def _sum(self, used: Array) -> Array:
        return cast(zero_filled(used), "float64") @ like(self.coefficients, used)


def rows_having(kernel: FittedKernel, X: Matrix) -> np.ndarray:
    """Return which training rows have the view of a sum's first kernel."""
    if isinstance(kernel, CombinedStack):
        return ~np.isnan(X[:, :, kernel.kernels[0]].diagonal())
    if isinstance(kernel, CombinedKernel) and has_gaps(X):
        return whole_rows(kernel.kernels[0].view(X))
    return np.ones(X.shape[0], bool)


def summands(kernel: FittedKernel) -> dict[Any, float]:
    """Return the coefficient of each kernel in a sum. Any other kernel is its own summand."""
    if not isinstance(kernel, CombinedKernel | CombinedStack):
        return {kernel: 1.0}
    return dict(zip(kernel.kernels, kernel.coefficients.tolist(), strict=True))


def combination(coefficients: dict[Any, float]) -> FittedKernel:
    """Return the kernel that has these `summands`."""
    kernels, values = tuple(coefficients), np.array(list(coefficients.values()))
    if isinstance(kernels[0], ViewKernel):
        return CombinedKernel(kernels, values)
    return (
        CombinedStack(np.array(kernels), values)
        if isinstance(kernels[0], np.integer)
        else kernels[0]
    )
