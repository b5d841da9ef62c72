"""Score every setting on every split by the user's scorer, from out-of-fold scores alone."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Judge = Callable[[Any], float]  # scores a fitted model on one test set


def summarise(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each setting's mean and standard deviation over the splits that have a score."""
    scored = np.ma.masked_invalid(table)
    return scored.mean(axis=1).filled(np.nan), scored.std(axis=1).filled(np.nan)


def scored_rows(oof: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mark the rows that have weight, and (settings, rows, outputs) out-of-fold scores."""
    scored = (weights > 0) & np.isfinite(oof[:, :, 0]).all(axis=0)
    if not scored.any():
        raise ValueError(
            "No row of positive weight was held out, so no setting can be scored. "
            "Give more rows, or a `cv` with test sets."
        )
    return scored


def by_scorer(
    replays: Sequence[Any],
    scored: np.ndarray,
    tests: Sequence[np.ndarray],
    judge_of: Callable[[np.ndarray], Judge],
) -> tuple[np.ndarray, float]:
    """Return (settings, splits) scores of `judge_of(test rows)`, and their standard error.

    Each of the `replays` stands in for one setting's models, and can be `judged` on `scored` rows.
    """
    table = np.full((len(replays), len(tests)), np.nan)
    for split, test in enumerate(tests):
        if len(test := test[scored[test]]):
            judge = judge_of(test)
            table[:, split] = [replay.judged(judge, test) for replay in replays]
    if np.isnan(table).all():
        raise ValueError(
            "scoring is undefined on every split. If it needs every class in each test set, "
            "use fewer folds or another score."
        )
    means, spreads = summarise(table)
    leaders = np.argsort(-means)[: max(1, len(replays) // 4)]
    n_scored = np.isfinite(table[leaders[0]]).sum()
    return table, float(np.nanmean(spreads[leaders]) / np.sqrt(max(1, n_scored - 1)))
