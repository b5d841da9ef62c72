"""What all estimators share: validation, the life of a fit, and prediction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.arrays import Array, Matrix, is_dask, is_tensor, like, to_numpy
from robustkernel._base.caller import warn_caller
from robustkernel._base.tensors import full_precision
from robustkernel._classification.labels import Labels
from robustkernel._estimators.outliers import warn_of_outliers, watched
from robustkernel._estimators.rows import check_rows, computed_together
from robustkernel._estimators.validation import (
    accuracy,
    check_amounts,
    check_labels,
    check_request,
    r_squared,
)
from robustkernel._kernels.checks import check_kernel_matrix
from robustkernel._kernels.columns import Columns
from robustkernel._kernels.expansion import Expansion
from robustkernel._regression.amounts import Amounts
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status


class KernelEstimator(BaseEstimator):
    """A subclass's `fit` runs inside `_fitting` and sets `_expansion`."""

    verbose: bool
    _expansion: Expansion
    _training_range: np.ndarray | None  # (low and high, columns); None if it is not known
    _sources: np.ndarray | None = None  # the table column that each input column comes from
    _takes_gaps = False  # whether NaN passes validation, for the subclass to judge

    def _outputs(self, X: Any) -> Array:
        """Return a value per row if the model has one output, and otherwise a column for each."""
        check_is_fitted(self)
        X = self._validate_rows(X)
        if self._training_range is not None:
            X = watched(X, self._training_range, getattr(self, "feature_names_in_", None))
        with full_precision(X):
            scores = self._scores(X)
        return scores[:, 0] if len(self._expansion.intercept) == 1 else scores

    def _scores(self, X: Matrix) -> Array:
        return self._expansion(X)

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[Request]:
        """Yield the checked common parameters. A fit that fails leaves the model as it was."""
        request, before = check_request(self), dict(vars(self))
        try:
            self._training_range = None
            with full_precision(X), progress_bar() if self.verbose else nullcontext() as progress:
                yield replace(request, stopping=replace(request.stopping, progress=progress))
        except BaseException:
            self.__dict__ = before
            raise

    def _validate_training(
        self, X: Any, y: Any, sample_weight: Any, pairwise: bool = False
    ) -> tuple[Matrix, Any]:
        X = check_rows(self, X, fitting=True, gaps=self._takes_gaps)
        labels = self._validate_labels(y, sample_weight, X.shape[0])
        if pairwise:
            X = _dense_kernel(X)
            check_kernel_matrix(X, "the precomputed kernel")
        return X, labels

    def _note_columns(self, X: Matrix, labels: Any, columns: Columns) -> None:
        """Warn of outliers, and keep the range against which new rows are checked."""
        warn_of_outliers(X, labels.weights, columns, getattr(self, "feature_names_in_", None))
        # A table's encoder checks new rows itself, in their own names and units.
        self._training_range = columns.range if self._sources is None else None

    def _validate_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Any:
        """Return the checked targets, as `Labels` or as `Amounts`."""
        raise NotImplementedError

    def _validate_rows(self, X: Any) -> Matrix:
        X = check_rows(self, X, fitting=False, gaps=self._takes_gaps)
        return _dense_kernel(X) if self.__sklearn_tags__().input_tags.pairwise else X

    def _warn(self, status: Status) -> None:
        if status != "converged":
            warn_caller(
                f"{type(self).__name__} reached {status}={getattr(self, status)} before it "
                f"converged, and kept the best model so far. Raise {status} or tol; features on "
                "very different scales also slow it down.",
                ConvergenceWarning,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_expansion")


class KernelClassifier(ClassifierMixin, KernelEstimator):
    class_weight: Any
    classes_: np.ndarray

    def decision_function(self, X: Any) -> Array:
        """Return a score per row for two classes, positive for ``classes_[1]``; else one per class.

        A tensor gives a tensor on its device, and a Dask array a lazy Dask array.
        """
        return self._outputs(X)

    def predict(self, X: Any) -> Array:
        """Return each row's class, in the array library of `X` where that can hold the labels."""
        scores = self.decision_function(X)
        codes = (scores > 0) * 1 if scores.ndim == 1 else scores.argmax(axis=1)
        if is_dask(codes):
            return codes.map_blocks(self.classes_.take, meta=self.classes_[:0])
        if is_tensor(codes) and self.classes_.dtype.kind in "biuf":
            return like(self.classes_, codes)[codes]
        return self.classes_[to_numpy(codes)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted, weighted if weights are given."""
        X, y, sample_weight = computed_together(X, y=y, sample_weight=sample_weight)
        predicted, weights = to_numpy(self.predict(X)), to_numpy(sample_weight)
        return accuracy(to_numpy(y), predicted, weights)

    def _validate_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Labels:
        self.classes_, labels = check_labels(y, sample_weight, self.class_weight, n_rows)
        return labels


class KernelRegressor(RegressorMixin, KernelEstimator):
    def predict(self, X: Any) -> Array:
        """Return each row's amount. A tensor gives a tensor, and a Dask array a lazy Dask array."""
        return self._outputs(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the variance of `y` that the predictions explain, R squared."""
        X, y, sample_weight = computed_together(X, y=y, sample_weight=sample_weight)
        predicted, weights = to_numpy(self.predict(X)), to_numpy(sample_weight)
        return r_squared(to_numpy(y), predicted, weights)

    def _validate_labels(self, y: Any, sample_weight: Any, n_rows: int) -> Amounts:
        return check_amounts(y, sample_weight, n_rows)


def _dense_kernel(K: Matrix) -> Matrix:
    if is_dask(K) or hasattr(K, "tocsr"):
        raise TypeError("A precomputed kernel must be a dense array, not a sparse or a Dask one.")
    return K if is_tensor(K) or K.dtype.kind == "f" else K.astype(float)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a function that shows a stage and its share done, on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Fitting", total=1.0)
        # A bar that has once been full stops its clock.
        yield lambda stage, done: bar.update(task, description=stage, completed=min(done, 0.99))
        bar.update(task, description="Fitted", completed=1.0)
