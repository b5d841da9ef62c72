"""The trace criterion."""

from dataclasses import replace

import numpy as np

from robustkernel._kernels.stack import Stack
from robustkernel._solvers.weights.gauges import Norm, NormPlusIdentity
from robustkernel.criteria._base import Criterion
from robustkernel.criteria._task import Learned, Task


class Trace(Criterion):
    """Squared-hinge SVMs on kernels divided by the trace of their scatter matrix.

    A squared hinge is a hard margin on ``K + I / (2 C)``, so with ``C=None`` the identity is
    weighted like any other kernel and `C` is learned. The problem is convex, and rescaling a
    kernel does not change it.

    References
    ----------
    Liu, Wang, Yin, Zhu and Zhang, "An Efficient Approach to Integrating Radius Information into
    Multiple Kernel Learning", IEEE Transactions on Cybernetics 43(2), 2013.
    """

    name = "trace"
    takes_p = True

    @property
    def loss(self) -> str:
        return "squared_hinge"

    def _sizes(self, stack: Stack, scatters: np.ndarray) -> np.ndarray:
        return scatters

    def _learn(self, task: Task) -> Learned:
        if task.given_C is not None:
            return task.minimise(task.dual(self.loss), Norm(task.p))
        # At this C the ridge is the normalised identity, with the costs scaled to sum to n.
        unit = replace(task, given_C=(task.counts.sum() - 1) / (2 * task.costs.sum()))
        loads = np.append(np.zeros(len(task.stack)), 1.0)
        start = np.append(task.first_weights(), 1.0)
        learned = unit.minimise(unit.dual(self.loss, loads), NormPlusIdentity(task.p), start)
        return replace(learned, weights=learned.weights[:-1], C=unit.C / learned.weights[-1])


def is_plain_trace(criterion: Criterion) -> bool:
    """Whether `Trace`'s low-rank form and its screen of views apply. They call no method of it."""
    return type(criterion) is Trace
