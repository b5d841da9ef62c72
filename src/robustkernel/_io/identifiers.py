"""Tell ids, paths and names from categories and free text.

They say who a row is, and often leak its label: files are kept in a folder per class, and ids are
handed out by batch.
"""

import re
from collections.abc import Sequence

import numpy as np

from robustkernel._io.encoding.text import UNSPACED

# With fewer rows than this, any column may have no repeats.
ENOUGH_ROWS = 20
# Shares of a column's cells that differ.
_MANY, _NEARLY_ALL = 0.2, 0.9

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_]))|[a-z]I[dD]$")
_SERIAL = re.compile(r"(?i:(^|[\W_])(key|no|nr)\W*$)|[a-z]N[or]$")
_PERHAPS_ID = re.compile(r"(?i:(^|[\W_])(key|no|nr)[\W_])")
_NAME = re.compile(r"(?i:(^|[\W_]|sur|first|last|full|file|user)name$)|[a-z]Name$")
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
    words = max(len(initials), unspaced / 2) / len(sample)
    if words < _PROSE_WORDS or _are_paths(sample):
        return False
    capitals = sum(map(str.isupper, initials)) / len(initials)
    if _NAME.search(header):
        return words >= 2 * _NAME_WORDS
    # Particles, as in "Ludwig van Beethoven", are in lower case. Headlines are longer than names.
    return words >= _NAME_WORDS or capitals <= 0.6


def is_text_id(header: str, sample: Sequence[str], distinct: int, cells: int) -> bool:
    """Ids may repeat, as a patient's do, so a header or a look that says so counts too."""
    if distinct > _NEARLY_ALL * cells:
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
    counts_rows = distinct == 1 and values.min() in (0, 1) and np.ptp(values) < 1.1 * len(values)
    return bool(counts_rows or (_SERIAL.search(header) and distinct > _NEARLY_ALL))


def may_be_numeric_id(header: str, values: np.ndarray, is_first: bool) -> bool:
    """Years and amounts can look like this too."""
    if len(values) < ENOUGH_ROWS or (values % 1).any():
        return False
    distinct = len(np.unique(values)) / len(values)
    if _SERIAL.search(header) or _PERHAPS_ID.search(header):
        return distinct > _MANY
    in_a_run = distinct == 1 and (np.ptp(values) < 1.1 * len(values) or (np.diff(values) > 0).all())
    return bool(in_a_run or (is_first and distinct > _NEARLY_ALL and values.min() >= 0))


def _are_paths(sample: Sequence[str]) -> bool:
    """Files, web pages and e-mail addresses. No path is long, and matching a long text is slow."""
    return sum(len(t) < 300 and bool(_PATH.fullmatch(t)) for t in sample) > 0.8 * len(sample)
