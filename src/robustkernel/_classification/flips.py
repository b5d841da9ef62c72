"""Which flips the labels give evidence of: none, one rate for all, or more from some classes.

Overlapping classes and flipped labels give much the same curve. The default is overlap.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import kl_div

from robustkernel._classification.curve import Curve, Likelihood
from robustkernel._classification.labels import rarity

# Evidence is twice a gain in log likelihood. A claim that a share s of some label is wrong starts
# at about this much times s**2, and is made in full so much later.
_COST_OF_CLAIM, _HIGHEST_COST, _RAMP = 60.0, 7.0, 3.0
_PRIOR_LOSS = 1.5  # what the priors of a curve with flips cost its likelihood where there are none
# What a clear gap counts for, by `_separation`. A curve without flips fits the luck in two
# clusters' rates, which one common rate cannot. That gain must seldom outweigh the gap.
# Evenly spread scores, which have no gap, reach 1.46.
_GAP_EVIDENCE, _GAP_RAMP = 16.0, (1.5, 2.4)
_MOST_SEPARATION = 3.0  # a steeper prior would claim more certainty than any labels can show
# From belief to doubt: of `share_of_flags`, and of the separation that those flags make.
_FLAG_RAMP, _FLAG_GAP_RAMP = (0.5, 0.75), (1.2, 1.65)
_OVERLAP_RAMP = (0.12, 0.35)  # of `_beyond_overlap`, from doubt to belief


@dataclass(frozen=True, eq=False)
class FlipModel:
    """`claimed` has the flips that there is evidence of, and `even` only their common rate.

    `suspected` has those that fit best, with or without evidence that there are any.
    """

    claimed: Curve
    even: Curve
    suspected: Curve


def fit_flip_model(
    scores: np.ndarray, codes: np.ndarray, counts: np.ndarray, share_of_flags: float = 0.0
) -> FlipModel:
    """Fit to out-of-fold `scores` (rows, outputs). Every class must have some count.

    Clusters of scores are no evidence if two-valued columns made them, as `share_of_flags` tells:
    a category may well hold both classes.
    """
    likelihood = Likelihood(scores, codes, counts)
    k, sizes = len(likelihood.class_counts), likelihood.class_counts
    clean = likelihood.without_flips()
    separation = _separation(clean.logits(likelihood.scores), likelihood.counts)
    gap = _ramp(separation, *_GAP_RAMP)
    credible = 1 - _ramp(separation, *_FLAG_GAP_RAMP) * _ramp(share_of_flags, *_FLAG_RAMP)
    separation = min(separation, _MOST_SEPARATION)
    start = min(0.15, sizes.min() / sizes.sum() / 2) / (k - 1)
    common = likelihood.with_flips(clean, separation, np.log([start]))
    uneven, credit = _uneven(likelihood, common, separation)
    gains = [2 * (likelihood(curve) - likelihood(clean)) for curve in (common, uneven)]

    evidence = gains[0] + _PRIOR_LOSS + _GAP_EVIDENCE * gap
    cost = min(_COST_OF_CLAIM * _worst_label(likelihood, common) ** 2, _HIGHEST_COST)
    even = with_stray_flips(clean, sizes.sum()).towards(
        common, credible * _ramp(evidence, cost, cost + _RAMP)
    )

    # A pair of classes that expects less than one flip adds less than one degree of freedom.
    flips = sizes[:, None] * common.rates * likelihood.off_diagonal
    freedom = max(np.minimum(flips, 1).sum() - 1, 1)
    over_common = (gains[1] - gains[0] - freedom) / np.sqrt(freedom)
    over_both = (gains[1] - max(gains[0], 0) - freedom) / np.sqrt(freedom)
    uneven = replace(uneven, rates=_shrunk(uneven.rates, common.rates, sizes))
    claimed = even.towards(uneven, credible * credit * _ramp(over_both, 0, _RAMP))
    return FlipModel(
        claimed=_moved_on_evidence(likelihood, claimed),
        even=_moved_on_evidence(likelihood, even),
        suspected=common.towards(uneven, _ramp(over_common, 0, _RAMP / 2)),
    )


def with_stray_flips(curve: Curve, n_rows: float) -> Curve:
    """Give a curve half a flip in all `n_rows`, so that labels still rank by their probability."""
    k, rate = len(curve.rates), 0.5 / (n_rows + 1)
    return replace(curve, rates=np.where(np.eye(k), 1 - rate, rate / (k - 1)))


def _ramp(x: Any, start: float, end: float) -> Any:
    return np.clip((x - start) / (end - start), 0, 1)


def _moved_on_evidence(likelihood: Likelihood, curve: Curve) -> Curve:
    """Keep the classifier's own boundary, unless the labels favour the curve's, or one is rare."""
    if rarity(likelihood.class_counts).any():
        return curve
    k = len(curve.slopes)
    own = Curve(np.full(k, curve.slopes.mean()), np.zeros(k), curve.rates)
    freedom = 1 if k == 2 else 2 * (k - 1)
    evidence = (2 * (likelihood(curve) - likelihood(own)) - freedom) / np.sqrt(freedom)
    return own.towards(curve, _ramp(evidence, 0, _RAMP / 2))


def _worst_label(likelihood: Likelihood, curve: Curve) -> float:
    """Return the largest share of wrong rows that one label has, scaled so that chance is 1/2."""
    shares = likelihood.counts @ curve.true_probabilities(likelihood.scores)
    wrong = 1 - shares * curve.rates.diagonal() / (shares @ curve.rates)
    return float(wrong.max() * len(wrong) / (len(wrong) - 1) / 2)


def _uneven(likelihood: Likelihood, common: Curve, separation: float) -> tuple[Curve, float]:
    """Return the curve with those uneven rates that overlap cannot explain, and their credit."""
    off = likelihood.off_diagonal
    log_odds = np.full(off.size, np.log(common.rates[0, 1] / common.rates[0, 0]))
    free = likelihood.with_flips(common, separation, log_odds)
    credits = off * _ramp(_beyond_overlap(likelihood, free), *_OVERLAP_RAMP)
    if not credits.any():
        return common, 0.0
    change = free.rates - common.rates
    rates = off * (common.rates + change * np.where(change > 0, credits, credits.max()))
    rates += np.diag(1 - rates.sum(axis=1))
    curve = likelihood.with_flips(replace(free, rates=rates), separation, np.empty(0))
    return curve, float(credits.max())


def _shrunk(rates: np.ndarray, common: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Move each rate towards the common one, as far as sampling noise could have set it apart.

    Among many pairs of classes most are noise, even where some are real (James-Stein).
    """
    k = len(sizes)
    deviance = 2 * sizes[:, None] * kl_div(rates, common) + 1e-300
    by_chance = 2 * np.log(k * (k - 1) / 2)  # about the largest among so many pairs
    kept = np.maximum(0, 1 - by_chance / deviance)
    flips = (common + kept * (rates - common)) * (1 - np.eye(k))
    return flips + np.diag(1 - flips.sum(axis=1))


def _beyond_overlap(likelihood: Likelihood, curve: Curve) -> np.ndarray:
    """Return how far each rate exceeds the usual one, relative to the overlap of its two classes.

    A rate shows only among rows that clearly belong to their class. Where there are few, a free
    rate absorbs any misfit of the curve, however significant the gain. That is the more likely
    for a class that overlaps a larger one, and for two classes that the labels barely tell apart.
    """
    rates, beliefs = curve.rates, curve.true_probabilities(likelihood.scores)
    pairs = (beliefs.T * likelihood.counts) @ beliefs + 1e-300
    sizes = pairs.sum(axis=1, keepdims=True)
    overlap = (pairs / sizes + 0.01) * np.maximum(1, (sizes + sizes.T) / (2 * sizes))
    margins = rates.diagonal()[:, None] - rates
    contrast = (margins + margins.T) / 2
    usual = np.quantile(rates[likelihood.off_diagonal > 0], 0.5, method="lower")
    return (rates - usual) * contrast**2 / overlap


def _separation(logits: np.ndarray, counts: np.ndarray) -> float:
    """Return 1 where `logits` (rows, classes) crowd the boundary, and more where they leave a gap.

    When every row of a cluster scores alike, labels cannot tell a flat curve from a steep one
    with flips. A gap speaks for the steep one. Every class that wins somewhere must show it,
    and there must be two, since a large class scores alike under any imbalance.
    """
    second, first = np.sort(logits, axis=1).T[-2:]
    winner, lead, k = logits.argmax(axis=1), first - second, logits.shape[1]
    size, total, squares = (np.bincount(winner, counts * lead**p, k) for p in range(3))
    if np.count_nonzero(size) < 2:
        return 1.0
    size, total, squares = size[size > 0], total[size > 0], squares[size > 0]
    variation = size * squares / np.maximum(total**2, 1e-300) - 1
    crowded = np.pi / 2 - 1  # the squared variation of a half-normal lead
    variation = (size * variation + 2 * crowded) / (size + 2)
    return float(max(1, crowded / variation.max()) ** 0.7)
