"""One section of the page, and the run that it is made from.

To add one, write a function from a `Run` to its `Section`s, list it in `page.SECTIONS`, and give
each section a template in `templates/sections`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from robustkernel._models.templates import is_amount
from robustkernel._report import fitted
from robustkernel._report.content import Report
from robustkernel._report.findings import Finding
from robustkernel.evaluation._scores import Scores, out_of_fold_scores


class Section(NamedTuple):
    name: str  # of its template, and its id in the page
    title: str
    values: Mapping[str, object]  # what the template sees, beside `report`
    findings: Sequence[Finding] = ()  # its lines in the page's opening


@dataclass(frozen=True)
class Run:
    """A report, and what several sections derive from it."""

    report: Report

    @property
    def model(self) -> Any:
        """The fitted estimator, or None after nested cross-validation."""
        report = self.report
        return report.audit.estimator if report.model is None and report.audit else report.model

    @property
    def beats_chance(self) -> bool:
        """The page's one verdict. Rows that tested the model overrule its own search."""
        evaluation = self.report.evaluation
        return evaluation.beats_chance if evaluation else fitted.beats_chance(self.model)

    @property
    def has_signal(self) -> bool:
        """If not, nothing can be said of labels, columns or views."""
        return self.beats_chance and fitted.beats_chance(self.model)

    @property
    def is_amount(self) -> bool:
        evaluation = self.report.evaluation
        return evaluation._rows.is_amount if evaluation else is_amount(self.model)

    @cached_property
    def scores(self) -> Scores | None:
        """Those of classes."""
        if self.is_amount:
            return None
        if evaluation := self.report.evaluation:
            return evaluation._summary
        audit = self.report.audit
        return out_of_fold_scores(audit.estimator, audit.labels, audit.groups) if audit else None
