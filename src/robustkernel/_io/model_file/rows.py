"""Training rows, kept once however many terms of a model are centred on them."""

from collections.abc import Iterator
from hashlib import sha256

import numpy as np
from scipy import sparse

from robustkernel._base.arrays import Matrix


class RowTable:
    """The distinct rows of some matrices of one width and type, all dense or all CSR.

    Rows are alike if their bytes are, so 0.0 differs from -0.0, and from a sparse row's gap.
    """

    def __init__(self) -> None:
        self._positions: dict[bytes, int] = {}
        self._blocks: list[Matrix] = []

    def add(self, matrix: Matrix) -> np.ndarray:
        """Take in the rows that are new, and return where each row of `matrix` is in the table."""
        known, count = self._positions, len(self._positions)
        digests = (sha256(row).digest() for row in _row_bytes(matrix))
        positions = np.fromiter((known.setdefault(each, len(known)) for each in digests), np.int64)
        distinct, first = np.unique(positions, return_index=True)
        self._blocks.append(matrix[first[distinct >= count]])
        return positions

    def stacked(self) -> Matrix:
        if sparse.issparse(self._blocks[0]):
            return sparse.vstack(self._blocks, format="csr")
        return np.concat(self._blocks)


def _row_bytes(matrix: Matrix) -> Iterator[bytes]:
    if not sparse.issparse(matrix):
        return (row.tobytes() for row in matrix)
    indices, spans = matrix.indices.astype(np.int64), map(slice, matrix.indptr, matrix.indptr[1:])
    return (indices[span].tobytes() + matrix.data[span].tobytes() for span in spans)
