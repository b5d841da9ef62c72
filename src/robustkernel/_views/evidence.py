"""What out-of-fold scores say of each view: how well it predicts, and where it disagrees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from robustkernel._base.arrays import Matrix, map_rows
from robustkernel._classification.labels import Labels
from robustkernel._classification.scores import per_class
from robustkernel._solvers.plan import Request
from robustkernel._views.fusion import Fusion, ViewScores, fuse
from robustkernel._views.match import ViewComponents, ViewMatch
from robustkernel._views.models import ViewFit, ViewModels
from robustkernel._views.presence import Presence
from robustkernel._views.swaps import list_swaps

# In judging a view on one row, this share of the labels, and of the view's own rows, may be wrong.
_WRONG_LABELS, _WRONG_ROWS = 0.1, 0.03
# The prior on a view's slope is wide, or one that parts the classes could never be sure of a row.
_OWN_SPREAD = 10.0
_PLANTED = 2000  # pairs of rows drawn for each view, to see what a swap looks like


@dataclass(frozen=True, eq=False)
class ViewJudge:
    """The fusions that give each view's opinion of a row, and that of the other views."""

    alone: list[Fusion]
    others: list[Fusion]
    everything: Fusion
    shares: np.ndarray  # (views, classes): each view's mean opinion
    rates: np.ndarray

    @classmethod
    def fit(
        cls, scores: ViewScores, codes: np.ndarray, counts: np.ndarray, rates: np.ndarray
    ) -> Self:
        masks = np.eye(len(scores.alone), dtype=bool)
        known = codes, counts, _with_flips(rates, _WRONG_ROWS)
        alone, shares = [], np.empty((len(masks), len(rates)))
        for view, present in enumerate(scores.present.T):
            own = scores.alone[view, None]
            alone.append(fuse(own, codes, counts * present, known[2], _OWN_SPREAD))
            opinions = softmax(alone[-1].logits(own), axis=1)
            shares[view] = np.average(opinions, axis=0, weights=counts * present + 1e-300)
        others = [scores.fusion(~mask, *known) for mask in masks]
        everything = scores.fusion(np.ones(len(masks), bool), *known)
        return cls(alone, others, everything, shares, rates)

    def without(self, scores: ViewScores, view: int) -> np.ndarray:
        """Return the logits of the other views."""
        return self.others[view].logits(scores.members(np.arange(len(self.alone)) != view))

    def judge(
        self, scores: ViewScores, codes: np.ndarray, matches: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (rows, views) qualities, and the evidence of a swap, as in `swaps.py`.

        A quality is how likely the view's values are for their row, against those of a random row,
        up to 1. One factor is from the row's class: its label or, if that suits the view better,
        what the label and the other views make likely together. The other is from `matches`, the
        (rows, views) log ratios of `ViewMatch`.
        """
        rows, present = np.arange(len(codes)), scores.present
        quality, evidence = np.empty(present.shape), np.empty(present.shape)
        for view, shares in enumerate(self.shares):
            own, expected = self._opinions(scores, codes, view)
            ratios = own / shares
            believed = np.maximum(np.vecdot(expected, ratios), ratios[rows, codes])
            quality[:, view] = believed.clip(1e-300, 1)
            evidence[:, view] = _of_another_class(own, expected, codes, shares)
        matches = matches * _share_of_others(present)[:, None]
        quality = _with_matches(quality, matches, present)
        return np.where(present, quality, np.nan), np.where(present, evidence - matches, -np.inf)

    def planted(
        self, scores: ViewScores, codes: np.ndarray, view: int, pairs: np.ndarray, match: np.ndarray
    ) -> np.ndarray:
        """Return the evidence of a swap, were each row `pairs[0]` given the view of `pairs[1]`."""
        (rows, donors), (own, expected) = pairs, self._opinions(scores, codes, view)
        evidence = _of_another_class(own[donors], expected[rows], codes[rows], self.shares[view])
        return evidence - match * _share_of_others(scores.present[rows])

    def _opinions(
        self, scores: ViewScores, codes: np.ndarray, view: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's probability given the view, and given the label and other views."""
        labels = np.log(_with_flips(self.rates, _WRONG_LABELS)).T[codes]
        own = self.alone[view].logits(scores.alone[view, None])
        return softmax(own, axis=1), softmax(self.without(scores, view) + labels, axis=1)

    def table(
        self, scores: ViewScores, codes: np.ndarray, counts: np.ndarray, groups: np.ndarray | None
    ) -> dict[str, np.ndarray]:
        """Return `compare` for each view, on the rows that have it."""
        everything = self.everything.logits(scores.members(np.ones(len(self.alone), bool)))
        rows = [
            compare(
                per_class(scores.alone[view]),
                *(softmax(each, axis=1) for each in (self.without(scores, view), everything)),
                codes=codes,
                counts=counts * present,
                groups=groups,
            )
            for view, present in enumerate(scores.present.T)
        ]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def compare(
    *scores: np.ndarray, codes: np.ndarray, counts: np.ndarray, groups: np.ndarray | None
) -> dict[str, float]:
    """Return areas under the curve, given (rows, classes) scores alone, without and with a view."""
    alone, without, whole = (auc(each, codes, counts) for each in scores)
    drop = whole[0] - without[0], whole[1] - without[1]
    found: dict[str, float] = {}
    for name, (area, influence) in {"alone": alone, "without": without, "drop": drop}.items():
        if groups is None:
            variance = counts @ influence**2
        else:
            variance = np.sum(np.bincount(groups, counts * influence) ** 2)
        # Cross-validation compares each pair of rows twice, which may double the variance.
        error = np.nan if np.isnan(area) else float(np.sqrt(2 * variance))
        found |= {name: area, f"{name}_se": error}
    return found


def auc(scores: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mean one-vs-rest area, and each row's influence on it (DeLong et al., 1988)."""
    classes = np.flatnonzero(np.bincount(codes, counts))
    if len(classes) < 2:
        return np.nan, np.zeros(len(codes))
    areas, influences = [], []
    for code in classes:
        own, levels = codes == code, np.unique(scores[:, code], return_inverse=True)[1]
        ours, theirs = (np.bincount(levels, counts * side) for side in (own, ~own))
        beaten = ((theirs.cumsum() - theirs / 2) / theirs.sum())[levels]
        beating = 1 - ((ours.cumsum() - ours / 2) / ours.sum())[levels]
        areas.append(area := (counts * own) @ beaten / ours.sum())
        influences.append(
            np.where(own, (beaten - area) / ours.sum(), (beating - area) / theirs.sum())
        )
    return float(np.mean(areas)), np.mean(influences, axis=0)


def _of_another_class(
    own: np.ndarray, expected: np.ndarray, codes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the log of how much likelier a view is outside its row's class than in it.

    That class is the label or, if it suits the view better, the one that is `expected`.
    """
    classes = np.array([expected, np.eye(len(shares))[codes]])
    ratios = (1 - own) / (1 - shares).clip(1e-12), own / shares
    outside, inside = (np.vecdot(classes, each).clip(1e-12) for each in ratios)
    return np.log(outside / inside).min(axis=0)


def _share_of_others(present: np.ndarray) -> np.ndarray:
    # A row that lacks other views is predicted less well than the rest, through no fault here.
    return (present.sum(axis=1) - 1) / (present.shape[1] - 1)


def _with_matches(quality: np.ndarray, matches: np.ndarray, present: np.ndarray) -> np.ndarray:
    # One odd view spoils the prediction of the others, so the likeliest culprit takes the blame.
    blame = softmax(np.where(present, -np.log(quality) - matches, -1e300), axis=1)
    return np.exp(np.minimum(np.log(quality) + np.where(matches < 0, blame, 1) * matches, 0))


def _with_flips(rates: np.ndarray, least: float) -> np.ndarray:
    """Add even flips, until about the `least` share of the labels is wrong."""
    added, kept = max(least - 1 + rates.diagonal().mean(), 1e-6), np.eye(len(rates))
    return (1 - added) * rates + added * (1 - kept) / (len(rates) - 1)


class ViewEvidence(NamedTuple):
    scores: dict[str, np.ndarray]
    quality: np.ndarray
    swapped: np.ndarray  # each row's view that seems to be another sample's, or -1


def view_evidence(
    fit: ViewFit, X: Matrix, labels: Labels, presence: Presence, rates: np.ndarray, request: Request
) -> ViewEvidence:
    """Rows of `X` that took no part in the `fit` need no folds."""
    models, rows = fit.models, fit.sample.rows
    seen, codes, scores = labels.take(rows), labels.codes, models.scores
    components = ViewComponents.fit(fit.kernels, fit.sample, scores.present, request)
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
        quality, evidence = map(np.concat, zip(*map_rows(judged, X, codes), strict=True))
    quality[rows], evidence[rows] = judge.judge(scores, seen.codes, np.transpose(held_out))
    planted = []
    for view, has in enumerate(scores.present.T):
        pairs = _pairs_to_swap(seen.codes, counts * has)
        mixed = [each[pairs[int(at == view)]] for at, each in enumerate(components.values)]
        match = matches[view].log_ratio(mixed)
        planted.append(judge.planted(scores, seen.codes, view, pairs, match))
    swapped = list_swaps(evidence, planted, labels.records)
    table = judge.table(scores, seen.codes, counts, seen.groups)
    return ViewEvidence(table, quality, swapped.astype(np.min_scalar_type(-quality.shape[1])))


def lone_view_evidence(oof: np.ndarray, seen: Labels) -> ViewEvidence:
    """The only view is the model, and there is no other for it to disagree with."""
    scores = per_class(oof.reshape(len(oof), -1))
    counts, scores = seen.counts * np.isfinite(scores[:, 0]), np.nan_to_num(scores)
    row = compare(scores, 0 * scores, scores, codes=seen.codes, counts=counts, groups=seen.groups)
    table = {name: np.array([value]) for name, value in row.items()}
    return ViewEvidence(table, np.ones((len(oof), 1)), np.full(len(oof), -1, np.int8))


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
