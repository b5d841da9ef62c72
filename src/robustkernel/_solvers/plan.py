"""How to fit: every choice that follows from the size of the data and the user's parameters.

The planning functions are pure. Solvers follow a plan, and compare no size with a threshold.
"""

from dataclasses import dataclass, field, replace
from math import isqrt
from typing import Literal, NamedTuple, TypeAlias

from robustkernel._base.arrays import Matrix, row_spans
from robustkernel._solvers.footprint import Footprint, Sizes
from robustkernel._solvers.stopping import Stopping

# One setting on all rows, one setting in folds, or several settings in folds.
Purpose: TypeAlias = Literal["fit", "folds", "search"]

# Up to these rows "auto" is exact. One C needs a Cholesky factor, several an eigendecomposition.
_EXACT_ROWS = {"fit": 2000, "folds": 2000, "search": 1000}
_EXACT_ROWS_FOR_WEIGHTS = {"fit": 3000, "folds": 2000, "search": 2000}
# Just above those rows, the first rank costs about what the exact fit did. It falls from there.
_FIRST_RANK, _LOWEST_RANK, _LINEAR_RANK, _HIGHEST_RANK = 448, 128, 512, 2048
# A fit of more effort starts at this rank, as far as rows times rank squared allow.
_EFFORT_RANK, _EFFORT_COST = 512, 6 * 10**9
# The `tol` and `stall` beyond which a closer solution on few landmarks predicts no better.
_LOOSEST = {"fit": (0.01, 0.02), "folds": (0.2, 0.05), "search": (0.2, 0.05)}
_SWEEP_COST = 16  # a sweep of n rows costs as much as a factor whose rank squared is this times n
_ROUGH_SWEEPS, _FEWEST_SWEEPS, _MOST_SWEEPS = 2, 4, 12
_SWEPT_ROWS = 2**16  # a sweep makes the model as large as an exact one
# Approximation gaps, as shares of the variance that is explained so far. The first costs about half
# a point of accuracy, and the second enough to upset a comparison of kernels.
GAP_TOLERANCE, COMPARISON_GAP_TOLERANCE = 0.06, 0.25
_DIRECT_OUTPUTS = 4
_TINY_ROWS, _HEAD_START_ROWS = 400, 200_000
_SIDE_BY_SIDE_ENTRIES = 2**23  # factors this small are made in a thread each, and kept

# Float32 serves on many rows, at an ordinary tol, while C times a row's weight and the kernel's
# diagonal leaves the regularisation above its round-off, and the kernel's squares are in its range.
_FLOAT32_ROWS, _FLOAT32_TOL, _FLOAT32_STIFFNESS, _FLOAT32_RANGE = 400, 1e-4, 500.0, 1e10
_FAR_DIAGONAL = 100  # centring an exact matrix spreads the round-off of a row this far to the rest

# Under "auto", several kernels share this many features, so that more kernels cost little more.
_SHARED_FEATURES, _SHARED_RANKS = 2560, (16, 1024)
_SHARED_FLOAT32_ROWS, _SHARED_FLOAT32_OFFSET = 5000, 100.0
# The views' own models share this many: on as few rows as a search fits exactly, and on more.
_EXACT_VIEW_FEATURES, _VIEW_FEATURES, _SUBSET_ROWS = 8192, 1024, 5000

# A search compares its settings on this many rows, and multiplies them while its choice changes.
SCREENED_ROWS, ROW_GROWTH = 10_000, 3
_ROWS_PER_RANK = 200
# The most (kernels, settings) to average. Few rows tell settings apart badly and refit cheaply.
_MOST_AVERAGED, _FEWEST_AVERAGED = (6, 16), (2, 4)


@dataclass(frozen=True)
class Request:
    """The parameters that all estimators share, checked. Plans are made from it."""

    rank: int | str | None = "auto"
    max_memory: int | None = None
    seed: int = 0
    stopping: Stopping = field(default_factory=Stopping)
    screened_rows: int = SCREENED_ROWS
    effort: int = 1  # the least, as in `plan_fit`

    def within(self, share: float) -> "Request":
        """Return the request with only a share of the time that is left."""
        return replace(self, stopping=self.stopping.within(share))


class Stage(NamedTuple):
    """A stage of a rank schedule: so many landmarks, and perhaps sweeps over what they miss."""

    rank: int
    sweeps: bool = False


@dataclass(frozen=True)
class FitPlan:
    """`ranks` is the rank schedule. A fit follows it until its approximation gap is small."""

    exact: bool
    ranks: tuple[int, ...]
    stopping: Stopping
    footprint: Footprint
    seed: int
    negligible: float = 0.0  # landmarks that miss no more of the mean diagonal are complete
    sweeps_up_to: int = 0  # the highest rank that leaves room for sweeps
    rough: bool = False  # whether to stop after a few sweeps, however much they leave
    working_set: bool = False  # whether problems that few rows decide may be solved on those
    head_start: bool = False  # whether to solve on a few of the rows first

    @property
    def dtype(self) -> str:
        return self.footprint.dtype

    def under(self, stopping: Stopping) -> "FitPlan":
        return replace(self, stopping=stopping)

    @property
    def is_fixed(self) -> bool:
        """Whether there is only one stage."""
        return len(self.ranks) == 1 and not self.sweeps_up_to

    def stage_like(self, other: Stage) -> Stage:
        """Return the first stage that does as much as one of another plan, or else the nearest."""
        rank = next((rank for rank in self.ranks if rank >= other.rank), self.ranks[-1])
        return Stage(rank, other.sweeps and rank <= self.sweeps_up_to)

    def sweeps_at(self, rank: int) -> int:
        """Return the most sweeps on one stage, which may cost as much as the next factor."""
        affordable = (2 * rank) ** 2 // (_SWEEP_COST * self.footprint.sizes.n_weighted)
        return _ROUGH_SWEEPS if self.rough else min(max(affordable, _FEWEST_SWEEPS), _MOST_SWEEPS)

    def batches(self, n_problems: int, rank: int, rows_held: int) -> list[slice]:
        """Return as many problems at a time as memory allows."""
        return row_spans(
            n_problems, self.footprint.batch_size(None if self.exact else rank, rows_held)
        )

    def step(self, stage: Stage, double: bool, sweep: bool) -> Stage | None:
        """Return the cheaper of the ways on from `stage` that are wanted and open, if any is."""
        higher = next((rank for rank in self.ranks if rank > stage.rank), None) if double else None
        sweep = sweep and not stage.sweeps and stage.rank <= self.sweeps_up_to
        if higher is None:
            return Stage(stage.rank, True) if sweep else None
        cheap = higher**2 <= _SWEEP_COST * self.footprint.sizes.n_weighted
        if sweep and not cheap and not self._misses_linear(stage):
            return Stage(stage.rank, True)
        return self.stage_like(Stage(higher, stage.sweeps))

    def final_step(self, stage: Stage, likely: float, possible: float) -> Stage | None:
        """Return the next stage of a model that is to be delivered, given its gap.

        Noisy labels hide the gain of more landmarks on few rows, but there sweeps cost little.
        """
        for_rank = possible if self._misses_linear(stage) else likely
        return self.step(stage, for_rank > GAP_TOLERANCE, possible > GAP_TOLERANCE)

    def _misses_linear(self, stage: Stage) -> bool:
        """Whether too few landmarks span the linear functions, along which a sweep overshoots."""
        return stage.rank < min(self.footprint.sizes.n_columns, _LINEAR_RANK)

    def is_small(self, rank: int) -> bool:
        """Whether several factors of this rank may be held at once, and solved on in threads."""
        sizes, limit = self.footprint.sizes, self.footprint.limit
        fits = sizes.n_rows * rank <= _SIDE_BY_SIDE_ENTRIES
        return fits and limit is None and sizes.place == "host"

    def solves_directly(self, n_outputs: int) -> bool:
        """Whether least squares should have a Cholesky factor for each `C` and training set."""
        roomy = self.footprint.limit is None and self.footprint.sizes.place in ("host", "cluster")
        return roomy and n_outputs >= _DIRECT_OUTPUTS

    def is_stiff(self, C: float) -> bool:
        """Whether float32 is too coarse for this `C`, on a kernel of unit size."""
        return C * self.footprint.sizes.mean_weight > _FLOAT32_STIFFNESS


def plan_fit(
    sizes: Sizes, request: Request, C: float, purpose: Purpose = "fit", effort: int = 1
) -> FitPlan:
    """Plan the fit of one kernel, at costs up to `C`. `effort` raises the first automatic rank."""
    n_rows, automatic = sizes.n_rows, request.rank == "auto"
    effort = max(effort, request.effort)
    if automatic:
        roomy = Footprint(sizes, "float64", request.max_memory).has_room_for_exact()
        exact = n_rows <= _EXACT_ROWS[purpose] and roomy
    else:
        exact = request.rank is None or int(request.rank) >= n_rows
    footprint = Footprint(sizes, _precision(sizes, request, C, exact), request.max_memory)
    ranks: tuple[int, ...] = (n_rows if exact or automatic else int(request.rank or 0),)
    stopping, swept = request.stopping, [0]
    if not exact and automatic:
        smallness = _smallness(n_rows, _EXACT_ROWS[purpose])
        ranks = _doublings(footprint, _smallness(n_rows, effort * _EXACT_ROWS[purpose]), effort)
        if may_sweep(sizes.n_weighted):
            swept += filter(footprint.has_room_for_sweeps, ranks)
        stopping = _loosened(stopping, smallness, *_LOOSEST[purpose])
    return FitPlan(
        exact,
        ranks,
        stopping,
        footprint,
        request.seed,
        negligible=1 / (2 * C * sizes.mean_weight * n_rows),  # one degree of freedom
        sweeps_up_to=max(swept),
        # An integer rank promises a model on the landmarks alone.
        working_set=purpose == "fit" and (exact or automatic),
        head_start=n_rows >= _HEAD_START_ROWS and sizes.place != "cluster",
    )


def may_sweep(n_rows: int) -> bool:
    return n_rows <= _SWEPT_ROWS


def weighs_exactly(n_rows: int, request: Request, purpose: Purpose) -> bool:
    """Whether kernel weights are to be learned on the whole matrices, if memory allows."""
    most = _EXACT_ROWS_FOR_WEIGHTS[purpose] if request.rank == "auto" else request.rank
    return n_rows <= int(most or n_rows)


def plan_shared_factor(
    sizes: Sizes, request: Request, n_kernels: int, n_problems: int, effort: float = 1.0
) -> FitPlan:
    """Plan one low-rank factor for several kernels. The rank is each kernel's."""
    rough = sizes.n_rows > _SHARED_FLOAT32_ROWS and request.stopping.tol >= Stopping.tol
    dtype = "float32" if rough and sizes.offset <= _SHARED_FLOAT32_OFFSET else "float64"
    footprint = Footprint(sizes, dtype, request.max_memory, n_kernels, n_problems)
    automatic, (least, most) = request.rank == "auto", _SHARED_RANKS
    rank = min(max(int(effort * _SHARED_FEATURES / n_kernels), least), most)
    while rank > least and not footprint.affords(rank * n_kernels):
        rank = max(least, rank * 7 // 8)
    rank = min(rank if automatic else int(request.rank or 0), sizes.n_rows)
    return FitPlan(False, (rank,), request.stopping, footprint, request.seed)


def rough_stopping(n_rows: int, request: Request) -> Stopping:
    """Return the rule for a result that only has to be as close as an automatic rank is."""
    if request.rank != "auto" or n_rows <= _EXACT_ROWS["search"]:
        return request.stopping
    return _loosened(request.stopping, _smallness(n_rows, _EXACT_ROWS["search"]), *_LOOSEST["fit"])


def most_averaged(n_rows: int) -> tuple[int, int]:
    """Return how many kernels, and how many settings, a search's model may average."""
    smallness = _smallness(n_rows, _EXACT_ROWS["search"])
    kernels, settings = (
        max(round(most * smallness), fewest)
        for most, fewest in zip(_MOST_AVERAGED, _FEWEST_AVERAGED, strict=True)
    )
    return kernels, settings


def can_fit_noise(n_rows: int, rank: int) -> bool:
    """Whether a model is flexible enough for wrong labels to matter, and so to be discounted."""
    return n_rows < _ROWS_PER_RANK * rank


def metric_may_pay(n_rows: float, n_columns: int) -> bool:
    """Whether to try column weights unasked.

    Fewer rows cannot tell columns apart, and fewer columns leave none to ignore. With more columns,
    the cost would be many times that of the rest of the search.
    """
    return n_rows >= 200 and 3 <= n_columns <= 2000


def steps_may_pay(n_rows: float) -> bool:
    """Whether there are rows enough to place a threshold better than a smooth kernel does."""
    return n_rows > 2000


def metric_rows(n_columns: int, most: int = 8192) -> int:
    """Return the most rows to learn column weights from, which are held as a dense array."""
    return min(max(2**21 // n_columns, 1024), most)


def view_rows(request: Request) -> int:
    """Return the most rows for the views' own models. More would add little to so few features."""
    affordable = isqrt(request.max_memory // 8) if request.max_memory else SCREENED_ROWS
    return min(affordable, SCREENED_ROWS)


def view_rank(n_rows: int, n_views: int, request: Request) -> int:
    """Return the landmarks for each view's own models."""
    total = _EXACT_VIEW_FEATURES if n_rows <= _EXACT_ROWS["search"] else _VIEW_FEATURES
    if request.max_memory:  # for the features twice over, or for a Gram matrix per fold
        total = min(total, request.max_memory // (80 * n_rows))
    asked = request.rank if isinstance(request.rank, int) else n_rows
    return min(max(total // n_views, _SHARED_RANKS[0]), asked, n_rows)


def subset_sizes(X: Matrix, n_views: int, request: Request) -> tuple[int, int]:
    """Return the rows to keep for models of subsets of the views, and each view's landmarks."""
    if X.ndim == 3:  # the values against the landmarks must be kept too
        return _SUBSET_ROWS, max(_VIEW_FEATURES // n_views, 2 * _SHARED_RANKS[0])
    width = X.nnz / X.shape[0] if hasattr(X, "nnz") else X.shape[1]
    size = int(
        min(max(_SIDE_BY_SIDE_ENTRIES // 2 // (width + 1), _EXACT_ROWS["search"]), _SUBSET_ROWS)
    )
    return size, view_rank(min(size, X.shape[0]), n_views, request)


def is_all_blas(n_rows: int, request: Request) -> bool:
    """Whether BLAS should keep its threads. Idle ones spin, and would take cores from ours."""
    return request.rank is None and n_rows > _EXACT_ROWS["fit"]


def is_tiny(n_rows: int, n_entries: int) -> bool:
    """Whether a stack of kernel matrices is solved faster on one thread than on BLAS's."""
    return n_rows <= _TINY_ROWS and n_entries <= _SIDE_BY_SIDE_ENTRIES


def _smallness(n_rows: int, exact_rows: int) -> float:
    """Return 1 for the rows of an exact fit, and less beyond them, so that no choice jumps."""
    return min(exact_rows / n_rows, 1.0) ** 2


def _loosened(stopping: Stopping, smallness: float, tol: float, stall: float) -> Stopping:
    """Loosen an ordinary `tol` towards the error that few landmarks leave anyway.

    At a large C the duality gap overstates the error tenfold, so a small step also ends the fit.
    """
    if stopping.tol < Stopping.tol:
        return stopping
    way = min((1 - smallness) / (1 - _LOWEST_RANK / _FIRST_RANK), 1.0)
    loose = Stopping.tol ** (1 - way) * tol**way
    return replace(stopping, tol=max(stopping.tol, loose), stall=stall * loose / tol)


def _doublings(footprint: Footprint, smallness: float, effort: int) -> tuple[int, ...]:
    first, most = round(_FIRST_RANK * smallness), min(footprint.sizes.n_rows, _HIGHEST_RANK)
    if effort > 1:
        first = max(first, min(_EFFORT_RANK, isqrt(_EFFORT_COST // footprint.sizes.n_rows)))
    ranks = [
        min(first if first > _LOWEST_RANK and footprint.affords(first) else _LOWEST_RANK, most)
    ]
    while ranks[-1] < most and footprint.affords(higher := min(2 * ranks[-1], most)):
        ranks.append(higher)
    return tuple(ranks)


def _precision(sizes: Sizes, request: Request, C: float, exact: bool) -> str:
    if sizes.n_rows <= _FLOAT32_ROWS or request.stopping.tol < _FLOAT32_TOL:
        return "float64"
    scale = max(sizes.mean_diagonal, sizes.largest_diagonal / _FAR_DIAGONAL if exact else 0.0)
    in_range = 1 / _FLOAT32_RANGE < scale < _FLOAT32_RANGE
    soft = C * sizes.mean_weight * scale <= _FLOAT32_STIFFNESS
    return "float32" if in_range and soft else "float64"
