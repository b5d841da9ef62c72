"""Decide what each would-be feature is: numbers, categories, dates, lists, text, or nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from robustkernel._base.arrays import spread
from robustkernel._io import dates, identifiers, typed
from robustkernel._io.cells import GAPS, fold, readings
from robustkernel._io.column import Column
from robustkernel._io.encoding.text import RUN_ON
from robustkernel._io.identifiers import ENOUGH_ROWS
from robustkernel._io.lists import is_cut_short, list_length
from robustkernel._io.messages import InputError, listed, log, option, quoted, warn
from robustkernel._io.table import Table

# A join puts `view:` before a name that several files have.
_UNNAMED = re.compile(r"(?:.+:)?Unnamed: (\d+)(\.\d+)?")
_STORED_INDEX = re.compile(r"(?:.+:)?__(index_level_\d+|null_dask_index)__")
_INDEX_NAMES = {"index", "level_0", "rownames", "row.names", "x", "...1"}
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,5}")
_CODE = re.compile(r"[^\W\d_].*\d.*")
_SAMPLE = 200
# Texts of fewer characters share too few whole words, so they are compared by parts of words.
_SHORT_TEXT = 500


@dataclass(frozen=True)
class Features:
    """Names of the columns to learn from, some with how to read them."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    dates: Mapping[str, bool | None] = field(default_factory=dict)  # whether the day is first
    vectors: Mapping[str, int] = field(default_factory=dict)  # their length
    texts: Mapping[str, bool] = field(default_factory=dict)  # whether to cut words into parts

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.numeric, *self.categorical, *self.dates, *self.vectors, *self.texts)


def survey(
    table: Table, names: Sequence[str], categorical: Collection[str], text: Collection[str] = ()
) -> Features:
    """Sort `names` by kind, and say what was left out. The last two overrule the cells."""
    given = dict.fromkeys(categorical, "categorical") | dict.fromkeys(text, "text")
    kinds: dict[str, dict[str, Column]] = {kind: {} for kind in (*_USED, *_LEFT_OUT, *_SILENT)}
    first = next(iter(table.columns), None)
    for name in names:
        column = table.columns[name]
        kinds[given.get(name) or _kind(column, name == first)][name] = column
    if kinds["index"]:
        log.info("Left out the index column.")
    options = {name: option(name) for name in ("id", "drop", "categorical", "text")}
    for kind, reason in _LEFT_OUT.items():
        if kinds[kind]:
            warn(f"Left out {listed(kinds[kind])}: {reason.format(**options)}")
    features = Features(
        tuple(kinds["numeric"]),
        tuple(kinds["categorical"]),
        {name: _day_first(column) for name, column in kinds["date"].items()},
        {name: list_length(column) or 0 for name, column in kinds["vector"].items()},
        {name: _needs_pieces(column) for name, column in kinds["text"].items()},
    )
    if not features.names:
        raise InputError(f"{table.source} has no columns left to learn from.")
    return features


_USED = ("numeric", "categorical", "date", "vector", "text")
_SILENT = ("index", "margin")
_LEFT_OUT = {
    "empty": "no values.",
    "unnamed": "no name in the header.",
    "unclear date": "the day, the month and the year cannot be told apart. Write dates as in "
    "2024-01-31.",
    "cut list": "the lists were cut short with '...' when they were saved. Save them as Parquet.",
    "id": "the values look like an id, a path or a name. Confirm that with {id} or {drop}, or "
    "use them with {categorical} or {text}.",
}


def _kind(column: Column, is_first: bool) -> str:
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
    if _holds_words(column) or _holds_codes(column):
        return _text_kind(column)
    return _number_kind(column, is_first)


def _number_kind(column: Column, is_first: bool) -> str:
    name = column.name
    way_out = f", {option('categorical', name)} if it holds categories, or {option('drop', name)}"
    values = column.numbers(way_out)
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if is_first and name.lower() in _INDEX_NAMES and _counts_rows(values):
        return "index"
    if identifiers.is_numeric_id(name, values):
        return "id"
    if identifiers.may_be_numeric_id(name, values, is_first):
        warn(
            f"Column {quoted(name)} looks like an id, but is used as a feature. If it is one, pass "
            f"{option('id', name)} or {option('drop', name)}."
        )
    return "numeric"


def _holds_codes(column: Column) -> bool:
    """Whether whole numbers stand among many codes such as `PC 17599`, as tickets or postcodes."""
    values, words, _ = column.parsed
    if words.mean() < 0.05 or (values[np.isfinite(values)] % 1).any():
        return False
    texts = column.texts
    distinct = (texts.values[code] for code in np.unique(texts.codes[words]))
    return sum(bool(_CODE.fullmatch(text)) for text in distinct) >= 10


def _holds_words(column: Column) -> bool:
    values, words, _ = column.parsed
    if words.sum() > np.count_nonzero(~np.isnan(values)):
        return True
    # A word among numbers is a slip, but True, False and Maybe are three categories.
    return bool(words.any()) and not any(map(readings, column.texts.values))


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
    sample = [values[at] for at in spread(np.arange(len(values)), _SAMPLE)]
    if sum(map(dates.is_date, sample)) > 0.9 * len(sample):
        is_clear = _day_first(column) is not None or not any(map(dates.is_ambiguous, values))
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
    if len(values) > ENOUGH_ROWS and all(map(_WITH_UNIT.fullmatch, sample)):
        warn(
            f"{column.place(texts.first(values[0]))}: values such as {quoted(values[0])} are "
            "text. If they are measurements, remove the unit."
        )
    if identifiers.is_text_id(column.name, sample, len(values), cells):
        return "text" if identifiers.is_headed_as_text(column.name, sample) else "id"
    _warn_of_spellings(column, values)
    return "categorical"


def _day_first(column: Column) -> bool | None:
    return None if dates.is_stored(column) else dates.puts_day_first(column.texts.values)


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
