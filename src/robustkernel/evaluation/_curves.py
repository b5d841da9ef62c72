"""ROC, precision-recall and calibration curves, as points in the unit square."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustkernel.evaluation import _measures as measures
from robustkernel.evaluation._forecast import Forecast
from robustkernel.evaluation._intervals import Estimate, Units

_STEPS = 400  # along an axis; finer detail is less than a pixel


class ClassCurves(NamedTuple):
    name: str
    share: float
    roc_auc: float
    average_precision: float
    roc: NDArray  # (points, 2)
    precision_recall: NDArray


class Bin(NamedTuple):
    rows: int
    stated: float
    observed: Estimate


def curves_of(forecast: Forecast) -> list[ClassCurves]:
    ranked, curves = forecast.ranked, []
    for name, truth, scores in zip(
        ranked.classes, ranked.truth.T, ranked.probabilities.T, strict=True
    ):
        if not 0 < truth.mean() < 1:
            continue
        ranking = measures.Ranking.of(truth, scores)
        recall = np.append(0, ranking.recall)
        roc = _thinned(np.append(0, ranking.false_positive_rate), recall)
        # Steps, so that the area under the curve is the average precision.
        steps = _thinned(recall.repeat(2)[1:-1], ranking.precision.repeat(2))
        areas = (f(truth, scores).value for f in (measures.roc_auc, measures.average_precision))
        curves.append(ClassCurves(name, truth.mean(), next(areas), next(areas), roc, steps))
    return curves


def bins_of(forecast: Forecast, units: Units) -> list[Bin]:
    claims, found = forecast.claims, []
    bins = claims.bins
    for rows in (bins == each for each in np.unique(bins)):
        own, count = Units.of(units.codes[rows], rows.sum()), int(rows.sum())
        observed = own.share(measures.mean(claims.came_true[rows]), len(own.shares), count)
        found.append(Bin(count, claims.stated[rows].mean(), observed))
    return found


def _thinned(x: NDArray, y: NDArray) -> NDArray:
    points = (_STEPS * np.column_stack([x, y])).round() / _STEPS
    return points[np.append(True, np.diff(points, axis=0).any(axis=1))]
