"""Upper bounds on a binary classifier's error, from its training rows alone."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.utils import check_consistent_length, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from robustkernel import losses
from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._base.memory import parse_size, require_memory
from robustkernel._estimators.mkl import MKLClassifier
from robustkernel._estimators.svc import RobustSVC
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import is_precomputed
from robustkernel._solvers.dual.ball import solve_ball
from robustkernel.criteria._base import resolve


@dataclass(frozen=True)
class _Bound:
    bound: float
    vacuous: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "vacuous", self.bound > 1)

    def __float__(self) -> float:
        return self.bound

    def __str__(self) -> str:
        remark = ", which exceeds 1 and so says nothing" if self.vacuous else ""
        return f"error <= {self.bound:.3g}{remark}"


@dataclass(frozen=True)
class RademacherBound(_Bound):
    mean_loss: float
    complexity: float
    confidence: float
    norm_limit: float
    intercept_limit: float


@dataclass(frozen=True)
class RadiusMarginBound(_Bound):
    radius_squared: float
    norm_squared: float


def rademacher(model: RobustSVC, X: Any, y: Any, delta: float = 0.05) -> RademacherBound:
    """Bound the error on labels drawn like `y`, with probability ``1 - delta``.

    This is the standard bound for a bounded, Lipschitz loss, and not the theorem of the RCH
    paper. It takes the kernel and the loss as fixed before the rows were seen.

    Parameters
    ----------
    model : RobustSVC
        Fitted on two classes, without weights, with a bounded loss.
    X, y : array-like
        The training rows and labels.
    delta : float in (0, 1)

    Returns
    -------
    result
        `bound` is the sum of `mean_loss`, `complexity` and `confidence`, and `vacuous` says
        that it exceeds 1. `norm_limit` and `intercept_limit` are the powers of two that stand
        for ``|w|`` and ``|b|``.
    """
    _check_model(model, "rademacher", (RobustSVC,))
    loss = losses._resolve(model.loss)
    if loss.bound == math.inf:
        raise ValueError(f"rademacher needs a bounded loss; {loss.name}, {loss!r}, is unbounded.")
    if not (isinstance(delta, Real) and 0 < float(delta) < 1):
        raise ValueError(f"delta must lie strictly between 0 and 1; got {delta!r}.")
    X, signs = _rows_and_signs(model, X, y)
    expansion, n = model._expansion, len(signs)
    residuals = 1 - signs * expansion(X)[:, 0]
    trace = sum(float(term.kernel.diagonal(X).sum()) for term in expansion.terms)
    j, k = _exponent(_norm(expansion, X)), _exponent(abs(expansion.intercept[0]))
    # The limits come from the fit, so delta is shared out over every pair (j, k).
    share = delta / ((j + 1) * (j + 2) * (k + 1) * (k + 2))
    terms = (
        float(np.mean(loss(residuals))),
        2 * loss.lipschitz * (2**j * math.sqrt(trace) / n + 2**k / math.sqrt(n)),
        3 * loss.bound * math.sqrt(math.log(2 / share) / (2 * n)),
    )
    return RademacherBound(sum(terms), *terms, 2.0**j, 2.0**k)


def radius_margin(model: RobustSVC | MKLClassifier, X: Any, y: Any) -> RadiusMarginBound:
    """Bound the leave-one-out error of a squared-hinge SVM by ``4 R**2 |w|**2 / n``.

    Both factors are those of the hard-margin SVM on ``K + I / (2 C)``, where ``|w|**2`` is the
    sum of the duals. The kernel, learned or not, is taken as fixed.

    Parameters
    ----------
    model : RobustSVC or MKLClassifier
        Fitted on two classes, without weights, with the squared hinge, as under "trace".
    X, y : array-like
        The training rows and labels.

    Returns
    -------
    result
        `bound`, its factors `radius_squared` and `norm_squared`, and `vacuous`, which says that
        it exceeds 1.
    """
    _check_model(model, "radius_margin", (RobustSVC, MKLClassifier))
    loss = losses._resolve(model.loss or resolve(model.criterion).loss)
    if loss._needs_dca() or loss.mix != 1 or loss.tau:
        raise ValueError(f'radius_margin needs the loss "squared_hinge", not {loss.name}.')
    X, signs = _rows_and_signs(model, X, y)
    n, C = len(signs), float(model.C if isinstance(model, RobustSVC) else model.C_)
    require_memory(24 * n * n, parse_size(model.max_memory), f"The ball around {n:,} rows")
    K = np.eye(n) / (2 * C)
    for term in model._expansion.terms:
        K += term.kernel(X, term.kernel.centres(X, np.arange(n)))
    radius_squared = solve_ball(K, np.ones(n)).radius_squared
    # The identity lifts each row to the margin. Short of the optimum this norm errs upwards.
    lifted = signs * np.maximum(signs * model._expansion(X)[:, 0], 1) - model._expansion.intercept
    norm_squared = float(lifted @ solve(K, lifted, assume_a="sym"))
    return RadiusMarginBound(4 * radius_squared * norm_squared / n, radius_squared, norm_squared)


def _check_model(model: Any, name: str, kinds: tuple[type, ...]) -> None:
    if not isinstance(model, kinds):
        allowed = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"{name} holds for a fitted {allowed}, not for {type(model).__name__}.")
    fitted: Any = model
    check_is_fitted(fitted)
    if len(fitted.classes_) > 2:
        raise ValueError(
            f"{name} holds for binary models; this one is multiclass, "
            f"with {len(fitted.classes_)} classes."
        )
    if fitted._weighted:
        cause = "sample_weight" if fitted.class_weight is None else "class_weight"
        raise ValueError(f"{name} holds for unweighted models; fit again without {cause}.")


def _rows_and_signs(model: Any, X: Any, y: Any) -> tuple[Matrix, np.ndarray]:
    X, y = to_numpy(model._validate_rows(X)), column_or_1d(to_numpy(y))
    check_consistent_length(X, y)
    if get_tags(model).input_tags.pairwise and X.shape[0] != X.shape[1]:
        raise ValueError(f"X must be the square training kernel; its shape is {X.shape}.")
    if strangers := set(y.tolist()) - set(model.classes_.tolist()):
        raise ValueError(f"y holds {strangers.pop()!r}, which is not among {model.classes_}.")
    return X, np.where(y == model.classes_[1], 1, -1)


def _norm(expansion: Expansion, X: Matrix) -> float:
    """Return ``|w|`` of a model with at most one term, from its values at its own centres."""
    squared = 0.0
    for term in expansion.terms:
        centres = X[term.centres] if is_precomputed(term.kernel) else term.centres
        squared += float(np.vdot(term.coef, Expansion((term,), np.zeros(1))(centres)))
    return math.sqrt(max(squared, 0.0))


def _exponent(value: float) -> int:
    """Return the least ``j >= 0`` with ``value <= 2**j``."""
    return math.ceil(math.log2(max(value, 1.0)))
