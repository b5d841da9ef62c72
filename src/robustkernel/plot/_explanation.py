"""Each column's part in the decision on one row."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing, check_scalar

from robustkernel._tables.cells import fold
from robustkernel._tables.frames import as_frame, is_frame
from robustkernel._tables.messages import counted, listed
from robustkernel.plot._columns import explainer, shortened
from robustkernel.plot._display import LITERAL, Display


class ExplanationDisplay(Display):
    """A bar per column, largest first: to the right if it speaks for a class, else to the left.

    Parameters
    ----------
    names : sequence of str
        The columns, perhaps with the row's values.
    parts : array of shape (n_columns,)
        Their parts in the lead of `label` over `rival`.
    label, rival : object
        The two classes.
    top : int, default=10
        How many columns get a bar of their own. The others share one.
    """

    def __init__(
        self, names: Sequence[str], parts: ArrayLike, label: object, rival: object, top: int = 10
    ) -> None:
        self.names, self.parts = list(names), np.asarray(parts)
        self.label, self.rival = label, rival
        self.top = check_scalar(top, "top", Integral, min_val=1)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        row: int = 0,
        *,
        label: object = None,
        top: int = 10,
        ax: Axes | None = None,
    ) -> Self:
        """Plot one row of `explain`: why it is of one class, and not of the likeliest other.

        For an amount, the bars are what raises and lowers the prediction.

        Parameters
        ----------
        estimator : TableModel, RobustSVCCV or MKLClassifierCV
            A fitted estimator. In a pipeline, the columns are those that reach the last step.
        X : DataFrame, array or sparse matrix
            Rows, as `predict` takes them.
        row : int, default=0
            The position of the row to explain.
        label : object, optional
            The class to explain. By default, the predicted one.
        top : int, default=10
            How many columns get a bar of their own.
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        display : ExplanationDisplay
        """
        model, names, one = explainer(estimator, _safe_indexing(X, [row]))
        if is_regressor(model):
            parts = model.explain(one)[0]
            return cls(_with_values(names, one), parts, "more", "less", top).plot(ax)
        classes = model.classes_.tolist()
        if label is not None and label not in classes:
            raise ValueError(f"label is {label!r}, but the classes are {listed(classes, 12)}.")
        ranked = np.argsort(-model.predict_proba(one)[0], kind="stable")
        own = ranked[0] if label is None else classes.index(label)
        rival = ranked[ranked != own][0]
        parts = model.explain(one)[0]
        if parts.ndim == 1:
            parts = np.column_stack([np.zeros_like(parts), parts])
        lead = parts[:, own] - parts[:, rival]
        return cls(_with_values(names, one), lead, classes[own], classes[rival], top).plot(ax)

    def _draw(self, ax: Axes) -> None:
        order = np.argsort(-np.abs(self.parts), kind="stable")[: np.count_nonzero(self.parts)]
        order, rest = np.split(order, [self.top])
        names, parts = [shortened(self.names[at]) for at in order], list(self.parts[order])
        colours = ["C0" if part > 0 else "C1" for part in parts]
        if len(rest):
            names.append(counted(len(rest), "other column"))
            parts.append(self.parts[rest].sum())
        positions = -np.arange(len(parts))
        ax.barh(positions, parts, 0.65, color=[*colours, "0.7"])
        ax.axvline(0, color="0.1", linewidth=0.8)
        ax.set_yticks(positions, names, **LITERAL)
        sides = f"← for {shortened(str(self.rival))}      for {shortened(str(self.label))} →"
        ax.set_xlabel(f"Part in the decision, beside an average row\n{sides}", **LITERAL)


def _with_values(names: list[str], one: Any) -> list[str]:
    if is_frame(one):
        cells = {fold(str(name)): column.iloc[0] for name, column in as_frame(one).items()}
        values = [cells.get(fold(name), ()) for name in names]
    else:
        values = list((one.toarray() if sparse.issparse(one) else np.asarray(one))[0])
    if len(values) != len(names):  # a LIBSVM file's model keeps only some indices
        return names
    return list(map(_described, names, values))


def _described(name: str, value: Any) -> str:
    if not pd.api.types.is_scalar(value):
        return name
    if pd.isna(value):
        return f"{name} is missing"
    return (
        f"{name} = {value:.6g}" if isinstance(value, float | np.floating) else f"{name} = {value}"
    )
