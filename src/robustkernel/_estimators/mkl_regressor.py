"""Multiple kernel learning for an amount, tuned and audited in one fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix
from robustkernel._estimators.mkl_search import WeightsSearch
from robustkernel._estimators.mkl_sources import Source
from robustkernel._estimators.study import Study
from robustkernel._estimators.tuned_regressor import TunedRegressor
from robustkernel._kernels.absence import has_gaps
from robustkernel._regression.amounts import responses_of
from robustkernel._regression.kernel_weights import EvidenceWeights
from robustkernel._search.mkl import Norms
from robustkernel._search.result import Result
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status
from robustkernel._views.amounts import explained_by_views, explained_shares
from robustkernel._views.fallback import AmountFallback
from robustkernel.criteria import Trace
from robustkernel.losses import Loss


class MKLRegressorCV(WeightsSearch, TunedRegressor):
    """`RobustSVRCV` on a learned sum of kernels, with a weight and a score for each view.

    Each fold learns the kernel weights from its own training rows, as far as it believes their
    targets. The weights are those under which the targets are likeliest.

    Parameters
    ----------
    kernels, views, kernel_names, standardize
        As in `MKLClassifier`.
    ps : list of float, optional
        The learned weights are taken to the power ``1 / p``, so infinity is the mean kernel. By
        default, ``[1, inf]``.
    learn_metric : "auto", True or False
        As in `MKLClassifierCV`.
    Cs, losses, cv, scoring, average, rank, tol, max_iter, max_time, max_memory
        As in `RobustSVRCV`.
    random_state, verbose
        As in `RobustSVRCV`.

    Attributes
    ----------
    view_scores_ : dict of columns
        For each `view` and the `rows` that have it, the held-out R squared of that view `alone`, of
        the others `without` it, and the `drop` from all views to that. Their standard errors are
        `alone_se`, `without_se` and `drop_se`.
    kernel_names_, kernel_weights_, view_weights_, view_weights_std_, C_, best_params_, cv_results_
        As in `MKLClassifierCV`.
    oof_decision_, label_quality_, suspects_, suggested_labels_, wrong_share_, wrong_share_interval_
        As in `RobustSVRCV`.
    feature_importances_, feature_importances_std_, rank_, n_iter_
        As in `MKLClassifierCV`.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        views: Mapping[str, Any] | None = None,
        kernel_names: Sequence[str] | None = None,
        standardize: bool = True,
        ps: Iterable[float] | None = None,
        Cs: Iterable[float] | None = None,
        losses: Iterable[str | Loss] | None = None,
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
        self.kernels = kernels
        self.views = views
        self.kernel_names = kernel_names
        self.standardize = standardize
        self.ps = ps
        self.Cs = Cs
        self.losses = losses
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

    def _norms(self, source: Source) -> Norms:
        return Norms(source, Trace(), True, self.ps, EvidenceWeights)

    def _with_views(
        self,
        result: Result,
        study: Study,
        whole: Sample,
        source: Source,
        scales: np.ndarray,
        request: Request,
    ) -> tuple[Result, Status]:
        status, amounts = self._finish(result, study, whole), study.labels
        weights = amounts.weights * self._believed(study.known)
        responses = responses_of(amounts.values, weights)
        models = self._subsets(source, scales, responses, study.folds, request)
        mean = float(np.average(amounts.values, weights=weights))
        self._fallback = AmountFallback(models, mean, self._lacking(source))
        if models is None:
            held_out = np.array(
                [self.oof_decision_, np.full(len(weights), mean), self.oof_decision_]
            )
            row = explained_shares(
                np.nan_to_num(held_out), amounts.values, weights * np.isfinite(held_out[0])
            )
            scores = {name: np.array([value]) for name, value in row.items()}
        else:
            scores = explained_by_views(replace(models))
        self._set_view_scores(source, amounts.weights, scores)
        return result, status

    def _spreads_of(self, X: Matrix, predicted: np.ndarray) -> np.ndarray:
        """A row that lacks views also has the error that their absence adds."""
        spreads, models = super()._spreads_of(X, predicted), getattr(self._fallback, "models", None)
        if models is None or not has_gaps(X):
            return spreads
        present, everything = self._presence().of(X), np.ones(len(self.view_weights_), bool)
        for views in np.unique(present[~present.all(axis=1)], axis=0):
            errors = [models.held_out(each) - models.values[:, 0] for each in (views, everything)]
            lacking, whole = np.average(np.square(errors), axis=1, weights=models.counts)
            rows, added = (present == views).all(axis=1), max(lacking - whole, 0)
            spreads[rows] = np.sqrt(spreads[rows] ** 2 + added / np.mean(self._noise.errors**2))
        return spreads
