"""Replace a file in one step, so that a failed write loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends without an error.

    It has the same file name, since writers choose formats and name archive members by it.
    """
    path = Path(path)
    target = path.resolve()
    folder = target.parent / f".robustkernel-{secrets.token_hex(8)}"
    temporary = folder / path.name
    with _blaming(path, folder):
        if path.exists() and not path.is_file():
            # Renaming over a pipe or a device would destroy it.
            yield path
            return
        try:
            # Not `mkdtemp`: on Windows, a file would keep that folder's owner-only permissions.
            folder.mkdir()
            if target.exists():
                # A private file's successor is private from its first byte.
                temporary.touch(target.stat().st_mode & 0o777 | 0o600)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _blaming(path: Path, folder: Path) -> Iterator[None]:
    """Name `path` in the system's errors that name no file, or one in the temporary `folder`."""
    try:
        yield
    except OSError as error:
        if error.errno and Path(error.filename or folder).is_relative_to(folder):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
