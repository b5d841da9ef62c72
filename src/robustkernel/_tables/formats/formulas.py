"""Keep a spreadsheet from running a CSV file's text as a formula, in a way that can be undone."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]")
# A number, or a grade such as + or +/-, has nothing to run.
_HARMLESS = re.compile(r"[-+](\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|[-+][-+/]*")
_ESCAPED = re.compile(r"'+\s*[=+\-@]")


def starts_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def escape(text: str) -> str:
    """Text that only looks escaped gets an apostrophe too, so that `unescape` restores it."""
    needed = _ESCAPED.match(text) or (starts_formula(text) and not _HARMLESS.fullmatch(text))
    return "'" + text if needed else text


def unescape(text: str) -> str:
    return text[1:] if _ESCAPED.match(text) else text
