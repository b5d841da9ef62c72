"""From the evidence that single views are another sample's, to a list with few false entries.

Evidence is a log Bayes factor, for a view that comes from a row of another class against one that
belongs to its row. See docs/mathematics/mkl.md.
"""

import numpy as np
from scipy.special import expit, softmax

FALSE_DISCOVERY_RATE = 0.1
_NO_SWAPS = 0.5  # the prior probability that a table has none at all
_LARGEST_SHARE, _SHARES = 0.25, 12  # otherwise a view's share is log-uniform, from one row to this
_IMPURE = 0.05  # real rows may be swapped, and a planted swap may put one right
_POWERS = np.linspace(0, 1, 21)


def credibility(real: np.ndarray, counts: np.ndarray, planted: np.ndarray) -> float:
    """Return the factor, up to 1, that makes evidence the log odds of a planted against a real row.

    Real samples are unusual more often than a model expects, so its evidence is too strong.
    """
    real, planted = (
        np.log(_IMPURE + (1 - 2 * _IMPURE) * expit(np.outer(_POWERS, each)))
        for each in (-real, planted)
    )
    return float(_POWERS[np.argmax(real @ counts + planted.mean(axis=1) * counts.sum())])


def list_swaps(evidence: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Return each row's swapped view, or -1, given (rows, views) evidence that is -inf if absent.

    The list is the longest whose expected share of false entries is `FALSE_DISCOVERY_RATE` at most.
    """
    factors = np.exp(evidence.clip(max=300)) * (records > 0)[:, None]
    chances, none = np.zeros(factors.shape), _NO_SWAPS ** (1 / factors.shape[1])
    for view, present in enumerate(np.isfinite(evidence.T)):
        # One odd view spoils the match of the rest, so a swap in another view is a rival cause.
        rivals = np.delete(factors, view, axis=1).sum(axis=1) / records.sum()
        own = (factors[:, view] / (1 + rivals))[present]
        chances[present, view] = _posterior(own, records[present], none)
    right = chances.max(axis=1) / chances.sum(axis=1).clip(min=1)
    order = np.argsort(-right, kind="stable")
    false_share = (1 - right[order]).cumsum() / np.arange(1, len(right) + 1)
    listed, swapped = order[false_share <= FALSE_DISCOVERY_RATE], np.full(len(right), -1)
    swapped[listed] = chances[listed].argmax(axis=1)
    return swapped


def _posterior(factors: np.ndarray, records: np.ndarray, none: float) -> np.ndarray:
    """Return each row's chance of a swap, averaged over the share of swaps, which may be `none`."""
    shares = np.geomspace(1 / max(records.sum(), 1 / _LARGEST_SHARE), _LARGEST_SHARE, _SHARES)
    fits = [records @ np.log1p(share * (factors - 1)) for share in shares]
    weights = softmax([np.log(_SHARES * none / (1 - none)), *fits])[1:]
    pairs = zip(weights, shares, strict=True)
    return factors * sum(weight / (factors + 1 / share - 1) for weight, share in pairs)
