"""From several models' out-of-fold scores to one set of logits.

    P(true = i | f) = softmax(sum_m weights[m] * f_m + offsets)_i,  with no weight below zero

The given label is the true one after flips at known rates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax

# Standard deviations of the priors: on the weight of scores of unit size, and on an offset.
_WEIGHT_SPREAD, _OFFSET_SPREAD = 3.0, 10.0


class Fusion(NamedTuple):
    weights: np.ndarray  # (models,)
    offsets: np.ndarray  # (classes,)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Turn (models, rows, outputs) scores into (rows, classes) logits."""
        return np.tensordot(self.weights, _per_class(scores), 1) + self.offsets


def fuse(
    scores: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    rates: np.ndarray,
    weight_spread: float = _WEIGHT_SPREAD,
) -> Fusion:
    """Return the likeliest fusion of (models, rows, outputs) `scores`, under weak priors."""
    rows, n_models = np.flatnonzero(counts), len(scores)
    # Classes by rows, since sums over a short last axis are slow.
    scores = np.ascontiguousarray(_per_class(scores[:, rows]).mT)
    counts, flips = counts[rows], rates[:, codes[rows]]
    sizes = 2 * np.sqrt(scores.var(axis=1) @ counts / (counts.sum() or 1.0)) + 1e-12
    flat = scores.reshape(n_models, flips.size) / sizes[:, None]
    precisions = np.repeat([weight_spread**-2, _OFFSET_SPREAD**-2], [n_models, len(rates)])

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        before = softmax((x[:n_models] @ flat).reshape(flips.shape) + x[n_models:, None], axis=0)
        joint = before * flips
        given = joint.sum(axis=0) + 1e-300
        surprise = (before - joint / given) * counts
        gradient = np.concat([flat @ surprise.ravel(), surprise.sum(axis=1)])
        return precisions @ x**2 / 2 - counts @ np.log(given), gradient + precisions * x

    start = np.concat([np.full(n_models, 1 / max(n_models, 1)), np.zeros(len(rates))])
    bounds = [(0, None)] * n_models + [(None, None)] * len(rates)
    x = minimize(cost, start, method="L-BFGS-B", jac=True, bounds=bounds, tol=1e-7).x
    return Fusion(x[:n_models] / sizes, x[n_models:])


def stack(scores: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Fusion:
    """Return the mix of (models, rows) `scores` that is closest to these amounts."""
    shares = (counts + 1e-300) / (counts + 1e-300).sum()
    means, mean, roots = scores @ shares, values @ shares, np.sqrt(shares)
    weights = nnls(((scores - means[:, None]) * roots).T, (values - mean) * roots)[0]
    return Fusion(weights, np.array([mean - weights @ means]))


@dataclass(frozen=True, eq=False)
class ViewScores:
    """Scores of shape (views, rows, outputs), which are zero where a row lacks the view.

    They are those of a model on each view `alone`, each view's part in a `joint` model on all,
    and those of a model on all views but each. There may be none `without`.
    """

    alone: np.ndarray
    joint: np.ndarray
    without: np.ndarray
    present: np.ndarray  # (rows, views)

    def take(self, rows: np.ndarray) -> "ViewScores":
        alone, joint, without = (each[:, rows] for each in (self.alone, self.joint, self.without))
        return ViewScores(alone, joint, without, self.present[rows])

    def left_out(self, views: np.ndarray) -> int | None:
        """Return the one view that this mask lacks, if a model was fitted without just that."""
        lacking = np.flatnonzero(~views)
        return int(lacking[0]) if len(lacking) == 1 and len(self.without) else None

    def members(self, views: np.ndarray) -> np.ndarray:
        """Return the scores of each of these views alone, and then of all of them together."""
        left_out = self.left_out(views)
        together = self.joint[views].sum(axis=0) if left_out is None else self.without[left_out]
        return np.concat([self.alone[views], together[None]])

    def fusion(
        self, views: np.ndarray, codes: np.ndarray, counts: np.ndarray, rates: np.ndarray
    ) -> Fusion:
        """Fuse the `members`. Rows count for less, the more of these views they lack."""
        likeness = self.present[:, views].mean(axis=1) ** 2
        return fuse(self.members(views), codes, counts * likeness, rates)


def _per_class(scores: np.ndarray) -> np.ndarray:
    return scores * np.array([-0.5, 0.5] if scores.shape[-1] == 1 else 1.0)
