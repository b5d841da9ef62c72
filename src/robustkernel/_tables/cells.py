"""What the text in one cell means: a name, a number or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

SECONDS_PER_DAY = 86_400

_FORMULA_ERRORS = "#N/A #REF! #DIV/0! #VALUE! #NUM! #NAME? #NULL! #SPILL! #CALC!"
# Never anything but a gap, whatever the column.
BLANKS = frozenset({"", "?", "<NA>", "<null>", "\\N", *_FORMULA_ERRORS.split()})
# A gap too, except where such a word is plainly a class.
GAP_WORDS = frozenset({"NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null"})
GAPS = BLANKS | GAP_WORDS
NUMBER_GAPS = GAPS | {"None", "."}

_EXPONENT = r"(?:[eE][-+]?\d+)?"
# India groups 12,34,567.
_GROUPED = r"[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"
_SPELLINGS = {
    ".": re.compile(rf"[-+]?(?:(?:{_GROUPED}|\d+)(?:\.\d*)?|\.\d+)" + _EXPONENT),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:[. ']\d{3})+|\d+)(?:,\d+)?|,\d+)" + _EXPONENT),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")
# The block of currency signs, and the four of Latin-1.
_CURRENCY = re.compile("[$\xa2-\xa5\u20a0-\u20cf] ?")
_CHOICES = re.compile(r"[1-9]\d?(?:,[1-9]\d?)+")
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)
# A plus sign, midnight after a date, zero decimals and a full stop.
_IDLE_ENDS = re.compile(r"^\+(?=\d)|(?<=\w)00:00:00(?:\.0+)?$|(?<=\d)[.,]0+$|(?<=\w)\.$")


def tidy(text: str) -> str:
    """Remove differences that nobody can see: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\0")


def fold(text: str) -> str:
    """A key shared by spellings that probably mean the same: `Yes `, `yes.`; `+1.0`, `1`."""
    key = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _IDLE_ENDS.sub("", key)


def normal(text: str) -> str:
    """Plain digits, spaces and signs in place of typeset ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPESET)


def readings(text: str) -> dict[str, float]:
    """The number in `text` under each decimal mark that fits it. `1,234` has two readings."""
    text = _CURRENCY.sub("", normal(text)).strip()
    if _INFINITY.fullmatch(text):
        return dict.fromkeys(_SPELLINGS, float(text))
    if negative := _ACCOUNTING.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    unit = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(text.translate(_TO_PLAIN[mark])) / unit
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def number(text: str, mark: str | None = None) -> float | None:
    """The number in `text`. Of two readings, that under `mark`, or else under a decimal point."""
    found = readings(text)
    return found.get(mark or ".", next(iter(found.values()), None))


def may_be_choices(text: str) -> bool:
    """Whether it could be the boxes that someone ticked, such as `2,5`."""
    return bool(_CHOICES.fullmatch(text)) and len(set(text.split(","))) > text.count(",")


@lru_cache
def missing_codes(missing: frozenset[str], mark: str | None = None) -> tuple[float, ...]:
    """The numbers among a user's words for a gap."""
    return tuple(code for word in missing if (code := number(word, mark)) is not None)


def is_missing(text: str, missing: frozenset[str], mark: str | None = None) -> bool:
    """Whether tidied text is one of a user's words for a gap, or has the value of one."""
    codes = missing_codes(missing, mark)
    return text in missing or (bool(codes) and number(text, mark) in codes)


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that most of the unambiguous numbers use, if there are any."""
    found = ((text, readings(text)) for text in texts if "," in text or "." in text)
    sure = [(text, mark) for text, reading in found if len(reading) == 1 for mark in reading]
    votes = Counter(mark for text, mark in sure if not may_be_choices(text))
    return max(votes, key=votes.__getitem__, default="," if sure else None)
