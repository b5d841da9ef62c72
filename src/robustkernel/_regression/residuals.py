"""How a given amount arises from its held-out prediction, if it is right and if it is wrong.

A right one is the prediction plus noise, whose spread varies by row and whose two sides may differ.
A wrong one is another row's amount, has a gross error added, or lies anywhere. See
docs/mathematics/amounts.md.

Amounts are in units of their own robust scale throughout.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from robustkernel._auditing.posterior import Path, Posterior
from robustkernel._regression.amounts import quantile, quantiles

# Each side of the noise mixes half-normals of these widths, times the row's spread. A long tail
# adds exponentials of these lengths, times the standard deviation of the right amounts.
_WIDTHS, _TAILS = np.array([0.7, 1.4, 2.8, 5.6]), np.array([0.1, 0.3, 1.0])
_REACHES = np.array([5.0, 200.0])  # of the amounts that lie anywhere
_N_CORE = 2 * len(_WIDTHS)
_N_RIGHT = _N_CORE + 2 * len(_TAILS) + 1  # the last is the heap
# The prior probability that no amount is wrong, and of a long tail. The latter pays for the shares
# that a tail may fit, so that a few far rows are errors, and many of one kind a tail.
_CLEAN, _LONG_TAIL = 0.4, 0.01
_HIGHEST_RATE, _USUAL_RATE = 0.45, 0.15
_HEAP = 0.1  # the least share of the rows
_KNOTS, _STIFFNESS = 7, 10.0  # of the spread's curve, in imagined rows
_ROUNDS, _STEPS, _DONORS, _GRID = 3, 60, 64, 128


class Rows(NamedTuple):
    """Rows with held-out predictions. A verdict says that a row is right (0) or wrong (1)."""

    given: np.ndarray
    predicted: np.ndarray
    counts: np.ndarray
    verdicts: np.ndarray  # NaN without one
    stretch: np.ndarray  # the log of each row's spread, over that which its prediction implies

    @property
    def residuals(self) -> np.ndarray:
        return self.given - self.predicted

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(each[rows] for each in self))


@dataclass(frozen=True, eq=False)
class SpreadCurve:
    """The log of a residual's typical size, linear between knots in the prediction."""

    knots: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, rows: Rows, weights: np.ndarray, least: float) -> Self:
        knots = quantiles(rows.predicted, weights, (np.arange(_KNOTS) + 0.2) / (_KNOTS - 0.6))
        knots += 1e-9 * np.arange(_KNOTS)
        hats = np.array([np.interp(rows.predicted, knots, unit) for unit in np.eye(_KNOTS)])
        steps, logs = np.diff(np.eye(_KNOTS)), log_sizes(rows, weights, least) - rows.stretch
        matrix = hats * weights @ hats.T + _STIFFNESS * steps @ steps.T
        return cls(knots, np.linalg.solve(matrix, hats @ (weights * logs)))

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return np.interp(predicted, self.knots, self.levels)


def log_sizes(rows: Rows, weights: np.ndarray, least: float) -> np.ndarray:
    """A residual near zero says only that the spread is small, and not how small."""
    sizes = np.abs(rows.residuals)
    return np.log(sizes + 0.1 * quantile(sizes, weights, 0.5) + least)


@dataclass(frozen=True, eq=False)
class Shape:
    """The components' densities, apart from their shares."""

    curve: SpreadCurve
    mode: float  # of the noise, in units of the spread
    deviation: float  # of the right amounts
    heap: float  # the commonest amount, such as zero, or NaN if none is common
    donors: tuple[np.ndarray, np.ndarray] | None = None  # amounts, and their log density

    def spreads(self, rows: Rows) -> np.ndarray:
        return np.exp(self.curve(rows.predicted) + rows.stretch)

    def densities(self, rows: Rows) -> np.ndarray:
        """Return (components, rows), those of right amounts first, less what verdicts rule out."""
        right, given = self.noise(rows.residuals, self.spreads(rows)), rows.given
        swapped = 0 * given
        if self.donors is not None:
            swapped = np.exp(np.interp(given, *self.donors, left=-np.inf, right=-np.inf))
        anywhere = _REACHES[:, None] / 2 / (_REACHES[:, None] + np.abs(given)) ** 2
        astray = np.exp(-np.minimum(np.abs(rows.residuals) / self.deviation, 400)) / (
            2 * self.deviation
        )
        # Many rows have the heap whatever their features, so it is no sign of a swap.
        heaped = swapped * (given == self.heap)
        right = np.vstack([right, heaped])
        wrong = np.vstack([swapped - heaped, astray, anywhere]) * (rows.verdicts != 0)
        return np.vstack([right * (rows.verdicts != 1), wrong]) + 1e-200

    def noise(self, residuals: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        errors = residuals - self.mode * spreads
        widths, lengths = _WIDTHS[:, None] * spreads, self.deviation * _TAILS[:, None]
        core = np.sqrt(2 / np.pi) / widths * np.exp(-np.minimum((errors / widths) ** 2 / 2, 400))
        tails = np.exp(-np.minimum(np.abs(errors) / lengths, 400)) / lengths
        above = 0.5 + 0.5 * np.tanh(4 * errors / spreads)
        return np.vstack([core * above, core * (1 - above), tails * above, tails * (1 - above)])


class Fit(NamedTuple):
    """The components' shares, which sum to 1, and the log likelihood under them."""

    shares: np.ndarray
    evidence: float

    def doubt(self, densities: np.ndarray) -> np.ndarray:
        return self.shares[_N_RIGHT:] @ densities[_N_RIGHT:] / (self.shares @ densities)


@dataclass(frozen=True, eq=False)
class ResidualModel:
    shape: Shape
    shares: np.ndarray  # the likeliest, with every component free

    @classmethod
    def of(cls, rows: Rows, least: float, start: np.ndarray | None = None) -> Self:
        """Fit the shape to the rows that look right, and judge the rows by it, a few times over.

        No spread is below the `least`. `start` is how far each row is believed at first.
        """
        quality = 1 / (1 + (rows.given / 4) ** 4) if start is None else start
        even = 0.9 / _N_RIGHT, 0.1 / (2 + len(_REACHES))
        fit = Fit(np.repeat(even, [_N_RIGHT, 2 + len(_REACHES)]), 0.0)
        for _ in range(_ROUNDS if start is None else 1):
            shape = _shape(rows, rows.counts * (quality + 1e-12), least, fit.shares[: _N_RIGHT - 1])
            densities = shape.densities(rows)
            fit = _maximise(densities, rows.counts, fit.shares + 1e-3)
            quality = (1 - fit.doubt(densities)).clip(0)
        return cls(shape, fit.shares)

    def quality(self, rows: Rows) -> np.ndarray:
        return (1 - Fit(self.shares, 0.0).doubt(self.shape.densities(rows))).clip(0)

    def densities(self, rows: Rows, settled: bool) -> np.ndarray:
        """If the noise is `settled`, all of its components are the mixture that was fitted."""
        densities, shares = self.shape.densities(rows), self.shares[:_N_RIGHT]
        if settled:
            densities[:_N_RIGHT] = shares @ densities[:_N_RIGHT] / shares.sum()
        return densities

    def posterior(self, rows: Rows, settled: bool = False) -> Posterior[Fit]:
        """Average over the rate of wrong amounts, with a long tail and without."""
        densities, paths = self.densities(rows, settled), list[Path[Fit]]()
        for has_tail, prior in ((True, _LONG_TAIL), (False, 1 - _LONG_TAIL)):
            allowed = np.ones(len(densities))
            allowed[_N_CORE:_N_RIGHT] = has_tail

            def fit(rate: float, start: Fit, allowed: np.ndarray = allowed) -> Fit:
                first = (start.shares + self.shares / 10 + 1e-4) * allowed
                return _maximise(densities, rows.counts, first, rate)

            clean = fit(1e-9, Fit(self.shares, 0.0))
            path = Path.over(fit, clean, _HIGHEST_RATE, _rate_density, paths)
            paths += [Path.at(clean, _CLEAN * prior), path.times((1 - _CLEAN) * prior)]
        return Posterior.joining(paths).pruned()


def _rate_density(rates: np.ndarray) -> np.ndarray:
    return np.exp(-rates / _USUAL_RATE) / np.sqrt(rates)


def _shape(rows: Rows, weights: np.ndarray, least: float, shares: np.ndarray) -> Shape:
    curve, variance = (
        SpreadCurve.of(rows, weights, least),
        np.cov(rows.given, aweights=weights, bias=True),
    )
    values, codes = np.unique(rows.given, return_inverse=True)
    sizes = np.bincount(codes, rows.counts)
    heap = float(values[sizes.argmax()]) if sizes.max() >= _HEAP * sizes.sum() else np.nan
    shape = Shape(curve, 0.0, float(np.sqrt(variance)) + least, heap)
    spreads = shape.spreads(rows)
    shape = replace(shape, mode=quantile(rows.residuals / spreads, weights, 0.5))
    # Another row's amount has the density that the model itself gives the right ones. Few rows
    # stand for the rest, so each one's noise is widened to reach its neighbours.
    levels = (np.arange(_DONORS) + 0.5) / _DONORS
    centres = quantiles(rows.predicted, weights, levels)
    widths = np.exp(curve(centres)) + np.gradient(centres) / 2
    grid = quantiles(rows.given, weights, np.linspace(0, 1, _GRID))
    grid = np.sort(np.r_[grid, np.linspace(grid[0] - 1, grid[-1] + 1, _GRID)])
    noise = shape.noise((grid[:, None] - centres).ravel(), np.tile(widths, len(grid)))
    density = (shares / shares.sum() @ noise).reshape(len(grid), -1).mean(axis=1)
    return replace(shape, donors=(grid, np.log(density + 1e-200)))


def _maximise(
    densities: np.ndarray, counts: np.ndarray, shares: np.ndarray, rate: float | None = None
) -> Fit:
    """Find the likeliest shares by EM, with that of all wrong components fixed at any `rate`."""
    for _ in range(_STEPS):
        shares = shares * (densities @ (counts / (shares @ densities))) + 1e-12 * (shares > 0)
        if rate is not None:
            shares[:_N_RIGHT] *= (1 - rate) / shares[:_N_RIGHT].sum()
            shares[_N_RIGHT:] *= rate / shares[_N_RIGHT:].sum()
        shares /= shares.sum()
    return Fit(shares, float(counts @ np.log(shares @ densities)))
