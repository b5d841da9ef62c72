"""Decision values as the solvers give them: one column for two classes, else one per class."""

import numpy as np


def predicted_codes(scores: np.ndarray) -> np.ndarray:
    """Return the class that each row of `scores` (..., rows, outputs) predicts."""
    return (scores[..., 0] > 0).astype(np.intp) if scores.shape[-1] == 1 else scores.argmax(axis=-1)


def per_class(scores: np.ndarray) -> np.ndarray:
    """Return float64 scores of shape (rows, classes), with the same argmax."""
    scores = np.asarray(scores, dtype=np.float64)
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores


def leads(scores: np.ndarray) -> np.ndarray:
    """Return how far each output of `scores` (rows, outputs) is ahead of its best rival."""
    if scores.shape[1] == 1:
        return scores
    second, first = np.hsplit(np.sort(scores, axis=1)[:, -2:], 2)
    return scores - np.where(scores == first, second, first)
