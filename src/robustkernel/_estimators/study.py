"""What a search is fitted to and judged by: rows, labels, folds and the user's scorer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import process_routing

from robustkernel._base.arrays import Matrix, is_dask, is_tensor, like, take_rows
from robustkernel._base.caller import warn_caller
from robustkernel._classification.knowledge import Knowledge
from robustkernel._classification.labels import Labels
from robustkernel._classification.scoring import by_scorer
from robustkernel._classification.target import ClassTarget
from robustkernel._estimators.auditing import check_knowledge
from robustkernel._estimators.cautions import warn_of_copies
from robustkernel._search.copies import find_copies
from robustkernel._search.folds import Folds, is_fold_count, make_folds
from robustkernel._search.grid import Grid
from robustkernel._search.result import Result
from robustkernel._search.search import search
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request


class Given(NamedTuple):
    """The arguments of `fit`, as they came."""

    X: Any
    y: Any
    metadata: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Study:
    rows: Matrix
    pairwise: bool
    labels: Labels
    classes: np.ndarray
    folds: Folds
    n_copies: int
    scoring: "Scoring | None"
    known: Knowledge

    @cached_property
    def target(self) -> ClassTarget:
        return ClassTarget(self.labels)

    @cached_property
    def whole(self) -> Sample:
        return Sample.whole(self.rows, self.target, self.folds)

    def search(self, grid: Grid, request: Request, average: bool) -> Result:
        return search(self.whole, grid, request, average, self._by_scorer if self.scoring else None)

    def _by_scorer(self, oof: np.ndarray, sample: Sample) -> tuple[np.ndarray, float]:
        scoring = self.scoring
        assert scoring is not None
        labels, costs = self.labels.take(sample.rows), self.labels.class_costs(self.labels.sizes)
        tests, rows = sample.folds.tests, sample.rows
        return by_scorer(oof, labels, tests, lambda at: scoring.on(rows[at]), self.classes, costs)


def make_study(
    estimator: Any,
    given: Given,
    rows: Matrix,
    labels: Labels,
    seed: int,
    columns: np.ndarray | None = None,
) -> Study:
    """`rows` are `X` checked. The kernels see only these `columns`, if any are given."""
    X, y, metadata = given
    given_codes = labels.codes
    labels, known = check_knowledge(labels, estimator.classes_, metadata, estimator.flip_rates)
    if np.count_nonzero(labels.sizes) < 2:
        raise ValueError("The verdicts leave only one class; a classifier needs two.")
    # Splitters and scorers may look rows up by name, so they get a frame as it came.
    if hasattr(X, "dask") or not hasattr(X, "columns"):
        X = rows
    if is_tensor(y) or not hasattr(y, "shape") or np.any(labels.codes != given_codes):
        y = estimator.classes_[labels.codes]
    pairwise, seen = estimator.__sklearn_tags__().input_tags.pairwise, rows
    if columns is not None and len(columns) < rows.shape[1]:
        seen = rows[:, like(columns, rows)]
    copies = find_copies(seen, labels.records, pairwise, labels.codes)
    cv, groups = estimator.cv, metadata.get("groups")
    folds = make_folds(cv, X, labels.responses, groups, seed, y=y, original=copies.original)
    warn_of_copies(copies.count, len(labels.codes), kept_together=is_fold_count(cv))
    routed, scorer = routed_metadata(estimator, metadata), get_scorer(estimator.scoring)
    return Study(
        rows=rows,
        pairwise=pairwise,
        labels=replace(labels, records=copies.records),
        classes=estimator.classes_,
        folds=folds,
        n_copies=copies.count,
        scoring=None if scorer is None else Scoring(scorer, X, y, labels.weights, routed),
        known=known,
    )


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
