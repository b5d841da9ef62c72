"""Multiple kernel learning at one setting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from robustkernel._base.caller import warn_caller
from robustkernel._estimators.base import KernelClassifier
from robustkernel._estimators.mkl_base import MKLBase
from robustkernel._estimators.mkl_sources import Source
from robustkernel._estimators.rows import computed_together
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.stack import Stack
from robustkernel._kernels.stack_checks import check_each
from robustkernel._search.folds import Folds
from robustkernel._search.mkl import exact_stack, output_groups, single_kernels
from robustkernel._solvers.fit import fit_robust
from robustkernel._solvers.plan import Request
from robustkernel._solvers.problems import Responses
from robustkernel._solvers.stopping import worst_status
from robustkernel._views.fallback import Fallback
from robustkernel.criteria._base import Criterion, Solution, check_C_and_p, resolve
from robustkernel.criteria._low_rank import Model, fit_low_rank
from robustkernel.losses import Loss, _resolve

_SLOPE = 2.0  # the views' own models give logits, which are about twice an SVM's scores


class MKLClassifier(MKLBase, KernelClassifier):
    """A kernel classifier that learns a weight for each view or kernel, and by default `C` too.

    Parameters
    ----------
    kernels : None, list, dict or "precomputed"
        A list of names, callables or `Kernel` objects is built on each view, and a dict gives such
        a list by view. None is a linear, two rbf and a Laplacian kernel. With "precomputed", `X`
        has shape (n_rows, n_train, n_kernels).
    views : dict or None
        Each view's columns, as names, positions, a slice or a glob such as ``"mrna_*"``. None is
        one view of all columns. A row lacks a view if all of its columns are NaN.
    kernel_names : list of str or None
        A name for each kernel.
    criterion : str or criterion object
        A name or an object from `robustkernel.criteria`.
    shared : bool
        Whether three or more classes share one set of kernel weights.
    standardize : bool
        Whether to scale features to unit variance, and to centre them unless they are sparse or
        in a view with a chi2 kernel. A view with a tanimoto kernel is neither scaled nor centred.
        A mostly zero column is scaled by the size of its entries, so that it is not inflated.
    p : float
        The norm that bounds the weights under "trace", "kernel_balls", "trace_hinge" and "margin".
        1 drops kernels; more spreads the weight, until infinity makes it equal.
    C : float or None
        The cost of slack. None learns it under "trace" and "kernel_balls", and means 1 elsewhere.
    loss : str, loss object or None
        Fit with this loss on the learned kernel, at `C_`. None keeps the criterion's own SVM.
    rank : "auto", None or int
        None is exact. An integer is the most landmarks for each kernel, and needs the "trace"
        criterion. "auto" is exact up to 3,000 rows, memory allowing, and then chooses a rank.
    class_weight : dict, "balanced" or None
        Multiplies the cost of each class's rows.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most steps on the kernel weights, and the most iterations for their SVMs or `loss`.
    max_time : float or None
        The seconds after which to keep the best model so far.
    max_memory : int, str or None
        The most working memory, in bytes or as text like "2GB".
    random_state : int, RandomState or None
        Seeds the choice of landmarks.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    kernel_names_ : list of str
    kernel_weights_ : ndarray of shape (n_kernels,) or (n_classes, n_kernels)
        Shares of the normalised kernels, summing to 1; a row per class if they are not shared.
    view_weights_ : dict
        The sum of each view's shares, by name. A precomputed kernel is a view of its own.
    C_ : float or ndarray of shape (n_classes,)
        The `C` that reproduces the model on `combined_kernel`.
    gap_ : float
        The largest share of the criterion's value that other weights could save.
    rank_ : int
    n_iter_ : int
        The number of sets of kernel weights visited.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        views: Mapping[str, Any] | None = None,
        kernel_names: Sequence[str] | None = None,
        criterion: str | Criterion = "trace",
        shared: bool = True,
        standardize: bool = True,
        p: float = 1.0,
        C: float | None = None,
        loss: str | Loss | None = None,
        rank: int | str | None = "auto",
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 50_000,
        max_time: float | None = None,
        max_memory: int | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.kernels = kernels
        self.views = views
        self.kernel_names = kernel_names
        self.criterion = criterion
        self.shared = shared
        self.standardize = standardize
        self.p = p
        self.C = C
        self.loss = loss
        self.rank = rank
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows of features, or on a stack of shape (n, n, n_kernels)."""
        X, y, sample_weight = computed_together(X, y=y, sample_weight=sample_weight)
        with self._fitting(X) as request:
            criterion = resolve(self.criterion)
            loss = None if self.loss is None else _resolve(self.loss)
            C, p = check_C_and_p(self.C, self.p)
            source, labels = self._prepare(X, y, sample_weight)
            responses = labels.responses
            groups = output_groups(responses, self.shared)
            stack = exact_stack(source, criterion, groups[0].stop, request, "fit")
            solutions: list[Any]
            if stack is None:
                kernels, X = single_kernels(source), source.X
                solutions, fits = fit_low_rank(kernels, X, responses, groups, C, p, loss, request)
            else:
                solutions = self._solve(criterion, stack, source, responses, request)
                del stack
                fits = self._fit_exact(source, responses, solutions, loss, request)
            shares = np.array([solution.kernel_weights for solution in solutions])
            self._set_weights(source, shares, solutions[0].scales)
            Cs = [solution.C for solution in solutions]
            self.C_ = Cs[0] if len(Cs) == 1 else np.array(Cs)
            self.gap_ = max(solution.gap for solution in solutions)
            self.n_iter_ = max(solution.n_iter for solution in solutions)
            self.rank_ = max(fit.rank for fit in fits)
            statuses: list[Any] = [each.status for each in (*solutions, *fits)]
            self._expansion = _side_by_side([fit.expansion for fit in fits])
            self._weighted = bool((responses.costs() != 1).any())
            folds = Folds([], len(labels.codes))
            models = self._subsets(source, solutions[0].scales, responses, folds, request)
            known = labels.sizes, labels.class_costs(labels.sizes), np.eye(labels.n_classes)
            self._fallback = Fallback(models, *known, _SLOPE, self._lacking(source))
        if "stalled" in statuses:
            _warn_stalled(self.gap_, self.tol)
        self._warn(worst_status(status for status in statuses if status != "stalled"))
        return self

    def _solve(
        self,
        criterion: Criterion,
        stack: Stack,
        source: Source,
        responses: Responses,
        request: Request,
    ) -> list[Solution]:
        arguments: dict[str, Any] = {"C": self.C, "p": self.p, "costs": responses.costs()}
        arguments["stopping"] = request.stopping
        # The screen of a large stack looks at a sample. A solver in trouble earns a full check.
        try:
            solutions = [
                criterion.solve(stack, responses.signs()[group], responses.weights, **arguments)
                for group in output_groups(responses, self.shared)
            ]
        except np.linalg.LinAlgError:
            check_each(stack, source.names, range(len(stack)))
            raise
        if any(solution.status == "stalled" for solution in solutions):
            check_each(stack, source.names, range(len(stack)))
        return solutions

    def _fit_exact(
        self,
        source: Source,
        responses: Responses,
        solutions: list[Solution],
        loss: Loss | None,
        request: Request,
    ) -> list[Model]:
        models = []
        for solution, group in zip(solutions, output_groups(responses, self.shared), strict=True):
            kernel = source.combined(solution.kernel_weights * solution.scales)
            if loss is None:
                support = np.flatnonzero(solution.dual_coef.any(axis=0))
                duals = solution.dual_coef.T[support]
                terms = (Term(kernel, kernel.centres(source.X, support), duals),)
                expansion = Expansion(terms if len(support) else (), solution.intercept)
                models.append(Model(expansion, source.X.shape[0], "converged"))
            else:
                fit = fit_robust(kernel, source.X, responses.only(group), solution.C, loss, request)
                models.append(Model(fit.expansion, fit.rank, fit.status))
        return models


def _side_by_side(parts: list[Expansion]) -> Expansion:
    """Return the one expansion given, or one with a column for each one-column part."""
    if len(parts) == 1:
        return parts[0]
    terms = tuple(
        replace(term, coef=term.coef * column)
        for part, column in zip(parts, np.eye(len(parts)), strict=True)
        for term in part.terms
    )
    return Expansion(terms, np.concat([part.intercept for part in parts]))


def _warn_stalled(gap: float, tol: float) -> None:
    warn_caller(
        f"MKLClassifier stopped at a gap of {gap:.2g}, above tol={tol}, because rounding errors "
        "hid any further descent. Raise tol, lower C, or give the kernels in full precision.",
        ConvergenceWarning,
    )
