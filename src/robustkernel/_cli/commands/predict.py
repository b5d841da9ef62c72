"""`robustkernel predict`."""

import io
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from robustkernel._cli.console import Console, printable
from robustkernel._cli.flags import FileFlags
from robustkernel._cli.inputs import as_view, load_table_model, read_files, read_options
from robustkernel._cli.outputs import check_outputs, check_table
from robustkernel._cli.predicting import Predicted, predict_table
from robustkernel._cli.threshold import Threshold
from robustkernel._models.reasons import can_explain
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import is_amount
from robustkernel._tables.encoding.encoder import ColumnEncoder, warn_of_empty
from robustkernel._tables.formats.reading import read_parts
from robustkernel._tables.formats.writing import write_delimited, write_table
from robustkernel._tables.messages import InputError, counted, listed, log, warn
from robustkernel._tables.views import describe_absence

# Above this share of a column's cells, imputing is worth a warning.
_MANY_GAPS = 0.2


def run(
    console: Console,
    model_path: Path,
    data: list[Path],
    output: Path | None,
    id_name: str | None,
    files: FileFlags,
    device: str | None,
    scheduler: str | None,
    explain: int,
    thresholds: list[str] | None,
    confidence: float | None,
) -> None:
    if output == Path("-"):
        output = None
    if output is not None:
        check_outputs([model_path, *data], output)
        check_table(output)
    elif console.as_json:
        raise InputError("--json prints a summary, so the predictions need a file: add -o FILE.")
    if output is None:
        console.speak_on_stderr()
    model = load_table_model(model_path)
    _check_asked(model, model_path, explain, confidence)
    asked = explain, Threshold.parse(thresholds, model), confidence
    options = replace(read_options(files, model), id=id_name or model._id)
    if scheduler is not None:
        from robustkernel._cli import cluster

        parts = cluster.predict(scheduler, data, options, model, id_name, device, *asked)
    elif len(data) == 1:
        known = data[0], list(model.views_), options.wanted
        tables = (as_view(table, *known) for table in read_parts(data[0], options))
        parts = (predict_table(table, model, id_name, device, *asked) for table in tables)
    else:
        table, _ = read_files(data, options, options.id, [], list(model.views_))
        parts = iter([predict_table(table, model, id_name, device, *asked)])
    classes = [] if is_amount(model) else model.estimator.classes_.tolist()
    counts: Counter[object] = Counter(dict.fromkeys(classes, 0))
    if output is None:
        _print(_frames(parts, counts, model))
        return
    with console.working("Predicting"):
        write_table(output, _frames(parts, counts, model))
    if classes:
        console.table(["Prediction", "Rows"], [(k, f"{n:,}") for k, n in counts.items()], "lr")
    console.say(f"Wrote {counted(counts.total(), 'prediction')} to {output}.")
    console.result(
        {"output": output, "rows": counts.total(), "counts": counts if classes else None}
    )


def _check_asked(
    model: TableEstimator, model_path: Path, explain: int, confidence: float | None
) -> None:
    if explain and not can_explain(model.estimator):
        raise InputError(
            f"{model_path} cannot give reasons: its kernel is precomputed, it is not a tuned "
            "model, or it was saved before this feature. Leave out --explain, or fit it again."
        )
    if confidence is not None and not 0 < confidence < 1:
        raise InputError(f"--confidence is between 0 and 1, such as 0.9, not {confidence:g}.")
    kind, basis = ("intervals", "_noise") if is_amount(model) else ("sets", "_set_thresholds")
    if confidence is not None and getattr(model.estimator, basis, None) is None:
        raise InputError(
            f"{model_path} cannot give {kind}: it is not a tuned model, or it was saved before "
            "this feature. Leave out --confidence, or fit it again."
        )


def _frames(
    parts: Iterable[Predicted], counts: Counter[object], model: TableEstimator
) -> Iterator[pd.DataFrame]:
    gaps: Counter[str] = Counter()
    absent: Counter[str] = Counter()
    for part in parts:
        answers = part.frame["prediction"]
        counts.update({"amounts": len(answers)} if is_amount(model) else answers.tolist())
        gaps.update(part.gaps)
        absent.update(part.absent)
        yield part.frame
    for note in describe_absence(absent, counts.total()):
        log.info(note)
    if isinstance(model.encoder, ColumnEncoder):
        _report_gaps(gaps, counts.total(), model.encoder.numbers.names)


def _report_gaps(gaps: Counter[str], rows: int, numeric: Iterable[str]) -> None:
    imputed = {name: gaps[name] for name in numeric if gaps[name]}
    if imputed:
        values = counted(sum(imputed.values()), "missing value")
        log.info(f"Imputed {values} with the training rows' mean, in {listed(imputed)}.")
    warn_of_empty(gaps, rows)
    if many := [name for name, count in imputed.items() if _MANY_GAPS * rows < count < rows]:
        warn(
            f"Over {_MANY_GAPS:.0%} of the values in {listed(many)} are missing and were imputed, "
            "so those rows' predictions are less sure."
        )


def _print(frames: Iterable[pd.DataFrame]) -> None:
    if not sys.stdout.isatty():
        write_delimited(sys.stdout, frames)
        return
    text = io.StringIO()
    write_delimited(text, frames)
    print("\n".join(map(printable, text.getvalue().split("\n"))), end="")
