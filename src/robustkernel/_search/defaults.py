"""The settings that a search tries, given or derived from the features alone."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._kernels.columns import Columns, measure_columns
from robustkernel._kernels.functions import (
    KINDS_WITH_GAMMA,
    UNIT_KINDS,
    FittedKernel,
    KernelFunction,
    fit_kernel,
    reads_columns,
)
from robustkernel._kernels.scale import kernel_scales, largest_diagonal
from robustkernel._solvers.stiffness import require_solvable
from robustkernel.losses import Loss, _resolve

CS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
# A fine scale less than this many decades below the coarse one is within the reach of `CS`.
_DECADES_COVERED, _MOST_DECADES = 2, 10
LOSSES = ("rch",)
KERNELS = ("rbf", "laplacian")
# Each gamma is one of these over the kernel's typical distance between rows.
GAMMA_FACTORS = {
    "rbf": (1 / 16, 1 / 4, 1, 4),
    "laplacian": (0.75, 3),
    "chi2": (1 / 4, 1, 4),
    "poly": (1,),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """One kernel, and the settings that share its factor."""

    kernel: FittedKernel
    params: list[dict[str, Any]]  # as users name them
    settings: list[tuple[float, Loss]]


def candidates(
    X: Matrix,
    weights: np.ndarray,
    *,
    kernel: Any,
    gammas: Any,
    Cs: Any,
    losses: Any,
    degree: int,
    coef0: float,
) -> list[Candidate]:
    """Return the grid, grouped by kernel."""
    kinds = as_list(kernel, "kernel")
    if kinds == ["auto"]:
        kinds = list(KERNELS) if gammas is None else ["rbf"]
    if "precomputed" in kinds and len(kinds) > 1:
        raise ValueError('kernel="precomputed" cannot be searched together with other kernels.')
    named = [
        (loss, _resolve(loss)) for loss in as_list(LOSSES if losses is None else losses, "losses")
    ]
    columns = measure_columns(X, weights) if any(map(reads_columns, kinds)) else None
    grid = []
    for kind in kinds:
        for fitted, gamma in _widths(kind, X, columns, gammas, degree, coef0):
            values = default_Cs(fitted, X, weights) if Cs is None else positive_list(Cs, "Cs")
            if Cs is not None:
                require_solvable(min(values), largest_diagonal(fitted, X, weights))
            params = [
                {
                    "kernel": kind,
                    "gamma": gamma,
                    "C": C,
                    "loss": name if isinstance(name, str) else loss,
                }
                for name, loss in named
                for C in values
            ]
            grid.append(Candidate(fitted, params, [(C, loss) for _, loss in named for C in values]))
    return grid


def default_Cs(
    kernel: FittedKernel, X: Matrix, weights: np.ndarray, extend: bool = True
) -> list[float]:
    """Return `CS` over the kernel's coarse scale, then whole decades up to suit its fine one."""
    if isinstance(kernel, KernelFunction) and kernel.kind in UNIT_KINDS:
        return list(CS)
    coarse, fine = np.log10(kernel_scales(kernel, X, weights))
    more = round(coarse) - round(fine) if extend and coarse - fine > _DECADES_COVERED else 0
    Cs = [*CS, *(CS[-1] * 10.0 ** np.arange(1, 1 + min(more, _MOST_DECADES)))]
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
