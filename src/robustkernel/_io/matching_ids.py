"""Which row of each file belongs to each sample of a join."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, listed, quoted


def match_ids(ids: Sequence[Column]) -> NDArray[np.intp]:
    """Return (files, samples) positions, with -1 where a file lacks the sample.

    Each column holds distinct ids. Samples are in order of first appearance.
    """
    positions = [{text: row for row, text in enumerate(each.texts.values)} for each in ids]
    for column, own in reversed(list(zip(ids, positions, strict=True))):
        others = {text for each in positions if each is not own for text in each}
        _check_overlap(column, others)
    for index, column in enumerate(ids):
        for other in ids[:index]:
            _check_spelling(column, other)
    samples = dict.fromkeys(text for each in positions for text in each)
    return np.array([[own.get(text, -1) for text in samples] for own in positions], np.intp)


def _check_overlap(ids: Column, others: Collection[str]) -> None:
    """A file may have few of the samples, or many more, but the smaller set must mostly match."""
    own = ids.texts.values
    absent = [text for text in own if text not in others]
    if 2 * (len(own) - len(absent)) < min(len(own), len(others)):
        unmatched = sorted(set(others) - set(own))
        raise InputError(
            f"{ids.place(ids.texts.first(absent[0]))}: the other files have no match for "
            f"{len(absent):,} of its {counted(len(own), 'id')}: {listed(absent, 3)}. Theirs "
            f"include {listed(unmatched, 3)}. Write the ids alike, or check --id."
        )


def _check_spelling(ids: Column, other: Column) -> None:
    """Ids that a spreadsheet or R has rewritten would each split one sample in two."""
    ours, theirs = set(ids.texts.values), set(other.texts.values)
    unmatched = {_plain(text): text for text in other.texts.values if text not in ours}
    for text in ids.texts.values:
        if text not in theirs and (alike := unmatched.get(_plain(text))):
            raise InputError(
                f"{ids.place(ids.texts.first(text))}: {other.source} has no match for the id "
                f"{quoted(text)}, but it has {quoted(alike)}. Write the ids alike."
            )


def _plain(text: str) -> tuple[str, ...]:
    return tuple(part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", text.casefold()))
