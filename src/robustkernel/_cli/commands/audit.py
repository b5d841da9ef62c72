"""`robustkernel audit`."""

from pathlib import Path

import pandas as pd

from robustkernel._cli.console import Console
from robustkernel._cli.describing import audit_of, note_copies, settings_of, show_estimator
from robustkernel._cli.fitting import fit_model
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags
from robustkernel._cli.inputs import read_training
from robustkernel._cli.outputs import check_outputs, write_report
from robustkernel._io.messages import counted
from robustkernel._io.writing import check_format, write_table

_SHOWN_BESIDE_A_FILE = 10


def run(
    console: Console,
    data: list[Path],
    output: Path | None,
    report: Path | None,
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
) -> None:
    check_outputs(data, output, report)
    if output is not None:
        check_format(output)
    rows = read_training(console, data, columns, files, settings)
    model = fit_model(rows, settings, verbose=console.shows_progress)
    estimator, suspects = model.estimator, model.audit()
    if output is not None:
        write_table(output, [suspects])
    note_copies(estimator._n_copies)
    result = show_estimator(console, estimator)
    _show(console, suspects, len(rows.y), output)
    parts = {"audit": audit_of(rows, estimator), "settings": settings_of(estimator)}
    write_report(console, report, data, command="audit", target=rows.plan.target, **parts)
    found = {"suspects": suspects.to_dict("records"), "flip_rates": estimator.flip_rates_}
    console.result({"target": rows.plan.target, "rows": len(rows.y)} | result | found)


def _show(console: Console, suspects: pd.DataFrame, count: int, output: Path | None) -> None:
    console.say(f"Labels that look wrong: {len(suspects):,} of {count:,}.", "bold")
    if len(suspects):
        shown = suspects if output is None else suspects.head(_SHOWN_BESIDE_A_FILE)
        cells = [(*row[:-1], f"{row[-1]:.3f}") for row in shown.itertuples(index=False)]
        console.table(list(shown.columns), cells, "lrllr"[-shown.shape[1] :])
        console.say(
            "The score estimates the chance that the given label is right. Rows are numbered as "
            "in the file, header included. Where classes overlap, a right label can be listed."
        )
    if output is not None:
        console.say(f"Wrote {counted(len(suspects), 'suspect')} to {output}.")
