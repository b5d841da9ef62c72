"""Turn a table's features into the matrix that an estimator takes."""

from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._base.fences import Fences
from robustkernel._base.memory import format_size, free_memory
from robustkernel._estimators.outliers import far_rows
from robustkernel._io.cells import GAPS, fold, number
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, listed, log, quoted, warn
from robustkernel._io.scaling import Numbers
from robustkernel._io.survey import Features
from robustkernel._io.table import TRANSPOSE_HINT, Table

MAX_CATEGORIES = 1_000


@dataclass(frozen=True, eq=False)
class Summary:
    """What the encoder learns from some rows. Summaries of parts add up to that of the whole."""

    features: Features
    weight: float
    numbers: Numbers
    gaps: NDArray  # empty cells per column, numeric ones first
    categories: tuple[frozenset[str], ...]

    @classmethod
    def of(cls, table: Table, features: Features, weights: NDArray, fences: Fences) -> Self:
        numeric = [table.columns[name] for name in features.numeric]
        found = [_categories(table.columns[name], weights) for name in features.categorical]
        gaps = [np.isnan(each.numbers()).sum() for each in numeric] + [count for _, count in found]
        numbers, categories = Numbers.of(numeric, weights, fences), tuple(v for v, _ in found)
        return cls(features, weights.sum(), numbers, np.array(gaps, int), categories)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.features,
            self.weight + other.weight,
            self.numbers + other.numbers,
            self.gaps + other.gaps,
            tuple(a | b for a, b in zip(self.categories, other.categories, strict=True)),
        )

    def report(self) -> None:
        numeric, categorical = self.features.numeric, self.features.categorical
        if numeric:
            log.info(f"Standardised {counted(len(numeric), 'numeric column')}.")
        if categorical:
            log.info(
                f"Encoded {counted(len(categorical), 'text column')} as one indicator per "
                f"category: {listed(categorical)}."
            )
        _report_gaps(numeric, self.gaps[: len(numeric)], "the column's mean")
        _report_gaps(categorical, self.gaps[len(numeric) :], "a category of their own")


def _categories(column: Column, weights: NDArray) -> tuple[frozenset[str], int]:
    values, codes = column.texts
    is_gap = np.array([text in GAPS for text in values], dtype=bool)
    present = np.bincount(codes, weights, len(values)) > 0
    found = frozenset(values[code] for code in np.flatnonzero(present & ~is_gap))
    return found, int(is_gap[codes].sum())


def _report_gaps(names: tuple[str, ...], gaps: NDArray, filling: str) -> None:
    if gaps.any():
        where = listed(name for name, count in zip(names, gaps, strict=True) if count)
        log.info(f"Imputed {counted(gaps.sum(), 'missing value')} with {filling}, in {where}.")


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """Numeric columns become `(value - offset) * factor`, with the mean for a gap. Then come
    the text columns, each as one 0/1 column per category; a gap or a new category is all zeros.

    Numbers are first clipped to their `limits`, and checked against the training rows' `extent`.
    Both are (low and high, numeric columns), or None.
    """

    numeric: tuple[str, ...]
    means: NDArray
    offsets: NDArray
    factors: NDArray
    categorical: tuple[str, ...]
    categories: tuple[tuple[str, ...], ...]
    limits: NDArray | None = None
    extent: NDArray | None = None

    @classmethod
    def from_summary(cls, summary: Summary, *, centre: bool = True) -> Self:
        features = summary.features
        for name, values in zip(features.categorical, summary.categories, strict=True):
            if len(values) > MAX_CATEGORIES:
                raise InputError(
                    f"Column {quoted(name)} has {len(values):,} categories, more than the limit "
                    f"of {MAX_CATEGORIES:,}. Merge the rare ones, or pass --drop {quoted(name)}."
                )
        means, squares, limits = summary.numbers.scales()
        spread = np.sqrt(squares / summary.weight)
        # A column that was constant, up to rounding, says nothing about new rows either.
        varies = spread > 1e-13 * np.abs(means)
        kinds = zip(summary.categories, summary.gaps[len(spread) :], strict=True)
        if not (varies.any() or any(len(values) + bool(gaps) > 1 for values, gaps in kinds)):
            raise InputError("Every feature is constant, so nothing tells the classes apart.")
        factors = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        offsets = means if centre else np.zeros_like(means)
        categories = tuple(tuple(sorted(values)) for values in summary.categories)
        whole = summary.numbers.whole
        extent = np.where(varies, [whole.low, whole.high], [[-np.inf], [np.inf]])
        numbers = (features.numeric, means, offsets, factors)
        return cls(*numbers, features.categorical, categories, limits, extent)

    @property
    def names(self) -> tuple[str, ...]:
        return self.numeric + self.categorical

    @property
    def width(self) -> int:
        return len(self.numeric) + sum(map(len, self.categories))

    def positions(self) -> dict[str, range]:
        """Where each column is in the matrix."""
        widths = [1] * len(self.numeric) + [len(values) for values in self.categories]
        ends = np.cumsum(widths).tolist()
        return {name: range(e - w, e) for name, w, e in zip(self.names, widths, ends, strict=True)}

    def transform(self, table: Table) -> Any:
        columns = self._find_columns(table)
        if (size := 8 * len(table) * self.width) > 2**28 and size > free_memory():
            raise InputError(
                f"{table.source} would take {format_size(size)} as numbers, more memory than is "
                "free. Leave out columns with --drop, first those with many categories."
            )
        X = np.zeros((len(table), self.width))
        block = X[:, : len(self.numeric)]
        for position, name in enumerate(self.numeric):
            block[:, position] = columns[name].numbers()
        np.copyto(block, self.means, where=np.isnan(block))
        if self.extent is not None and (far := far_rows(block, self.extent, self.numeric)):
            warn(f"{table.source}: {far}", topic="far rows")
        if self.limits is not None:
            block.clip(*self.limits, out=block)
        block -= self.offsets
        block *= self.factors
        start = len(self.numeric)
        for name, known in zip(self.categorical, self.categories, strict=True):
            codes = _category_codes(columns[name], known)
            X[codes >= 0, start + codes[codes >= 0]] = 1
            start += len(known)
        return X

    def count_gaps(self, table: Table) -> dict[str, int]:
        columns = table.match(self.names)
        gaps = {name: int(np.isnan(columns[name].parsed.values).sum()) for name in self.numeric}
        ones = np.ones(len(table))
        return gaps | {name: _categories(columns[name], ones)[1] for name in self.categorical}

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
            drop = f" {quoted(prefix + '*')}" if prefix and is_glob else ""
            raise InputError(
                f"{table.source} lacks {len(absent):,} of the model's "
                f"{counted(len(self.names), 'column')}: {listed(absent, 3)}. Add what is "
                f"missing, or fit again with --drop{drop}."
            )
        return columns


def _category_codes(column: Column, known: tuple[str, ...]) -> NDArray:
    exact = {text: code for code, text in enumerate(known)}
    # A stored number has lost its spelling, so 7 is the category 007.
    key = _by_value if column.stores_numbers else fold
    alike: dict[float | str, int] = {}
    for text, code in exact.items():
        alike[key(text)] = -1 if key(text) in alike else code
    texts = column.texts
    codes = [
        -1 if text in GAPS else exact.get(text, alike.get(key(text), -1)) for text in texts.values
    ]
    pairs = zip(texts.values, codes, strict=True)
    if unseen := [text for text, code in pairs if code < 0 and text not in GAPS]:
        warn(
            f"{column.place(texts.first(unseen[0]))}: unseen categories, which the training rows "
            f"did not have, count as missing: {listed(unseen)}.",
            topic=f"unseen {column.name}",
        )
    return np.array(codes, dtype=np.intp)[texts.codes]


def _by_value(text: str) -> float | str:
    return fold(text) if (value := number(text)) is None else value
