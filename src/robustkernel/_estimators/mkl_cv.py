"""Multiple kernel learning, tuned, calibrated and audited in one fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from robustkernel._estimators.mkl_search import WeightsSearch
from robustkernel._estimators.mkl_sources import Source
from robustkernel._estimators.study import Study
from robustkernel._estimators.tuned_classifier import TunedClassifier
from robustkernel._search.mkl import Norms
from robustkernel._search.result import Result
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status
from robustkernel._views.blend import blended
from robustkernel._views.evidence import lone_view_evidence, view_evidence
from robustkernel._views.fallback import Fallback
from robustkernel._views.models import ViewFit
from robustkernel.criteria._base import Criterion, resolve
from robustkernel.losses import Loss


class MKLClassifierCV(WeightsSearch, TunedClassifier):
    """A robust classifier on learned kernel weights, tuned, with a list of labels to check.

    Each fold learns kernel weights from its own training rows, and then tries every `C` and loss
    on the kernel that they combine. The out-of-fold scores give the average of the near-best
    settings, the flip rates, the probabilities and the audit.

    Parameters
    ----------
    kernels, views, kernel_names, criterion, shared, standardize
        As in `MKLClassifier`.
    ps : list of float, optional
        The norms that bound the kernel weights. Under every criterion, infinity is the mean of
        the kernels as that criterion normalises them. By default, ``[1, inf]``.
    Cs : list of float, optional
        The costs to try on the combined kernel. By default, half decades from 0.1 to 30, and more
        if the best is at an end. The weights are learned as under ``MKLClassifier(C=None)``, except
        that an exact "trace" first leaves out the views that are no better than chance.
    losses : list of str or loss objects, optional
        By default, ``["rch"]``, and the squared hinge on a learned metric. Above 20 classes, least
        squares.
    learn_metric : "auto", True or False
        Whether to learn a weight for each column of a view, for a laplacian kernel. "auto" lets
        the folds choose between that and the plain kernels, from 200 rows, in views of 3 to 2,000
        columns whose `kernels` are not given. True searches the learned metrics alone.
    cv : int, splitter or list of (train, test) positions
        An integer gives shuffled, stratified folds that keep `groups`, and copies of a row, whole.
    scoring : str, scorer or None
        None is the log likelihood of the held-out labels, under the best curve on their scores.
    average : bool
        Whether to average the near-best settings, or else keep `best_params_` alone. Unless `ps`,
        `Cs`, `losses` or `scoring` is given, models of the single views may join that average.
    correct_flips : bool
        Whether to fit again with less weight on doubtful labels, and to move the boundary when
        some classes are mislabelled more than others.
    flip_rates : "auto", float or array-like of shape (n_classes, n_classes)
        What is known already: the share of labels that are flipped, or that of each true class
        (row) which gets each label (column). 0 says that the labels are right.
    rank : "auto", None or int
        None is exact. An integer is the most landmarks for one kernel, and needs the "trace"
        criterion. "auto" is exact on small data, and otherwise chooses the ranks.
    class_weight : dict, "balanced" or None
        The cost of missing each true class. It moves predictions and probabilities, not the audit.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most iterations for one problem.
    max_time : float or None
        The seconds after which to keep the best model so far.
    max_memory : int, str or None
        The most working memory, in bytes or as text like "2GB".
    random_state : int, RandomState or None
        Seeds the folds and the choice of landmarks.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    kernel_names_ : list of str
    kernel_weights_ : ndarray of shape (n_kernels,) or (n_classes, n_kernels)
        Shares of the normalised kernels, averaged over the settings as the model is.
    view_weights_ : dict
        The sum of each view's shares, by name.
    view_weights_std_ : dict
        The standard deviation of `view_weights_` over the folds.
    view_scores_ : dict of columns
        For each `view` and the `rows` that have it, areas under the ROC curve of held-out scores:
        of that view `alone`, of the others `without` it, and the `drop` from all views to that.
        Their standard errors are `alone_se`, `without_se` and `drop_se`.
    view_quality_ : ndarray of shape (n_rows, n_views)
        From 0 to 1, and low where a view disagrees with its row's label and other views, as a
        swapped sample does. NaN where the view is absent.
    C_ : float
        The geometric mean of the averaged settings' `C`.
    gap_ : float
        The largest relative gap among the kernel weights that were averaged.
    best_params_ : dict
        The `p`, `C` and `loss` with the best mean score.
    cv_results_ : dict of columns
        A row per setting, as in `GridSearchCV`, and its `weight` in the averaged model.
    oof_decision_, label_quality_, suspects_, suggested_labels_, suggestion_proba_, flip_rates_
        As in `RobustSVCCV`.
    wrong_share_, wrong_share_interval_
        As in `RobustSVCCV`.
    feature_importances_, feature_importances_std_
        As in `RobustSVCCV`, unless the kernels are precomputed.
    rank_ : int
    n_iter_ : int

    Examples
    --------
    >>> from robustkernel import MKLClassifierCV, datasets
    >>> data = datasets.make_multiview(300)
    >>> model = MKLClassifierCV(views=data.views).fit(data.X, data.y)
    >>> max(model.view_weights_, key=model.view_weights_.get).startswith("signal")
    True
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
        ps: Iterable[float] | None = None,
        Cs: Iterable[float] | None = None,
        losses: Iterable[str | Loss] | None = None,
        learn_metric: bool | str = "auto",
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        average: bool = True,
        correct_flips: bool = True,
        flip_rates: Any = "auto",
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
        self.ps = ps
        self.Cs = Cs
        self.losses = losses
        self.learn_metric = learn_metric
        self.cv = cv
        self.scoring = scoring
        self.average = average
        self.correct_flips = correct_flips
        self.flip_rates = flip_rates
        self.rank = rank
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def _norms(self, source: Source) -> Norms:
        check_scalar(self.shared, "shared", (bool, np.bool_))
        return Norms(source, resolve(self.criterion), self.shared, self.ps)

    def _with_views(
        self,
        result: Result,
        study: Study,
        whole: Sample,
        source: Source,
        scales: np.ndarray,
        request: Request,
    ) -> tuple[Result, Status]:
        labels, fit = study.labels, None
        if len(self.view_weights_) > 1:
            fit = ViewFit.of(self._view_kernels(source, scales), whole, source.present, request)
            if self._is_open_search:
                result = blended(result, fit, study.rows, self._presence())
        status = self._finish(result, study, whole)
        if fit is None:
            found = lone_view_evidence(self.oof_decision_, labels)
        else:
            presence = self._presence()
            found = view_evidence(fit, source.X, labels, presence, self.flip_rates_, request)
        scores, self.view_quality_, self._swapped = found
        self._set_view_scores(source, labels.weights, scores)
        rates = self.flip_rates_ if self.correct_flips else np.eye(labels.n_classes)
        models = self._subsets(source, scales, labels.responses, study.folds, request)
        costs = labels.class_costs(labels.sizes)
        self._fallback = Fallback(
            models, labels.sizes, costs, rates, self._slope, self._lacking(source)
        )
        return result, status

    @property
    def _is_open_search(self) -> bool:
        """Whether the user left it to the fit to choose what is averaged."""
        given = any(each is not None for each in (self.ps, self.Cs, self.losses, self.scoring))
        return self.average and not given and self.learn_metric in ("auto", False)
