"""What is shown of each annotator, on the page and in the terminal."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel.evaluation._grid import Cell, Grid, class_order

_ONE_CLASS_VOTES = 10  # fewer may well all be for one class


class Annotator(NamedTuple):
    name: str
    votes: int
    accuracy: float
    interval: tuple[float, float]
    confusion: Grid
    only_class: str | None  # if they have never given another
    mix_up: Cell | None  # the one that costs most votes, if it costs at least one

    @property
    def at_best(self) -> float:
        """The highest accuracy that the votes leave plausible.

        An interval is too short for a vote or two, where the exact binomial bound is not.
        """
        right, wrong = self.votes * self.accuracy, self.votes * (1 - self.accuracy)
        exact = betaincinv(right + 1, wrong, 0.975) if wrong > 0 else 1.0
        return max(float(exact), self.interval[1])

    @property
    def remark(self) -> str:
        if self.only_class is not None:
            return f"always {self.only_class}"
        return f"says {self.mix_up.column} for {self.mix_up.row}" if self.mix_up else ""


def annotators_of(model: CrowdClassifier) -> list[Annotator]:
    """Return those who voted, the most surely inaccurate first."""
    order = class_order(model.classes_)
    names = list(map(str, model.classes_[order]))
    shares = model.consensus_proba_.mean(axis=0)[order]
    found = []
    for at in np.flatnonzero(model.annotator_votes_.any(axis=1)):
        given, confusion = model.annotator_votes_[at, order], model.annotator_confusion_[at]
        confusion, count = confusion[np.ix_(order, order)], int(given.sum())
        worst = Grid(names, count * shares[:, None] * confusion).largest_mix_ups(1)[0]
        constant = given.max() == count >= _ONE_CLASS_VOTES
        low, high = model.annotator_accuracy_interval_[at].tolist()
        found.append(
            Annotator(
                name=str(model.annotators_[at]),
                votes=count,
                accuracy=float(model.annotator_accuracy_[at]),
                interval=(low, high),
                confusion=Grid(names, confusion),
                only_class=names[given.argmax()] if constant else None,
                mix_up=worst if worst.value >= 1 else None,
            )
        )
    return sorted(found, key=lambda each: (each.at_best, each.accuracy))
