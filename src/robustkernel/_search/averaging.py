"""Weights for averaging the near-best settings of a search, from noisy held-out rows."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from robustkernel._search.result import Choice
from robustkernel._search.scoring import summarise
from robustkernel._search.screening import Screening
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import most_averaged

_TEMPERATURE = 3.0
_NEGLIGIBLE = 0.05  # of the largest weight
_ALIKE_ROWS, _NEGLIGIBLE_FAMILY = 100, 0.1

# From out-of-fold scores on a sample to a (settings, splits) table, and its standard error.
Scorer = Callable[[np.ndarray, Sample], tuple[np.ndarray, float]]


def choose(screening: Screening, n_rows: int, average: bool, scorer: Scorer | None) -> Choice:
    """Weigh the settings for a fit on so many rows, by the `scorer` or else by their gains."""
    sample, learners = screening.sample, [trial.learner for trial in screening.trials]
    if scorer is None:
        table, n_observations = screening.likelihoods, sample.target.counts.sum()
        log_weights = tempered(screening.gains + screening.credits, sample.responses.n_outputs)
    else:  # its log weights are in standard errors already
        (table, error), n_observations = scorer(screening.oof, sample), 1
        log_weights = closeness(summarise(table)[0], error)
    best = int(np.nanargmax(summarise(table)[0].round(12)))
    weights = (np.arange(len(table)) == best).astype(float)
    groups = np.repeat(range(len(learners)), [len(trial.settings) for trial in screening.trials])
    learned = np.array([each.learns_metric for each in learners])[groups]
    if average and len(table) > 1:
        log_weights = log_weights + np.array([each.log_prior() for each in learners])[groups]
        most = most_averaged(n_rows)
        weights = sum(
            share * sparse_weights(np.where(learned == k, log_weights, -np.inf), groups, *most)
            for k, share in enumerate(family_shares(log_weights, learned * 1, n_observations))
            if share
        )
    steps = np.array([each.learns_steps for each in learners])[groups]
    return Choice(screening.settings, learned, steps, table, weights, best)


def closeness(scores: np.ndarray, standard_error: float) -> np.ndarray:
    """Return log weights that fall by one for each standard error behind the best score."""
    behind = np.nan_to_num(np.nanmax(scores) - scores, nan=np.inf)
    return -behind / standard_error if standard_error > 0 else np.where(behind > 0, -np.inf, 0.0)


def tempered(gains: np.ndarray, n_outputs: int) -> np.ndarray:
    """Return log weights from each setting's gain in log likelihood, a mean over the outputs."""
    return np.nan_to_num(gains, nan=-np.inf) * np.sqrt(n_outputs) / _TEMPERATURE


def family_shares(log_weights: np.ndarray, families: np.ndarray, n_rows: float) -> np.ndarray:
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
