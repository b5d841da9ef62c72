"""`predict --threshold`: answer one class wherever its probability is high enough."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from robustkernel._models.table_base import TableEstimator
from robustkernel._tables.cells import fold, tidy
from robustkernel._tables.messages import InputError, listed, quoted


@dataclass(frozen=True)
class Threshold:
    position: int  # of the class, in `classes_`
    probability: float

    @classmethod
    def parse(cls, texts: list[str] | None, model: TableEstimator) -> Self | None:
        if not texts:
            return None
        if len(texts) > 1:
            raise InputError("--threshold is for one class: give it once.")
        name, equals, number = texts[0].rpartition("=")
        try:
            probability = float(number)
        except ValueError:
            probability = np.nan
        if not (equals and 0 <= probability <= 1):
            raise InputError(
                "--threshold takes a class and a probability from 0 to 1, such as yes=0.2, not "
                f"{quoted(texts[0])}."
            )
        if not hasattr(model.estimator, "predict_proba"):
            raise InputError(
                "--threshold needs probabilities, which only a tuned classifier gives."
            )
        classes = [str(label) for label in model.estimator.classes_]
        found = [at for at, label in enumerate(classes) if label == tidy(name)]
        found = found or [at for at, label in enumerate(classes) if fold(label) == fold(name)]
        if len(found) != 1:
            raise InputError(
                f"--threshold: the model has no class {quoted(name)}. It has {listed(classes, 12)}."
            )
        return cls(found[0], probability)

    def decide(self, probabilities: NDArray) -> NDArray:
        """Return each row's class: this one if it reaches the threshold, or the likeliest other."""
        scores = probabilities.astype(float)
        # Rounded as they are written, so that the file bears out each prediction.
        reaches = scores[:, self.position].round(9) >= self.probability
        scores[:, self.position] = np.where(reaches, np.inf, -np.inf)
        return scores.argmax(axis=1)
