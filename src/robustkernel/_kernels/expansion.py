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
from robustkernel._kernels.pairwise import FLOAT32_NORMS, exponentiate, gaussian_side, squared_norms

_TILE, _TILE_ENTRIES = 512, 2**15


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
        size = max(_TILE, _TILE_ENTRIES // max(X.shape[0], 1))  # each tile has a fixed cost
        return [partial(self._tile, span) for span in row_spans(len(self.coef), size)]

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

    def rescaled(
        self, scale: np.ndarray | float, offsets: np.ndarray | float, dtype: str | None = None
    ) -> "Expansion":
        terms = tuple(
            replace(term, coef=(scale * term.coef.astype(float)).astype(dtype or term.coef.dtype))
            for term in self.terms
        )
        return Expansion(terms, scale * self.intercept + offsets)

    def mixed(self, matrix: np.ndarray, offsets: np.ndarray | float) -> "Expansion":
        """Return the expansion whose outputs are ``self(X) @ matrix + offsets``."""
        terms = tuple(
            replace(term, coef=(term.coef @ matrix).astype(term.coef.dtype)) for term in self.terms
        )
        return Expansion(terms, self.intercept @ matrix + offsets)

    def _block(self, tiles: list[Callable[[Matrix], Array]], X: Matrix) -> Array:
        scores = like(np.zeros((X.shape[0], 1)) + self.intercept, X)
        for tile in tiles if X.shape[0] else ():
            scores += tile(X)
        return scores


_MILD_EXPONENT = 60.0  # up to this size, no value or product is denormal


class GaussianSum:
    """Maps rows to ``kernel(rows, centres) @ coef``, preparing each row and centre only once."""

    def __init__(
        self, kernel: KernelFunction, centres: np.ndarray, coef: np.ndarray, tile: int
    ) -> None:
        self._kernel, self._dtype = kernel, dtype_name(coef)
        centres, self._gamma = kernel.shifted(centres), kernel.gamma
        norms = squared_norms(centres)
        self._reach = norms.max() ** 0.5
        side = gaussian_side(centres, self._gamma, 1.0, -self._gamma * norms, self._dtype)
        # Whole tiles fill the vector registers, which the even cuts of `row_spans` would not.
        spans = (slice(first, first + tile) for first in range(0, len(coef), tile))
        self._tiles = [(side[span].T.copy(), coef[span]) for span in spans]

    @property
    def precise(self) -> bool:
        """Whether the centres are near enough to the origin for their precision."""
        largest = self._gamma * self._reach**2
        return self._dtype == "float64" or largest <= FLOAT32_NORMS

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = self._kernel.shifted(X)
        norms = squared_norms(X)
        rows = gaussian_side(X, self._gamma, -self._gamma * norms, 1.0, self._dtype)
        clip = self._gamma * (norms.max() ** 0.5 + self._reach) ** 2 > _MILD_EXPONENT
        sums = np.zeros((len(X), self._tiles[0][1].shape[1]))
        for centres, coef in self._tiles:
            sums += product(exponentiate(product(rows, centres), clip), coef)
        return sums
