"""Weights for averaging the near-best settings of a search, from noisy validation labels."""

import numpy as np
from scipy.special import softmax

_TEMPERATURE = 3.0
_NEGLIGIBLE = 0.05  # of the largest weight
_ALIKE_ROWS, _NEGLIGIBLE_FAMILY = 100, 0.1


def closeness(scores: np.ndarray, standard_error: float) -> np.ndarray:
    """Return log weights that fall by one for each standard error behind the best score."""
    behind = np.nan_to_num(np.nanmax(scores) - scores, nan=np.inf)
    return -behind / standard_error if standard_error > 0 else np.where(behind > 0, -np.inf, 0.0)


def tempered(gains: np.ndarray, n_outputs: int) -> np.ndarray:
    """Return log weights from each setting's gain in log likelihood, a mean over the outputs."""
    return np.nan_to_num(gains, nan=-np.inf) * np.sqrt(n_outputs) / _TEMPERATURE


def family_shares(log_weights: np.ndarray, families: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the share of the average for each family of settings, numbered from zero.

    Settings of one family err on the same rows, so a small lead among them means something. A lead
    over another family is noisier, by the root of the rows, and a mixture of the two gains more.
    """
    best = np.full(families.max() + 1, -np.inf)
    np.maximum.at(best, families, log_weights)
    shares = softmax(best * min(np.sqrt(_ALIKE_ROWS / n_rows), 1.0))
    shares[shares < _NEGLIGIBLE_FAMILY] = 0
    return shares / shares.sum()


def sparse_weights(
    log_weights: np.ndarray, groups: np.ndarray, max_groups: int, max_settings: int
) -> np.ndarray:
    """Return weights that sum to 1, on a few of the best settings in the heaviest groups.

    A group is a set of settings that share a kernel, and so the cost of fitting and predicting.
    """
    weights = softmax(log_weights)
    heaviest = _ranked(np.bincount(groups, weights))[:max_groups]
    weights[~np.isin(groups, heaviest)] = 0
    weights[_ranked(weights)[max_settings:]] = 0
    weights[weights < _NEGLIGIBLE * weights.max()] = 0
    return weights / weights.sum()


def _ranked(weights: np.ndarray) -> np.ndarray:
    """Order from the heaviest down. Rounding keeps round-off from breaking ties."""
    return np.argsort(-weights.round(9), kind="stable")
