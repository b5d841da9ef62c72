"""Which columns matter to a fitted model: to one row, and over all."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.arrays import Array, Matrix, is_dask, like, take_rows, to_numpy
from robustkernel._base.weights import even_sample
from robustkernel._estimators.base import KernelEstimator
from robustkernel._kernels.attribution import Attribution, has_parts
from robustkernel._search.result import FoldModels

_ROWS = 256  # on which importances are measured
_FEW_ROWS = 64  # from which parts are measured, and on which the folds are compared
_MOST_FOLDS = 10
_UNKNOWN = (
    "This model cannot say which columns matter: it has a precomputed or callable kernel, or was "
    "read from a file that is older than this feature. Fit it with a named kernel, or use "
    "sklearn.inspection.permutation_importance."
)


class Explained(KernelEstimator):
    """`_known_importances` and `_explain` can report by the `_sources` of the input columns."""

    n_features_in_: int
    _reference: Matrix | None
    _importances: np.ndarray | None  # (shares and their spreads, input columns)
    _source_importances: np.ndarray | None  # the same by table column, if there are `_sources`

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how much the parts of `explain` vary over the training rows."""
        return self._known_importances()[0]

    @property
    def feature_importances_std_(self) -> np.ndarray:
        """The standard deviation of those shares over the models of the folds."""
        return self._known_importances()[1]

    def explain(self, X: Any) -> Array:
        """Return each column's part in each row's `decision_function`, or predicted amount.

        A row's parts sum to that value less one constant, the value of an average row.

        Returns
        -------
        array of shape (n_rows, n_features) or (n_rows, n_features, n_classes)
            With two classes, a positive part speaks for ``classes_[1]``. The array is dense even
            if `X` is sparse. A tensor gives a tensor, and a Dask array a lazy Dask array.
        """
        return self._explain(X)

    def _explain(self, X: Any, sources: np.ndarray | None = None) -> Array:
        check_is_fitted(self)
        if self._reference is None:
            raise ValueError(_UNKNOWN)
        X, attribution = self._validate_rows(X), self._attribution(self._reference)
        if is_dask(X):
            X, shape = X.rechunk({1: -1}), attribution(self._reference[:0], sources).shape
            layout = {"chunks": (X.chunks[0], *shape[1:]), "meta": np.empty((0, 0, 0))}
            parts = X.map_blocks(partial(attribution, sources=sources), new_axis=2, **layout)
        else:
            parts = like(attribution(to_numpy(X), sources), X)
        return parts[..., 0] if len(self._expansion.intercept) == 1 else parts

    def _attribution(self, reference: Matrix) -> Callable[..., np.ndarray]:
        return Attribution(self._expansion, reference)

    def _measure_importances(self, X: Matrix, weights: np.ndarray, models: FoldModels) -> None:
        by_fold = models.side_by_side(range(min(len(models.folds.splits), _MOST_FOLDS)))
        self._reference = self._importances = self._source_importances = None
        if not has_parts(by_fold):
            return
        rows, few = (take_rows(X, even_sample(weights, most)) for most in (_ROWS, _FEW_ROWS))
        whole, folds = (Attribution(each, few) for each in (self._expansion, by_fold))
        n_outputs = len(self._expansion.intercept)
        groupings = [np.arange(X.shape[1]), *([] if self._sources is None else [self._sources])]
        finals, others = whole.deviations(rows, groupings), folds.deviations(few, groupings)
        measured = [
            np.array([_shares(final, n_outputs)[:, 0], _shares(other, n_outputs).std(axis=1)])
            for final, other in zip(finals, others, strict=True)
        ]
        self._reference, self._importances = few, measured[0]
        self._source_importances = None if self._sources is None else measured[1]

    def _known_importances(self, by_source: bool = False) -> np.ndarray:
        check_is_fitted(self)
        if self._importances is None:
            raise AttributeError(_UNKNOWN)
        if by_source and self._source_importances is not None:
            return self._source_importances
        return self._importances


def _shares(deviations: np.ndarray, n_outputs: int) -> np.ndarray:
    """Return (columns, models) shares. In a constant model all columns are alike."""
    totals = deviations.reshape(len(deviations), -1, n_outputs).sum(axis=2)
    totals[:, ~totals.any(axis=0)] = 1
    return totals / totals.sum(axis=0)
