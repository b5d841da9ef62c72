"""What the MKL classes share: their input, their weights and the combined kernel."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.arrays import Array, Matrix, is_dask, map_rows, namespace
from robustkernel._base.caller import warn_caller
from robustkernel._base.tensors import full_precision
from robustkernel._estimators.base import KernelEstimator
from robustkernel._estimators.mkl_sources import BankSource, PrecomputedSource, Source
from robustkernel._kernels.absence import has_gaps
from robustkernel._kernels.bank import fit_bank
from robustkernel._kernels.combined import CombinedKernel, CombinedStack, summands
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.stack_checks import (
    as_stack_array,
    check_test_stack,
    check_training_stack,
)
from robustkernel._kernels.views import resolve_views
from robustkernel._search.folds import Folds
from robustkernel._solvers.plan import Request
from robustkernel._solvers.problems import Responses
from robustkernel._views.columns import validate_by_view
from robustkernel._views.fallback import AmountFallback, Fallback, Router
from robustkernel._views.presence import (
    Presence,
    check_training_presence,
    with_absent_views,
)
from robustkernel._views.subsets import Subsets

_NAMES_SHOWN = 10


class MKLBase(KernelEstimator):
    """A subclass's `fit` starts with `_prepare`, and passes what it learns to `_set_weights`.

    It then sets `_fallback`, for rows that lack views.
    """

    kernels: Any
    views: Mapping[str, Any] | None
    kernel_names: Sequence[str] | None
    standardize: bool
    _combined: tuple[CombinedKernel | CombinedStack, ...]
    _fallback: Fallback | AmountFallback | None
    _takes_gaps = True

    def combined_kernel(self, X: Any, Y: Any = None) -> Array:
        """Return the learned kernel: the normalised kernels, weighted by `kernel_weights_`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features) or (n_rows, n_train, n_kernels)
            Rows of features, or a stack against the training rows if the kernels are precomputed.
        Y : array-like of shape (n_columns, n_features), optional
            Other rows of features; `X` by default. A stack takes none.

        Returns
        -------
        ndarray of shape (n_rows, n_columns)
            With weights per class, a last axis holds each class's kernel.
        """
        check_is_fitted(self)
        if self._precomputed and Y is not None:
            raise ValueError("A precomputed stack already holds both sets of rows; leave Y out.")
        X = self._validate_rows(X.compute() if hasattr(X, "dask") else X)
        Y = X if Y is None else self._validate_rows(Y.compute() if hasattr(Y, "dask") else Y)
        columns = np.arange(X.shape[1] if self._precomputed else Y.shape[0])
        with full_precision(X):
            matrices = [_matrix(kernel, X, kernel.centres(Y, columns)) for kernel in self._combined]
        return matrices[0] if len(matrices) == 1 else namespace(X).stack(matrices, axis=-1)

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, Any]:
        """Check the training data, and settle the kernels on it."""
        if not self._precomputed:
            _refuse_stack(X)
            validate = partial(self._validate_training, y=y, sample_weight=sample_weight)
            X, labels = validate_by_view(validate, X, self.views)
            columns, presence = getattr(self, "feature_names_in_", None), self._presence()
            present = presence.of(X)
            check_training_presence(present, list(presence.views or ()), labels)
            bank, measured = fit_bank(
                self.kernels,
                self.views,
                X,
                labels.weights,
                columns,
                self.standardize,
                self.kernel_names,
                present,
            )
            self._note_columns(X, labels, measured)
            return BankSource(X, bank, self.standardize, present), labels
        if self.views is not None:
            raise ValueError(
                'views selects columns of features, which kernels="precomputed" does not have. '
                "Name the kernels with kernel_names instead."
            )
        X = as_stack_array(X, self.kernel_names)
        names, present = check_training_stack(X, self.kernel_names), ~np.isnan(X.diagonal().T)
        self.n_features_in_ = len(X)
        self.__dict__.pop("feature_names_in_", None)
        labels = self._validate_labels(y, sample_weight, len(X))
        check_training_presence(present, names, labels)
        return PrecomputedSource(X, names, present), labels

    def _validate_rows(self, X: Any) -> Matrix:
        if not self._precomputed:
            X = with_absent_views(X, self.views, getattr(self, "feature_names_in_", None))
            X = validate_by_view(super()._validate_rows, X, self.views)
            if not is_dask(X) and has_gaps(X):  # a Dask array is checked as it is computed
                self._presence().of(X)
            return X
        X = as_stack_array(X, self.kernel_names)
        lacking = None if self._fallback is None else self._fallback.lacking
        return check_test_stack(X, self.n_features_in_, self.kernel_names_, lacking)

    def _presence(self) -> Presence:
        if self._precomputed:
            return Presence()
        names = getattr(self, "feature_names_in_", None)
        return Presence(resolve_views(self.views, self.n_features_in_, names), names)

    def _router(self) -> Router:
        used = {
            self.kernel_names_[each] if self._precomputed else each.view.name
            for term in self._expansion.terms
            for each in summands(term.kernel)
        }
        needed = np.array([view in used for view in self.view_weights_])
        return Router(self._expansion, needed, self._presence(), self._fallback)

    def _scores(self, X: Matrix) -> Array:
        return self._router()(X) if is_dask(X) or has_gaps(X) else self._expansion(X)

    def _view_kernels(self, source: Source, scales: np.ndarray) -> list[FittedKernel | None]:
        """Return the mean of each view's kernels, as `scales` normalise them."""
        own = [scales * [each == view for each in source.views] for view in self.view_weights_]
        return [source.combined(each) if each.any() else None for each in own]

    def _subsets(
        self,
        source: Source,
        scales: np.ndarray,
        responses: Responses,
        folds: Folds,
        request: Request,
    ) -> Subsets | None:
        if len(kernels := self._view_kernels(source, scales)) < 2:
            return None
        return Subsets.of(kernels, source.X, source.present, responses, folds, request)

    def _lacking(self, source: Source) -> np.ndarray | None:
        return ~source.present if self._precomputed and not source.present.all() else None

    def _set_weights(self, source: Source, shares: np.ndarray, scales: np.ndarray) -> None:
        """Store `shares`, `(1 or n_classes, n_kernels)`, of the kernels normalised by `scales`."""
        _warn_of_constants(source, scales == 0)
        self.kernel_names_ = source.names
        self.kernel_weights_ = shares[0] if len(shares) == 1 else shares
        self.view_weights_ = view_totals(source.views, self.kernel_weights_)
        self._combined = tuple(source.combined(row * scales) for row in shares)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.three_d_array = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        listed = self.kernels if isinstance(self.kernels, list | tuple) else [self.kernels]
        kinds = [getattr(kernel, "kind", kernel) for kernel in listed]
        tags.input_tags.positive_only = "chi2" in [k for k in kinds if isinstance(k, str)]
        return tags


def view_totals(views: Sequence[str], shares: np.ndarray) -> dict[str, Any]:
    """Sum the last axis of `shares` by view: a float per view, or an array for more axes."""
    totals: dict[str, Any] = {}
    for view, share in zip(views, np.moveaxis(shares, -1, 0), strict=True):
        totals[view] = totals.get(view, 0.0) + (share if share.ndim else float(share))
    return totals


def _matrix(kernel: CombinedKernel | CombinedStack, X: Matrix, centres: Any) -> Array:
    return namespace(X).concat(map_rows(lambda rows: kernel(rows, centres), X, width=X.shape[0]))


def _refuse_stack(X: Any) -> None:
    if getattr(X, "ndim", None) == 3:
        raise ValueError(
            f"X has shape {tuple(X.shape)}, but features are rows by columns. If it is a stack of "
            'kernel matrices, set kernels="precomputed".'
        )


def _warn_of_constants(source: Source, constant: np.ndarray) -> None:
    varying = {view for view, flat in zip(source.views, constant, strict=True) if not flat}
    places = dict.fromkeys(
        f"kernel {name!r}" if view in varying or view == name else f"view {view!r}"
        for name, view, flat in zip(source.names, source.views, constant, strict=True)
        if flat
    )
    if places:
        shown = ", ".join(list(places)[:_NAMES_SHOWN])
        more = f" and {len(places) - _NAMES_SHOWN} more" if len(places) > _NAMES_SHOWN else ""
        warn_caller(f"Weight zero for being constant on the training rows: {shown}{more}.")
