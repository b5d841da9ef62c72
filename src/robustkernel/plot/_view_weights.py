"""The scores and the weight of each view."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from robustkernel.plot._display import LITERAL, Display, add_legend, fitted_with

_SCORES = {"alone": ("This view alone", "o", 0.12), "without": ("All other views", "s", -0.12)}


class ViewWeightsDisplay(Display):
    """Each view's score alone and the score without it, best first, with its weight beside them.

    Without scores, it is a bar per view, heaviest first, with the weight's spread if there is one.

    Parameters
    ----------
    names : sequence of str
        The views.
    weights : array of shape (n_views,)
        Their shares of the kernel.
    spreads : array of shape (n_views,), optional
        Standard deviations of those shares.
    scores : dict of columns, optional
        As in `view_scores_`.
    score_name : "AUC" or "R²"
        What those are.
    """

    def __init__(
        self,
        names: Sequence[str],
        weights: ArrayLike,
        spreads: ArrayLike | None = None,
        scores: Mapping[str, Any] | None = None,
        score_name: str = "AUC",
    ) -> None:
        self.score_name = score_name
        self.names = list(names)
        self.weights = np.asarray(weights)
        self.spreads = None if spreads is None else np.asarray(spreads)
        self.scores = scores

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None, scores: bool = True) -> Self:
        """Plot `view_scores_` if the estimator has them, and `view_weights_`.

        Parameters
        ----------
        estimator : MKLClassifier or MKLClassifierCV
            A fitted estimator. Weights per class are averaged.
        ax : matplotlib.axes.Axes, optional
            Where to draw.
        scores : bool
            False draws the weights alone.

        Returns
        -------
        display : ViewWeightsDisplay
        """
        estimator = fitted_with(estimator, "view_weights_", "MKLClassifier or MKLClassifierCV")
        weights, spreads = estimator.view_weights_, getattr(estimator, "view_weights_std_", None)
        return cls(
            [str(name) for name in weights],
            [np.mean(weight) for weight in weights.values()],
            None if spreads is None else [np.mean(spreads[name]) for name in weights],
            getattr(estimator, "view_scores_", None) if scores else None,
            "R²" if is_regressor(estimator) else "AUC",
        ).plot(ax)

    def _draw(self, ax: Axes) -> None:
        ranked = self.weights if self.scores is None else np.asarray(self.scores["alone"])
        order = np.argsort(-ranked, kind="stable")
        positions = -np.arange(len(order))
        ax.set_yticks(positions, [self.names[view] for view in order], **LITERAL)
        if self.scores is None:
            self._draw_weights(ax, order, positions)
        else:
            self._draw_scores(ax, self.scores, order, positions)

    def _draw_weights(self, ax: Axes, order: np.ndarray, positions: np.ndarray) -> None:
        spreads = None if self.spreads is None else self.spreads[order]
        ax.barh(positions, self.weights[order], height=0.65, xerr=spreads, ecolor="0.1", capsize=3)
        ax.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
        ax.set_xlim(left=0)
        ax.set_xlabel("Weight" if spreads is None else "Weight, ± 1 standard deviation over folds")

    def _draw_scores(
        self, ax: Axes, scores: Mapping[str, Any], order: np.ndarray, positions: np.ndarray
    ) -> None:
        handles: list[Any] = []
        for key, (_, marker, shift) in _SCORES.items():
            values, errors = (np.asarray(scores[name])[order] for name in (key, f"{key}_se"))
            handles.append(ax.errorbar(values, positions + shift, None, errors, marker, capsize=3))
        add_legend(ax, handles, [title for title, _, _ in _SCORES.values()])
        ax.axvline(0.5 * (self.score_name == "AUC"), color="0.6", linestyle=":")
        ax.set_ylim(positions[-1] - 0.5, 0.5)
        ax.set_xlabel(f"{self.score_name} on held-out rows, ± 1 standard error")
        beside = ax.secondary_yaxis("right", ylabel="Weight")
        beside.set_yticks(positions, [f"{self.weights[view]:.0%}" for view in order])
