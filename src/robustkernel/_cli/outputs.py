"""Check where results will go before any work is done, and write the report."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robustkernel._cli.console import Console
from robustkernel._models.review.guard import spare_work
from robustkernel._tables.formats.writing import check_format
from robustkernel._tables.messages import InputError


def check_outputs(inputs: Sequence[Path], *outputs: Path | None, copy: Path | None = None) -> None:
    """What a `copy` of the data may replace depends on the data, and is checked later."""
    wanted = [output for output in (*outputs, copy) if output is not None]
    for position, output in enumerate(wanted):
        for source in inputs:
            if _same(output, source) or source.resolve() in output.resolve().parents:
                raise InputError(f"Writing {output} would overwrite the input {source}. Rename it.")
        if any(_same(output, other) for other in wanted[:position]):
            raise InputError(f"{output} is named for two outputs. Give each its own file.")
        if cause := _obstacle(output):
            raise InputError(f"Cannot write {output}: {cause}. Choose another place.")
        if output is not copy:
            spare_work(output)


def check_table(output: Path | None) -> None:
    if output is not None:
        check_format(output)


def _same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _obstacle(output: Path) -> str | None:
    folder = output.resolve().parent
    if output.is_dir():
        return "it is a folder"
    if not folder.is_dir():
        return f"the folder {output.parent} does not exist"
    if output.exists() and not os.access(output, os.W_OK):
        return "it is read-only"
    if output.exists() and not output.is_file():
        return None
    try:
        with tempfile.TemporaryDirectory(dir=folder) as trial:
            Path(trial, output.name).touch()
    except OSError as error:
        return str(error.strerror).lower()
    return None


def write_report(
    console: Console, path: Path | None, sources: Sequence[Path], subject: Any, **parts: Any
) -> None:
    if path is None:
        return
    from robustkernel._report import page
    from robustkernel._report.content import Report

    names = ", ".join(source.name for source in sources)
    typed: dict[str, Any] = {"notes": console.remarks, "arguments": sys.argv[1:]}
    with console.working("Drawing the report"):
        report = Report.of(subject, source=names, **typed, **parts)
        page.write_report(path, report)
    console.say(f"Wrote the report to {path}.")
