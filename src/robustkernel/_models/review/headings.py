"""The columns of a review sheet, and the words in its `verdict` column."""

from collections.abc import Iterable

from robustkernel._tables.cells import fold

FINGERPRINT = "row_fingerprint"
_OWN = (
    FINGERPRINT,
    "row",
    "given_label",
    "suggested_label",
    "score",
    "margin",
    "suggestion_probability",
    "expected_low",
    "expected_high",
    "finding",
    "view",
    "reasons",
    "verdict",
)
# The long forms serve where a class is itself called "keep" or "drop".
KEEP, DROP = ("keep", "keep label"), ("drop", "drop row")


def id_heading(name: str) -> str:
    return f"id_{name}" if name in _OWN else name


def value_headings(names: Iterable[str]) -> dict[str, str]:
    """Each data column's heading, which is its name unless the sheet has a use for that."""
    headings = {name: name for name in names}
    for name in headings:
        if fold(name) in _OWN:
            while headings[name] in headings:
                headings[name] = f"data_{headings[name]}"
    return headings


def verdict_choices(classes: Iterable[object]) -> list[str]:
    names = list(map(str, classes))
    taken = set(map(fold, names))
    return names + [long if short in taken else short for short, long in (KEEP, DROP)]
