"""Render a report as one HTML page that needs no other file, script or network."""

import os
import platform
import re
import shlex
from collections.abc import Iterator
from datetime import date
from importlib.metadata import version

import jinja2

from robustkernel import __version__
from robustkernel._io.atomic import atomic_path
from robustkernel._report import findings, fitted
from robustkernel._report.content import Report
from robustkernel._report.scores import Scores, score

# Control characters, overrides of the writing direction, and the surrogates of odd file names.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    """Write the report's page to `path`, atomically."""
    page = render(report)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def render(report: Report) -> str:
    """Return the report's page."""
    model = report.audit.estimator if report.model is None and report.audit else report.model
    signal = fitted.beats_chance(model) and (
        not report.evaluation or report.evaluation.beats_chance
    )
    scores, views = _scores(report), fitted.views_of(model) if signal else []
    check = fitted.check_labels(report.audit) if report.audit and signal else None
    opening = [] if signal else [findings.about_chance()]
    page = _template().render(
        report=report,
        scores=scores,
        views=views,
        check=check,
        findings=[*opening, *_findings(report, scores, views, check)],
        chosen=fitted.chosen_settings(model),
        command_line=shlex.join(["robustkernel", *report.arguments]),
        versions=_versions(),
        today=date.today().isoformat(),
    )
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], page)


def _scores(report: Report) -> Scores | None:
    if evaluation := report.evaluation:
        return score(evaluation.labels, evaluation.predictions, evaluation.peers)
    return fitted.out_of_fold_agreement(report.audit) if report.audit else None


def _findings(
    report: Report, scores: Scores | None, views: list[fitted.View], check: fitted.LabelCheck | None
) -> Iterator[findings.Finding]:
    if scores and report.evaluation:
        yield from findings.about_accuracy(scores, report.evaluation.method)
    if check:
        yield from findings.about_labels(check)
    if views:
        yield findings.about_views(views)
    if scores and not report.evaluation:
        yield findings.about_missing_accuracy()


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")}
    return {"robustkernel": __version__, "Python": platform.python_version(), **libraries}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("robustkernel._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=findings.percent, thousands="{:,}".format)
    return environment.get_template("page.html")
