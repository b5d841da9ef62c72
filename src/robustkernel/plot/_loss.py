"""Losses as functions of the margin."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from robustkernel._estimators.validation import symmetric
from robustkernel.losses import _resolve
from robustkernel.plot._display import Display, add_legend, innermost


class LossDisplay(Display):
    """Losses against the margin ``y f(x)``, beside the 0-1 loss.

    Parameters
    ----------
    margins : array of shape (n_points,)
        Where the losses were evaluated.
    values : array of shape (n_losses, n_points)
        The losses there.
    names : sequence of str
        A name per loss.
    """

    def __init__(self, margins: ArrayLike, values: ArrayLike, names: Sequence[str]) -> None:
        self.margins = np.asarray(margins)
        self.values = np.asarray(values)
        self.names = list(names)

    @classmethod
    def from_losses(
        cls, losses: Any, *, limits: tuple[float, float] = (-3.0, 3.0), ax: Axes | None = None
    ) -> Self:
        """Plot one loss or several.

        Parameters
        ----------
        losses : str, loss object, or a list of them
            The losses to compare.
        limits : tuple of float, default=(-3, 3)
            The range of margins.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        display : LossDisplay
        """
        losses = losses if isinstance(losses, list | tuple) else [losses]
        margins = np.linspace(*limits, 601)
        values = [_resolve(loss)(1 - margins) for loss in losses]
        return cls(margins, values, [str(loss) for loss in losses]).plot(ax)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot an estimator's loss, or the loss that its search found best.

        Parameters
        ----------
        estimator : estimator
            One with a `loss`, or a fitted CV estimator.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        display : LossDisplay
        """
        estimator = innermost(estimator)
        loss = getattr(estimator, "best_params_", estimator.get_params()).get("loss")
        if loss is None:
            raise ValueError(
                f"This {type(estimator).__name__} names no loss. Set its `loss`, fit it if it is "
                "a CV estimator, or use LossDisplay.from_losses."
            )
        return cls.from_losses(symmetric(loss) if is_regressor(estimator) else loss, ax=ax)

    def _draw(self, ax: Axes) -> None:
        lines = ax.plot(self.margins, self.values.T, linewidth=2)
        lines += ax.plot(self.margins, self.margins < 0, color="0.5", linestyle=":")
        add_legend(ax, lines, [*self.names, "0-1 loss"])
        # A squared loss would otherwise flatten the bounded ones.
        ax.set_ylim(-0.1, min(max(self.values.max(), 1), 4) * 1.05)
        ax.set(xlabel="Margin, y f(x)", ylabel="Loss")
