"""The evidence for each view, and the rows in which one view disagrees with the rest."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robustkernel._models.swaps import compares_views, find_swaps
from robustkernel._models.templates import estimator_of, is_amount
from robustkernel._report.content import Audit
from robustkernel._report.findings import Finding, about_views
from robustkernel._report.fitted import mean_views, views_of
from robustkernel._report.section import Run, Section
from robustkernel._tables.messages import counted
from robustkernel._views.swaps import FALSE_DISCOVERY_RATE

_CLEAR = 2  # standard errors


class Estimate(NamedTuple):
    value: float
    error: float

    @property
    def text(self) -> str:
        return "-" if np.isnan(self.value) else f"{self.value:z.3f} ± {self.error:.3f}"


class ScoredView(NamedTuple):
    name: str
    rows: int
    alone: Estimate
    without: Estimate
    drop: Estimate
    weight: Estimate  # with its spread over the folds


class OddRow(NamedTuple):
    name: str
    label: str
    view: str
    quality: float


def sections(run: Run) -> Iterator[Section]:
    if not run.has_signal:
        return
    if scored := scored_views(run.model):
        values = {"scored": scored, "score": (score := view_score_name(run.model))}
        found = [about_scored_views(scored, score)]
        yield Section("view_scores", "Which views matter", values, found)
    # A model without folds or from an older file, or else those of nested cross-validation.
    elif views := views_of(run.model) or mean_views(list(map(estimator_of, run.report.fits))):
        yield Section("views", "View weights", {"views": views}, [about_views(views)])
    if run.report.audit and (odd := odd_rows(run.report.audit)):
        title = "Views that disagree with their row"
        yield Section(
            "swaps", title, {"odd": odd, "rate": FALSE_DISCOVERY_RATE}, [about_odd_rows(odd)]
        )


def view_score_name(model: Any) -> str:
    return "R²" if is_amount(model) else "AUC"


def scored_views(model: Any) -> list[ScoredView]:
    """Return the views, best alone first, or none if the model has not compared any."""
    if not compares_views(model):
        return []
    scores, weights = model.view_scores_, {view.name: view for view in views_of(model)}
    views = [
        ScoredView(
            name,
            int(scores["rows"][at]),
            *(Estimate(scores[k][at], scores[f"{k}_se"][at]) for k in ("alone", "without", "drop")),  # type: ignore[call-arg]
            Estimate(weights[name].weight, weights[name].spread or 0.0),
        )
        for at, name in enumerate(map(str, scores["view"]))
    ]
    return sorted(views, key=lambda view: -np.nan_to_num(view.alone.value))


def odd_rows(audit: Audit) -> list[OddRow]:
    names, labels = np.asarray(audit.row_names), np.asarray(audit.labels)
    return [
        OddRow(str(names[row]), str(labels[row]), str(view), quality)
        for row, view, quality in zip(*find_swaps(audit.estimator), strict=True)
        if audit.trusted is None or not audit.trusted[row]
    ]


def about_scored_views(views: list[ScoredView], score: str) -> Finding:
    first, second = views[:2]
    detail = f"Next is “{second.name}”, with {second.alone.value:.2f}."
    lead = first.alone.value - second.alone.value
    if lead < _CLEAR * np.hypot(first.alone.error, second.alone.error):
        detail += " The two are too close to rank."
    if needed := [view for view in views if view.drop.value > _CLEAR * view.drop.error]:
        most = max(needed, key=lambda view: view.drop.value)
        detail += f" The model loses most, {most.drop.value:.3f}, without “{most.name}”."
    else:
        detail += " No single view clearly adds to the others."
    headline = f"“{first.name}” is the best view alone, with an {score} of {first.alone.value:.2f}."
    return Finding(headline, detail, "view_scores")


def about_odd_rows(rows: list[OddRow]) -> Finding:
    view, count = Counter(row.view for row in rows).most_common(1)[0]
    return Finding(
        f"In {counted(len(rows), 'row')}, one view disagrees with the rest.",
        f"In {count:,} of them it is “{view}”. Check whether those samples were swapped.",
        "swaps",
    )
