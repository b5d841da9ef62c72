"""What the held-out scores of the views' own models say of the views, and of those models."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robustkernel._base.arrays import Matrix, map_rows
from robustkernel._estimators.mkl_presence import Presence
from robustkernel._estimators.study import Study
from robustkernel._search.view_components import ViewComponents
from robustkernel._search.view_models import ViewModels
from robustkernel._selection.averaging import family_shares, tempered
from robustkernel._selection.scores import per_class
from robustkernel._selection.swaps import credibility, list_swaps
from robustkernel._selection.validation import Validation
from robustkernel._selection.view_evidence import ViewJudge, compare
from robustkernel._selection.view_match import ViewMatch

_PLANTED = 2000  # pairs of rows drawn for each view, to see what a swap looks like


class ViewEvidence(NamedTuple):
    scores: dict[str, np.ndarray]
    quality: np.ndarray
    swapped: np.ndarray  # each row's view that seems to be another sample's, or -1


def view_evidence(
    models: ViewModels,
    components: ViewComponents,
    rows: np.ndarray,
    study: Study,
    presence: Presence,
    rates: np.ndarray,
) -> ViewEvidence:
    """The `models` and `components` were fitted on these `rows`, so the others need no folds."""
    seen, codes, scores = study.evidence.take(rows), study.targets.codes, models.scores
    counts = seen.counts * (models.counts > 0)
    judge = ViewJudge.fit(scores, seen.codes, counts, rates)
    fitted = (
        ViewMatch.fit(view, components.values, counts * has)
        for view, has in enumerate(scores.present.T)
    )
    matches, held_out = zip(*fitted, strict=True)
    quality, evidence = np.empty((2, len(codes), len(models.functions)))
    if len(rows) < len(codes):
        judged = partial(_judged, models, components, judge, matches, presence)
        quality, evidence = map(np.concat, zip(*map_rows(judged, study.rows, codes), strict=True))
    quality[rows], evidence[rows] = judge.judge(scores, seen.codes, np.transpose(held_out))
    for view, has in enumerate(scores.present.T & (counts > 0)):
        pairs = _pairs_to_swap(seen.codes, counts * has)
        mixed = [each[pairs[int(at == view)]] for at, each in enumerate(components.values)]
        planted = judge.planted(scores, seen.codes, view, pairs, matches[view].log_ratio(mixed))
        if len(planted):
            evidence[:, view] *= credibility(evidence[rows[has], view], counts[has], planted)
        else:  # no swap between classes is known to this view
            evidence[:, view] = -np.inf
    swapped = list_swaps(evidence, study.evidence.records)
    table = judge.table(scores, seen.codes, counts, seen.groups)
    return ViewEvidence(table, quality, swapped.astype(np.min_scalar_type(-quality.shape[1])))


def lone_view_evidence(oof: np.ndarray, study: Study) -> ViewEvidence:
    """The only view is the model, and there is no other for it to disagree with."""
    seen, scores = study.evidence, per_class(oof.reshape(len(oof), -1))
    counts, scores = seen.counts * np.isfinite(scores[:, 0]), np.nan_to_num(scores)
    row = compare(scores, 0 * scores, scores, codes=seen.codes, counts=counts, groups=seen.groups)
    table = {name: np.array([value]) for name, value in row.items()}
    return ViewEvidence(table, np.ones((len(oof), 1)), np.full(len(oof), -1, np.int8))


def earned_share(
    models: ViewModels, rows: np.ndarray, oof: np.ndarray, study: Study, rates: np.ndarray
) -> float:
    """Return the share of an average that the fused `models` earn beside a classifier's `oof`."""
    seen, views = study.evidence.take(rows), np.ones(len(models.functions), bool)
    fusion = models.scores.fusion(views, models.codes, models.counts, rates)
    theirs, ours = fusion.logits(models.scores.members(views)), oof.reshape(len(oof), -1)[rows]
    n_outputs = ours.shape[1]
    both = np.array([ours, np.diff(theirs) if n_outputs == 1 else theirs])
    gains = Validation(both, seen, [np.arange(len(rows))]).by_likelihood()[1]
    gains[1] -= np.count_nonzero(fusion.weights) / n_outputs  # fitted on these very scores
    return float(family_shares(tempered(gains, n_outputs), np.arange(2), seen.counts.sum())[1])


def _pairs_to_swap(codes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (2, pairs) random rows with different labels."""
    draws = np.random.default_rng(0).random((2, _PLANTED)) * counts.sum()
    pairs = counts.cumsum().searchsorted(draws)
    return pairs[:, codes[pairs[0]] != codes[pairs[1]]]


def _judged(
    models: ViewModels,
    components: ViewComponents,
    judge: ViewJudge,
    matches: Sequence[ViewMatch],
    presence: Presence,
    X: Matrix,
    codes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    present = presence(X)
    scores, values = models.scores_of(X, present), components.of(X, present)
    ratios = [each.log_ratio(values) for each in matches]
    return judge.judge(scores, codes, np.transpose(ratios))
