"""From the user's views and kernels to fitted kernels, and from those to an exact stack."""

import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from robustkernel._base.arrays import Array, Matrix, like, map_rows, take_rows, to_numpy
from robustkernel._base.outliers import WORTH_CLIPPING
from robustkernel._base.threads import parallel_map
from robustkernel._kernels import pairwise
from robustkernel._kernels.absence import among_whole_rows, has_gaps, whole_rows, zero_filled
from robustkernel._kernels.checks import check_kernel_matrix
from robustkernel._kernels.columns import Columns, measure_columns
from robustkernel._kernels.functions import KINDS, KernelFunction, fit_kernel
from robustkernel._kernels.moments import Moments, column_moments, scale_of
from robustkernel._kernels.spec import Kernel
from robustkernel._kernels.stack import Stack
from robustkernel._kernels.views import View, resolve_views

_FEW_COLUMNS = 5
_DISTANCES = {"laplacian": pairwise.manhattan, "chi2": pairwise.chi_squared}


@dataclass(frozen=True, eq=False)
class ViewKernel:
    """A kernel function on a view. It takes blocks of the whole table's rows."""

    name: str
    view: View
    function: KernelFunction

    def centres(self, X: Matrix, positions: np.ndarray) -> Matrix:
        return self.view(take_rows(X, positions))

    def __call__(self, X: Matrix, centres: Matrix, dtype: str | None = None) -> Array:
        return self.on_view(self.view(X), centres, dtype)

    def diagonal(self, X: Matrix) -> Array:
        if not has_gaps(rows := self.view(X)):
            return self.function.diagonal(rows)
        values = like(np.zeros(rows.shape[0]), rows)
        if len(whole := like(np.flatnonzero(whole_rows(rows)), rows)):
            values[whole] = self.function.diagonal(rows[whole])
        return values

    def on_view(self, rows: Matrix, centres: Matrix, dtype: str | None = None) -> Array:
        """Evaluate on rows that the view has already selected and scaled."""
        try:
            if has_gaps(rows) or has_gaps(centres):
                return among_whole_rows(self.function, rows, centres, dtype)
            return self.function(rows, centres, dtype)
        except ValueError as error:
            raise ValueError(f"kernel {self.name!r}: {error}") from error


def fit_bank(
    kernels: Any,
    views: Any,
    X: Matrix,
    weights: np.ndarray,
    column_names: Sequence[str] | None = None,
    standardize: bool = True,
    kernel_names: Sequence[str] | None = None,
    present: np.ndarray | None = None,
) -> tuple[list[ViewKernel], Columns]:
    """Return every view's kernels, and the measures of `X` that set their scaling and widths.

    Each view is measured on the rows that have it, if `present` gives those as (rows, views).
    """
    columns = resolve_views(views, X.shape[1], column_names)
    by_view = dict.fromkeys(columns, weights)
    if present is not None and not present.all():
        X = zero_filled(X)
        for name, has in zip(columns, present.T, strict=True):
            # A view that no row has is measured as zeros, and so found constant.
            by_view[name] = weights * has if weights[has].any() and not has.all() else weights
    measured, filled = _measure(X, columns, by_view, standardize)
    mean, variance = measured.moments
    # A column that varies only by the rounding of its mean must not be blown up into a feature.
    deviation = np.where(variance > (1e-15 * mean) ** 2, np.sqrt(variance), 0.0)
    sizes = scale_of(mean, deviation, filled)
    bank = []
    for name, specs in _specs_by_view(kernels, columns).items():
        used = columns[name]
        kinds = [spec.kind for spec in specs]
        # Tanimoto counts what two sets share, and chi2 takes no negative values.
        scaled = standardize and "tanimoto" not in kinds
        centred = scaled and not sparse.issparse(X) and "chi2" not in kinds
        scale = np.where(scaled & (deviation[used] > 0), sizes[used], 1.0)
        # Left as it is, one outlier would hold all of a linear kernel's scatter.
        limits = measured.limits(WORTH_CLIPPING, used)
        view = View(name, used, mean[used] if centred else None, scale, limits)
        centre = np.zeros(len(used)) if centred else mean[used] / scale
        spread = _Spread(view, X, by_view[name], centre, deviation[used] / scale)
        prefix = "" if views is None else f"{name}:"
        bank += [spread.fit(prefix + spec._label(), spec) for spec in specs]
    labels = name_kernels(kernel_names, [kernel.name for kernel in bank])
    return [replace(each, name=label) for each, label in zip(bank, labels, strict=True)], measured


def _measure(
    X: Matrix, columns: dict[str, np.ndarray], weights: dict[str, np.ndarray], count_filled: bool
) -> tuple[Columns, np.ndarray]:
    """Measure each view's columns under its own weights, and the share of them that is not zero."""
    measured, filled = None, np.ones(X.shape[1])
    for own in {id(each): each for each in weights.values()}.values():
        used = np.unique(np.concat([columns[name] for name in columns if weights[name] is own]))
        found = measure_columns(X, own, used)
        measured = measured or found
        for kept, new in zip(_arrays(measured), _arrays(found), strict=True):
            kept[..., used] = new[..., used]
        if count_filled:
            filled[used] = column_moments(X, own, _is_filled).mean[used]
    assert measured is not None
    return measured, filled


def _arrays(columns: Columns) -> tuple[np.ndarray, ...]:
    return *columns.moments, columns.range, columns.inlier_range, columns.inflation


def _is_filled(X: Matrix) -> Matrix:
    return X != 0


def name_kernels(given: Sequence[str] | None, defaults: list[str]) -> list[str]:
    """Return the given names, checked, or else the defaults with their repeats numbered."""
    if given is None:
        seen: Counter[str] = Counter()
        names = []
        for name in defaults:
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
        return names
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != len(defaults):
        raise ValueError(
            f"kernel_names has {len(names)} names, but there are {len(defaults)} kernels."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"kernel_names must differ, but {repeated[0]!r} is given more than once.")
    return names


def build_stack(bank: Sequence[ViewKernel], X: Matrix) -> Stack:
    """Return the kernel matrices of the rows `X`, in host memory."""
    planes = np.empty((len(bank), X.shape[0], X.shape[0]))
    present = np.ones((X.shape[0], len(bank)), bool)

    def fill(index: int) -> None:
        kernel = bank[index]
        if has_gaps(rows := kernel.view(X)):
            present[:, index] = whole_rows(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            planes[index] = to_numpy(kernel.on_view(rows, to_numpy(rows)))
        function = kernel.function
        trusted = not callable(function.kind) and function.coef0 >= 0
        if not (trusted and np.isfinite(planes[index].diagonal()).all()):
            check_kernel_matrix(planes[index], f"kernel {kernel.name!r}")

    parallel_map(fill, range(len(bank)), serial=X.shape[0] < 256)
    return Stack.of(planes.transpose(1, 2, 0), present)


def _specs_by_view(kernels: Any, views: dict[str, np.ndarray]) -> dict[str, list[Kernel]]:
    if not isinstance(kernels, Mapping):
        return {view: _specs(kernels, len(used)) for view, used in views.items()}
    if unknown := [name for name in kernels if name not in views]:
        raise ValueError(f"kernels has an entry for {unknown[0]!r}, but the views are {[*views]}.")
    return {
        view: _specs(kernels.get(view), len(used), f" of view {view!r}")
        for view, used in views.items()
    }


def _default_specs(n_columns: int) -> list[Kernel]:
    # On many columns a narrow rbf is nearly the identity, and would draw the weight that belongs to
    # slack onto an arbitrary view.
    width = 0.5 if n_columns <= _FEW_COLUMNS else 2.0
    # Divided by the view's variance, the linear kernel is of the others' size.
    linear = Kernel("poly", degree=1, name="linear")
    return [linear, Kernel("rbf", width=width), Kernel("rbf"), Kernel("laplacian")]


def _specs(kernels: Any, n_columns: int, place: str = "") -> list[Kernel]:
    if kernels is None:
        return _default_specs(n_columns)
    entries = list(kernels) if isinstance(kernels, list | tuple | np.ndarray) else [kernels]
    if not entries:
        raise ValueError(f"The list of kernels{place} is empty. Use None for the default ones.")
    specs = [each if isinstance(each, Kernel) else Kernel(each) for each in entries]
    for kind in (spec.kind for spec in specs):
        if not callable(kind) and np.ndim(kind):
            raise ValueError(
                'kernels describes kernels; it does not hold them. Use kernels="precomputed", '
                "and fit on np.stack(matrices, axis=-1)."
            )
        if not callable(kind) and kind not in KINDS:
            raise ValueError(
                f"The kernels{place} must be Kernel objects, callables or the names "
                f"{', '.join(KINDS)}; got {kind!r}."
            )
    return specs


class _Spread:
    """How a view's scaled rows lie around their mean, which sets its kernels' widths."""

    def __init__(
        self, view: View, X: Matrix, weights: np.ndarray, mean: np.ndarray, deviation: np.ndarray
    ) -> None:
        self._view, self._X, self._weights = view, X, weights
        self._mean, self._deviation = mean, deviation
        self._distances: dict[str, float] = {}

    def fit(self, name: str, spec: Kernel) -> ViewKernel:
        # These two rows have the view's mean and variance, which saves a pass over the data.
        rows = self._mean + np.outer([-1, 1], self._deviation)
        columns = Columns(
            Moments(self._mean, self._deviation**2), rows, rows, np.ones_like(rows[0])
        )
        try:
            if not 0 < check_scalar(spec.width, "width", numbers.Real) < np.inf:
                raise ValueError(f"width must be positive and finite; got {spec.width}.")
            gamma = self._gamma(spec) if spec.gamma is None else spec.gamma
            function = fit_kernel(spec.kind, rows, columns, gamma, spec.degree, spec.coef0)
        except (TypeError, ValueError) as error:
            raise type(error)(f"kernel {name!r}: {error}") from error
        assert isinstance(function, KernelFunction)
        return ViewKernel(name, self._view, function)

    def _gamma(self, spec: Kernel) -> float:
        variance = float(self._deviation @ self._deviation)
        if variance == 0:
            return 1.0
        if callable(spec.kind) or spec.kind not in _DISTANCES:
            return 1 / (spec.width**2 * variance)
        if spec.kind not in self._distances:
            self._distances[spec.kind] = self._mean_distance(spec.kind)
        # The chi-squared distance is a squared length.
        return 1 / (spec.width ** (2 if spec.kind == "chi2" else 1) * self._distances[spec.kind])

    def _mean_distance(self, kind: str) -> float:
        view, mean = self._view, self._mean[None]

        def total(rows: Matrix, weights: np.ndarray) -> float:
            return float(weights @ to_numpy(_DISTANCES[kind](view(rows), mean))[:, 0])

        return sum(map_rows(total, self._X, self._weights)) / self._weights.sum()
