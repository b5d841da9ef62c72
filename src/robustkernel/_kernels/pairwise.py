"""Products and distances between two sets of rows, dense, sparse or on a device."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel, manhattan_distances

from robustkernel._base.arrays import (
    Array,
    Matrix,
    cast,
    clip_,
    is_tensor,
    like,
    namespace,
    row_spans,
)

# Above this, float32 would lose the fourth digit of an exponent to cancellation.
FLOAT32_NORMS = 200.0


def inner_products(X: Matrix, Y: Matrix, dtype: str = "float64") -> Array:
    if not (sparse.issparse(X) or sparse.issparse(Y)):
        return cast(X, dtype) @ like(Y, X, dtype).T
    products = X.astype(float, copy=False) @ Y.astype(float, copy=False).T
    return cast(products.toarray() if sparse.issparse(products) else products, dtype)


def squared_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(X.astype(float, copy=False).power(2).sum(axis=1)).ravel()
    X = cast(X, "float64")
    return namespace(X).einsum("ij,ij->i", X, X)


def exponentiate(exponents: Array, clip: bool = True) -> Array:
    """Turn exponents that are at most zero into their exponentials, in place."""
    if clip:  # smaller values count for nothing, and denormal products are slow
        clip_(exponents, -25.0 if exponents.dtype.itemsize == 4 else -100.0, 0.0)
    return namespace(exponents).exp(exponents, out=exponents)


def gaussian_exponent(X: Matrix, Y: Matrix, gamma: float, dtype: str) -> Array:
    """Return ``-gamma |x - y|**2`` for each pair."""
    row_terms, column_terms = -gamma * squared_norms(X), -gamma * squared_norms(Y)
    if sparse.issparse(X) or sparse.issparse(Y):
        exponent = inner_products(X, Y) * (2 * gamma)
        return cast(exponent + row_terms[:, None] + column_terms, dtype)
    left = gaussian_side(X, gamma, row_terms, 1.0, dtype)
    right = gaussian_side(Y, gamma, 1.0, column_terms, dtype)
    exponent = left @ like(right, X).T
    # Only a pair of rows that are both far from the origin can be close and still cancel.
    if dtype == "float32" and all(t.min() < -FLOAT32_NORMS for t in (column_terms, row_terms)):
        far = row_terms < -FLOAT32_NORMS
        exponent[far] = cast(gaussian_exponent(X[far], Y, gamma, "float64"), dtype)
    return exponent


def gaussian_side(X: Array, gamma: float, first: Array, second: Array, dtype: str) -> Array:
    """Return scaled rows with two more columns, which let one product add the norms as well."""
    xp = namespace(X)
    padded = xp.empty((X.shape[0], X.shape[1] + 2), dtype=getattr(xp, dtype), device=X.device)
    padded[:, :-2] = cast(X, "float64") * (2 * gamma) ** 0.5
    padded[:, -2] = first
    padded[:, -1] = second
    return padded


def manhattan(X: Matrix, Y: Matrix) -> Array:
    if is_tensor(X):
        return namespace(X).cdist(cast(X, "float64"), like(Y, X, "float64"), p=1)
    if sparse.issparse(X) or sparse.issparse(Y):
        return manhattan_distances(_own_csr(X), _own_csr(Y))
    return cdist(X, Y, "cityblock")


def chi_squared(X: Matrix, Y: Matrix) -> Array:
    """Return ``sum (x - y)**2 / (x + y)`` for each pair."""
    if min(float(X.min()), float(Y.min())) < 0:
        raise ValueError(
            "Negative values in data passed to the chi2 kernel, which compares counts or "
            "histograms. Use another kernel for these features."
        )
    if sparse.issparse(X) or sparse.issparse(Y):
        return _sparse_chi_squared(_own_csr(X), _own_csr(Y))
    if not is_tensor(X):
        return -additive_chi2_kernel(np.array(X, dtype=float), np.array(Y, dtype=float))
    X, Y = cast(X, "float64")[:, None], like(Y, X, "float64")
    spans = row_spans(X.shape[0], 2**24 // Y.numel())
    parts = [((X[span] - Y) ** 2 / (X[span] + Y + 1e-300)).sum(axis=2) for span in spans]
    return namespace(X).concat(parts)


def _sparse_chi_squared(X: sparse.csr_array, Y: sparse.csr_array) -> np.ndarray:
    """Use ``(x - y)**2 / (x + y) = x + y - 4 x y / (x + y)``, whose last term is sparse."""
    distances = X.sum(axis=1)[:, None] + Y.sum(axis=1)
    columns = X.tocsc()
    for j in range(Y.shape[0]):
        stored = slice(Y.indptr[j], Y.indptr[j + 1])
        shared = columns[:, Y.indices[stored]]
        x, y = shared.data, np.repeat(Y.data[stored], np.diff(shared.indptr))
        distances[:, j] -= np.bincount(shared.indices, 4 * x * y / (x + y + 1e-300), X.shape[0])
    return distances


def _own_csr(X: Matrix) -> sparse.csr_array:
    """Copy to the one sparse layout that scikit-learn's distances accept; they sort it in place."""
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return X
