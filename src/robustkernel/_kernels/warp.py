"""An increasing map for each column, which evens out its values and so forgets its units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robustkernel._base.arrays import Array, is_tensor, like, namespace

_KNOTS = 48
_FEW_ROWS = 16  # for which a call per column would cost more than the work
_REACH = 3.0  # no z-score is larger, once clipped


@dataclass(frozen=True, eq=False)
class Warp:
    """Linear from `knots` to `levels`, both (columns, knots), and constant beyond the ends.

    The level of a value is the mean of its rank, scaled to unit variance, and of its softly
    clipped z-score. Ranks resolve the crowded end of a skewed column; z-scores keep its gaps.
    """

    knots: np.ndarray
    levels: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, weights: np.ndarray) -> Self:
        """Fit to dense rows of positive weight."""
        order = np.argsort(X.T, axis=1)
        values, shares = np.take_along_axis(X.T, order, 1), (weights / weights.sum())[order]
        levels = (_ranks(values, shares) + _clipped_scores(values, shares)) / 2
        # Knots at even steps of level follow the crowded parts and the tails alike.
        steps = np.linspace(levels[:, 0], levels[:, -1], _KNOTS // 2, axis=1)
        above = np.array([each.searchsorted(at) for each, at in zip(levels, steps, strict=True)])
        chosen = np.sort(np.hstack([above - 1, above]).clip(0, len(X) - 1), axis=1)
        return cls(*(np.take_along_axis(each, chosen, 1) for each in (values, levels)))

    def __call__(self, X: Array) -> Array:
        """Return the levels of dense float64 rows."""
        if isinstance(X, np.ndarray) and len(X) > _FEW_ROWS:
            columns = zip(X.T, self.knots, self.levels, strict=True)
            return np.array([np.interp(*each) for each in columns]).T
        xp, knots, levels = namespace(X), like(self.knots, X), like(self.levels, X)
        X = xp.minimum(xp.maximum(X.T, knots[:, :1]), knots[:, -1:])
        if is_tensor(X):
            above = xp.searchsorted(knots.contiguous(), X.contiguous())
        else:
            above = (knots[:, None] < X[..., None]).sum(axis=2)
        above, own = above.clip(1, knots.shape[1] - 1), like(np.arange(len(knots))[:, None], X)
        left, right, low, high = (
            each[own, at] for each in (knots, levels) for at in (above - 1, above)
        )
        return (low + (high - low) * (X - left) / xp.where(right > left, right - left, 1.0)).T


def _ranks(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the middle of the shares that each sorted value covers with its ties."""
    through, rises = np.cumsum(shares, axis=1), np.diff(values, axis=1) > 0
    before, after = np.zeros_like(through), np.ones_like(through)
    before[:, 1:] = np.maximum.accumulate(np.where(rises, through[:, :-1], 0), axis=1)
    after[:, -2::-1] = np.minimum.accumulate(np.where(rises, through[:, :-1], 1)[:, ::-1], axis=1)
    return (before + after - 1) * np.sqrt(3)


def _clipped_scores(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    spans = values[:, -1:] - values[:, :1]
    scores = (values - values[:, :1]) / np.where(spans > 0, spans, 1.0)  # no square can overflow
    scores -= np.sum(shares * scores, axis=1, keepdims=True)
    scores /= np.sqrt(np.sum(shares * scores**2, axis=1, keepdims=True)) + 1e-300
    return scores / np.hypot(1, scores / _REACH)
