"""A kernel on the training rows, factorised once for every problem that is solved on it."""

from typing import NamedTuple, Protocol

import numpy as np

from robustkernel._base.arrays import Array, Matrix
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.blocks import Blocks


class Duals(NamedTuple):
    """Decision functions as sums of the kernels of some training rows."""

    support: np.ndarray
    coef: np.ndarray  # (support, outputs)
    intercept: np.ndarray

    def expansion(self, kernel: FittedKernel, X: Matrix) -> Expansion:
        if not len(self.support):
            return Expansion((), self.intercept)
        return Expansion.on_rows(kernel, X, *self)


class Factor(Protocol):
    """It never changes, holds no label and no solver's state, and calls no solver."""

    @property
    def kernel(self) -> FittedKernel: ...

    @property
    def X(self) -> Matrix: ...

    @property
    def rank(self) -> int: ...

    @property
    def rows(self) -> np.ndarray | slice:
        """The rows of `X` that the blocks hold."""

    @property
    def blocks(self) -> Blocks: ...

    @property
    def ridge(self) -> Ridge: ...

    def values(self, coef: Array) -> np.ndarray:
        """Return the decision values on all rows of `X`, (problems, rows)."""

    def duals(self, coef: Array) -> Duals:
        """Return the same functions as sums of the kernels of all the factor's centres."""
