"""Rows that are copies of one record, as opposed to separate records that happen to be equal."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

from robustkernel._base.arrays import Matrix, dense_columns, map_rows, spread, take_rows, to_numpy
from robustkernel._search.repeats import LARGEST, count_records

_CHANCE = 0.1  # equal rows are copies if chance would give fewer such rows than this
_ORDINARY = 0.6  # a value that this share of the rows has, such as an indicator's 0, is no surprise
_FEW_VALUES = 10  # a column needs many more values than this to pass for continuous
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 2000, 1000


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
    judged = ~singular[cells] & np.isin(sizes, np.arange(1, LARGEST + 1))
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
