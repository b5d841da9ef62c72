"""From the evidence that single views are another sample's, to a list with few false entries.

Evidence is a log Bayes factor, for a view that comes from a row of another class against one that
belongs to its row. See docs/mathematics/mkl.md.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from robustkernel._base.weights import even_sample

FALSE_DISCOVERY_RATE = 0.1
_NO_SWAPS = 0.5  # the prior probability that a table has none at all
_LARGEST_SHARE, _SHARES = 0.25, 12  # otherwise a view's share is log-uniform, from one row to this
_POWERS = np.linspace(0.05, 1, 20)
# The factors come from calibrated models, so a power near 1 is the likeliest.
_POWER_PRIOR = 17 * np.log(_POWERS)[:, None]
_DUDS = 0.1  # of the planted swaps, since a wrong label or a real swap undoes one
_FITTED_ROWS = 4096


def list_swaps(
    evidence: np.ndarray, planted: Sequence[np.ndarray], records: np.ndarray
) -> np.ndarray:
    """Return each row's swapped view, or -1, given (rows, views) evidence that is -inf if absent.

    `planted` has the evidence of made-up swaps in each view. The list is the longest whose expected
    share of false entries is `FALSE_DISCOVERY_RATE` at most.
    """
    factors = np.exp(evidence.clip(max=300)) * (records > 0)[:, None]
    chances, none = np.zeros(factors.shape), _NO_SWAPS ** (1 / factors.shape[1])
    for view, present in enumerate(np.isfinite(evidence.T) & (records > 0)):
        if not (present.any() and len(planted[view])):
            continue
        # One odd view spoils the match of the rest, so a swap in another view is a rival cause.
        rivals = np.delete(factors, view, axis=1).sum(axis=1) / records.sum()
        own, made_up = (
            (factors[:, view] / (1 + rivals))[present],
            np.exp(planted[view].clip(max=300)),
        )
        chances[present, view] = _posterior(own, records[present], made_up, none)
    right = chances.max(axis=1) / chances.sum(axis=1).clip(min=1)
    order = np.argsort(-right, kind="stable")
    false_share = (1 - right[order]).cumsum() / np.arange(1, len(right) + 1)
    listed, swapped = order[false_share <= FALSE_DISCOVERY_RATE], np.full(len(right), -1)
    swapped[listed] = chances[listed].argmax(axis=1)
    return swapped


def _posterior(
    factors: np.ndarray, records: np.ndarray, planted: np.ndarray, none: float
) -> np.ndarray:
    """Return each row's chance of a swap, averaged over the share of swaps and the factors' power.

    Real samples are unusual more often than a model expects, so its factors may be too strong. Both
    unknowns are judged by how well they tell the `planted` swaps from as many real rows.
    """
    n_rows = records.sum()
    shares = np.geomspace(1 / max(n_rows, 1 / _LARGEST_SHARE), _LARGEST_SHARE, _SHARES)
    shares, prior = (
        np.append(0, shares)[:, None],
        np.append(none, np.full(_SHARES, (1 - none) / _SHARES)),
    )
    real, fits = factors[even_sample(records, _FITTED_ROWS)], []
    for power in _POWERS:
        # The odds of a planted swap against a real row, which is itself swapped that often.
        of_real, of_planted = (
            (_DUDS + (1 - _DUDS) * f) / (1 + shares * (f - 1))
            for f in (real**power, planted**power)
        )
        fits.append(
            -np.log1p(of_real).mean(axis=1) - np.log1p(1 / (of_planted + 1e-300)).mean(axis=1)
        )
    weights = softmax(min(n_rows, _FITTED_ROWS) * np.array(fits) + np.log(prior) + _POWER_PRIOR)
    chances, telling = np.zeros(len(factors)), factors > 1
    for power, by_share in zip(_POWERS, weights, strict=True):
        swapped = shares * factors[telling] ** power
        chances[telling] += by_share @ (swapped / (1 - shares + swapped))
    return chances
