"""Models on single views and on all but one, in every fold, by which views are judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._base.weights import as_counts
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.features import KernelFeatures
from robustkernel._kernels.functions import FittedKernel
from robustkernel._search.trials import Sample
from robustkernel._solvers.plan import Request, view_rank, view_rows
from robustkernel._views.fusion import Fusion, ViewScores
from robustkernel._views.ridge import RidgeFit, ViewRidge

_MOST_LEFT_OUT = 8  # among more views, refitting without one changes little


@dataclass(frozen=True, eq=False)
class ViewModels:
    """The outputs of a view's function are its model alone, its part in the joint model, and
    then its part in the model without each view, if `scores` has those.

    `scores` are held out, on training rows with these `codes` and `counts`.
    """

    functions: tuple[Expansion, ...]
    scores: ViewScores
    codes: np.ndarray
    counts: np.ndarray

    def on_views(self, views: np.ndarray, rates: np.ndarray) -> Expansion:
        """Return the logits for rows that have just the `views` of this mask.

        Model files before version 3 predict such rows this way. `rates` are those of flips.
        """
        return self.fused(views, self.scores.fusion(views, self.codes, self.counts, rates))

    def fused(self, views: np.ndarray, fusion: Fusion) -> Expansion:
        weights, offsets = fusion
        left_out, n_outputs = self.scores.left_out(views), self.scores.alone.shape[2]
        terms, intercept = [], np.diff(offsets) if n_outputs == 1 else offsets
        for view, own in zip(np.flatnonzero(views), weights, strict=False):
            shares = np.zeros(2 + len(self.scores.without))
            shares[[0, 1 if left_out is None else 2 + left_out]] = own, weights[-1]
            function, mix = self.functions[view], np.kron(shares[:, None], np.eye(n_outputs))
            terms += [replace(term, coef=term.coef @ mix) for term in function.terms]
            intercept = intercept + function.intercept @ mix
        return Expansion(tuple(term for term in terms if term.coef.any()), intercept)

    def scores_of(self, X: Matrix, present: np.ndarray) -> ViewScores:
        """Score a block of rows that took no part in the fit."""
        parts = np.array([to_numpy(each(X)) for each in self.functions]) * present.T[..., None]
        parts = parts.reshape(*parts.shape[:2], -1, self.scores.alone.shape[2])
        without = np.moveaxis(parts[:, :, 2:].sum(axis=0), 1, 0)
        return ViewScores(parts[:, :, 0], parts[:, :, 1], without, present)


@dataclass(frozen=True, eq=False)
class ViewFit:
    """The `models` as they were fitted on a `sample`, with what the model file does not keep."""

    models: ViewModels
    sample: Sample
    kernels: Sequence[FittedKernel | None]
    features: Sequence[KernelFeatures]
    alone: Sequence[RidgeFit]
    joint: RidgeFit

    @classmethod
    def of(
        cls,
        kernels: Sequence[FittedKernel | None],
        whole: Sample,
        present: np.ndarray,
        request: Request,
    ) -> Self:
        """Each view has one kernel, or none if it is constant. `present` is (rows, views)."""
        request.stopping.report("Fitting each view", 0.0)
        # Precomputed kernels know their rows by position.
        sample = whole if whole.X.ndim == 3 else whole.drawn(view_rows(request), request.seed)
        X, responses, present = to_numpy(sample.X), sample.responses, present[sample.rows]
        rank, views = view_rank(len(present), len(kernels), request), range(len(kernels))
        maps, features = zip(
            *(
                KernelFeatures.fit(kernel, X, responses.weights * has, rank, request.seed)
                for kernel, has in zip(kernels, present.T, strict=True)
            ),
            strict=True,
        )
        ridge = ViewRidge(
            features,
            responses.values().T,
            as_counts(responses.weights) * responses.sets,
            sample.folds,
        )
        alone, joint = [ridge.fit([view]) for view in views], ridge.fit(views)
        left_out = views if 2 < len(views) <= _MOST_LEFT_OUT else ()
        without = [ridge.fit([v for v in views if v != out], joint.ridge) for out in left_out]
        functions = []
        for view in views:
            none = np.zeros_like(joint.coef[view])
            coef = [each.coef.get(view, none) for each in (alone[view], joint, *without)]
            functions.append(maps[view].expansion(np.hstack(coef)))
        totals = [each.held_out.sum(axis=0) for each in without]
        scores = ViewScores(
            np.concat([each.held_out for each in alone]).astype(np.float32),
            joint.held_out.astype(np.float32),
            np.array(totals, np.float32).reshape(-1, len(present), responses.n_outputs),
            present,
        )
        counts = as_counts(responses.weights) * np.isfinite(sample.folds.times_held_out)
        models = ViewModels(tuple(functions), scores, responses.strata, counts)
        return cls(models, sample, kernels, maps, alone, joint)
