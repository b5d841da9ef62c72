"""Sums of rbf kernels on dense rows, which is most of the work of predicting."""

import numpy as np

from robustkernel._base.arrays import dtype_name, product
from robustkernel._kernels.functions import KernelFunction
from robustkernel._kernels.pairwise import FLOAT32_NORMS, exponentiate, gaussian_side, squared_norms

_MILD_EXPONENT = 60.0  # up to this size, no value or product is denormal


class GaussianSum:
    """Maps rows to ``kernel(rows, centres) @ coef``, preparing each row and centre only once."""

    def __init__(
        self, kernel: KernelFunction, centres: np.ndarray, coef: np.ndarray, tile: int
    ) -> None:
        self._kernel, self._dtype = kernel, dtype_name(coef)
        centres, self._gamma = kernel.shifted(centres), kernel.gamma
        norms = squared_norms(centres)
        self._reach = norms.max() ** 0.5
        side = gaussian_side(centres, self._gamma, 1.0, -self._gamma * norms, self._dtype)
        # Whole tiles fill the vector registers, which the even cuts of `row_spans` would not.
        spans = (slice(first, first + tile) for first in range(0, len(coef), tile))
        self._tiles = [(side[span].T.copy(), coef[span]) for span in spans]

    @property
    def precise(self) -> bool:
        """Whether the centres are near enough to the origin for their precision."""
        largest = self._gamma * self._reach**2
        return self._dtype == "float64" or largest <= FLOAT32_NORMS

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = self._kernel.shifted(X)
        norms = squared_norms(X)
        rows = gaussian_side(X, self._gamma, -self._gamma * norms, 1.0, self._dtype)
        clip = self._gamma * (norms.max() ** 0.5 + self._reach) ** 2 > _MILD_EXPONENT
        sums = np.zeros((len(X), self._tiles[0][1].shape[1]))
        for centres, coef in self._tiles:
            sums += product(exponentiate(product(rows, centres), clip), coef)
        return sums
