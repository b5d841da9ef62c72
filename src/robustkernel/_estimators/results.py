"""The table of a search's results."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from robustkernel._selection.validation import summarise


def cv_results(
    settings: list[dict[str, Any]], table: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Return the columns that `GridSearchCV` users know, and each setting's `weight`."""
    means, spreads = summarise(table)
    ranks = rankdata(np.nan_to_num(-means.round(12), nan=np.inf), method="min")
    return {
        **{f"param_{name}": _column([each[name] for each in settings]) for name in settings[0]},
        "params": settings,
        **{f"split{split}_test_score": scores for split, scores in enumerate(table.T)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": ranks.astype(np.int32),
        "weight": weights,
    }


def _column(values: list[Any]) -> np.ndarray:
    numeric = all(isinstance(value, int | float) for value in values)
    return np.fromiter(values, dtype=float if numeric else object)
