"""The posterior over how labels were flipped, and the averages that follow from it.

Overlapping classes and flipped labels can give much the same data. So nothing is chosen: each
hypothesis is fitted, and counts by its prior and its evidence. See docs/mathematics/selection.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.linalg import block_diag
from scipy.special import softmax

from robustkernel._classification.likelihood import Fit, Likelihood, Observed
from robustkernel._classification.link import CALIBRATED, FLAT, FLEXIBLE, STEPS, LinkPrior

# The prior probability that no label is wrong, and that flips favour some classes if there are any.
_CLEAN, _UNEVEN = 0.4, 0.3
_STEP_BLUR = 0.02  # with less, the scores take a few values, as when one category decides them
_HIGHEST_RATE = 0.9  # of that at which a label says nothing
_N_FITS, _N_RATES = 8, 256  # the evidence is interpolated between the fits
_SHARP = 1.5  # a fall in log evidence beside its peak, which calls for a fit in between
_HOPELESS = 10.0  # a loss in log evidence, after which higher rates are not tried
_NEGLIGIBLE = 1e-4
_LEAST_RATE = 1e-9  # a verdict can overturn any label


class Source(NamedTuple):
    """What scores are: the prior on their link, and on that of scores which a category made."""

    link: LinkPrior
    category: LinkPrior | None


SEARCH = Source(FLEXIBLE, STEPS)
PROBABILITIES = Source(FLEXIBLE, CALIBRATED)  # the logits of any model
FITTED_MODEL = Source(CALIBRATED, None)  # the logits of one that was calibrated on other rows


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Hypotheses with their `posterior`, each of which is a mixture of neighbouring `fits`."""

    fits: Sequence[Fit]
    mixing: np.ndarray  # (hypotheses, fits)
    posterior: np.ndarray

    @classmethod
    def of(
        cls,
        rows: Observed,
        rates: np.ndarray | None = None,
        signal: float = 1.0,
        source: Source = SEARCH,
    ) -> Self:
        """`signal` is the probability that the scores tell anything, and `rates` may be known."""
        rows = rows.sample()
        likelihood = Likelihood(rows, source.link)
        least = _LEAST_RATE if rates is None else np.maximum(rates, _LEAST_RATE)
        paths = _paths(likelihood) if rates is None else [_Path.at(likelihood.fit(least))]
        steps = np.exp(-np.square(likelihood.link.blur / _STEP_BLUR))
        if rates is None and source.category and steps > _NEGLIGIBLE:
            # A category may hold several classes, which would look just like flips, but no better.
            best = max(fit.evidence for path in paths for fit in path.fits)
            fit = Likelihood(rows, source.category).fit(least)
            paths.append(_Path.at(replace(fit, evidence=min(fit.evidence, best)), steps * _CLEAN))
        posterior = softmax(np.concat([path.logs for path in paths]))
        if signal < 1 - _NEGLIGIBLE:
            paths.append(_Path.at(Likelihood(rows, FLAT).fit(least)))
            posterior = np.r_[signal * posterior, 1 - signal]
        fits = [fit for path in paths for fit in path.fits]
        return cls(fits, block_diag(*(path.mixing for path in paths)), posterior)

    @property
    def weights(self) -> np.ndarray:
        """Each fit's part in an average."""
        return self.posterior @ self.mixing

    @property
    def rates(self) -> np.ndarray:
        return np.tensordot(self.weights, [fit.rates for fit in self.fits], 1)

    def even(self) -> Self:
        """Return the posterior given that flips treat all classes alike."""
        is_even = self.mixing @ [len(fit.tilts) for fit in self.fits] == 0
        posterior = (self.posterior + 1e-300) * is_even
        return replace(self, posterior=posterior / posterior.sum())

    def pruned(self) -> Self:
        """Leave out the fits that would not change an average."""
        used = self.weights > _NEGLIGIBLE
        sums = self.mixing[:, used].sum(axis=1)
        fits, kept = [fit for fit, on in zip(self.fits, used, strict=True) if on], sums > 0
        mixing, posterior = self.mixing[kept][:, used] / sums[kept, None], self.posterior[kept]
        return type(self)(fits, mixing, posterior / posterior.sum())

    def beliefs(self, rows: Observed) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fit's P(true class) before and after the labels are seen: (classes, rows)."""
        features = {link: link.features(rows.scores) for link in {fit.link for fit in self.fits}}
        for fit in self.fits:
            before = fit.probabilities(features[fit.link])
            joint = (before + 1e-200) * rows.flips(fit.rates) * rows.possible()
            yield before, joint / joint.sum(axis=0)

    def mean_beliefs(self, rows: Observed) -> np.ndarray:
        """Return the posterior's average of the two `beliefs`."""
        noise = self.pruned()
        pairs = zip(noise.weights, noise.beliefs(rows), strict=True)
        return reduce(np.add, (weight * np.array(pair) for weight, pair in pairs))


@dataclass(frozen=True, eq=False)
class _Path:
    """Fits at rising rates, and the log posterior of hypotheses that lie between them."""

    fits: list[Fit]
    mixing: np.ndarray
    logs: np.ndarray

    @classmethod
    def at(cls, fit: Fit, prior: float = 1.0) -> Self:
        return cls([fit], np.ones((1, 1)), np.log([prior]) + fit.evidence)


def _paths(likelihood: Likelihood) -> list[_Path]:
    """Fit no flips, even flips and uneven ones."""
    clean = likelihood.fit(_LEAST_RATE)
    paths, best = [_Path.at(clean, _CLEAN)], clean.evidence
    # Rates are a power of these positions, so that they lie closest at zero.
    fine = (np.arange(_N_RATES) + 0.5) / _N_RATES
    prior = (1 - _HIGHEST_RATE * fine**1.5) * np.sqrt(fine)  # falls linearly towards chance
    for uneven, share in ((False, 1 - _UNEVEN), (True, _UNEVEN)):
        at, fits = _profile(likelihood, clean, uneven, best)
        reached, best = fine < at[-1], max(best, *(fit.evidence for fit in fits))
        evidence = PchipInterpolator(at, [fit.evidence for fit in fits])(fine[reached])
        mixing = np.array([np.interp(fine[reached], at, unit) for unit in np.eye(len(at))]).T
        logs = np.log((1 - _CLEAN) * share * prior[reached] / prior.sum()) + evidence
        paths.append(_Path(fits, mixing, logs))
    return paths


def _profile(
    likelihood: Likelihood, clean: Fit, uneven: bool, rival: float
) -> tuple[list[float], list[Fit]]:
    """Fit at rising rates until they are hopeless, and then more finely about a sharp peak."""
    highest = _HIGHEST_RATE * (1 - 1 / likelihood.rows.n_classes)
    at, fits = [0.0], [clean]

    def add(place: int, position: float, start: Fit) -> None:
        at.insert(place, position)
        fits.insert(place, likelihood.fit(highest * position**1.5, start, uneven))

    for step in range(1, _N_FITS + 1):
        add(step, step / _N_FITS, fits[-1])
        *earlier, last = (fit.evidence for fit in fits)
        if last < min(max(rival, *earlier) - _HOPELESS, earlier[-1]):
            break
    while True:
        evidence = np.array([fit.evidence for fit in fits])
        peak = int(evidence.argmax())
        sides = [side for side in (peak - 1, peak + 1) if 0 <= side < len(at)]
        side = min(sides, key=evidence.__getitem__)
        is_resolved = (
            abs(at[side] - at[peak]) * _N_RATES <= 2 or evidence[side] > evidence[peak] - _SHARP
        )
        if is_resolved or evidence[peak] < rival - _HOPELESS:
            return at, fits
        add(max(side, peak), (at[side] + at[peak]) / 2, fits[peak])
