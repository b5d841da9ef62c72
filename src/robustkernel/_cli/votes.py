"""From files and `--votes` or `--annotator` to rows with their votes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from robustkernel._classification.crowd.votes import Votes
from robustkernel._cli.flags import ColumnFlags
from robustkernel._models.crowd.votes import from_columns, from_rows, one_row_per_id
from robustkernel._models.training import Roles
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.joining import describe_repeat, join, read_views, view_names
from robustkernel._tables.messages import InputError, listed, log, quoted
from robustkernel._tables.table import Table

Views = dict[str, list[str]]


def check_vote_flags(flags: ColumnFlags) -> None:
    if flags.votes and flags.annotator:
        raise InputError(
            "Use --votes for a column per annotator, or --annotator for a row per vote, not both."
        )
    if flags.task == "regression":
        raise InputError("Votes are classes, so they cannot go with --task regression.")
    if flags.weight:
        raise InputError("--weight cannot go with votes: a row weighs as its votes are clear.")
    if flags.annotator and not (flags.id and flags.target):
        raise InputError(
            "--annotator reads a row per vote. It needs --id, for what was voted on, and --target, "
            "for the class that was given."
        )


def votes_in_columns(table: Table, globs: Sequence[str], roles: Roles) -> tuple[Votes, Roles]:
    """Return the votes, and roles that keep them from the features."""
    roles = _spelled(table, roles)
    names = list(dict.fromkeys(name for glob in globs for name in table.glob(glob, "--votes")))
    for role in ("target", "id", "groups"):
        if (name := getattr(roles, role)) in names:
            raise InputError(f"Column {quoted(name)} cannot be both --votes and --{role}.")
    # So that --drop can take an annotator out of a glob.
    dropped = {name for glob in roles.drop for name in table.glob(glob, "--drop")}
    if not (names := [name for name in names if name not in dropped]):
        raise InputError("--drop leaves out every column of --votes. Votes are never features.")
    if roles.target:
        log.info(f"The votes take the place of {quoted(roles.target)}, which is not used.")
    typed = {name for glob in roles.categorical for name in table.glob(glob, "--categorical")}
    votes = from_columns(table, names, ",".join(globs), exact=not typed.isdisjoint(names))
    return votes, replace(roles, drop=[*roles.drop, *names])


def votes_in_rows(
    paths: Sequence[Path], options: ReadOptions, annotator: str, roles: Roles
) -> tuple[Table, Views, Votes, Roles]:
    """One file has a row per vote. It may hold the features, or other files may, a row per id."""
    id_name, target = str(roles.id), str(roles.target)
    wanted = [annotator, target, *filter(None, [roles.groups])]
    tables = read_views(paths, replace(options, wanted=wanted, id=id_name))
    ballot = _with_annotators(tables, annotator)
    voters, labels = ballot.find(annotator, "--annotator"), ballot.find(target, "--target")
    ids = ballot.find(id_name, "--id")
    if len({voters.name, labels.name, ids.name}) < 3:
        raise InputError("--annotator, --id and --target must be three different columns.")
    others = {n: t for n, t in zip(view_names(paths), tables, strict=True) if t is not ballot}
    own = [voters.name, labels.name]
    views: Views = {}
    if others:
        table, views = _features(others, id_name, [target, *filter(None, [roles.groups])])
        if unused := [name for name in ballot.columns if name not in (*own, ids.name)]:
            log.info(f"Only the votes were read from {ballot.source}, not {listed(unused)}.")
    else:
        own += [name for glob in roles.drop for name in ballot.glob(glob, "--drop")]
        _check_groups(ballot, ids.name, roles.groups)
        table = one_row_per_id(ballot, ids, quiet=own)

    def kept(globs: Sequence[str], role: str) -> list[str]:
        both = replace(table, columns=table.columns | ballot.columns) if others else ballot
        return [name for glob in globs for name in both.glob(glob, role)]

    categorical = kept(roles.categorical, "--categorical")
    votes = from_rows(table.find(id_name, "--id"), ids, voters, labels, labels.name in categorical)
    roles = replace(
        roles,
        id=id_name if others else ids.name,
        target=None,
        drop=[n for n in (*kept(roles.drop, "--drop"), voters.name) if n in table.columns],
        categorical=[name for name in categorical if name in table.columns],
    )
    named = table.match([labels.name]).get(labels.name, labels)
    return table, views, votes, replace(_spelled(table, roles), target=named.name)


def _with_annotators(tables: list[Table], annotator: str) -> Table:
    found = [table for table in tables if table.get(annotator)]
    if len(found) > 1:
        raise InputError(
            f"{listed(table.source for table in found)} all have a column {quoted(annotator)}. "
            "Put the votes in one file."
        )
    return found[0] if found else tables[-1]


def _features(tables: dict[str, Table], id_name: str, shared: list[str]) -> tuple[Table, Views]:
    if len(tables) > 1:
        return join(tables, id_name, shared)
    (table,) = tables.values()
    if repeat := describe_repeat(table.find(id_name, "--id")):
        raise InputError(f"{repeat} The features need one row per id.")
    return table, {}


def _check_groups(ballot: Table, id_name: str, groups: str | None) -> None:
    if groups is None:
        return
    ids, column = ballot.columns[id_name], ballot.find(groups, "--groups")
    pair = replace(ballot, columns={column.name: column})
    if not one_row_per_id(pair, ids, quiet=[column.name]).columns:
        raise InputError(
            f"{ballot.source}: the rows of one id differ in {quoted(column.name)}. --groups must "
            "describe the item, not the vote."
        )


def _spelled(table: Table, roles: Roles) -> Roles:
    given = {role: name for role in ("target", "id", "groups") if (name := getattr(roles, role))}
    names = {role: table.find(name, f"--{role}").name for role, name in given.items()}
    return replace(roles, **names)  # type: ignore[arg-type]
