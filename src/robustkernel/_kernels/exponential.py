"""The exponential of the distance kernels, in whichever way NumPy computes it fastest."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.introspect import opt_func_info

from robustkernel._base.arrays import Array, clip_, namespace

# exp2 takes two thirds of the time of exp where both are vectorised, but it needs AVX-512 for that.
_LOOPS = opt_func_info("^exp2$", "float32").get("exp2", {})
_BINARY = any("baseline" not in loop["current"] for loop in _LOOPS.values())
SCALE = math.log2(math.e) if _BINARY else 1.0

# With `SQUARINGS`, a least-squares fit to exp on [-20, 0]. Its minimum, at -26, is under 1e-9.
_SHIFTS = (0.36454887, 0.53916091, -0.38575589, 0, 0, 0)
_ROUND_OFF = 2.5e-6  # its typical error near 1, that of the product before it included
_ACCEPTED_ERROR = 1e-3  # in a sum: the default tol


class Exponential(NamedTuple):
    """``finish(slope * x + offset, clip)`` is exp(x), and needs no `clip` while x > -`mild`.

    A matrix product that makes the exponents can apply the slope and the offset at no cost.
    """

    slope: float
    offset: float
    mild: float
    finish: Callable[[Array, bool], Array]


def exponentiate(scaled: Array, clip: bool = True) -> Array:
    """Turn exponents that were multiplied by `SCALE` into their exponentials, in place."""
    if clip:  # smaller values count for nothing, and denormal products are slow
        clip_(scaled, SCALE * (-25.0 if scaled.dtype.itemsize == 4 else -100.0), 0.0)
    xp = namespace(scaled)
    return (xp.exp2 if _BINARY else xp.exp)(scaled, out=scaled)


def _square_repeatedly(values: np.ndarray, clip: bool) -> np.ndarray:
    if clip:
        clip_(values, low=0.0)
    for shift in _SHIFTS:
        np.square(values, out=values)
        if shift:
            values += shift
    return values


SQUARINGS = Exponential(0.025217686, 0.65894834, 32.0, _square_repeatedly)


def exponential_for_sums(coef: np.ndarray) -> Exponential:
    """Return the fastest one that is precise enough for sums under (terms, outputs) `coef`.

    Without AVX-512, nine passes of squaring and adding take half of the time of NumPy's exp.
    """
    faster = coef.dtype == np.float32 and not _BINARY
    if faster and _ROUND_OFF * np.linalg.norm(coef, axis=0).max() <= _ACCEPTED_ERROR:
        return SQUARINGS
    return Exponential(SCALE, 0.0, 60.0, exponentiate)  # no value or product is then denormal
