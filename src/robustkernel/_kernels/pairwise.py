"""Products and distances between two sets of rows, dense, sparse or on a device."""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel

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


def tanimoto(X: Matrix, Y: Matrix) -> Array:
    """Return ``x.y / (x.x + y.y - x.y)`` for each pair, and 1 for two rows of zeros."""
    shared = inner_products(X, Y)
    union = squared_norms(X)[:, None] + like(squared_norms(Y), X)
    union -= shared
    empty = union == 0
    shared[empty] = union[empty] = 1.0
    shared /= union
    return shared


def laplacian_exponent(X: Matrix, Y: Matrix, gamma: float, dtype: str) -> Array:
    """Return ``-gamma |x - y|_1`` for each pair."""
    if not (isinstance(X, np.ndarray) and isinstance(Y, np.ndarray)):
        return cast(manhattan(X, Y) * -gamma, dtype)
    if dtype == "float64" or not len(Y):
        return _dense_manhattan(X, Y, -gamma, dtype)
    # Measured from one of the rows, in the kernel's own units, neither an offset nor a scale costs
    # digits. Rows that are far from that one, or overflow, are done again.
    with np.errstate(over="ignore"):
        left, right = (np.subtract(each, Y[0], dtype=float) * gamma for each in (X, Y))
        exponent = _dense_manhattan(left, right, -1.0, dtype)
        if (far := exponent[:, 0] < -FLOAT32_NORMS).any():
            exponent[far] = _dense_manhattan(X[far], Y, -gamma, "float64")
    return exponent


def manhattan(X: Matrix, Y: Matrix) -> Array:
    """Return ``|x - y|_1`` for each pair, in float64."""
    if is_tensor(X):
        return namespace(X).cdist(cast(X, "float64"), like(Y, X, "float64"), p=1)
    if sparse.issparse(X) or sparse.issparse(Y):
        return _sparse_distances(X, Y, chi2=False)
    return _dense_manhattan(X, Y, 1.0, "float64")


def weighted_gaps(X: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``sum_i weights[i, j] * |X[i] - Y[j]|`` for each j, in the precision of `weights`."""
    from robustkernel._kernels import compiled

    dtype, padded = weights.dtype, len(X) + -len(X) % compiled.STEP
    rows, factors = np.zeros((padded, X.shape[1]), dtype), np.zeros((padded, len(Y)), dtype)
    rows[: len(X)], factors[: len(X)] = X, weights
    sums = np.zeros((X.shape[1], len(Y)), dtype)
    compiled.add_weighted_gaps(rows, np.array(Y.T, dtype, order="C"), factors, sums)
    return sums.T


def chi_squared(X: Matrix, Y: Matrix) -> Array:
    """Return ``sum (x - y)**2 / (x + y)`` for each pair."""
    if min(float(X.min()), float(Y.min())) < 0:
        raise ValueError(
            "Negative values in data passed to the chi2 kernel, which compares counts or "
            "histograms. Use another kernel for these features."
        )
    if sparse.issparse(X) or sparse.issparse(Y):
        return _sparse_distances(X, Y, chi2=True)
    if not is_tensor(X):
        return -additive_chi2_kernel(np.array(X, dtype=float), np.array(Y, dtype=float))
    X, Y = cast(X, "float64")[:, None], like(Y, X, "float64")
    spans = row_spans(X.shape[0], 2**24 // Y.numel())
    parts = [((X[span] - Y) ** 2 / (X[span] + Y + 1e-300)).sum(axis=2) for span in spans]
    return namespace(X).concat(parts)


def _dense_manhattan(X: np.ndarray, Y: np.ndarray, factor: float, dtype: str) -> np.ndarray:
    """Return `factor` times the distances. The copies give any input the loop's one layout."""
    from robustkernel._kernels import compiled

    width = X.shape[1]
    padded = width + -width % compiled.STEP
    rows, columns = np.zeros((len(X), padded), dtype), np.zeros((padded, len(Y)), dtype)
    rows[:, :width], columns[:width] = X, Y.T
    distances = np.zeros((len(X), len(Y)), dtype)
    compiled.add_manhattan(rows, columns, distances.dtype.type(factor), distances)
    return distances


def _sparse_distances(X: Matrix, Y: Matrix, chi2: bool) -> np.ndarray:
    """Both distances are ``|x|_1 + |y|_1``, less a term for each column that the rows share."""
    from robustkernel._kernels import compiled

    if X.shape[1] != Y.shape[1]:  # the loop checks no bounds
        raise ValueError(f"Rows of {X.shape[1]} and {Y.shape[1]} columns cannot be compared.")
    X, Y = _canonical(X), _canonical(Y)
    overlaps = np.zeros((X.shape[0], Y.shape[0]))
    compiled.add_overlaps(_stored(X), _stored(Y.tocsc()), chi2, overlaps)
    # A product sums in the loop's order, which leaves equal rows at a distance of zero.
    x_norms, y_norms = (abs(each) @ np.ones(X.shape[1]) for each in (X, Y))
    return clip_(np.subtract(x_norms[:, None] + y_norms, overlaps, out=overlaps), low=0.0)


def _canonical(X: Matrix) -> sparse.csr_array:
    """Copy to float64 rows that hold each non-zero once, in order, and no zero."""
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def _stored(X: sparse.csr_array | sparse.csc_array) -> tuple[np.ndarray, ...]:
    return X.indptr.astype(np.uintp), X.indices.astype(np.uintp), X.data
