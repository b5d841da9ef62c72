"""Losses of the margin residual ``u = 1 - y f(x)``.

Every loss is a concave function of ``r = max(u, -tau * u)`` and ``r**2``, so that a weighted sum
``a r + q r**2`` lies above it and touches it at any chosen point. That is all the solver needs.
"""

import math
import numbers
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_scalar

from robustkernel._base.arrays import Array, clip, clip_, is_tensor, namespace
from robustkernel._base.params import Parameterised

__all__ = [
    "RCH",
    "CLoss",
    "Hinge",
    "LeastSquares",
    "Loss",
    "Pinball",
    "Ramp",
    "RescaledHinge",
    "SquaredHinge",
]

_BY_NAME: dict[str, type["Loss"]] = {}


class Loss(Parameterised, ABC):
    """The base class of losses. A subclass gives a `name`, `_value` and `_weights`.

    The loss must be zero at ``r = 0``, never fall, and be concave in `r` and ``r**2``. It need not
    be bounded. `__init__` only stores its arguments, under their own names.

    Attributes
    ----------
    name : str
        What stands for the loss in ``loss="..."``.
    tau : float in [0, 1]
        The residual is ``r = max(u, -tau * u)``. By default, 0.
    mix : float in [0, 1]
        A fit starts from the convex loss ``(1 - mix) r + mix r**2``. By default, the hinge.
    """

    name: ClassVar[str]
    tau: float = 0.0
    mix: float = 0.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BY_NAME.setdefault(cls.name, cls)

    def __call__(self, u: Any) -> Array:
        """Return the loss at each ``u = 1 - y f(x)``."""
        return self._value(self._residual(u)).reshape(np.shape(u))[()]

    def derivative(self, u: Any) -> Array:
        """Return the slope at each `u`; at the kink ``u = 0`` that is the left slope."""
        r = self._residual(u)
        a, q = self._weights(r)
        slope = (a + 2 * q * r).reshape(np.shape(u))
        return namespace(r).where(_as_floats(u) > 0, slope, -self.tau * slope)[()]

    @property
    def bound(self) -> float:
        """The supremum of the loss, which error bounds need; infinite unless a subclass says."""
        return math.inf

    @property
    def lipschitz(self) -> float:
        """The steepest slope of the loss; infinite unless a subclass says."""
        return math.inf

    @abstractmethod
    def _value(self, r: Array) -> Array:
        """Return the loss at each residual ``r >= 0``, in an array or a tensor like `r`."""

    @abstractmethod
    def _weights(self, r: Array) -> tuple[Array, Array]:
        """Return `a` and `q` of the ``a r + q r**2`` that touches the loss at `r` from above.

        That is up to a constant. Each is like `r`, or else a number.
        """

    def _needs_dca(self) -> bool:
        """Whether the loss differs from the convex one at which a fit starts.

        Concavity lets the weights only fall, so their two ends tell.
        """
        a, q = self._weights(np.array([0.0, 1e30]))
        return bool(np.any(a != 1 - self.mix) or np.any(q != self.mix))

    def _check(self) -> None:
        for name in ("tau", "mix"):
            _check_number(getattr(self, name), name, min_val=0, max_val=1)

    def _residual(self, u: Any) -> Array:
        self._check()
        u = _as_floats(u).reshape(-1)
        return namespace(u).where(u > 0, u, -self.tau * u if self.tau else 0.0)


class _Correntropy(Loss):
    """The RCH formula, of which a subclass fixes some parameters."""

    sigma: float = math.inf

    @property
    def bound(self) -> float:
        return math.inf if self.sigma == math.inf else sum(self._heights())

    @property
    def lipschitz(self) -> float:
        if self.sigma == math.inf:
            return math.inf if self.mix else 1.0
        # The Gaussian part is steepest at sigma and the Laplacian at 0, so their sum is in between.
        return float(self.derivative(np.linspace(1e-12, 1, 4097) * self.sigma).max())

    def _heights(self) -> tuple[float, float]:
        """Return the suprema of the Gaussian and the Laplacian term."""
        return (
            self.mix / -math.expm1(-0.5 / self.sigma**2),
            (1 - self.mix) / -math.expm1(-1 / self.sigma),
        )

    def _value(self, r: Array) -> Array:
        if self.sigma == math.inf:
            return r * (self.mix * r + (1 - self.mix)) if self.mix else r
        gaussian, laplacian = self._heights()
        value = _rise(_exponent(r * r, 0.5 / self.sigma**2), gaussian) if gaussian else 0.0
        if laplacian:
            value += _rise(_exponent(r, 1 / self.sigma), laplacian)
        return value

    def _weights(self, r: Array) -> tuple[Array, Array]:
        if self.sigma == math.inf:
            return 1 - self.mix, self.mix
        xp, rate = namespace(r), 0.5 / self.sigma**2
        gaussian, laplacian = self._heights()
        a = xp.exp(_exponent(r, 1 / self.sigma)) * (laplacian / self.sigma) if laplacian else 0.0
        q = xp.exp(_exponent(r * r, rate)) * (gaussian * rate) if gaussian else 0.0
        return a, q

    def _check(self) -> None:
        super()._check()
        _check_number(self.sigma, "sigma", min_val=0, include_boundaries="neither")


class RCH(_Correntropy):
    """The bounded, asymmetric correntropy loss: ``mix * G(r) + (1 - mix) * E(r)``.

    `G` is ``1 - exp(-r**2 / (2 sigma**2))`` and `E` is ``1 - exp(-r / sigma)``, each scaled to
    equal 1 at ``r = 1``. The formula is our reconstruction from the abstract of Ding and Yang
    (2023), and may differ from the paper's.

    Parameters
    ----------
    sigma : float
        The residual beyond which a row starts to lose its influence. `inf` gives a convex loss.
    tau : float in [0, 1]
        The cost of lying beyond the margin on the right side, relative to the wrong side.
    mix : float in [0, 1]
        The share of the Gaussian part.
    """

    name = "rch"

    def __init__(self, sigma: float = 1.0, tau: float = 0.0, mix: float = 0.9) -> None:
        self.sigma = sigma
        self.tau = tau
        self.mix = mix

    def kernel(self, u: Any) -> Array:
        """Return the asymmetric mixture kernel ``1 - loss(u) / bound``, which lies in [0, 1].

        It is a similarity of residuals, and no Mercer kernel when ``tau < 1``.
        """
        return 1 - self(u) / self.bound

    def correntropy(self, u: Any) -> float:
        """Return the mean of `kernel` over the residuals `u`."""
        return float(self.kernel(u).mean())


class Hinge(_Correntropy):
    """``max(u, 0)``, the loss of scikit-learn's `SVC`."""

    name = "hinge"


class SquaredHinge(_Correntropy):
    """``max(u, 0)**2``."""

    name = "squared_hinge"
    mix = 1.0


class Pinball(_Correntropy):
    """``max(u, -tau * u)``."""

    name = "pinball"

    def __init__(self, tau: float = 0.5) -> None:
        self.tau = tau


class LeastSquares(_Correntropy):
    """``u**2``."""

    name = "least_squares"
    tau = 1.0
    mix = 1.0


class RescaledHinge(_Correntropy):
    """The rescaled hinge of Xu et al. (2017): `RCH` with ``mix=0`` and ``tau=0``."""

    name = "rescaled_hinge"

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = sigma


class CLoss(_Correntropy):
    """The C-loss: `RCH` with ``mix=1`` and ``tau=1``."""

    name = "c_loss"
    tau = 1.0
    mix = 1.0

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = sigma


class Ramp(Loss):
    """The hinge cut off at `cap`: ``min(max(u, 0), cap)``."""

    name = "ramp"

    def __init__(self, cap: float = 2.0) -> None:
        self.cap = cap

    @property
    def bound(self) -> float:
        return float(self.cap)

    @property
    def lipschitz(self) -> float:
        return 1.0

    def _value(self, r: Array) -> Array:
        return clip(r, high=self.cap)

    def _weights(self, r: Array) -> tuple[Array, Array]:
        return namespace(r).astype(r < self.cap, r.dtype), 0.0

    def _check(self) -> None:
        _check_number(self.cap, "cap", min_val=1)


def _as_floats(u: Any) -> Array:
    return u if is_tensor(u) else np.asarray(u, dtype=float)


def _exponent(x: Array, rate: float) -> Array:
    """Return ``-rate * x``, clipped where `exp` would turn denormal, which is many times slower."""
    return clip_(x * -rate, low=-40.0 if x.dtype.itemsize == 4 else -300.0)


def _rise(exponent: Array, height: float) -> Array:
    """Return ``height * (1 - exp(exponent))``, overwriting `exponent`."""
    xp = namespace(exponent)
    if xp is np and exponent.dtype.itemsize == 4 and height < 30:
        # NumPy's float32 expm1 is six times slower, and at this height gains little precision.
        xp.exp(exponent, out=exponent)
        exponent -= 1
    else:
        xp.expm1(exponent, out=exponent)
    exponent *= -height
    return exponent


def _check_number(value: Any, name: str, **limits: Any) -> None:
    if math.isnan(check_scalar(value, name, numbers.Real, **limits)):
        raise ValueError(f"{name} must be a number; got NaN.")


def _resolve(loss: "str | Loss") -> Loss:
    """Return a checked, private copy of the loss that a name or an object stands for."""
    if isinstance(loss, str) and loss in _BY_NAME:
        return _BY_NAME[loss]()
    if not isinstance(loss, Loss):
        raise ValueError(
            f"loss must be one of {', '.join(_BY_NAME)}, or an object from robustkernel.losses; "
            f"got {loss!r}."
        )
    loss._check()
    # NumPy's float64 scalars would promote the solver's float32 arrays.
    params = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in loss.get_params(deep=False).items()
    }
    return type(loss)(**params)
