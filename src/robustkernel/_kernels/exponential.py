"""The exponential of the distance kernels, in whichever base NumPy computes faster."""

import math

from numpy.lib.introspect import opt_func_info

from robustkernel._base.arrays import Array, clip_, namespace

# exp2 takes two thirds of the time of exp where both are vectorised, but it needs AVX-512 for that.
_LOOPS = opt_func_info("^exp2$", "float32").get("exp2", {})
_BINARY = any("baseline" not in loop["current"] for loop in _LOOPS.values())
SCALE = math.log2(math.e) if _BINARY else 1.0


def exponentiate(scaled: Array, clip: bool = True) -> Array:
    """Turn exponents that were multiplied by `SCALE` into their exponentials, in place."""
    if clip:  # smaller values count for nothing, and denormal products are slow
        clip_(scaled, SCALE * (-25.0 if scaled.dtype.itemsize == 4 else -100.0), 0.0)
    xp = namespace(scaled)
    return (xp.exp2 if _BINARY else xp.exp)(scaled, out=scaled)
