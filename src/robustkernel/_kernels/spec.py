"""The user's description of one kernel."""

from collections.abc import Callable
from typing import Any

from robustkernel._base.params import Parameterised


class Kernel(Parameterised):
    """A kernel to build on a view, for the `kernels` of the MKL classes.

    Parameters
    ----------
    kind : {"linear", "rbf", "laplacian", "poly", "cosine", "chi2", "tanimoto"} or callable
        A callable maps two sets of a view's rows to their kernel matrix.
    name : str, optional
        Its name in `kernel_names_`. By default, the kind and the parameters that were set.
    gamma : float, optional
        As in scikit-learn's kernels. None derives it from `width`.
    width : float, default=1
        The kernel's length scale, as a multiple of the view's typical distance: that from a
        training row to their mean. It applies where `gamma` is None. At 1, `rbf` and `poly` on
        standardised features have `SVC`'s ``gamma="scale"``.
    degree : int, default=3
    coef0 : float, default=0
        The polynomial kernel is ``(gamma * x @ y + coef0) ** degree``.

    Examples
    --------
    >>> Kernel("rbf", width=2)
    Kernel(kind='rbf', width=2)
    """

    def __init__(
        self,
        kind: str | Callable[[Any, Any], Any],
        *,
        name: str | None = None,
        gamma: float | None = None,
        width: float = 1.0,
        degree: int = 3,
        coef0: float = 0.0,
    ) -> None:
        self.kind = kind
        self.name = name
        self.gamma = gamma
        self.width = width
        self.degree = degree
        self.coef0 = coef0

    def _label(self) -> str:
        if self.name is not None:
            return str(self.name)
        kind = getattr(self.kind, "__name__", "callable") if callable(self.kind) else self.kind
        defaults = vars(Kernel(self.kind))
        changed = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, default in defaults.items()
            if (value := getattr(self, name)) != default
        ]
        return f"{kind}({', '.join(changed)})" if changed else kind
