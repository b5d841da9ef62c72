"""The way to the model that explains itself, and to the names of its columns."""

from typing import Any

from sklearn.pipeline import Pipeline

from robustkernel._models.reasons import column_names
from robustkernel._models.table_base import TableEstimator
from robustkernel._tables.encoding.matrices import SparseEncoder
from robustkernel.plot._display import fitted_with

_LONGEST_NAME = 40


def explainer(model: Any, X: Any = None) -> tuple[Any, list[str], Any]:
    """Return the model inside pipelines and searches, its columns, and `X` as it gets there."""
    estimator = fitted_with(model, "explain", "RobustSVCCV, MKLClassifierCV or TableModel")
    names = None
    while not (model is estimator or isinstance(model, TableEstimator)):
        if isinstance(model, Pipeline):
            if len(model) > 1:
                # Not every transformer names its columns.
                names = _names_out(model[:-1])
                X = None if X is None else model[:-1].transform(X)
            model = model[-1]
        else:
            model = getattr(model, "best_estimator_", None) or model.estimator
    count = len(model.feature_importances_)
    if isinstance(encoder := getattr(model, "encoder_", None), SparseEncoder):
        names = column_names(encoder)
    elif names is None and isinstance(model, TableEstimator):
        names = [name for name in model.columns_ if name != model.target_]
    names = getattr(model, "feature_names_in_", names)
    return model, [f"x{at}" for at in range(count)] if names is None else list(map(str, names)), X


def shortened(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _names_out(steps: Pipeline) -> Any:
    try:
        return steps.get_feature_names_out()
    except AttributeError:
        return None
