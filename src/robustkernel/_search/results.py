"""What a search returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from robustkernel._kernels.expansion import Expansion
from robustkernel._solvers.problems import Status, worst_status


@dataclass(frozen=True, eq=False)
class Screening:
    """`oof` is (settings, rows, outputs), and NaN for a row that no split holds out."""

    settings: list[dict[str, Any]]
    rows: np.ndarray
    oof: np.ndarray
    splits: list[tuple[np.ndarray, np.ndarray]]  # in positions among `rows`
    status: Status
    log_prior: np.ndarray | float = 0.0  # of each setting's weight in an average
    unseen: np.ndarray | float = 0.0  # the share of each kernel that only its refit can reach


@dataclass(frozen=True, eq=False)
class Average:
    """A weighted average of settings fitted on all rows, and its (rows, outputs) scores there."""

    model: Callable[[], Expansion]  # made on demand, since a discounted fit may replace it
    scores: np.ndarray
    rank: int
    n_iter: int
    status: Status

    @classmethod
    def of(cls, model: Callable[[], Expansion], parts: Sequence[Any]) -> Self:
        """Return the sum of `parts`, which each have every field but the model."""
        return cls(
            model=model,
            scores=np.sum([part.scores for part in parts], axis=0),
            rank=max(part.rank for part in parts),
            n_iter=max(part.n_iter for part in parts),
            status=worst_status(part.status for part in parts),
        )
