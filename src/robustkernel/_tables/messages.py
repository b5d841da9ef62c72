"""How the table code speaks to the user: errors, warnings, and notes on what it did."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("robustkernel")


class InputError(ValueError):
    """A fault in the user's files or options. The message gives cause, place and way out."""


class NoRowsError(InputError):
    """A file that holds no rows."""


class InputWarning(UserWarning):
    """Input that was usable but doubtful. Warnings with one `topic` need showing only once."""

    def __init__(self, message: str, topic: str | None = None) -> None:
        super().__init__(message)
        self.topic = topic or message


_collected: ContextVar[list[InputWarning] | None] = ContextVar("collected", default=None)


def warn(message: str, topic: str | None = None) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(InputWarning(message, topic), stacklevel=2)
    else:
        collected.append(InputWarning(message, topic))


@contextmanager
def quietly() -> Iterator[None]:
    """Say nothing of work that will be done again."""
    log.addFilter(nothing := lambda _: False)
    try:
        with collecting_warnings():
            yield
    finally:
        log.removeFilter(nothing)


@contextmanager
def collecting_warnings() -> Iterator[list[InputWarning]]:
    """Hold back this thread's warnings, which `warnings.catch_warnings` cannot do safely."""
    collected: list[InputWarning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


Naming = Callable[[str, str], str]
_naming: ContextVar[Naming | None] = ContextVar("naming", default=None)


@contextmanager
def naming_options(naming: Naming) -> Iterator[None]:
    """Let an interface other than Python's spell each option, from its name and its value."""
    token = _naming.set(naming)
    try:
        yield
    finally:
        _naming.reset(token)


def in_python() -> bool:
    return _naming.get() is None


def option(name: str, value: object = None) -> str:
    """A setting as the user would write it, such as `drop='age'`."""
    shown = "" if value is None else quoted(value)
    return naming(name, shown) if (naming := _naming.get()) else f"{name}={shown}"


def quoted(value: object) -> str:
    """Quote a user's text, cut to a readable length and with invisible characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 5) -> str:
    values = list(values)
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
