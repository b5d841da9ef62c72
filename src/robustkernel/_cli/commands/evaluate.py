"""`robustkernel evaluate`."""

from functools import partial
from pathlib import Path

import pandas as pd

from robustkernel._cli.console import Console
from robustkernel._cli.describing import show_comparison
from robustkernel._cli.fitting import table_model, to_device
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags, given
from robustkernel._cli.inputs import (
    is_model,
    load_table_model,
    read_batch,
    read_training,
    refuse_training_flags,
)
from robustkernel._cli.outputs import check_outputs, check_table, write_report
from robustkernel._cli.predicting import predict_table
from robustkernel._estimators.tuned_regressor import TunedRegressor
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import is_amount
from robustkernel._report.fitted import mean_views
from robustkernel._tables.formats.writing import write_table
from robustkernel._tables.labels import labelled_rows, match_classes, rows_with_amounts
from robustkernel._tables.messages import InputError, counted, log, quoted
from robustkernel._tables.subjects import find_subjects, groups_in, subjects_in
from robustkernel.evaluation._errors import CONFIDENCE
from robustkernel.evaluation._evaluation import Answers, Evaluation, Scored
from robustkernel.evaluation._nested import TableCandidate, cross_validate
from robustkernel.evaluation._prefit import tested


def run(
    console: Console,
    paths: list[Path],
    noise: float | None,
    output: Path | None,
    report: Path | None,
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
) -> None:
    check_outputs([*paths, *(columns.corrections or ())], report, output)
    check_table(output)
    if is_model(paths[0]):
        flags = given(columns) + given(settings) + ["--noise"] * (noise is not None)
        refuse_training_flags("evaluate", paths, flags, "run nested cross-validation")
        model, paths = load_table_model(paths[0]), paths[1:]
        evaluation = _test_model(model, paths, columns, files, settings.device)
    else:
        evaluation = _nest(console, paths, noise or 0.0, columns, files, settings)
    if columns.corrections:
        log.info(
            "The verdicts count as labels. If only suspects were reviewed, that flatters the "
            "model: the wrong labels that it agrees with were never checked."
        )
    result = show_comparison(console, evaluation._summary, evaluation.method)
    console.say("Scores are against the file's labels; wrong ones among them lower the scores.")
    if output is not None:
        write_table(output, [evaluation.predictions])
        console.say(f"Wrote {counted(evaluation._summary.rows, 'prediction')} to {output}.")
    write_report(console, report, paths, evaluation)
    console.result(
        {"target": evaluation._rows.target, "noise": noise or 0.0, "predictions": output} | result
    )


def _test_model(
    model: TableEstimator,
    paths: list[Path],
    columns: ColumnFlags,
    files: FileFlags,
    device: str | None,
) -> Evaluation:
    table, labels, review = read_batch(model, paths, columns, files)
    id_name = columns.id or model._id
    labels = review.corrected(labels.name).columns[labels.name]
    if is_amount(model):
        positions, y = rows_with_amounts(labels)
    else:
        known = model.estimator.classes_.tolist()
        classes = match_classes(review.tally(labels.name), labels.missing, known)
        positions, y = labelled_rows(labels, classes, dtype=object)
    table = table.take(positions)
    confidence = CONFIDENCE if isinstance(model.estimator, TunedRegressor) else None
    frame = predict_table(table, model, None, device, confidence=confidence).frame
    ids = table.find(columns.id, "--id") if columns.id else table.get(id_name) if id_name else None
    groups = groups_in(table.find(columns.groups, "--groups")) if columns.groups else None
    used = {labels.name, *(column.name for column in table.match(model._needed).values())}
    if groups is None and (subjects := find_subjects(table, [ids.name] if ids else [], used)):
        log.info(f"The id {quoted(subjects)} repeats, so the intervals allow for its groups.")
        groups = subjects_in(table.columns[subjects])
    intervals = frame[["low", "high"]].to_numpy() if confidence else None
    answers = Answers(frame["prediction"].to_numpy(), _probabilities(frame, model), intervals)
    rows = Scored(y, groups, table.rows, ids, labels.name, is_amount=is_amount(model))
    return tested(model, model.encoder.transform(table), rows, answers)


def _probabilities(frame: pd.DataFrame, model: TableEstimator) -> pd.DataFrame | None:
    if not hasattr(model.estimator, "predict_proba"):
        return None
    names = [f"probability_{label}" for label in model.estimator.classes_]
    return frame[names].set_axis(model.estimator.classes_, axis=1)


def _nest(
    console: Console,
    paths: list[Path],
    noise: float,
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
) -> Evaluation:
    if not 0 <= noise < 1:
        raise InputError(f"--noise is a share below 1, such as 0.2 for 20%, not {noise:g}.")
    if noise and (columns.votes or columns.annotator):
        raise InputError("--noise flips labels, not votes. Leave it out.")
    rows = read_training(console, paths, columns, files, settings)
    if rows.votes is not None:
        log.info("The label of a held-out row is the weighted majority of its votes.")
    if rows.weights is not None:
        log.info("The weights shape the fits. In the scores, every row counts once.")
    if noise:
        verb = "Swapped" if rows.plan.classes is None else "Flipped"
        log.info(f"{verb} {noise:.0%} of the training labels in each fold, and no test label.")
    model, place = (
        table_model(rows.plan, rows.stack, settings),
        partial(to_device, device=settings.device),
    )
    candidate = TableCandidate(model, rows, place)
    evaluation = cross_validate(candidate, settings.cv or 5, noise, working=console.working)
    if evaluation.beats_chance and (views := mean_views([m.estimator for m in evaluation.models])):
        means = ", ".join(f"{view.name} {view.weight:.2f}" for view in views)
        log.info(f"View weights, averaged over the folds: {means}.")
    return evaluation
