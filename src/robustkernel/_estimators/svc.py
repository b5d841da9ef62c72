"""The robust classifier at one setting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._classification.labels import Labels
from robustkernel._estimators.base import KernelClassifier
from robustkernel._estimators.single import OneSetting
from robustkernel._kernels.functions import FittedKernel
from robustkernel._solvers.fit import Fit, fit_robust
from robustkernel._solvers.plan import Request
from robustkernel.losses import Loss, _resolve


class RobustSVC(OneSetting, KernelClassifier):
    """A kernel classifier whose bounded loss lets it ignore wrong labels.

    It minimises ``0.5 |w|**2 + C sum_i loss(1 - y_i f(x_i))``, one class against the rest. Like
    `SVC`, it does not scale the features.

    Parameters
    ----------
    C : float
        The weight of the loss; a smaller one gives a smoother model.
    kernel : {"rbf", "laplacian", "linear", "poly", "cosine", "chi2", "tanimoto", "precomputed"}
        Or a callable, which maps two sets of rows to their kernel matrix.
    gamma : "scale", "auto" or float
        The coefficient of rbf, laplacian, poly and chi2. "scale" is one over the number of
        features times the weighted variance of `X`, without any outliers.
    degree : int
        The degree of the poly kernel.
    coef0 : float
        The constant of the poly kernel.
    loss : str or loss object
        A name or an object from `robustkernel.losses`.
    rank : "auto", None or int
        None is exact, and an integer is the most landmarks to use. "auto" is exact on small data,
        and otherwise adds landmarks, then support rows, until it is about as accurate as exact.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most ADMM iterations, over all DCA steps.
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
    support_ : ndarray of shape (n_support,)
        The training rows that prediction needs: those with a non-zero dual. In a low-rank fit they
        are the landmarks, which "auto" may extend or replace with support rows.
    dual_coef_ : ndarray of shape (1, n_support) or (n_classes, n_support)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        Under a linear kernel only. ``X @ coef_.T + intercept_`` is the decision function, except
        on outliers, which the model clips.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    objective_path_ : ndarray
        The objective at the convex start and after each DCA step, summed over classes.
    row_weights_ : ndarray of shape (n_samples,)
        How much of its weight the loss left each row, from 0 to 1, for its own class.
    rank_ : int
    n_iter_ : int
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
        class_weight: dict[Any, float] | str | None = None,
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
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def _fit_checked(
        self, kernel: FittedKernel, X: Matrix, labels: Labels, request: Request
    ) -> Fit:
        self._weighted = bool((labels.responses.costs() != 1).any())
        return fit_robust(kernel, X, labels.responses, float(self.C), _resolve(self.loss), request)
