"""From a row's scores to the logits of its true class, and the prior on that map.

A class's logit rises piecewise linearly in its own score. It also follows the main directions of
all the scores, which a class that lies between others needs. See docs/mathematics/selection.md.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from robustkernel._classification.scores import per_class

# The blur of normal scores, which have no gap between the classes, and one that counts as none.
_NORMAL_BLUR, _LEAST_BLUR = 1 - 2 / np.pi, 0.02
_LEAN = 1.1  # how far the log slope falls from the middle to the top, for a very small class
_FLAT_TAIL = 0.25  # a cubic term in each log slope, since real curves can be very flat
# The folds and the final model differ a little, which scaling up a still direction would magnify.
_LEAST_SIZE, _LEAST_VARIANCE = 1e-3, 0.05


@dataclass(frozen=True)
class LinkPrior:
    """Spreads are standard deviations, for scores of unit size. Slopes are log-normal."""

    pieces: int = 7
    mixing: int = 200  # the most coefficients of directions, over all classes
    slope: float = 2.2
    slope_spread: float = 0.55
    bend_spread: float = 0.25  # of each piece's slope about the common one
    direction_spread: float = 0.5
    offset_spread: float = 1.5
    sharpens: bool = True  # whether a gap between the classes' scores speaks for a steep link
    steps: bool = False  # whether rows score as the mean of those with the same winner
    calibrated: bool = False  # whether the scores are logits already, so that the link is theirs


FLEXIBLE = LinkPrior()
STEPS = LinkPrior(pieces=1, sharpens=False, steps=True)
LINEAR = LinkPrior(pieces=1, slope_spread=2.0, bend_spread=0.15, offset_spread=3.0, sharpens=False)
PLAIN = replace(LINEAR, mixing=0)
FLAT = replace(PLAIN, slope=1e-9)
CALIBRATED = replace(PLAIN, slope_spread=0.15, offset_spread=0.3, calibrated=True)


class Decision(NamedTuple):
    """Decision values are ``scores @ matrix + offsets``, and `slope` turns them into logits."""

    matrix: np.ndarray
    offsets: np.ndarray
    slope: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.matrix + self.offsets

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * per_class(self(scores))

    def weighted(self, costs: np.ndarray) -> Self:
        """Return the decision for the class of least expected cost."""
        shifts = np.log(np.maximum(costs / costs.max(), 1e-100))
        shifts = np.diff(shifts) if len(shifts) == 2 else shifts - np.median(shifts)
        return self._replace(offsets=self.offsets + shifts / self.slope)


class Link:
    """A family of maps for scores like these (rows, outputs), and classes of these `sizes`.

    Its parameters are standard normal under the prior: the common log slope, and then for each
    class the log slopes of its pieces, its directions and its offset. Arrays have the rows last,
    since sums over a short last axis are slow.
    """

    def __init__(
        self, scores: np.ndarray, counts: np.ndarray, sizes: np.ndarray, prior: LinkPrior
    ) -> None:
        k, shares, self._pieces = len(sizes), counts / counts.sum(), prior.pieces
        centred = _centred(scores)
        self._mean = shares @ centred
        self._size = 2 * np.sqrt(shares @ (centred - self._mean).var(axis=1)) + _LEAST_SIZE
        standard = (centred - self._mean) / self._size
        # Two classes have one direction, which their own scores already are.
        first = k - min(k - 1, prior.mixing // k) * (k > 2)
        variances, axes = eigh(standard.T * shares @ standard)
        self._axes = axes[:, first:] / np.sqrt(variances[first:] + _LEAST_VARIANCE)
        winners = centred.argmax(axis=1)
        members = (winners == np.arange(k)[:, None]) * shares
        centres = members @ standard / (members.sum(axis=1, keepdims=True) + 1e-300)
        self._steps = centres if prior.steps else None
        # The share of the scores' variance that lies among rows with the same winner.
        within, whole = (shares @ np.square(standard - each) for each in (centres[winners], 0))
        self.blur = float((within.sum() + 1e-9) / (whole.sum() + 1e-9))
        slope = prior.slope * max(1, prior.sharpens * _NORMAL_BLUR / (self.blur + _LEAST_BLUR))

        if prior.sharpens:  # a steep link is near its offsets midway between the classes
            middle = centres[members.any(axis=1)].mean(axis=0)
            self._mean, standard = self._mean + self._size * middle, standard - middle
        self._knots = np.linspace(standard.min(axis=0), standard.max(axis=0), prior.pieces + 1).T
        self._knots[:, [0, -1]] = -np.inf, np.inf

        spreads = [prior.bend_spread, prior.direction_spread, prior.offset_spread]
        spreads = np.repeat(spreads, [prior.pieces, k - first, 1]).tolist()
        means = np.zeros((k, len(spreads)))
        means[:, -1] = self._mean if prior.calibrated else np.log((sizes + 0.5) / sizes.mean())
        # A small class is often never certain: its logit levels off without any flip.
        others = (sizes.sum() - sizes) / (k - 1)
        lean, ramp = (sizes - others) / (sizes + others), np.linspace(-1, 1, prior.pieces)
        means[:, : prior.pieces] = _LEAN * np.outer(lean * abs(lean), ramp - ramp.mean())
        self._means = np.r_[np.log(self._size if prior.calibrated else slope), means.ravel()]
        self.spreads = np.r_[prior.slope_spread, spreads * k]
        places = np.r_[0, np.arange(means.size) % len(spreads)]
        self.is_offset = places == len(spreads) - 1
        self._tails = _FLAT_TAIL * self.spreads * (places < prior.pieces)

    def features(self, scores: np.ndarray) -> np.ndarray:
        """Return what each class's logit is linear in: (classes, features, rows)."""
        centred = _centred(scores)
        standard = ((centred - self._mean) / self._size).T
        if self._steps is not None:
            standard = self._steps[centred.argmax(axis=1)].T
        low, high = self._knots[:, :-1, None], self._knots[:, 1:, None]
        own = standard[:, None].clip(low, high) - np.clip(0, low, high)
        shared = np.vstack([self._axes.T @ standard, np.ones(len(scores))])
        return np.concat([own, np.broadcast_to(shared, (len(own), *shared.shape))], axis=1)

    def logits(self, x: np.ndarray, features: np.ndarray) -> np.ndarray:
        return (self._coefficients(x)[:, None] @ features)[:, 0]

    def chain(self, x: np.ndarray, by_coefficient: np.ndarray) -> np.ndarray:
        """Turn (classes, features, n) derivatives by the coefficients into (parameters, n)."""
        slopes = np.s_[:, : self._pieces]
        by_coefficient[slopes] *= self._coefficients(x)[slopes][..., None]
        rest = by_coefficient.reshape(len(x) - 1, -1)
        factors = self.spreads + 3 * self._tails * np.minimum(x, 0) ** 2
        by_parameter = np.vstack([by_coefficient[slopes].sum(axis=(0, 1)), rest])
        by_parameter *= factors[:, None]
        return by_parameter

    def decision(self, x: np.ndarray) -> Decision:
        """Return a link of one piece as a map of the scores as the solvers give them."""
        coefficients = self._coefficients(x)
        k, slope = len(coefficients), float(coefficients[:, 0].mean() / self._size)
        matrix = (np.diag(coefficients[:, 0]) + self._axes @ coefficients[:, 1:-1].T) / self._size
        offsets = (coefficients[:, -1] - self._mean @ matrix) / slope
        if k == 2:
            return Decision(np.ones((1, 1)), np.diff(offsets), slope)
        # No probability depends on a row's mean score. Keeping it leaves an even link as it was.
        matrix = (matrix - matrix.mean(axis=0)) / slope
        return Decision(matrix + 1 / k, offsets - np.median(offsets), slope)

    def _coefficients(self, x: np.ndarray) -> np.ndarray:
        values, slopes = self._means + self.spreads * x, np.s_[:, : self._pieces]
        values += self._tails * np.minimum(x, 0) ** 3
        coefficients = values[1:].reshape(len(self._mean), -1)
        coefficients[slopes] = np.exp((values[0] + coefficients[slopes]).clip(-30, 30))
        return coefficients


def _centred(scores: np.ndarray) -> np.ndarray:
    by_class = per_class(scores)
    return by_class - by_class.mean(axis=1, keepdims=True)
