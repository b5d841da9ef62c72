"""From votes as they were typed to classes."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._crowd.votes import Votes
from robustkernel._io.cells import BLANKS, GAP_WORDS
from robustkernel._io.column import Column
from robustkernel._io.labels import Tally, find_classes, labelled_rows
from robustkernel._io.messages import counted, listed, warn

# As pandas writes whole numbers in a column with gaps, and only there.
_WHOLE = re.compile(r"(-?\d+)(?:[.,]00?)?")


def read_cells(
    column: Column, *, exact: bool = False, has_blanks: bool = False
) -> tuple[NDArray, NDArray]:
    """Return each cell's position among the classes, or -1 for no vote, and the classes.

    Most cells may be gaps, so unlike a label, `NA` is no class for being common, unless `exact`.
    """
    texts = column.texts
    gaps = BLANKS if exact else BLANKS | GAP_WORDS
    words = [text for text in texts.values if text in gaps and text in GAP_WORDS]
    if words and (has_blanks or "" in texts.values):
        warn(f"{column.source}: took {listed(words)} for no vote. If that is a class, rename it.")
    values = ["" if text in gaps else text for text in texts.values]
    if not exact and all(_WHOLE.fullmatch(text) for text in values if text):
        values = [_WHOLE.sub(r"\1", text) for text in values]
    cells = np.array(values, dtype=object)[texts.codes]
    voted = np.flatnonzero(cells != "")
    given = replace(column, cells=pa.array(cells, pa.string())).take(voted)
    _, labels = labelled_rows(given, find_classes(Tally.of(given), (), exact=exact))
    codes = np.full(len(cells), -1)
    classes, codes[voted] = np.unique(labels, return_inverse=True)
    return codes, classes


def warn_of_minus_one(votes: Votes, remedy: str) -> None:
    """Many tools write -1 for no vote, but it may be a class, as in -1, 0, 1 for sentiment."""
    negative = [code for code, name in enumerate(votes.classes) if str(name).startswith("-")]
    if len(votes.classes) > 2 and [str(votes.classes[code]) for code in negative] == ["-1"]:
        warn(
            f"Took -1 for a class, in {np.sum(votes.codes == negative[0]):,} of "
            f"{counted(len(votes.codes), 'vote')}. If it stands for no vote, {remedy}."
        )
