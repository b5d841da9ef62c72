"""A kernel on the training rows, factorised once for every problem that is solved on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self, TypeAlias

import numpy as np

from robustkernel._base.arrays import Array, dtype_name, like, row_spans
from robustkernel._kernels.expansion import Expansion
from robustkernel._solvers.dca import Rival, Solution, Start, minimise
from robustkernel._solvers.problems import Options, Problems
from robustkernel._solvers.ridge import Ridge
from robustkernel._solvers.rows.local import Rows

# A single fit at the user's C, the comparison of a search's settings, or the fit of its choice.
Purpose: TypeAlias = Literal["fit", "screening", "refit"]

STATE_ARRAYS = 16  # per problem and row, that a block keeps between iterations
STATE_BYTES = 2**30  # the most that a batch takes unless max_memory says otherwise
# Above this C, times a row's weight and the kernel's diagonal, float32's round-off nears the
# regularisation, and ADMM can diverge.
FLOAT32_STIFFNESS = 500.0


def averaged(rows: Array, shares: np.ndarray) -> Array:
    """Average over the settings, where `rows` has a run of problems for each."""
    by_setting = rows.reshape(len(shares), rows.shape[0] // len(shares), -1)
    return (by_setting * like(shares[:, None, None], rows, dtype_name(rows))).sum(axis=0)


class Factor:
    """Solves batches of problems, and turns their coefficients into scores and models."""

    _rows: Rows
    _ridge: Ridge

    @property
    def rank(self) -> int:
        raise NotImplementedError

    def refine(self, Cs: Sequence[float], purpose: Purpose) -> None:
        """Under ``rank="auto"``, raise the rank for as long as it pays at one of these `Cs`."""

    def unseen_share(self) -> float:
        """Return the share of the kernel's trace that is left out, but that a refit could reach."""
        return 0.0

    def train_on(self, sets: np.ndarray) -> None:
        """Replace the training sets. The factorisation does not depend on them."""
        raise NotImplementedError

    def solve(
        self,
        problems: Problems,
        options: Options,
        start: Start | None = None,
        rival: Rival | None = None,
    ) -> Solution:
        """Solve the problems, as many at a time as memory allows."""
        spans = row_spans(len(problems), self._batch_size())
        parts = []
        for done, span in enumerate(spans):
            share = replace(options, progress=options.part(done / len(spans), 1 / len(spans)))
            resumed = start and Start(start.coef[span], start.rho[span])
            parts.append(
                minimise(self._rows, self._ridge, problems.take(span), share, resumed, rival)
            )
        return parts[0] if len(parts) == 1 else Solution.join(parts)

    def head_start(self, problems: Problems, options: Options) -> Start | None:
        """Return near solutions, if this factor has a cheap way to find them."""
        return None

    def values(self, coef: Array) -> np.ndarray:
        """Return the decision values on the training rows, (problems, rows)."""
        raise NotImplementedError

    def model(self, coef: Array, dual_sums: Array) -> tuple[Expansion, np.ndarray]:
        """Return the decision functions, and the positions of the rows that they need."""
        raise NotImplementedError

    def finished(
        self, problems: Problems, solution: Solution, shares: np.ndarray
    ) -> Callable[[], tuple[Expansion, np.ndarray]]:
        """Return a call that gives the best `model` of the average of settings under `shares`.

        The problems are each setting's outputs on one training set. The call may cost as much as
        a fit. It needs the factor open, and leaves it on other training sets.
        """
        support = averaged(abs(solution.dual_sums), shares)
        return partial(self.model, averaged(solution.coef, shares), support)

    def close(self) -> None:
        """Free what is held outside this process's memory."""

    def _batch_size(self) -> int:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
