"""Each column's part in the values of an `Expansion`. Parts sum to the value less a constant.

Every named kernel is a function of sums over the columns, such as a distance. On the way from
their means over some reference rows to their values for a row, the kernel changes by a secant
slope times the change of each sum, and that change is a sum over columns again. For a function of
one sum, these are the integrated gradients along that way. See docs/mathematics/metric.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from robustkernel._base.arrays import Matrix, row_spans, stored_width
from robustkernel._kernels import pairwise
from robustkernel._kernels.absence import has_gaps, whole_rows, zero_filled
from robustkernel._kernels.bank import ViewKernel
from robustkernel._kernels.combined import CombinedKernel
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import KernelFunction, reads_columns
from robustkernel._kernels.views import View

_FEW_OUTPUTS = 8
_BLOCK_ENTRIES = 2**18
_DISTANCES = {
    "rbf": lambda X, Y: -pairwise.gaussian_exponent(X, Y, 1.0, "float64"),
    "laplacian": pairwise.manhattan,
    "chi2": pairwise.chi_squared,
}


def has_parts(model: Expansion) -> bool:
    """Whether all its kernels are named ones. A callable or a given matrix hides the columns."""
    return all(
        isinstance(function, KernelFunction) and reads_columns(function.kind)
        for _, function, _, _ in _summands(model)
    )


class Attribution:
    """The parts of rows in host memory. Given `sources`, those of equal number are summed.

    A kernel on dense rows measures from the `reference` rows. One on sparse rows measures from a
    row of zeros, so that only the entries that are present have a part.
    """

    def __init__(self, model: Expansion, reference: Matrix) -> None:
        self._columns, self._n_outputs = np.arange(reference.shape[1]), len(model.intercept)
        self._sums = [
            (view, _Sum.of(function, centres, coef, view(reference) if view else reference))
            for view, function, centres, coef in _summands(model)
            if whole_rows(centres).any()
        ]

    def __call__(self, X: Matrix, sources: np.ndarray | None = None) -> np.ndarray:
        """Return (rows, columns, outputs) parts."""
        sources = self._columns if sources is None else sources
        parts = np.zeros((X.shape[0], sources.max() + 1, self._n_outputs))
        for span, columns, block in self._blocks(X):
            used, sums = _summed(sources[columns], block)
            parts[span, used] = sums.swapaxes(0, 1)
        return parts

    def deviations(self, X: Matrix, groupings: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return the parts' (sources, outputs) standard deviations, under each set of sources."""
        moments = [np.zeros((2, sources.max() + 1, self._n_outputs)) for sources in groupings]
        for _, columns, block in self._blocks(X):
            for sources, (mean, square) in zip(groupings, moments, strict=True):
                used, sums = _summed(sources[columns], block)
                mean[used] += sums.sum(axis=1) / X.shape[0]
                square[used] += np.einsum("cro,cro->co", sums, sums) / X.shape[0]
        return [np.sqrt((square - mean**2).clip(0)) for mean, square in moments]

    def _blocks(self, X: Matrix) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield some rows, the columns that have a part, and the (columns, rows, outputs) parts."""
        if not (self._sums and X.shape[0]):
            return
        width = max(stored_width(X) * self._n_outputs, *(len(each.coef) for _, each in self._sums))
        # Sparse rows share few columns, so a block of many would be mostly zeros.
        most = 8 if sparse.issparse(X) else np.clip(_BLOCK_ENTRIES // width, 16, 64)
        for span in row_spans(X.shape[0], most):
            found = []
            for view, each in self._sums:
                rows = view(X[span]) if view else X[span]
                columns, parts = each.parts(zero_filled(rows))
                if has_gaps(rows):  # an absent view has no part
                    parts[~whole_rows(rows)] = 0
                found.append((view.columns[columns] if view else columns, parts))
            used = np.unique(np.concat([columns for columns, _ in found]))
            block = np.zeros((len(used), span.stop - span.start, self._n_outputs))
            for columns, parts in found:
                block[used.searchsorted(columns)] += parts.swapaxes(0, 1)
            yield span, used, block


def _summed(sources: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `sources`, and the sum of each one's `parts`."""
    used, positions = np.unique(sources, return_inverse=True)
    members = (np.ones(len(sources)), (positions, np.arange(len(sources))))
    flat = parts.reshape(len(sources), np.prod(parts.shape[1:]))
    sums = sparse.csr_array(members, (len(used), len(sources))) @ flat
    return used, sums.reshape(len(used), *parts.shape[1:])


def _summands(model: Expansion) -> Iterator[tuple[View | None, Any, Matrix, np.ndarray]]:
    """Yield the view, function, centres and coefficients of every single kernel."""
    for term in model.terms:
        kernel, coef = term.kernel, term.coef.astype(float)
        if isinstance(kernel, CombinedKernel):
            for each, factor, centres in kernel.with_centres(term.centres):
                yield each.view, each.function, centres, factor * coef
        elif isinstance(kernel, ViewKernel):
            yield kernel.view, kernel.function, term.centres, coef
        else:
            yield None, kernel, term.centres, coef


@dataclass(frozen=True, eq=False)
class _Sum:
    """``kernel(X, centres) @ coef``, with what its reference rows give on average.

    `start` is each centre's distance from them, or its product with them. `means` is what each
    column adds to that: (centres, columns) for a distance, and else the first two moments.
    """

    kernel: KernelFunction
    centres: Matrix
    coef: np.ndarray
    start: np.ndarray
    start_norm: float
    means: np.ndarray | None

    @classmethod
    def of(
        cls, kernel: KernelFunction, centres: Matrix, coef: np.ndarray, reference: Matrix
    ) -> "_Sum":
        thin, kept, whole = sparse.issparse(centres), whole_rows(centres), whole_rows(reference)
        if not (kept.all() and whole.all()):  # some lack the view
            centres, coef = centres[kept], coef[kept]
            reference = reference[whole] if whole.any() else centres
        centres = _prepared(kernel, centres, thin)
        rows = sparse.csr_array((1, centres.shape[1])) if thin else _prepared(kernel, reference)
        start = _DISTANCES.get(str(kernel.kind), pairwise.inner_products)(rows, centres).mean(0)
        norm = float(pairwise.squared_norms(rows).mean())
        if thin:
            return cls(kernel, centres.tocsc(), coef, start, norm, None)
        return cls(kernel, centres, coef, start, norm, _means(kernel.kind, rows, centres))

    def parts(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns that have a part, and the (rows, those columns, outputs) parts."""
        X = _prepared(self.kernel, X, self.means is None)
        slopes = self._slopes(X)
        if self.means is not None:
            return np.arange(X.shape[1]), self._by_column(X, *slopes)
        columns, positions = np.unique(X.indices, return_inverse=True)
        parts = np.zeros((X.shape[0], len(columns), self.coef.shape[1]))
        for row, stored in enumerate(map(slice, X.indptr, X.indptr[1:])):
            centres = self.centres[:, X.indices[stored]].toarray()
            changes = _from_zero(self.kernel.kind, X.data[stored], centres)
            for slope, change in zip(slopes, changes, strict=False):
                pulls = slope[row, :, None] * self.coef
                pulls = pulls if len(change) > 1 else pulls.sum(axis=0, keepdims=True)
                parts[row, positions[stored]] += change.T @ pulls
        return columns, parts

    def _slopes(self, X: Matrix) -> tuple[np.ndarray, ...]:
        """Return (rows, centres) secant slopes: in the distance, or in x.z and then in x.x."""
        kind, gamma, start = self.kernel.kind, self.kernel.gamma, self.start
        if kind in _DISTANCES:
            end = _DISTANCES[kind](X, self.centres)
            fall = np.maximum(gamma * np.abs(end - start), 1e-300)
            top = pairwise.exponentiate(-gamma * np.minimum(end, start))
            slopes = gamma * top * (np.expm1(-fall) / fall)
            return (-2 * slopes, slopes) if kind == "rbf" else (slopes,)
        end = pairwise.inner_products(X, self.centres)
        if kind == "tanimoto":
            return self._tanimoto_slopes(end, pairwise.squared_norms(X)[:, None])
        if kind != "poly":
            return (np.ones_like(end),)
        a, b = (gamma * each + self.kernel.coef0 for each in (start, end))
        powers = (a**k * b ** (self.kernel.degree - 1 - k) for k in range(self.kernel.degree))
        return (gamma * sum(powers, np.zeros_like(end)),)

    def _tanimoto_slopes(self, end: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, ...]:
        start, sizes = self.start, pairwise.squared_norms(self.centres)
        first, last = self.start_norm + sizes - start, norms + sizes - end  # the unions
        with np.errstate(divide="ignore", invalid="ignore"):
            by_union = -(start + end) / (2 * first * last)
            by_product = (1 / first + 1 / last) / 2 - by_union
            # An empty centre's kernel is 1 with an empty row, and else 0.
            jump = ((norms == 0) * 1.0 - (self.start_norm == 0)) / (norms - self.start_norm)
        return np.where(sizes > 0, by_product, 0), np.where(
            sizes > 0, by_union, np.nan_to_num(jump)
        )

    def _by_column(
        self, X: np.ndarray, slopes: np.ndarray, by_norm: np.ndarray | None = None
    ) -> np.ndarray:
        assert self.means is not None
        kind, centres, means = self.kernel.kind, self.centres, self.means
        parts, used = np.zeros((*X.shape, self.coef.shape[1])), self.coef.any(axis=0)
        coef = self.coef[:, used]
        # Both ways sum the same terms. The first is faster for few outputs.
        if kind != "chi2" and used.sum() <= _FEW_OUTPUTS:
            for output, own in zip(np.flatnonzero(used), coef.T, strict=True):
                pulls = slopes * own
                parts[..., output] = (
                    pairwise.weighted_gaps(centres, X, pulls.T) - pulls @ means
                    if kind == "laplacian"
                    else pulls @ centres
                )
        else:
            for row, (x, slope) in enumerate(zip(X, slopes, strict=True)):
                terms = np.abs(x - centres) - means if kind == "laplacian" else centres
                terms = _chi2(x, centres) - means if kind == "chi2" else terms
                parts[row][:, used] = (terms.T * slope) @ coef
        if kind not in ("laplacian", "chi2"):
            parts *= (X - means[0])[..., None]
            if by_norm is not None:
                parts += (X**2 - means[1])[..., None] * (by_norm @ self.coef)[:, None]
        return parts


def _prepared(kernel: KernelFunction, X: Matrix, thin: bool = False) -> Matrix:
    """Return float64 rows as the kernel sees them, sparse if `thin`."""
    X = kernel.shifted(X).astype(float)
    X = normalize(X) if kernel.kind == "cosine" else X
    if not thin:
        return X.toarray() if sparse.issparse(X) else X
    X = sparse.csr_array(X)
    X.sum_duplicates()
    return X


def _means(kind: Any, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if kind == "laplacian":
        return pairwise.weighted_gaps(
            rows, centres, np.full((len(rows), len(centres)), 1 / len(rows))
        )
    if kind == "chi2":
        return sum((_chi2(row, centres) for row in rows), np.zeros(1)) / len(rows)
    return np.array([rows.mean(axis=0), np.mean(rows**2, axis=0)])


def _from_zero(kind: Any, row: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return what each entry of a row adds to the sums of `_slopes`, (centres, columns)."""
    if kind == "laplacian":
        return (np.abs(row - centres) - np.abs(centres),)
    if kind == "chi2":
        return (_chi2(row, centres) - centres,)
    return row * centres, row[None] ** 2


def _chi2(row: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (row - centres) ** 2 / (row + centres + 1e-300)
