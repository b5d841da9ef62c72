"""Decision functions as sums of kernels, evaluated a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    dtype_name,
    is_dask,
    like,
    map_rows,
    namespace,
    product,
    row_spans,
)
from robustkernel._kernels.functions import FittedKernel, KernelFunction, some_centres
from robustkernel._kernels.gaussian_sum import GaussianSum

_TILE = 512


@dataclass(frozen=True, eq=False)
class Term:
    """``kernel(X, centres) @ coef``, in the precision of `coef`, which is (centres, outputs)."""

    kernel: FittedKernel
    centres: Any
    coef: np.ndarray

    def tiles(self, X: Matrix) -> list[Callable[[Matrix], Array]]:
        """Return functions of some rows of `X` that sum to this term, and each stay in cache."""
        kernel, dense = self.kernel, all(isinstance(x, np.ndarray) for x in (X, self.centres))
        if dense and isinstance(kernel, KernelFunction) and kernel.kind == "rbf":
            whole = GaussianSum(kernel, self.centres, self.coef, _TILE)
            if whole.precise:
                return [whole]
        return [partial(self._tile, span) for span in row_spans(len(self.coef), _TILE)]

    def _tile(self, span: slice, X: Matrix) -> Array:
        values = self.kernel(X, some_centres(self.centres, span), dtype_name(self.coef))
        return product(values, like(self.coef[span], X))


@dataclass(frozen=True, eq=False)
class Expansion:
    """A sum of terms plus an intercept per output: one for two classes, else one per class."""

    terms: tuple[Term, ...]
    intercept: np.ndarray

    @classmethod
    def on_rows(
        cls,
        kernel: FittedKernel,
        X: Matrix,
        rows: np.ndarray,
        coef: np.ndarray,
        intercept: np.ndarray,
    ) -> "Expansion":
        """Return the single term that is centred on these `rows` of `X`."""
        return cls((Term(kernel, kernel.centres(X, rows), coef),), intercept)

    def __call__(self, X: Matrix) -> Array:
        """Return float64 scores of shape (rows, outputs), in the array library of `X`."""
        if is_dask(X):
            X = X.rechunk({1: -1})
            chunks = (X.chunks[0], (len(self.intercept),))
            return X.map_blocks(self.__call__, chunks=chunks, meta=np.empty((0, 0)))
        tiles = [tile for term in self.terms for tile in term.tiles(X)]
        width = min(max((len(term.coef) for term in self.terms), default=1), _TILE)
        return namespace(X).concat(map_rows(partial(self._block, tiles), X, width=width))

    def __add__(self, other: "Expansion") -> "Expansion":
        return Expansion(self.terms + other.terms, self.intercept + other.intercept)

    def rescaled(self, scale: np.ndarray | float, offsets: np.ndarray | float) -> "Expansion":
        terms = tuple(
            replace(term, coef=(scale * term.coef).astype(term.coef.dtype)) for term in self.terms
        )
        return Expansion(terms, scale * self.intercept + offsets)

    def _block(self, tiles: list[Callable[[Matrix], Array]], X: Matrix) -> Array:
        scores = like(np.zeros((X.shape[0], 1)) + self.intercept, X)
        for tile in tiles if X.shape[0] else ():
            scores += tile(X)
        return scores
