"""The sections on annotators, and on the rows most worth another vote."""

from collections.abc import Iterator

import numpy as np

from robustkernel._report.annotators import Annotator, annotators_of
from robustkernel._report.findings import Finding, percent
from robustkernel._report.section import Run, Section
from robustkernel._tables.messages import counted

# Few enough to keep the page small enough to send.
MAX_ANNOTATORS, MAX_CONFUSIONS, MAX_ROWS = 1000, 50, 20


def sections(run: Run) -> Iterator[Section]:
    crowd, audit = run.report.crowd, run.report.audit
    if crowd is None or audit is None:
        return
    everyone = annotators_of(crowd)
    values = {
        "count": len(everyone),
        "annotators": everyone[:MAX_ANNOTATORS],
        "busiest": sorted(everyone, key=lambda each: -each.votes)[:MAX_CONFUSIONS],
    }
    largest = float(crowd.consensus_proba_.mean(axis=0).max())
    yield Section("annotators", "Annotators", values, [_finding(everyone, largest)])
    first = crowd.relabel_order_[:MAX_ROWS]
    columns = np.asarray(audit.row_names), crowd.consensus_, crowd.consensus_proba_.max(axis=1)
    rows = list(zip(*(each[first] for each in (*columns, crowd.relabel_gain_)), strict=True))
    yield Section("relabel", "Worth another vote", {"rows": rows, "row_title": audit.row_title})


def _finding(annotators: list[Annotator], largest_class: float) -> Finding:
    votes = sum(each.votes for each in annotators)
    right = sum(each.votes * each.accuracy for each in annotators) / votes
    headline = (
        f"About {percent(right, 0)} of the {counted(votes, 'vote')} by "
        f"{counted(len(annotators), 'annotator')} look right."
    )
    worst = annotators[0]
    detail = "No annotator is clearly less accurate than the crowd."
    if worst.at_best < right:
        detail = (
            f"“{worst.name}” is clearly less accurate, with {percent(worst.accuracy, 0)} "
            f"of {counted(worst.votes, 'vote')}. Always giving the largest class would score "
            f"{percent(largest_class, 0)}."
        )
    return Finding(headline, detail, "annotators")
