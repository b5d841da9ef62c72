"""The columns that matter most to a model."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from robustkernel._tables.messages import counted
from robustkernel.plot._columns import explainer, shortened
from robustkernel.plot._display import LITERAL, Display


class ImportanceDisplay(Display):
    """A bar per column, most important first, with its spread over the folds.

    Parameters
    ----------
    names : sequence of str
        The columns.
    importances : array of shape (n_columns,)
        Their shares of the model's decisions.
    spreads : array of shape (n_columns,), optional
        Standard deviations of those shares.
    top : int, default=20
        How many columns to draw.
    """

    def __init__(
        self,
        names: Sequence[str],
        importances: ArrayLike,
        spreads: ArrayLike | None = None,
        top: int = 20,
    ) -> None:
        self.names = list(names)
        self.importances = np.asarray(importances)
        self.spreads = None if spreads is None else np.asarray(spreads)
        self.top = check_scalar(top, "top", Integral, min_val=1)

    @classmethod
    def from_estimator(cls, estimator: Any, *, top: int = 20, ax: Axes | None = None) -> Self:
        """Plot `feature_importances_` and `feature_importances_std_`.

        Parameters
        ----------
        estimator : TableModel, RobustSVCCV or MKLClassifierCV
            A fitted estimator. In a pipeline, the columns are those that reach the last step.
        top : int, default=20
            How many columns to draw.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        display : ImportanceDisplay
        """
        model, names, _ = explainer(estimator)
        return cls(names, model.feature_importances_, model.feature_importances_std_, top).plot(ax)

    def _draw(self, ax: Axes) -> None:
        order, rest = np.split(np.argsort(-self.importances, kind="stable"), [self.top])
        positions = -np.arange(len(order))
        spreads = None if self.spreads is None else self.spreads[order]
        ax.barh(positions, self.importances[order], 0.65, xerr=spreads, ecolor="0.1", capsize=2)
        ax.set_yticks(positions, [shortened(self.names[at]) for at in order], **LITERAL)
        ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
        ax.set_xlim(left=0)
        title = "Importance" if spreads is None else "Importance, ± 1 standard deviation over folds"
        if len(rest):
            title += f"\nNot shown: {counted(len(rest), 'column')}"
            title += f", with {self.importances[rest].sum():.0%} in all"
        ax.set_xlabel(title)
