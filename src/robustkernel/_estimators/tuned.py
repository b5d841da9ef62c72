"""What the CV classes share: from a search's out-of-fold scores to a model and an audit."""

from collections.abc import Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from robustkernel._base.arrays import Array, is_dask, like, namespace
from robustkernel._classification.audit import audit_labels
from robustkernel._classification.calibration import Calibration, calibrate
from robustkernel._classification.crowd.consensus import Consensus, find_consensus
from robustkernel._classification.crowd.votes import Votes
from robustkernel._classification.curve import Curve
from robustkernel._classification.discount import alignment, discounts
from robustkernel._classification.flags import share_of_flags
from robustkernel._classification.labels import Labels
from robustkernel._classification.scores import per_class, predicted_codes
from robustkernel._estimators import verdicts
from robustkernel._estimators.explained import ExplainedClassifier
from robustkernel._estimators.rows import computed_together
from robustkernel._estimators.study import Given, Study
from robustkernel._estimators.validation import check_labels
from robustkernel._kernels.expansion import Expansion
from robustkernel._search.averaging import summarise
from robustkernel._search.folds import Folds
from robustkernel._search.result import Choice, FoldModels, Result
from robustkernel._solvers.plan import Request, can_fit_noise
from robustkernel._solvers.stopping import Status


class TunedClassifier(ExplainedClassifier):
    """A subclass's `_learn` makes a `Study`, searches it, and hands the result to `_conclude`."""

    cv: Any
    scoring: Any
    average: bool
    correct_flips: bool
    _slope: float  # turns decision values into logits
    _oof_to_decision: np.ndarray  # a scale and an offset for each output of `oof_decision_`
    _beats_chance: bool | None  # None in a model file that predates the test
    _n_copies: int
    _codes: np.ndarray | None  # of the given labels; None in a model file that predates them

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        trusted: Any = None,
        **params: Any,
    ) -> Self:
        """Fit on an array, DataFrame, sparse matrix, tensor, Dask array or precomputed kernels.

        `groups` names each row's group, such as a patient, and goes to the splitter. `trusted` is
        a mask of the rows whose labels were checked: these are never discounted, nor suspects.
        `params` are further metadata, for a scorer that requests them.
        """
        by_row = {"sample_weight": sample_weight, "groups": groups, "trusted": trusted}
        self._fit(X, y, by_row, params)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each true class, with columns in the order of `classes_`.

        Flips that the training labels give evidence of are taken out, and the prior includes
        `class_weight`. The largest probability is always that of `predict`.
        """
        scores = self.decision_function(X)
        convert = partial(_probabilities, slope=self._slope)
        if not is_dask(scores):
            return convert(scores)
        chunks = (scores.chunks[0], (len(self.classes_),))
        new_axis = 1 if scores.ndim == 1 else None
        return scores.map_blocks(convert, chunks=chunks, new_axis=new_axis, meta=np.empty((0, 0)))

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of `fit`'s metadata, which a scorer object may ask for too."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.scoring, "get_metadata_routing"):
            to_score = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=self.scoring, method_mapping=to_score)
        return router

    def _check_selection(self) -> None:
        """Refuse bad parameters now, and not after the search."""
        for name in ("average", "correct_flips"):
            check_scalar(getattr(self, name), name, (bool, np.bool_))
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be None, one score's name, or a scorer; got {self.scoring!r}."
            )
        get_scorer(self.scoring)

    def _fit(
        self,
        X: Any,
        y: Any,
        by_row: Mapping[str, Any],
        params: Mapping[str, Any],
        sources: np.ndarray | None = None,
    ) -> FoldModels:
        """Fit, and return the folds' models, which the estimator does not keep."""
        X, y, *columns = computed_together(X, y=y, **by_row)
        given = Given(X, y, {**dict(zip(by_row, columns, strict=True)), **params})
        with self._fitting(X) as request:
            self._check_selection()
            self._sources = sources
            result, status = self._learn(given, request)
        self._warn(status)
        return result.fold_models

    def _learn(self, given: Given, request: Request) -> tuple[Result, Status]:
        raise NotImplementedError

    def _conclude(self, result: Result, study: Study) -> Status:
        """Set every attribute that the CV classes share, and return the status to warn of."""
        labels, average, choice = study.labels, result.average, result.choice
        self.cv_results_, self.best_params_ = (
            _cv_results(choice),
            dict(choice.settings[choice.best]),
        )
        self.rank_, self.n_iter_, self._n_copies = average.rank, average.n_iter, study.n_copies
        self.oof_decision_ = np.array(result.oof[:, 0] if labels.n_classes == 2 else result.oof)
        self._codes = labels.codes.astype(np.min_scalar_type(labels.n_classes))
        scores = _informative(result.oof, labels, study.folds)
        flags = 0.0 if study.pairwise else share_of_flags(study.rows, scores, labels.weights)
        calibration = calibrate(scores, labels, len(choice.settings), flags)
        self._audit(calibration, scores, study)

        status, model = result.status, average.model
        flexible = can_fit_noise(len(np.flatnonzero(labels.weights)), average.rank)
        if self.correct_flips and flexible and status == "converged":
            known = labels.codes, labels.weights, study.trusted
            factors = discounts(calibration.flips.suspected, scores, *known)
            if factors is not None:
                second = result.reweighted(factors)
                if (status := second.status) == "converged":
                    aligned = alignment(second.scores, average.scores, labels.weights)
                    model = second.model.rescaled(*aligned)
        model = study.target.matched(model, study.rows, scores)

        curve = calibration.flips.claimed if self.correct_flips else calibration.flips.even
        rule = self._decide(curve, np.where(np.isnan(scores), average.scores, scores), labels)
        self._expansion = model.rescaled(*rule)
        self._measure_importances(study.rows, labels.weights, result.fold_models)
        return status

    def _audit(self, calibration: Calibration, scores: np.ndarray, study: Study) -> None:
        labels = study.labels
        audit = audit_labels(calibration, scores, labels.codes, labels.weights, study.trusted)
        self.flip_rates_ = calibration.flips.claimed.rates
        self.label_quality_ = audit.quality
        self.suspects_ = audit.suspects
        self.suggested_labels_ = self.classes_[audit.suggested]
        self.suggestion_proba_ = audit.suggestion_proba
        self._beats_chance = calibration.beats_chance
        if not calibration.beats_chance:
            verdicts.warn_of_chance()

    def _decide(self, curve: Curve, scores: np.ndarray, labels: Labels) -> np.ndarray:
        """Return the scale and offset that make each output decide for the least costly class."""
        sizes = labels.sizes
        costs = labels.class_costs(_true_sizes(sizes, curve.rates))
        scales, offsets, self._slope = curve.weighted(costs).decision()
        self._oof_to_decision = np.array([scales, offsets])
        if self._beats_chance:
            predicted = np.bincount(predicted_codes(scores * scales + offsets), None, len(sizes))
            verdicts.warn_of_unpredicted(self.classes_[(predicted == 0) & (costs * sizes > 0)])
        return self._oof_to_decision

    def _held_out_proba(self) -> pd.DataFrame:
        """Return the probabilities of the training rows that were held out, by their positions."""
        scores = self.oof_decision_.reshape(len(self.oof_decision_), -1)
        rows, (scales, offsets) = np.flatnonzero(~np.isnan(scores[:, 0])), self._oof_to_decision
        decisions = scores[rows] * scales + offsets
        proba = _probabilities(decisions[:, 0] if len(scales) == 1 else decisions, self._slope)
        return pd.DataFrame(proba, rows, pd.Index(self.classes_, dtype=object))

    def _held_out_by(
        self, models: FoldModels, rows: np.ndarray
    ) -> Iterator[tuple[Self, np.ndarray]]:
        """Yield stand-ins that never saw some of these training `rows`, with their places in it.

        The final model is drawn towards each label that it saw, most of all towards a wrong one.
        """
        splits = np.full(models.folds.n_rows, -1)
        for split, test in enumerate(models.folds.tests):
            splits[test] = split
        for split in np.unique(splits[rows]).tolist():
            own = self if split < 0 else copy(self)._deciding_by(models.side_by_side([split]))
            yield own, np.flatnonzero(splits[rows] == split)

    def _deciding_by(self, model: Expansion) -> Self:
        self._expansion = model.rescaled(*self._oof_to_decision)
        return self

    def _reconcile(self, votes: Votes, codes: np.ndarray) -> Consensus:
        """Find the votes' consensus, and make the probabilities and the audit follow it.

        `codes` are the labels of the fit. It is not repeated: each row's consensus has seen its
        neighbours' votes, and would hand them back to those neighbours as their prior.
        """
        scales, offsets = self._oof_to_decision
        scores = per_class(self.oof_decision_.reshape(len(codes), -1) * scales + offsets)
        consensus = find_consensus(votes, scores)
        truth, (slope, intercepts) = consensus.rows.truth, consensus.prior.line()
        if self._beats_chance and slope > 0:
            # The fit's own curve is for weighted labels, whose class shares are not the true ones.
            sizes, k = truth.sum(axis=0), len(self.classes_)
            costs = check_labels(self.classes_, sizes, self.class_weight, k)[1].class_costs(sizes)
            self._recalibrate(Curve(np.full(k, slope), intercepts, np.eye(k)), sizes, costs)
        voted = np.bincount(votes.rows, None, len(codes)) > 0
        quality, best = truth[np.arange(len(codes)), codes], truth.argmax(axis=1)
        suspects = np.flatnonzero(voted & (best != codes))
        self.label_quality_ = np.where(voted, quality, 1.0)
        self.suspects_ = suspects[np.argsort(quality[suspects], kind="stable")]
        self.suggested_labels_, self.suggestion_proba_ = self.classes_[best], truth.max(axis=1)
        return consensus

    def _recalibrate(self, curve: Curve, sizes: np.ndarray, costs: np.ndarray) -> None:
        _, shifts, self._slope = curve.weighted(costs).decision()
        self._expansion = self._expansion.rescaled(1.0, shifts)
        self._oof_to_decision = self._oof_to_decision + np.outer([0, 1], shifts)


def _cv_results(choice: Choice) -> dict[str, Any]:
    """Return the columns that `GridSearchCV` users know, and each setting's `weight`."""

    def column(values: list[Any]) -> np.ndarray:
        numeric = all(isinstance(value, int | float) for value in values)
        return np.fromiter(values, dtype=float if numeric else object)

    settings, (means, spreads) = list(choice.settings), summarise(choice.table)
    ranks = rankdata(np.nan_to_num(-means.round(12), nan=np.inf), method="min")
    return {
        **{f"param_{name}": column([each[name] for each in settings]) for name in settings[0]},
        "params": settings,
        **{f"split{split}_test_score": scores for split, scores in enumerate(choice.table.T)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": ranks.astype(np.int32),
        "weight": choice.weights,
        "learned_metric": choice.learns_metric,
    }


def _true_sizes(sizes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the sizes of the true classes that flips at these rates most likely made `sizes`."""
    true = sizes
    for _ in range(100):  # expectation-maximisation, which keeps every size positive
        true = true * (rates @ (sizes / np.maximum(true @ rates, 1e-300)))
    return true


def _informative(oof: np.ndarray, labels: Labels, folds: Folds) -> np.ndarray:
    """Blank the scores of rows whose class the model that scored them had never seen."""
    blind = np.zeros(len(oof), dtype=bool)
    for train, test in folds.splits:
        seen = np.bincount(labels.codes[train], labels.weights[train], labels.n_classes) > 0
        blind[test] |= ~seen[labels.codes[test]]
    remaining = ~blind & np.isfinite(oof[:, 0]) & (labels.weights > 0)
    return np.where(blind[:, None], np.nan, oof) if blind.any() and remaining.any() else oof


def _probabilities(scores: Array, slope: float) -> Array:
    """Return the softmax of `slope * scores`, with exactly the argmax of `scores`."""
    xp = namespace(scores)
    if scores.ndim == 1:
        scores = xp.stack([xp.zeros_like(scores), scores], axis=1)
    behind = scores - xp.max(scores, axis=1, keepdims=True)
    # A lead too small for `exp` to show would otherwise round to a tie.
    odds = xp.exp(slope * behind) * (1 - 1e-15 * like(behind < 0, behind, "float64"))
    return odds / xp.sum(odds, axis=1, keepdims=True)
