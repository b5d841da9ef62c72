"""From a user's template to the estimator that suits an encoded table."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from robustkernel._estimators.base import KernelEstimator, KernelRegressor
from robustkernel._estimators.mkl_cv import MKLClassifierCV
from robustkernel._estimators.mkl_regressor import MKLRegressorCV
from robustkernel._estimators.svc_cv import RobustSVCCV
from robustkernel._estimators.svr import RobustSVRCV
from robustkernel._estimators.tuned import OneKernelSearch
from robustkernel._kernels.spec import Kernel
from robustkernel._models.training import Encoder, Plan
from robustkernel._tables.encoding.encoder import ColumnEncoder
from robustkernel._tables.encoding.scaling import Scaling
from robustkernel._tables.encoding.text import TextEncoder
from robustkernel._tables.messages import InputError
from robustkernel._tables.views import Views

# For each task: the parameter that holds a template, and the estimators without and with views.
ESTIMATORS: dict[str, tuple[str, Any, Any]] = {
    "classification": ("classifier", RobustSVCCV, MKLClassifierCV),
    "regression": ("regressor", RobustSVRCV, MKLRegressorCV),
}


def check_template(template: Any, task: str) -> None:
    name, plain, by_view = ESTIMATORS[task]
    if not (template is None or isinstance(template, plain | by_view)):
        raise TypeError(
            f"{name} must be a {plain.__name__}, an {by_view.__name__} or None; got {template!r}."
        )
    if "precomputed" in _kinds(template):
        raise InputError(
            "A frame holds features. Fit precomputed kernels with the estimator alone."
        )


def estimator_of(model: Any) -> Any:
    """Return the estimator inside a table's or a crowd's model, or else the model itself."""
    inner = getattr(model, "estimator_", None)
    inner = getattr(inner, "estimator_", inner)
    return inner if isinstance(inner, KernelEstimator) else model


def is_amount(model: Any) -> bool:
    return isinstance(estimator_of(model), KernelRegressor)


def scaling_for(template: Any) -> Scaling:
    kinds = _kinds(template)
    if "tanimoto" in kinds:
        return Scaling.NONE
    return Scaling.POSITIVE if "chi2" in kinds else Scaling.STANDARD


def views_for(template: Any, plan: Plan) -> Views:
    if not isinstance(template, OneKernelSearch):
        return plan.separated_views
    if plan.views:
        name, plain, by_view = ESTIMATORS[plan.roles.task or "classification"]
        raise InputError(
            f"{plain.__name__} has no views. Use an {by_view.__name__}, or {name}=None."
        )
    return {}


def estimator_for(template: Any, task: str, views: Views, encoder: Encoder) -> Any:
    if template is None:
        _, plain, by_view = ESTIMATORS[task]
        template = by_view() if views else plain()
    estimator = clone(template)
    if not isinstance(encoder, ColumnEncoder):
        return estimator
    # Rows of TF-IDF have unit Euclidean length, and the Laplacian kernel measures another.
    texts = encoder.parts(TextEncoder).keys()
    if isinstance(estimator, OneKernelSearch):
        if _kinds(estimator) == ["auto"] and texts == set(encoder.names):
            estimator.set_params(kernel="rbf")
        return estimator
    kernels, for_text = estimator.kernels, [Kernel("poly", degree=1, name="linear"), Kernel("rbf")]
    own = {view: for_text for view, names in views.items() if texts >= set(names)}
    if own and (kernels is None or isinstance(kernels, Mapping)):
        kernels = own | dict(kernels or {})
    positions = {view: encoder.positions(names).tolist() for view, names in views.items()}
    # The encoder has scaled each column as its kind requires.
    return estimator.set_params(kernels=kernels, views=positions or None, standardize=False)


def _kinds(template: Any) -> list[Any]:
    given = getattr(template, "kernel", getattr(template, "kernels", None))
    groups = given.values() if isinstance(given, Mapping) else [given]
    lists = (group if isinstance(group, list | tuple) else [group] for group in groups)
    kinds = (getattr(kernel, "kind", kernel) for kernels in lists for kernel in kernels)
    return [kind for kind in kinds if isinstance(kind, str)]
