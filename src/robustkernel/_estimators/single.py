"""What the estimators of one kernel at one setting share."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.arrays import Matrix
from robustkernel._estimators.base import KernelEstimator
from robustkernel._estimators.rows import computed_together
from robustkernel._estimators.validation import check_positive
from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.functions import FittedKernel, fit_kernel, reads_columns
from robustkernel._kernels.linear import from_zero, is_linear, primal_weights
from robustkernel._solvers.fit import Fit
from robustkernel._solvers.plan import Request


class OneSetting(KernelEstimator):
    """A subclass gives `_fit_checked`."""

    C: float
    kernel: Any
    gamma: Any
    degree: int
    coef0: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on an array, DataFrame, sparse matrix, tensor or Dask array."""
        X, y, sample_weight = computed_together(X, y=y, sample_weight=sample_weight)
        with self._fitting(X) as request:
            check_positive(self.C, "C")
            X, labels = self._validate_training(X, y, sample_weight, self.kernel == "precomputed")
            columns = None
            if reads_columns(self.kernel):
                self._note_columns(X, labels, columns := measure_columns(X, labels.weights))
            kernel = fit_kernel(self.kernel, X, columns, self.gamma, self.degree, self.coef0)
            fit = self._fit_checked(kernel, X, labels, request)
            self._expansion = fit.expansion
            self.support_ = fit.support
            self._set_duals()
            self.objective_path_ = fit.objective_path
            self.row_weights_ = fit.row_weights
            self.rank_ = fit.rank
            self.n_iter_ = fit.n_iter
        self._warn(fit.status)
        return self

    def _fit_checked(self, kernel: FittedKernel, X: Matrix, labels: Any, request: Request) -> Fit:
        raise NotImplementedError

    @property
    def coef_(self) -> np.ndarray:
        """The weight of each feature, under a linear kernel."""
        check_is_fitted(self)
        terms = self._expansion.terms
        if not (is_linear(terms[0]) if terms else self.kernel == "linear"):
            raise AttributeError('coef_ exists only after a fit with kernel="linear".')
        zeros = np.zeros((len(self.intercept_), self.n_features_in_))
        return sum(map(primal_weights, terms), zeros)

    def _set_duals(self) -> None:
        """Describe `_expansion` in terms of the kernel as users would compute it."""
        self.intercept_ = self._expansion.intercept
        self.dual_coef_ = np.empty((len(self.intercept_), 0))
        for term in self._expansion.terms:
            self.dual_coef_ = term.coef.T
            if is_linear(term):
                self.dual_coef_, self.intercept_ = from_zero(term, self.intercept_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags
