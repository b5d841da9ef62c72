"""From held-out scores and labels to a noise model, and from that to decisions and sets."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from robustkernel._auditing.findings import significant_gain
from robustkernel._classification.chance import gain_over_chance
from robustkernel._classification.knowledge import Knowledge
from robustkernel._classification.labels import Labels
from robustkernel._classification.likelihood import UNKNOWN, Observed, nearest_decision
from robustkernel._classification.link import LINEAR, Decision
from robustkernel._classification.noise import SEARCH, NoiseModel, Source
from robustkernel._classification.sets import set_thresholds

_SIGNAL_LOG_ODDS = 2.0  # of scores that just pass the test against chance
_MIN_CLASS_ROWS = 5  # fewer cannot vouch for one another


@dataclass(frozen=True, eq=False)
class Calibration:
    """A noise model of the `units` that have a label each: the `rows`, or else their subjects.

    A row without a held-out score has a count of zero.
    """

    noise: NoiseModel
    rows: Observed
    units: Observed
    weights: np.ndarray  # of the units
    known: Knowledge
    beats_chance: bool

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        labels: Labels,
        known: Knowledge,
        source: Source = SEARCH,
        n_settings: int = 1,
        fitted: np.ndarray | None = None,
    ) -> Self:
        """`scores` (rows, outputs) are the best of `n_settings`, and NaN where there are none.

        `fitted` are the scores of a model that saw every row.
        """
        scored = np.isfinite(scores[:, 0])
        rows = Observed(
            np.nan_to_num(scores.astype(float)), known.given, known.true, labels.counts * scored
        )
        surplus = np.inf  # of the log likelihood, over what chance would reach
        if not source.link.calibrated:
            gain = gain_over_chance(rows._replace(counts=labels.records * scored), labels.groups)
            surplus = gain - significant_gain(n_settings)
            rows = _with_small_classes(rows, labels, fitted)
        units, weights = known.pooled(rows, labels.weights)
        signal = float(expit(surplus + _SIGNAL_LOG_ODDS))
        # Scores that may be chance cannot show a flip.
        rates = np.eye(labels.n_classes) if known.rates is None and surplus <= 0 else known.rates
        noise = NoiseModel.of(units, rates, signal, source)
        return cls(noise, rows, units, weights, known, bool(surplus > 0))

    def decision(self, even: bool = False) -> tuple[Decision, np.ndarray]:
        """Return the linear link that is nearest to the posterior's, and the true classes' sizes.

        A linear link folds into the kernel's coefficients, and keeps explanations additive.
        """
        rows, units = self._sample
        before, after = self.noise.even().mean_beliefs(units) if even else self._beliefs
        # The prior expects the slope that is there, which may be none.
        spread = np.sqrt(np.cov(before, aweights=rows.counts, bias=True).trace())
        prior = replace(LINEAR, slope=4 * spread + 1e-9)
        return nearest_decision(rows, before, prior), after @ rows.counts

    def set_thresholds(self, decision: Decision) -> np.ndarray:
        rows = self._sample[0]
        probabilities = softmax(decision.logits(rows.scores), axis=1).T
        return set_thresholds(probabilities, self._beliefs[1], rows.counts)

    @cached_property
    def _sample(self) -> tuple[Observed, Observed]:
        """Some rows, and the unit of each."""
        counts = self.rows.sampled_counts()
        kept = np.flatnonzero(counts)
        subjects = self.known.subjects
        units = self.units.take(kept if subjects is None else subjects[kept])
        return self.rows._replace(counts=counts).take(kept), units

    @cached_property
    def _beliefs(self) -> np.ndarray:
        return self.noise.mean_beliefs(self._sample[1])


def _with_small_classes(rows: Observed, labels: Labels, fitted: np.ndarray | None) -> Observed:
    """Believe the labels of a class that the folds cannot judge, and take its `fitted` scores."""
    k = labels.n_classes
    few = np.bincount(labels.codes, labels.weights > 0, k) < _MIN_CLASS_ROWS
    if not (small := few | (rows.sizes == 0)).any():
        return rows
    own = small[labels.codes]
    if fitted is not None:
        scores = np.where(own[:, None] | small[: fitted.shape[1]] * (k > 2), fitted, rows.scores)
        rows = rows._replace(scores=scores, counts=np.where(own, labels.counts, rows.counts))
    own &= rows.true == UNKNOWN
    given, true = np.where(own, UNKNOWN, rows.given), np.where(own, rows.given, rows.true)
    return rows._replace(given=given, true=true)
