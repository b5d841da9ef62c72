"""Decision functions as sums of kernels, evaluated a block of rows at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Array, Matrix, is_dask, like, map_rows, namespace
from robustkernel._kernels.functions import FittedKernel


@dataclass(frozen=True, eq=False)
class Term:
    """``kernel(X, centres) @ coef``, with `coef` of shape (centres, outputs)."""

    kernel: FittedKernel
    centres: Any
    coef: np.ndarray


@dataclass(frozen=True, eq=False)
class Expansion:
    """A sum of terms plus an intercept per output: one for two classes, else one per class."""

    terms: tuple[Term, ...]
    intercept: np.ndarray

    def __call__(self, X: Matrix) -> Array:
        """Return float64 scores of shape (rows, outputs), in the array library of `X`."""
        if is_dask(X):
            X = X.rechunk({1: -1})
            chunks = (X.chunks[0], (len(self.intercept),))
            return X.map_blocks(self.__call__, chunks=chunks, meta=np.empty((0, 0)))
        width = max((len(term.coef) for term in self.terms), default=1)
        return namespace(X).concat(map_rows(self._block, X, width=width))

    def rescaled(self, scale: float, offsets: np.ndarray) -> "Expansion":
        terms = tuple(replace(term, coef=scale * term.coef) for term in self.terms)
        return Expansion(terms, scale * self.intercept + offsets)

    def _block(self, X: Matrix) -> Array:
        scores = like(np.zeros((X.shape[0], 1)) + self.intercept, X)
        for term in self.terms if X.shape[0] else ():
            scores += term.kernel(X, term.centres) @ like(term.coef, X)
        return scores
