"""The audit on its own: of any model's probabilities, and as the attributes of a fitted one."""

import numbers
import reprlib
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from robustkernel._auditing.findings import LabelCount
from robustkernel._base.arrays import to_numpy
from robustkernel._classification.audit import LabelAudit, audit
from robustkernel._classification.calibration import Calibration
from robustkernel._classification.knowledge import Knowledge
from robustkernel._classification.labels import Labels
from robustkernel._classification.likelihood import UNKNOWN
from robustkernel._classification.noise import PROBABILITIES
from robustkernel._estimators.cautions import warn_of_chance
from robustkernel._estimators.rows import check_aligned
from robustkernel._estimators.validation import check_trusted, label_array
from robustkernel._search.folds import numbered_groups

_ROUNDING = 0.01  # by which a row of probabilities, as a file holds them, may miss 1
_SOFTENING = 0.01  # of an even share; a model's zero is no certainty


class Audited:
    """The attributes that an audit leaves on a fitted model."""

    classes_: np.ndarray
    _beats_chance: bool | None  # None in a model file that predates the test
    _label_count: LabelCount | None  # None in one that predates `wrong_share_`
    _subjects: np.ndarray | None

    def _audit(self, calibration: Calibration) -> Self:
        found = audit(calibration, self.classes_)
        self.label_quality_, self.suspects_ = found.label_quality, found.suspects
        self.suggested_labels_ = found.suggested_labels
        self.suggestion_proba_, self.flip_rates_ = found.suggestion_proba, found.flip_rates
        self.wrong_share_, self.wrong_share_interval_ = (
            found.wrong_share,
            found.wrong_share_interval,
        )
        self._label_count, self._subjects = found._label_count, calibration.known.subjects
        self._beats_chance = calibration.beats_chance
        return self


def audit_labels(
    y: Any,
    proba: Any,
    *,
    classes: Any = None,
    verdicts: Any = None,
    groups: Any = None,
    flip_rates: Any = "auto",
) -> LabelAudit:
    """Find the labels that look wrong, and estimate how many are, from any model's probabilities.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels as they were given.
    proba : array-like or DataFrame of shape (n_samples, n_classes)
        Probabilities from models that did not train on the row, as `cross_val_predict` gives
        them. They need not be calibrated. For two classes, one column is that of the second.
    classes : array-like of shape (n_classes,), optional
        The class of each column. By default, a DataFrame's own headings if they are the classes,
        and otherwise the distinct labels in sorted order.
    verdicts : array-like of shape (n_samples,), optional
        The true label of each row that was checked, and None or NaN for the others.
    groups : array-like of shape (n_samples,), optional
        Each row's group, such as a patient. If each group has one label, it is judged as one.
    flip_rates : "auto", float or array-like of shape (n_classes, n_classes)
        What is known already: the share of labels that are flipped, or that of each true class
        (row) which gets each label (column).

    Returns
    -------
    LabelAudit

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> from robustkernel import audit_labels, datasets
    >>> data = datasets.make_gaussians(500, separation=4)
    >>> noisy, flipped = datasets.flip_labels(data.y, 0.2)
    >>> proba = cross_val_predict(LogisticRegression(), data.X, noisy, method="predict_proba")
    >>> bool(audit_labels(noisy, proba).suspects[0] in flipped)
    True
    """
    check_aligned(proba, y=y, verdicts=verdicts, groups=groups)
    y = label_array(to_numpy(y))
    classes = _check_classes(classes, y, getattr(proba, "columns", None))
    by_row = {"verdicts": verdicts, "groups": groups}
    calibration = calibrate_probabilities(y, proba, classes, by_row, flip_rates)
    return audit(calibration, classes)


def calibrate_probabilities(
    y: np.ndarray, proba: Any, classes: np.ndarray, by_row: Any, flip_rates: Any
) -> Calibration:
    proba, k = _check_probabilities(proba, len(y), len(classes)), len(classes)
    logits = np.log(proba + _SOFTENING / k)
    labels, known = check_knowledge(
        Labels.of(codes_of(y, classes, "y"), k), classes, by_row, flip_rates
    )
    calibration = Calibration.of(
        np.diff(logits) if k == 2 else logits, labels, known, PROBABILITIES
    )
    if not calibration.beats_chance:
        warn_of_chance(fitted=False)
    return calibration


def check_knowledge(
    labels: Labels, classes: np.ndarray, by_row: Any, flip_rates: Any
) -> tuple[Labels, Knowledge]:
    """Return the labels with their verdicts applied, and what is known of them."""
    n_rows, verdicts = len(labels.codes), by_row.get("verdicts")
    true = np.full(n_rows, UNKNOWN)
    if verdicts is not None:
        verdicts = np.asarray(to_numpy(verdicts), dtype=object)
        if verdicts.shape != (n_rows,):
            raise ValueError(
                f"verdicts has shape {verdicts.shape}; expected ({n_rows},), with None or NaN for "
                "each row that was not checked."
            )
        true = codes_of(verdicts, classes, "verdicts")
    # A trusted label may have been mended, so it tells nothing of how often labels flip.
    trusted = check_trusted(by_row.get("trusted"), n_rows) & (true == UNKNOWN)
    given, true = np.where(trusted, UNKNOWN, labels.codes), np.where(trusted, labels.codes, true)
    groups = numbered_groups(by_row.get("groups"), n_rows)
    known = Knowledge(given, true, check_flip_rates(flip_rates, len(classes)))
    known = known.within(groups, labels.weights)
    return replace(labels, codes=known.labels, groups=groups), known


def codes_of(labels: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Return each label's position among the `classes`, and `UNKNOWN` for a gap."""
    codes, distinct = pd.factorize(labels)
    positions = {label: at for at, label in enumerate(classes.tolist())}
    for code, label in enumerate(distinct.tolist()):
        if label not in positions:
            raise ValueError(
                f"{name} has {label!r} in row {np.argmax(codes == code)}, which is no class. The "
                f"classes are {reprlib.repr(classes.tolist())}."
            )
    return np.array([*map(positions.get, distinct.tolist()), UNKNOWN])[codes]


def check_flip_rates(rates: Any, k: int) -> np.ndarray | None:
    """Return the matrix of rates, or None if they are to be estimated."""
    if isinstance(rates, str) and rates == "auto":
        return None
    if isinstance(rates, numbers.Real) and not isinstance(rates, bool):
        if not 0 <= (rate := float(rates)) < 1 - 1 / k - 1e-9:
            raise ValueError(
                f"A flip rate must be at least 0 and below {1 - 1 / k:.3g}, at which labels of {k} "
                f"classes are no better than chance; got {rates}."
            )
        return np.where(np.eye(k), 1 - rate, rate / (k - 1))
    matrix = np.asarray(to_numpy(rates))
    if matrix.shape != (k, k) or matrix.dtype.kind not in "iuf":
        raise ValueError(
            f'flip_rates must be "auto", one rate, or a matrix of {k} true classes by {k} labels; '
            f"got {rates!r}."
        )
    if not (np.all(matrix >= 0) and np.allclose(matrix.sum(axis=1), 1, atol=_ROUNDING)):
        raise ValueError(
            "Each row of flip_rates must hold the shares of one true class that get each label, "
            "which are not negative and sum to 1."
        )
    if np.any((matrix >= matrix.diagonal()).sum(axis=0) > 1):
        raise ValueError(
            "flip_rates are at or beyond chance: each label must be given to its own class more "
            "often than to any other."
        )
    return matrix / matrix.sum(axis=1, keepdims=True)


def _check_classes(classes: Any, y: np.ndarray, headings: Any) -> np.ndarray:
    if classes is None:
        classes, named = np.unique(y), [] if headings is None else list(headings)
        spelled = {str(label): label for label in classes.tolist()}
        if set(spelled) == set(map(str, named)):
            classes = np.array([spelled[str(name)] for name in named], classes.dtype)
        elif set(classes.tolist()) <= set(named):
            classes = np.array(named)
    classes = np.asarray(to_numpy(classes))
    if classes.ndim != 1 or len(set(classes.tolist())) != len(classes) or len(classes) < 2:
        raise ValueError(f"An audit needs two or more different classes; got {classes.tolist()}.")
    return classes


def _check_probabilities(proba: Any, n_rows: int, k: int) -> np.ndarray:
    try:
        proba = np.asarray(to_numpy(proba), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"proba must hold probabilities, which are numbers: {error}.") from None
    if k == 2 and proba.shape in ((n_rows,), (n_rows, 1)):
        proba = np.column_stack([1 - proba, proba])
    if proba.shape != (n_rows, k):
        raise ValueError(
            f"proba has shape {proba.shape}, but there are {n_rows:,} labels of {k} classes. It "
            "needs a column for each class. If some class has no label, name them all in classes=."
        )
    if fault := improper_row(proba):
        raise ValueError(f"proba must hold probabilities, but row {fault[0]} {fault[1]}.")
    return proba.clip(0, 1)


def improper_row(proba: np.ndarray) -> tuple[int, str] | None:
    """Return the first row that is no distribution over the classes, and what is wrong with it."""
    slack = _ROUNDING * np.sqrt(proba.shape[1])
    faults = {
        "has a missing value (NaN)": np.isnan(proba).any(axis=1),
        "has a value outside 0 to 1": (np.abs(proba - 0.5) > 0.5 + 1e-6).any(axis=1),
        "does not sum to 1": np.abs(proba.sum(axis=1) - 1) > slack,
    }
    return next(((int(rows.argmax()), why) for why, rows in faults.items() if rows.any()), None)
