"""Rows that are copies of one record, as opposed to separate records that happen to be equal.

A row that chance would hardly repeat is judged alone. Among the rest, copies show in the sizes of
the sets of equal rows, as pairs without the single rows and triples that chance would also give.
See docs/mathematics/selection.md.
"""

from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax

from robustkernel._base.arrays import Matrix, dense_columns, map_rows, spread, take_rows, to_numpy

_CHANCE = 0.1  # equal rows are copies if chance would give fewer such rows than this
_ORDINARY = 0.6  # a value that this share of the rows has, such as an indicator's 0, is no surprise
_FEW_VALUES = 10  # a column needs many more values than this to pass for continuous
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 2000, 1000

_LARGEST = 32  # among more equal rows, a copy has little say
_COUNTS = np.arange(1, _LARGEST + 1)
_REPEATED = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.999)  # shares of the records
_STEP = 0.25
_OCTAVES = np.arange(-9, 8, _STEP)  # log2 of the rows that a set is expected to have
_SPREADS = np.array([0.01, 0.7, 1.4, 2.1, 3])  # of the sets about that, in octaves
_ERRORS = np.arange(-20, 21)  # that all sets share, in steps
_ERROR_PRIOR = -2 * np.log1p((_ERRORS * _STEP) ** 2)  # Student's t


@dataclass(frozen=True, eq=False)
class Copies:
    """`original` is the position of the first row that each row copies, or else its own.

    `records` is how many separate observations each row stands for. Copies share one, and a row of
    weight two is that row twice.
    """

    original: np.ndarray
    records: np.ndarray

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.original != np.arange(len(self.original))))


def find_copies(
    X: Matrix, counts: np.ndarray, pairwise: bool = False, labels: np.ndarray | None = None
) -> Copies:
    """Find the copies among rows that each stand for `counts` observations.

    `X` holds features or, if `pairwise`, a kernel matrix or a stack of them. Rows that chance
    would hardly repeat are copies whatever their `labels`, which are numbers from zero. Other
    rows are so only if they share a label, and the table has more such rows than chance explains.
    """
    original, used = np.arange(len(counts)), np.flatnonzero(counts)
    hashes = map_rows(_kernel_hashes if pairwise else _hashes, X)
    codes = pd.factorize(np.concat(hashes)[used])[0]
    # Codes count up in order of appearance, so a first appearance raises their maximum.
    distinct = used[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]
    totals = np.bincount(codes, counts[used])
    if len(distinct) == len(used) and totals.max() <= 1:
        return Copies(original, counts)
    if pairwise:
        # A kernel's columns all repeat what the features hold. Two show if those are discrete.
        X = to_numpy(X[:, distinct[[0, -1]].tolist()]).reshape(len(counts), 2, -1)
        X = X.astype(np.float32).sum(axis=2)
    columns = _survey(take_rows(X, spread(distinct, _SAMPLED_ROWS)))
    chances = np.concat(map_rows(partial(_chances, columns), X))[distinct]
    singular = len(distinct) * chances < _CHANCE
    labels = np.zeros_like(codes) if labels is None else labels[used] * ~singular[codes]
    sets, keys = pd.factorize(codes + len(distinct) * labels.astype(np.int64))
    cells, sizes = keys % len(distinct), np.bincount(sets, counts[used])
    found = np.where(singular[cells], np.minimum(sizes, 1), sizes)
    judged = ~singular[cells] & np.isin(sizes, np.arange(1, _LARGEST + 1))
    if (sizes[judged] > 1).any():
        expected = totals.sum() * chances[cells] * sizes / totals[cells]
        found[judged] = count_records(sizes[judged].astype(int), expected[judged])
    # Nothing tells the rows of a set apart, so they are dealt to its records in turn.
    turns = pd.Series(sets).groupby(sets).cumcount().to_numpy()
    turns = np.where((found < sizes)[sets] | singular[codes], turns % np.ceil(found)[sets], turns)
    original[used] = pd.Series(used).groupby([sets, turns]).transform("first")
    records = counts.copy()
    records[used] *= (found / sizes)[sets]
    return Copies(original, records)


@dataclass(frozen=True, eq=False)
class _Column:
    """The chance that another record has each of a column's sorted `values`, or any other."""

    position: int
    values: np.ndarray
    chances: np.ndarray

    def chance(self, cells: np.ndarray) -> np.ndarray:
        at = self.values.searchsorted(cells).clip(max=len(self.values) - 1)
        return np.where(self.values[at] == cells, self.chances[at], self.chances.min())


def _survey(rows: Matrix) -> list[_Column]:
    """Return the columns' frequencies among distinct `rows`."""
    n_rows, filled = rows.shape[0], np.asarray((rows != 0).sum(axis=0)).ravel()
    fullest = np.sort(np.argsort(-filled, kind="stable")[:_SAMPLED_COLUMNS])
    columns, splits = [], set()
    for position, cells in zip(fullest, dense_columns(rows, fullest).T, strict=True):
        values, counts = np.unique(cells, return_counts=True)
        if len(values) == 2:  # the indicators of "yes" and of "no" are one fact
            if (split := (cells == cells[0]).tobytes()) in splits:
                continue
            splits.add(split)
        # Where most values occur once, a value's own row says nothing of its chance (Good-Turing).
        chances = (counts - np.sum(counts == 1) / (n_rows + _FEW_VALUES)) / n_rows
        columns.append(_Column(position, values, np.where(chances > _ORDINARY, 1, chances)))
    return columns


def _chances(columns: list[_Column], rows: Matrix) -> np.ndarray:
    """Return the chance of drawing each row if columns were independent, or a negligible one."""
    cells = dense_columns(rows, np.array([column.position for column in columns]))
    chances = np.ones(len(cells))
    for column, values in zip(columns, cells.T, strict=True):
        chances *= column.chance(values)
        if chances.max() < 1e-12:
            break
    return chances


def _kernel_hashes(rows: Matrix) -> np.ndarray:
    # The kernel values of two copies may differ by round-off.
    return _hashes(to_numpy(rows).reshape(rows.shape[0], -1).astype(np.float32))


def _hashes(rows: Matrix) -> np.ndarray:
    """Return 64 bits per row, equal for equal rows whether they are stored dense or sparse."""
    rows = to_numpy(rows)
    values = rows.data if sparse.issparse(rows) else rows
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding makes -0.0 equal 0.0
    bits ^= bits >> 32  # round numbers differ only in their highest bits
    if sparse.issparse(rows):
        bits = sparse.csr_array((bits, rows.indices, rows.indptr), shape=rows.shape)
    return bits @ _keys(rows.shape[1])


@lru_cache(maxsize=1)
def _keys(n_columns: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=n_columns, dtype=np.uint64) * 2 + 1


def count_records(sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return the records of sets with `sizes` from 1 to `_LARGEST`, where chance has `expected`.

    A set's records are Poisson at about that rate, and each is written once or more, by one law for
    the table. They are drawn from the posterior under the likeliest law. The likeliest count would
    take every pair for a copy or none, and so bias a held-out score one way or the other.
    """
    blur, poisson, written, log_sizes = _tables()
    steps = np.rint((np.log2(expected) - _OCTAVES[0]) / _STEP).astype(int)
    steps = (steps + _ERRORS[:, None]).clip(0, len(_OCTAVES) - 1)
    cells = steps * _LARGEST + sizes - 1
    tallies = [np.bincount(each, minlength=len(_OCTAVES) * _LARGEST) for each in cells]
    fits = np.inner(log_sizes, np.array(tallies, float)) + _ERROR_PRIOR  # (laws, spreads, errors)
    fits[0] += np.log(len(fits) - 1)  # a table without copies is as likely as all the other laws
    law = logsumexp(fits, axis=(1, 2)).argmax()
    if law == 0:
        return sizes
    spread, error = np.unravel_index(fits[law].argmax(), fits[law].shape)
    prior = (blur[spread] @ poisson[law])[steps[error]]
    below = (prior * written[law].T[sizes - 1]).cumsum(axis=1)
    draws = np.random.default_rng(0).random(len(sizes)) * below[:, -1]
    return 1 + (below < draws[:, None]).sum(axis=1)


@cache
def _tables() -> tuple[np.ndarray, ...]:
    """Return P(rate | expected), P(records | rate), P(size | records) and log P(size | expected).

    The first has an axis of spreads before those two, and the next two have one of laws. The last
    is (laws, spreads, octaves * sizes), for sets that are neither empty nor too large.
    """
    laws = _laws()
    blur = softmax(-(((_OCTAVES - _OCTAVES[:, None]) / _SPREADS[:, None, None]) ** 2) / 2, axis=2)
    means = 2 ** _OCTAVES[:, None] / (laws @ _COUNTS)[:, None, None]
    poisson = np.exp(_COUNTS * np.log(means) - means - gammaln(_COUNTS + 1))
    written = np.zeros((len(laws), _LARGEST, _LARGEST))
    written[:, 0] = laws
    for n in range(1, _LARGEST):
        for times in np.flatnonzero(laws.any(axis=0)) + 1:
            written[:, n, times:] += written[:, n - 1, :-times] * laws[:, times - 1, None]
    sizes = blur @ (poisson @ written)[:, None]
    log_sizes = np.log(sizes / sizes.sum(axis=-1, keepdims=True))
    return blur, poisson, written, log_sizes.reshape(len(laws), len(_SPREADS), -1)


def _laws() -> np.ndarray:
    """Return the chance that a record is written 1, 2... times. The first law has no copies.

    In the others, some records are written equally often, up to ten times, or unequally often.
    """
    once, *more = np.eye(_LARGEST)[:10]
    repeats = [*more, np.mean(more[:2], axis=0), np.mean(more[:4], axis=0)]
    mixed = [(1 - share) * once + share * each for share, each in product(_REPEATED, repeats)]
    return np.array([once, *mixed])
