"""The settings that repeat a run."""

import platform
import shlex
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from sklearn.base import is_regressor

from robustkernel import __version__
from robustkernel._estimators.base import KernelEstimator
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.templates import estimator_of
from robustkernel._report import fitted
from robustkernel._report.section import Run, Section
from robustkernel._tables.encoding.encoder import ColumnEncoder

# A table's model scales the columns itself, and the classifier's views come from its own.
_NO_SETTINGS = ("standardize", "views", "kernel_names", "verbose")


def sections(run: Run) -> Iterator[Section]:
    report = run.report
    model = report.fits[0] if report.fits else None
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")}
    values = {
        "command_line": shlex.join(["robustkernel", *report.arguments]),
        "settings": ({} if model is None else settings_of(model)) | dict(report.settings),
        "python": _python(model, report.crowd)
        if model is not None and report.model is None
        else None,
        "chosen": fitted.chosen_settings(run.model),
        "versions": {"robustkernel": __version__, "Python": platform.python_version(), **libraries},
    }
    yield Section("settings", "Settings to repeat this run", values)


def settings_of(model: Any) -> dict[str, object]:
    """Those that were asked for, which the fitted classifier's own parameters are not."""
    template = getattr(model, "_template", None) or estimator_of(model)
    parameters = template.get_params(deep=False).items()
    own = {name: value for name, value in parameters if name not in _NO_SETTINGS}
    if own.get("rank", "auto") is None:  # the page leaves out what is None
        own["rank"] = "exact"
    return {"regressor" if is_regressor(template) else "classifier": type(template).__name__} | own


def _python(model: Any, crowd: Any) -> str | None:
    if not (isinstance(model, TableEstimator) and isinstance(model.encoder, ColumnEncoder)):
        return None
    if model._template is None:
        return None
    return _call(crowd or model)


def _call(value: Any) -> str:
    """scikit-learn's `repr` would cut a view's columns short."""
    if not isinstance(value, KernelEstimator | TableEstimator | CrowdClassifier):
        return repr(value)
    defaults = type(value)().get_params(deep=False)
    parameters = value.get_params(deep=False).items()
    given = {name: _call(own) for name, own in parameters if not isinstance(own, dict) or own}
    changed = (f"{name}={own}" for name, own in given.items() if own != _call(defaults[name]))
    return f"robustkernel.{type(value).__name__}({', '.join(changed)})"
