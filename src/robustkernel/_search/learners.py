"""Kernel learners, over which a search loops: from the rows of one training set to a kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.functions import (
    FittedKernel,
    KernelFunction,
    PrecomputedKernel,
    is_precomputed,
)
from robustkernel._solvers.plan import Request
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.stopping import Status


@dataclass(frozen=True, eq=False)
class Learned:
    """The kernel of some training sets, for some of the outputs.

    `matrix` gives its values among the rows that it was learned on, if that saves evaluating it.
    """

    kernel: FittedKernel
    folds: tuple[int, ...]
    outputs: slice = field(default_factory=lambda: slice(None))
    status: Status = "converged"
    matrix: Callable[[], np.ndarray] | None = None
    effort: int = 1  # as in `plan_fit`

    def on(self, X: Matrix) -> tuple[FittedKernel, Matrix]:
        """Return the cheapest kernel and rows that give these values on `X`."""
        return (self.kernel, X) if self.matrix is None else (PrecomputedKernel(), self.matrix())


class KernelLearner:
    """A subclass gives `params`, as `cv_results_` names the kernel, and `learn`."""

    params: dict[str, Any]
    learns_metric = False
    learns_steps = False  # a kind of metric
    Cs: Sequence[float] | None = None  # its own defaults, for a kernel of unit size
    loss: str | None = None

    def learn(
        self, X: Matrix, responses: Responses, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        """Return kernels for these training sets, each from the responses of its own set alone.

        The last of `responses.sets` is all rows. If `X` is a sample, its kernels serve on all rows.
        """
        raise NotImplementedError

    @property
    def identity(self) -> dict[str, Any]:
        """What tells it from the search's other learners."""
        return self.params

    def takes_samples(self, request: Request) -> bool:
        """Whether settings may be compared on a sample of the rows."""
        return True

    def rescaled(self, factor: float) -> "KernelLearner | None":
        """Return the learner whose gamma is `factor` times ours, if the search may choose it."""
        return None

    def has_units(self) -> bool:
        """Whether a faint part of the kernel may be faint only through the features' units."""
        return True

    def log_prior(self) -> float:
        """Return where its settings start in an average, once it has learned."""
        return 0.0


@dataclass(frozen=True, eq=False)
class FixedKernel(KernelLearner):
    """A kernel that owes nothing to the responses."""

    kernel: FittedKernel
    params: dict[str, Any]
    free_width: bool = False

    def learn(
        self, X: Matrix, responses: Responses, folds: Sequence[int], request: Request
    ) -> list[Learned]:
        return [Learned(self.kernel, tuple(folds))]

    def takes_samples(self, request: Request) -> bool:
        return not is_precomputed(self.kernel)

    def rescaled(self, factor: float) -> "FixedKernel | None":
        if not (self.free_width and isinstance(self.kernel, KernelFunction)):
            return None
        gamma = self.kernel.gamma * factor
        return FixedKernel(replace(self.kernel, gamma=gamma), self.params | {"gamma": gamma}, True)


def pooled(kernels: Sequence[Learned]) -> list[Learned]:
    """Join the training sets that have the same kernel, so that they share its factor."""
    pools: dict[tuple[int, Any], Learned] = {}
    for each in kernels:
        if (key := (id(each.kernel), each.outputs.start)) in pools:
            each = replace(pools[key], folds=pools[key].folds + each.folds)
        pools[key] = each
    return list(pools.values())
