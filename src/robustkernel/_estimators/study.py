"""What a search is fitted to and judged by: rows, labels, folds and the user's scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing

from robustkernel._base.arrays import Matrix, is_dask, is_tensor, like, take_rows
from robustkernel._base.caller import warn_caller
from robustkernel._estimators.cautions import warn_of_copies
from robustkernel._search.copies import Copies, find_copies
from robustkernel._search.folds import Folds, is_fold_count, make_folds


class Given(NamedTuple):
    """The arguments of `fit`, as they came."""

    X: Any
    y: Any
    metadata: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Study:
    """`labels` are `Labels` or `Amounts`, with what is `known` of them."""

    rows: Matrix
    labels: Any
    known: Any
    folds: Folds
    copies: Copies
    scoring: "Scoring | None"


def make_study(
    estimator: Any,
    given: Given,
    rows: Matrix,
    labels: Any,
    seed: int,
    columns: np.ndarray | None = None,
) -> Study:
    """`rows` are `X` checked. The kernels see only these `columns`, if any are given."""
    X, y, metadata = given
    labels, known, reviewed = estimator._reviewed(labels, metadata)
    # Splitters and scorers may look rows up by name, so they get a frame as it came.
    if hasattr(X, "dask") or not hasattr(X, "columns"):
        X = rows
    if is_tensor(y) or not hasattr(y, "shape") or metadata.get("verdicts") is not None:
        y = reviewed
    pairwise, seen = estimator.__sklearn_tags__().input_tags.pairwise, rows
    if columns is not None and len(columns) < rows.shape[1]:
        seen = rows[:, like(columns, rows)]
    copies = find_copies(seen, labels.records, pairwise, labels.codes)
    cv, groups = estimator.cv, metadata.get("groups")
    folds = make_folds(cv, X, labels.responses, groups, seed, y=y, original=copies.original)
    warn_of_copies(copies.count, len(labels.codes), kept_together=is_fold_count(cv))
    routed, scorer = routed_metadata(estimator, metadata), get_scorer(estimator.scoring)
    scoring = None if scorer is None else Scoring(scorer, X, y, labels.weights, routed)
    return Study(rows, replace(labels, records=copies.records), known, folds, copies, scoring)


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
    if others := set(metadata) - {"sample_weight", "groups", "trusted", "verdicts"}:
        raise TypeError(
            f"fit got an unexpected argument, {min(others)!r}. Other metadata goes only to a "
            "scorer that requests it, under sklearn.set_config(enable_metadata_routing=True)."
        )
    return None


def _take(values: Any, rows: np.ndarray) -> Any:
    if is_dask(values) or is_tensor(values):
        return take_rows(values, rows)
    return _safe_indexing(values, rows)
