"""Several kernel matrices over the same rows, read in place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.utils import gen_batches

from robustkernel._base.blas import product

# Entries converted to float64 at a time: few enough to stay in cache until they are used.
_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class Stack:
    """Symmetric matrices `factors[p] * array[rows][:, rows][:, :, kernels[p]]`, never copied.

    `array` is `(n, n, n_kernels)`, of any real type and layout, and may be a memory map. All
    arithmetic is in float64, so that an objective and its gradient describe the same matrices.
    A row that lacks a kernel is zero in it, and false in `present`, which is (n, n_kernels).
    """

    array: np.ndarray
    rows: np.ndarray | None
    kernels: np.ndarray
    factors: np.ndarray
    present: np.ndarray | None = None

    @classmethod
    def of(cls, array: np.ndarray, present: np.ndarray | None = None) -> "Stack":
        """Return the stack of all rows and kernels of `array`."""
        count, present = array.shape[2], None if present is None or present.all() else present
        return cls(np.asarray(array), None, np.arange(count), np.ones(count), present)

    def __len__(self) -> int:
        return len(self.kernels)

    @property
    def n_rows(self) -> int:
        """The order of each matrix."""
        return len(self.array if self.rows is None else self.rows)

    def take(self, rows: np.ndarray) -> "Stack":
        """Return the matrices on distinct positions `rows`, such as a training fold."""
        if np.array_equal(rows, np.arange(self.n_rows)):
            return self
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def select(self, kernels: np.ndarray, factors: np.ndarray | float = 1.0) -> "Stack":
        """Return some of the matrices, each times its factor."""
        return replace(self, kernels=self.kernels[kernels], factors=self.factors[kernels] * factors)

    @cached_property
    def diagonals(self) -> np.ndarray:
        """The diagonals, `(n_kernels, n_rows)`."""
        rows = np.arange(len(self.array)) if self.rows is None else self.rows
        return self.array[rows, rows].T[self.kernels] * self.factors[:, None]

    def matrix(self, index: int) -> np.ndarray:
        """Return a copy of one matrix."""
        plane = self._restrict(self.array[:, :, self.kernels[index]])
        return np.multiply(plane, self.factors[index], dtype=float)

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the matrices, `(n_rows, n_rows)`."""
        n, _, count = self.array.shape
        full = np.zeros(count)
        full[self.kernels] = weights * self.factors
        used = np.flatnonzero(full)
        if self._planes is None:
            parts = [
                product(block.reshape(-1, count), full[:, None]) for _, block in self._blocks()
            ]
            combined = parts[0] if len(parts) == 1 else np.concatenate(parts)
        elif 3 * len(used) > count:
            combined = product(self._planes.reshape(count, -1).T, full)
        else:
            combined = sum((full[index] * self._planes[index] for index in used), np.zeros((n, n)))
        return self._restrict(combined.reshape(n, n))

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """Return `K_p v` for each row `v` of `vectors`, as `(n_vectors, n_rows, n_kernels)`."""
        n, _, count = self.array.shape
        padded = vectors
        if self.rows is not None:
            padded = np.zeros((len(vectors), n))
            padded[:, self.rows] = vectors
        if self._planes is None:
            products = np.zeros((len(vectors), n, count))
            for rows, block in self._blocks():
                flat = product(padded[:, rows], block.reshape(-1, n * count))
                products += flat.reshape(-1, n, count)
        else:
            products = product(padded, self._planes.reshape(-1, n).T).reshape(-1, count, n).mT
        if self.rows is not None:
            products = products[:, self.rows]
        return products[:, :, self.kernels] * self.factors

    def scatters(self, weights: np.ndarray) -> np.ndarray:
        """Return `tr(S_T) / n` of each kernel: its rows' mean squared distance to their mean."""
        shares, held = weights / weights.sum(), 1.0
        if self.present is not None:
            present = self.present if self.rows is None else self.present[self.rows]
            held = np.maximum(shares @ present[:, self.kernels], 1e-100)
        means = np.einsum("n,np->p", shares, self.products(shares[None])[0])
        return (self.diagonals @ shares - means / held) / held

    def centred_gram(self, shares: np.ndarray) -> np.ndarray:
        """Return the Frobenius products of the centred matrices, a row counting by its share."""
        rows = np.arange(len(self.array)) if self.rows is None else self.rows
        means = self.products(shares[None])[0]
        halves, roots = means - shares @ means / 2, np.sqrt(shares)
        gram = np.zeros((len(self), len(self)))
        for span in gen_batches(len(rows), max(8 * _BLOCK // (len(rows) * len(self)), 1)):
            block = self.array[np.ix_(rows[span], rows, self.kernels)] * self.factors
            block -= halves[span, None] + halves
            block = (block * np.outer(roots[span], roots)[:, :, None]).reshape(-1, len(self))
            gram += block.T @ block
        return gram

    def constant(self, scatters: np.ndarray) -> np.ndarray:
        """Return which kernels have a scatter that rounding their entries could explain."""
        rounding = 1e-6 if self.array.dtype == np.float32 else 1e-13
        return scatters <= rounding * np.abs(self.diagonals).mean(axis=1)

    @cached_property
    def _planes(self) -> np.ndarray | None:
        """The array with its kernels first, if it is float64 and lies that way in memory."""
        layouts = (self.array.transpose(2, 0, 1), self.array.T)
        usable = (each for each in layouts if each.flags.c_contiguous and each.dtype == np.float64)
        return next(usable, None)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        n, _, count = self.array.shape
        if self.array.dtype == np.float64 and self.array.flags.c_contiguous:
            yield slice(None), self.array
            return
        for rows in gen_batches(n, max(_BLOCK // (n * count), 1)):
            yield rows, self.array[rows].astype(np.float64, order="C")

    def _restrict(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if self.rows is None else matrix[np.ix_(self.rows, self.rows)]
