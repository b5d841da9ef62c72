"""The sections that need no file of their own."""

from collections.abc import Iterator

from robustkernel._report import findings, fitted
from robustkernel._report.evidence import evidence_for
from robustkernel._report.scores import TITLES, show, show_interval
from robustkernel._report.section import Run, Section


def comparison(run: Run) -> Iterator[Section]:
    if evaluation := run.report.evaluation:
        formats = {"titles": TITLES, "show": show, "show_interval": show_interval}
        values = {"scores": evaluation.scores, **formats}
        found = list(findings.about_accuracy(evaluation.scores, evaluation.method))
        yield Section("comparison", "Scores", values, found)


def classes(run: Run) -> Iterator[Section]:
    if run.scores:
        yield Section("scores", "Scores per class", {"scores": run.scores})
        yield Section("confusion", "Confusion matrix", {"scores": run.scores})


def labels(run: Run) -> Iterator[Section]:
    audit, fits = run.report.audit, run.report.fits
    if audit and run.has_signal:
        check = fitted.check_labels(audit)
        values = {"check": check, "evidence": evidence_for(fits[0]) if fits else []}
        yield Section("suspects", "Suspect labels", values, list(findings.about_labels(check)))
        yield Section("flips", "Flip rates", {"check": check})


def notes(run: Run) -> Iterator[Section]:
    if run.report.notes:
        yield Section("notes", "Notes on the data", {})
