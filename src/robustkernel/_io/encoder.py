"""Turn a table's features into the matrix that an estimator takes."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.memory import format_size, free_memory
from robustkernel._io.column import Column
from robustkernel._io.encoding.categories import CategoryEncoder, CategorySummary, count_gaps
from robustkernel._io.encoding.dates import DateEncoder, DateSummary
from robustkernel._io.encoding.mode import Scaling
from robustkernel._io.encoding.numbers import NumberEncoder, NumberSummary
from robustkernel._io.encoding.scaling import Shapes
from robustkernel._io.encoding.text import TextEncoder, TextSummary
from robustkernel._io.encoding.vectors import VectorEncoder, VectorSummary
from robustkernel._io.messages import InputError, counted, listed, option
from robustkernel._io.survey import Features
from robustkernel._io.table import TRANSPOSE_HINT, Table

Part = CategoryEncoder | DateEncoder | VectorEncoder | TextEncoder
Kind = TypeVar("Kind", bound=Part)


@dataclass(frozen=True, eq=False)
class Summary:
    """What the encoder learns from some rows. Summaries of parts add up to that of the whole."""

    numbers: NumberSummary
    others: tuple[CategorySummary | DateSummary | VectorSummary | TextSummary, ...]

    @classmethod
    def of(cls, table: Table, features: Features, weights: NDArray, shapes: Shapes) -> Self:
        columns = table.columns
        others: tuple[Any, ...] = (
            *(CategorySummary.of(columns[name], weights) for name in features.categorical),
            *(DateSummary.of(columns[n], weights, how) for n, how in features.dates.items()),
            *(VectorSummary.of(columns[n], weights, how) for n, how in features.vectors.items()),
            *(TextSummary.of(columns[n], weights, how) for n, how in features.texts.items()),
        )
        numeric = [columns[name] for name in features.numeric]
        return cls(NumberSummary.of(numeric, weights, shapes), others)

    def __add__(self, other: "Summary") -> "Summary":
        others = tuple(map(operator.add, self.others, other.others))
        return Summary(self.numbers + other.numbers, others)

    def encoder(self, scaling: Scaling = Scaling.STANDARD) -> "ColumnEncoder":
        numbers = self.numbers.encoder(scaling)
        if not (numbers.varies or any(each.varies for each in self.others)):
            raise InputError("Every feature is constant, so nothing tells the classes apart.")
        return ColumnEncoder(numbers, tuple(each.encoder(scaling) for each in self.others))

    def notes(self, scaling: Scaling = Scaling.STANDARD) -> Iterator[str]:
        """Say what the encoder does."""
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
    """The matrix has the `numbers`, and then each of the `others`. With text it is sparse."""

    numbers: NumberEncoder
    others: tuple[Part, ...] = ()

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

    @property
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
        columns = self._find_columns(table)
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

    def count_gaps(self, table: Table) -> dict[str, int]:
        """Count the empty cells of the columns that hold numbers, categories or text."""
        columns = table.match(self.names)
        words = [*self.parts(CategoryEncoder), *self.parts(TextEncoder)]
        return self.numbers.count_gaps(columns) | {n: count_gaps(columns[n]) for n in words}

    def _blocks(self, columns: dict[str, Column]) -> Iterator[Any]:
        if self.numbers.names:
            yield self.numbers.transform(columns)
        for part in self.others:
            yield part.transform(columns[part.name])

    def _find_columns(self, table: Table) -> dict[str, Column]:
        columns = table.match(self.names)
        if len(columns) < min(2, len(self.names)) and table.has_as_rows(self.names):
            raise InputError(f"{table.source} has the model's columns as rows. {TRANSPOSE_HINT}")
        if not columns:
            raise InputError(
                f"{table.source} has none of the model's columns ({listed(self.names, 3)}). "
                "Is it the right table, and does it have a header?"
            )
        if absent := [name for name in self.names if name not in columns]:
            prefix = commonprefix(absent)  # noqa: RUF071 (these are names, not paths)
            is_glob = len(absent) > 1 and not any(name.startswith(prefix) for name in columns)
            drop = option("drop", prefix + "*" if prefix and is_glob else None)
            raise InputError(
                f"{table.source} lacks {len(absent):,} of the model's "
                f"{counted(len(self.names), 'column')}: {listed(absent, 3)}. Add what is "
                f"missing, or fit again with {drop}."
            )
        return columns


def _stacked(blocks: list[sparse.csr_array]) -> sparse.csr_array:
    X = sparse.hstack(blocks, format="csr")
    if X.nnz < 2**31:  # scikit-learn's SVC takes no wider indices
        X.indices, X.indptr = sparse.safely_cast_index_arrays(X, np.int32)
    return X
