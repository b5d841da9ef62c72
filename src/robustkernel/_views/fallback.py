"""Prediction for rows that lack views: each goes to a model of the views that it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from robustkernel._base.arrays import Array, Matrix, is_dask, like, to_numpy
from robustkernel._base.caller import warn_caller
from robustkernel._kernels.absence import has_gaps
from robustkernel._kernels.attribution import Attribution
from robustkernel._kernels.expansion import Expansion
from robustkernel._views.models import ViewModels
from robustkernel._views.presence import Presence, rows_at
from robustkernel._views.subsets import Subsets

_TOO_OLD = (
    "Some rows of X lack a view (they hold NaN), and this model's file is older than the support "
    "for that. Fit the model again."
)


@dataclass(frozen=True, eq=False)
class Fallback:
    """`models` is None if there is one view. Model files before version 3 have `ViewModels`."""

    models: Subsets | ViewModels | None
    sizes: np.ndarray  # of the classes
    costs: np.ndarray  # of missing each class
    rates: np.ndarray  # of flips, true class by given class
    slope: float  # turns decision values into logits
    lacking: np.ndarray | None = None  # (training rows, kernels) of a precomputed stack

    def on_views(self, views: np.ndarray) -> Expansion:
        """Return the decision function for rows that have just the `views` of this mask."""
        if not views.any():
            return Expansion((), self._decisions(self.sizes * self.costs))
        if self.models is None:
            raise ValueError(_TOO_OLD)
        logits = self.models.on_views(views, self.rates)
        return logits.rescaled(1 / self.slope, self._decisions(self.costs))

    def _decisions(self, odds: np.ndarray) -> np.ndarray:
        logits = np.log(np.maximum(odds / odds.max(), 1e-100))
        return (np.diff(logits) if len(odds) == 2 else logits - np.median(logits)) / self.slope


@dataclass(frozen=True, eq=False)
class AmountFallback:
    models: Subsets | None
    mean: float
    lacking: np.ndarray | None = None

    def on_views(self, views: np.ndarray) -> Expansion:
        if self.models is None or not views.any():
            return Expansion((), np.array([self.mean]))
        return self.models.on_views(views, None)


@dataclass(frozen=True, eq=False)
class Router:
    """The `model` takes the rows that have every view that is `needed` by its kernels."""

    model: Expansion
    needed: np.ndarray
    presence: Presence
    fallback: Fallback | AmountFallback | None  # None in a model file that predates it

    def __call__(self, X: Matrix) -> Array:
        """Return (rows, outputs) decision values, as an `Expansion` does."""
        if is_dask(X):
            chunks = (X.chunks[0], (len(self.model.intercept),))
            return X.map_blocks(self.__call__, chunks=chunks, meta=np.empty((0, 0)))
        if not has_gaps(X):
            return self.model(X)
        scores = np.empty((X.shape[0], len(self.model.intercept)))
        for rows, model in self._routes(X):
            scores[rows] = to_numpy(model(rows_at(X, rows)))
        return like(scores, X)

    def attribution(self, reference: Matrix) -> Callable[..., np.ndarray]:
        """Return what an `Attribution` would be, with each row's parts from its own model."""
        whole = Attribution(self.model, reference)

        def parts(X: Matrix, sources: np.ndarray | None = None) -> np.ndarray:
            if not has_gaps(X):
                return whole(X, sources)
            found = np.empty((X.shape[0], *whole(X[:0], sources).shape[1:]))
            for rows, model in self._routes(X):
                found[rows] = Attribution(model, reference)(X[rows], sources)
            return found

        return parts

    def serves(self, present: np.ndarray) -> np.ndarray:
        """Mark the rows that `model` takes, given the (rows, views) that they have."""
        return np.logical_and(present[:, self.needed].all(axis=1), present.any(axis=1))

    def _routes(self, X: Matrix) -> Iterator[tuple[np.ndarray, Expansion]]:
        usual = self.serves(present := self.presence.of(X))
        if usual.any():
            yield np.flatnonzero(usual), self.model
        if usual.all():
            return
        if self.fallback is None:
            raise ValueError(_TOO_OLD)
        if bare := np.count_nonzero(~present.any(axis=1)):
            warn_caller(
                f"{bare:,} of {len(present):,} rows have no view at all, so they get the class "
                "shares, or the mean, of the training rows."
            )
        rows = np.flatnonzero(~usual)
        patterns, kinds = np.unique(present[rows], axis=0, return_inverse=True)
        for kind, views in enumerate(patterns):
            yield rows[kinds.ravel() == kind], self.fallback.on_views(views)
