"""What the `learn_metric` parameter adds to a search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustkernel._base.weights import as_counts
from robustkernel._estimators.mkl_sources import BankSource, Source
from robustkernel._kernels.columns import Columns
from robustkernel._kernels.views import WHOLE_TABLE, View
from robustkernel._search.grid import as_list
from robustkernel._search.learners import KernelLearner
from robustkernel._search.metric import ColumnWeights, Metric, Steps, ViewMetrics
from robustkernel._search.mkl import KernelWeights
from robustkernel._solvers.plan import metric_may_pay, steps_may_pay

_NEEDS = "learn_metric=True weighs the columns of a laplacian kernel, and chooses its width."


def with_metric(
    model: Any, plain: list[KernelLearner], columns: Columns | None, weights: np.ndarray
) -> list[KernelLearner]:
    """Return the learners of a `RobustSVCCV`, given those of its `plain` kernels."""
    kinds, mode = as_list(model.kernel, "kernel"), _checked(model.learn_metric)
    if columns is None or model.gammas is not None or not ("auto" in kinds or "laplacian" in kinds):
        if mode is True:
            raise ValueError(f"{_NEEDS} Leave kernel and gammas at their defaults.")
        return plain
    deviations, n_rows = np.sqrt(columns.moments.variance), as_counts(weights).sum()
    if not (mode is True or (mode and metric_may_pay(n_rows, len(deviations)))):
        return plain
    params = {"kernel": "laplacian", "gamma": 1 / (float(deviations.sum()) or 1.0)}
    learners: list[KernelLearner] = [
        ColumnWeights(kind(WHOLE_TABLE, np.arange(len(deviations)), model._sources), params)
        for kind in _kinds(n_rows)
    ]
    return learners if mode is True else plain + learners


def with_view_metrics(
    model: Any, plain: Sequence[KernelWeights], source: Source, weights: np.ndarray
) -> list[KernelLearner]:
    """Return the learners of an `MKLClassifierCV`, given those of its `plain` kernels."""
    mode, bank = _checked(model.learn_metric), source.bank if isinstance(source, BankSource) else []
    n_rows, kernels = as_counts(weights).sum(), model.kernels

    def suits(view: View) -> bool:
        given = kernels.get(view.name) if isinstance(kernels, Mapping) else kernels
        return given is None and metric_may_pay(n_rows, len(view.columns))

    positions = {
        each.view.name: index
        for index, each in enumerate(bank)
        if each.function.kind == "laplacian" and (mode is True or (mode and suits(each.view)))
    }
    if mode is True and not positions:
        raise ValueError(f'{_NEEDS} Add "laplacian" to kernels.')
    # The sparsest weights leave the fewest views to learn a metric for.
    bases = plain if mode is True else [min(plain, key=lambda each: each.p)]
    learners: list[KernelLearner] = []
    for kind in _kinds(n_rows) if positions else ():
        metrics = {
            at: kind(name, bank[at].view.columns, model._sources) for name, at in positions.items()
        }
        learners += [ViewMetrics(each, bank, metrics) for each in bases]
    return learners if mode is True else [*plain, *learners]


def _kinds(n_rows: float) -> list[type[Metric]]:
    return [Metric, Steps] if steps_may_pay(n_rows) else [Metric]


def _checked(mode: Any) -> bool | str:
    if isinstance(mode, bool | np.bool_):
        return bool(mode)
    if not isinstance(mode, str) or mode != "auto":
        raise ValueError(f'learn_metric must be "auto", True or False; got {mode!r}.')
    return mode
