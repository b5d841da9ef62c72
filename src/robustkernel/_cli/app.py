"""The commands' flags and help. Each imports its work only when it runs, so help is instant."""

from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from robustkernel import __version__
from robustkernel._cli.flags import (
    ColumnFlags,
    Device,
    FileFlags,
    Id,
    Json,
    ModelFlags,
    ReportFile,
    Scheduler,
    SheetFlags,
    with_groups,
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    # Rich would double the time to print help, and its tracebacks would show users' data.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["--help", "-h"],
        "max_content_width": 100,
        # Typer would import pydantic to check None, and double the time to a command's help.
        "default_map": {"help": False},
    },
)

Data = Annotated[
    list[Path],
    Argument(metavar="DATA", help="A table, or one file per view.", show_default=False),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from `fit`.", show_default=False)]
TableFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .xlsx or .parquet."),
]


def _run(command: str, as_json: bool, *arguments: Any) -> None:
    from robustkernel._cli.console import running

    with running(as_json) as console:
        import_module(f"robustkernel._cli.commands.{command}").run(console, *arguments)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"robustkernel {__version__}")
        raise typer.Exit


@app.callback()
def program(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Predict a class or an amount from a table whose labels are partly wrong.

    Reads CSV, TSV, Excel, ODS, Parquet, ARFF, LIBSVM and kernels in .npy or .npz.

    \b
    Examples:
      robustkernel demo
      robustkernel fit patients.csv --target diagnosis -o model.rk
      robustkernel predict model.rk new.csv -o predictions.csv
      robustkernel audit patients.csv --target diagnosis --report audit.html
    """


@app.command()
@with_groups
def fit(
    *,
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ],
    columns: ColumnFlags,
    report: ReportFile = None,
    as_json: Json = False,
    files: FileFlags,
    settings: ModelFlags,
    scheduler: Scheduler = None,
) -> None:
    """Tune a model, weigh its views, and save it.

    \b
    Examples:
      robustkernel fit data.csv --target label -o model.rk
      robustkernel fit harvest.csv --target yield --task regression -o model.rk
      robustkernel fit omics.csv -t subtype --view mrna='mrna_*' --view protein='protein_*' -o m.rk
      robustkernel fit mrna.csv protein.csv labels.csv --id sample -t subtype -o model.rk
    """
    _run("fit", as_json, data, output, report, columns, files, settings, scheduler)


@app.command()
@with_groups
def predict(
    *,
    model: Model,
    data: Data,
    output: TableFile = None,
    id: Id = None,
    explain: Annotated[
        int, Option(metavar="N", min=0, help="Add each row's N main reasons.", show_default=False)
    ] = 0,
    threshold: Annotated[
        list[str] | None,
        Option(metavar="CLASS=P", help="Answer this class if its probability is at least P."),
    ] = None,
    confidence: Annotated[
        float | None,
        Option(metavar="P", help="Add a set of classes, or an interval, that is right so often."),
    ] = None,
    as_json: Json = False,
    files: FileFlags,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Predict a label and class probabilities, or an amount, for each row.

    Columns match by name, and extra ones are ignored. Without -o, prints CSV.

    \b
    Examples:
      robustkernel predict model.rk new.csv -o predictions.csv
      robustkernel predict model.rk new_mrna.csv new_protein.csv -o predictions.xlsx
      robustkernel predict model.rk new.csv --threshold fraud=0.1
      robustkernel predict model.rk new.csv --confidence 0.9
    """
    asked = explain, threshold, confidence
    _run("predict", as_json, model, data, output, id, files, device, scheduler, *asked)


@app.command()
@with_groups
def audit(
    *,
    data: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] DATA",
            help="Labelled data, after a saved model if that is to judge a new batch.",
            show_default=False,
        ),
    ],
    output: TableFile = None,
    wanted: SheetFlags,
    columns: ColumnFlags,
    report: ReportFile = None,
    as_json: Json = False,
    files: FileFlags,
    settings: ModelFlags,
) -> None:
    """Estimate how many labels are wrong, and list those to check, worst first.

    \b
    Examples:
      robustkernel audit data.csv --target label
      robustkernel audit data.xlsx -t label --id sample -o suspects.xlsx --report audit.html
      robustkernel audit data.csv -t label --corrections suspects.xlsx --corrected clean.csv
      robustkernel audit data.csv -t label --unlabelled --top 50 -o next.xlsx
      robustkernel audit model.rk new_batch.csv
      robustkernel audit scored.csv -t label --probabilities 'probability_*'
    """
    _run("audit", as_json, data, output, report, columns, files, settings, wanted)


@app.command()
@with_groups
def evaluate(
    *,
    data: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] DATA",
            help="Labelled data, after a saved model if that is what to test.",
            show_default=False,
        ),
    ],
    columns: ColumnFlags,
    noise: Annotated[
        float | None,
        Option(metavar="SHARE", help="Flip or swap this share of training labels, such as 0.2."),
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write each row's held-out prediction.")
    ] = None,
    report: ReportFile = None,
    as_json: Json = False,
    files: FileFlags,
    settings: ModelFlags,
) -> None:
    """Estimate accuracy, or an amount's errors, on rows that the model has not seen.

    Tests a saved model, or else runs nested cross-validation beside a tuned SVC or SVR, a linear
    model and gradient boosting.

    \b
    Examples:
      robustkernel evaluate model.rk test.csv
      robustkernel evaluate data.csv --target label --report evaluation.html
      robustkernel evaluate data.csv --target label --noise 0.2
      robustkernel evaluate data.csv --target label --groups patient --predictions held_out.csv
    """
    _run("evaluate", as_json, data, noise, predictions, report, columns, files, settings)


@app.command()
def inspect(model: Model, as_json: Json = False) -> None:
    """Show a saved model's classes, columns and settings.

    \b
    Examples:
      robustkernel inspect model.rk
      robustkernel inspect model.rk --json
    """
    _run("inspect", as_json, model)


@app.command()
def demo(as_json: Json = False) -> None:
    """Spoil the labels of real data sets, and compare with the usual models.

    \b
    Example:
      robustkernel demo
    """
    _run("demo", as_json)
