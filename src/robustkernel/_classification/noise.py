"""The posterior over how labels were flipped, and the averages that follow from it.

Overlapping classes and flipped labels can give much the same data. So nothing is chosen: each
hypothesis is fitted, and counts by its prior and its evidence. See docs/mathematics/selection.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from robustkernel._auditing.posterior import NEGLIGIBLE, Path, Posterior
from robustkernel._classification.likelihood import Fit, Likelihood, Observed
from robustkernel._classification.link import CALIBRATED, FLAT, FLEXIBLE, STEPS, LinkPrior

# The prior probability that no label is wrong, and that flips favour some classes if there are any.
_CLEAN, _UNEVEN = 0.4, 0.3
_STEP_BLUR = 0.02  # with less, the scores take a few values, as when one category decides them
_HIGHEST_RATE = 0.9  # of that at which a label says nothing
_LEAST_RATE = 1e-9  # a verdict can overturn any label


class Source(NamedTuple):
    """What scores are: the prior on their link, and on that of scores which a category made."""

    link: LinkPrior
    category: LinkPrior | None


SEARCH = Source(FLEXIBLE, STEPS)
PROBABILITIES = Source(FLEXIBLE, CALIBRATED)  # the logits of any model
FITTED_MODEL = Source(CALIBRATED, None)  # the logits of one that was calibrated on other rows


class NoiseModel(Posterior[Fit]):
    """The posterior over links and rates."""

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
        paths = _paths(likelihood) if rates is None else [Path.at(likelihood.fit(least))]
        steps = np.exp(-np.square(likelihood.link.blur / _STEP_BLUR))
        if rates is None and source.category and steps > NEGLIGIBLE:
            # A category may hold several classes, which would look just like flips, but no better.
            best = max(fit.evidence for path in paths for fit in path.fits)
            fit = Likelihood(rows, source.category).fit(least)
            paths.append(Path.at(replace(fit, evidence=min(fit.evidence, best)), steps * _CLEAN))
        if signal < 1 - NEGLIGIBLE:
            flat = Likelihood(_evened(rows), FLAT).fit(least)
            total = logsumexp(np.concat([path.logs for path in paths]))
            paths.append(Path.at(replace(flat, evidence=total), (1 - signal) / (signal + 1e-300)))
        return cls.joining(paths)

    @property
    def rates(self) -> np.ndarray:
        return np.tensordot(self.weights, [fit.rates for fit in self.fits], 1)

    def even(self) -> Self:
        """Return the posterior given that flips treat all classes alike."""
        is_even = self.mixing @ [len(fit.tilts) for fit in self.fits] == 0
        posterior = (self.posterior + 1e-300) * is_even
        return replace(self, posterior=posterior / posterior.sum())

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


def _paths(likelihood: Likelihood) -> list[Path[Fit]]:
    """Fit no flips, even flips and uneven ones."""
    paths = [Path.at(clean := likelihood.fit(_LEAST_RATE), _CLEAN)]
    chance = 1 - 1 / likelihood.rows.n_classes
    for uneven, share in ((False, 1 - _UNEVEN), (True, _UNEVEN)):
        fit = partial(likelihood.fit, uneven=uneven)
        path = Path.over(fit, clean, _HIGHEST_RATE * chance, lambda rate: chance - rate, paths)
        paths.append(path.times((1 - _CLEAN) * share))
    return paths


def _evened(rows: Observed) -> Observed:
    """Shrink the classes towards equal sizes (James-Stein), lest chance outvote a weak signal."""
    present = rows.sizes[rows.sizes > 0]
    chi_squared = len(present) * present.var() / present.mean()
    shrinkage = min(1.0, (len(present) - 1) / (chi_squared + 1e-300))
    factors = (present.mean() / rows.sizes.clip(present.min())) ** shrinkage
    return rows._replace(counts=rows.counts * factors[rows.labels])
