"""What the CV classes share: from a search's out-of-fold scores to a model and an audit."""

from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar

from robustkernel._base.arrays import Array, Matrix, is_dask, like, namespace, take_rows
from robustkernel._estimators.base import KernelClassifier
from robustkernel._search.folds import Folds
from robustkernel._search.results import Average, Screening
from robustkernel._selection.audit import audit_labels
from robustkernel._selection.averaging import closeness, sharpness, sparse_weights
from robustkernel._selection.discount import alignment, discounts
from robustkernel._selection.flips import FlipModel, fit_flip_model
from robustkernel._selection.validation import Validation, summarise
from robustkernel._solvers.problems import Labels, Status, worst_status

# The most (kernels, settings) to average. Few rows tell settings apart badly and refit cheaply.
_SMALL_ROWS = 1000
_SMALL_AVERAGE, _LARGE_AVERAGE = (6, 16), (2, 4)
# With more rows than this, a model cannot fit wrong labels, and discounting them gains nothing.
_ROWS_PER_RANK = 200


class Search(Protocol):
    def screen(self) -> Screening: ...

    def refit(self, weights: np.ndarray) -> tuple[Average, np.ndarray]: ...

    def reweighted(self, factors: np.ndarray) -> Average: ...


class TunedClassifier(KernelClassifier):
    """A subclass's `fit` calls `_check_selection`, builds its search, and hands it to `_tune`."""

    scoring: Any
    average: bool
    correct_flips: bool

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each true class, with columns in the order of `classes_`.

        The flips that the training labels seem to hold are taken out, and the prior includes
        `class_weight`. The largest probability is always that of `predict`.
        """
        scores = self.decision_function(X)
        convert = partial(_probabilities, slope=self._slope)
        if not is_dask(scores):
            return convert(scores)
        chunks = (scores.chunks[0], (len(self.classes_),))
        new_axis = 1 if scores.ndim == 1 else None
        return scores.map_blocks(convert, chunks=chunks, new_axis=new_axis, meta=np.empty((0, 0)))

    def _check_selection(self) -> None:
        """Refuse bad parameters now, and not after the search."""
        for name in ("average", "correct_flips"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be None, one score's name, or a scorer; got {self.scoring!r}."
            )
        get_scorer(self.scoring)

    def _tune(self, search: Search, X: Matrix, labels: Labels, folds: Folds) -> Status:
        """Set every attribute that the CV classes share, and return the status to warn of."""
        screening = search.screen()
        average, oof = search.refit(self._choose(screening, X, labels))
        self.rank_, self.n_iter_ = average.rank, average.n_iter
        self.oof_decision_ = oof[:, 0] if labels.n_classes == 2 else oof
        scores = _informative(oof, labels, folds)
        flips = fit_flip_model(scores, labels.codes, labels.weights, labels.class_factors())
        self._audit(flips, scores, labels)
        status = worst_status([screening.status, average.status])
        self._slope = flips.slope if self.correct_flips else flips.common.slope
        factors = None
        flexible = np.count_nonzero(labels.weights) < _ROWS_PER_RANK * average.rank
        if self.correct_flips and flexible and status == "converged":
            factors = discounts(flips, scores, labels.codes, labels.weights * (labels.costs() > 0))
        scale, offsets = 1.0, flips.shift * self.correct_flips
        if factors is not None:
            second = search.reweighted(factors)
            if (status := second.status) == "converged":
                scale, moved = alignment(second.scores, average.scores, labels.costs())
                average, offsets = second, offsets + moved
        self._expansion = average.model().rescaled(scale, offsets)
        return status

    def _choose(self, screening: Screening, X: Matrix, labels: Labels) -> np.ndarray:
        """Score the settings, and return each one's weight in the model."""
        seen, tests = labels.take(screening.rows), [test for _, test in screening.splits]
        known = Validation(screening.oof, seen.codes, seen.weights, labels.class_factors(), tests)
        by_accuracy = self.scoring in (None, "accuracy")
        if by_accuracy:
            table, error = known.accuracy(class_weighted=self.scoring is None)
        else:
            table, error = known.by_scorer(
                get_scorer(self.scoring), self.classes_, lambda at: take_rows(X, screening.rows[at])
            )
        means = summarise(table)[0]
        best = int(np.nanargmax(means.round(12)))
        weights = (np.arange(len(means)) == best).astype(float)
        if self.average and len(means) > 1:
            log_weights = closeness(means, error) + screening.log_prior
            if by_accuracy:
                log_weights += sharpness(screening.oof, seen.signs(), known.counts)
            limits = (
                _SMALL_AVERAGE
                if np.count_nonzero(labels.weights) <= _SMALL_ROWS
                else _LARGE_AVERAGE
            )
            weights = sparse_weights(log_weights, _kernel_groups(screening.settings), *limits)
        self.cv_results_ = _results(screening.settings, table, weights)
        self.best_params_ = dict(screening.settings[best])
        return weights

    def _audit(self, flips: FlipModel, scores: np.ndarray, labels: Labels) -> None:
        audit = audit_labels(flips, scores, labels.codes, labels.costs())
        self.flip_rates_ = flips.rates
        self.label_quality_ = audit.quality
        self.suspects_ = audit.suspects
        self.suggested_labels_ = self.classes_[audit.suggested]


def _informative(oof: np.ndarray, labels: Labels, folds: Folds) -> np.ndarray:
    """Blank the scores of rows whose class the model that scored them had never seen."""
    blind = np.zeros(len(oof), dtype=bool)
    for train, test in folds.splits:
        seen = np.bincount(labels.codes[train], labels.weights[train], labels.n_classes) > 0
        blind[test] |= ~seen[labels.codes[test]]
    remaining = ~blind & np.isfinite(oof[:, 0]) & (labels.costs() > 0)
    return np.where(blind[:, None], np.nan, oof) if blind.any() and remaining.any() else oof


def _kernel_groups(settings: list[dict[str, Any]]) -> np.ndarray:
    """Number the settings so that those which differ only in `C` and `loss` are alike."""
    kernels = [
        [value for name, value in setting.items() if name not in ("C", "loss")]
        for setting in settings
    ]
    return np.array([kernels.index(kernel) for kernel in kernels])


def _results(
    settings: list[dict[str, Any]], table: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Return the columns that `GridSearchCV` users know, and each setting's `weight`."""
    means, spreads = summarise(table)
    ranks = rankdata(np.nan_to_num(-means.round(12), nan=np.inf), method="min")
    return {
        **{f"param_{name}": _column([each[name] for each in settings]) for name in settings[0]},
        "params": settings,
        **{f"split{split}_test_score": scores for split, scores in enumerate(table.T)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": ranks.astype(np.int32),
        "weight": weights,
    }


def _column(values: list[Any]) -> np.ndarray:
    numeric = all(isinstance(value, int | float) for value in values)
    return np.fromiter(values, dtype=float if numeric else object)


def _probabilities(scores: Array, slope: float) -> Array:
    """Return the softmax of `slope * scores`, with exactly the argmax of `scores`."""
    xp = namespace(scores)
    if scores.ndim == 1:
        scores = xp.stack([xp.zeros_like(scores), scores], axis=1)
    behind = scores - xp.max(scores, axis=1, keepdims=True)
    # A lead too small for `exp` to show would otherwise round to a tie.
    odds = xp.exp(slope * behind) * (1 - 1e-15 * like(behind < 0, behind, "float64"))
    return odds / xp.sum(odds, axis=1, keepdims=True)
