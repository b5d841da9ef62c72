"""From files and flags to tables and models."""

import io
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from robustkernel._cli.console import Console
from robustkernel._cli.fitting import is_precomputed
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags
from robustkernel._cli.votes import check_vote_flags, votes_in_columns, votes_in_rows
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.crowd.training import prepare_votes
from robustkernel._models.review.corrections import Review, is_sheet, read_sheets, review_rows
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.table_model import TableModel
from robustkernel._models.table_regressor import TableRegressor
from robustkernel._models.tasks import with_task
from robustkernel._models.training import Roles, TrainingSet, prepare, target_reader
from robustkernel._persistence import DOCUMENT, load
from robustkernel._tables.cells import fold
from robustkernel._tables.column import Column
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.numbers import NumberEncoder
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table
from robustkernel._tables.joining import join, named_as_joined, read_views, view_names
from robustkernel._tables.messages import InputError, counted, log, quoted
from robustkernel._tables.table import Table


def read_options(flags: FileFlags, model: TableEstimator | None = None) -> ReadOptions:
    if flags.decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ',', not {quoted(flags.decimal)}.")
    try:
        io.TextIOWrapper(io.BytesIO(), flags.encoding or "utf-8")
    except LookupError:
        raise InputError(
            f"--encoding {quoted(flags.encoding)} is unknown. Try cp1252, latin-1 or shift_jis."
        ) from None
    missing = frozenset(word.strip() for word in flags.missing or ())
    options = ReadOptions(
        flags.header,
        flags.encoding,
        flags.decimal,
        flags.sheet,
        missing,
        flags.transpose,
        flags.shift_indices,
    )
    return options if model is None else _like_training(options, model)


def _like_training(options: ReadOptions, model: TableEstimator) -> ReadOptions:
    """New rows use the training file's words for a gap, and without a header, its columns."""
    return replace(
        options,
        header=False if model._numbered and options.header is None else options.header,
        missing=options.missing.union(model._missing),
        layouts=model._layouts,
        wanted=model._needed,
        id=model._id,
    )


def roles_from(flags: ColumnFlags) -> Roles:
    if flags.task not in (None, "classification", "regression"):
        raise InputError(f"--task is classification or regression, not {quoted(flags.task)}.")
    return Roles(
        flags.target,
        flags.id,
        flags.groups,
        flags.weight,
        flags.drop or (),
        flags.categorical or (),
        flags.text or (),
        from_specs(flags.view or ()),
        flags.prefix_views,
        numeric=flags.numeric or (),
        task=flags.task,
    )


def from_specs(specs: Iterable[str]) -> dict[str, list[str]]:
    views: dict[str, list[str]] = {}
    for spec in specs:
        name, _, pattern = (piece.strip() for piece in spec.partition("="))
        if not (name and pattern):
            raise InputError(
                f"--view takes NAME=GLOB, such as --view mrna='mrna_*', not {quoted(spec)}."
            )
        views.setdefault(name, []).append(pattern)
    return views


def read_files(
    paths: Sequence[Path],
    options: ReadOptions,
    id_name: str | None,
    shared: Sequence[str | None],
    known_views: Sequence[str] = (),
) -> tuple[Table, dict[str, list[str]]]:
    """One table from one file or several, and for several, the columns of each."""
    names = [name for name in shared if name]
    options = replace(options, wanted=[*options.wanted, *names], id=id_name)
    if len(paths) == 1:
        return as_view(read_table(paths[0], options), paths[0], known_views, options.wanted), {}
    pairs = zip(view_names(paths, known_views), read_views(paths, options), strict=True)
    tables = {view: named_as_joined(table, view, options.wanted) for view, table in pairs}
    return join(tables, id_name, names)


def as_view(table: Table, path: Path, known_views: Sequence[str], wanted: Sequence[str]) -> Table:
    """A single file may be one of several that a model's training rows were joined from."""
    lacking = set(wanted) - table.columns.keys()
    if not any(f"{view}:{name}" in lacking for view in known_views for name in table.columns):
        return table
    return named_as_joined(table, view_names([path], known_views)[0], wanted)


def read_training(
    console: Console,
    paths: Sequence[Path],
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
    needs_features: bool = True,
) -> TrainingSet:
    refuse_sheets(paths, columns)
    roles = replace(
        roles_from(columns), precomputed=is_precomputed(settings), needs_features=needs_features
    )
    if columns.votes or columns.annotator:
        with console.working("Reading"):
            return _read_crowd(paths, columns, files, roles)
    shared = [columns.target, columns.groups, columns.weight]
    with console.working("Reading"):
        table, views = read_files(paths, read_options(files), columns.id, shared)
    log.info(f"Read {counted(len(table), 'row')} from {table.source}.")
    sheets = read_sheets(columns.corrections, files.encoding)
    return prepare(table, with_task(table, roles), views, sheets)


def refuse_sheets(paths: Sequence[Path], columns: ColumnFlags) -> None:
    """After `--corrections round*.xlsx`, all sheets but one would be joined to the features."""
    if not columns.corrections or len(paths) == 1 or fold(columns.target or "") == "verdict":
        return
    if sheet := next(filter(is_sheet, paths), None):
        raise InputError(f"{sheet} is a review sheet, not data. Put --corrections before each.")


def _read_crowd(
    paths: Sequence[Path], columns: ColumnFlags, files: FileFlags, roles: Roles
) -> TrainingSet:
    check_vote_flags(columns)
    options = read_options(files)
    if columns.annotator:
        table, views, votes, roles = votes_in_rows(paths, options, columns.annotator, roles)
    else:
        table, views = read_files(paths, options, columns.id, [columns.target, columns.groups])
        votes, roles = votes_in_columns(table, columns.votes or (), roles)
    log.info(f"Read {counted(len(table), 'row')} from {table.source}.")
    sheets = read_sheets(columns.corrections, files.encoding)
    return prepare_votes(table, votes, roles, views, sheets)


def is_model(path: Path) -> bool:
    if path.suffix.lower() == ".rk":
        return True
    try:
        return path.is_file() and zipfile.Path(path, DOCUMENT).exists()
    except zipfile.BadZipFile:
        return False


def refuse_training_flags(command: str, paths: list[Path], flags: list[str], instead: str) -> None:
    if len(paths) == 1:
        raise InputError(f"Give labelled data after the model: {command} {paths[0]} DATA.")
    allowed = ("--target", "--id", "--groups", "--device", "--corrections")
    if unused := [flag for flag in flags if flag not in allowed]:
        raise InputError(
            f"{', '.join(unused)} cannot change a saved model. Leave that out, or leave out the "
            f"model to {instead}."
        )


def read_batch(
    model: TableEstimator, paths: list[Path], columns: ColumnFlags, files: FileFlags
) -> tuple[Table, Column, Review]:
    """Read labelled rows for a saved model, with their column of labels and any `--corrections`."""
    refuse_sheets(paths, columns)
    target = columns.target or model.target or None
    shared, views = [target, columns.groups], list(model.views_)
    table, _ = read_files(paths, read_options(files, model), columns.id or model._id, shared, views)
    if target and not columns.target and table.target and table.get(target) is None:
        target = None
    labels = table.columns[str(Roles(target).resolve(table).target)]
    sheets = read_sheets(columns.corrections, files.encoding)
    ids = table.find(columns.id, "--id") if columns.id else model._id and table.get(model._id)
    roles = Roles(model.target_, categorical=model.categorical or (), task=model._task)
    return (
        table,
        labels,
        review_rows(sheets, table, target_reader(labels, roles), ids.name if ids else None),
    )


def load_table_model(path: Path) -> TableEstimator:
    """An estimator that was saved from Python takes its columns just as they are."""
    model: Any = load(path)
    if isinstance(model, CrowdClassifier):
        model = model.estimator_
    if model is None:
        raise InputError(f"{path} holds a consensus of votes without features, and no classifier.")
    if isinstance(model, TableEstimator):
        return model
    if not hasattr(model, "feature_names_in_"):
        raise InputError(
            f"{path} was fitted in Python on an array, so it has no column names to match. "
            "Fit it on a DataFrame, or use robustkernel.load."
        )
    names = tuple(model.feature_names_in_)
    ones = np.ones(len(names))
    encoder = ColumnEncoder(NumberEncoder.linear(names, np.nan * ones, 0 * ones, ones))
    kind = TableRegressor if is_regressor(model) else TableModel
    return kind()._set_fitted(encoder, model, "", None, {}, names, ())
