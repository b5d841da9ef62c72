"""Whether a view says anything about the labels, beyond what chance would give.

Under `Trace`, a kernel on noise lowers the objective as much as the identity does on average, so
it earns weight about half of the time. A test keeps such views out of the problem.
"""

from collections.abc import Sequence

import numpy as np

from robustkernel._kernels.stack import Stack

# Standard deviations above chance. The statistic is skewed, so a few junk views in 100 pass.
_SIGNIFICANT = 2.5


class RelevanceTest:
    """Tests ``sum_{i != j} K_ij t_i . t_j``, for centred kernels and centred targets `t`.

    It is near zero when `t` is unrelated to the kernel. Weights count as copies of a row. The
    kernels' side of the test uses all rows and no label, so one serves every fold.
    """

    def __init__(self, stack: Stack, views: Sequence[str], counts: np.ndarray) -> None:
        self._stack, self._views = stack, np.array([views.index(view) for view in views])
        total, diagonals, squares = counts.sum(), [], []
        for index in range(len(stack)):
            K = stack.matrix(index)
            means = K @ counts / total
            halves = means - means @ counts / (2 * total)
            K -= halves
            K -= halves[:, None]
            diagonals.append(K.diagonal().copy())
            K *= K
            squares.append(counts @ K @ counts - counts @ K.diagonal())
        self._diagonals = np.array(diagonals)
        self._sizes = np.sqrt(np.maximum(squares, 0) / (total * (total - 1)))

    def informative(self, targets: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return which kernels share a view with one that explains `targets`, (outputs, rows)."""
        targets = targets - (targets @ counts)[:, None] / counts.sum()
        weighted = targets * counts
        agreement = np.einsum("kn,knp->p", weighted, self._stack.products(weighted))
        agreement -= self._diagonals @ (weighted * targets).sum(axis=0)
        chance = np.sqrt(2) * self._sizes * np.linalg.norm(weighted @ targets.T)
        passed = (agreement > _SIGNIFICANT * chance) & (chance > 0)
        return np.isin(self._views, self._views[passed])
