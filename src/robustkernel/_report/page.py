"""Render a report as one HTML page that needs no other file, script or network."""

import os
import re
from datetime import date
from pathlib import Path
from typing import Any

import jinja2

from robustkernel._models.review.guard import spare_work
from robustkernel._report import amounts, columns, crowd, findings, repeat, sections, view_scores
from robustkernel._report.content import Report
from robustkernel._report.section import Run, Section
from robustkernel._report.wrong_labels import about_wrong_labels
from robustkernel._tables.formats.atomic import atomic_path

# In the page's order. Each yields its sections, or none if the run has no data for them.
SECTIONS = (
    sections.comparison,
    crowd.sections,
    sections.classes,
    sections.probabilities,
    amounts.sections,
    sections.labels,
    columns.sections,
    view_scores.sections,
    sections.notes,
    repeat.sections,
)

# Control characters, overrides of the writing direction, and the surrogates of odd file names.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def report(model_or_evaluation: Any, path: str | os.PathLike[str] | None = None) -> str:
    """Return the HTML page that a command's `--report` writes, and write it if a `path` is given.

    Parameters
    ----------
    model_or_evaluation : fitted model or Evaluation
        A model's page shows its audit, columns and views. That of an evaluation shows its scores,
        peers and curves.
    path : str or path, optional
        A file that exists is replaced, unless it is a review sheet that someone has worked on.

    Returns
    -------
    str
        One page that needs no other file, script or network.
    """
    content = Report.of(model_or_evaluation)
    if path is None:
        return render(content)
    spare_work(Path(path))
    return write_report(path, content)


def write_report(path: str | os.PathLike[str], report: Report) -> str:
    """Write the report's page to `path`, atomically."""
    page = render(report)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return page


def render(report: Report) -> str:
    """Return the report's page."""
    run, environment = Run(report), _environment()
    shown = [section for make in SECTIONS for section in make(run)]
    found = [finding for section in shown for finding in section.findings]
    scores = "predicted" if run.is_amount else "scores"
    if not run.beats_chance:
        found.insert(0, findings.about_chance(scores))
    elif report.audit and (wrong := about_wrong_labels(report.audit.estimator)):
        found.insert(0, wrong)
    if report.audit and not report.evaluation:
        found.append(findings.about_missing_accuracy(scores))

    def body(section: Section) -> str:
        template = environment.get_template(f"sections/{section.name}.html")
        return template.render(report=report, is_amount=run.is_amount, **section.values)

    page = environment.get_template("page.html").render(
        report=report, findings=found, sections=shown, body=body, today=date.today().isoformat()
    )
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], page)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("robustkernel._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=findings.percent, thousands="{:,}".format)
    return environment
