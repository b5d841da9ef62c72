"""The sections on scores, probabilities, labels and notes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from robustkernel._models.reasons import Reason
from robustkernel._models.review.sheet import held_out_reasons
from robustkernel._models.swaps import label_suspects
from robustkernel._models.templates import estimator_of
from robustkernel._report import findings, fitted
from robustkernel._report.amounts import about_errors
from robustkernel._report.columns import importances_of
from robustkernel._report.section import Run, Section
from robustkernel._tables.messages import InputError
from robustkernel._tables.table import Table
from robustkernel.evaluation._curves import bins_of, curves_of

MAX_CURVES = 6  # more colours cannot be told apart

# These keep the page small enough to send. The review sheet has every row and value.
MAX_ROWS, MAX_VALUES, MAX_CHARACTERS = 100, 30, 400


class Grounds(NamedTuple):
    """What a reader needs to judge a suspect."""

    reasons: list[Reason]  # with their parts in the suggestion's lead over the label
    values: dict[str, str]


def comparison(run: Run) -> Iterator[Section]:
    if evaluation := run.report.evaluation:
        about: Any = about_errors if run.is_amount else findings.about_accuracy
        found = list(about(evaluation._summary, evaluation.method))
        yield Section("comparison", "Scores", {"scores": evaluation._summary}, found)


def classes(run: Run) -> Iterator[Section]:
    if run.scores:
        yield Section("scores", "Scores per class", {"scores": run.scores})
        yield Section("confusion", "Confusion matrix", {"scores": run.scores})


def labels(run: Run) -> Iterator[Section]:
    audit, fits = run.report.audit, run.report.fits
    if audit and (run.has_signal or (run.is_amount and len(audit.estimator.suspects_))):
        check = fitted.check_labels(audit)
        values = {"check": check, "evidence": _grounds(fits[0]) if fits else []}
        yield Section("suspects", "Suspect labels", values, list(findings.about_labels(check)))
        if check.flip_rates:
            yield Section("flips", "Flip rates", {"check": check})


def notes(run: Run) -> Iterator[Section]:
    if run.report.notes:
        yield Section("notes", "Notes on the data", {})


def probabilities(run: Run) -> Iterator[Section]:
    if not (run.scores and (forecast := run.scores.forecast) and (curves := curves_of(forecast))):
        return
    values = {
        "curves": sorted(curves, key=lambda each: each.average_precision)[:MAX_CURVES],
        "n_curves": len(curves),
        "bins": bins_of(forecast, run.scores.units),
        "positive": forecast.positive_class,
        "thresholds": forecast.thresholds() if run.report.evaluation else [],
    }
    yield Section("curves", "Probabilities", values)


def _grounds(model: Any) -> list[Grounds]:
    """For the worst suspects. A page is shared, so it shows only columns that the model uses."""
    estimator, material = estimator_of(model), getattr(model, "_material", None)
    worst = label_suspects(estimator)[:MAX_ROWS]
    if not (material and len(worst) and (columns := importances_of([model]))):
        return []
    reasons = held_out_reasons(model, material, worst, estimator.suggested_labels_[worst])
    table, shown = material.labelled.take(worst), {each.name for each in columns[:MAX_VALUES]}
    values = _values(table, [name for name in table.columns if name in shown])
    return list(map(Grounds, reasons, values))


def _values(table: Table, names: list[str]) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = [{} for _ in range(len(table))]
    for name in names:
        with suppress(InputError):  # a list has no text
            for row, text in zip(rows, table.columns[name].texts.by_row(), strict=True):
                row[name] = text[:MAX_CHARACTERS] + "…" * (len(text) > MAX_CHARACTERS)
    return rows
