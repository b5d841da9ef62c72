"""Keep outputs from replacing a review sheet that someone has worked on.

Work takes too many forms to look for. So a sheet may go only if it is as it was written.
"""

import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from robustkernel._models.review.corrections import read_sheet
from robustkernel._models.review.fingerprints import is_sealed
from robustkernel._models.review.headings import FINGERPRINT
from robustkernel._tables.cells import fold
from robustkernel._tables.formats.compression import open_bytes
from robustkernel._tables.formats.header import header_position
from robustkernel._tables.formats.reading import binary_format, explain_damage
from robustkernel._tables.formats.writing import UNTOUCHED
from robustkernel._tables.messages import InputError, collecting_warnings, counted, option

_HEADING = f"verdict|suggested_label|{FINGERPRINT}"
_IN_A_HEADER = re.compile(rf'(?im)(^|[,;\t|])[ "]*({_HEADING})'.encode())
_HEAD_BYTES = 1 << 20


def spare_work(path: Path, ordinary: Collection[str] = ()) -> None:
    """The `ordinary` headings are those of the data, which may well have a column `verdict`."""
    try:
        if not (path.is_file() and _is_worked_on(path, set(map(fold, ordinary)))):
            return
        with collecting_warnings():
            sheet = read_sheet(path)
    except InputError as error:
        raise InputError(
            f"{path} may hold verdicts, but cannot be read. Delete it, or choose another name. "
            f"The cause: {error}"
        ) from None
    if sheet and (verdicts := sheet.get("verdict")) and (rows := ~verdicts.texts.among([""])).any():
        raise InputError(
            f"{path} holds {counted(rows.sum(), 'verdict')}, which would be overwritten. Choose "
            f"another name. To use the verdicts, pass {option('corrections')} {path}."
        )
    raise InputError(
        f"{path} is a review sheet that may hold someone's work: it is not as it was written. "
        "Delete it, or choose another name."
    )


def _is_worked_on(path: Path, ordinary: set[str]) -> bool:
    def marks_a_sheet(names: Collection[str]) -> bool:
        return any(re.match(_HEADING, name) for name in set(map(fold, names)) - ordinary)

    if (kind := binary_format(path)) == "excel":
        return any(marks_a_sheet(rows[header_position(rows)]) for rows in _saved_tabs(path) if rows)
    if kind is None and not _IN_A_HEADER.search(_head(path)):
        return False
    with collecting_warnings() as doubts:
        try:
            start = read_sheet(path, most_parts=1)
        except InputError:
            if kind:  # a damaged binary file holds nobody's typing
                return False
            raise
        if not (start and marks_a_sheet(start.columns)):
            return False
        sheet = read_sheet(path)
    # A warning tells of a row that was left out, such as a note below the table.
    return bool(doubts) or not (sheet and is_sealed(sheet) and sheet.rows[0] <= 2)


def _saved_tabs(path: Path) -> list[list[list[str]]]:
    from robustkernel._tables.formats import excel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if archive.comment == UNTOUCHED:
                return []
    with suppress(excel.CalamineError):
        return excel.first_rows(path)
    return []


def _head(path: Path) -> bytes:
    """Without the zeros of UTF-16. A page has no header."""
    with explain_damage(path), open_bytes(path, "r") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return b"" if head.startswith(b"<!") else head
