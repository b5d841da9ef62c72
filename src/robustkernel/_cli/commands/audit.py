"""`robustkernel audit`."""

import sys
from pathlib import Path

import pandas as pd

from robustkernel._cli.console import Console
from robustkernel._cli.crowd import show_annotators, show_consensus
from robustkernel._cli.describing import show_estimator
from robustkernel._cli.fitting import fit_model
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags, SheetFlags
from robustkernel._cli.inputs import read_training
from robustkernel._cli.outputs import check_outputs, check_table, write_report
from robustkernel._models.review.corrected import write_corrected
from robustkernel._models.review.guard import spare_work
from robustkernel._models.review.headings import verdict_choices
from robustkernel._models.swaps import label_suspects
from robustkernel._models.training import TrainingSet
from robustkernel._tables.formats.writing import write_table
from robustkernel._tables.messages import InputError, counted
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
    rows = read_training(console, data, columns, files, settings)
    if wanted.unlabelled and not len(rows.unlabelled):
        raise InputError("--unlabelled has nothing to rank: every row has a label or a verdict.")
    if wanted.corrected is not None:
        _write_copy(console, wanted.corrected, data, files, rows)
    model, crowd = fit_model(rows, settings, verbose=console.shows_progress)
    estimator = model.estimator
    if crowd is not None and not wanted.unlabelled:
        note_copies(estimator._n_copies)
        result = show_estimator(console, estimator) | show_annotators(console, crowd)
        result |= show_consensus(console, crowd, rows, wanted.top, output)
        write_report(console, report, data, crowd, command="audit", groups=rows.groups)
        console.result({"target": rows.plan.target, "rows": len(rows.y)} | result)
        return
    with console.working("Finding the reasons"):
        sheet = model.audit(sys.maxsize if wanted.all else wanted.top, unlabelled=wanted.unlabelled)
    if output is not None:
        write_table(output, [sheet], choices={"verdict": verdict_choices(model.classes_)})
    note_copies(estimator._n_copies)
    result = show_estimator(console, estimator)
    n_suspects = len(label_suspects(estimator))
    findings = sheet.iloc[:, : list(sheet).index("verdict")]
    _show(console, findings, rows, n_suspects, wanted.unlabelled, output)
    write_report(console, report, data, model, command="audit", groups=rows.groups)
    found = {
        "unlabelled" if wanted.unlabelled else "suspects": findings.to_dict("records"),
        "n_suspects": n_suspects,
        "flip_rates": estimator.flip_rates_,
    }
    console.result({"target": rows.plan.target, "rows": len(rows.y)} | result | found)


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
    console: Console,
    findings: pd.DataFrame,
    rows: TrainingSet,
    n_suspects: int,
    unlabelled: bool,
    output: Path | None,
) -> None:
    waiting = len(rows.unlabelled)
    if unlabelled:
        console.say(f"Rows without a label: {waiting:,}. Label these first.", "bold")
        findings = findings.drop(columns="given_label")
        legend = "The margin is the gap between the two likeliest classes' probabilities."
    else:
        console.say(f"Labels that look wrong: {n_suspects:,} of {len(rows.y):,}.", "bold")
        legend = (
            "The score estimates the chance that the given label is right. Where classes overlap, "
            "a right label can be listed."
        )
    if len(findings):
        shown = findings if output is None else findings.head(_SHOWN_BESIDE_A_FILE)
        _table(console, shown.drop(columns="suggestion_probability"))
        console.say(f"{legend} Rows are numbered as in the file, header included.")
    elif rows.trusted is None or not rows.trusted.all():
        console.say("--top N lists the N most doubtful labels all the same.")
    if waiting and not unlabelled:
        console.say(f"--unlabelled ranks the {counted(waiting, 'row')} without a label.")
    if output is not None:
        noun = "suspect" if len(findings) == n_suspects and not unlabelled else "row"
        advice = " Fill in its verdicts, and pass it back with --corrections." * bool(len(findings))
        console.say(f"Wrote {counted(len(findings), noun)} to {output}.{advice}")


def _table(console: Console, shown: pd.DataFrame) -> None:
    figures = [name for name in ("score", "margin") if name in shown]
    cells = shown.assign(**{name: shown[name].map("{:.3f}".format) for name in figures})
    align = "".join("r" if name in ("row", *figures) else "l" for name in shown)
    console.table(list(shown), cells.itertuples(index=False), align)
