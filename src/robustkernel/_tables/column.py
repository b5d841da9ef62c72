"""One column as it was read, and its cells as text or as numbers."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkernel._tables import cells, typed
from robustkernel._tables.measurements import Reading, Spelling, read_numbers
from robustkernel._tables.messages import InputError, in_python, option, quoted

# Squares of anything larger overflow when summed.
_LARGEST = 1e150


class Texts(NamedTuple):
    """Row `i` holds `values[codes[i]]`. Values are distinct, in order of first appearance."""

    values: list[str]
    codes: NDArray[np.intp]

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))

    def first(self, value: str) -> int:
        return int(np.argmax(self.codes == self.values.index(value)))

    def among(self, texts: Collection[str]) -> NDArray[np.bool_]:
        """Which rows hold one of these."""
        return np.array([value in texts for value in self.values], dtype=bool)[self.codes]

    def by_row(self) -> NDArray[np.object_]:
        return np.array(self.values, dtype=object)[self.codes]


class Numbers(NamedTuple):
    """Values, NaN where there is none, and which cells hold something other than a number.

    `doubt` describes a cell with two readings, which is a fault only in a column of numbers.
    """

    values: NDArray[np.float64]
    words: NDArray[np.bool_]
    doubt: str = ""
    spelling: Spelling = Spelling()


@dataclass(frozen=True, eq=False)
class Column:
    """Cells with the file and rows that they came from, so that any message can point at one.

    If the file was `transposed`, they lie along one of its rows, and `rows` numbers its columns.
    `spelling` is that of the training rows, if these are to be read alike.
    """

    name: str
    cells: pa.Array
    rows: NDArray[np.int64]
    source: str
    decimal: str | None = None
    missing: frozenset[str] = frozenset()
    transposed: bool = False
    declared_date: bool = False
    spelling: Spelling | None = None
    heading: str | None = None  # as it was read, where `name` had to differ

    def place(self, position: int) -> str:
        if self.transposed:
            return f"{self.source}, row {quoted(self.name)}, column {self.rows[position]}"
        return f"{self.source}, row {self.rows[position]}, column {quoted(self.name)}"

    def take(self, positions: NDArray[np.intp]) -> Self:
        return replace(self, cells=self.cells.take(positions), rows=self.rows[positions])

    def spelled(self, spelling: Spelling) -> Self:
        is_read_so = "parsed" in vars(self) and self.parsed.spelling == spelling
        # Without a number of their own, cells such as <0.1 are read only under a known spelling.
        if self.spelling == spelling or (is_read_so and not self.parsed.words.any()):
            return self
        return replace(self, spelling=spelling)

    @property
    def declared_categorical(self) -> bool:
        return pa.types.is_dictionary(self.cells.type)

    @property
    def stores_numbers(self) -> bool:
        """Whether it has true numbers, which do not record how they were spelled."""
        if self.cells.type == typed.MIXED:
            return self.cells.field("number").null_count < len(self.cells)
        return typed.is_number(typed.decoded(self.cells).type)

    @cached_property
    def verbatim(self) -> Self:
        """Without the user's words for a gap: an id may well be 99."""
        return replace(self, missing=frozenset()) if self.missing else self

    def contains(self, text: str) -> bool:
        return bool(pc.any(pc.match_substring(typed.to_text(self.cells), text)).as_py())

    def as_typed(self) -> Texts:
        """The cells as text, spaces and all. An empty cell is the empty string."""
        try:
            text = typed.to_text(self.cells)
        except pa.ArrowException:
            raise InputError(
                f"{self.source}: column {quoted(self.name)} holds {self.cells.type}, not numbers "
                f"or text. Leave it out with {option('drop', self.name)}."
            ) from None
        encoded = text.fill_null("").dictionary_encode()
        return Texts(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp))

    @cached_property
    def texts(self) -> Texts:
        """The cells as tidied text, with the user's own words for a gap emptied."""
        given = self.as_typed()
        index: dict[str, int] = {}
        tidied = map(cells.tidy, given.values)
        kept = ("" if cells.is_missing(t, self.missing, self.decimal) else t for t in tidied)
        merged = np.array([index.setdefault(text, len(index)) for text in kept], dtype=np.intp)
        return Texts(list(index), merged[given.codes])

    @cached_property
    def parsed(self) -> Numbers:
        array = typed.decoded(self.cells)
        if array.type == typed.MIXED:
            stored = array.field("number")
            rest = replace(self, cells=pc.if_else(stored.is_null(), array.field("text"), None))
            written = rest._parse_text(pc.count_distinct(stored).as_py())
            numbers = self._without_codes(stored.to_numpy(zero_copy_only=False))
            return written._replace(values=np.where(np.isnan(numbers), written.values, numbers))
        if (found := typed.to_numbers(array)) is None:
            return self._parse_text()
        if typed.is_number(array.type):
            found = self._without_codes(found, single=array.type == pa.float32())
        return Numbers(found, np.zeros(len(found), dtype=bool))

    def numbers(self, way_out: str = "") -> NDArray[np.float64]:
        """The cells as finite numbers or NaN. Anything else is an error."""
        values, words, doubt, spelling = self.parsed
        if doubt:
            raise InputError(doubt)
        faults = words | (np.abs(values) > _LARGEST)
        if not faults.any():
            return values
        position = int(faults.argmax())
        text = self.texts.values[self.texts.codes[position]]
        cause = "is not a number" if words[position] else "is infinite or too large"
        if words[position] and spelling.unit:
            cause += f" in {quoted(spelling.unit)}"
        others = f" (one of {faults.sum():,} such cells)" if faults.sum() > 1 else ""
        units = " If the row holds units, remove the row." if words[0] and faults.sum() == 1 else ""
        raise InputError(
            f"{self.place(position)}: {quoted(text)} {cause}{others}. Correct it, or pass "
            f"{option('missing', text)} if it stands for no value{way_out}.{units}"
        )

    def _without_codes(self, values: NDArray, *, single: bool = False) -> NDArray[np.float64]:
        """In `single` precision, a code such as -999.9 was rounded when it was stored."""
        if not (codes := cells.missing_codes(self.missing, self.decimal)):
            return values
        with np.errstate(over="ignore"):
            stored = np.array(codes, np.float32 if single else np.float64)
        return np.where(np.isin(values, stored), np.nan, values)

    def _parse_text(self, stored: int = 0) -> Numbers:
        with suppress(pa.ArrowException):
            return self._plain_numbers()
        texts = self.texts
        read = read_numbers(texts.values, self.decimal, self.spelling, stored)
        values = read.values[texts.codes]
        words = np.isnan(values) & ~texts.among(cells.NUMBER_GAPS)
        if read.spelling.unit or read.spelling.mark:  # so they are no booleans or durations
            values = self._without_codes(values)
        return Numbers(values, words, self._describe_doubt(read), read.spelling)

    def _plain_numbers(self) -> Numbers:
        """Convert text without a Python loop, or raise if some cell needs a closer look."""
        array = typed.to_text(self.cells)
        array = pc.if_else(pc.is_in(array, _gaps(self.missing)), None, array)
        has_commas = (self.decimal or (self.spelling and self.spelling.mark)) == ","
        if has_commas:
            # A point may group thousands here, so make it fail the cast.
            array = pc.replace_substring(pc.replace_substring(array, ".", "_"), ",", ".")
        values = self._without_codes(array.cast(pa.float64()).to_numpy(zero_copy_only=False))
        spelling = Spelling("," if has_commas else None)
        return Numbers(values, np.zeros(len(values), dtype=bool), spelling=spelling)

    def _describe_doubt(self, read: Reading) -> str:
        if (text := read.ambiguous) is None:
            return ""
        way_out = (
            f"Name the decimal mark with {option('decimal')} ',' or {option('decimal')} '.', or "
            "store numbers."
        )
        if read.mixes_marks:
            way_out = "The file mixes decimal points and commas: use one of them."
        elif in_python():
            way_out = "Convert the column to numbers."
        both = (read_numbers([text], mark, read.spelling) for mark in ".,")
        low, high = sorted((each.values[0] for each in both), key=abs)
        place = self.place(self.texts.first(text))
        return f"{place}: {quoted(text)} could be {low:g} or {high:g}. {way_out}"


@lru_cache
def _gaps(missing: frozenset[str]) -> pa.Array:
    return pa.array(sorted(cells.NUMBER_GAPS | missing))
