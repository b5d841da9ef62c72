"""Kernel classification and regression for noisy labels and many views."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0.dev0"

__all__ = [
    "CrowdClassifier",
    "Evaluation",
    "Kernel",
    "LabelAudit",
    "MKLClassifier",
    "MKLClassifierCV",
    "MKLRegressorCV",
    "RobustSVC",
    "RobustSVCCV",
    "RobustSVR",
    "RobustSVRCV",
    "TableModel",
    "TableRegressor",
    "audit_labels",
    "bounds",
    "criteria",
    "datasets",
    "evaluate",
    "load",
    "losses",
    "plot",
    "report",
    "save",
]

if TYPE_CHECKING:
    from robustkernel import bounds, criteria, datasets, losses, plot
    from robustkernel._classification.audit import LabelAudit
    from robustkernel._estimators.auditing import audit_labels
    from robustkernel._estimators.mkl import MKLClassifier
    from robustkernel._estimators.mkl_cv import MKLClassifierCV
    from robustkernel._estimators.mkl_regressor import MKLRegressorCV
    from robustkernel._estimators.svc import RobustSVC
    from robustkernel._estimators.svc_cv import RobustSVCCV
    from robustkernel._estimators.svr import RobustSVR, RobustSVRCV
    from robustkernel._kernels.spec import Kernel
    from robustkernel._models.crowd.classifier import CrowdClassifier
    from robustkernel._models.table_model import TableModel
    from robustkernel._models.table_regressor import TableRegressor
    from robustkernel._persistence import load, save
    from robustkernel._report.page import report
    from robustkernel.evaluation import Evaluation, evaluate

# Imported on first use, so that `robustkernel --help` does not wait for scikit-learn.
_HOMES = {
    "CrowdClassifier": "_models.crowd.classifier",
    "Evaluation": "evaluation",
    "Kernel": "_kernels.spec",
    "LabelAudit": "_classification.audit",
    "MKLClassifier": "_estimators.mkl",
    "MKLClassifierCV": "_estimators.mkl_cv",
    "MKLRegressorCV": "_estimators.mkl_regressor",
    "RobustSVC": "_estimators.svc",
    "RobustSVCCV": "_estimators.svc_cv",
    "RobustSVR": "_estimators.svr",
    "RobustSVRCV": "_estimators.svr",
    "TableModel": "_models.table_model",
    "TableRegressor": "_models.table_regressor",
    "audit_labels": "_estimators.auditing",
    "evaluate": "evaluation",
    "load": "_persistence",
    "report": "_report.page",
    "save": "_persistence",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
