"""The robust classifier, tuned, calibrated and audited in one fit."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from robustkernel._estimators.tuned import OneKernelSearch
from robustkernel._estimators.tuned_classifier import TunedClassifier
from robustkernel.losses import Loss


class RobustSVCCV(OneKernelSearch, TunedClassifier):
    """`RobustSVC` with its settings chosen by cross-validation, and a list of labels to check.

    One factorisation per kernel serves every `C`, loss and fold. The out-of-fold scores then
    give the average of the near-best settings, the flip rates, the probabilities and the audit.
    Like `SVC`, it does not scale the features.

    Parameters
    ----------
    Cs : list of float, optional
        By default, half decades from 0.1 to 30, and more if the best is at an end.
    gammas : list of float, optional
        Absolute values. By default, a grid around the typical distance between rows, which the
        search extends where it needs to.
    losses : list of str or loss objects, optional
        By default, ``["rch"]``, and the squared hinge on a learned metric. Above 20 classes, least
        squares.
    kernel : str, callable or list of them
        As in `RobustSVC`. "auto" searches rbf and laplacian, or rbf alone if `gammas` is given.
    degree : int
        The degree of the poly kernel.
    coef0 : float
        The constant of the poly kernel.
    learn_metric : "auto", True or False
        Whether to learn a weight for each column, for a laplacian kernel. "auto" lets the folds
        choose between that and the plain kernels, from 200 rows and with 3 to 2,000 columns,
        unless `gammas` or other kernels are given. True searches the learned metric alone.
    cv : int, splitter or list of (train, test) positions
        An integer gives shuffled, stratified folds that keep `groups`, and copies of a row, whole.
    scoring : str, scorer or None
        None is the log likelihood of the held-out labels, under the best curve on their scores.
    average : bool
        Whether to average the near-best settings, or else keep `best_params_` alone.
    correct_flips : bool
        Whether to fit again with less weight on doubtful labels, and to move the boundary when
        some classes are mislabelled more than others.
    flip_rates : "auto", float or array-like of shape (n_classes, n_classes)
        What is known already: the share of labels that are flipped, or that of each true class
        (row) which gets each label (column). 0 says that the labels are right.
    rank : "auto", None or int
        None is exact, and an integer is the most landmarks to use. "auto" is exact on small data,
        and otherwise screens at a low rank and spends more on the settings that it keeps.
    class_weight : dict, "balanced" or None
        The cost of missing each true class. It moves predictions and probabilities, not the audit.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most ADMM iterations for one problem.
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
    best_params_ : dict
        The setting with the best mean score, as arguments of `RobustSVC`, which has no metric.
    cv_results_ : dict of columns
        A row per setting, as in `GridSearchCV`, with its `weight` in the averaged model and
        whether it has a `learned_metric`, and whether that is one of `learned_steps`.
    oof_decision_ : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Each row's score from the models that held it out, before calibration. It is NaN
        for a row that was never held out.
    label_quality_ : ndarray of shape (n_samples,)
        The estimated probability that each given label is right.
    suspects_ : ndarray
        Positions of the rows whose labels should be checked, worst first.
    suggested_labels_ : ndarray of shape (n_samples,)
        The likeliest other class for a suspect, any verdict, and the given label for other rows.
    suggestion_proba_ : ndarray of shape (n_samples,)
        The estimated probability that each suggested label is the true class.
    flip_rates_ : ndarray of shape (n_classes, n_classes)
        The estimated share of each true class (row) that was given each label (column).
    wrong_share_ : float
        The estimated share of the given labels that is wrong, with those that verdicts overturned.
    wrong_share_interval_ : tuple of float
        Its 90% interval, as (low, high). It is wide where overlap could pass for flips.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share in the decisions; see `explain`. The shares sum to 1.
    feature_importances_std_ : ndarray of shape (n_features,)
        Their standard deviation over the folds.
    rank_ : int
    n_iter_ : int

    Examples
    --------
    >>> from robustkernel import RobustSVCCV, datasets
    >>> data = datasets.make_moons(300)
    >>> noisy, flipped = datasets.flip_labels(data.y, 0.2)
    >>> model = RobustSVCCV().fit(data.X, noisy)
    >>> bool(model.suspects_[0] in flipped)
    True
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
