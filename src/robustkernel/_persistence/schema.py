"""The schema of format version 3: every type of record that a model file may hold.

The names on the left are the format. The classes and attributes on the right are where today's
code keeps each value, and may change freely. A field with a default may be absent from a file.
"""

from collections.abc import Callable
from inspect import isabstract, signature
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from robustkernel import criteria, losses
from robustkernel._auditing.findings import LabelCount
from robustkernel._estimators.mkl import MKLClassifier
from robustkernel._estimators.mkl_cv import MKLClassifierCV
from robustkernel._estimators.mkl_regressor import MKLRegressorCV
from robustkernel._estimators.svc import RobustSVC
from robustkernel._estimators.svc_cv import RobustSVCCV
from robustkernel._estimators.svr import RobustSVR, RobustSVRCV
from robustkernel._kernels.bank import ViewKernel
from robustkernel._kernels.combined import CombinedKernel, CombinedStack
from robustkernel._kernels.expansion import Expansion, Term
from robustkernel._kernels.functions import KernelFunction, PrecomputedKernel
from robustkernel._kernels.spec import Kernel
from robustkernel._kernels.views import View
from robustkernel._kernels.warp import Warp
from robustkernel._persistence.record import UNSET, Field, NotSaved, Parts, Record
from robustkernel._persistence.table_schema import CROWD_MODELS, ENCODERS, TABLE_MODELS
from robustkernel._regression.audit import Noise
from robustkernel._regression.residuals import ResidualModel, Shape, SpreadCurve
from robustkernel._views.fallback import AmountFallback, Fallback
from robustkernel._views.fusion import ViewScores
from robustkernel._views.models import ViewModels
from robustkernel._views.subsets import Subsets

_COMMON = "rank tol max_iter max_time max_memory random_state verbose"
_SEARCH = "Cs losses learn_metric cv scoring average"
_FLIPS = "class_weight correct_flips flip_rates"
_KERNELS = "kernels views kernel_names standardize"
_ROWS = ndarray | sparse.sparray | sparse.spmatrix

_ESTIMATOR = {
    "n_features": Field(Integral, "n_features_in_"),
    "feature_names": Field(ndarray, "feature_names_in_", default=UNSET),
    "feature_ranges": Field(ndarray | None, "_training_range", default=None),
    "decision_function": Field(Expansion, "_expansion"),
    "rank": Field(Integral, "rank_"),
    "n_iterations": Field(Integral, "n_iter_"),
}
_CLASSIFIER = {"classes": Field(ndarray, "classes_"), **_ESTIMATOR}
_TUNED = {
    "search_results": Field(dict, "cv_results_"),
    "best_parameters": Field(dict, "best_params_"),
    "out_of_fold_scores": Field(ndarray, "oof_decision_"),
    "wrong_share": Field(Real, "wrong_share_", default=UNSET),
    "wrong_share_interval": Field(tuple, "wrong_share_interval_", default=UNSET),
    "label_count": Field(LabelCount | None, "_label_count", default=None),
    "beats_chance": Field(bool | np.bool_ | None, "_beats_chance", default=None),
    "n_copied_rows": Field(Integral, "_n_copies", default=0),
    "label_quality": Field(ndarray, "label_quality_"),
    "suspects": Field(ndarray, "suspects_"),
    "suggested_labels": Field(ndarray, "suggested_labels_"),
    "reference_rows": Field(_ROWS | None, "_reference", default=None, rows=True),
    "importances": Field(ndarray | None, "_importances", default=None),
    "column_sources": Field(ndarray | None, "_sources", default=UNSET),
    "source_importances": Field(ndarray | None, "_source_importances", default=None),
}
_CALIBRATED = {
    **_TUNED,
    "logit_slope": Field(Real, "_slope"),
    "out_of_fold_rule": Field(ndarray, "_oof_to_decision", default=np.array([[1.0], [0.0]])),
    "class_costs": Field(ndarray | None, "_costs", default=None),
    "set_thresholds": Field(ndarray | None, "_set_thresholds", default=None),
    "subjects": Field(ndarray | None, "_subjects", default=None),
    "given_classes": Field(ndarray | None, "_codes", default=None),
    "flip_rates": Field(ndarray, "flip_rates_"),
    "suggestion_probabilities": Field(ndarray, "suggestion_proba_", default=UNSET),
}
_AMOUNTS = {
    **_ESTIMATOR,
    **_TUNED,
    "amounts": Field(ndarray, "_amounts"),
    "spreads": Field(ndarray, "_spreads"),
    "noise": Field(Noise, "_noise"),
}
_ONE_SETTING = {
    "support": Field(ndarray, "support_"),
    "dual_coefficients": Field(ndarray, "dual_coef_", default=UNSET),
    "intercept": Field(ndarray, "intercept_", default=UNSET),
    "objective_path": Field(ndarray, "objective_path_"),
    "row_weights": Field(ndarray, "row_weights_"),
}
_VIEWS = {
    "view_weight_spreads": Field(dict, "view_weights_std_"),
    "view_scores": Field(dict, "view_scores_", default=UNSET),
}
_MKL = {
    "kernel_names": Field(list | tuple, "kernel_names_"),
    "kernel_weights": Field(ndarray, "kernel_weights_"),
    "view_weights": Field(dict, "view_weights_"),
    "learned_kernels": Field(tuple, "_combined"),
    "C": Field(Real | ndarray, "C_"),
    "duality_gap": Field(Real, "gap_"),
    "fallback": Field(Fallback | AmountFallback | None, "_fallback", default=None),
}


class _WithDuals(Record):
    """Works out the duals and the intercept from the decision function, if a file has none."""

    def build(self, parts: Parts) -> Any:
        model = super().build(parts)
        if not {"dual_coefficients", "intercept"} <= parts.fields.keys():
            model._set_duals()
        return model


class _Tuned(Record):
    """Before version 3, the rule was a row of scales over one of offsets, and not a matrix."""

    def build(self, parts: Parts) -> Any:
        model = super().build(parts)
        n_outputs, rule = model.oof_decision_[0].size, model._oof_to_decision
        if len(rule) <= n_outputs:
            scales, offsets = np.broadcast_to(rule, (2, n_outputs))
            model._oof_to_decision = np.vstack([np.diag(scales), offsets])
        return model


MODELS = {
    "RobustSVC": _WithDuals(
        RobustSVC,
        f"C kernel gamma degree coef0 loss class_weight {_COMMON}",
        **_CLASSIFIER,
        **_ONE_SETTING,
        unequal_costs=Field(bool, "_weighted"),
    ),
    "RobustSVCCV": _Tuned(
        RobustSVCCV,
        f"gammas kernel degree coef0 {_SEARCH} {_FLIPS} {_COMMON}",
        **_CLASSIFIER,
        **_CALIBRATED,
    ),
    "MKLClassifier": Record(
        MKLClassifier,
        f"{_KERNELS} criterion shared p C loss class_weight {_COMMON}",
        **_CLASSIFIER,
        **_MKL,
        unequal_costs=Field(bool, "_weighted"),
    ),
    "MKLClassifierCV": _Tuned(
        MKLClassifierCV,
        f"{_KERNELS} criterion shared ps {_SEARCH} {_FLIPS} {_COMMON}",
        **_CLASSIFIER,
        **_CALIBRATED,
        **_MKL,
        **_VIEWS,
        view_quality=Field(ndarray, "view_quality_", default=UNSET),
        swapped_views=Field(ndarray, "_swapped", default=UNSET),
    ),
    "RobustSVR": Record(
        RobustSVR, f"C kernel gamma degree coef0 loss {_COMMON}", **_ESTIMATOR, **_ONE_SETTING
    ),
    "RobustSVRCV": Record(
        RobustSVRCV, f"gammas kernel degree coef0 {_SEARCH} {_COMMON}", **_AMOUNTS
    ),
    "MKLRegressorCV": Record(
        MKLRegressorCV, f"{_KERNELS} ps {_SEARCH} {_COMMON}", **_AMOUNTS, **_MKL, **_VIEWS
    ),
    **TABLE_MODELS,
    **CROWD_MODELS,
}

_FUNCTIONS = {
    "expansion": Record(Expansion, terms=Field(tuple), intercept=Field(ndarray)),
    "expansion.term": Record(
        Term,
        kernel=Field(Callable),
        # Rows, a tuple of rows by view, or positions in a precomputed kernel.
        centres=Field(_ROWS | tuple, rows=True),
        coefficients=Field(ndarray, "coef"),
    ),
    "kernel.function": Record(
        KernelFunction,
        kind=Field(str),
        gamma=Field(Real),
        degree=Field(Integral),
        coef0=Field(Real),
        origin=Field(ndarray | None),
        limits=Field(ndarray | None, default=None),
    ),
    "kernel.precomputed": Record(PrecomputedKernel),
    "kernel.on_view": Record(
        ViewKernel, name=Field(str), view=Field(View), function=Field(KernelFunction)
    ),
    "kernel.combined": Record(CombinedKernel, kernels=Field(tuple), coefficients=Field(ndarray)),
    "kernel.combined_stack": Record(
        CombinedStack, positions=Field(ndarray, "kernels"), coefficients=Field(ndarray)
    ),
    "fallback": Record(
        Fallback,
        view_models=Field(Subsets | ViewModels | None, "models"),
        class_sizes=Field(ndarray, "sizes"),
        class_costs=Field(ndarray, "costs"),
        flip_rates=Field(ndarray, "rates"),
        logit_slope=Field(Real, "slope"),
        absent_kernels=Field(ndarray | None, "lacking"),
    ),
    "fallback.amounts": Record(
        AmountFallback,
        view_models=Field(Subsets | None, "models"),
        mean=Field(Real),
        absent_kernels=Field(ndarray | None, "lacking"),
    ),
    "fallback.subsets": Record(
        Subsets,
        kernels=Field(tuple),
        rows=Field(tuple | ndarray, rows=True),
        landmarks=Field(ndarray | None),
        rank=Field(Integral),
        present=Field(ndarray),
        values=Field(ndarray),
        counts=Field(ndarray),
        parts=Field(ndarray),
    ),
    "noise": Record(
        Noise,
        centre=Field(Real),
        scale=Field(Real),
        model=Field(ResidualModel),
        stretch=Field(Expansion),
        errors=Field(ndarray),
    ),
    "noise.model": Record(ResidualModel, shape=Field(Shape), shares=Field(ndarray)),
    "noise.shape": Record(
        Shape,
        curve=Field(SpreadCurve),
        mode=Field(Real),
        deviation=Field(Real),
        heap=Field(Real),
        donors=Field(tuple),
    ),
    "noise.curve": Record(SpreadCurve, knots=Field(ndarray), levels=Field(ndarray)),
    "fallback.view_models": Record(
        ViewModels,
        functions=Field(tuple),
        out_of_fold_scores=Field(ViewScores, "scores"),
        classes=Field(ndarray, "codes"),
        counts=Field(ndarray),
    ),
    "fallback.scores": Record(
        ViewScores,
        alone=Field(ndarray),
        joint=Field(ndarray),
        without=Field(ndarray),
        present=Field(ndarray),
    ),
    "view": Record(
        View,
        name=Field(object),
        columns=Field(ndarray),
        mean=Field(ndarray | None),
        scale=Field(ndarray),
        limits=Field(ndarray | None, default=None),
        warp=Field(Warp | None, default=None),
    ),
    "label_count": Record(
        LabelCount, labels=Field(Integral), checked=Field(Integral), found_share=Field(Real)
    ),
    "warp": Record(Warp, knots=Field(ndarray), levels=Field(ndarray)),
}


def _by_public_name(prefix: str, module: ModuleType) -> dict[str, Record]:
    """Use the names in ``loss="rch"`` and ``RCH(sigma=2)``, which are already lasting promises."""
    classes = [getattr(module, name) for name in module.__all__]
    return {
        f"{prefix}.{cls.name}": Record(cls, " ".join(signature(cls).parameters))
        for cls in classes
        if not isabstract(cls)
    }


_SETTINGS = {
    **_by_public_name("loss", losses),
    **_by_public_name("criterion", criteria),
    "Kernel": Record(Kernel, "kind name gamma width degree coef0"),
    "not_saved": Record(NotSaved, description=Field(str)),
}

RECORDS: dict[str, Record] = MODELS | _FUNCTIONS | _SETTINGS | ENCODERS
