"""Votes from the array or frame that `CrowdClassifier.fit` is given."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.arrays import to_numpy
from robustkernel._crowd.votes import Votes
from robustkernel._io.column import Column
from robustkernel._io.crowd.cells import read_cells, warn_of_minus_one
from robustkernel._io.frames import as_frame, is_frame
from robustkernel._io.messages import InputError, listed, naming_parameters
from robustkernel._io.typed import from_series


def votes_from_matrix(votes: Any, X: Any) -> Votes:
    """Numbers stay numbers, and text is read by the rules for a file."""
    cells, names = _cells(votes)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if len(cells) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows, but votes has shape {cells.shape}. It needs a row for each "
            "row of X and a column per annotator; DataFrame.pivot makes that from a row per vote."
        )
    if is_frame(X) and is_frame(votes):
        _refuse_mismatch(X, votes)
    rows, annotators = np.nonzero(pd.notna(cells))
    given = pd.Series(cells[rows, annotators]).infer_objects()
    if pd.api.types.infer_dtype(given) == "string":
        with naming_parameters():
            column = Column("votes", from_series(given), rows, "votes")
            codes, classes = read_cells(column, has_blanks=len(rows) < cells.size)
        classes = classes.astype(str).astype(object)
    else:
        codes, classes = _numbered(given)
    kept = codes >= 0
    found = Votes(rows[kept], annotators[kept], codes[kept], np.full(n_rows, -1), names, classes)
    warn_of_minus_one(found, "write NaN there")
    return found


def _cells(votes: Any) -> tuple[NDArray, NDArray]:
    if sparse.issparse(votes):
        raise InputError("A sparse matrix cannot tell class 0 from no vote. Use NaN for no vote.")
    if is_frame(votes):
        # Column by column, so that no column's type is forced on another.
        frame = as_frame(votes)
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame(frame.to_pydict(), dtype=object)
        return frame.astype(object).to_numpy(), np.array(list(map(str, frame)), dtype=object)
    if isinstance(votes, np.ma.MaskedArray):
        votes = votes.tolist()
    cells = np.asarray(to_numpy(votes), dtype=None if hasattr(votes, "dtype") else object)
    if cells.ndim != 2:
        raise InputError(
            f"votes must be rows by annotators, not of shape {cells.shape}. For one label per row "
            "and no annotators, use RobustSVCCV or TableModel."
        )
    return cells, np.arange(cells.shape[1])


def _refuse_mismatch(X: Any, votes: Any) -> None:
    features, annotators = (getattr(each, "column_names", each.columns) for each in (X, votes))
    if both := [name for name in annotators if isinstance(name, str) and name in features]:
        raise InputError(
            f"X holds the votes themselves, in {listed(both)}, and the model would learn to copy "
            "them. Pass X.drop(columns=votes.columns)."
        )


def _numbered(given: pd.Series) -> tuple[NDArray, NDArray]:
    if len(given) and given.dtype.kind not in "biuf":
        kinds = ", ".join(sorted({type(vote).__name__ for vote in given}))
        raise InputError(f"votes holds {kinds}. Votes must be all text or all numbers.")
    classes, codes = np.unique(given.to_numpy(), return_inverse=True)
    if len(classes) < 2:
        found = f"only one class, {classes[0]}" if len(classes) else "no vote"
        raise InputError(f"votes has {found}; a classifier needs two classes.")
    if classes.dtype.kind != "f":
        return codes, classes
    if odd := [vote for vote in classes.tolist() if not vote.is_integer()]:
        raise InputError(f"A vote is a class, not a measurement or a probability; got {odd[0]}.")
    return codes, classes.astype(int)  # they were floats for the sake of NaN
