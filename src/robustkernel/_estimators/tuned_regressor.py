"""What the regressing CV classes share: from held-out residuals to intervals and an audit."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from robustkernel._auditing.findings import LabelCount, significant_gain
from robustkernel._base.arrays import Array, Matrix, is_dask, like, to_numpy
from robustkernel._base.caller import warn_caller
from robustkernel._estimators.base import KernelRegressor
from robustkernel._estimators.cautions import ChanceWarning
from robustkernel._estimators.study import Study
from robustkernel._estimators.tuned import Tuned
from robustkernel._estimators.validation import (
    amount_array,
    check_confidence,
    check_trusted,
    symmetric,
)
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import FittedKernel
from robustkernel._regression.amounts import Amounts
from robustkernel._regression.audit import (
    AmountAudit,
    Checked,
    Noise,
    audit_batch,
    gain_over_chance,
    learn_noise,
    resolution,
    rows_of,
    slip,
)
from robustkernel._regression.pilot import Smoother, beliefs, without_strays
from robustkernel._regression.target import AmountReplay, AmountTarget
from robustkernel._search.folds import make_folds, numbered_groups
from robustkernel._search.grid import Grid, as_list
from robustkernel._search.learners import KernelLearner
from robustkernel._search.result import Result
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status

_CS = (0.1, 0.4, 2.0, 10.0, 50.0, 250.0)  # amounts can be far less noisy than classes
_PARTS = 5
_WORTH_A_FIT = 0.01  # the share of the squared error that new weights must move
_SAME = 1e-6  # of the scale: a verdict this close to the given amount keeps it


@dataclass(frozen=True, eq=False)
class _Piloted(AmountTarget):
    smoother: Smoother


class TunedRegressor(Tuned, KernelRegressor):
    _noise: Noise
    _amounts: np.ndarray  # the targets, after verdicts
    _spreads: np.ndarray  # of each training row's noise
    _label_count: LabelCount
    _beats_chance: bool
    _subjects = None  # only classes are pooled by subject

    def predict_interval(self, X: Any, confidence: float = 0.9) -> Array:
        """Return (rows, 2) low and high ends between which the true amount lies so often.

        The intervals are conformal, from the held-out residuals of the targets that look right, and
        wider where rows are noisier. A tensor gives a tensor, and a Dask array a lazy Dask array.
        """
        check_confidence(confidence)
        predicted, X = self.predict(X), self._validate_rows(X)
        bounds = partial(self._bounds, confidence=confidence)
        if is_dask(X):
            return X.map_blocks(bounds, chunks=(X.chunks[0], (2,)), meta=np.empty((0, 0)))
        return like(bounds(X, to_numpy(predicted)), X)

    def _bounds(self, X: Matrix, predicted: Any = None, *, confidence: float) -> np.ndarray:
        predicted = self._scores(X)[:, 0] if predicted is None else predicted
        return predicted[:, None] + self._spreads_of(X, predicted)[:, None] * self._noise.reach(
            confidence
        )

    def _spreads_of(self, X: Matrix, predicted: np.ndarray) -> np.ndarray:
        return self._noise.spreads(X, predicted)

    def _grid(self, learners: list[KernelLearner]) -> Grid:
        names = as_list("least_squares" if self.losses is None else self.losses, "losses")
        grid = Grid.of(learners, self.Cs, list(map(symmetric, names)))
        return replace(grid, losses=dict(zip(grid.losses, names, strict=True)), default_Cs=_CS)

    def _search(self, study: Study, whole: Sample, grid: Grid, request: Request) -> Result:
        """An amount is judged by the error that is left, to which few landmarks add much."""
        return super()._search(study, whole, grid, replace(request, effort=2))

    def _reviewed(
        self, amounts: Amounts, by_row: Mapping[str, Any]
    ) -> tuple[Amounts, Checked, Any]:
        values, checked = _checked(amounts.values, by_row, amounts.scale)
        groups = numbered_groups(by_row.get("groups"), len(values))
        return replace(amounts, values=values, groups=groups), checked, values

    def _target(
        self, study: Study, pilot: Callable[[], FittedKernel], request: Request
    ) -> AmountTarget:
        request.stopping.report("Finding wrong targets", 0.0)
        amounts, checked = study.labels, study.known
        parts, original = study.folds.parts % _PARTS, study.copies.original
        if len(np.unique(parts)) < 3:  # a training set would have no other part to learn from
            groups = amounts.groups if amounts.groups is not None and amounts.groups.any() else None
            parts = make_folds(
                _PARTS, None, amounts.responses, groups, request.seed, original=original
            ).parts
        smoother = Smoother.of(pilot(), study.rows, amounts.weights, parts, request.seed)
        known = Checked(amounts.values, np.nan * checked.verdicts, checked.is_known)
        rows, sets = rows_of(amounts, known, amounts.values), study.folds.training_sets()
        believes = beliefs(smoother, rows, sets, resolution(amounts))
        return _Piloted(rows.given, amounts.weights, amounts.counts, believes, smoother)

    def _replays(self, oof: np.ndarray, sample: Sample, study: Study) -> list[Any]:
        amounts = study.labels
        return [
            AmountReplay(amounts.centre + amounts.scale * each[:, 0].astype(float)) for each in oof
        ]

    def _conclude(self, result: Result, study: Study, whole: Sample) -> Status:
        amounts, checked, target = study.labels, study.known, whole.target
        assert isinstance(target, _Piloted)
        self._amounts = amounts.values
        self.oof_decision_ = amounts.centre + amounts.scale * result.oof[:, 0].astype(float)
        self._noise, audit = learn_noise(amounts, checked, self.oof_decision_, target.smoother)
        self._set_audit(audit)
        quality = np.where(
            np.isnan(self.oof_decision_), target.believes[-1], self._believed(checked)
        )
        gain = gain_over_chance(amounts, self.oof_decision_, quality)
        self._beats_chance = gain > significant_gain(len(result.choice.settings))
        if not self._beats_chance:
            warn_caller(
                "The model is no better than chance on held-out rows: there is no evidence that "
                "these features predict the target. Only amounts far from all others can be "
                "listed. Check that the targets are aligned with the rows; a weak signal needs "
                "more rows.",
                ChanceWarning,
            )

        # The search has judged the rows better than the pilot could.
        status, average = result.status, result.average
        squares = amounts.weights * np.nan_to_num(target.responses.margins - result.oof[:, 0]) ** 2
        moved = squares @ np.abs(quality - target.believes[-1])
        if status == "converged" and moved > _WORTH_A_FIT * squares @ quality:
            second = result.reweighted(quality)
            average = second if (status := second.status) == "converged" else average
        self._deciding_by(average.model)
        return status

    def _believed(self, checked: Checked) -> np.ndarray:
        return np.where(checked.is_known, 1.0, without_strays(self.label_quality_))

    def _deciding_by(self, model: Expansion) -> Self:
        self._expansion = model.rescaled(self._noise.scale, self._noise.centre, "float64")
        return self

    def _set_audit(self, audit: AmountAudit) -> None:
        self.label_quality_, self.suspects_ = audit.quality, audit.suspects
        self.suggested_labels_ = self._amounts.copy()
        self.suggested_labels_[audit.suspects] = self.oof_decision_[audit.suspects]
        self.wrong_share_, *interval = audit.shares
        self.wrong_share_interval_ = tuple(interval)
        self._label_count, self._spreads = audit.count, audit.spreads

    def _judging(self, X: Any, given: np.ndarray, by_row: Mapping[str, Any]) -> Self:
        """Return a stand-in whose audit is that of new rows, with these `given` amounts."""
        judge = copy(self)
        judge.oof_decision_ = to_numpy(self.predict(X))
        judge._amounts, checked = _checked(given, by_row, self._noise.scale)
        audit = audit_batch(self._noise, checked, self._validate_rows(X), judge.oof_decision_)
        judge._set_audit(audit)
        return judge

    def _ranges(self, rows: np.ndarray, confidence: float = 0.9) -> np.ndarray:
        """Return the intervals of these training rows, by the models that held them out."""
        return self.oof_decision_[rows, None] + np.outer(
            self._spreads[rows], self._noise.reach(confidence)
        )

    def _slips(self, rows: np.ndarray) -> list[str]:
        columns = self._amounts[rows], self.oof_decision_[rows], *self._ranges(rows, 0.99).T
        return [slip(*each) for each in zip(*columns, strict=True)]


def _checked(
    given: np.ndarray, by_row: Mapping[str, Any], scale: float
) -> tuple[np.ndarray, Checked]:
    """Return the amounts after their verdicts, and what those say of the `given` ones."""
    verdicts = by_row.get("verdicts")
    true = np.nan * given if verdicts is None else amount_array(verdicts, "verdicts")
    if true.shape != given.shape:
        raise ValueError(
            f"verdicts has shape {true.shape}; expected {given.shape}, with None or NaN for each "
            "row that was not checked."
        )
    unchecked = np.isnan(true)
    wrong = np.where(unchecked, np.nan, np.abs(true - given) > _SAME * scale)
    trusted = check_trusted(by_row.get("trusted"), len(given)) & unchecked
    return np.where(unchecked, given, true), Checked(given, wrong, trusted)
