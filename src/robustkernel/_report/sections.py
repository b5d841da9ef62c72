"""The sections that need no file of their own."""

import platform
import shlex
from collections.abc import Iterator
from importlib.metadata import version

from robustkernel import __version__
from robustkernel._report import findings, fitted
from robustkernel._report.section import Run, Section


def scores(run: Run) -> Iterator[Section]:
    if run.scores:
        evaluation, values = run.report.evaluation, {"scores": run.scores}
        found = list(findings.about_accuracy(run.scores, evaluation.method)) if evaluation else []
        yield Section("scores", "Scores per class", values, found)
        yield Section("confusion", "Confusion matrix", values)


def labels(run: Run) -> Iterator[Section]:
    if run.report.audit and run.has_signal:
        check = fitted.check_labels(run.report.audit)
        found = list(findings.about_labels(check))
        yield Section("suspects", "Suspect labels", {"check": check}, found)
        yield Section("flips", "Flip rates", {"check": check})


def views(run: Run) -> Iterator[Section]:
    if run.has_signal and (views := fitted.views_of(run.model)):
        yield Section("views", "View weights", {"views": views}, [findings.about_views(views)])


def notes(run: Run) -> Iterator[Section]:
    if run.report.notes:
        yield Section("notes", "Notes on the data", {})


def settings(run: Run) -> Iterator[Section]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")}
    values = {
        "command_line": shlex.join(["robustkernel", *run.report.arguments]),
        "chosen": fitted.chosen_settings(run.model),
        "versions": {"robustkernel": __version__, "Python": platform.python_version(), **libraries},
    }
    yield Section("settings", "Settings to repeat this run", values)
