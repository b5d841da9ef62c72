"""The robust regressor: at one setting, and tuned and audited in one fit."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._estimators.base import KernelRegressor
from robustkernel._estimators.single import OneSetting
from robustkernel._estimators.tuned import OneKernelSearch
from robustkernel._estimators.tuned_regressor import TunedRegressor
from robustkernel._estimators.validation import symmetric
from robustkernel._kernels.functions import FittedKernel
from robustkernel._regression.amounts import Amounts, responses_of
from robustkernel._solvers.fit import Fit, fit_robust
from robustkernel._solvers.plan import Request
from robustkernel.losses import Loss

_FARTHEST = 10.0  # a bounded loss starts from a convex fit, which one wild target would wreck


class RobustSVR(OneSetting, KernelRegressor):
    """A kernel regressor whose bounded loss lets it ignore wrong targets.

    It minimises ``0.5 |w|**2 + C sum_i loss(z_i - f(x_i))``. Here `z` is the target less its
    median, over a robust standard deviation, so that no result depends on its unit or origin. A
    bounded loss follows the bulk of the targets, and draws in those beyond 10 such deviations;
    `RobustSVRCV` estimates the mean. Like `SVR`, it does not scale the features.

    Parameters
    ----------
    loss : "rch", "least_squares", "absolute" or loss object
        "rch" is ``RCH(tau=1)``. An object from `robustkernel.losses` needs a positive `tau`, which
        is the cost of a prediction that is too high, relative to one that is too low.
    C, kernel, gamma, degree, coef0, rank, tol, max_iter, max_time, max_memory
        As in `RobustSVC`.
    random_state, verbose
        As in `RobustSVC`.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (1, n_support)
        In the target's own units, as `coef_` and `intercept_` are.
    support_, coef_, intercept_, objective_path_, row_weights_, rank_, n_iter_
        As in `RobustSVC`.

    Examples
    --------
    >>> import numpy as np
    >>> from robustkernel import RobustSVR
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0]) + 50 * (np.arange(200) % 10 == 5)
    >>> RobustSVR().fit(X, y).score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str | Loss = "rch",
        rank: int | str | None = "auto",
        tol: float = 1e-3,
        max_iter: int = 50_000,
        max_time: float | None = None,
        max_memory: int | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def _fit_checked(
        self, kernel: FittedKernel, X: Matrix, amounts: Amounts, request: Request
    ) -> Fit:
        loss, values = symmetric(self.loss), amounts.standard(amounts.values)
        if loss._needs_dca():
            values = values.clip(-_FARTHEST, _FARTHEST)
        fit = fit_robust(
            kernel, X, responses_of(values, amounts.weights), float(self.C), loss, request
        )
        return replace(
            fit, expansion=fit.expansion.rescaled(amounts.scale, amounts.centre, "float64")
        )


class RobustSVRCV(OneKernelSearch, TunedRegressor):
    """A kernel regressor with its settings chosen by cross-validation, and targets to check.

    Each row counts as far as its target is probably right, so the model estimates the mean of the
    true amount. The out-of-fold residuals give the intervals and the audit. Like `SVR`, it does not
    scale the features.

    Parameters
    ----------
    Cs : list of float, optional
        By default, six values from 0.1 to 250, and more if the best is at an end.
    losses : list of str or loss objects, optional
        As in `RobustSVR`. By default, least squares; another loss no longer estimates the mean.
    cv : int, splitter or list of (train, test) positions
        An integer gives shuffled folds that keep `groups`, and copies of a row, whole.
    scoring : str, scorer or None
        None is the normal log likelihood of the held-out targets. Those that are probably wrong
        take no part in any score.
    gammas, kernel, degree, coef0, learn_metric, average, rank, tol, max_iter, max_time, max_memory
        As in `RobustSVCCV`.
    random_state, verbose
        As in `RobustSVCCV`.

    Attributes
    ----------
    oof_decision_ : ndarray of shape (n_samples,)
        Each row's prediction by the models that held it out, or NaN if none did.
    label_quality_ : ndarray of shape (n_samples,)
        The estimated probability that each given target is right.
    suspects_ : ndarray
        Positions of the rows whose targets are likelier wrong than right, worst first.
    suggested_labels_ : ndarray of shape (n_samples,)
        The held-out prediction for a suspect, any verdict, and the given target for other rows.
    wrong_share_, wrong_share_interval_, best_params_, cv_results_, rank_, n_iter_
        As in `RobustSVCCV`.
    feature_importances_, feature_importances_std_
        As in `RobustSVCCV`.

    Examples
    --------
    >>> import numpy as np
    >>> from robustkernel import RobustSVRCV
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(300, 2))
    >>> y = 20 + 3 * X[:, 0] + random.normal(size=300)
    >>> y[7] *= 10
    >>> RobustSVRCV().fit(X, y).suspects_.tolist()
    [7]
    """

    def __init__(
        self,
        *,
        Cs: Iterable[float] | None = None,
        gammas: Iterable[float] | None = None,
        losses: Iterable[str | Loss] | None = None,
        kernel: str | Callable[[Any, Any], Any] | list[Any] = "auto",
        degree: int = 3,
        coef0: float = 0.0,
        learn_metric: bool | str = "auto",
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        average: bool = True,
        rank: int | str | None = "auto",
        tol: float = 1e-3,
        max_iter: int = 50_000,
        max_time: float | None = None,
        max_memory: int | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.losses = losses
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.learn_metric = learn_metric
        self.cv = cv
        self.scoring = scoring
        self.average = average
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose
