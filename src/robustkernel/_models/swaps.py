"""Rows in which one view disagrees with the label and the other views, as a swapped sample does."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Swaps(NamedTuple):
    """Positions among the training rows, worst first, each with its odd view and its quality."""

    rows: NDArray
    views: NDArray
    quality: NDArray


def compares_views(estimator: Any) -> bool:
    return len(getattr(estimator, "view_scores_", {}).get("view", ())) > 1


def find_swaps(estimator: Any) -> Swaps:
    if not (
        compares_views(estimator) and estimator._beats_chance and hasattr(estimator, "_swapped")
    ):
        return Swaps(np.empty(0, np.intp), np.empty(0, object), np.empty(0))
    rows = np.flatnonzero(estimator._swapped >= 0)
    views = estimator._swapped[rows]
    quality, names = estimator.view_quality_[rows, views], estimator.view_scores_["view"]
    order = quality.argsort(kind="stable")
    return Swaps(rows[order], np.array(names, dtype=object)[views[order]], quality[order])


def label_suspects(estimator: Any) -> NDArray:
    """Return the suspects, less those whose label only one view disputes."""
    return estimator.suspects_[~np.isin(estimator.suspects_, find_swaps(estimator).rows)]


def all_suspects(estimator: Any) -> NDArray:
    """Return the rows whose label looks wrong, and then those with an odd view."""
    return np.append(label_suspects(estimator), find_swaps(estimator).rows)


def with_findings(values: dict[str, Any], estimator: Any, rows: NDArray) -> dict[str, Any]:
    """Add to an audit's columns what is wrong with each of its `rows`: the label, or which view."""
    if not compares_views(estimator):
        return values
    swaps = find_swaps(estimator)
    at = pd.Index(swaps.rows).get_indexer(rows)
    kinds = np.select([at >= 0, np.isin(rows, estimator.suspects_)], ["view", "label"], "")
    return values | {
        "suggested_label": np.where(at >= 0, values["given_label"], values["suggested_label"]),
        "suggestion_probability": np.where(
            at >= 0, values["score"], values["suggestion_probability"]
        ),
        "finding": kinds.astype(object),
        "view": np.append(swaps.views, "")[at],
    }
