"""From a table and its votes to rows ready for `CrowdClassifier`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._classification.crowd.findings import weighted_vote
from robustkernel._classification.crowd.votes import Votes
from robustkernel._models.crowd.votes import warn_of_minus_one
from robustkernel._models.review.headings import KEEP
from robustkernel._models.training import Roles, TrainingSet, prepare
from robustkernel._tables.cells import GAPS, fold
from robustkernel._tables.column import Column
from robustkernel._tables.labels import Tally
from robustkernel._tables.messages import (
    InputError,
    collecting_warnings,
    counted,
    log,
    option,
    quoted,
    warn,
)
from robustkernel._tables.table import Table

_LABEL_WORDS = ("label", "class", "target", "truth", "gold", "majority", "consensus", "vote")


def prepare_votes(
    table: Table,
    votes: Votes,
    roles: Roles,
    files: Mapping[str, Sequence[str]],
    sheets: Sequence[Table],
) -> TrainingSet:
    """Label each row with its weighted vote, in place of any column that `roles.target` names."""
    voters = len(np.unique(votes.annotators))
    log.info(f"Found {counted(len(votes.rows), 'vote')} by {counted(voters, 'annotator')}.")
    warn_of_minus_one(votes, f"pass {option('missing')} -1")
    _refuse_keeping(sheets, votes)
    codes, weights = weighted_vote(votes)
    labels = np.where(weights > 0, votes.classes.astype(str)[codes], "").astype(object)
    target = roles.target or "consensus"
    while not roles.target and table.get(target):
        target += "_"
    used = [name for glob in roles.categorical for name in table.glob(glob, option("categorical"))]
    unused = [name for glob in roles.drop for name in table.glob(glob, option("drop"))]
    settled = {*used, *unused, target, roles.id, roles.groups}
    unused += _label_columns([c for n, c in table.columns.items() if n not in settled], labels)
    column = Column(target, pa.array(labels, pa.string()), table.rows, table.source)
    labelled = replace(table, columns=table.columns | {target: column}, weights=None)
    # The votes' spellings have been checked, and every label that is left is a class.
    roles = replace(roles, target=target, drop=unused, categorical=[*used, target])
    with collecting_warnings() as warnings:
        rows = prepare(labelled, roles, files, sheets)
    for warning in warnings:
        if not str(warning).startswith(Tally.of(column).where):  # the file has no such labels
            warn(str(warning), warning.topic)
    if len(waiting := rows.unlabelled):
        skipped, first = counted(len(waiting), "row"), waiting.rows[0]
        warn(f"{table.source}: skipped {skipped} without a vote (the first is row {first}).")

    positions = np.flatnonzero(np.isin(table.rows, rows.table.rows))
    if rows.trusted is not None:
        numbers = {str(name): code for code, name in enumerate(votes.classes)}
        known = np.full(len(table), -1)
        known[positions[rows.trusted]] = [numbers[str(name)] for name in rows.y[rows.trusted]]
        votes = replace(votes, known=known)
    votes = votes.take(positions)
    if rows.trusted is not None or len(positions) < len(table):
        # Verdicts also tell of the annotators, and so may tip other rows.
        rows = replace(rows, y=votes.classes[weighted_vote(votes)[0]])
    return replace(rows, plan=replace(rows.plan, columns=tuple(table.columns)), votes=votes)


def _label_columns(columns: list[Column], labels: NDArray) -> list[str]:
    """Name the columns that seem to be labels too. They would hand each row its own answer."""
    voted, found = np.flatnonzero(labels), []
    classes, sizes = np.unique(labels[voted], return_counts=True)
    distinctive = len(classes) > 2 and not any(name.lstrip("-").isdecimal() for name in classes)
    allowed, baseline = {*classes, *GAPS}, sizes.max() / sizes.sum()
    for column in columns:
        if not _holds_only(column, voted, allowed):
            continue
        cells = column.texts.by_row()[voted]
        if len(set(cells) - GAPS) < 2:
            continue
        agreement = np.mean((cells == labels[voted])[~np.isin(cells, list(GAPS))])
        name = quoted(column.name)
        if distinctive or any(word in fold(column.name) for word in _LABEL_WORDS):
            warn(
                f"Left out {name}, which holds the classes and so seems to be a label. If it is a "
                f"feature, pass {option('categorical')} {name}."
            )
            found.append(column.name)
        elif agreement > (1 + baseline) / 2:
            warn(
                f"{name} equals the votes' choice in {agreement:.0%} of its rows. If it is a label "
                f"or a vote, and no feature, pass {option('drop')} {name}."
            )
    return found


def _holds_only(column: Column, rows: NDArray, allowed: set[str]) -> bool:
    """A few cells rule out most columns, whose text is then never made."""
    try:
        return all(allowed.issuperset(column.take(at).texts.values) for at in (rows[:20], rows))
    except InputError:  # lists and the like
        return False


def _refuse_keeping(sheets: Sequence[Table], votes: Votes) -> None:
    words = set(map(fold, KEEP)) - {fold(str(name)) for name in votes.classes}
    for verdicts in (sheet.find("verdict", "the corrections") for sheet in sheets):
        if keeping := [text for text in verdicts.texts.values if fold(text) in words]:
            raise InputError(
                f"{verdicts.place(verdicts.texts.first(keeping[0]))}: a row with votes has no one "
                "label to keep, since its consensus changes with each fit. Write the class."
            )
