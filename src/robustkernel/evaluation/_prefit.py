"""Test a fitted model, and recognise its training rows among those that are meant to test it.

A model keeps some of its training rows, as support vectors or landmarks, and is searched for these.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from robustkernel._kernels.absence import zero_filled
from robustkernel._kernels.functions import is_precomputed
from robustkernel._models.templates import estimator_of
from robustkernel._persistence.codec import RowTable
from robustkernel._tables.messages import warn
from robustkernel.evaluation._evaluation import Answers, Evaluation, Scored
from robustkernel.evaluation._splits import copies_of

# Where only a few different rows are possible, any file has them all, and each many times.
_ENOUGH_SINGLE_ROWS = 5
# A smaller share of training rows among the test rows cannot add a point of accuracy.
_FEW_SEEN = 0.01


class Overlap(NamedTuple):
    least: int  # at least so many test rows are training rows, by more than chance
    whole: bool  # all that the model kept of its training rows is among them


def tested(model: Any, X: Any, rows: Scored, answers: Answers) -> Evaluation:
    """`X` are the rows as the model's own classifier takes them, or None for another's model."""
    overlap = Overlap(0, False) if X is None else find_overlap(estimator_of(model), X)
    method, count = "predicting other rows with the fitted model", len(rows.labels)
    way_out = "Test on other rows, or run nested cross-validation."
    if overlap.whole:
        method = "predicting the model's own training rows, which overstates it"
        warn(
            "The rows that the model was fitted on are among these, so the scores are no estimate "
            f"of its accuracy. {way_out}"
        )
    elif overlap.least >= _FEW_SEEN * count:
        warn(
            f"At least {overlap.least:,} of these {count:,} rows are copies of rows that the "
            f"model was fitted on, so the scores may be too high. {way_out}"
        )
    return Evaluation(method, rows, answers, models=[model])._checked()


def find_overlap(estimator: Any, X: Any) -> Overlap:
    """`X` are the encoded test rows."""
    if not (terms := estimator._expansion.terms):
        return Overlap(0, False)
    if is_precomputed(terms[0].kernel):
        is_square = X.shape[0] == X.shape[1]
        whole = is_square and np.allclose(X[0], X[:, 0], equal_nan=True)
        return Overlap(whole * len(X), whole)
    term = max(terms, key=lambda each: sum(np.prod(part.shape) for part in _parts(each.centres)))
    kept, rows = _matrix(term.centres), _matrix(term.kernel.centres(X, np.arange(X.shape[0])))
    if sparse.issparse(kept) != sparse.issparse(rows):
        kept, rows = sparse.csr_array(kept), sparse.csr_array(rows)
    table = RowTable()
    known = table.add(kept).max() + 1
    found = np.bincount(table.add(rows), minlength=known)[:known]
    # Copies within either side are no evidence that the two share any.
    kept, (rows, record) = _originals(kept)[0], _originals(rows)
    both = sparse.vstack([kept, rows], "csr") if sparse.issparse(kept) else np.vstack([kept, rows])
    copied = copies_of(both, None).original[kept.shape[0] + record] < kept.shape[0]
    whole = bool(found.all() and (found == 1).sum() >= _ENOUGH_SINGLE_ROWS)
    return Overlap(int(copied.sum()), whole)


def _originals(rows: Any) -> tuple[Any, np.ndarray]:
    """Return the rows that copy no other, and the position of each row's original among them."""
    originals, positions = np.unique(copies_of(rows, None).original, return_inverse=True)
    return rows[originals], positions


def _parts(centres: Any) -> tuple[Any, ...]:
    return centres if isinstance(centres, tuple) else (centres,)


def _matrix(centres: Any) -> Any:
    """The views side by side, in the precision to which a model may have rounded them."""
    parts = [zero_filled(part).astype(np.float32) for part in _parts(centres)]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr").sorted_indices()
    return np.hstack(parts)
