"""When an iterative solver stops, and how it says why."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

Status: TypeAlias = Literal["converged", "max_iter", "max_time"]


def worst_status(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=["converged", "max_iter", "max_time"].index, default="converged")


@dataclass(frozen=True)
class Stopping:
    """A stopping rule. `deadline` is on the monotonic clock."""

    tol: float = 1e-3
    max_iter: int = 50_000
    stall: float = 0.0  # a DCA step that gains less than this share of the objective is the last
    deadline: float | None = None
    progress: Callable[[str, float], None] | None = None

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def report(self, stage: str, share_done: float) -> None:
        if self.progress is not None:
            self.progress(stage, share_done)

    def silent(self) -> Self:
        return replace(self, progress=None)

    def part(self, start: float, share: float) -> Self:
        """Return the rule for a piece of the work, which reports its progress as that piece."""
        return replace(self, progress=lambda stage, done: self.report(stage, start + share * done))

    def within(self, share: float) -> Self:
        """Return the rule with only a share of the time that is left."""
        if self.deadline is None:
            return self
        return replace(
            self, deadline=self.deadline - (1 - share) * (self.deadline - time.monotonic())
        )
