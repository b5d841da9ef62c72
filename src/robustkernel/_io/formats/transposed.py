"""Tables that lie on their side, with a row per feature, as expression matrices do."""

from collections.abc import Iterable, Sequence
from itertools import chain

from robustkernel._io.cells import fold
from robustkernel._io.formats.header import (
    Row,
    choose_layout,
    first_full_row,
    fit_to_header,
    numbered,
    omits_row_names,
)
from robustkernel._io.formats.options import ReadOptions
from robustkernel._io.limits import check_columns
from robustkernel._io.messages import InputError, log, quoted
from robustkernel._io.table import transpose_hint


def transpose(
    source: str, sample: Sequence[Row], rest: Iterable[Row], options: ReadOptions
) -> tuple[list[str], list[Row]]:
    """Return the names in the first column, and each other column as a row with its number."""
    start = first_full_row([cells for _, cells in sample])
    (number, top), below = sample[start], sample[start + 1 :]
    if start:
        log.info(f"{source}: skipped what is above row {number}.")
    if omits_row_names(top, [cells for _, cells in below]):
        top = ["", *top]
    rows = [top, *(fit_to_header(source, row, top)[1] for row in chain(below, rest))]
    check_columns(source, len(rows))
    numbered_columns = enumerate(map(list, zip(*rows, strict=True)), start=1)
    columns = [column for column in numbered_columns if any(map(str.strip, column[1]))]
    if options.header is False:
        return choose_layout(source, len(rows), options.layouts or [numbered(len(rows))]), columns
    names = columns[0][1]
    if options.id and not options.id.isdecimal():
        known = {fold(name) for name in options.wanted}
        if fold(names[0]) not in known and fold(options.id) not in map(fold, names):
            # The corner cell describes the names below it, such as "gene", not the ids beside it.
            names[0] = options.id
    return names, columns[1:]


def check_upright(source: str, sample: Sequence[Row], options: ReadOptions) -> None:
    """Refuse a table that has the wanted names down its first column, and not across its top."""
    wanted = {fold(name) for name in options.wanted if not name.isdecimal()}
    rows = [cells for _, cells in sample]
    rows = rows[first_full_row(rows) :]
    down, across = [fold(cells[0]) for cells in rows], list(filter(None, rows[0][1:]))
    if options.header is False or len(set(down)) < len(down) or wanted.isdisjoint(down):
        return
    # In the corner, a name may head either. Labels beside it repeat, and column names do not.
    found = [cells[0] for cells in rows[1:] if fold(cells[0]) in wanted]
    if not found and 2 * len(set(across)) < len(across):
        found = [rows[0][0]]
    if found and not any(wanted.intersection(map(fold, cells[1:])) for cells in rows):
        raise InputError(f"{source} has {quoted(found[0])} as a row. {transpose_hint()}")
