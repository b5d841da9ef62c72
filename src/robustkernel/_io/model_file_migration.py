"""Bring the models of older files up to today's attributes. Their predictions do not change."""

from typing import Any

import numpy as np

from robustkernel._estimators.svc import RobustSVC
from robustkernel._estimators.tuned import TunedClassifier


def upgrade_from_version_1(estimator: Any) -> None:
    """Add the attributes that version 1 lacks. A constructor's new arguments have defaults."""
    estimator._training_range = None
    if isinstance(estimator, RobustSVC):
        estimator._set_duals()  # version 1 measured a linear kernel's from its origin
    if isinstance(estimator, TunedClassifier):
        outputs = len(estimator._expansion.intercept)
        estimator._oof_to_decision = np.array([np.ones(outputs), np.zeros(outputs)])
        estimator._beats_chance, estimator._n_copies = None, 0
