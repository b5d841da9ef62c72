"""Open a file through the compression that its name says it has."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from robustkernel._tables.messages import InputError, listed

Mode = Literal["r", "w"]


@contextmanager
def _open_zip(path: Path, mode: Mode) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path, mode, zipfile.ZIP_DEFLATED) as archive:
        names = archive.namelist() if mode == "r" else [path.stem]
        names = [name for name in names if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(names) != 1:
            raise InputError(f"{path} must hold one table, not [{listed(names)}]. Unpack it.")
        with archive.open(names[0], mode, force_zip64=True) as member:
            yield member


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def open_bytes(path: Path, mode: Mode) -> Any:
    opener = _OPENERS.get(path.suffix.lower())
    return opener(path, mode) if opener else path.open(mode + "b")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def inner_suffix(path: Path) -> str:
    """`.csv` for both `a.CSV` and `a.csv.gz`."""
    return Path(path.stem if is_compressed(path) else path.name).suffix.lower()
