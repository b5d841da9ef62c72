"""How much of an amount each view explains, on held-out rows."""

import numpy as np

from robustkernel._views.subsets import Subsets


def explained_by_views(models: Subsets) -> dict[str, np.ndarray]:
    """Return `explained_shares` for each view, on the rows that have it."""
    masks, rows = np.eye(len(models.kernels), dtype=bool), []
    for mask, present in zip(masks, models.present.T, strict=True):
        held_out = np.array([models.held_out(views) for views in (mask, ~mask, mask | True)])
        rows.append(explained_shares(held_out, models.values[:, 0], models.counts * present))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def explained_shares(
    held_out: np.ndarray, values: np.ndarray, counts: np.ndarray
) -> dict[str, float]:
    """Return R squared and its error, from predictions by a view alone, without and with it."""
    shares = (counts + 1e-300 * (not counts.any())) / (counts.sum() or 1e-300 * len(counts))
    squares = np.square(values - shares @ values)
    alone, without, whole = squares - np.square(held_out - values)
    found, variance = dict[str, float](), shares @ squares + 1e-300
    for name, gains in {"alone": alone, "without": without, "drop": whole - without}.items():
        share = shares @ gains / variance
        # Cross-validation compares each pair of rows twice, which may double the variance.
        error = np.sqrt(
            2 * shares @ np.square((gains - share * squares) / variance) / max(counts.sum(), 1)
        )
        found |= {name: float(share), f"{name}_se": float(error)}
    return found
