"""What the CV classes over views share: a search on kernel weights that each fold learns."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from robustkernel._base.arrays import Matrix, is_dask, to_numpy
from robustkernel._estimators.metric import with_view_metrics
from robustkernel._estimators.mkl_base import MKLBase, view_totals
from robustkernel._estimators.mkl_sources import Source
from robustkernel._estimators.study import Given, Study, make_study
from robustkernel._estimators.tuned import Tuned
from robustkernel._kernels.functions import FittedKernel
from robustkernel._regression.kernel_weights import blocks_of, scales_of
from robustkernel._search.mkl import Norms
from robustkernel._search.result import Result
from robustkernel._search.trials import Sample
from robustkernel._solvers.fit import own_threads
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status


class WeightsSearch(Tuned, MKLBase):
    """A subclass says how the weights are learned, and what its target makes of the views."""

    def _norms(self, source: Source) -> Norms:
        raise NotImplementedError

    def _with_views(
        self,
        result: Result,
        study: Study,
        whole: Sample,
        source: Source,
        scales: np.ndarray,
        request: Request,
    ) -> tuple[Result, Status]:
        """Call `_finish`, judge the views, and set the fallback."""
        raise NotImplementedError

    def _learn(self, given: Given, request: Request) -> tuple[Result, Status]:
        source, labels = self._prepare(given.X, given.y, given.metadata.get("sample_weight"))
        if is_dask(source.X) and source.X.shape[0] <= request.screened_rows:
            source = source.on(to_numpy(source.X))
        norms = self._norms(source)
        grid = self._grid(with_view_metrics(self, norms.learners, source, labels.weights))

        def mean_kernel() -> FittedKernel:
            blocks = blocks_of(source, labels.weights, request.seed)
            return source.combined(scales_of(blocks, labels.weights))

        with own_threads(source.X, request):
            study = make_study(self, given, source.X, labels, request.seed, source.columns)
            whole = Sample.whole(source.X, self._target(study, mean_kernel, request), study.folds)
            result = self._search(study, whole, grid, request)
            scales = self._average_weights(source, norms, result)
            return self._with_views(result, study, whole, source, scales, request)

    def _average_weights(self, source: Source, norms: Norms, result: Result) -> np.ndarray:
        """Average the kernel weights as the settings are, and return the kernels' scales."""
        choice = result.choice
        ps, Cs = (np.array([each[name] for each in choice.settings]) for name in ("p", "C"))
        blend = norms.blend(ps, choice.weights, result.oof.shape[1])
        self._set_weights(source, blend.weights.shares, blend.weights.scales)
        self.view_weights_std_ = _spreads(source.views, blend.by_split)
        self.C_, self.gap_ = float(np.prod(Cs**choice.weights)), blend.weights.gap
        return blend.weights.scales

    def _set_view_scores(self, source: Source, weights: np.ndarray, scores: dict[str, Any]) -> None:
        rows = source.present[weights > 0].sum(axis=0)
        self.view_scores_ = {"view": list(self.view_weights_), "rows": rows} | scores

    def _attribution(self, reference: Matrix) -> Callable[..., np.ndarray]:
        return self._router().attribution(reference)


def _spreads(views: Sequence[str], by_split: np.ndarray) -> dict[str, Any]:
    """Return the standard deviation over splits of each view's total, per class if it has those."""
    spreads = {view: totals.std(axis=0) for view, totals in view_totals(views, by_split).items()}
    return {view: each if len(each) > 1 else float(each[0]) for view, each in spreads.items()}
