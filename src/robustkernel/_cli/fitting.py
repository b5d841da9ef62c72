"""From flags and training rows to a fitted model of a table."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sklearn.base import clone

from robustkernel._cli.flags import ModelFlags, given
from robustkernel._estimators.cautions import CopiesWarning
from robustkernel._models.crowd.classifier import CrowdClassifier, fit_rows
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.table_model import TableModel
from robustkernel._models.table_regressor import TableRegressor
from robustkernel._models.templates import ESTIMATORS
from robustkernel._models.training import Plan, TrainingSet
from robustkernel._tables.encoding.matrices import StackEncoder
from robustkernel._tables.messages import InputError, quoted

_FOR_CLASSES = ("--class-weight", "--criterion", "--flip-rate")


def fit_model(
    rows: TrainingSet, flags: ModelFlags, *, verbose: bool = False, quiet: bool = False
) -> tuple[TableEstimator, CrowdClassifier | None]:
    """Also return the crowd's model around it, if the rows have votes. `quiet` gives no notes."""
    with fitting(rows.plan, rows.stack, flags, verbose) as model:
        crowd = fit_rows(model, rows, partial(to_device, device=flags.device), quiet=quiet)
    if crowd is None or rows.votes is None:
        return model, None
    # In Python, the frame holds neither the votes nor a label.
    absent = {rows.plan.target, *rows.votes.names}
    for role in ("drop", "categorical"):
        names = [name for name in getattr(model, role) or () if name not in absent]
        model.set_params(**{role: names or None})
    return model, crowd.set_params(classifier=clone(model))


def table_model(plan: Plan, stack: StackEncoder | None, flags: ModelFlags) -> TableEstimator:
    """Return a model to fit, whose parameters would repeat the run on the table as a frame."""
    roles, kind = plan.roles, TableRegressor if plan.classes is None else TableModel
    name, *estimators = ESTIMATORS[kind._task]
    if plan.classes is None and (unused := [flag for flag in given(flags) if flag in _FOR_CLASSES]):
        raise InputError(
            f"{quoted(plan.target)} is taken for an amount, which has no {', '.join(unused)}. "
            "Leave that out, or pass --task classification."
        )
    return kind(
        **{name: _template(estimators, by_view(flags, plan), stack, flags)},
        views=plan.views,
        id=roles.id,
        drop=[name for name in (*roles.drop, roles.groups, roles.weight) if name] or None,
        categorical=list(roles.categorical) or None,
        numeric=list(roles.numeric) or None,
        text=list(roles.text) or None,
        missing=plan.missing,
    )


@contextmanager
def fitting(
    plan: Plan, stack: StackEncoder | None, flags: ModelFlags, verbose: bool
) -> Iterator[TableEstimator]:
    model = table_model(plan, stack, flags)
    model._template.verbose = verbose
    with warnings.catch_warnings(action="ignore", category=CopiesWarning):
        yield model
    model._template.verbose = model.estimator.verbose = False


def by_view(flags: ModelFlags, plan: Plan) -> bool:
    """Say whether the model weighs views. Given gammas ask for one kernel, even beside text."""
    return bool(plan.views if flags.gamma else plan.separated_views)


def is_precomputed(flags: ModelFlags) -> bool:
    return _names(flags.kernel) == ["precomputed"]


def to_device(X: Any, device: str | None) -> Any:
    if device is None:
        return X
    try:
        import torch
    except ImportError:
        raise InputError("--device needs PyTorch: pip install 'robustkernel[gpu]'.") from None
    if hasattr(X, "tocsr"):
        raise InputError(
            "--device takes dense data only, and this file is sparse or has free text. Leave out "
            "the flag, or the text with --drop."
        )
    try:
        return torch.tensor(X, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"--device {quoted(device)} cannot be used: {cause}") from None


def _template(
    estimators: list[Any], has_views: bool, stack: StackEncoder | None, flags: ModelFlags
) -> Any:
    (plain, weighing), common = estimators, _common_parameters(flags)
    kernels = _names(flags.kernel)
    if "precomputed" in (kernels or ()) and stack is None:
        raise InputError(
            "These rows were read as features. --kernel precomputed takes no other kernel and no "
            "--scheduler, and needs a square table, an .npy or .npz file, or LIBSVM's "
            "'LABEL 0:SERIAL 1:VALUE ...' rows."
        )
    if not has_views and stack is None:
        if flags.criterion:
            raise InputError("--criterion weighs views: add --view or --prefix-views.")
        gammas = _numbers(flags.gamma, "--gamma")
        return plain(kernel=kernels or "auto", gammas=gammas, **common)
    if flags.gamma:
        raise InputError("--gamma is for a model without views; each view gets its own widths.")
    if flags.criterion:
        common["criterion"] = flags.criterion
    if stack is None:
        return weighing(kernels, **common)
    if kernels and not is_precomputed(flags):
        raise InputError("--kernel builds kernels from columns, and these are precomputed.")
    names = list(stack.kernel_names) or None
    return weighing("precomputed", kernel_names=names, **common)


def _common_parameters(flags: ModelFlags) -> dict[str, Any]:
    if flags.class_weight not in (None, "balanced"):
        raise InputError(f"--class-weight can only be balanced, not {quoted(flags.class_weight)}.")
    given = {
        "Cs": _numbers(flags.C, "--C"),
        "losses": _names(flags.loss),
        "cv": flags.cv,
        "scoring": flags.scoring,
        "class_weight": flags.class_weight,
        "flip_rates": flags.flip_rate,
        "max_time": flags.max_time,
        "max_memory": flags.max_memory,
        "random_state": flags.seed,
    }
    return {"rank": _rank(flags.rank)} | {
        k: value for k, value in given.items() if value is not None
    }


def _rank(text: str | None) -> int | str | None:
    if text is None or text == "auto":
        return "auto"
    if text.lower() in ("exact", "none"):
        return None
    if not (text.isdecimal() and int(text)):
        raise InputError(f"--rank is auto, exact or a number of landmarks, not {quoted(text)}.")
    return int(text)


def _names(values: list[str] | None) -> list[str] | None:
    """A flag may be repeated, or hold several values between commas."""
    return [piece.strip().lower() for value in values or () for piece in value.split(",")] or None


def _numbers(values: list[str] | None, flag: str) -> list[float] | None:
    try:
        numbers = [float(text) for text in _names(values) or ()]
        if all(0 < number < float("inf") for number in numbers):
            return numbers or None
    except ValueError:
        pass
    typed = quoted(",".join(values or ()))
    raise InputError(f"{flag} takes positive numbers, such as 0.1,1,10, not {typed}.")
