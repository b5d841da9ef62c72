"""The leading principal components of each view's kernel, by which views are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.samples import Sample
from robustkernel._search.view_ridge import ViewFeatures
from robustkernel._solvers.plan import Request, view_rank

_MOST_EACH, _MOST_IN_ALL = 10, 120
_RANK = 128  # ample for so few components
_LEAST_VARIANCE = 1e-4  # of the view's whole scatter, which is 1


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
            weights = sample.targets.weights * has
            mapping, features = ViewFeatures.fit(kernel, X, weights, rank, request.seed)
            variances, axes = eigh((features.T * weights) @ features / (weights.sum() or 1.0))
            axes = axes[:, variances > _LEAST_VARIANCE][:, -most:]
            functions.append(mapping.expansion(axes))
            values.append(features @ axes)
        return cls(tuple(functions), tuple(values))

    def of(self, X: Matrix, present: np.ndarray) -> list[np.ndarray]:
        """Return the components of a block of other rows."""
        pairs = zip(self.functions, present.T, strict=True)
        return [to_numpy(function(X)) * has[:, None] for function, has in pairs]
