"""How labels arise: the link draws a row's true class, which then may flip.

    P(true = i, given = j | scores) = softmax(link(scores))_i * rates[i, j]

A row's likelihood sums this over whichever of the two is not known.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from robustkernel._classification.link import PLAIN, Decision, Link, LinkPrior

UNKNOWN = -1
_UNEVEN_SPREAD = 2.5  # of the log odds of flips from one class, and of those between one pair
_MOST_ROWS, _MOST_CELLS, _CLASS_ROWS = 20_000, 200_000, 100  # that a fit looks at
_BLOCK = 128  # parameters whose information is factorised together


class Observed(NamedTuple):
    """Rows with held-out (rows, outputs) `scores`. Either class may be `UNKNOWN`."""

    scores: np.ndarray
    given: np.ndarray
    true: np.ndarray
    counts: np.ndarray  # separate observations

    @property
    def n_classes(self) -> int:
        return max(2, self.scores.shape[1])

    @property
    def labels(self) -> np.ndarray:
        """The true class where it is known, and otherwise the given one."""
        return np.where(self.true == UNKNOWN, self.given, self.true)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, self.counts, self.n_classes)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(each[rows] for each in self))

    def possible(self) -> np.ndarray:
        """Mark the true classes that no verdict rules out: (classes, rows)."""
        return (self.true == UNKNOWN) | (self.true == np.arange(self.n_classes)[:, None])

    def flips(self, rates: np.ndarray) -> np.ndarray:
        """Return P(given label | true class): (classes, rows)."""
        return np.column_stack([rates, np.ones(len(rates))]).take(self.given, axis=1)

    def sampled_counts(self) -> np.ndarray:
        """Return counts that are zero outside a sample which is small enough to fit.

        Every class is thinned alike, except that small ones keep more rows, which count for less.
        """
        k, classes = self.n_classes, np.where(self.given == UNKNOWN, self.true, self.given)
        most = min(_MOST_ROWS, max(_MOST_CELLS // k, _CLASS_ROWS * k))
        share, counts = min(1.0, most / np.count_nonzero(self.counts)), np.zeros(len(classes))
        for code in np.unique(classes[self.counts > 0]):
            members = np.flatnonzero((classes == code) & (self.counts > 0))
            n_kept = min(len(members), max(round(share * len(members)), _CLASS_ROWS))
            kept = members[np.linspace(0, len(members) - 1, n_kept).round().astype(np.intp)]
            counts[kept] = self.counts[kept] * (share * len(members) / n_kept)
        return counts

    def sample(self) -> Self:
        """Return the sample, and all verdicts.

        Checked rows are no fair sample, so they add only P(true | given, scores): their likelihood
        with the verdict, over that without it, which a negative count takes out.
        """
        checked = (self.given != UNKNOWN) & (self.true != UNKNOWN) & (self.counts > 0)
        counts = self.sampled_counts() - self.counts * checked
        unchecked = self._replace(true=np.where(checked, UNKNOWN, self.true), counts=counts)
        parts = unchecked.take(counts != 0), self.take(checked)
        return type(self)(*map(np.concat, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Fit:
    """The likeliest link and rates under one hypothesis, and the log probability of the labels."""

    link: Link
    x: np.ndarray
    tilts: np.ndarray  # of uneven rates from even ones, standard normal under the prior
    rates: np.ndarray  # true class by given class
    evidence: float
    scaling: "_Scaling"

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """Return P(true class | scores): (classes, rows)."""
        return _softmax(self.link.logits(self.x, features))


class Likelihood:
    """Fits a link, and how flips are shared among the classes, to the `rows`."""

    def __init__(self, rows: Observed, prior: LinkPrior) -> None:
        self.rows, k = rows, rows.n_classes
        self.link = Link(rows.scores, rows.counts.clip(0), rows.sizes.clip(0), prior)
        self.features = self.link.features(rows.scores)
        self._possible = rows.possible()
        self._by_given = (rows.given[:, None] == np.arange(k)) * rows.counts[:, None]
        # Nothing flips to a label that nobody gave, or that is believed.
        self._pairs = (1 - np.eye(k)) * np.maximum(self._by_given.any(axis=0), 1e-200)

    def fit(self, rate: float | np.ndarray, start: Fit | None = None, uneven: bool = False) -> Fit:
        """Maximise the posterior at an overall `rate` of flips, or at a matrix of known rates.

        The evidence is Laplace's approximation.
        """
        size, k = len(self.link.spreads), self.rows.n_classes
        x, scaling = np.zeros(size + uneven * k * (k + 1)), _first_scaling(self.link, self.rows)
        if start is not None:
            x[: size + len(start.tilts)], scaling = np.r_[start.x, start.tilts], start.scaling

        def cost(step: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.cost(x + scaling.step(step), rate)
            return value, scaling.gradient(gradient)

        found = minimize(cost, 0 * x, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
        x, tilts = np.split(x + scaling.step(found.x), [size])
        rates, shares = self._rates(rate, tilts)
        before, after, _ = self._beliefs(x, rates)
        surprise = (before - after) * np.sqrt(self.rows.counts.clip(0))
        by_row = self.link.chain(x, self.features * surprise[:, None])
        diagonal = self._tilt_information(after, rates, shares) if uneven else np.empty(0)
        scaling, volume = _laplace(by_row, self.link.is_offset, diagonal)
        return Fit(self.link, x, tilts, rates, volume - found.fun, scaling)

    def cost(self, x: np.ndarray, rate: float | np.ndarray) -> tuple[float, np.ndarray]:
        """Return minus the log posterior of the link's parameters and tilts, and its gradient."""
        own, tilts = x[: len(self.link.spreads)], x[len(self.link.spreads) :]
        rates, shares = self._rates(rate, tilts)
        before, after, likelihoods = self._beliefs(own, rates)
        surprise = (before - after) * self.rows.counts
        gradient = self.link.chain(own, self.features @ surprise[..., None])[:, 0]
        if len(tilts):
            pairs = after @ self._by_given
            by_odds = (pairs.sum(axis=1, keepdims=True) * rates - pairs) * (shares > 0)
            by_tilt = _UNEVEN_SPREAD * (by_odds - shares * by_odds.sum())
            gradient = np.concat(
                [gradient, by_tilt.sum(axis=1) * (len(rates) > 2), by_tilt.ravel()]
            )
        return x @ x / 2 - self.rows.counts @ np.log(likelihoods), gradient + x

    def _beliefs(self, x: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return P(true class) before and after the labels are seen, and each row's likelihood."""
        before = _softmax(self.link.logits(x, self.features))
        joint = before * self.rows.flips(rates) * self._possible
        likelihoods = joint.sum(axis=0) + 1e-300
        return before, joint / likelihoods, likelihoods

    def _rates(self, rate: float | np.ndarray, tilts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrix of rates, and each pair of classes' share in the odds of a flip."""
        k, shares = len(self._pairs), self._pairs
        if isinstance(rate, np.ndarray):
            return rate, shares
        if len(tilts):  # a class of two has one pair, and needs no tilt beside that pair's
            logs = _UNEVEN_SPREAD * (tilts[:k, None] * (k > 2) + tilts[k:].reshape(k, k))
            shares = shares * np.exp(logs.clip(-100, 100))
        shares = shares / shares.sum()
        odds = np.eye(k) + k * rate / (1 - rate) * shares
        return odds / odds.sum(axis=1, keepdims=True), shares

    def _tilt_information(
        self, after: np.ndarray, rates: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """Return the diagonal of the rows' squared gradients by the tilts."""
        squares = after**2 @ self._by_given.clip(0)
        totals, kept, keeps = squares.sum(axis=1), squares.diagonal(), rates.diagonal()
        by_pair = squares * (1 - rates) ** 2 + (totals[:, None] - squares) * rates**2
        by_pair *= (shares > 0) * (1 - shares) ** 2
        by_class = (totals - kept) * keeps**2 + kept * (1 - keeps) ** 2
        by_class *= (len(rates) > 2) * (1 - shares.sum(axis=1)) ** 2
        return _UNEVEN_SPREAD**2 * np.concat([by_class, by_pair.ravel()])


def nearest_decision(rows: Observed, wanted: np.ndarray, prior: LinkPrior) -> Decision:
    """Return the linear link that is closest to (classes, rows) probabilities."""
    counts = rows.counts
    link = Link(rows.scores, counts, wanted @ counts, prior)
    features, scaling = link.features(rows.scores), _first_scaling(link, rows)

    def cost(step: np.ndarray) -> tuple[float, np.ndarray]:
        x = scaling.step(step)
        found = _softmax(link.logits(x, features))
        gradient = link.chain(x, features @ ((found - wanted) * counts)[..., None])[:, 0]
        value = x @ x / 2 - np.vdot(wanted * counts, np.log(found + 1e-300))
        return value, scaling.gradient(gradient + x)

    step = minimize(cost, 0 * link.spreads, jac=True, method="L-BFGS-B").x
    return link.decision(scaling.step(step))


def plain_decision(rows: Observed) -> Decision:
    """Return the plain link that best predicts the labels as they stand."""
    return nearest_decision(rows, rows.labels == np.arange(rows.n_classes)[:, None], PLAIN)


class _Scaling(NamedTuple):
    """A root of the inverse Hessian. In its units the next fit takes a few steps, not a hundred."""

    blocks: list[tuple[np.ndarray, np.ndarray]]  # some parameters, and their part of the root
    diagonal: np.ndarray

    def step(self, scaled: np.ndarray) -> np.ndarray:
        return self._times(scaled, transposed=True)

    def gradient(self, plain: np.ndarray) -> np.ndarray:
        return self._times(plain, transposed=False)

    def _times(self, vector: np.ndarray, transposed: bool) -> np.ndarray:
        product = vector.copy()
        product[: len(self.diagonal)] *= self.diagonal
        for which, root in self.blocks:
            product[which] = (root.T if transposed else root) @ vector[which]
        return product


def _first_scaling(link: Link, rows: Observed) -> _Scaling:
    information = link.spreads**2 * rows.counts.sum() / rows.n_classes / 10
    return _Scaling([], 1 / np.sqrt(1 + information))


def _laplace(
    by_row: np.ndarray, is_offset: np.ndarray, diagonal: np.ndarray
) -> tuple[_Scaling, float]:
    """Return the scaling, and the log of the posterior's volume over the prior's.

    `by_row` has each row's gradient by the link's parameters, and `diagonal` the information on
    the others. The offsets' volume is left out, as under Jeffreys' prior: flips blur the offsets,
    which would otherwise count as evidence of flips.
    """
    blocks, volume = [], -np.log1p(diagonal).sum() / 2
    for which in np.array_split(np.arange(len(by_row)), -(-len(by_row) // _BLOCK)):
        which = which[np.argsort(~is_offset[which], kind="stable")]
        block, unit = by_row[which], np.eye(len(which))
        lower = cholesky(block @ block.T + unit, lower=True, check_finite=False)
        volume -= np.log(lower.diagonal()[~is_offset[which]]).sum()
        blocks.append((which, solve_triangular(lower, unit, lower=True, check_finite=False)))
    return _Scaling(blocks, np.r_[np.ones(len(by_row)), 1 / np.sqrt(1 + diagonal)]), float(volume)


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=0))
    return odds / odds.sum(axis=0)
