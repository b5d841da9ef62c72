"""How often the 95% intervals of `evaluate` hold the true score, on simulated test sets.

python -m benchmarks.intervals
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.common import write_table
from robustkernel._report.scores import TITLES, score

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


def main():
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


if __name__ == "__main__":
    main()
