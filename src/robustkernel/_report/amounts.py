"""What the page says of an amount: its errors, and the rows against their predictions."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._base.arrays import spread
from robustkernel._report.findings import Finding, about_winner
from robustkernel._report.section import Run, Section
from robustkernel._tables.messages import counted
from robustkernel.evaluation._errors import Errors, show_amount
from robustkernel.evaluation._scores import SIGNIFICANCE

_MOST_POINTS = 1500


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: NDArray) -> Self:
        """Span the bulk, which a few wild values would squeeze into a corner."""
        low, high = np.quantile(values, [0.01, 0.99])
        margin = (high - low) / 10 or abs(high) or 1.0
        return cls(low - margin, high + margin)

    @property
    def ticks(self) -> list[str]:
        return [show_amount(float(f"{tick:.3g}")) for tick in np.linspace(*self, 3)]

    def shares(self, values: NDArray) -> NDArray:
        return ((values - self.low) / (self.high - self.low)).clip(0, 1)


def sections(run: Run) -> Iterator[Section]:
    if not run.is_amount:
        return
    if evaluation := run.report.evaluation:
        given, predicted = evaluation._rows.labels, evaluation._answers.predictions
        suspects = np.zeros(len(given), bool)
    elif audit := run.report.audit:
        given, predicted = np.asarray(audit.labels), audit.estimator.oof_decision_
        suspects = np.isin(np.arange(len(given)), audit.estimator.suspects_)
    else:
        return
    if not len(scored := np.flatnonzero(np.isfinite(predicted))):
        return
    rows = spread(scored, _MOST_POINTS)
    rows = rows[suspects[rows].argsort(kind="stable")]  # so that suspects are drawn on top
    given, predicted, suspects = given[rows], predicted[rows], suspects[rows]
    sound, residuals = ~suspects | suspects.all(), given - predicted
    both = Axis.around(np.r_[given[sound], predicted])
    around_zero = Axis.around(np.r_[residuals[sound], -residuals[sound]])
    across = both.shares(predicted)
    values = {
        "amounts": both.ticks,
        "residuals": around_zero.ticks,
        "against_given": list(zip(across, both.shares(given), suspects, strict=True)),
        "against_residual": list(zip(across, around_zero.shares(residuals), suspects, strict=True)),
        "rows": len(scored),
    }
    yield Section("predicted", "Predicted and given amounts", values)


def about_errors(errors: Errors, method: str) -> Iterator[Finding]:
    shown = {key: errors.show(key, each.value) for key, each in errors.estimates.items()}
    covered = f" The {errors.titles['coverage']} {shown.get('coverage')} of the given amounts."
    yield Finding(
        f"The model's RMSE is {shown['rmse']} and its R² {shown['r2']} on "
        f"{counted(errors.rows, 'row')}.",
        f"This was measured by {method}; the 95% interval of the RMSE is "
        f"{errors.show_interval('rmse')}. The mean absolute error, {shown['mae']}, is moved less "
        "by wrong amounts." + covered * ("coverage" in shown),
        "comparison",
    )
    for peer in sorted(errors.peers, key=lambda peer: not peer.wins):
        if peer.wins:
            yield about_winner(peer, errors)
            continue
        gap = "more than chance explains" if peer.p_value < SIGNIFICANCE else "within chance"
        yield Finding(
            f"{peer.name} has an RMSE of {errors.show('rmse', peer.values['rmse'])}.",
            f"The difference from this model's, on the same rows, is {gap}.",
            "comparison",
        )
