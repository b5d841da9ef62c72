"""Groups of flags that several commands share. Nothing heavy may be imported here."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def _flag(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
ReportFile = Annotated[
    Path | None, _flag("--report", metavar="FILE.html", help="Also write a page to share.")
]
Device = Annotated[
    str | None, _flag("--device", metavar="NAME", help="Compute with PyTorch, such as on cuda.")
]
Scheduler = Annotated[
    str | None,
    _flag("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster; DATA is Parquet."),
]
Id = Annotated[
    str | None, _flag("--id", metavar="COL", help="Column that names each row, and joins files.")
]


@dataclass(frozen=True)
class ColumnFlags:
    target: Annotated[
        str | None, _flag("--target", "-t", metavar="COL", help="Column of labels or amounts.")
    ] = None
    task: Annotated[
        str | None,
        _flag(metavar="KIND", help="classification or regression. By default, the data decides."),
    ] = None
    id: Id = None
    votes: Annotated[
        list[str] | None, _flag(metavar="GLOB", help="Columns of votes, one per annotator.")
    ] = None
    annotator: Annotated[
        str | None, _flag(metavar="COL", help="Who voted, with a row per vote. Needs --id.")
    ] = None
    drop: Annotated[
        list[str] | None, _flag(metavar="GLOB", help="Columns to leave out. Repeatable.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        _flag(metavar="GLOB", help="Columns whose values are categories as typed. Repeatable."),
    ] = None
    numeric: Annotated[
        list[str] | None,
        _flag(metavar="GLOB", help="Columns of numbers that look like ids or codes. Repeatable."),
    ] = None
    text: Annotated[
        list[str] | None, _flag(metavar="GLOB", help="Columns of free text. Repeatable.")
    ] = None
    groups: Annotated[
        str | None, _flag(metavar="COL", help="Rows with one value here stay in one fold.")
    ] = None
    weight: Annotated[str | None, _flag(metavar="COL", help="Column of row weights.")] = None
    view: Annotated[
        list[str] | None, _flag(metavar="NAME=GLOB", help="A view and its columns. Repeatable.")
    ] = None
    prefix_views: Annotated[
        bool, Option("--prefix-views", help="One view per column prefix, such as mrna_.")
    ] = False
    corrections: Annotated[
        list[Path] | None,
        _flag(metavar="FILE", help="A sheet from `audit`, with its verdicts. Repeatable."),
    ] = None


@dataclass(frozen=True)
class SheetFlags:
    top: Annotated[
        int | None,
        Option(metavar="N", min=1, help="List N rows, suspect or not.", show_default=False),
    ] = None
    all: Annotated[bool, Option("--all", help="List every row that has no verdict.")] = False
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Rank the rows without a label, to label next.")
    ] = False
    corrected: Annotated[
        Path | None, _flag(metavar="FILE", help="Write a copy of DATA with the verdicts applied.")
    ] = None
    probabilities: Annotated[
        list[str] | None,
        _flag(metavar="GLOB", help="Columns of any model's held-out probabilities, to judge by."),
    ] = None


@dataclass(frozen=True)
class FileFlags:
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether a row names the columns. Without one they are 1, 2, 3, ...",
            show_default=False,
        ),
    ] = None
    sheet: Annotated[str | None, _flag(metavar="NAME", help="Sheet of a workbook.")] = None
    encoding: Annotated[
        str | None, _flag(metavar="NAME", help="Legacy code page, such as cp1252.")
    ] = None
    decimal: Annotated[
        str | None, _flag(metavar="MARK", help="'.' or ',', where 1,234 could mean either.")
    ] = None
    missing: Annotated[
        list[str] | None, _flag(metavar="WORD", help="Another word for no value. Repeatable.")
    ] = None
    transpose: Annotated[
        bool, Option("--transpose", help="Each column is a sample, as when genes are rows.")
    ] = False
    shift_indices: Annotated[
        int | None,
        Option(
            metavar="N",
            min=-1,
            max=1,
            help="Add 1, -1 or 0 to a LIBSVM file's indices.",
            show_default=False,
        ),
    ] = None


@dataclass(frozen=True)
class ModelFlags:
    """Each is the estimator's parameter of that name. A list is the values to search."""

    kernel: Annotated[
        list[str] | None,
        _flag(
            metavar="NAMES",
            help="rbf, laplacian, linear, poly, cosine, chi2, tanimoto; or precomputed.",
        ),
    ] = None
    loss: Annotated[
        list[str] | None, _flag(metavar="NAMES", help="Losses to search, such as rch,hinge.")
    ] = None
    C: Annotated[
        list[str] | None, _flag("--C", "-C", metavar="VALUES", help="C to search, such as 1,10.")
    ] = None
    gamma: Annotated[
        list[str] | None, _flag(metavar="VALUES", help="Gammas to search. Not with views.")
    ] = None
    criterion: Annotated[
        str | None, _flag(metavar="NAME", help="How views are weighed. Default: trace.")
    ] = None
    rank: Annotated[
        str | None, _flag(metavar="N", help="Landmarks: a number, exact or auto (the default).")
    ] = None
    cv: Annotated[
        int | None, Option(metavar="N", min=2, help="Folds. Default: 5.", show_default=False)
    ] = None
    scoring: Annotated[
        str | None, _flag(metavar="NAME", help="scikit-learn scorer that chooses the settings.")
    ] = None
    class_weight: Annotated[
        str | None, _flag(metavar="balanced", help="Give each class the same total weight.")
    ] = None
    flip_rate: Annotated[
        float | None, _flag(metavar="R", help="The share of wrong labels, if you know it.")
    ] = None
    max_time: Annotated[
        float | None, _flag(metavar="SECONDS", help="End a fit with its best model so far.")
    ] = None
    max_memory: Annotated[
        str | None, _flag(metavar="SIZE", help="Bound on working memory, such as 2GB.")
    ] = None
    seed: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Seed of all randomness. Default: 0.", show_default=False),
    ] = None
    device: Device = None


def given(group: Any) -> list[str]:
    """The flags of a group that the user set."""
    names = (field.name for field in fields(group) if getattr(group, field.name) != field.default)
    return ["--" + name.replace("_", "-") for name in names]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and gather them again."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in own.items()
        for each in (_parameters(groups[name]) if name in groups else [parameter])
    ]

    @wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in _parameters(group)})
        command(**values)

    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather


def _parameters(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())
