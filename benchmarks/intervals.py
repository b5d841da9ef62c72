"""How often the 95% intervals of `evaluate` hold the true score, on simulated data.

python -m benchmarks.intervals [test-sets] [nested]
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from benchmarks.common import run_parts, write_table
from robustkernel import TableModel, evaluate
from robustkernel.evaluation._scores import TITLES, score

DRAWS = 500
POPULATION = 400_000  # rows, on which the true scores are measured


class Case(NamedTuple):
    units: int
    shares: tuple[float, ...] = (0.7, 0.3)
    separation: float = 1.0
    sharpness: float = 1.0  # at 1 the probabilities are the true ones
    size: int = 1  # mean rows of a group, which share their class and most of their noise
    uneven: bool = False
    told: bool = True  # whether the intervals know the groups


CASES = {
    "60 rows": Case(60),
    "200 rows": Case(200),
    "200 rows, 4 classes": Case(200, (0.4, 0.3, 0.2, 0.1), 1.5),
    "200 rows, 98% right": Case(200, separation=3),
    "400 rows, a class of 5%": Case(400, (0.95, 0.05), 1.2),
    "500 rows, overconfident": Case(500, sharpness=2),
    "12 groups of 20": Case(12, size=20),
    "40 uneven groups": Case(40, size=10, uneven=True),
    "40 groups of 10": Case(40, size=10),
    "the same without `--groups`": Case(40, size=10, told=False),
}


def estimates(case, random):
    shares, sizes = np.array(case.shares), case.size
    if case.uneven:
        sizes = random.geometric(1 / case.size, case.units)
    groups = np.arange(case.units).repeat(sizes)
    labels = random.choice(len(shares), case.units, p=shares)[groups]
    common = random.normal(size=(case.units, len(shares)))[groups]
    noise = 0.7**0.5 * common + 0.3**0.5 * random.normal(size=common.shape)
    features = case.separation * np.eye(len(shares))[labels] + noise
    stated = softmax(case.sharpness * (case.separation * features + np.log(shares)), axis=1)
    if len(set(labels)) < len(shares) or np.mean(labels == len(shares) - 1) > 0.5:
        return estimates(case, random)  # the scores would be those of another class
    known = groups if case.told else None
    return score(labels, stated.argmax(axis=1), {}, pd.DataFrame(stated), groups=known).estimates


def test_sets():
    rows = []
    for name, case in CASES.items():
        random = np.random.default_rng(0)
        true = estimates(case._replace(units=POPULATION, size=1, uneven=False), random)
        draws = [estimates(case, random) for _ in range(DRAWS)]
        held = {
            title: 100 * np.mean([d[key].low <= true[key].value <= d[key].high for d in draws])
            for key, title in TITLES.items()
        }
        rows.append({"Test set": name} | held)
    write_table("intervals", rows, digits=0)


def sample(rows, separation, random):
    y = random.integers(2, size=rows)
    X = random.normal(size=(rows, 5)) + separation * np.outer(y, np.eye(5)[0])
    return X, y


def nested_run(separation, random):
    """The true scores are the mean of the fold models' on new rows."""
    (X, given), (new, y) = (sample(rows, separation, random) for rows in (100, 5000))
    found = evaluate(TableModel(), X, given, peers=False)
    stated = [model.predict_proba(new)[:, 1] for model in found.models]
    area = np.mean([roc_auc_score(y, each) for each in stated])
    accuracy = np.mean((np.array(stated) > 0.5) == y)
    of_area, of_accuracy = (found.scores.loc[key] for key in ("roc_auc", "accuracy"))
    return {
        "True ROC AUC": area,
        "Its interval holds it": of_area.low <= area <= of_area.high,
        "Its width": of_area.high - of_area.low,
        "Accuracy's holds": of_accuracy.low <= accuracy <= of_accuracy.high,
        "Beats chance": found.beats_chance,
    }


def nested():
    rows, random = [], np.random.default_rng(0)
    for name, separation, runs in ("none", 0, 200), ("weak", 0.8, 50), ("strong", 2, 50):
        means = pd.DataFrame(nested_run(separation, random) for _ in range(runs)).mean()
        rows.append({"Signal": name, "Runs": runs, **(100 * means)})
    write_table("intervals_nested", rows, digits=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(test_sets, nested)
