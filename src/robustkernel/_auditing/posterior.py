"""A posterior over the rate of wrong targets, from fits at a few rates and their evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.linalg import block_diag
from scipy.special import ndtr, softmax

NEGLIGIBLE = 1e-4
_N_FITS, _N_RATES = 8, 256  # the evidence is interpolated between the fits
# Losses in log evidence: beside its peak, which calls for a fit in between; and beyond any hope.
_SHARP, _HOPELESS = 1.5, 10.0
_COVERAGE = 0.9


class Fitted(Protocol):
    @property
    def evidence(self) -> float:
        """The log probability of the targets."""


F = TypeVar("F", bound=Fitted)


@dataclass(frozen=True, eq=False)
class Path(Generic[F]):
    """Fits at rising rates, and the log posterior of hypotheses that lie between them."""

    fits: list[F]
    mixing: np.ndarray  # (hypotheses, fits)
    logs: np.ndarray

    @classmethod
    def at(cls, fit: F, prior: float = 1.0) -> Self:
        return cls([fit], np.ones((1, 1)), np.log([prior]) + fit.evidence)

    @classmethod
    def over(
        cls,
        fit: Callable[[float, F], F],
        clean: F,
        highest: float,
        density: Callable[[np.ndarray], np.ndarray],
        rivals: Sequence["Path[F]"] = (),
    ) -> Self:
        """Span the rates from the `clean` fit's to the `highest`, which have this prior `density`.

        `fit` takes a rate and a fit to start from. Rates are a power of evenly spaced positions,
        so that they lie closest at zero.
        """
        rival = max((each.evidence for path in rivals for each in path.fits), default=-np.inf)
        at, fits = _profile(lambda at, start: fit(highest * at**1.5, start), clean, rival)
        fine = (np.arange(_N_RATES) + 0.5) / _N_RATES
        prior, reached = density(highest * fine**1.5) * np.sqrt(fine), fine < at[-1]
        evidence = PchipInterpolator(at, [each.evidence for each in fits])(fine[reached])
        mixing = np.array([np.interp(fine[reached], at, unit) for unit in np.eye(len(at))]).T
        return cls(fits, mixing, np.log(prior[reached] / prior.sum()) + evidence)

    def times(self, prior: float) -> Self:
        return replace(self, logs=self.logs + np.log(prior))


@dataclass(frozen=True, eq=False)
class Posterior(Generic[F]):
    """Hypotheses with their `posterior`, each of which is a mixture of neighbouring `fits`."""

    fits: Sequence[F]
    mixing: np.ndarray  # (hypotheses, fits)
    posterior: np.ndarray

    @classmethod
    def joining(cls, paths: Sequence[Path[F]]) -> Self:
        fits, logs = [fit for path in paths for fit in path.fits], [path.logs for path in paths]
        return cls(fits, block_diag(*(path.mixing for path in paths)), softmax(np.concat(logs)))

    @property
    def weights(self) -> np.ndarray:
        """Each fit's part in an average."""
        return self.posterior @ self.mixing

    def pruned(self) -> Self:
        """Leave out the fits that would not change an average."""
        used = self.weights > NEGLIGIBLE
        sums = self.mixing[:, used].sum(axis=1)
        fits, kept = [fit for fit, on in zip(self.fits, used, strict=True) if on], sums > 0
        mixing, posterior = self.mixing[kept][:, used] / sums[kept, None], self.posterior[kept]
        return type(self)(fits, mixing, posterior / posterior.sum())

    def share(self, moments: np.ndarray, n_rows: float) -> np.ndarray:
        """Return the expected share of wrong rows, and the ends of its shortest 90% interval.

        `moments` are the mean and variance of their number under each fit, which is about normal.
        """
        n_rows = max(n_rows, 1e-9)
        means, variances = moments @ self.mixing.T / [[n_rows], [n_rows**2]]
        mean, spreads = self.posterior @ means, np.sqrt(variances.clip(0)) + 1e-12
        grid = np.linspace(0, min(1, np.max(means + 4 * spreads)), 500)
        below = ndtr((grid[:, None] + 0.5 / n_rows - means) / spreads) @ self.posterior
        tails = np.linspace(1e-6, 0.99 * (1 - _COVERAGE), 34)
        ends = below.searchsorted([tails, tails + _COVERAGE]).clip(max=len(grid) - 1)
        low, high = grid[ends[:, np.argmin(ends[1] - ends[0])]]
        return np.array([mean, min(low, mean), max(high, mean)])


def _profile(fit: Callable[[float, F], F], clean: F, rival: float) -> tuple[list[float], list[F]]:
    """Fit at rising positions until they are hopeless, and then more finely about a sharp peak."""
    at, fits = [0.0], [clean]
    for step in range(1, _N_FITS + 1):
        at.append(step / _N_FITS)
        fits.append(fit(at[-1], fits[-1]))
        *earlier, last = (each.evidence for each in fits)
        if last < min(max(rival, *earlier) - _HOPELESS, earlier[-1]):
            break
    while True:
        evidence = np.array([each.evidence for each in fits])
        peak = int(evidence.argmax())
        sides = [side for side in (peak - 1, peak + 1) if 0 <= side < len(at)]
        side = min(sides, key=evidence.__getitem__)
        is_fine = abs(at[side] - at[peak]) * _N_RATES <= 2
        if (
            is_fine
            or evidence[side] > evidence[peak] - _SHARP
            or evidence[peak] < rival - _HOPELESS
        ):
            return at, fits
        place, middle = max(side, peak), (at[side] + at[peak]) / 2
        fits.insert(place, fit(middle, fits[peak]))
        at.insert(place, middle)
