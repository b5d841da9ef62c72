"""The views' own models as a member of a search's average, since they err on other rows."""

from functools import partial

import numpy as np

from robustkernel._base.arrays import Matrix, map_rows
from robustkernel._classification.discount import alignment
from robustkernel._search.averaging import family_shares, tempered
from robustkernel._search.result import FoldPart, Result
from robustkernel._views.fusion import Fusion
from robustkernel._views.models import ViewFit, ViewModels
from robustkernel._views.presence import Presence

_MOST_BLENDED = 0.5  # so that the kernel weights describe at least half of the model


def blended(result: Result, fit: ViewFit, X: Matrix, presence: Presence) -> Result:
    """Give the fused models of all views the share of the `result` that they earn in the folds.

    The fusion that scores a split's rows is fitted without them.
    """
    models, sample, scores = fit.models, fit.sample, fit.models.scores
    views, tests = np.ones(len(fit.kernels), bool), sample.folds.tests
    members, no_flips = scores.members(views), np.eye(max(2, sample.responses.n_outputs))
    held_out = [np.isin(np.arange(len(models.codes)), test) for test in tests]
    *by_split, final = np.array(
        [
            scores.fusion(views, models.codes, models.counts * ~out, no_flips).weights
            for out in [*held_out, np.zeros(len(models.codes), bool)]
        ]
    )
    times = sample.folds.times_held_out[:, None]
    theirs = np.einsum("sm,sr,mro->ro", by_split, held_out, members, optimize=True) / times
    ours, counts = result.oof[sample.rows], sample.target.counts
    gains = sample.target.score(np.array([ours, theirs]), [np.arange(len(ours))])[1]
    earned = family_shares(tempered(gains, ours.shape[1]), np.arange(2), counts.sum())[1]
    # One kernel for all rows suits incomplete rows less well than a model per view does.
    incomplete = np.average(~scores.present.all(axis=1), weights=counts)
    if not (share := min(max(earned, incomplete), _MOST_BLENDED)):
        return result

    scored = np.isfinite(times[:, 0])
    scale, offsets = alignment(theirs[scored], ours[scored], counts[scored])
    oof = np.empty(result.oof.shape)
    if len(sample.rows) < len(oof):
        oof = np.concat(map_rows(partial(_fused_scores, models, presence, final), X))
    oof[sample.rows] = theirs
    model = models.fused(views, Fusion(final, np.zeros(len(no_flips)))).rescaled(scale, offsets)
    parts = _fold_parts(fit, scale * np.array(by_split), offsets)
    return result.blended(share, scale * oof + offsets, parts, model)


def _fused_scores(
    models: ViewModels, presence: Presence, weights: np.ndarray, X: Matrix
) -> np.ndarray:
    views = np.ones(len(models.functions), bool)
    return np.tensordot(weights, models.scores_of(X, presence(X)).members(views), 1)


def _fold_parts(fit: ViewFit, weights: np.ndarray, offsets: np.ndarray) -> list[FoldPart]:
    """`weights` has each split's fusion: of each view alone, and then of the joint model."""
    parts, splits = list[FoldPart](), list(fit.sample.splits)
    for view, features in enumerate(fit.features):
        coef = [
            own[view] * fit.alone[view].by_split[k][view] + own[-1] * fit.joint.by_split[k][view]
            for k, own in enumerate(weights)
        ]
        function = features.expansion(np.hstack(coef))
        for term in function.terms:
            intercept = function.intercept.reshape(1, len(splits), -1) + offsets * (not parts)
            functions = features.support, term.coef.reshape(-1, *intercept.shape), intercept
            parts.append(FoldPart(term.kernel, fit.sample.X, splits, slice(None), *functions))
    return parts
