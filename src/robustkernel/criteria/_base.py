"""What all criteria share: preparing the kernels and rows, and reporting on a common scale."""

import numbers
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from robustkernel._base.params import Parameterised
from robustkernel._base.threads import borrow_cores
from robustkernel._kernels.stack import Stack
from robustkernel._kernels.stack_checks import as_stack_array
from robustkernel._solvers.plan import is_tiny
from robustkernel._solvers.stopping import Stopping
from robustkernel.criteria._task import Learned, Task

_BY_NAME: dict[str, type["Criterion"]] = {}
_HARD_MARGIN = 1e12
ALL_CONSTANT = (
    "Every kernel is constant on the training rows, so none can tell the classes apart. "
    "Check that the features vary and that no gamma is near zero."
)


@dataclass(frozen=True, eq=False)
class Solution:
    """Kernel weights, and the SVMs on ``sum_p kernel_weights[p] * scales[p] * K_p``.

    Attributes
    ----------
    kernel_weights : ndarray of shape (n_kernels,)
        Shares of the normalised kernels, summing to 1.
    scales : ndarray of shape (n_kernels,)
        What normalises each kernel; zero for a constant one.
    C : float
        The cost at which an SVM with the criterion's `loss` on that sum gives this model.
    dual_coef : ndarray of shape (n_problems, n_rows)
    intercept : ndarray of shape (n_problems,)
    objective, gap : float
        The criterion's value, and the largest share of it that other weights could save.
    n_iter : int
    status : {"converged", "max_iter", "max_time", "stalled"}
    """

    kernel_weights: np.ndarray
    scales: np.ndarray
    C: float
    dual_coef: np.ndarray
    intercept: np.ndarray
    objective: float
    gap: float
    n_iter: int
    status: str


class Criterion(Parameterised):
    """A subclass gives `name` and `_learn`, and `_sizes` if it normalises the kernels."""

    name: ClassVar[str]
    takes_p: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BY_NAME.setdefault(cls.name, cls)

    @property
    def loss(self) -> str:
        """The name of the loss of the criterion's own SVM."""
        return "hinge"

    def solve(
        self,
        kernels: np.ndarray | Stack,
        y: Any,
        weights: np.ndarray | None = None,
        *,
        C: float | None = None,
        p: float = 1.0,
        costs: np.ndarray | None = None,
        start: np.ndarray | None = None,
        stopping: Stopping | None = None,
    ) -> Solution:
        """Learn kernel weights, and an SVM for each one-vs-rest problem.

        Parameters
        ----------
        kernels : ndarray of shape (n_rows, n_rows, n_kernels)
            Positive semidefinite matrices; they are neither checked nor copied.
        y : array-like of shape (n_rows,) or (n_problems, n_rows)
            Class labels, or +1 and -1 for each binary problem.
        weights : ndarray of shape (n_rows,), optional
            How often each row counts. A row of weight zero has no influence.
        C : float, optional
            The cost of slack. None learns it where the criterion can, and means 1 elsewhere.
        p : float, default=1
            The norm that bounds the kernel weights, where the criterion has one.
        costs : ndarray of shape (n_rows,), optional
            Each row's weight times its class's weight.
        start : ndarray of shape (n_kernels,), optional
            The `kernel_weights` of a similar problem.
        stopping : optional
            The tolerance and the limits, as the estimators pass them.

        Returns
        -------
        Solution
        """
        self._check()
        stack = kernels if isinstance(kernels, Stack) else Stack.of(as_stack_array(kernels))
        signs = _signs(y, stack.n_rows)
        weights = np.ones(stack.n_rows) if weights is None else np.asarray(weights, dtype=float)
        costs = weights if costs is None else costs
        rows = np.flatnonzero(weights > 0)
        counts = weights[rows] * max(1.0, len(rows) / weights.sum())
        with _blas_threads(stack):
            stack, scales = self._normalise(stack.take(rows), counts)
            kept = np.flatnonzero(scales)
            task = Task(
                stack,
                signs[:, rows],
                counts,
                costs[rows],
                *check_C_and_p(C, p),
                None if start is None else start[kept],
                stopping or Stopping(),
            )
            learned = self._learn_any_norm(task)
        total = learned.weights.sum()
        shares, dual_coef = np.zeros(len(scales)), np.zeros(signs.shape)
        shares[kept], dual_coef[:, rows] = learned.weights / total, learned.coef * total
        return Solution(
            shares,
            scales,
            float(learned.C * total),
            dual_coef,
            learned.intercept,
            learned.objective,
            learned.gap,
            learned.n_iter,
            learned.status,
        )

    def _normalise(self, stack: Stack, counts: np.ndarray) -> tuple[Stack, np.ndarray]:
        """Return the kernels that are not constant, normalised, and the factor of every kernel."""
        scatters = stack.scatters(counts)
        kept = np.flatnonzero(~stack.constant(scatters))
        if not len(kept):
            raise ValueError(ALL_CONSTANT)
        scales = np.zeros(len(stack))
        scales[kept] = 1 / self._sizes(stack.select(kept), scatters[kept])
        return stack.select(kept, scales[kept]), scales

    def _learn_any_norm(self, task: Task) -> Learned:
        if not (self.takes_p and task.p == np.inf):
            return self._learn(task)
        # Under the maximum norm every weight rises to the same limit, which leaves one kernel.
        ones = np.ones(len(task.stack))
        merged = Stack.of(task.stack.combine(ones)[:, :, None])
        learned = self._learn(replace(task, stack=merged, p=1.0, start=None))
        return replace(learned, weights=learned.weights * ones)

    def _sizes(self, stack: Stack, scatters: np.ndarray) -> np.ndarray:
        """Return what each kernel is divided by, given its `tr(S_T) / n`."""
        return np.ones(len(stack))

    def _learn(self, task: Task) -> Learned:
        raise NotImplementedError

    def _check(self) -> None:
        """Raise if a parameter is out of range."""


def resolve(criterion: Any) -> Criterion:
    """Return the checked criterion that a name or an object stands for."""
    if isinstance(criterion, str) and criterion in _BY_NAME:
        criterion = _BY_NAME[criterion]()
    if not isinstance(criterion, Criterion):
        raise ValueError(
            f"criterion must be one of {', '.join(sorted(_BY_NAME))}, or an object from "
            f"robustkernel.criteria; got {criterion!r}."
        )
    criterion._check()
    return criterion


def check_C_and_p(C: float | None, p: float) -> tuple[float | None, float]:
    if not check_scalar(p, "p", numbers.Real) >= 1:
        raise ValueError(f"p must be at least 1; got {p}.")
    if C is not None and not check_scalar(C, "C", numbers.Real) > 0:
        raise ValueError(f"C must be positive, or None; got {C}.")
    return C and (_HARD_MARGIN if np.inf == C else float(C)), float(p)


def _blas_threads(stack: Stack) -> AbstractContextManager[object]:
    """Keep a small problem on one thread.

    NumPy's BLAS threads still spin after building the kernels, and SciPy's would wait behind them.
    """
    return borrow_cores() if is_tiny(stack.n_rows, stack.array.size) else nullcontext()


def _signs(y: Any, n_rows: int) -> np.ndarray:
    y = np.asarray(y)
    if y.shape[-1] != n_rows:
        raise ValueError(
            f"The kernels have {n_rows} rows, but y has {y.shape[-1]}. Are they on the last axis?"
        )
    if y.ndim == 2:
        return y.astype(float)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y holds one class; at least two are needed.")
    positive = np.arange(len(classes)) if len(classes) > 2 else np.array([1])
    return np.where(codes == positive[:, None], 1.0, -1.0)
