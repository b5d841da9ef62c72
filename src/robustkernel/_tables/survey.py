"""Decide what each would-be feature is: numbers, categories, dates, lists, text, or nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robustkernel._base.arrays import spread
from robustkernel._tables import dates, identifiers, typed
from robustkernel._tables.cells import GAPS, fold, may_be_choices, readings
from robustkernel._tables.column import Column
from robustkernel._tables.dates import Calendar
from robustkernel._tables.encoding.text import RUN_ON
from robustkernel._tables.identifiers import ENOUGH_ROWS
from robustkernel._tables.lists import is_cut_short, list_length
from robustkernel._tables.measurements import Spelling
from robustkernel._tables.messages import listed, log, option, quoted, warn
from robustkernel._tables.table import Table

# A join puts `view:` before a name that several files have.
_UNNAMED = re.compile(r"(?:.+:)?Unnamed: (\d+)(\.\d+)?")
_STORED_INDEX = re.compile(r"(?:.+:)?__(index_level_\d+|null_dask_index)__")
_INDEX_NAMES = {"index", "level_0", "rownames", "row.names", "x", "...1"}
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s.,].{0,12}")
_CODE = re.compile(r"[^\W\d_].*\d.*")
_SAMPLE = 200
# Texts of fewer characters share too few whole words, so they are compared by parts of words.
_SHORT_TEXT = 500


@dataclass(frozen=True)
class Features:
    """Names of the columns to learn from, some with how to read them."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    dates: Mapping[str, Calendar] = field(default_factory=dict)
    vectors: Mapping[str, int] = field(default_factory=dict)  # their length
    texts: Mapping[str, bool] = field(default_factory=dict)  # whether to cut words into parts
    spellings: Mapping[str, Spelling] = field(default_factory=dict)  # of numbers that are not plain
    ids: tuple[str, ...] = field(default=(), compare=False)  # which are left out

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.numeric, *self.categorical, *self.dates, *self.vectors, *self.texts)


def survey(
    table: Table,
    names: Sequence[str],
    categorical: Collection[str],
    text: Collection[str] = (),
    numeric: Collection[str] = (),
) -> Features:
    """Sort `names` by kind, and say what was left out. The last three overrule the cells."""
    given = dict.fromkeys(categorical, "categorical") | dict.fromkeys(text, "text")
    given |= dict.fromkeys(numeric, "numeric")
    kinds: dict[str, dict[str, Column]] = {kind: {} for kind in (*_USED, *_LEFT_OUT, *_SILENT)}
    for name in names:
        column = table.columns[name]
        kinds[given.get(name) or _kind(column, table)][name] = column
    measured = _sample(list(kinds["numeric"].values()))
    for name in [name for name in kinds["categorical"] if name not in given]:
        if identifiers.marks_related_rows(table.columns[name], measured):
            kinds["id"][name] = kinds["categorical"].pop(name)
        else:
            _remark_on_categories(table.columns[name])
    if kinds["index"]:
        log.info("Left out the index column.")
    options = {name: option(name) for name in ("id", "drop", "categorical", "numeric", "text")}
    for kind, reason in _LEFT_OUT.items():
        if kinds[kind]:
            warn(f"Left out {listed(kinds[kind])}: {reason.format(**options)}")
    return Features(
        tuple(kinds["numeric"]),
        tuple(kinds["categorical"]),
        {name: dates.calendar_of(column) for name, column in kinds["date"].items()},
        {name: list_length(column) or 0 for name, column in kinds["vector"].items()},
        {name: _needs_pieces(column) for name, column in kinds["text"].items()},
        {n: own for n, c in kinds["numeric"].items() if (own := c.parsed.spelling) != Spelling()},
        tuple(kinds["id"]),
    )


_USED = ("numeric", "categorical", "date", "vector", "text")
_SILENT = ("index", "margin")
_LEFT_OUT = {
    "empty": "no values.",
    "unnamed": "no name in the header.",
    "unclear date": "the day, the month and the year cannot be told apart. Write dates as in "
    "2024-01-31.",
    "cut list": "the lists were cut short with '...' when they were saved. Save them as Parquet.",
    "id": "the values look like an id, a path or a name. Confirm that with {id} or {drop}, or "
    "use them with {categorical}, {numeric} or {text}.",
}


def _kind(column: Column, table: Table) -> str:
    if _STORED_INDEX.fullmatch(column.name):
        return "index"
    if unnamed := _UNNAMED.fullmatch(column.name):
        if GAPS.issuperset(column.texts.values):
            return "margin"
        return "index" if unnamed[1] == "0" else "unnamed"
    if typed.is_number_list(column.cells.type):
        return "vector" if list_length(column) else "empty"
    if dates.is_stored(column):
        return "date" if column.cells.null_count < len(column.cells) else "empty"
    if column.declared_date or column.declared_categorical:
        return _text_kind(column)
    if _holds_choices(column, table):
        return "categorical"
    if not _holds_numbers(column):
        return _text_kind(column)
    return _number_kind(column, column is next(iter(table.columns.values())))


def _number_kind(column: Column, is_first: bool) -> str:
    name = column.name
    way_out = f", {option('categorical', name)} if it holds categories, or {option('drop', name)}"
    values = column.numbers(way_out)
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if column.parsed.spelling.unit and not identifiers.is_headed_as_id(name):
        return "numeric"
    if is_first and name.lower() in _INDEX_NAMES and _counts_rows(values):
        return "index"
    if identifiers.is_numeric_id(name, values):
        return "id"
    if identifiers.may_be_numeric_id(name, values, is_first):
        warn(
            f"Column {quoted(name)} looks like an id, but is used as a feature. If it is one, pass "
            f"{option('id', name)} or {option('drop', name)}, and if not, "
            f"{option('numeric', name)}."
        )
    return "numeric"


def _holds_numbers(column: Column) -> bool:
    values, words, _, spelling = column.parsed
    if not (words.any() or spelling.unit):
        return True
    texts, is_read = column.texts, ~np.isnan(values)
    distinct = np.unique(values[is_read])
    plain = np.array([bool(readings(text)) for text in texts.values])[texts.codes].sum()
    # A word among numbers is a slip. Among a few durations, limits or doses, it is a category.
    sure = is_read.sum() if len(distinct) > ENOUGH_ROWS else plain
    if words.any() and 2 * sure < words.sum() + is_read.sum():
        return False
    if spelling.unit and 2 * plain < is_read.sum():
        sample = _sample([text for text in texts.values if text not in GAPS])
        return not (_are_dates(sample) or identifiers.are_codes(spelling, sample, distinct))
    if words.mean() < 0.05 or (distinct[np.isfinite(distinct)] % 1).any():
        return True
    # Whole numbers stand among many codes such as `PC 17599` in tickets and postcodes.
    others = (texts.values[code] for code in np.unique(texts.codes[words]))
    return sum(bool(_CODE.fullmatch(text)) for text in others) < 10


def _holds_choices(column: Column, table: Table) -> bool:
    """Whether cells such as `2,5` list answers, as they must where decimals have a point."""
    if not typed.may_be_text(column.cells.type) or not column.contains(","):
        return False
    if column.decimal == "," and not column.parsed.words.any():
        return False
    lists = [text for text in column.texts.values if "," in text]
    if not (lists and all(map(may_be_choices, lists))):
        return False
    if column.decimal == "." or any(text.count(",") > 1 for text in lists):
        return True
    return column.decimal is None and any(map(_has_points, table.columns.values()))


def _has_points(column: Column) -> bool:
    if not (column.stores_numbers or typed.may_be_text(column.cells.type)):
        return False
    return column.parsed.spelling.mark != "," and bool((np.modf(column.parsed.values)[0] > 0).any())


def _sample(values: Sequence[Any]) -> list[Any]:
    return [values[at] for at in spread(np.arange(len(values)), _SAMPLE)]


def _are_dates(sample: Sequence[str]) -> bool:
    return sum(map(dates.is_date, sample)) > 0.9 * len(sample)


def _counts_rows(values: np.ndarray) -> bool:
    # Steps above 1 are left by rows that were filtered out or have no label.
    steps = np.diff(values)
    return bool(len(steps) and (steps >= 1).all() and not (steps % 1).any() and steps.mean() < 1.5)


def _text_kind(column: Column) -> str:
    texts = column.texts
    values = [text for text in texts.values if text not in GAPS]
    cells = int(np.sum(~texts.among(GAPS)))
    if not values:
        return "empty"
    sample = _sample(values)
    if _are_dates(sample):
        is_clear = dates.puts_day_first(values) is not None or not any(
            map(dates.is_ambiguous, values)
        )
        return "date" if is_clear else "unclear date"
    if column.declared_date:
        return "unclear date"
    # A few pairs in round brackets, such as (18, 25), are ranges.
    if list_length(column) and (values[0][0] == "[" or len(values) > ENOUGH_ROWS):
        return "vector"
    if all(map(is_cut_short, sample)):
        return "cut list"
    # The few answers of a questionnaire are categories, however long they are.
    is_free = len(values) > max(ENOUGH_ROWS / 2, min(cells / 2, 100))
    if is_free and identifiers.is_prose(column.name, sample):
        return "text"
    if identifiers.is_text_id(column.name, sample, len(values), cells):
        return "text" if identifiers.is_headed_as_text(column.name, sample) else "id"
    return "categorical"


def _remark_on_categories(column: Column) -> None:
    name, values = column.name, [text for text in column.texts.values if text not in GAPS]
    _warn_of_spellings(column, values)
    if len(values) <= ENOUGH_ROWS or column.declared_categorical:
        return
    numbers = column.parsed.values
    is_serial = identifiers.count_up(np.unique(numbers[~np.isnan(numbers)]))
    if (column.parsed.spelling.unit and not is_serial) or all(map(_WITH_UNIT.fullmatch, values)):
        warn(
            f"Column {quoted(name)} has {len(values):,} values such as {quoted(values[0])}, which "
            f"count as categories. Confirm that with {option('categorical', name)}, or pass "
            f"{option('numeric', name)} if they are measurements in one unit."
        )


def _needs_pieces(column: Column) -> bool:
    texts = [text for text in column.texts.values if text not in GAPS]
    is_run_on = 2 * sum(bool(RUN_ON.search(text)) for text in texts) > len(texts)
    return is_run_on or sum(map(len, texts)) <= _SHORT_TEXT * len(texts)


def _warn_of_spellings(column: Column, values: list[str]) -> None:
    seen: dict[str, str] = {}
    for text in values:
        other = seen.setdefault(fold(text), text)
        if other != text:
            warn(
                f"{column.place(column.texts.first(text))}: {quoted(text)} and {quoted(other)} "
                "differ only in case, spaces or spelling, and count as two categories."
            )
            return
