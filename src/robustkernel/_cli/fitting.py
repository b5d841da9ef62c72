"""From flags and training rows to a fitted TableModel."""

import warnings
from typing import Any

import robustkernel
from robustkernel._cli.flags import ModelFlags
from robustkernel._estimators.verdicts import CopiesWarning
from robustkernel._io.encoder import ColumnEncoder
from robustkernel._io.matrix_encoders import StackEncoder
from robustkernel._io.messages import InputError, quoted
from robustkernel._io.table_model import TableModel
from robustkernel._io.training import Encoder, Plan, TrainingSet


def fit_model(rows: TrainingSet, flags: ModelFlags, *, verbose: bool = False) -> TableModel:
    encoder, X = rows.encode(centre=may_centre(flags))
    X = to_device(X, flags.device)
    return fit_encoded(rows.plan, encoder, flags, X, rows.y, rows.weights, rows.groups, verbose)


def fit_encoded(
    plan: Plan,
    encoder: Encoder,
    flags: ModelFlags,
    X: Any,
    y: Any,
    weights: Any,
    groups: Any,
    verbose: bool,
) -> TableModel:
    estimator = _estimator(plan, encoder, flags).set_params(verbose=verbose)
    with warnings.catch_warnings(action="ignore", category=CopiesWarning):
        estimator.fit(X, y, sample_weight=weights, groups=groups).set_params(verbose=False)
    if isinstance(encoder, ColumnEncoder):
        estimator._training_range = (
            None  # the encoder checks new rows, in their own names and units
        )
    return TableModel(
        encoder, estimator, plan.target, plan.roles.id, plan.views, plan.columns, plan.missing
    )


def may_centre(flags: ModelFlags) -> bool:
    """The chi2 kernel takes no negative values."""
    return "chi2" not in (_names(flags.kernel) or ())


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
        raise InputError("--device takes dense data only, and this file is sparse. Leave it out.")
    try:
        return torch.tensor(X, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"--device {quoted(device)} cannot be used: {cause}") from None


def _estimator(plan: Plan, encoder: Encoder, flags: ModelFlags) -> Any:
    common = _common_parameters(flags)
    kernels = _names(flags.kernel)
    if "precomputed" in (kernels or ()) and not isinstance(encoder, StackEncoder):
        raise InputError(
            "These rows were read as features. --kernel precomputed takes no other kernel and no "
            "--scheduler, and needs a square table, an .npy or .npz file, or LIBSVM's "
            "'LABEL 0:SERIAL 1:VALUE ...' rows."
        )
    if not (plan.views or isinstance(encoder, StackEncoder)):
        if flags.criterion:
            raise InputError("--criterion weighs views: add --view or --prefix-views.")
        gammas = _numbers(flags.gamma, "--gamma")
        return robustkernel.RobustSVCCV(kernel=kernels or "auto", gammas=gammas, **common)
    if flags.gamma:
        raise InputError("--gamma is for a model without views; each view gets its own widths.")
    if flags.criterion:
        common["criterion"] = flags.criterion
    if isinstance(encoder, ColumnEncoder):
        positions = encoder.positions()
        views = {
            view: [position for name in names for position in positions[name]]
            for view, names in plan.views.items()
        }
        # The encoder has scaled the numbers, and scaling indicators would inflate rare ones.
        return robustkernel.MKLClassifierCV(kernels, views=views, standardize=False, **common)
    if kernels and not is_precomputed(flags):
        raise InputError("--kernel builds kernels from columns, and these are precomputed.")
    names = list(getattr(encoder, "kernel_names", ())) or None
    return robustkernel.MKLClassifierCV("precomputed", kernel_names=names, **common)


def _common_parameters(flags: ModelFlags) -> dict[str, Any]:
    if flags.class_weight not in (None, "balanced"):
        raise InputError(f"--class-weight can only be balanced, not {quoted(flags.class_weight)}.")
    given = {
        "Cs": _numbers(flags.C, "--C"),
        "losses": _names(flags.loss),
        "cv": flags.cv,
        "scoring": flags.scoring,
        "class_weight": flags.class_weight,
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
