"""The settings that a search tries, given or derived from the features alone."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.columns import Columns
from robustkernel._kernels.functions import (
    KINDS_WITH_GAMMA,
    UNIT_KINDS,
    FittedKernel,
    KernelFunction,
    fit_kernel,
)
from robustkernel._kernels.scale import kernel_scales, largest_diagonal
from robustkernel._search.learners import FixedKernel, KernelLearner
from robustkernel._search.trials import Sample
from robustkernel._solvers.fit import SOFT_MARGIN, require_solvable
from robustkernel._solvers.plan import Purpose
from robustkernel._solvers.problems import Settings
from robustkernel.losses import Loss, _resolve

CS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
# A fine scale less than this many decades below the coarse one is within the reach of `CS`.
_DECADES_COVERED, _MOST_DECADES = 2, 10
LOSSES = ("rch",)
KERNELS = ("rbf", "laplacian")
# Each gamma is one of these over the kernel's typical distance between rows.
WIDTH_STEP = 4.0
GAMMA_FACTORS = {
    "rbf": (1 / 16, 1 / 4, 1, 4),
    "laplacian": (0.75, 3),
    "chi2": (1 / 4, 1, 4),
    "poly": (1,),
}


@dataclass(frozen=True, eq=False)
class Grid:
    """Learners, and the settings to try on each one's kernels. `Cs` is None unless it is given."""

    learners: Sequence[KernelLearner]
    Cs: list[float] | None
    losses: dict[Loss, Any]  # each as the user named it
    own_losses: dict[str, Loss]  # those that learners prefer, unless the user named any
    default_Cs: Sequence[float] | None = None  # the target's own, for a kernel of unit size

    @classmethod
    def of(cls, learners: Sequence[KernelLearner], Cs: Any, losses: Any) -> Self:
        names = as_list(LOSSES if losses is None else losses, "losses")
        named = {_resolve(name): name for name in names}
        own = {each.loss: _resolve(each.loss) for each in learners if each.loss and losses is None}
        return cls(learners, None if Cs is None else positive_list(Cs, "Cs"), named, own)

    @property
    def purpose(self) -> Purpose:
        return "search" if len(self.Cs or CS) * len(self.losses) > 1 else "folds"

    def settings(self, learner: KernelLearner, kernel: FittedKernel, sample: Sample) -> Settings:
        """Return the first settings to try on a learner, of which this is one kernel."""
        X, weights = sample.X, sample.responses.weights
        if self.Cs is not None:
            require_solvable(min(self.Cs), largest_diagonal(kernel, X, weights))
        usual = self.default_Cs or learner.Cs or CS
        Cs = self.Cs or (
            usual if learner.Cs else default_Cs(kernel, X, weights, learner.has_units(), usual)
        )
        own = self.own_losses.get(learner.loss or "")
        return [(C, loss) for loss in ([own] if own else self.losses) for C in Cs]

    def widened(
        self, settings: Settings, best: float, kernel: FittedKernel, sample: Sample
    ) -> Settings | None:
        """Return the settings with another decade of Cs, if the `best` is the end of a default."""
        Cs = sorted({C for C, _ in settings})
        if self.Cs is not None or Cs[0] < best < Cs[-1]:
            return None
        added = [C / 10 for C in Cs[:2]] if best == Cs[0] else [3 * best, 10 * best]
        if max(added) * largest_diagonal(kernel, sample.X, sample.responses.weights) > SOFT_MARGIN:
            return None
        losses = dict.fromkeys(loss for _, loss in settings)
        return [(C, loss) for loss in losses for C in sorted(Cs + added)]

    def named(self, setting: tuple[float, Loss]) -> dict[str, Any]:
        return {"C": setting[0], "loss": self.losses.get(setting[1], setting[1].name)}

    def in_order(self, learners: list[KernelLearner]) -> list[KernelLearner]:
        """Put the widths that a search has added beside those of their kind."""

        def kind(learner: KernelLearner) -> dict[str, Any]:
            return learner.identity | {"gamma": None}

        kinds = [kind(each) for each in learners]
        free = [each.params["gamma"] if each.rescaled(1) else 0 for each in learners]
        order = np.lexsort((free, [kinds.index(each) for each in kinds]))
        return [learners[index] for index in order]


def fixed_kernels(
    X: Matrix, columns: Columns | None, kernel: Any, gammas: Any, degree: int, coef0: float
) -> list[FixedKernel]:
    """Return a learner for each kind of kernel and gamma."""
    kinds = as_list(kernel, "kernel")
    if kinds == ["auto"]:
        kinds = list(KERNELS) if gammas is None else ["rbf"]
    if "precomputed" in kinds and len(kinds) > 1:
        raise ValueError('kernel="precomputed" cannot be searched together with other kernels.')
    return [
        FixedKernel(fitted, {"kernel": kind, "gamma": gamma}, gammas is None and _has_width(kind))
        for kind in kinds
        for fitted, gamma in _widths(kind, X, columns, gammas, degree, coef0)
    ]


def default_Cs(
    kernel: FittedKernel,
    X: Matrix,
    weights: np.ndarray,
    extend: bool = True,
    usual: Sequence[float] = CS,
) -> list[float]:
    """Return the `usual` over the kernel's coarse scale, then decades up to suit its fine one."""
    if isinstance(kernel, KernelFunction) and kernel.kind in UNIT_KINDS:
        return list(usual)
    coarse, fine = np.log10(kernel_scales(kernel, X, weights))
    more = round(coarse) - round(fine) if extend and coarse - fine > _DECADES_COVERED else 0
    Cs = [*usual, *(usual[-1] * 10.0 ** np.arange(1, 1 + min(more, _MOST_DECADES)))]
    return [float(C / 10.0 ** round(coarse)) for C in Cs]


def as_list(values: Any, name: str) -> list[Any]:
    values = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not values:
        raise ValueError(f"{name} is empty; give at least one value, or None for the default.")
    return values


def positive_list(values: Any, name: str) -> list[float]:
    values = as_list(values, name)
    if not all(isinstance(value, numbers.Real) and 0 < float(value) < np.inf for value in values):
        raise ValueError(f"{name} must be positive, finite numbers; got {values}.")
    return [float(value) for value in values]


def _has_width(kind: Any) -> bool:
    return kind in KINDS_WITH_GAMMA and kind in UNIT_KINDS


def _widths(
    kind: Any, X: Matrix, columns: Columns | None, gammas: Any, degree: int, coef0: float
) -> list[tuple[FittedKernel, float | str]]:
    """Return the kernel at each gamma; one that has none reports the default, "scale"."""
    fitted = fit_kernel(kind, X, columns, "scale", degree, coef0)
    if columns is None or not isinstance(fitted, KernelFunction) or kind not in KINDS_WITH_GAMMA:
        return [(fitted, "scale")]
    if gammas is None:
        distance = _typical_distance(kind, *columns.moments) or 1.0
        gammas = [factor / distance for factor in GAMMA_FACTORS[kind]]
    return [(replace(fitted, gamma=gamma), gamma) for gamma in positive_list(gammas, "gammas")]


def _typical_distance(kind: str, mean: np.ndarray, variance: np.ndarray) -> float:
    """Return the size of what gamma multiplies, so that a grid follows the features' units."""
    if kind == "laplacian":
        return float(np.sqrt(variance).sum())
    if kind == "chi2":
        return float((variance[mean > 0] / mean[mean > 0]).sum())
    return float((variance + mean**2).sum() if kind == "poly" else variance.sum())
