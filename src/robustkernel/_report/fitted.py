"""What the page shows of a fitted estimator: its audit, its views and its chosen settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._models.review.sheet import rounded
from robustkernel._models.swaps import label_suspects
from robustkernel._models.templates import is_amount
from robustkernel._report.content import Audit
from robustkernel.evaluation._grid import Grid, class_order
from robustkernel.evaluation._scores import count_pairs

# More rows than anyone checks by eye, and few enough to keep the page small enough to send.
MAX_SUSPECTS = 1000
QUALITY_BINS = 20


class Suspect(NamedTuple):
    name: str
    given: str
    suggested: str
    quality: float
    slip: str  # of an amount's point or sign


class View(NamedTuple):
    name: str
    weight: float
    spread: float | None


@dataclass(frozen=True)
class LabelCheck:
    rows: int
    row_title: str
    n_suspects: int
    suspects: list[Suspect]  # the worst MAX_SUSPECTS
    histogram: NDArray  # (QUALITY_BINS, 2): suspects and other rows, by label quality
    changes: Grid | None = None  # suspects, given class by suggested class
    flip_rates: Grid | None = None


def check_labels(audit: Audit) -> LabelCheck:
    """Gather the suspects, flip rates and label qualities of the audit's estimator."""
    model = audit.estimator
    labels, names = np.asarray(audit.labels), np.asarray(audit.row_names)
    suspects, quality = label_suspects(model), model.label_quality_
    worst, suggested = suspects[:MAX_SUSPECTS], model.suggested_labels_
    shown, slips = (labels[worst], suggested[worst]), [""] * len(worst)
    if is_amount(model):
        amounts = labels[worst], rounded(suggested[worst], model)
        shown, slips = tuple(np.char.mod("%.12g", amounts)), model._slips(worst)
    texts = (map(str, column) for column in (names[worst], *shown))
    parts = quality[suspects], np.delete(quality, suspects)
    check = LabelCheck(
        rows=len(labels),
        row_title=audit.row_title,
        n_suspects=len(suspects),
        suspects=list(map(Suspect, *texts, quality[worst], slips)),
        histogram=np.column_stack([np.histogram(p, QUALITY_BINS, (0, 1))[0] for p in parts]),
    )
    if is_amount(model):
        return check
    order = class_order(model.classes_)
    rates = Grid(list(map(str, model.classes_[order])), model.flip_rates_[np.ix_(order, order)])
    changes = count_pairs(labels[suspects], suggested[suspects])
    return replace(check, changes=changes, flip_rates=rates)


def beats_chance(model: Any) -> bool:
    """Return False only if the model's search tested that, and found no evidence."""
    return getattr(model, "_beats_chance", None) is not False


def views_of(model: Any) -> list[View]:
    """Return the model's views, heaviest first, or none if there are not two to compare."""
    weights, spreads = getattr(model, "view_weights_", {}), getattr(model, "view_weights_std_", {})
    views = [
        View(
            str(name),
            float(np.mean(weight)),
            float(np.mean(spreads[name])) if name in spreads else None,
        )
        for name, weight in weights.items()
    ]
    return sorted(views, key=lambda view: -view.weight) if len(views) > 1 else []


def mean_views(models: Sequence[Any]) -> list[View]:
    """Return the views' mean weights in several folds' models, with the spread between those."""
    weights = pd.DataFrame({view.name: view.weight for view in views_of(each)} for each in models)
    views = [View(name, own.mean(), own.std(ddof=0)) for name, own in weights.fillna(0).items()]
    return sorted(views, key=lambda view: -view.weight)


def chosen_settings(model: Any) -> dict[str, object]:
    """Return the best setting of the model's search."""
    best = {
        name: f"{value:.4g}" if isinstance(value, float) else value
        for name, value in getattr(model, "best_params_", {}).items()
    }
    return best | {"p": "inf (the mean kernel)"} if best.get("p") == "inf" else best
