"""Multiple kernel learning, tuned, calibrated and audited in one fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar

from robustkernel._base.arrays import Matrix, is_dask, to_numpy
from robustkernel._estimators.metric import with_view_metrics
from robustkernel._estimators.mkl_base import MKLBase, view_totals
from robustkernel._estimators.mkl_evidence import earned_share, lone_view_evidence, view_evidence
from robustkernel._estimators.mkl_sources import Source
from robustkernel._estimators.rows import computed_together
from robustkernel._estimators.study import Study, make_study
from robustkernel._estimators.tuned import TunedClassifier
from robustkernel._kernels.expansion import Expansion
from robustkernel._search.grid import Grid
from robustkernel._search.mkl import Norms
from robustkernel._search.view_components import ViewComponents
from robustkernel._solvers.fit import own_threads
from robustkernel._solvers.plan import SCREENED_ROWS, Request
from robustkernel._solvers.targets import Targets
from robustkernel.criteria._base import Criterion, resolve
from robustkernel.losses import Loss

_MOST_BLENDED = 0.5  # so that the kernel weights describe at least half of the model


class MKLClassifierCV(TunedClassifier, MKLBase):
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
        By default, ``["rch"]``, and the squared hinge on a learned metric.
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
        self.rank = rank
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        trusted: Any = None,
        **params: Any,
    ) -> Self:
        """Fit on rows of features, or on a stack of shape (n, n, n_kernels).

        `groups` names each row's group, such as a patient, and goes to the splitter. `trusted` is
        a mask of the rows whose labels were checked: these are never discounted, nor suspects.
        `params` are further metadata, for a scorer that requests them.
        """
        X, y, sample_weight, groups, trusted = computed_together(
            X, y=y, sample_weight=sample_weight, groups=groups, trusted=trusted
        )
        metadata = {"sample_weight": sample_weight, "groups": groups, "trusted": trusted}
        given = X, y, metadata | params
        with self._fitting(X) as request:
            self._check_selection()
            criterion = resolve(self.criterion)
            check_scalar(self.shared, "shared", (bool, np.bool_))
            source, targets = self._prepare(X, y, sample_weight)
            if is_dask(source.X) and source.X.shape[0] <= SCREENED_ROWS:
                source = source.on(to_numpy(source.X))
            norms = Norms(source, criterion, self.shared, self.ps)
            learners = with_view_metrics(self, norms.learners, source, targets.weights)
            grid = Grid.of(learners, self.Cs, self.losses)
            with own_threads(source.X, request):
                study = make_study(self, given, source.X, targets, request.seed, source.columns)
                status = self._tune(search := study.search(grid, request), study)
            ps, Cs, shares = (self.cv_results_[key] for key in ("param_p", "param_C", "weight"))
            blend = norms.blend(ps, shares, len(targets.outputs))
            self._set_weights(source, blend.weights.shares, blend.weights.scales)
            self.view_weights_std_ = _spreads(source.views, blend.by_split)
            self.C_, self.gap_ = float(np.prod(Cs**shares)), blend.weights.gap
            with own_threads(source.X, request):
                self._judge_views(source, blend.weights.scales, targets, study, request)
                self._measure_importances(study.rows, targets.weights, search.by_fold)
        self._warn(status)
        return self

    def _judge_views(
        self, source: Source, scales: np.ndarray, targets: Targets, study: Study, request: Request
    ) -> None:
        fitted, rates = None, self.flip_rates_ if self.correct_flips else np.eye(targets.n_classes)
        if len(self.view_weights_) > 1:
            models, sample = fitted = self._fit_views(source, scales, targets, study.folds, request)
            kernels, present = self._view_kernels(source, scales), models.scores.present
            components = ViewComponents.fit(kernels, sample, present, request)
            found = view_evidence(
                models, components, sample.rows, study, self._presence(), self.flip_rates_
            )
        else:
            found = lone_view_evidence(self.oof_decision_, study)
        scores, self.view_quality_, self._swapped = found
        rows = source.present[targets.weights > 0].sum(axis=0)
        self.view_scores_ = {"view": list(self.view_weights_), "rows": rows} | scores
        self._set_fallback(source, targets, fitted, rates, self._slope)
        # One kernel for all rows suits incomplete rows less well than a model per view does.
        share = np.average(~source.present.all(axis=1), weights=targets.weights)
        if fitted and self._beats_chance and self._is_open_search:
            share = max(share, earned_share(models, sample.rows, self.oof_decision_, study, rates))
        if share:
            self._blend(min(share, _MOST_BLENDED))

    @property
    def _is_open_search(self) -> bool:
        """Whether the user left it to the fit to choose what is averaged."""
        given = any(each is not None for each in (self.ps, self.Cs, self.losses, self.scoring))
        return self.average and not given and self.learn_metric in ("auto", False)

    def _blend(self, share: float) -> None:
        """Give the views' own models this share in the decision on complete rows."""
        assert self._fallback is not None
        own = self._fallback.on_views(np.ones(len(self.view_weights_), bool))
        own, main = (
            own.rescaled(share, np.zeros(1)),
            self._expansion.rescaled(1 - share, np.zeros(1)),
        )
        self._expansion = Expansion(main.terms + own.terms, main.intercept + own.intercept)

    def _attribution(self, reference: Matrix) -> Callable[..., np.ndarray]:
        return self._router().attribution(reference)


def _spreads(views: Sequence[str], by_split: np.ndarray) -> dict[str, Any]:
    """Return the standard deviation over splits of each view's total, per class if it has those."""
    spreads = {view: totals.std(axis=0) for view, totals in view_totals(views, by_split).items()}
    return {view: each if len(each) > 1 else float(each[0]) for view, each in spreads.items()}
