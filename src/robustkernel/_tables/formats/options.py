"""What a user can tell the readers, and how much they read at a time."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """`layouts` are lists of column names that a file without a header may have.

    `wanted` and `id` name columns that will be looked for. They tell a workbook's data from its
    other sheets, and show that a table lies on its side.
    """

    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    missing: frozenset[str] = frozenset()
    transpose: bool = False
    shift_indices: int | None = None
    layouts: Sequence[Sequence[str]] = ()
    wanted: Sequence[str] = ()
    id: str | None = None
    cells_per_part: int = 500_000

    def rows_per_part(self, width: int) -> int:
        # Each column of each part has a fixed cost, which wide tables must spread over enough rows.
        return max(256, self.cells_per_part // max(width, 1))
