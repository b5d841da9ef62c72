"""`robustkernel fit`."""

from pathlib import Path

from robustkernel._cli.console import Console
from robustkernel._cli.crowd import show_annotators
from robustkernel._cli.describing import show_estimator, show_wrong_labels
from robustkernel._cli.fitting import fit_model
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags
from robustkernel._cli.inputs import read_training
from robustkernel._cli.outputs import check_outputs, write_report
from robustkernel._models.swaps import label_suspects
from robustkernel._models.templates import is_amount
from robustkernel._persistence import save
from robustkernel._tables.messages import InputError
from robustkernel.evaluation._splits import note_copies


def run(
    console: Console,
    data: list[Path],
    output: Path,
    report: Path | None,
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
    scheduler: str | None,
) -> None:
    check_outputs([*data, *(columns.corrections or ())], output, report)
    if output.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".arff", ".html"):
        raise InputError(f"-o names the model file, such as model.rk; {output} is not one.")
    if scheduler is not None and columns.corrections:
        raise InputError(
            "--corrections needs the whole table in one process. Leave out --scheduler, or fit "
            "the copy that `audit --corrected` writes."
        )
    if scheduler is not None and (columns.votes or columns.annotator):
        raise InputError("Votes need the whole table in one process. Leave out --scheduler.")
    crowd = None
    if scheduler is None:
        rows = read_training(console, data, columns, files, settings)
        model, crowd = fit_model(rows, settings, verbose=console.shows_progress)
        groups = rows.groups
    else:
        from robustkernel._cli import cluster

        model, groups = cluster.fit(console, scheduler, data, columns, files, settings)
    # Ids may be people's names, and no command needs them from the file.
    save((crowd or model)._without_ids(), output)
    estimator = model.estimator
    note_copies(estimator._n_copies)
    result = show_estimator(console, estimator) | show_annotators(console, crowd)
    result |= show_wrong_labels(console, estimator)
    count, suspects = len(estimator.label_quality_), len(label_suspects(estimator))
    console.say(
        f"Labels that look wrong: {suspects:,} of {count:,}. `robustkernel audit` lists them."
        if crowd is None
        else "`robustkernel audit` gives each row's consensus, and those most worth another vote."
    )
    score = "its error" if is_amount(model) else "accuracy"
    console.say(f"For an estimate of {score}, run `robustkernel evaluate` on the same data.")
    console.say(f"Saved the model to {output}.")
    write_report(console, report, data, crowd or model, groups=groups)
    console.result(
        {"model": output, "target": model.target, "rows": count, "n_suspects": suspects} | result
    )
