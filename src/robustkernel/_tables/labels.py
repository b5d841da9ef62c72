"""The target column: which rows have a label, and which classes there are."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._tables.cells import BLANKS, GAP_WORDS, fold, is_missing, readings, tidy
from robustkernel._tables.column import Column
from robustkernel._tables.messages import (
    InputError,
    counted,
    in_python,
    listed,
    option,
    quoted,
    warn,
)

MAX_CLASSES = 1_000

# SAS and Stata write a full stop.
_GAP_WORDS = GAP_WORDS | {"."}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Tally:
    """How often each label occurs, as typed, and the row in which it first does."""

    source: str
    column: str
    counts: dict[str, int]
    first_rows: dict[str, int]

    @classmethod
    def of(cls, column: Column) -> Self:
        typed = column.as_typed()
        _, firsts = np.unique(typed.codes, return_index=True)
        counts = dict(zip(typed.values, typed.counts().tolist(), strict=True))
        first_rows = dict(zip(typed.values, column.rows[firsts].tolist(), strict=True))
        return cls(column.source, column.name, counts, first_rows)

    def __add__(self, later: "Tally") -> "Tally":
        counts = self.counts | {k: n + self.counts.get(k, 0) for k, n in later.counts.items()}
        return Tally(self.source, self.column, counts, later.first_rows | self.first_rows)

    @property
    def where(self) -> str:
        return f"{self.source}, column {quoted(self.column)}"


def find_classes(tally: Tally, missing: Collection[str], *, exact: bool) -> dict[str, str | int]:
    """Map each label as typed to its class, leaving out those that mean "no label".

    With `exact`, spellings that look alike are different classes, and `NA` is one too.
    """
    typed = [text for text in tally.counts if not _is_gap(tidy(text), missing)]
    if not exact:
        gaps = _words_for_gaps(tally, typed)
        typed = [text for text in typed if tidy(text) not in gaps]
    _check_number_of_classes(tally, typed, exact)
    if not exact:
        _check_spellings(tally, typed)
    _warn_of_skipped(tally, typed)
    if single := [text for text, size in _sizes(tally, typed).items() if size == 1]:
        rows = [str(tally.first_rows[text]) for text in typed if tidy(text) in single[:5]]
        warn(
            f"{tally.where}: only one row is labelled {listed(single)} (row {', '.join(rows)}). "
            "Is that a class?"
        )
    if all(_INTEGER.fullmatch(tidy(text)) for text in typed):
        # These print as they were typed, and sort as numbers.
        return {text: int(tidy(text)) for text in typed}
    return {text: tidy(text) for text in typed}


def match_classes(
    tally: Tally,
    missing: Collection[str],
    known: Iterable[str | int],
    fate: str = "those rows count as errors",
) -> dict[str, str | int]:
    """Map labels as typed to a fitted model's classes. A new label stays, and is always missed."""
    exact = {str(label): label for label in known}
    alike = {fold(text): label for text, label in exact.items()}
    classes, new = {}, []
    for typed in tally.counts:
        text = tidy(typed)
        if text in exact or (fold(text) in alike and len(alike) == len(exact)):
            classes[typed] = exact[text] if text in exact else alike[fold(text)]
        elif text not in _GAP_WORDS and not _is_gap(text, missing):
            classes[typed] = int(text) if _INTEGER.fullmatch(text) else text
            new.append(text)
    if len(new) == len(classes):
        raise InputError(
            f"{tally.where} has none of the model's classes ({listed(exact)}). Is it the target?"
        )
    if new:
        warn(f"{tally.where}: the model has no class {listed(new)}; {fate}.")
    _warn_of_skipped(tally, classes)
    return classes


def labelled_rows(
    column: Column, classes: dict[str, str | int], dtype: type | None = None
) -> tuple[NDArray, NDArray]:
    """The positions of the rows that have a label, and their classes."""
    typed = column.as_typed()
    values = np.array(list(classes.values()), dtype)
    index = {text: position for position, text in enumerate(classes)}
    codes = np.array([index.get(text, -1) for text in typed.values], dtype=np.intp)[typed.codes]
    positions = np.flatnonzero(codes >= 0)
    return positions, values[codes[positions]]


def rows_with_amounts(column: Column, *, quiet: bool = False) -> tuple[NDArray, NDArray]:
    """The positions of the rows that have an amount, and those amounts."""
    values = column.numbers()
    if quiet:
        return (positions := np.flatnonzero(~np.isnan(values))), values[positions]
    where, gaps = f"{column.source}, column {quoted(column.name)}", np.isnan(values)
    if len(distinct := np.unique(values[~gaps])) < 2:
        found = f"the constant {distinct[0]:g} in every row" if len(distinct) else "no amounts"
        raise InputError(f"{where} has {found}, so there is nothing to predict. Is it the target?")
    if gaps.any():
        rows, first = counted(gaps.sum(), "row"), column.rows[gaps.argmax()]
        warn(f"{where}: skipped {rows} without a target (the first is row {first}).")
    return np.flatnonzero(~gaps), values[~gaps]


def _is_gap(text: str, missing: Collection[str]) -> bool:
    return text in BLANKS or is_missing(text, frozenset(missing))


def _sizes(tally: Tally, typed: list[str]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for text in typed:
        sizes[tidy(text)] += tally.counts[text]
    return sizes


def _words_for_gaps(tally: Tally, typed: list[str]) -> set[str]:
    """`NA` is a class (North America, say) where it is about as common as the others."""
    sizes = _sizes(tally, typed)
    words = sizes.keys() & _GAP_WORDS
    others = [size for text, size in sizes.items() if text not in words]
    least = 2 / 3 * np.mean(others) if len(others) > 1 else 0
    gaps = {text for text in words if sizes[text] < least}
    for text in sorted(words - gaps):
        warn(
            f"{tally.where}: took {quoted(text)} for a class, since it is common. If it stands "
            f"for no label, pass {option('missing', text)}."
        )
    return gaps


def _check_number_of_classes(tally: Tally, typed: list[str], exact: bool) -> None:
    count, rows = len({tidy(text) for text in typed}), sum(map(tally.counts.__getitem__, typed))
    if count < 2:
        found = f"only one class, {quoted(typed[0])}" if typed else "no labels"
        raise InputError(f"{tally.where} has {found}; two classes are needed. Is it the target?")
    if count > MAX_CLASSES:
        cause = f"more than the limit of {MAX_CLASSES:,} classes"
    elif not exact and count > 20 and (2 * count > rows or _are_measurements(typed)):
        cause = "so it looks like a continuous measurement or an id, not a class"
    else:
        return
    other = "TableRegressor" if in_python() else option("task", "regression")
    raise InputError(
        f"{tally.where} has {count:,} different values in {counted(rows, 'row')}, {cause}. "
        f"Choose another target or, for an amount, use {other}."
    )


def _are_measurements(typed: list[str]) -> bool:
    numbers = [readings(text).values() for text in typed]
    return all(numbers) and any(value % 1 for values in numbers for value in values)


def _check_spellings(tally: Tally, typed: list[str]) -> None:
    usual: dict[str, str] = {}
    for text in sorted(typed, key=tally.counts.__getitem__, reverse=True):
        other = usual.setdefault(fold(text), text)
        if tidy(text) != tidy(other):
            raise InputError(
                f"{tally.source}, row {tally.first_rows[text]}, column {quoted(tally.column)}: "
                f"the label {quoted(text)} ({counted(tally.counts[text], 'row')}) differs from "
                f"{quoted(other)} ({counted(tally.counts[other], 'row')}) only in case, spaces or "
                f"spelling. Make them the same, or pass {option('categorical', tally.column)} to "
                "keep them apart."
            )


def _warn_of_skipped(tally: Tally, kept: Collection[str]) -> None:
    skipped = [text for text in tally.counts if text not in kept]
    if not skipped:
        return
    rows = counted(sum(tally.counts[text] for text in skipped), "row")
    first = min(tally.first_rows[text] for text in skipped)
    message = f"{tally.where}: skipped {rows} without a label (the first is row {first})."
    if words := [text for text in skipped if tidy(text) in _GAP_WORDS]:
        message += f" If {listed(words)} is a class, pass {option('categorical', tally.column)}."
    warn(message)
