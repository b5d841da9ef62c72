"""Find the header among the first rows of a sheet or a text file."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from robustkernel._tables.cells import NUMBER_GAPS, readings
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import InputError, counted, listed, log, option, warn

Row = tuple[int, list[str]]

_MOST_TITLE_ROWS = 30


def find_header(source: str, sample: Sequence[Row], options: ReadOptions) -> tuple[list[str], int]:
    """Return the column names, and the position in `sample` at which the data starts."""
    if options.header is False:
        width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
        return choose_layout(source, width, options.layouts or [numbered(width)]), 0
    position = header_position([cells for _, cells in sample])
    number, names = sample[position]
    body = [cells for _, cells in sample[position + 1 :] if cells[1:] != names[1:] or not names[1:]]
    if options.header is None and _looks_like_data(names, body):
        raise InputError(_no_header_message(source, number, body, options))
    if position:
        log.info(f"{source}: took row {number} as the header and skipped what is above it.")
    if omits_row_names(names, body):
        names = ["", *names]
    return names, position + 1


def numbered(width: int) -> list[str]:
    return [str(number + 1) for number in range(width)]


def choose_layout(source: str, width: int, layouts: Sequence[Sequence[str]]) -> list[str]:
    for names in layouts:
        if len(names) == width:
            return list(names)
    raise InputError(
        f"{source} has no header and {counted(width, 'column')}, so they cannot be matched with "
        f"the {len(layouts[0])} that the model was fitted on. Give the same columns in the same "
        "order, with or without the target."
    )


def usual_width(source: str, names: Sequence[str], sample: Sequence[Row]) -> int:
    """How many of the `names` most rows have cells for. The others are for someone to fill in."""
    widths = [len(cells) for _, cells in sample]
    width = min(median_high(widths or [len(names)]), len(names))
    if 2 * width <= len(names):
        return len(names)
    if unused := _filled(names[width:]):
        warn(
            f"{source}: the header has more names than the rows have cells, so {listed(unused)} "
            "at its end count as empty. Check that the other names stand above their columns."
        )
    return width


def fit_to_header(source: str, row: Row, names: Sequence[str], least: int | None = None) -> Row:
    """Forgive separators at the end of the row, and a row with at `least` so many cells."""
    number, cells = row
    if any(map(str.strip, [*cells[len(names) :], *names[len(cells) : least]])):
        cause = (
            "Put quotes around values that contain the separator."
            if len(cells) > len(names)
            else "Complete the row, or remove it if it is a note or was cut off."
        )
        raise InputError(
            f"{source}, row {number} has {counted(len(cells), 'cell')}, but the table has "
            f"{counted(len(names), 'column')}. {cause}"
        )
    return number, cells[: len(names)] + [""] * (len(names) - len(cells))


def _filled(cells: Sequence[str]) -> list[str]:
    return list(filter(str.strip, cells))


def _is_value(cell: str) -> bool:
    return cell.strip() in NUMBER_GAPS or bool(readings(cell))


def first_full_row(rows: Sequence[list[str]]) -> int:
    """The position of the first row that spans most of the table, as a title does not."""
    sizes = [len(_filled(cells)) for cells in rows]
    usual = median_high(sizes)
    return next((position for position, size in enumerate(sizes) if 2 * size > usual), 0)


def header_position(rows: Sequence[list[str]]) -> int:
    """The first full row, unless a fuller row of words follows it."""
    sizes = [len(_filled(cells)) for cells in rows]
    usual, best = median_high(sizes), first_full_row(rows)
    wordy = [not any(map(_is_value, _filled(cells))) for cells in rows]
    if 2 * sum(wordy[best + 1 :]) >= len(rows) - best - 1:
        # The data is words too, so having no numbers does not mark a header.
        return best
    for position in range(best + 1, min(len(rows), _MOST_TITLE_ROWS)):
        if wordy[position] and len(set(_filled(rows[position]))) > len(set(_filled(rows[best]))):
            best = position
        elif not wordy[position] and sizes[position] >= usual:
            break
    return best


def _looks_like_data(first: list[str], body: Sequence[list[str]]) -> bool:
    """Whether no cell of the first row stands out from the column below it."""
    counting = [str(number) for number in range(len(first))]
    if len(body) < 2 or first in (counting, ["", *counting[:-1]]):
        return False
    alike = 0
    for cell, *below in zip(first, *body, strict=False):
        distinct = set(_filled(below))
        if cell in distinct or (readings(cell) and any(map(readings, distinct))):
            alike += 1
        elif not _is_value(cell) and (len(distinct) < len(below) or any(map(readings, distinct))):
            return False
    return 2 * alike > len(first)


def _no_header_message(
    source: str, number: int, body: Sequence[list[str]], options: ReadOptions
) -> str:
    message = (
        f"{source} seems to have no header: row {number} looks like data. Pass "
        f"{option('no_header')}"
    )
    variety = [len(set(column)) for column in zip(*body, strict=False)]
    fewest = min((count for count in variety if count > 1), default=0)
    if fewest and not options.layouts:
        likely = len(variety) - variety[::-1].index(fewest)
        message += f" and name columns by number, such as {option('target')} {likely}"
    return message + f". If that row is the header, pass {option('header')}."


def omits_row_names(names: list[str], body: Sequence[list[str]]) -> bool:
    """R's write.table leaves no cell above the row names."""
    return (
        len(names) > 1
        and all(len(cells) == len(names) + 1 for cells in body)
        and any(cells[-1].strip() for cells in body)
        and len({cells[0] for cells in body}) == len(body)
    )
