"""A fitted linear kernel's model in the rows' own coordinates, as users read it.

The kernel measures rows from an origin, which keeps a large offset from cancelling their digits.
"""

import numpy as np
from scipy.sparse.linalg import lsqr

from robustkernel._base.arrays import clip_columns
from robustkernel._kernels.expansion import Term
from robustkernel._kernels.functions import KernelFunction


def is_linear(term: Term) -> bool:
    return isinstance(term.kernel, KernelFunction) and term.kernel.kind == "linear"


def primal_weights(term: Term) -> np.ndarray:
    """Return the slopes of a linear term, (outputs, columns)."""
    assert isinstance(term.kernel, KernelFunction)
    return np.asarray(term.coef.T.astype(float) @ term.kernel.shifted(term.centres))


def from_zero(term: Term, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (outputs, centres) duals and the intercepts that go with the plain ``x @ z``."""
    assert isinstance(term.kernel, KernelFunction)
    duals, origin = term.coef.T, term.kernel.origin
    if origin is None:
        return duals, intercept
    # Duals that do not sum to zero put weight on the origin, which the centres must take over.
    centres = clip_columns(term.centres, term.kernel.limits).astype(float)
    shares = lsqr(centres.T, origin, atol=0, btol=0, conlim=0, iter_lim=10 * min(centres.shape))[0]
    duals = duals - np.outer(duals.sum(axis=1, dtype=float), shares)
    return duals, intercept - primal_weights(term) @ origin
