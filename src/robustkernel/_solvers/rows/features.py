"""A factor's side of a row block: how coefficients and rows meet. It knows no label."""

import os
import weakref
from pathlib import Path
from tempfile import mkstemp
from typing import Any, Protocol

import numpy as np

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    dtype_name,
    like,
    namespace,
    product,
    to_numpy,
)


class FeatureMap(Protocol):
    """Nested features: a map of higher rank extends the features of the one before it."""

    @property
    def rank(self) -> int: ...

    @property
    def dtype(self) -> str: ...

    def features(self, X: Matrix, known: Array | None = None) -> Array:
        """Return (1 + rank, rows) features, the first of them constant."""


class Design(Protocol):
    """The linear map from coefficients to the decision values of some rows, and its transpose."""

    def values(self, coef: Array) -> Array:
        """Return new decision values, (problems, rows)."""

    def sums(self, weights: Array) -> Array:
        """Return the sums that the f-step needs of (problems, rows) `weights`."""


class Block(Protocol):
    weights: np.ndarray

    def design(self) -> Design: ...

    def distances(self) -> np.ndarray:
        """Return the rows' squared distances from the mean, in kernel space."""


class KernelBlock:
    """All rows of an exact fit, whose coefficients begin with the decision values."""

    def __init__(self, weights: np.ndarray, distances: np.ndarray) -> None:
        self.weights, self._distances = weights, distances

    def design(self) -> Design:
        return self

    def distances(self) -> np.ndarray:
        return self._distances

    def values(self, coef: Array) -> Array:
        return coef[:, : len(self.weights)] + 0.0

    def sums(self, weights: Array) -> Array:
        return weights


class Features:
    """The (1 + rank, rows) `array` of a block, while it is in memory."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def values(self, coef: Array) -> Array:
        return product(like(coef, self.array, dtype_name(self.array)), self.array)

    def sums(self, weights: Array) -> Array:
        weights = like(weights, self.array, dtype_name(self.array))
        # With few problems, BLAS is twice as fast this way round.
        return cast(product(self.array, weights.T), "float64").T


class FeatureBlock:
    """Rows `span` of `X` under a `basis`. Their features wait in memory, or on disk if it `spills`.

    They are computed at their first use, and so are still in cache for it.
    """

    def __init__(
        self,
        X: Matrix,
        span: slice,
        weights: np.ndarray,
        basis: FeatureMap | None = None,
        spills: bool = False,
    ) -> None:
        self._X, self._span, self.weights = X, span, weights
        self._basis, self._spills = basis, spills
        self._held: Array | Path | None = None
        self._nested: FeatureBlock | None = None  # whose features are the first of ours
        self._distances = np.zeros(len(weights))

    def under(self, basis: FeatureMap, share_held: float, nested: bool) -> "FeatureBlock":
        """Return the same rows under `basis`. The blocks after a share of `X` spill."""
        spills = self._span.stop > share_held * self._X.shape[0]
        block = FeatureBlock(self._X, self._span, self.weights, basis, spills)
        block._nested = self if nested and self._held is not None else None
        return block

    def design(self) -> Features:
        if self._held is None:
            return Features(self._compute())
        return Features(np.load(self._held) if isinstance(self._held, Path) else self._held)

    def distances(self, squares: np.ndarray | None = None) -> np.ndarray:
        """With `squares`, measure as if each feature were multiplied by the root of its entry."""
        if squares is not None:
            return to_numpy(Features(self.design().array ** 2).values(squares)).astype(float)
        if self._held is None:
            self._compute()
        return self._distances

    def values(self, coef: Array) -> np.ndarray:
        return to_numpy(self.design().values(coef))

    def gram(self, start: int, stop: int | None = None) -> Array:
        """Return the rows from `start` on of the first `stop` features' weighted Gram matrix."""
        features = self.design().array[:stop]
        if self.weights.min() != 1 or self.weights.max() != 1:
            features = features * cast(like(self.weights**0.5, features), dtype_name(features))
        old, new = features[:start], features[start:]
        # NumPy halves the work of a product with the same array's transpose.
        return cast(namespace(new).concat([new @ old.T, new @ new.T], axis=1), "float64")

    def moments(self) -> np.ndarray:
        """Return the weighted sums of the features and of their squares."""
        features = self.design().array
        return np.concat([to_numpy(Features(features**k).sums(self.weights[None])) for k in (1, 2)])

    def _compute(self) -> Array:
        assert self._basis is not None
        nested = self._nested
        known = None if nested is None else nested.design().array
        features = self._basis.features(self._X[self._span], known)
        added = features[1 if known is None else known.shape[0] :]
        self._distances = to_numpy(namespace(added).einsum("ij,ij->j", added, added)).astype(float)
        self._distances += 0.0 if nested is None else nested._distances
        self._held, self._nested = self._spilled(features) if self._spills else features, None
        return features

    def _spilled(self, features: np.ndarray) -> Path:
        handle, path = mkstemp(".npy", "robustkernel-")
        weakref.finalize(self, os.remove, path)
        with open(handle, "wb") as file:
            np.save(file, features)
        return Path(path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel without the features, which are larger than they are slow to compute."""
        return type(self), (self._X, self._span, self.weights, self._basis, self._spills)
