"""Tell ids, paths and names from categories and free text.

They say who a row is, and often leak its label: files are kept in a folder per class, and ids are
handed out by batch.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from robustkernel._tables.cells import GAPS
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.text import RUN_ON, UNSPACED
from robustkernel._tables.measurements import Spelling

# With fewer rows than this, any column may have no repeats.
ENOUGH_ROWS = 20
# Shares of a column's cells that differ.
_MANY, _NEARLY_ALL = 0.2, 0.9

# Random values that should repeat this often fail to do so at most once in 8,000 columns.
_EXPECTED_REPEATS = 9
_YEARS = 1800, 2100

_COMPARED_ROWS = 20_000

_DIGIT = re.compile(r"\d")
_THING = "account|case|client|customer|item|member|order|patient|record|row|sample|subject|user"
_ID = re.compile(rf"(?i:(^|[\W_])(({_THING})?id|uuid|guid)($|[\W_]))|[a-z]I[dD]$")
_SUBJECT = re.compile(
    r"(?:(?:animal|case|client|customer|donor|family|household|individual|mouse|participant|patient"
    r"|person|respondent|sample|speaker|specimen|student|subj|subject|user|volunteer)"
    r"[\W_]?(?P<number>id|code|name|no|nr|num|number)?|(?P<short>mrn|pid|usubjid))\W*",
    re.IGNORECASE,
)
# With fewer, a column of that name is rather a kind of subject, and they could not fill the folds.
FEWEST_SUBJECTS = 6
_SERIAL = re.compile(
    rf"(?i:(^|[\W_])(key|no|nr|({_THING})[\W_]?num(ber)?)\W*$|^(index|idx|level_0|row|row.?names)$)"
    r"|[a-z]N[or]$"
)
_ORDINAL = re.compile(r"(?i:(^|[\W_])(age|date|day|month|rank|time|week|year)s?($|[\W_]))")
_PERHAPS_ID = re.compile(r"(?i:(^|[\W_])(key|no|nr)[\W_])")
_NAME = re.compile(r"(?i:(^|[\W_]|sur|first|last|full|file|user)name$)|[a-z]Name$")
_TEXT = re.compile(
    r"(comment|description|headline|message|note|query|remark|review|summary|text|title)s?$",
    re.IGNORECASE,
)
_PATH = re.compile(
    r"(?:[a-z][a-z+]*://|www\.)\S+|(?:[a-z]:[\\/]|[.~]{0,2}/|\\\\)\S.*"
    r"|(?:\S+|[^.!?]*[\\/_][^!?]*|\S+(?: \S+){1,3})\.[a-z][a-z\d]{1,4}",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?<!\S)\W*([^\W\d_])\S*")
_PROSE_WORDS, _NAME_WORDS = 3, 6


def is_prose(header: str, sample: Sequence[str]) -> bool:
    """Whether the cells are several words each, and not those of a name or a path."""
    initials = [letter for text in sample for letter in _WORD.findall(text)]
    unspaced = sum(len(UNSPACED.findall(text)) for text in sample)
    run_on = sum(len(RUN_ON.findall(text)) for text in sample)
    words = max(len(initials), unspaced / 2, run_on / 8) / len(sample)
    if words < _PROSE_WORDS or _are_paths(sample):
        return False
    capitals = sum(map(str.isupper, initials)) / max(len(initials), 1)
    if _NAME.search(header):
        return words >= 2 * _NAME_WORDS
    # Particles, as in "Ludwig van Beethoven", are in lower case. Headlines are longer than names.
    return words >= _NAME_WORDS or capitals <= 0.6


def is_headed_as_text(header: str, sample: Sequence[str]) -> bool:
    """Titles and search terms are as short as names, so only their header tells them apart."""
    phrases = sum(len(_WORD.findall(text)) > 1 for text in sample)
    return bool(_TEXT.search(header)) and 2 * phrases > len(sample) and not _are_paths(sample)


def are_codes(spelling: Spelling, sample: Sequence[str], numbers: np.ndarray) -> bool:
    """Whether the text around some distinct `numbers` makes names of them, and is no unit."""
    before, after = spelling.before, spelling.after
    if len(numbers) < 3 or after[:1] == "_" or _are_paths(sample):
        return True
    if not re.search(r"[^\W\d]|#", before):
        return False
    if len(numbers) <= ENOUGH_ROWS or re.search(r"\w", after):
        return True
    # P017, T-7 and Ward 12 are codes. USD 673 and Rs.673 are amounts.
    is_joined = re.search(r"[-\w#/]$", before) or any(map(re.compile(r"\D*0\d").match, sample))
    return bool(is_joined or count_up(numbers)) and not (numbers % 1).any()


def count_up(numbers: np.ndarray) -> bool:
    """Whether distinct, sorted numbers start at the beginning, and skip few."""
    return len(numbers) > 0 and bool(numbers[0] <= 1 and 2 * len(numbers) > numbers[-1])


def is_headed_as_id(header: str) -> bool:
    return bool(_ID.search(header) or _SUBJECT.fullmatch(header.rpartition(":")[2]))


def names_subjects(header: str, sample: Sequence[str], distinct: int) -> bool:
    """Under `subject` alone, `maths` and `history` are no people."""
    if distinct < FEWEST_SUBJECTS or not (found := _SUBJECT.fullmatch(header.rpartition(":")[2])):
        return False
    return any(found.groups()) or distinct > ENOUGH_ROWS or all(map(_DIGIT.search, sample))


def marks_related_rows(column: Column, measured: Sequence[Column]) -> bool:
    """Whether many codes, under whatever header, each stand for rows that resemble one another.

    They do if they account for most of the variance of most of the `measured` columns.
    """
    codes = [text for text in column.texts.values if text not in GAPS]
    if len(codes) <= ENOUGH_ROWS or len(measured) < 2 or not all(map(_DIGIT.search, codes)):
        return False
    rows = np.flatnonzero(~column.texts.among(GAPS))[:_COMPARED_ROWS]
    values = pd.DataFrame([each.numbers()[rows] for each in measured]).T
    # Copies of a row are no evidence, and are kept together anyway.
    within = (
        values.assign(code=column.texts.codes[rows]).drop_duplicates().groupby("code").var().mean()
    )
    return bool(np.mean(2 * within < values.var()) > 0.5)


def is_text_id(header: str, sample: Sequence[str], distinct: int, cells: int) -> bool:
    """Ids may repeat, as a patient's do, so a header or a look that says so counts too."""
    if cells >= ENOUGH_ROWS and (
        distinct > _NEARLY_ALL * cells or names_subjects(header, sample, distinct)
    ):
        return True
    says_so = _ID.search(header) or _NAME.search(header) or _are_paths(sample)
    return bool(says_so) and distinct > ENOUGH_ROWS and distinct >= _MANY * cells


def is_numeric_id(header: str, values: np.ndarray) -> bool:
    """Whether whole numbers are named as an id, or count the rows."""
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if distinct < 1 and names_subjects(header, (), len(np.unique(values))):
        return True
    if _ID.search(header):
        return distinct >= _MANY
    if _SERIAL.search(header) and distinct > _NEARLY_ALL:
        return True
    is_counter = distinct == 1 and _are_crowded(values)
    return is_counter and not (_ORDINAL.search(header) or _are_dates(values))


def may_be_numeric_id(header: str, values: np.ndarray, is_first: bool) -> bool:
    """Years and amounts can look like this too."""
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if _ID.search(header):
        return distinct * len(values) > ENOUGH_ROWS
    if _SERIAL.search(header) or _PERHAPS_ID.search(header):
        return distinct > _MANY
    in_a_run = distinct == 1 and (_are_crowded(values) or (np.diff(values) > 0).all())
    return bool(in_a_run or (is_first and distinct > _NEARLY_ALL and values.min() >= 0))


def _are_crowded(values: np.ndarray) -> bool:
    """A counter stays so when its rows are shuffled, or when a split takes some of them away."""
    pairs = len(values) * (len(values) - 1) / 2
    return bool(pairs > _EXPECTED_REPEATS * (np.ptp(values) + 1))


def _are_dates(values: np.ndarray) -> bool:
    """Years, or days such as 20240131."""
    if values.min() > _YEARS[1]:
        days = pd.to_datetime(
            [f"{value:.0f}" for value in values], format="%Y%m%d", errors="coerce"
        )
        values = days.year.to_numpy()
    return bool(((_YEARS[0] <= values) & (values <= _YEARS[1])).all())


def _are_paths(sample: Sequence[str]) -> bool:
    """Files, web pages and e-mail addresses. No path is long, and matching a long text is slow."""
    return sum(len(t) < 300 and bool(_PATH.fullmatch(t)) for t in sample) > 0.8 * len(sample)
