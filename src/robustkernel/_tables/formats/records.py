"""Tell a table's records from the other rows of its file: metadata, more headers, notes, totals.

A row is judged by how its cells compare with their columns, and is never left out in silence.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, takewhile

from robustkernel._tables.cells import NUMBER_GAPS, fold, readings, tidy
from robustkernel._tables.formats.header import Row
from robustkernel._tables.messages import InputError, log, quoted, warn

_MOST_HEADERS, _MOST_NOTES = 5, 50
# With fewer rows, any word may be the first of its kind.
_ENOUGH_ROWS = 10
_LONGEST_NAME = 3  # in words
# The last few are also names of people and places, so they count only beside one of the others.
_SUMMARY = re.compile(
    r"\s*(?:((?:grand )?totals?|sum|summe|gesamt|mean|average|median)|sd|std|min|max)\s*:?\s*",
    re.IGNORECASE,
)


def without_metadata(source: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Where a file opens with rows that start with `!`, as those of GEO do, all such are notes."""
    if (first := next(rows, None)) is None or not first[1][0].startswith("!"):
        return chain([first] if first else [], rows)
    log.info(f"{source}: skipped the rows that start with '!'.")
    return (row for row in rows if not row[1][0].startswith("!"))


def only_records(
    source: str, above: Sequence[Row], sample: Sequence[Row], rest: Iterable[Row], noun: str
) -> Iterator[Row]:
    """`above` are any title and the header, and `sample` the first rows below them."""
    columns = _Columns(sample)
    further = takewhile(lambda row: columns.is_header(row[1]), sample[:_MOST_HEADERS])
    headers = list(further) if above else []
    _warn(source, noun, headers, "a further header")
    columns = _Columns(sample[len(headers) :])
    rows: Iterable[Row] = chain(sample[len(headers) :], rest)
    if above:
        rows = _without_repeats(source, rows, above[-1][1], [*above, *headers])
    notes, last = [], deque[Row]()
    for row in rows:
        cells = row[1]
        if cells.count("") == len(cells) - 1 and columns.is_note(cells):
            notes.append(row)
            continue
        last.append(row)
        if len(last) > _MOST_NOTES:
            yield last.popleft()
    notes += _closing_notes(last, columns)
    totals = _closing_totals(source, noun, last, sample)
    _warn(source, noun, sorted(notes), "a note")
    _warn(source, noun, totals, "a summary that closes the table")
    yield from last


class _Column:
    def __init__(self, cells: Iterable[str]) -> None:
        self._counts = Counter(text for text in map(tidy, cells) if text not in NUMBER_GAPS)

    @cached_property
    def _is_numeric(self) -> bool:
        numbers = sum(count for text, count in self._counts.items() if readings(text))
        return 2 * numbers > self._counts.total()

    def fits(self, text: str) -> bool | None:
        """None where nothing can tell, as in a column of ids or of free text."""
        if self._is_numeric or self._counts[text] > 1:
            return self._counts[text] > 1 or bool(readings(text))
        # The share of the cells that are one of a kind is the chance that the next is new.
        others = self._counts.total() - self._counts[text]
        single = sum(count == 1 for count in self._counts.values()) - self._counts[text]
        return False if others >= _ENOUGH_ROWS and 5 * single < others else None

    @cached_property
    def _most_words(self) -> int:
        return max((len(text.split()) for text in self._counts), default=_LONGEST_NAME + 1)

    @property
    def is_terse(self) -> bool:
        """Whether it holds numbers or short names, and no free text."""
        return self._most_words <= _LONGEST_NAME

    def is_remark(self, text: str) -> bool:
        is_marked = text[0] in "!#" and text not in self._counts
        is_wordy = len(text.split()) > self._most_words and not readings(text)
        return self.is_terse and (is_marked or is_wordy)


class _Columns:
    """What the first rows show of each column."""

    def __init__(self, sample: Sequence[Row]) -> None:
        self._rows = [cells for _, cells in sample if len(cells) - cells.count("") > 1]
        self._known: dict[int, _Column] = {}

    def _cells(self, cells: Sequence[str]) -> Iterator[tuple[_Column, str]]:
        for at, text in enumerate(map(tidy, cells)):
            if text not in NUMBER_GAPS:
                if at not in self._known:
                    self._known[at] = _Column(row[at] for row in self._rows if at < len(row))
                yield self._known[at], text

    def misfits(self, cells: Sequence[str]) -> int | None:
        """How many cells are unlike their columns, or None if any is like its own."""
        count = 0
        for column, text in self._cells(cells):
            if fits := column.fits(text):
                return None
            count += fits is False
        return count

    def is_header(self, cells: Sequence[str]) -> bool:
        # One odd cell may be a rare category.
        return (self.misfits(cells) or 0) > 1

    def is_note(self, cells: Sequence[str]) -> bool:
        return any(column.is_remark(text) for column, text in self._cells(cells))

    def may_be_note(self, cells: Sequence[str]) -> bool:
        """No cell is like its column, and one is unlike it or stands alone beside no free text."""
        columns = [column for column, _ in self._cells(cells)]
        is_alone = len(columns) == 1 and columns[0].is_terse
        return (misfits := self.misfits(cells)) is not None and (misfits > 0 or is_alone)


def _without_repeats(
    source: str, rows: Iterable[Row], names: Sequence[str], headers: Sequence[Row]
) -> Iterator[Row]:
    """Files that were stacked bring their headers along."""
    if sum(map(bool, names)) < 2 or all(readings(name) for name in names if name):
        yield from rows
        return
    known, repeats = {_key(cells) for _, cells in headers}, []
    # One cell is a quick first test, and no byte-order mark precedes the last.
    at = max(position for position, name in enumerate(names) if name)
    ends = {cell.strip().lower() for _, cells in headers for cell in cells} - {""}
    for row in rows:
        number, cells = row
        if len(cells) > at and cells[at].strip().lower() not in ends:
            yield row
        elif (key := _key(cells)) in known:
            repeats.append(row)
        elif sorted(key) == sorted(_key(names)):
            raise InputError(
                f"{source}, row {number} repeats the header, with the columns in another order. "
                "Give all rows one order, and remove that row."
            )
        else:
            yield row
    _warn(source, "row", repeats, "a repeat of the header")


def _key(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, (fold(cell.strip('\ufeff"')) for cell in cells)))


def _closing_notes(last: deque[Row], columns: _Columns) -> list[Row]:
    """Take off the odd rows that an empty one parts from the table."""
    start = len(last)
    for at in range(len(last) - 1, 0, -1):
        if not columns.may_be_note(last[at][1]):
            break
        if last[at][0] > last[at - 1][0] + 1:
            start = at
    if start < 2 or last[start - 1][0] > last[start - 2][0] + 1:
        return []  # the file parts all of its rows so
    return [last.pop() for _ in range(start, len(last))]


def _closing_totals(source: str, noun: str, last: deque[Row], sample: Sequence[Row]) -> list[Row]:
    """Take off the last rows that have a word such as "Total", and otherwise only numbers."""
    count, is_sure = 0, False
    while count + 1 < len(last):
        number, cells = last[-1 - count]
        words = [cell for cell in cells if cell.strip() not in NUMBER_GAPS and not readings(cell)]
        if not (words and (found := _SUMMARY.fullmatch(words[0]))):
            break
        # A word that other rows have too is a category, as in a total or a partial resection.
        if any(words[0] in own for other, own in chain(sample, last) if other != number):
            break
        if len(words) > 1:
            if found[1]:
                warn(
                    f"{source}, {noun} {number} says {quoted(words[0])}. If it is not data, "
                    "remove it."
                )
            break
        count, is_sure = count + 1, is_sure or bool(found[1])
    return [last.pop() for _ in range(count * is_sure)][::-1]


def _warn(source: str, noun: str, rows: Sequence[Row], kind: str) -> None:
    if not rows:
        return
    numbers = ", ".join(str(number) for number, _ in rows[:5]) + ", ..." * (len(rows) > 5)
    word = next(filter(lambda cell: cell.strip() and not readings(cell), rows[0][1]), "")
    which = f"{noun} {numbers}, which" if len(rows) == 1 else f"{noun}s {numbers}. The first"
    warn(
        f"{source}: left out {which} says {quoted(word)}, and looks like {kind}. If it is data, "
        "complete it or move it."
    )
