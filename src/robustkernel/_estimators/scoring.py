"""A user's scorer, called as `GridSearchCV` calls it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing

from robustkernel._base.arrays import is_dask, is_tensor, take_rows
from robustkernel._estimators.caller import warn_caller


@dataclass(frozen=True, eq=False)
class Scoring:
    """`X` and `y` are as the user gave them.

    `routed` is the metadata that the scorer asked for. Without routing it is None, and a scorer
    that takes `sample_weight` gets the `weights`.
    """

    scorer: Callable[..., float]
    X: Any
    y: Any
    weights: np.ndarray
    routed: Mapping[str, Any] | None

    def on(self, rows: np.ndarray) -> Callable[[Any], float]:
        """Return a function that scores a model on these rows."""
        X, y = _take(self.X, rows), _take(self.y, rows)
        if self.routed is None:
            return partial(self._weighted, X=X, y=y, weights=self.weights[rows])
        metadata = {
            name: _take(value, rows) if np.shape(value)[:1] == self.weights.shape else value
            for name, value in self.routed.items()
        }
        return lambda model: self.scorer(model, X, y, **metadata)

    def _weighted(self, model: Any, X: Any, y: Any, weights: np.ndarray) -> float:
        if np.ptp(weights) > 0:
            try:
                return self.scorer(model, X, y, sample_weight=weights)
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                message = "The scorer takes no sample_weight, so it counts all rows alike."
                warn_caller(message)
        return self.scorer(model, X, y)


def routed_metadata(estimator: Any, metadata: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Return the arguments of `fit` that the scorer asked for, or None where it cannot ask."""
    if get_config()["enable_metadata_routing"] and hasattr(estimator.scoring, "set_score_request"):
        given = {name: value for name, value in metadata.items() if value is not None}
        return process_routing(estimator, "fit", **given).scorer.score
    if others := set(metadata) - {"sample_weight", "groups", "trusted"}:
        raise TypeError(
            f"fit got an unexpected argument, {min(others)!r}. Other metadata goes only to a "
            "scorer that requests it, under sklearn.set_config(enable_metadata_routing=True)."
        )
    return None


def _take(values: Any, rows: np.ndarray) -> Any:
    if is_dask(values) or is_tensor(values):
        return take_rows(values, rows)
    return _safe_indexing(values, rows)
