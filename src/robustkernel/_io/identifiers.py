"""Tell ids, paths and names from categories and free text.

They say who a row is, and often leak its label: files are kept in a folder per class, and ids are
handed out by batch.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from robustkernel._io.encoding.text import RUN_ON, UNSPACED

# With fewer rows than this, any column may have no repeats.
ENOUGH_ROWS = 20
# Shares of a column's cells that differ.
_MANY, _NEARLY_ALL = 0.2, 0.9

# Random values that should repeat this often fail to do so at most once in 8,000 columns.
_EXPECTED_REPEATS = 9
_YEARS = 1800, 2100

_THING = "account|case|client|customer|item|member|order|patient|record|row|sample|subject|user"
_ID = re.compile(rf"(?i:(^|[\W_])(({_THING})?id|uuid|guid)($|[\W_]))|[a-z]I[dD]$")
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


def is_text_id(header: str, sample: Sequence[str], distinct: int, cells: int) -> bool:
    """Ids may repeat, as a patient's do, so a header or a look that says so counts too."""
    if cells >= ENOUGH_ROWS and distinct > _NEARLY_ALL * cells:
        return True
    says_so = _ID.search(header) or _NAME.search(header) or _are_paths(sample)
    return bool(says_so) and distinct > max(ENOUGH_ROWS, _MANY * cells)


def is_numeric_id(header: str, values: np.ndarray) -> bool:
    """Whether whole numbers are named as an id, or count the rows."""
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if _ID.search(header):
        return distinct > _MANY
    if _SERIAL.search(header) and distinct > _NEARLY_ALL:
        return True
    is_counter = distinct == 1 and _are_crowded(values)
    return is_counter and not (_ORDINAL.search(header) or _are_dates(values))


def may_be_numeric_id(header: str, values: np.ndarray, is_first: bool) -> bool:
    """Years and amounts can look like this too."""
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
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
