"""What the classifying CV classes share: from out-of-fold scores to probabilities and an audit."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from robustkernel._base.arrays import (
    Array,
    Matrix,
    is_dask,
    like,
    namespace,
    spread,
    take_rows,
    to_numpy,
)
from robustkernel._classification.calibration import Calibration
from robustkernel._classification.crowd.consensus import Consensus, find_consensus
from robustkernel._classification.crowd.votes import Votes
from robustkernel._classification.discount import alignment, discounts
from robustkernel._classification.knowledge import Knowledge
from robustkernel._classification.labels import Labels
from robustkernel._classification.likelihood import UNKNOWN
from robustkernel._classification.link import Decision
from robustkernel._classification.noise import FITTED_MODEL, SEARCH
from robustkernel._classification.replay import Replay
from robustkernel._classification.scores import per_class, predicted_codes
from robustkernel._classification.sets import threshold_at
from robustkernel._classification.target import ClassTarget
from robustkernel._estimators import cautions
from robustkernel._estimators.auditing import Audited, check_knowledge
from robustkernel._estimators.base import KernelClassifier
from robustkernel._estimators.study import Study
from robustkernel._estimators.tuned import Tuned
from robustkernel._estimators.validation import check_confidence
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.folds import Folds
from robustkernel._search.grid import Grid
from robustkernel._search.learners import KernelLearner
from robustkernel._search.result import Result
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request, can_fit_noise
from robustkernel._solvers.stopping import Status

_MANY_CLASSES, _SHARED_CS = 20, (0.2, 1.5, 10.0)


class TunedClassifier(Audited, Tuned, KernelClassifier):
    correct_flips: bool
    flip_rates: Any
    _slope: float  # turns decision values into logits
    _oof_to_decision: np.ndarray  # a matrix to multiply `oof_decision_` by, over a row of offsets
    # Each of these is None in a model file that predates it.
    _costs: np.ndarray | None  # of missing each class
    _set_thresholds: np.ndarray | None
    _codes: np.ndarray | None  # of the labels, after verdicts

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each true class, with columns in the order of `classes_`.

        Flips are taken out as far as the training labels make them probable, and the prior includes
        `class_weight`. The largest probability is always that of `predict`.
        """
        scores = self.decision_function(X)
        convert = partial(_probabilities, slope=self._slope)
        if not is_dask(scores):
            return convert(scores)
        chunks = (scores.chunks[0], (len(self.classes_),))
        new_axis = 1 if scores.ndim == 1 else None
        return scores.map_blocks(convert, chunks=chunks, new_axis=new_axis, meta=np.empty((0, 0)))

    def predict_set(self, X: Any, confidence: float = 0.9) -> Array:
        """Return booleans (rows, classes) that mark a set which holds the true class so often.

        The sets are conformal, from the held-out scores, and allow for the flips in their labels. A
        set is empty where no class is likely enough, which happens if the model is more accurate
        than `confidence`.
        """
        threshold = self._set_threshold(confidence)
        return self.predict_proba(X) >= threshold

    def _set_threshold(self, confidence: float) -> float:
        check_is_fitted(self)
        check_confidence(confidence)
        if self._set_thresholds is None:
            raise ValueError("This model's file is older than prediction sets. Fit it again.")
        return threshold_at(self._set_thresholds, confidence)

    def _grid(self, learners: list[KernelLearner]) -> Grid:
        """A margin loss costs a solve for each class, and least squares one for all of them."""
        if self.losses is not None or len(self.classes_) <= _MANY_CLASSES:
            return super()._grid(learners)
        return replace(Grid.of(learners, self.Cs, ["least_squares"]), default_Cs=_SHARED_CS)

    def _reviewed(self, labels: Labels, by_row: Mapping[str, Any]) -> tuple[Labels, Knowledge, Any]:
        check_scalar(self.correct_flips, "correct_flips", (bool, np.bool_))
        labels, known = check_knowledge(labels, self.classes_, by_row, self.flip_rates)
        if np.count_nonzero(labels.sizes) < 2:
            raise ValueError("The verdicts leave only one class; a classifier needs two.")
        return labels, known, self.classes_[labels.codes]

    def _target(
        self, study: Study, pilot: Callable[[], FittedKernel], request: Request
    ) -> ClassTarget:
        return ClassTarget(study.labels)

    def _replays(self, oof: np.ndarray, sample: Sample, study: Study) -> list[Any]:
        labels, costs = study.labels.take(sample.rows), study.labels.class_costs(study.labels.sizes)
        return [Replay(scores, labels, self.classes_, costs) for scores in oof]

    def _conclude(self, result: Result, study: Study, whole: Sample) -> Status:
        labels, average, choice = study.labels, result.average, result.choice
        self.oof_decision_ = np.array(result.oof[:, 0] if labels.n_classes == 2 else result.oof)
        self._codes = labels.codes.astype(np.min_scalar_type(labels.n_classes))
        scores = _informative(result.oof, labels, study.folds)
        source = SEARCH if _may_hold_categories(study.rows) else SEARCH._replace(category=None)
        calibration = Calibration.of(
            scores, labels, study.known, source, len(choice.settings), average.scores
        )
        if not self._audit(calibration)._beats_chance:
            cautions.warn_of_chance()

        status, model = result.status, average.model
        flexible = can_fit_noise(len(np.flatnonzero(labels.weights)), average.rank)
        if self.correct_flips and flexible and status == "converged":
            quality = np.where(study.known.true == UNKNOWN, self.label_quality_, 1.0)
            factors = discounts(quality, labels.codes, labels.weights)
            if factors is not None:
                second = result.reweighted(factors)
                if (status := second.status) == "converged":
                    aligned = alignment(second.scores, average.scores, labels.weights)
                    model = second.model.rescaled(*aligned)
        model = ClassTarget(labels).matched(model, study.rows, scores)

        decision, sizes = calibration.decision(even=not self.correct_flips)
        decision = self._decide(decision, labels.class_costs(sizes * (labels.sizes > 0)))
        self._expansion = model.mixed(decision.matrix, decision.offsets)
        self._set_thresholds = calibration.set_thresholds(decision)
        if self._beats_chance:
            codes = predicted_codes(decision(np.where(np.isnan(scores), average.scores, scores)))
            missed = np.bincount(codes, None, labels.n_classes) == 0
            cautions.warn_of_unpredicted(self.classes_[missed & (self._costs * labels.sizes > 0)])
        return status

    def _decide(self, decision: Decision, costs: np.ndarray) -> Decision:
        """Keep and return the map from out-of-fold scores to the least costly class."""
        decision = decision.weighted(costs)
        self._oof_to_decision = np.vstack([decision.matrix, decision.offsets])
        self._slope, self._costs = decision.slope, costs
        return decision

    @property
    def _decision(self) -> Decision:
        return Decision(self._oof_to_decision[:-1], self._oof_to_decision[-1], self._slope)

    def _unweighted(self, decision: Decision) -> Decision:
        """Take the class weights out of a decision."""
        costs = self._costs
        return (
            decision
            if costs is None
            else decision.weighted(1 / np.maximum(costs / costs.max(), 1e-100))
        )

    def _judging(
        self, X: Any, codes: np.ndarray, by_row: Mapping[str, Any], rates: Any = "auto"
    ) -> Self:
        """Return a stand-in whose audit is that of new rows, with labels of these `codes`."""
        k, judge = len(self.classes_), copy(self)
        scores = to_numpy(self.decision_function(X)).reshape(len(codes), -1)
        labels, known = check_knowledge(Labels.of(codes, k), self.classes_, by_row, rates)
        unit = Decision(np.eye(scores.shape[1]), np.zeros(scores.shape[1]), self._slope)
        logits = self._slope * self._unweighted(unit)(scores)
        judge._decide(unit, np.ones(k))
        judge.oof_decision_, judge._codes = scores[:, 0] if k == 2 else scores, labels.codes
        judge.__dict__.pop("view_scores_", None)  # swaps were sought among the training rows
        return judge._audit(Calibration.of(logits, labels, known, FITTED_MODEL))

    def _held_out_proba(self, weighted: bool = True) -> pd.DataFrame:
        """Return the probabilities of the training rows that were held out, by their positions."""
        scores = self.oof_decision_.reshape(len(self.oof_decision_), -1)
        rows = np.flatnonzero(~np.isnan(scores[:, 0]))
        decision = self._decision if weighted else self._unweighted(self._decision)
        proba = _probabilities(per_class(decision(scores[rows])), self._slope)
        return pd.DataFrame(proba, rows, pd.Index(self.classes_, dtype=object))

    def _deciding_by(self, model: Expansion) -> Self:
        self._expansion = model.mixed(*self._decision[:2])
        return self

    def _reconcile(self, votes: Votes, codes: np.ndarray) -> Consensus:
        """Find the votes' consensus, with the held-out probabilities as prior, and audit by it.

        `codes` are the labels of the fit. It is not repeated: each row's consensus has seen its
        neighbours' votes, and would hand them back to those neighbours as their prior.
        """
        held_out = self._held_out_proba(weighted=False)
        consensus = find_consensus(
            votes, held_out.reindex(range(len(codes))).fillna(held_out.mean()).to_numpy()
        )
        truth = consensus.rows.truth
        voted = np.bincount(votes.rows, None, len(codes)) > 0
        quality, best = truth[np.arange(len(codes)), codes], truth.argmax(axis=1)
        suspects = np.flatnonzero(voted & (best != codes))
        self.label_quality_ = np.where(voted, quality, 1.0)
        self.suspects_ = suspects[np.argsort(quality[suspects], kind="stable")]
        self.suggested_labels_, self.suggestion_proba_ = self.classes_[best], truth.max(axis=1)
        # Its count is of single labels, which a crowd's rows do not have.
        self._label_count = self._subjects = None
        del self.wrong_share_, self.wrong_share_interval_
        return consensus


def _may_hold_categories(X: Matrix) -> bool:
    """Whether the values of some column mostly repeat. A kernel hides its columns."""
    rows = take_rows(X, spread(np.arange(X.shape[0]), 200))
    if X.ndim == 3 or X.shape[0] == X.shape[1] or sparse.issparse(rows):
        return True
    steps = np.count_nonzero(np.diff(np.sort(rows.astype(float), axis=0), axis=0), axis=0)
    return bool(((steps > 0) & (2 * steps < len(rows))).any())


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
