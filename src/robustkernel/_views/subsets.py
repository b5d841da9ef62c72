"""The least-squares model of any subset of the views, for rows that have only those.

The fitted model cannot serve: it may have put all of its weight on a view that is absent. A fit
only keeps a sample of its rows, and a subset is solved when a row first asks for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from robustkernel._base.arrays import Matrix, take_rows, to_numpy
from robustkernel._base.weights import as_counts
from robustkernel._classification.scores import predicted_codes
from robustkernel._kernels.combined import CombinedKernel
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.features import KernelFeatures
from robustkernel._kernels.functions import FittedKernel
from robustkernel._kernels.views import View
from robustkernel._search.folds import Folds
from robustkernel._search.trials import draw_rows
from robustkernel._solvers.plan import Request, subset_sizes
from robustkernel._solvers.problems import Responses
from robustkernel._views.fusion import Fusion, fuse, stack
from robustkernel._views.ridge import RidgeFit, ViewRidge

_PARTS = 5  # of the rows, each of which is held out in turn


@dataclass(frozen=True, eq=False)
class Subsets:
    """Each view has one kernel, or none if it is constant.

    `rows` has each view's as its kernel keeps centres, so a model file holds them only once. Of a
    precomputed stack, it has the values against the first rows, which are at `landmarks`.
    """

    kernels: tuple[Any, ...]
    rows: Any
    landmarks: np.ndarray | None
    rank: int
    present: np.ndarray  # (rows, views)
    values: np.ndarray  # (rows, outputs)
    counts: np.ndarray
    parts: np.ndarray

    @classmethod
    def of(
        cls,
        kernels: Sequence[FittedKernel | None],
        X: Matrix,
        present: np.ndarray,
        responses: Responses,
        folds: Folds,
        request: Request,
    ) -> Self:
        """The `folds` tell which rows are related, and so may not judge one another."""
        size, rank = subset_sizes(X, len(kernels), request)
        strata, counts = responses.strata, as_counts(responses.weights)
        rows = draw_rows(strata, counts, size, request.seed)
        rows = np.random.default_rng(request.seed).permutation(rows)
        # The sample has more than its share of a rare stratum.
        wanted, drawn = (np.bincount(strata[at], counts[at]) for at in (slice(None), rows))
        kept = (
            counts[rows] * wanted[strata[rows]] / drawn[strata[rows]] * drawn.sum() / wanted.sum()
        )
        parts = (
            np.where(
                (folds.parts < 0) | (len(folds.splits) < 2), np.arange(len(strata)), folds.parts
            )
            % _PARTS
        )
        landmarks = rows[:rank] if X.ndim == 3 else None
        if landmarks is None:
            drawn_rows, everything = take_rows(X, rows), np.arange(len(rows))
            sample = tuple(each and each.centres(drawn_rows, everything)[0] for each in kernels)
        else:
            sample = to_numpy(X)[rows[:, None], landmarks]
        values = responses.take(rows).values().T
        return cls(
            tuple(kernels), sample, landmarks, rank, present[rows], values, kept, parts[rows]
        )

    def on_views(self, views: np.ndarray, rates: np.ndarray | None) -> Expansion:
        """Return the logits, given the `rates` of flips, or else the amounts."""
        if (key := views.tobytes()) not in self._solved:
            weights, offsets = self._fusion(views, rates)
            together, offsets = self._fit(views), np.diff(offsets) if len(offsets) == 2 else offsets
            model = Expansion((), offsets)
            for view, own in zip(np.flatnonzero(views).tolist(), weights, strict=False):
                alone = self._fit(np.arange(len(views)) == view)
                coef = own * alone.coef[view] + weights[-1] * together.coef[view]
                model += self._features[view][0].expansion(coef)
            self._solved[key] = Expansion(
                tuple(t for t in model.terms if t.coef.any()), model.intercept
            )
        return self._solved[key]

    def held_out(self, views: np.ndarray) -> np.ndarray:
        """Return the amounts that the model of these views gives the rows that it did not see."""
        if not views.any():
            return np.full(len(self.counts), np.average(self.values[:, 0], weights=self.counts))
        weights, offsets = self._fusion(views, None)
        return weights @ self._members(views)[..., 0] + offsets

    def _fusion(self, views: np.ndarray, rates: np.ndarray | None) -> Fusion:
        """Rows count for less, the more of these views they lack."""
        members, counts = self._members(views), self.counts * self.present[:, views].mean(1) ** 2
        if rates is None:
            return stack(members[..., 0], self.values[:, 0], counts)
        return fuse(members, predicted_codes(self.values), counts, rates)

    def _members(self, views: np.ndarray) -> np.ndarray:
        """Return the held-out scores of each view alone, and then of all of them together."""
        masks = [*np.eye(len(views), dtype=bool)[views], views]
        return np.array([self._fit(mask).held_out for mask in masks])

    def _fit(self, views: np.ndarray) -> RidgeFit:
        if (key := views.tobytes()) not in self._fits:
            fit = self._ridge.fit(np.flatnonzero(views).tolist())
            self._fits[key] = replace(fit, by_split=[], held_out=fit.held_out.sum(axis=0))
        return self._fits[key]

    @cached_property
    def _features(self) -> list[tuple[KernelFeatures, np.ndarray]]:
        found = []
        for view, kernel in enumerate(self.kernels):
            counts = self.counts * self.present[:, view]
            if kernel is None or self.landmarks is not None:
                own, values = KernelFeatures.fit(kernel, self.rows, counts, self.rank, seed=0)
                centres = None if self.landmarks is None else self.landmarks[own.support]
            else:
                rows = self.rows[view]
                own, values = KernelFeatures.fit(_unscaled(kernel), rows, counts, self.rank, seed=0)
                centres = own.centres
            found.append((replace(own, kernel=own.kernel and kernel, centres=centres), values))
        return found

    @cached_property
    def _ridge(self) -> ViewRidge:
        masks = [self.parts == part for part in np.unique(self.parts)]
        folds = Folds([(np.flatnonzero(~out), np.flatnonzero(out)) for out in masks], len(masks[0]))
        features = [values for _, values in self._features]
        return ViewRidge(features, self.values, self.counts * folds.training_sets(), folds)

    @cached_property
    def _fits(self) -> dict[bytes, RidgeFit]:
        return {}

    @cached_property
    def _solved(self) -> dict[bytes, Expansion]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _unscaled(kernel: CombinedKernel) -> CombinedKernel:
    """Return the same kernel for rows that its view has already selected and scaled."""
    width = len(kernel.kernels[0].view.columns)
    view = View("", np.arange(width), None, np.ones(width))
    return replace(kernel, kernels=tuple(replace(each, view=view) for each in kernel.kernels))
