"""What the text in one cell means: a name, a number, a duration or nothing."""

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
NUMBER_GAPS = GAPS | {"None"}

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_SPELLINGS = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:[, ']\d{3})+|\d+)(?:\.\d*)?|\.\d+)" + _EXPONENT),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:[. ']\d{3})+|\d+)(?:,\d+)?|,\d+)" + _EXPONENT),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_SYMBOLS = str.maketrans("\N{MINUS SIGN}", "-", "$€£¥")
_ACCOUNTING = re.compile(r"\((.+)\)|(.+)-")
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)
# A plus sign, midnight after a date, zero decimals and a full stop.
_IDLE_ENDS = re.compile(r"^\+(?=\d)|(?<=\w)00:00:00(?:\.0+)?$|(?<=\d)[.,]0+$|(?<=\w)\.$")
_BOOLEANS = {"false": 0.0, "true": 1.0}
# Python and pandas write -30 s as -1 day plus 23:59:30, so the days have a sign of their own.
_DURATIONS = (
    re.compile(r"(?P<d>-?\d+) days?(?:,? \+?(?P<h>\d+):(?P<m>\d\d):(?P<s>\d\d(?:\.\d+)?))?"),
    re.compile(r"(?P<minus>-)?(?P<h>\d+):(?P<m>[0-5]\d):(?P<s>[0-5]\d(?:\.\d+)?)"),
    re.compile(
        r"(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d))?(?: ?(?P<half>[AaPp])[Mm])?"
    ),
    re.compile(
        r"(?P<minus>-)?P(?:(?P<d>\d+)D)?T(?=\d)"
        r"(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>\d+(?:\.\d+)?)S)?"
    ),
)
_SECONDS = {"d": SECONDS_PER_DAY, "h": 3_600, "m": 60, "s": 1}


def tidy(text: str) -> str:
    """Remove differences that nobody can see: outer spaces, and how accents are stored."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\0")


def fold(text: str) -> str:
    """A key shared by spellings that probably mean the same: `Yes `, `yes.`; `+1.0`, `1`."""
    key = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _IDLE_ENDS.sub("", key)


def readings(text: str) -> dict[str, float]:
    """The number in `text` under each decimal mark that fits it. `1,234` has two readings."""
    text = unicodedata.normalize("NFKC", text).translate(_SYMBOLS).strip()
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


def boolean_or_days(text: str) -> float | None:
    """`True` is 1. A duration or a time of day is counted in days, as a spreadsheet stores it."""
    for spelling in _DURATIONS:
        if found := spelling.fullmatch(text):
            parts = found.groupdict()
            seconds = sum(float(parts.get(unit) or 0) * size for unit, size in _SECONDS.items())
            if half := parts.get("half"):
                noon = SECONDS_PER_DAY / 2
                seconds = seconds % noon + noon * (half in "Pp")
            return (-seconds if parts.get("minus") else seconds) / SECONDS_PER_DAY
    return _BOOLEANS.get(text.lower())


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
    found = (readings(text) for text in texts if "," in text or "." in text)
    votes = Counter(mark for reading in found if len(reading) == 1 for mark in reading)
    return max(votes, key=votes.__getitem__, default=None)
