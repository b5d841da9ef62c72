"""Decide what each would-be feature is: numbers, categories, or nothing to learn from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from robustkernel._io.cells import GAPS, fold, is_date, readings
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, listed, log, quoted, warn
from robustkernel._io.table import Table

# A join puts `view:` before a name that several files have.
_UNNAMED = re.compile(r"(?:.+:)?Unnamed: (\d+)(\.\d+)?")
_STORED_INDEX = re.compile(r"(?:.+:)?__(index_level_\d+|null_dask_index)__")
_INDEX_NAMES = {"index", "level_0", "rownames", "row.names", "x", "...1"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr)($|[\W_]))|[a-z]I[dD]$")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\d\s]{1,5}")
# With fewer rows than this, any column may have no repeats.
_ENOUGH_ROWS = 20


@dataclass(frozen=True)
class Features:
    """Names of the columns to learn from."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


def survey(table: Table, names: Sequence[str], categorical: Collection[str]) -> Features:
    """Sort `names` by kind, and say what was left out. `categorical` overrules the cells."""
    kinds: dict[str, list[str]] = {}
    first = next(iter(table.columns), None)
    for name in names:
        kind = "categorical" if name in categorical else _kind(table.columns[name], name == first)
        kinds.setdefault(kind, []).append(name)
    if "index" in kinds:
        log.info("Left out the index column.")
    for kind, reason in _LEFT_OUT.items():
        if kind in kinds:
            warn(f"Left out {listed(kinds[kind])}: {reason}")
    features = Features(tuple(kinds.get("numeric", ())), tuple(kinds.get("categorical", ())))
    if not (features.numeric or features.categorical):
        raise InputError(f"{table.source} has no columns left to learn from.")
    return features


_LEFT_OUT = {
    "empty": "no values.",
    "unnamed": "no name in the header.",
    "date": "dates. To use one, turn it into a number, such as an age.",
    "id": "nearly every value differs, like an id or free text. Use --id or --drop.",
}


def _kind(column: Column, is_first: bool) -> str:
    if _STORED_INDEX.fullmatch(column.name):
        return "index"
    if unnamed := _UNNAMED.fullmatch(column.name):
        if GAPS.issuperset(column.texts.values):
            return "margin"
        return "index" if unnamed[1] == "0" else "unnamed"
    if column.stores_dates:
        return "date"
    if column.declared_categorical or _holds_words(column):
        return _text_kind(column)
    name = quoted(column.name)
    values = column.numbers(f", --categorical {name} if the column holds categories, or --drop it")
    values = values[~np.isnan(values)]
    if not len(values):
        return "empty"
    if is_first and column.name.lower() in _INDEX_NAMES and _counts_rows(values):
        return "index"
    if _is_numeric_id(column.name, values, is_first):
        warn(
            f"Column {name} looks like an id, but is used as a feature. If it is one, pass "
            f"--id {name} or --drop {name}."
        )
    return "numeric"


def _holds_words(column: Column) -> bool:
    values, words = column.parsed
    if words.sum() > np.count_nonzero(~np.isnan(values)):
        return True
    # A word among numbers is a slip, but True, False and Maybe are three categories.
    return bool(words.any()) and not any(map(readings, column.texts.values))


def _counts_rows(values: np.ndarray) -> bool:
    # Steps above 1 are left by rows that were filtered out or have no label.
    steps = np.diff(values)
    return bool(len(steps) and (steps >= 1).all() and not (steps % 1).any() and steps.mean() < 1.5)


def _is_numeric_id(name: str, values: np.ndarray, is_first: bool) -> bool:
    if len(values) < _ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if _ID_NAME.search(name):
        return distinct > 0.2
    in_a_run = distinct == 1 and (np.ptp(values) < 1.1 * len(values) or (np.diff(values) > 0).all())
    return bool(in_a_run or (is_first and distinct > 0.9 and values.min() >= 0))


def _text_kind(column: Column) -> str:
    texts = column.texts
    values = [text for text in texts.values if text not in GAPS]
    rows = sum(n for text, n in zip(texts.values, texts.counts(), strict=True) if text not in GAPS)
    if not values:
        return "empty"
    sample = values[:100]
    if sum(map(is_date, sample)) > 0.9 * len(sample):
        return "date"
    if len(values) > _ENOUGH_ROWS and all(map(_WITH_UNIT.fullmatch, sample)):
        warn(
            f"{column.place(texts.first(values[0]))}: values such as {quoted(values[0])} are "
            "text. If they are measurements, remove the unit."
        )
    if len(values) > 0.9 * rows and len(column.rows) >= _ENOUGH_ROWS:
        return "id"
    _warn_of_spellings(column, values)
    return "categorical"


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
