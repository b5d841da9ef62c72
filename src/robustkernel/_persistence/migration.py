"""Rewrite the document of a version 1 file as version 2, with no knowledge of today's classes.

Version 1 wrote each object as its constructor's "arguments" and its other "attributes", under
their names in release 0.1.0. Plain values and arrays have the same form in both versions. Fields
that version 1 lacks take the schema's defaults.
"""

from typing import Any

# How the types that had parameters begin. The other types' arguments become fields.
_WITH_PARAMETERS = ("RobustSVC", "MKLClassifier", "Kernel", "loss.", "criterion.")

_CLASSIFIER = {
    "classes_": "classes",
    "n_features_in_": "n_features",
    "feature_names_in_": "feature_names",
    "_expansion": "decision_function",
    "rank_": "rank",
    "n_iter_": "n_iterations",
}
_TUNED = {
    "cv_results_": "search_results",
    "best_params_": "best_parameters",
    "_slope": "logit_slope",
    "oof_decision_": "out_of_fold_scores",
    "flip_rates_": "flip_rates",
    "label_quality_": "label_quality",
    "suspects_": "suspects",
    "suggested_labels_": "suggested_labels",
}
_MKL = {
    "kernel_names_": "kernel_names",
    "kernel_weights_": "kernel_weights",
    "view_weights_": "view_weights",
    "_combined": "learned_kernels",
    "C_": "C",
    "gap_": "duality_gap",
}
_SVC = {
    "support_": "support",
    "objective_path_": "objective_path",
    "row_weights_": "row_weights",
    "_weighted": "unequal_costs",
}
_RENAMED = {
    "RobustSVC": _CLASSIFIER | _SVC,
    "RobustSVCCV": _CLASSIFIER | _TUNED,
    "MKLClassifier": _CLASSIFIER | _MKL | {"_weighted": "unequal_costs"},
    "MKLClassifierCV": _CLASSIFIER | _TUNED | _MKL | {"view_weights_std_": "view_weight_spreads"},
    "expansion.term": {"coef": "coefficients"},
    "kernel.combined_stack": {"kernels": "positions"},
}


def from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Return the version 2 document of the same model, which names the same arrays."""
    return {**document, "format_version": 2, "row_tables": [], "model": _value(document["model"])}


def _value(node: Any) -> Any:
    if isinstance(node, list):
        return [_value(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "arguments" in node:
        return _record(node["type"], _members(node["arguments"]), _members(node.get("attributes")))
    return _members(node)


def _members(members: dict[str, Any] | None) -> dict[str, Any]:
    return {name: _value(node) for name, node in (members or {}).items()}


def _record(kind: str, arguments: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    if kind == "TableModel":
        return _table_model(arguments)
    if kind == "encoder.columns":
        return _column_encoder(arguments)
    renamed = _RENAMED.get(kind, {})
    if not kind.startswith(_WITH_PARAMETERS):
        fields = {renamed.get(name, name): node for name, node in arguments.items()}
        return {"type": kind, "fields": fields}
    fields = {new: attributes.pop(old) for old, new in renamed.items() if old in attributes}
    if kind == "RobustSVC":
        # Those of a linear kernel were measured from its origin, so they are worked out again.
        del attributes["dual_coef_"], attributes["intercept_"]
    return {"type": kind, "parameters": arguments, "fields": fields, "extra": attributes}


def _table_model(fields: dict[str, Any]) -> dict[str, Any]:
    """It had no parameters. It gets those that the `fit` command sets, as far as they are known."""
    estimator = fields["estimator"]
    settings = [[name, node] for name, node in estimator["parameters"].items() if name != "views"]
    template = {"kind": estimator["type"], "settings": {"type": "dict", "items": settings}}
    parameters = {name: fields[name] for name in ("views", "id", "missing")}
    parameters["classifier"] = {"type": "template", "fields": template}
    return {"type": "TableModel", "parameters": parameters, "fields": fields}


def _column_encoder(old: dict[str, Any]) -> dict[str, Any]:
    """It held numbers and categories together."""
    numbers = {"names": old["numeric"]} | {n: old[n] for n in ("means", "offsets", "factors")}
    categories = [
        {"type": "encoder.categories", "fields": {"name": name, "categories": values}}
        for name, values in zip(
            old["categorical"]["items"], old["categories"]["items"], strict=True
        )
    ]
    fields = {
        "numbers": {"type": "encoder.numbers", "fields": numbers},
        "others": {"type": "tuple", "items": categories},
    }
    return {"type": "encoder.columns", "fields": fields}
