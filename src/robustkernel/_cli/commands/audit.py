"""`robustkernel audit`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from robustkernel._cli.console import Console
from robustkernel._cli.crowd import show_annotators, show_consensus
from robustkernel._cli.describing import show_estimator, show_wrong_labels
from robustkernel._cli.fitting import fit_model
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags, SheetFlags, given
from robustkernel._cli.inputs import (
    is_model,
    load_table_model,
    read_batch,
    read_training,
    refuse_training_flags,
)
from robustkernel._cli.outputs import check_outputs, check_table, write_report
from robustkernel._estimators.tuned import Tuned
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.frame_training import known_labels
from robustkernel._models.probabilities import ProbabilityAudit
from robustkernel._models.review.corrected import write_corrected
from robustkernel._models.review.guard import spare_work
from robustkernel._models.review.headings import verdict_choices
from robustkernel._models.swaps import label_suspects
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import is_amount
from robustkernel._models.training import TrainingSet
from robustkernel._tables.formats.writing import write_table
from robustkernel._tables.labels import rows_with_amounts
from robustkernel._tables.messages import InputError, counted, warn
from robustkernel._tables.subjects import groups_in
from robustkernel.evaluation._prefit import find_overlap
from robustkernel.evaluation._splits import note_copies

_SHOWN_BESIDE_A_FILE = 10


def run(
    console: Console,
    data: list[Path],
    output: Path | None,
    report: Path | None,
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
    wanted: SheetFlags,
) -> None:
    _check_flags(data, output, report, columns, wanted)
    top = sys.maxsize if wanted.all else wanted.top
    rates = "auto" if settings.flip_rate is None else settings.flip_rate
    flags = given(columns) + given(settings) + given(wanted) + ["--report"] * (report is not None)
    flags = [flag for flag in flags if flag not in ("--top", "--all", "--flip-rate")]
    if is_model(data[0]):
        refuse_training_flags("audit", data, flags, "fit one on the data")
        judge = _judge_batch(load_table_model(data[0]), data[1:], columns, files, rates)
        found = _show(console, judge.audit(top), judge.estimator, output)
        console.result({"target": judge.target, "classes": _classes(judge.estimator)} | found)
        return

    if wanted.probabilities:
        allowed = (
            "--target",
            "--id",
            "--groups",
            "--corrections",
            "--corrected",
            "--probabilities",
        )
        if unused := [flag for flag in flags if flag not in allowed]:
            raise InputError(f"--probabilities fits no model, so leave out {', '.join(unused)}.")
        columns = replace(columns, drop=["*"], task="classification")
    is_enough = bool(wanted.probabilities or columns.votes or columns.annotator)
    rows = read_training(console, data, columns, files, settings, needs_features=not is_enough)
    if wanted.unlabelled and not len(rows.unlabelled):
        raise InputError("--unlabelled has nothing to rank: every row has a label or a verdict.")
    if wanted.corrected is not None:
        _write_copy(console, wanted.corrected, data, files, rows)
    result: dict[str, Any] = {"target": rows.plan.target, "rows": len(rows.y)}
    if wanted.probabilities:
        names = rows.table.glob(",".join(wanted.probabilities), "--probabilities")
        audit = ProbabilityAudit(rows, list(dict.fromkeys(names)), rates)
        result |= {"classes": audit.classes_, "beats_chance": audit._beats_chance}
        result |= _show(console, audit.audit(top), audit, output)
    elif rows.votes is not None and not (rows.plan.features.names or rows.table.matrix is not None):
        if report is not None or wanted.unlabelled:
            raise InputError("--report and --unlabelled need features, and there are only votes.")
        console.say("There are no features, so the votes alone give the consensus.")
        alone = CrowdClassifier()._fit_votes_alone(rows.votes)
        result |= show_annotators(console, alone)
        result |= show_consensus(console, alone, rows, wanted.top, output)
    else:
        model, crowd = fit_model(rows, settings, verbose=console.shows_progress)
        note_copies(model.estimator._n_copies)
        result |= show_estimator(console, model.estimator)
        if crowd is not None and not wanted.unlabelled:
            result |= show_annotators(console, crowd)
            result |= show_consensus(console, crowd, rows, wanted.top, output)
        else:
            with console.working("Finding the reasons"):
                sheet, crowd = model.audit(top, unlabelled=wanted.unlabelled), None
            result |= _show(console, sheet, model.estimator, output, len(rows.unlabelled))
        write_report(console, report, data, crowd or model, command="audit", groups=rows.groups)
    console.result(result)


def _judge_batch(
    model: TableEstimator, paths: list[Path], columns: ColumnFlags, files: FileFlags, rates: Any
) -> TableEstimator:
    if not isinstance(model.estimator, Tuned):
        raise InputError(
            "An audit needs probabilities or intervals, which only a tuned model gives."
        )
    table, labels, review = read_batch(model, paths, columns, files)
    model.target_ = labels.name
    model._id = table.find(columns.id, "--id").name if columns.id else model._id
    by_row: dict[str, Any] = {}
    if not is_amount(model):
        positions, codes = known_labels(labels, classes := model.estimator.classes_)
        true = pd.Series(classes[codes], positions, object).reindex(review.sources[positions])
    elif rates == "auto":
        positions, codes = rows_with_amounts(labels)
        true = pd.Series(review.corrected(labels.name).columns[labels.name].numbers()[positions])
    else:
        raise InputError("This model predicts an amount, which has no --flip-rate.")
    if columns.groups:
        by_row["groups"] = groups_in(table.find(columns.groups, "--groups").take(positions))
    if review.verdicts:
        by_row["verdicts"] = true.where(review.trusted[positions]).to_numpy()
    kept = ~review.dropped[positions]
    by_row = {name: values[kept] for name, values in by_row.items()}
    judge = model._judging(
        table, positions[kept], codes[kept], by_row, *[rates] * (not is_amount(model))
    )
    if find_overlap(model.estimator, model.encoder.transform(table)).whole:
        warn(
            "The model was fitted on these rows, and has partly learned their wrong labels. Audit "
            "them without the model."
        )
    return judge


def _check_flags(
    data: list[Path],
    output: Path | None,
    report: Path | None,
    columns: ColumnFlags,
    wanted: SheetFlags,
) -> None:
    if wanted.all and wanted.top is not None:
        raise InputError("Use either --top or --all.")
    if wanted.corrected is not None and (columns.votes or columns.annotator):
        raise InputError("--corrected rewrites labels, not votes. -o writes the consensus.")
    if wanted.corrected is not None and not columns.corrections:
        raise InputError("--corrected applies the verdicts in a sheet: add --corrections FILE.")
    check_outputs([*data, *(columns.corrections or ())], output, report, copy=wanted.corrected)
    check_table(wanted.corrected)
    check_table(output)


def _write_copy(
    console: Console, path: Path, data: list[Path], files: FileFlags, rows: TrainingSet
) -> None:
    assert rows.review is not None
    spare_work(path, rows.whole.columns)
    header = files.header is not False or files.transpose
    write_corrected(path, data, files.encoding, rows.review, rows.plan, header=header)
    layout = ", as one table with a row per sample" * (files.transpose or len(data) > 1)
    console.say(f"Wrote the corrected data to {path}{layout}.")


def _show(
    console: Console, sheet: pd.DataFrame, estimator: Any, output: Path | None, waiting: int = 0
) -> dict[str, Any]:
    """Write and print the sheet, and return it for JSON. `waiting` rows have no label."""
    if output is not None:  # an amount is typed, and not picked from a list
        choices = verdict_choices(classes) if (classes := _classes(estimator)) else []
        write_table(output, [sheet], choices={"verdict": choices})
    findings = sheet.iloc[:, : list(sheet).index("verdict")]
    unlabelled = "score" not in findings
    n_suspects, n_rows = len(label_suspects(estimator)), len(estimator.label_quality_)
    result = {
        "rows": n_rows,
        "unlabelled" if unlabelled else "suspects": findings.to_dict("records"),
        "n_suspects": n_suspects,
        "flip_rates": getattr(estimator, "flip_rates_", None),
    }
    count = estimator._label_count
    if unlabelled:
        console.say(f"Rows without a label: {waiting:,}. Label these first.", "bold")
        findings = findings.drop(columns="given_label")
        legend = "The margin is the gap between the two likeliest classes' probabilities."
        legend = "The widest expected ranges come first." if is_amount(estimator) else legend
    else:
        result |= show_wrong_labels(console, estimator)
        n_labels = n_rows if estimator._subjects is None else count.labels
        console.say(f"Labels that look wrong: {n_suspects:,} of {n_labels:,}.", "bold")
        where = "Where a row is unusual" if is_amount(estimator) else "Where classes overlap"
        legend = (
            f"The score estimates the chance that the given label is right. {where}, a right label "
            "can be listed."
        )
    if len(findings):
        shown = findings if output is None else findings.head(_SHOWN_BESIDE_A_FILE)
        _table(console, shown.drop(columns="suggestion_probability", errors="ignore"))
        console.say(f"{legend} Rows are numbered as in the file, header included.")
    elif count.checked < count.labels:
        console.say("--top N lists the N most doubtful labels all the same.")
    if waiting and not unlabelled:
        console.say(f"--unlabelled ranks the {counted(waiting, 'row')} without a label.")
    if output is not None:
        noun = "suspect" if len(findings) == n_suspects and not unlabelled else "row"
        advice = " Fill in its verdicts, and pass it back with --corrections." * bool(len(findings))
        console.say(f"Wrote {counted(len(findings), noun)} to {output}.{advice}")
    return result


def _classes(estimator: Any) -> list[Any]:
    return [] if is_amount(estimator) else estimator.classes_.tolist()


def _table(console: Console, shown: pd.DataFrame) -> None:
    figures = [name for name in ("score", "margin") if name in shown]
    cells = shown.assign(**{name: shown[name].map("{:.3f}".format) for name in figures})
    align = "".join("r" if name in ("row", *figures) else "l" for name in shown)
    console.table(list(shown), cells.itertuples(index=False), align)
