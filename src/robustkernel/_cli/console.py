"""All that a command prints. Users' text passes through `printable`, and is never markup."""

import errno
import json
import logging
import math
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console as RichConsole
from rich.table import Table
from rich.text import Text

from robustkernel._tables.messages import log, naming_options

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Wide enough that no line of a table is folded in a file or a pipe.
_UNLIMITED_WIDTH = 10_000


def naming_flags() -> AbstractContextManager[None]:
    """Make messages suggest the commands' flags, in place of Python's parameters."""
    return naming_options(lambda name, value: f"--{name.replace('_', '-')} {value}".rstrip())


def printable(value: object) -> str:
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(value))


class Console(logging.Handler):
    """Results and notes go to stdout; warnings, errors and progress to stderr."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json
        self.notes: list[str] = []
        self.warnings: dict[str, str] = {}
        self.shows_progress = sys.stderr.isatty()
        self._out = RichConsole(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
        self._err = RichConsole(stderr=True)

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *self.warnings.values()]

    def speak_on_stderr(self) -> None:
        """For a command whose stdout is data."""
        self._out = self._err

    def say(self, text: str = "", style: str = "") -> None:
        if not self.as_json:
            self._out.print(Text(printable(text), style), soft_wrap=True)

    def table(self, titles: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
        """`align` has an `l` or an `r` for each column."""
        if self.as_json:
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title, side in zip(titles, align, strict=True):
            justify: Any = "right" if side == "r" else "left"
            table.add_column(Text(printable(title)), justify=justify, overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._out.print("", table, "", sep="\n")

    def result(self, values: Mapping[str, object]) -> None:
        if self.as_json:
            whole = {**values, "notes": self.notes, "warnings": list(self.warnings.values())}
            print(json.dumps(_plain(whole), indent=2, default=str))

    @contextmanager
    def working(self, text: str) -> Iterator[None]:
        if not self.shows_progress:
            yield
            return
        with self._err.status(Text(printable(text))):
            yield

    def complain(self, kind: str, message: object, colour: str) -> None:
        line = Text.assemble((f"{kind}: ", f"bold {colour}"), printable(message))
        self._err.print(line, soft_wrap=True)

    def emit(self, record: logging.LogRecord) -> None:
        if (note := record.getMessage()) not in self.notes:
            self.notes.append(note)
            self.say(note)

    def show_warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        topic = getattr(message, "topic", str(message))
        if topic not in self.warnings and not isinstance(message, _FOR_DEVELOPERS):
            self.warnings[topic] = str(message)
            self.complain("Warning", message, "yellow")


@contextmanager
def running(as_json: bool) -> Iterator[Console]:
    """Gather a command's notes and warnings, and end it with one line if the user erred."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    console, level = Console(as_json), log.level
    log.addHandler(console)
    log.setLevel(logging.INFO)
    try:
        with _exiting_on_signals(), naming_flags(), warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = console.show_warning
            yield console
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Typer ends quietly on this.
        raise
    except (ValueError, OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM and not error.filename:
            # Files are named where they are written, which leaves stdout. Python would try
            # what is left in its buffer again on exit.
            error.filename = "standard output"
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        console.complain("Error", _explain(error), "red")
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(console)
        log.setLevel(level)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that partial files are removed."""
    signals = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # A signal that is ignored, as under nohup, stays so. Only the main thread may handle any.
    is_main = threading.current_thread() is threading.main_thread()
    signals = [each for each in signals if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in signals:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in signals:
            signal.signal(each, signal.SIG_DFL)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return " ".join(str(error).splitlines()) or "Out of memory. Try --max-memory or a lower --rank."


def _plain(value: Any) -> Any:
    """NumPy's types as Python's, and of what JSON lacks, NaN as null and infinity as "inf"."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
