"""Turn a table's features into the matrix that an estimator takes."""

import operator
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import commonprefix
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.memory import format_size, free_memory
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.categories import CategoryEncoder, CategorySummary
from robustkernel._tables.encoding.dates import DateEncoder, DateSummary
from robustkernel._tables.encoding.numbers import NumberEncoder, NumberSummary
from robustkernel._tables.encoding.scaling import Scaling, Shapes
from robustkernel._tables.encoding.text import TextEncoder, TextSummary
from robustkernel._tables.encoding.vectors import VectorEncoder, VectorSummary
from robustkernel._tables.frames import SOURCE
from robustkernel._tables.measurements import Spelling
from robustkernel._tables.messages import InputError, counted, listed, option, warn
from robustkernel._tables.survey import Features
from robustkernel._tables.table import Table, transpose_hint
from robustkernel._tables.views import (
    Views,
    absent_rows,
    blank_views,
    by_column,
    describe_absence,
    gaps_in,
)

Part = CategoryEncoder | DateEncoder | VectorEncoder | TextEncoder
Kind = TypeVar("Kind", bound=Part)

_STORED_NUMBERS = {int, float, bool, np.int64, np.float64, np.bool_}


@dataclass(frozen=True, eq=False)
class Summary:
    """What the encoder learns from some rows. Summaries of parts add up to that of the whole."""

    numbers: NumberSummary
    others: tuple[CategorySummary | DateSummary | VectorSummary | TextSummary, ...]
    views: Views  # those that a row may lack
    absent: Counter[str]  # how many of the `rows` lack each
    rows: int

    @classmethod
    def of(
        cls, table: Table, features: Features, weights: NDArray, shapes: Shapes, views: Views
    ) -> Self:
        columns = table.spelled(features.spellings).columns
        absent = absent_rows(columns, views, features.numeric, features.vectors)
        blank = by_column(absent, views)
        categories = (CategorySummary.of(columns[name], weights) for name in features.categorical)
        others: tuple[Any, ...] = (
            *(replace(c, gaps=c.gaps - int(np.sum(blank.get(c.name, 0)))) for c in categories),
            *(DateSummary.of(columns[n], weights, how) for n, how in features.dates.items()),
            *(VectorSummary.of(columns[n], weights, how) for n, how in features.vectors.items()),
            *(TextSummary.of(columns[n], weights, how) for n, how in features.texts.items()),
        )
        numeric = [columns[name] for name in features.numeric]
        counts = Counter({view: int(rows.sum()) for view, rows in absent.items()})
        numbers = NumberSummary.of(numeric, table.rows, weights, shapes, blank)
        return cls(numbers, others, views, counts, len(table))

    def __add__(self, other: "Summary") -> "Summary":
        others = tuple(map(operator.add, self.others, other.others))
        counts = self.absent + other.absent, self.rows + other.rows
        return Summary(self.numbers + other.numbers, others, self.views, *counts)

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> "ColumnEncoder":
        numbers = self.numbers.encoder(scaling)
        if not (numbers.varies or any(each.varies for each in self.others)):
            raise InputError("Every feature is constant, so nothing tells the classes apart.")
        others = tuple(each.encoder(scaling) for each in self.others)
        return ColumnEncoder(numbers, others, self.views)

    def notes(self, scaling: Scaling = Scaling.STANDARD) -> Iterator[str]:
        """Say what the encoder does."""
        yield from describe_absence(self.absent, self.rows)
        yield from self.numbers.notes(scaling)
        categories = [each for each in self.others if isinstance(each, CategorySummary)]
        if names := [each.name for each in categories]:
            columns = counted(len(names), "column")
            yield f"Encoded {columns} as one indicator per category: {listed(names)}."
        if gaps := {each.name: each.gaps for each in categories if each.gaps}:
            values = counted(sum(gaps.values()), "missing value")
            yield f"Imputed {values} with a category of their own, in {listed(gaps)}."
        yield from filter(None, (each.note() for each in self.others))


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """The matrix has the `numbers`, and then each of the `others`. With text it is sparse.

    It has NaN where a row lacks one of the `views`.
    """

    numbers: NumberEncoder
    others: tuple[Part, ...] = ()
    views: Views = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The user's columns."""
        return self.numbers.names + tuple(part.name for part in self.others)

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each column of the matrix, the position in `names` of the column that it came from.

        A value and its gap flag share one, as do indicators, a date's parts and a text's terms.
        """
        others = np.arange(len(self.numbers.names), len(self.names))
        widths = np.array([part.width for part in self.others], np.intp)
        return np.append(self.numbers.sources, others.repeat(widths))

    @cached_property
    def width(self) -> int:
        return len(self.sources)

    @property
    def is_sparse(self) -> bool:
        return bool(self.parts(TextEncoder))

    def parts(self, kind: type[Kind]) -> dict[str, Kind]:
        return {part.name: part for part in self.others if isinstance(part, kind)}

    def positions(self, names: tuple[str, ...]) -> NDArray[np.intp]:
        """Where these columns are in the matrix."""
        wanted = set(names)
        return np.flatnonzero(np.array([name in wanted for name in self.names])[self.sources])

    def transform(self, table: Table) -> Any:
        columns = self.find_columns(table).columns
        X = self._filled(table, columns)
        for view, rows in self._absent_rows(columns).items():
            X = self._blanked(X, np.flatnonzero(rows), self.positions(self.views[view]))
        return X

    def transform_plain(self, row: Mapping[Any, Any], codes: Collection[float]) -> NDArray | None:
        """Encode one row without making a table of it, as `transform` would.

        Return None unless it has only stored numbers other than the `codes` for a gap, and
        categories as the training rows spelled them.
        """
        numbers, flags = [row.get(name) for name in self.numbers.names], self._flags
        if flags is None or not _STORED_NUMBERS.issuperset(map(type, numbers)):
            return None
        ones = [flags.get((part.name, _as_text(row.get(part.name)))) for part in self.others]
        values = np.array([numbers], float)
        if None in ones or not (abs(values) < 1e150).all():
            return None
        if codes and np.isclose(values.T, list(codes), atol=0).any():  # in any precision
            return None
        X = np.zeros((1, self.width))
        X[:, : len(numbers)], X[0, np.array(ones, int)] = self.numbers.scaled(values, SOURCE), 1
        return X

    @cached_property
    def _flags(self) -> dict[tuple[str, str | None], int] | None:
        """Each category's column of the matrix, unless some column is of another kind."""
        if len(parts := self.parts(CategoryEncoder)) < len(self.others):
            return None
        starts = np.cumsum([len(self.numbers.sources), *(part.width for part in self.others)])
        return {
            (name, category): int(start) + at
            for start, (name, part) in zip(starts, parts.items(), strict=False)
            for at, category in enumerate(part.categories)
        }

    def _absent_rows(self, columns: dict[str, Column]) -> dict[str, NDArray[np.bool_]]:
        kinds = self.numbers.names, self.parts(VectorEncoder)
        return absent_rows(columns, self.views, *kinds)

    def _blanked(self, X: Any, rows: NDArray, positions: NDArray) -> Any:
        if not self.is_sparse:
            X[np.ix_(rows, positions)] = np.nan
            return X
        # An empty text stores nothing, so one NaN does for all of its terms.
        terms = [self.positions((name,))[1:] for name in self.parts(TextEncoder)]
        cells = np.meshgrid(rows, np.setdiff1d(positions, np.concat(terms)))
        gaps = np.full(cells[0].size, np.nan), tuple(each.ravel() for each in cells)
        return _stacked([X + sparse.csr_array(gaps, X.shape)])

    def _filled(self, table: Table, columns: dict[str, Column]) -> Any:
        if self.is_sparse:
            return _stacked(list(map(sparse.csr_array, self._blocks(columns))))
        if (size := 8 * len(table) * self.width) > 2**28 and size > free_memory():
            raise InputError(
                f"{table.source} would take {format_size(size)} as numbers, more memory than is "
                f"free. Leave out columns with {option('drop')}, first those with many categories."
            )
        if not self.others:
            return self.numbers.transform(columns)
        X, start = np.zeros((len(table), self.width)), 0
        for block in self._blocks(columns):
            own = X[:, start : (start := start + block.shape[1])]
            if sparse.issparse(block):
                own[block.nonzero()] = block.data
            else:
                own[:] = block
        return X

    def count_gaps(self, table: Table) -> tuple[dict[str, int], dict[str, int]]:
        """Count the cells of each column that are imputed, and the rows that lack each view."""
        columns = self.find_columns(table).columns
        absent = self._absent_rows(columns)
        blank = by_column(absent, self.views)
        kinds = set(self.numbers.names), self.parts(VectorEncoder)
        gaps = {n: gaps_in(n, columns[n], *kinds) & ~blank.get(n, np.False_) for n in self.names}
        return (
            {name: int(rows.sum()) for name, rows in gaps.items()},
            {view: int(rows.sum()) for view, rows in absent.items()},
        )

    def _blocks(self, columns: dict[str, Column]) -> Iterator[Any]:
        if self.numbers.names:
            yield self.numbers.transform(columns)
        for part in self.others:
            yield part.transform(columns[part.name])

    def find_columns(self, table: Table) -> Table:
        """The model's columns, to be read as the training rows were."""
        columns = table.match(self.names)
        if len(columns) < min(2, len(self.names)) and table.has_as_rows(self.names):
            raise InputError(f"{table.source} has the model's columns as rows. {transpose_hint()}")
        if not columns:
            raise InputError(
                f"{table.source} has none of the model's columns ({listed(self.names, 3)}). "
                "Is it the right table, and does it have a header?"
            )
        columns |= blank_views(table, columns, self.views)
        if absent := [name for name in self.names if name not in columns]:
            prefix = commonprefix(absent)  # noqa: RUF071 (these are names, not paths)
            is_glob = len(absent) > 1 and not any(name.startswith(prefix) for name in columns)
            drop = option("drop", prefix + "*" if prefix and is_glob else None)
            raise InputError(
                f"{table.source} lacks {len(absent):,} of the model's "
                f"{counted(len(self.names), 'column')}: {listed(absent, 3)}. Add what is "
                f"missing, or fit again with {drop}."
            )
        spellings = dict.fromkeys(self.numbers.names, Spelling()) | dict(self.numbers.spellings)
        return replace(table, columns=columns).spelled(spellings)


def warn_of_empty(gaps: Mapping[str, int], rows: int) -> None:
    if empty := [name for name, count in gaps.items() if count == rows > 0]:
        warn(f"The model needs {listed(empty)}, but no row has a value there. Check the data.")


def _as_text(cell: Any) -> str | None:
    return str(cell) if isinstance(cell, str | int | np.integer) else None


def _stacked(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    X = sparse.hstack(blocks, format="csr")
    if X.nnz < 2**31:  # scikit-learn's SVC takes no wider indices
        X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return X
