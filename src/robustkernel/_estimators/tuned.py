"""What the CV classes share: a search over settings, whatever the kind of target."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from robustkernel._estimators.explained import Explained
from robustkernel._estimators.metric import with_metric
from robustkernel._estimators.rows import computed_together
from robustkernel._estimators.study import Given, Study, make_study
from robustkernel._kernels.columns import measure_columns
from robustkernel._kernels.expansion import Expansion
from robustkernel._kernels.functions import KINDS, FittedKernel
from robustkernel._search.grid import Grid, fixed_kernels
from robustkernel._search.learners import KernelLearner
from robustkernel._search.result import Choice, FoldModels, Result
from robustkernel._search.scoring import by_scorer, scored_rows, summarise
from robustkernel._search.search import search
from robustkernel._search.target import Target
from robustkernel._search.trials import Sample
from robustkernel._solvers.fit import own_threads
from robustkernel._solvers.plan import Request
from robustkernel._solvers.stopping import Status


class Tuned(Explained):
    """One subclass says which kernels to search, in `_learn`, and another what the target is."""

    Cs: Any
    losses: Any
    cv: Any
    scoring: Any
    average: bool
    _n_copies: int

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        trusted: Any = None,
        verdicts: Any = None,
        **params: Any,
    ) -> Self:
        """Fit on an array, DataFrame, sparse matrix, tensor, Dask array or precomputed kernels.

        `groups` names each row's group, such as a patient, and goes to the splitter. `verdicts`
        has the true target of each row that was checked, and None or NaN for the others, while `y`
        stays as it was given. `trusted` is a mask of further rows whose target in `y` is certain.
        Neither kind is discounted or suspected. `params` are further metadata, for a scorer that
        requests them.
        """
        by_row = {"sample_weight": sample_weight, "groups": groups, "trusted": trusted}
        self._fit(X, y, by_row | {"verdicts": verdicts}, params)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routing of `fit`'s metadata, which a scorer object may ask for too."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.scoring, "get_metadata_routing"):
            to_score = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=self.scoring, method_mapping=to_score)
        return router

    def _check_selection(self) -> None:
        """Refuse bad parameters now, and not after the search."""
        check_scalar(self.average, "average", (bool, np.bool_))
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(
                f"scoring must be None, one score's name, or a scorer; got {self.scoring!r}."
            )
        get_scorer(self.scoring)

    def _fit(
        self,
        X: Any,
        y: Any,
        by_row: Mapping[str, Any],
        params: Mapping[str, Any],
        sources: np.ndarray | None = None,
    ) -> FoldModels:
        """Fit, and return the folds' models, which the estimator does not keep."""
        X, y, *columns = computed_together(X, y=y, **by_row)
        given = Given(X, y, {**dict(zip(by_row, columns, strict=True)), **params})
        with self._fitting(X) as request:
            self._check_selection()
            self._sources = sources
            result, status = self._learn(given, request)
        self._warn(status)
        return result.fold_models

    def _learn(self, given: Given, request: Request) -> tuple[Result, Status]:
        raise NotImplementedError

    def _reviewed(self, labels: Any, by_row: Mapping[str, Any]) -> tuple[Any, Any, Any]:
        """Return the targets after any verdicts, what is known of them, and them as a `y`."""
        raise NotImplementedError

    def _target(self, study: Study, pilot: Callable[[], FittedKernel], request: Request) -> Target:
        """`pilot` gives a kernel that owes nothing to the targets, should one be needed."""
        raise NotImplementedError

    def _replays(self, oof: np.ndarray, sample: Sample, study: Study) -> list[Any]:
        """Return a stand-in for each setting's models, which the user's scorer can judge."""
        raise NotImplementedError

    def _conclude(self, result: Result, study: Study, whole: Sample) -> Status:
        """Set the model and the audit, and return the status to warn of."""
        raise NotImplementedError

    def _deciding_by(self, model: Expansion) -> Self:
        """Answer by a model whose outputs are on the scale of the out-of-fold scores."""
        raise NotImplementedError

    def _grid(self, learners: list[KernelLearner]) -> Grid:
        return Grid.of(learners, self.Cs, self.losses)

    def _search(self, study: Study, whole: Sample, grid: Grid, request: Request) -> Result:
        def scorer(oof: np.ndarray, sample: Sample) -> tuple[np.ndarray, float]:
            responses, scoring = sample.responses, study.scoring
            assert scoring is not None
            # A target that is probably wrong does not judge.
            scored = scored_rows(oof, responses.weights * (responses.sets[-1] > 0.5))
            replays, tests = self._replays(oof, sample, study), sample.folds.tests
            return by_scorer(replays, scored, tests, lambda at: scoring.on(sample.rows[at]))

        return search(whole, grid, request, self.average, scorer if study.scoring else None)

    def _finish(self, result: Result, study: Study, whole: Sample) -> Status:
        average, choice = result.average, result.choice
        self.cv_results_ = _cv_results(choice)
        self.best_params_ = dict(choice.settings[choice.best])
        self.rank_, self.n_iter_, self._n_copies = average.rank, average.n_iter, study.copies.count
        status = self._conclude(result, study, whole)
        self._measure_importances(study.rows, study.labels.weights, result.fold_models)
        return status

    def _held_out_by(
        self, models: FoldModels | None, rows: np.ndarray
    ) -> Iterator[tuple[Self, np.ndarray]]:
        """Yield stand-ins that never saw some of these training `rows`, with their places in it.

        The final model is drawn towards each label that it saw, most of all towards a wrong one.
        """
        if models is None:
            yield self, np.arange(len(rows))
            return
        splits = models.folds.parts
        for split in np.unique(splits[rows]).tolist():
            own = self if split < 0 else copy(self)._deciding_by(models.side_by_side([split]))
            yield own, np.flatnonzero(splits[rows] == split)


class OneKernelSearch(Tuned):
    """Searches kinds and widths of one kernel on all columns, and a learned metric."""

    kernel: Any
    gammas: Any
    degree: int
    coef0: float

    def _learn(self, given: Given, request: Request) -> tuple[Result, Status]:
        X, y, metadata = given
        pairwise = self._uses("precomputed")
        rows, labels = self._validate_training(X, y, metadata.get("sample_weight"), pairwise)
        columns = None
        if any(map(self._uses, ("auto", *KINDS))):
            self._note_columns(rows, labels, columns := measure_columns(rows, labels.weights))
        plain = fixed_kernels(rows, columns, self.kernel, self.gammas, self.degree, self.coef0)
        grid = self._grid(with_metric(self, list(plain), columns, labels.weights))
        # The widest laplacian kernel is the least particular.
        pilot = next((each for each in plain if each.params["kernel"] == "laplacian"), plain[0])
        with own_threads(rows, request):
            study = make_study(self, given, rows, labels, request.seed)
            whole = Sample.whole(
                rows, self._target(study, lambda: pilot.kernel, request), study.folds
            )
            result = self._search(study, whole, grid, request)
            return result, self._finish(result, study, whole)

    def _uses(self, kind: str) -> bool:
        listed = isinstance(self.kernel, list | tuple | np.ndarray)
        return kind in (list(self.kernel) if listed else [self.kernel])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._uses("precomputed")
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.positive_only = self._uses("chi2")
        return tags


def _cv_results(choice: Choice) -> dict[str, Any]:
    """Return the columns that `GridSearchCV` users know, and each setting's `weight`."""

    def column(values: list[Any]) -> np.ndarray:
        numeric = all(isinstance(value, int | float) for value in values)
        return np.fromiter(values, dtype=float if numeric else object)

    settings, (means, spreads) = list(choice.settings), summarise(choice.table)
    ranks = rankdata(np.nan_to_num(-means.round(12), nan=np.inf), method="min")
    return {
        **{f"param_{name}": column([each[name] for each in settings]) for name in settings[0]},
        "params": settings,
        **{f"split{split}_test_score": scores for split, scores in enumerate(choice.table.T)},
        "mean_test_score": means,
        "std_test_score": spreads,
        "rank_test_score": ranks.astype(np.int32),
        "weight": choice.weights,
        "learned_metric": choice.learns_metric,
        "learned_steps": choice.learns_steps,
    }
