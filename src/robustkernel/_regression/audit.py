"""What held-out residuals say: which amounts are wrong, how many, and how far a new one may lie."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from robustkernel._auditing.findings import LabelCount, design_effect, most_doubted
from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._kernels.expansion import Expansion
from robustkernel._regression.amounts import Amounts, quantiles
from robustkernel._regression.pilot import MOST_ROWS, ROWS_AT_ONCE, Smoother
from robustkernel._regression.residuals import ResidualModel, Rows, log_sizes
from robustkernel._search.trials import draw_rows

_LEAST_DOUBT = 0.5  # a suspect's amount is likelier wrong than right
_MOST_LEVELS = 2000
_SLIPS: dict[float, str] = {
    -1: "the sign looks wrong",
    **{1 / factor: f"looks too large by a factor of {factor:,}" for factor in (10, 100, 1000)},
    **{factor: f"looks too small by a factor of {factor:,}" for factor in (10, 100, 1000)},
}


class Checked(NamedTuple):
    """The amounts as given, and each one's verdict: right (0), wrong (1) or none (NaN).

    `trusted` amounts are right too, but may have been mended, and so are no evidence of the rate.
    """

    given: np.ndarray
    verdicts: np.ndarray
    trusted: np.ndarray

    @property
    def is_known(self) -> np.ndarray:
        return self.trusted | ~np.isnan(self.verdicts)


@dataclass(frozen=True, eq=False)
class Noise:
    """How far amounts lie from their predictions. `model` works in units of `scale` about `centre`.

    `errors` are sorted held-out residuals over their spreads, with wrong amounts left out.
    """

    centre: float
    scale: float
    model: ResidualModel
    stretch: Expansion
    errors: np.ndarray

    def spreads(self, X: Matrix, predicted: np.ndarray) -> np.ndarray:
        curve = self.model.shape.curve((predicted - self.centre) / self.scale)
        return self.scale * np.exp(curve + to_numpy(self.stretch(X))[:, 0])

    def reach(self, confidence: float) -> np.ndarray:
        """Return the two errors that bound a new row's, whose rank among them is uniform."""
        outside = max(int((1 - confidence) / 2 * (len(self.errors) + 1) + 1e-9), 1)
        return self.errors[[outside - 1, -outside]]


@dataclass(frozen=True, eq=False)
class AmountAudit:
    quality: np.ndarray
    suspects: np.ndarray
    shares: list[float]  # of wrong amounts: the estimate, and the ends of its interval
    count: LabelCount
    spreads: np.ndarray  # of each row's noise


def learn_noise(
    amounts: Amounts, checked: Checked, predicted: np.ndarray, smoother: Smoother
) -> tuple[Noise, AmountAudit]:
    """Fit the noise to held-out predictions, NaN where there are none, and audit by it."""
    rows, least = rows_of(amounts, checked, predicted), resolution(amounts)
    # First the spread follows the prediction alone, and then the features too.
    model, own = ResidualModel.of(_sample(rows), least), rows.take(smoother.rows)
    weights = own.counts * model.quality(own) + 1e-300
    logs = log_sizes(own, weights, least) - model.shape.curve(own.predicted)
    held_out, coef = smoother.fit(logs, weights)
    rows = rows._replace(stretch=smoother.everywhere(held_out[:, None], coef[:, None])[:, 0])
    sample = _sample(rows)
    model = ResidualModel.of(sample, least, model.quality(sample))
    audit = _audit(model, rows, checked, amounts.weights, amounts.scale)

    believed = rows.counts * np.where(checked.verdicts == 1, 1.0, audit.quality + 1e-300)
    n_levels = int(np.clip(round(believed.sum()), 1, _MOST_LEVELS))
    errors = (amounts.values - predicted) / audit.spreads
    errors = quantiles(errors, believed, (np.arange(n_levels) + 0.5) / n_levels)
    stretch = smoother.expansion(coef[:, None])
    return Noise(amounts.centre, amounts.scale, model, stretch, errors), audit


def audit_batch(noise: Noise, checked: Checked, X: Matrix, predicted: np.ndarray) -> AmountAudit:
    """Judge new rows by a fitted model's noise, so that only the rate is learned from them."""
    given, predicted = ((each - noise.centre) / noise.scale for each in (checked.given, predicted))
    ones, stretch = np.ones(len(given)), to_numpy(noise.stretch(X))[:, 0]
    rows = Rows(given, predicted, ones, checked.verdicts, stretch)
    return _audit(noise.model, rows, checked, ones, noise.scale, settled=True)


def rows_of(amounts: Amounts, checked: Checked, predicted: np.ndarray) -> Rows:
    counts = amounts.counts * np.isfinite(predicted)
    given, held_out = amounts.standard(checked.given), np.nan_to_num(amounts.standard(predicted))
    verdicts = np.where(checked.trusted, 0.0, checked.verdicts)
    return Rows(given.clip(-1e12, 1e12), held_out, counts, verdicts, np.zeros(len(counts)))


def _audit(
    model: ResidualModel,
    rows: Rows,
    checked: Checked,
    weights: np.ndarray,
    scale: float,
    settled: bool = False,
) -> AmountAudit:
    """A row without a held-out prediction gets the mean quality."""
    evidence = _sample(rows._replace(counts=rows.counts * ~checked.trusted))
    posterior, is_open = model.posterior(evidence, settled), np.isnan(rows.verdicts)
    doubt, moments = np.empty(len(is_open)), np.zeros((2, len(posterior.fits)))
    for batch in gen_batches(len(doubt), ROWS_AT_ONCE):
        densities = model.densities(rows.take(batch), settled)
        wrong = np.array([fit.doubt(densities) for fit in posterior.fits])
        moments += np.array([wrong, wrong * (1 - wrong)]) @ (rows.counts * is_open)[batch]
        doubt[batch] = posterior.weights @ wrong
    shares = posterior.share(moments, rows.counts @ is_open)
    suspects = most_doubted(doubt * (is_open & (rows.counts > 0)), _LEAST_DOUBT)
    doubt = np.where(is_open, np.where(rows.counts > 0, doubt, shares[0]), rows.verdicts)
    count = LabelCount.of(weights, ~is_open, rows.verdicts == 1)
    whole = count.with_found(shares, np.average(is_open, weights=weights))
    spreads = scale * model.shape.spreads(rows)
    return AmountAudit((1 - doubt).clip(0, 1), suspects, whole, count, spreads)


def resolution(amounts: Amounts) -> float:
    """Return the least spread: no error is much finer than the steps in which amounts are given."""
    steps = np.diff(np.unique(amounts.values[amounts.weights > 0]))
    return (
        float(np.quantile(steps, 0.5, method="lower")) / amounts.scale / 8 + 1e-6
        if len(steps)
        else 1.0
    )


def gain_over_chance(amounts: Amounts, predicted: np.ndarray, quality: np.ndarray) -> float:
    """Return the gain in log likelihood of a line on the held-out predictions over a constant."""
    records, pair = amounts.records * quality * np.isfinite(predicted), [predicted, amounts.values]
    if not records.any():
        return 0.0
    pair = np.nan_to_num(amounts.standard(np.array(pair))) * (records > 0)
    (first, shared), (_, second) = np.cov(pair, aweights=records, bias=True)
    explained = min(max(shared, 0) ** 2 / (first * second + 1e-30), 1 - 1e-12)
    gain = -records.sum() / 2 * np.log1p(-explained)
    if amounts.groups is not None:
        gain /= design_effect(pair[:1].T, pair[1:].T, records, amounts.groups)
    return float(gain)


def slip(given: float, predicted: float, low: float, high: float) -> str:
    """Name a slip of the point or the sign, if undoing it would bring an amount into its range."""
    fitting = [factor for factor in _SLIPS if low <= given * factor <= high]
    if low <= given <= high or not fitting:
        return ""
    factor = min(fitting, key=lambda factor: abs(given * factor - predicted))
    return f"{_SLIPS[factor]}: {given * factor:.6g} would fit"


def _sample(rows: Rows) -> Rows:
    """Return few enough rows to fit. Checked rows are no fair sample, so they are thinned alike."""
    if not rows.counts.any():
        return rows._replace(counts=np.full(len(rows.counts), 1e-9))
    return rows.take(draw_rows(np.zeros(len(rows.counts), np.intp), rows.counts, 2 * MOST_ROWS, 0))
