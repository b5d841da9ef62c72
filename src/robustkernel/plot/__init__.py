"""Plots of losses and fitted models, in the style of scikit-learn's displays.

`from_estimator` computes what to show, draws it and returns the display. `plot(ax=...)` draws
it again without computing. After either, `ax_` and `figure_` hold Matplotlib's objects.
The estimator may also be a `Pipeline` that ends in one, or a `TableModel`.
"""

from robustkernel.plot._boundary import DecisionBoundaryDisplay
from robustkernel.plot._convergence import ConvergenceDisplay
from robustkernel.plot._explanation import ExplanationDisplay
from robustkernel.plot._importance import ImportanceDisplay
from robustkernel.plot._label_quality import LabelQualityDisplay
from robustkernel.plot._loss import LossDisplay
from robustkernel.plot._search import SearchDisplay
from robustkernel.plot._view_weights import ViewWeightsDisplay

__all__ = [
    "ConvergenceDisplay",
    "DecisionBoundaryDisplay",
    "ExplanationDisplay",
    "ImportanceDisplay",
    "LabelQualityDisplay",
    "LossDisplay",
    "SearchDisplay",
    "ViewWeightsDisplay",
]
