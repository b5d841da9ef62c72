"""What a search is fitted to and judged by: rows, labels, folds and the user's scorer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from robustkernel._base.arrays import Matrix, is_tensor, like
from robustkernel._base.fences import as_counts
from robustkernel._estimators.scoring import Scoring, routed_metadata
from robustkernel._estimators.validation import check_trusted
from robustkernel._estimators.verdicts import warn_of_copies
from robustkernel._search.copies import find_copies
from robustkernel._search.folds import Folds, is_fold_count, make_folds
from robustkernel._search.grid import Grid
from robustkernel._search.search import Search
from robustkernel._selection.calibration import Evidence
from robustkernel._solvers.plan import Request
from robustkernel._solvers.targets import Targets


@dataclass(frozen=True, eq=False)
class Study:
    """`targets` has no class weights: those are costs on the true class, for the decision alone."""

    rows: Matrix
    pairwise: bool
    targets: Targets
    class_weight: np.ndarray | str | None
    folds: Folds
    evidence: Evidence
    n_copies: int
    scoring: Scoring | None
    trusted: np.ndarray

    def search(self, grid: Grid, request: Request) -> Search:
        return Search(self.rows, self.targets, self.folds, self.evidence, grid, request)

    def class_costs(self, sizes: np.ndarray) -> np.ndarray:
        """Return each class's weight, which "balanced" takes from these sizes."""
        return Targets(np.arange(len(sizes)), len(sizes), sizes, self.class_weight).class_factors()


def make_study(
    estimator: Any,
    given: tuple[Any, Any, Mapping[str, Any]],
    rows: Matrix,
    targets: Targets,
    seed: int,
    columns: np.ndarray | None = None,
) -> Study:
    """`given` is `X`, `y` and the metadata as `fit` got them, and `rows` are `X` checked.

    The kernels see only these `columns`, if any are given.
    """
    X, y, metadata = given
    # Splitters and scorers may look rows up by name, so they get a frame as it came.
    if hasattr(X, "dask") or not hasattr(X, "columns"):
        X = rows
    if is_tensor(y) or not hasattr(y, "shape"):
        y = estimator.classes_[targets.codes]
    pairwise, seen = estimator.__sklearn_tags__().input_tags.pairwise, rows
    if columns is not None and len(columns) < rows.shape[1]:
        seen = rows[:, like(columns, rows)]
    copies = find_copies(seen, as_counts(targets.weights), pairwise, targets.codes)
    cv, groups = estimator.cv, metadata["groups"]
    folds = make_folds(cv, X, targets, groups, seed, y=y, original=copies.original)
    warn_of_copies(copies.count, len(targets.codes), kept_together=is_fold_count(cv))
    routed, scorer = routed_metadata(estimator, metadata), get_scorer(estimator.scoring)
    return Study(
        rows=rows,
        pairwise=pairwise,
        targets=replace(targets, class_weight=None, lift_rare=True),
        class_weight=targets.class_weight,
        folds=folds,
        evidence=Evidence(targets.codes, targets.weights, copies.records, folds.groups),
        n_copies=copies.count,
        scoring=None if scorer is None else Scoring(scorer, X, y, targets.weights, routed),
        trusted=check_trusted(metadata["trusted"], len(targets.codes)),
    )
