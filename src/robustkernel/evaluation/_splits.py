"""The folds of `evaluate`, which keep groups and copies of a row together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustkernel._base.weights import as_counts
from robustkernel._classification.labels import Labels
from robustkernel._search.copies import Copies, find_copies
from robustkernel._search.folds import make_folds
from robustkernel._tables.messages import log

Split = tuple[NDArray, NDArray]


def copies_of(X: Any, weights: NDArray | None, y: NDArray | None = None) -> Copies:
    counts = np.ones(X.shape[0]) if weights is None else as_counts(weights)
    labels = None if y is None else np.unique(y, return_inverse=True)[1]
    return find_copies(X, counts, X.ndim == 3, labels)


def split_rows(
    y: NDArray, groups: NDArray | None, original: NDArray, folds: Any, seed: int
) -> list[Split]:
    classes, codes = np.unique(y, return_inverse=True)
    labels = Labels.of(codes, len(classes)).responses
    return make_folds(folds, None, labels, groups, seed, original=original).splits


def note_copies(count: int) -> None:
    if count:
        rows = (
            "1 row is a copy of another" if count == 1 else f"{count:,} rows are copies of others"
        )
        log.info(f"{rows}. Every fold keeps a row and its copies together.")
