"""Read the verdicts in review sheets, and work out each row's label from them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._classification.knowledge import share_labels
from robustkernel._models.review.matching import Matcher, text_at
from robustkernel._models.review.targets import DROPPED, Meaning, Targets, with_amounts
from robustkernel._tables.column import Column
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_parts
from robustkernel._tables.frames import as_frame, from_frame, is_frame
from robustkernel._tables.labels import Tally
from robustkernel._tables.messages import (
    InputError,
    NoRowsError,
    collecting_warnings,
    counted,
    log,
    option,
    quoted,
    warn,
)
from robustkernel._tables.table import Table, concatenate


@dataclass(frozen=True, eq=False)
class Review:
    """A whole table as it was read, and the verdicts on its rows.

    `verdicts` maps a row's position to that of a row with the right label, which is the row itself
    if it keeps its own. Copying that cell preserves the column's type and spelling.
    """

    table: Table
    verdicts: Mapping[int, int] = field(default_factory=dict)
    labels: NDArray = field(default_factory=lambda: np.empty(0))  # as given, or "" or NaN
    amounts: Mapping[int, float] = field(default_factory=dict)  # new ones, by position

    def within(self, groups: NDArray) -> "Review":
        """Where a label belongs to a subject, apply a verdict on one row to all that have it."""
        labelled = (self.labels != "") & pd.notna(groups)
        if not share_labels(groups[labelled], self.labels[labelled]):
            return self
        by_subject = dict[Any, int]()
        for at, source in self.verdicts.items():
            if labelled[at] and by_subject.setdefault(groups[at], source) != source:
                return self  # the reviewer finds that a subject's rows do differ
        rows = np.flatnonzero(labelled & pd.Index(groups).isin(by_subject)).tolist()
        spread = {at: by_subject[groups[at]] for at in rows} | dict(self.verdicts)
        if more := len(spread) - len(self.verdicts):
            log.info(
                f"Each group has one label, so the verdicts apply to {counted(more, 'more row')}."
            )
        return replace(self, verdicts=spread)

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each row, the row whose label it takes. A dropped row has its own."""
        sources = np.arange(len(self.table))
        sources[list(self.verdicts)] = list(self.verdicts.values())
        return np.where(sources == DROPPED, np.arange(len(sources)), sources)

    @property
    def dropped(self) -> NDArray[np.bool_]:
        return self._mask([at for at, source in self.verdicts.items() if source == DROPPED])

    @property
    def trusted(self) -> NDArray[np.bool_]:
        return self._mask([at for at, source in self.verdicts.items() if source != DROPPED])

    def corrected(self, target: str) -> Table:
        """All rows, with their new labels. A dropped row has none."""
        if not self.verdicts:
            return self.table
        labels = self.table.columns[target]
        cells, sources = labels.cells, self.sources
        if self.amounts:
            cells = with_amounts(labels, list(self.amounts.values()))
            sources[list(self.amounts)] = len(sources) + np.arange(len(self.amounts))
        cells = cells.take(pa.array(sources, mask=self.dropped))
        columns = self.table.columns | {target: replace(labels, cells=cells)}
        return replace(self.table, columns=columns)

    def tally(self, target: str) -> Tally:
        """Count the new labels of the rows that stay."""
        labels = self.corrected(target).columns[target]
        return Tally.of(labels.take(np.flatnonzero(~self.dropped)))

    def _mask(self, positions: list[int]) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.table)), positions)


def read_sheets(given: Any, encoding: str | None = None) -> list[Table]:
    """Read a path or a frame, or a list of them. `encoding` is for text that is not Unicode."""
    if not isinstance(given, list | tuple):
        given = [] if given is None else [given]
    sheets = []
    for number, each in enumerate(given):
        if isinstance(each, str | os.PathLike):
            if sheet := read_sheet(Path(each), encoding):
                sheets.append(sheet)
            else:
                warn(f"{each} has no rows, and so no verdicts.")
        elif is_frame(each):
            sheets.append(_from_frame(as_frame(each), f"corrections[{number}]"))
        else:
            raise TypeError(
                "corrections must be a review sheet, as a DataFrame or a path, or a list of them; "
                f"got {type(each).__name__}."
            )
    return sheets


def is_sheet(path: Path) -> bool:
    """Whether a file is a review sheet, and not data that happens to have a column `verdict`."""
    with collecting_warnings(), suppress(InputError):
        if path.is_file() and (start := read_sheet(path, most_parts=1)) and start.get("verdict"):
            return len(start.columns) == 2 or bool(start.match(["row", "given_label"]))
    return False


def review_rows(
    sheets: Sequence[Table],
    table: Table,
    targets: Targets,
    id_name: str | None,
    renumbered: str | None = None,
) -> Review:
    """Check every sheet against the data as it was read.

    `renumbered` says why the rows' numbers alone cannot be trusted, if they cannot.
    """
    if not sheets:
        return Review(table)
    verdicts = dict[int, _Verdict]()
    for sheet in sheets:
        for position, verdict in _verdicts(sheet, table, targets, id_name, renumbered):
            if (earlier := verdicts.get(position, verdict)).meaning != verdict.meaning:
                clash = (
                    f"{verdict.place} says {quoted(verdict.text)}, but {earlier.place} says "
                    f"{quoted(earlier.text)} about the same row."
                )
                if earlier.sheet is sheet:
                    raise InputError(f"{clash} Delete one of them.")
                warn(f"{clash} The later sheet counts.")
            verdicts[position] = verdict
    review = _review(table, targets, {at: verdict.meaning for at, verdict in verdicts.items()})
    kept = sum(verdict.meaning == (targets.source_of(at), None) for at, verdict in verdicts.items())
    log.info(
        f"Applied {counted(len(verdicts), 'verdict')}: {review.trusted.sum() - kept:,} relabelled, "
        f"{kept:,} kept and {review.dropped.sum():,} dropped."
    )
    return review


def review_by_row(verdicts: Column, table: Table, targets: Targets) -> Review:
    """Take a verdict, or a blank, for every row of the data."""
    texts = verdicts.texts.by_row()
    rows = np.flatnonzero(texts != "").tolist()
    return _review(
        table, targets, {at: targets.read(texts[at], at, f"verdicts, row {at}") for at in rows}
    )


def _review(table: Table, targets: Targets, meanings: Mapping[int, Meaning]) -> Review:
    amounts = {at: each.amount for at, each in meanings.items() if each.amount is not None}
    return Review(
        table, {at: each.source for at, each in meanings.items()}, targets.by_row(), amounts
    )


class _Verdict(NamedTuple):
    meaning: Meaning
    text: str
    place: str
    sheet: Table


def _verdicts(
    sheet: Table, table: Table, targets: Targets, id_name: str | None, renumbered: str | None
) -> Iterator[tuple[int, _Verdict]]:
    verdicts, given = sheet.find("verdict", "the corrections"), sheet.get("given_label")
    matcher = Matcher(sheet, table, id_name, targets.labels.name)
    if not any(verdicts.texts.values):
        warn(f"{sheet.source} has no verdict yet. Fill in its column 'verdict', and save it.")
    elif renumbered and matcher.has_only_numbers:
        raise InputError(
            f"{sheet.source} names rows only by number, but {renumbered} Match the rows by "
            f"{option('id')}, or use the whole sheet from audit."
        )
    texts = verdicts.texts.by_row()
    labels = given.texts.by_row() if given else [""] * len(sheet)
    named = {at: matcher.find(at) for at in range(len(sheet)) if texts[at] or labels[at]}
    matcher.check({at: position for at, position in named.items() if texts[at]})
    for at, position in named.items():
        if given and not targets.agrees(labels[at], position):
            raise InputError(
                f"{given.place(at)} has {quoted(labels[at])}, but {targets.labels.place(position)} "
                f"has {quoted(text_at(targets.labels, position))}. Use the sheet with the data "
                "that it was made from, and write corrections under 'verdict' only."
            )
        if text := texts[at]:
            place = verdicts.place(at)
            yield position, _Verdict(targets.read(text, position, place), text, place, sheet)


def read_sheet(
    path: Path, encoding: str | None = None, most_parts: int | None = None
) -> Table | None:
    """A file without rows, as an audit without suspects writes, gives None."""

    def read(encoding: str | None) -> Table | None:
        options = ReadOptions(header=True, wanted=["verdict"], encoding=encoding)
        try:
            with closing(read_parts(path, options)) as parts:
                return concatenate(list(islice(parts, most_parts)))
        except NoRowsError:
            return None

    try:
        return read(None)
    except InputError as error:
        if not isinstance(error.__context__, UnicodeError):
            raise
    # Excel's plain CSV. Ids and classes must match the data, so a wrong code page cannot mislead.
    return read(encoding or "cp1252")


def _from_frame(frame: pd.DataFrame | pa.Table, source: str) -> Table:
    table = from_frame(frame)
    columns = {name: replace(column, source=source) for name, column in table.columns.items()}
    return replace(table, source=source, columns=columns)
