"""The audit of a table by another model's held-out probabilities, which it holds as columns."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustkernel._estimators.auditing import Audited, calibrate_probabilities, improper_row
from robustkernel._models.review.sheet import LabelledRows, for_review
from robustkernel._models.training import TrainingSet
from robustkernel._tables.cells import fold
from robustkernel._tables.messages import InputError, listed, option, quoted


class ProbabilityAudit(Audited):
    """Audits the `rows` by their columns of these `names`, one for each class."""

    def __init__(self, rows: TrainingSet, names: Sequence[str], flip_rates: Any) -> None:
        self._rows, self._names = rows, names
        y, by_row = rows.as_given()
        self.classes_, proba = _by_class(rows, names)
        calibration = calibrate_probabilities(y, proba, self.classes_, by_row, flip_rates)
        self._codes = calibration.known.labels
        self._audit(calibration)

    def audit(self, top: int | None) -> pd.DataFrame:
        rows, roles = self._rows, (self._rows.plan.roles.id, self._rows.plan.target)
        labelled = LabelledRows.of(rows.table.rows, self, rows.ids, rows.trusted)
        findings = labelled.audit(self, roles[0], labelled.worst(self, top))
        own = rows.whole.numbered(findings["row"].to_numpy())
        return for_review(
            findings, own, [n for n in own.columns if n not in roles], self._names, roles
        )


def _by_class(rows: TrainingSet, names: Sequence[str]) -> tuple[NDArray, NDArray]:
    """Return the classes, with any that only a column names, and their probabilities."""
    columns, classes = [rows.table.columns[name] for name in names], np.unique(rows.y)
    proba = np.column_stack([column.numbers() for column in columns])
    spelled = {str(label): label for label in classes.tolist()}
    if len(alike := {fold(text): text for text in spelled}) < len(spelled):
        alike = {}
    needed = 1 if len(names) == 1 and len(classes) == 2 else len(classes)
    for parts in _readings(names):
        found = [spelled.get(alike.get(fold(part), part), part) for part in parts]
        if len(set(found)) == len(found) and len(set(found) & set(spelled.values())) == needed:
            break
    else:
        raise InputError(
            f"{option('probabilities')} needs a column for each class ({listed(classes, 12)}), "
            f"with a name that ends in it, such as {quoted(f'p_{classes[0]}')}. It matched "
            f"{listed(names, 12)}."
        )
    if needed == 1:
        found += [label for label in spelled.values() if label not in found]
        proba = np.column_stack([proba, 1 - proba])
    if fault := improper_row(proba):
        raise InputError(
            f"{rows.table.source}: {listed(names, 12)} must hold probabilities, but row "
            f"{rows.table.rows[fault[0]]} {fault[1]}."
        )
    order = np.argsort(list(map(str, found)), kind="stable")
    return np.array(found, dtype=object)[order], proba[:, order]


def _readings(names: Sequence[str]) -> list[list[str]]:
    """The names without more and more of what they all start with, and then end with."""
    start, end = (os.path.commonprefix([n[::step] for n in names]) for step in (1, -1))  # noqa: RUF071
    # A lone name is all prefix, and its class must not be the end of some other word.
    cuts = [m.end() for m in re.finditer(r"^|[\W_]", start)] + [len(start)] * (len(names) > 1)
    tails = (0, len(end)) if len(names) > 1 else (0, names[0].endswith(")"))
    return [[name[cut : len(name) - tail] for name in names] for tail in tails for cut in cuts]
