"""Whether a view's values belong with the other views of their row, by principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh
from sklearn.linear_model import RidgeCV

from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.features import KernelFeatures
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request, view_rank

_MOST_EACH, _MOST_IN_ALL = 10, 120
_RANK = 128  # ample for so few components
_LEAST_VARIANCE = 1e-4  # of the view's whole scatter, which is 1
_RIDGES = np.logspace(-1, 4, 11)
_FREEDOM = 8  # of Student's t, so that one odd component does not condemn a row
_LEAST_UNEXPLAINED = 0.01  # a view may be a copy of another


@dataclass(frozen=True, eq=False)
class ViewComponents:
    """A function per view, and its (rows, components) `values` on the sample.

    Components are zero where a row lacks the view.
    """

    functions: tuple[Expansion, ...]
    values: tuple[np.ndarray, ...]

    @classmethod
    def fit(
        cls,
        kernels: Sequence[FittedKernel | None],
        sample: Sample,
        present: np.ndarray,
        request: Request,
    ) -> Self:
        X, most = to_numpy(sample.X), int(np.clip(_MOST_IN_ALL // len(kernels), 1, _MOST_EACH))
        rank = min(view_rank(len(present), len(kernels), request), _RANK)
        functions, values = [], []
        for kernel, has in zip(kernels, present.T, strict=True):
            weights = sample.responses.weights * has
            mapping, features = KernelFeatures.fit(kernel, X, weights, rank, request.seed)
            variances, axes = eigh((features.T * weights) @ features / (weights.sum() or 1.0))
            axes = axes[:, variances > _LEAST_VARIANCE][:, -most:]
            functions.append(mapping.expansion(axes))
            values.append(features @ axes)
        return cls(tuple(functions), tuple(values))

    def of(self, X: Matrix, present: np.ndarray) -> list[np.ndarray]:
        """Return the components of a block of other rows."""
        pairs = zip(self.functions, present.T, strict=True)
        return [to_numpy(function(X)) * has[:, None] for function, has in pairs]


@dataclass(frozen=True, eq=False)
class ViewMatch:
    """A regression of one view's components on the other views', which takes no label.

    The variances of each component are those `overall`, and those `left` on held-out rows.
    """

    view: int
    coef: np.ndarray
    intercept: np.ndarray
    overall: np.ndarray
    left: np.ndarray

    @classmethod
    def fit(
        cls, view: int, components: Sequence[np.ndarray], counts: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Also return `log_ratio` of these rows, each left out in turn; zero without a count."""
        seen, ratios = counts > 0, np.zeros(len(counts))
        X, own, counts = _rest(view, components)[seen], components[view][seen], counts[seen]
        k = own.shape[1]
        if len(own) <= k + 1 or not k * X.shape[1]:  # nothing can be predicted, so all ratios are 1
            return cls(view, np.zeros((X.shape[1], k)), np.zeros(k), np.ones(k), np.ones(k)), ratios
        ridge = RidgeCV(_RIDGES, alpha_per_target=True, store_cv_results=True).fit(X, own, counts)
        errors = ridge.cv_results_.reshape(len(own), k, -1) / counts[:, None, None]
        errors = errors[:, np.arange(k), _RIDGES.searchsorted(ridge.alpha_)]
        overall, left = (np.average(each, axis=0, weights=counts) for each in (own**2, errors))
        overall += 1e-12
        left = np.maximum(left, _LEAST_UNEXPLAINED * overall)
        match = cls(view, ridge.coef_.reshape(k, -1).T, ridge.intercept_, overall, left)
        ratios[seen] = _log_density(errors, left) - _log_density(own**2, overall)
        return match, ratios

    def log_ratio(self, components: Sequence[np.ndarray]) -> np.ndarray:
        """Return the log of how much likelier the view is in its row than in a random one."""
        own = components[self.view]
        errors = own - _rest(self.view, components) @ self.coef - self.intercept
        return _log_density(errors**2, self.left) - _log_density(own**2, self.overall)


def _rest(view: int, components: Sequence[np.ndarray]) -> np.ndarray:
    return np.hstack([*components[:view], *components[view + 1 :]])


def _log_density(squares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return that of a multivariate t with these variances, up to a constant."""
    distances = (squares / variances).sum(axis=1) / (_FREEDOM - 2)
    return -((_FREEDOM + len(variances)) * np.log1p(distances) + np.log(variances).sum()) / 2
