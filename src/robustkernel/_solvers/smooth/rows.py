"""The rows on which a series of solves works."""

from robustkernel._solvers.factors.multi import MultiFactor
from robustkernel._solvers.plan import FitPlan
from robustkernel._solvers.targets import Targets


class WorkingRows:
    """A factor with its labels. One in float64 takes its place once a solve needs that."""

    def __init__(self, factor: MultiFactor, targets: Targets, plan: FitPlan) -> None:
        self.factor, self.targets, self.plan = factor, targets, plan

    def prepare_for(self, C: float) -> None:
        if self.plan.is_stiff(C):
            self.use_float64()

    def use_float64(self) -> bool:
        """Change to float64, memory allowing, and return whether that is a change."""
        before, self.factor = self.factor.basis.dtype, self.factor.in_float64()
        return self.factor.basis.dtype != before
