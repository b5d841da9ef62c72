"""The two sources of an MKL fit's kernels: a bank on features, and a precomputed stack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from robustkernel._base.arrays import Matrix, is_dask, to_numpy
from robustkernel._base.memory import require_memory
from robustkernel._kernels.bank import ViewKernel, build_stack
from robustkernel._kernels.combined import CombinedKernel, CombinedStack
from robustkernel._kernels.stack import Stack
from robustkernel._kernels.stack_checks import training_stack


@dataclass(frozen=True, eq=False)
class BankSource:
    """Training rows, and the kernels fitted to their views."""

    X: Matrix
    bank: Sequence[ViewKernel]
    standardized: bool
    present: np.ndarray  # (rows, views), of the rows that the kernels were fitted to

    @property
    def names(self) -> list[str]:
        return [kernel.name for kernel in self.bank]

    @property
    def views(self) -> list[str]:
        """The view of each kernel."""
        return [kernel.view.name for kernel in self.bank]

    @property
    def columns(self) -> np.ndarray:
        """The columns that are in some view."""
        return np.unique(np.concat([kernel.view.columns for kernel in self.bank]))

    def stack(self, n_problems: int, max_memory: int | None) -> Stack:
        """Return the exact matrices, unless they and the solver would not fit in memory."""
        _require_room(self.X.shape[0], len(self.bank), len(self.bank), n_problems, max_memory)
        return build_stack(self.bank, to_numpy(self.X) if is_dask(self.X) else self.X)

    def combined(self, coefficients: np.ndarray) -> CombinedKernel:
        return CombinedKernel.of(self.bank, coefficients)

    def on(self, X: Matrix) -> Self:
        return replace(self, X=X)


@dataclass(frozen=True, eq=False)
class PrecomputedSource:
    """The user's stack, `(n, n, n_kernels)`. Each kernel is a view of its own."""

    X: np.ndarray
    names: list[str]
    present: np.ndarray
    columns = None
    standardized = False

    @property
    def views(self) -> list[str]:
        return self.names

    def stack(self, n_problems: int, max_memory: int | None) -> Stack:
        _require_room(len(self.X), len(self.names), 0, n_problems, max_memory)
        return training_stack(self.X)

    def combined(self, coefficients: np.ndarray) -> CombinedStack:
        return CombinedStack.of(coefficients)

    def on(self, X: Matrix) -> Self:
        return replace(self, X=X)


Source = BankSource | PrecomputedSource


def _require_room(
    n_rows: int, n_kernels: int, built: int, n_problems: int, max_memory: int | None
) -> None:
    # The combined kernel with two temporaries, and each problem's factor at two sets of weights.
    entries = (built + 3 + 2 * n_problems) * n_rows**2
    entries += 4 * n_kernels * (n_kernels + n_problems * n_rows)
    what = f"An exact fit of {n_kernels} kernels on {n_rows:,} rows"
    require_memory(8 * entries, max_memory, what)
