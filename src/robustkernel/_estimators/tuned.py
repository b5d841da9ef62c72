"""What the CV classes share: from a search's out-of-fold scores to a model and an audit."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from robustkernel._base.arrays import Array, is_dask, like, namespace
from robustkernel._estimators import verdicts
from robustkernel._estimators.explained import ExplainedClassifier
from robustkernel._estimators.held_out import HeldOut
from robustkernel._estimators.results import cv_results
from robustkernel._estimators.study import Study
from robustkernel._search.balance import matched
from robustkernel._search.folds import Folds
from robustkernel._search.results import Screening
from robustkernel._search.search import Search
from robustkernel._selection.audit import audit_labels
from robustkernel._selection.averaging import closeness, family_shares, sparse_weights, tempered
from robustkernel._selection.calibration import Calibration, calibrate
from robustkernel._selection.curve import Curve
from robustkernel._selection.discount import alignment, discounts
from robustkernel._selection.flags import share_of_flags
from robustkernel._selection.scores import predicted_codes
from robustkernel._selection.validation import Validation, summarise
from robustkernel._solvers.plan import can_fit_noise, most_averaged
from robustkernel._solvers.stopping import Status, worst_status
from robustkernel._solvers.targets import Targets


class TunedClassifier(ExplainedClassifier):
    """A subclass's `fit` makes a `Study`, a search on that, and hands both to `_tune`.

    Once its model is final, it calls `_measure_importances`.
    """

    cv: Any
    scoring: Any
    average: bool
    correct_flips: bool
    _slope: float  # turns decision values into logits
    _oof_to_decision: np.ndarray  # a scale and an offset for each output of `oof_decision_`
    _beats_chance: bool | None  # None in a model file that predates the test
    _n_copies: int
    _keeps_folds = False  # a table's review sheet sets it, and takes `_held_out` away after the fit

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

    def _tune(self, search: Search, study: Study) -> Status:
        """Set every attribute that the CV classes share, and return the status to warn of."""
        targets, screening = study.targets, search.screen()
        average, oof = search.refit(self._choose(screening, study))
        self.rank_, self.n_iter_, self._n_copies = average.rank, average.n_iter, study.n_copies
        self.oof_decision_ = oof[:, 0] if targets.n_classes == 2 else oof
        scores = _informative(oof, targets, study.folds)
        flags = 0.0 if study.pairwise else share_of_flags(study.rows, scores, targets.weights)
        calibration = calibrate(scores, study.evidence, len(screening.settings), flags)
        self._audit(calibration, scores, study)

        status, model = worst_status([screening.status, average.status]), None
        flexible = can_fit_noise(len(np.flatnonzero(targets.weights)), average.rank)
        if self.correct_flips and flexible and status == "converged":
            labels = targets.codes, targets.weights, study.trusted
            factors = discounts(calibration.flips.suspected, scores, *labels)
            if factors is not None:
                second = search.reweighted(factors)
                if (status := second.status) == "converged":
                    aligned = alignment(second.scores, average.scores, targets.weights)
                    model = second.model.rescaled(*aligned)
        model = matched(model or average.model, study.rows, scores, targets)

        curve = calibration.flips.claimed if self.correct_flips else calibration.flips.even
        rule = self._decide(curve, np.where(np.isnan(scores), average.scores, scores), study)
        self._expansion = model.rescaled(*rule)
        if self._keeps_folds:
            self._held_out = HeldOut.of(search.by_fold, study.folds, len(targets.outputs))
        return status

    def _choose(self, screening: Screening, study: Study) -> np.ndarray:
        """Score the settings, and return each one's weight in the model."""
        targets, rows = study.targets, screening.rows
        if (scoring := study.scoring) is None:
            table = screening.likelihoods
            log_weights = tempered(screening.gains + screening.credits, len(targets.outputs))
        else:
            tests = [test for _, test in screening.splits]
            known = Validation(screening.oof, study.evidence.take(rows), tests)
            costs = study.class_costs(np.bincount(targets.codes, targets.weights))
            table, error = known.by_scorer(lambda at: scoring.on(rows[at]), self.classes_, costs)
            log_weights = closeness(summarise(table)[0], error)
        best = int(np.nanargmax(summarise(table)[0].round(12)))
        weights = (np.arange(len(table)) == best).astype(float)
        learned = np.array([each.learns_metric for each in screening.learners])
        if self.average and len(table) > 1:
            learners = list(dict.fromkeys(screening.learners))
            groups = np.array([learners.index(each) for each in screening.learners])
            log_weights = log_weights + np.array([each.log_prior() for each in learners])[groups]
            most = most_averaged(len(np.flatnonzero(targets.weights)))
            # A scorer's log weights are in standard errors already.
            n_rows = 1 if scoring else study.evidence.take(rows).counts.sum()
            weights = sum(
                share * sparse_weights(np.where(learned == k, log_weights, -np.inf), groups, *most)
                for k, share in enumerate(family_shares(log_weights, learned * 1, n_rows))
                if share
            )
        self.cv_results_ = cv_results(screening.settings, table, weights)
        self.cv_results_["learned_metric"] = learned
        self.best_params_ = dict(screening.settings[best])
        return weights

    def _audit(self, calibration: Calibration, scores: np.ndarray, study: Study) -> None:
        targets = study.targets
        audit = audit_labels(calibration, scores, targets.codes, targets.weights, study.trusted)
        self.flip_rates_ = calibration.flips.claimed.rates
        self.label_quality_ = audit.quality
        self.suspects_ = audit.suspects
        self.suggested_labels_ = self.classes_[audit.suggested]
        self.suggestion_proba_ = audit.suggestion_proba
        self._beats_chance = calibration.beats_chance
        if not calibration.beats_chance:
            verdicts.warn_of_chance()

    def _decide(self, curve: Curve, scores: np.ndarray, study: Study) -> np.ndarray:
        """Return the scale and offset that make each output decide for the least costly class."""
        targets = study.targets
        sizes = np.bincount(targets.codes, targets.weights)
        costs = study.class_costs(_true_sizes(sizes, curve.rates))
        scales, offsets, self._slope = curve.weighted(costs).decision()
        self._oof_to_decision = np.array([scales, offsets])
        if self._beats_chance:
            predicted = np.bincount(predicted_codes(scores * scales + offsets), None, len(sizes))
            verdicts.warn_of_unpredicted(self.classes_[(predicted == 0) & (costs * sizes > 0)])
        return self._oof_to_decision

    def _held_out_predictions(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that were held out, and the class that the model's rule gives each."""
        scores = self.oof_decision_.reshape(len(self.oof_decision_), -1)
        rows = np.flatnonzero(~np.isnan(scores[:, 0]))
        scales, offsets = self._oof_to_decision
        return rows, self.classes_[predicted_codes(scores[rows] * scales + offsets)]


def _true_sizes(sizes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the sizes of the true classes that flips at these rates most likely made `sizes`."""
    true = sizes
    for _ in range(100):  # expectation-maximisation, which keeps every size positive
        true = true * (rates @ (sizes / np.maximum(true @ rates, 1e-300)))
    return true


def _informative(oof: np.ndarray, targets: Targets, folds: Folds) -> np.ndarray:
    """Blank the scores of rows whose class the model that scored them had never seen."""
    blind = np.zeros(len(oof), dtype=bool)
    for train, test in folds.splits:
        seen = np.bincount(targets.codes[train], targets.weights[train], targets.n_classes) > 0
        blind[test] |= ~seen[targets.codes[test]]
    remaining = ~blind & np.isfinite(oof[:, 0]) & (targets.weights > 0)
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
