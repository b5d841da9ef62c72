"""What a program holds in memory, as a table: a pandas or polars frame, or an array."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from robustkernel._tables.cells import fold, tidy
from robustkernel._tables.formats.header import numbered
from robustkernel._tables.table import Table, make_table
from robustkernel._tables.typed import from_series, whole

SOURCE = "the DataFrame"


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_frame(X: Any) -> pd.DataFrame | pa.Table:
    """Return a frame as it is, polars' as Arrow, and an array under the names "1", "2", ..."""
    if isinstance(X, pd.DataFrame | pa.Table):
        return X
    if hasattr(X, "dask") or hasattr(X, "collect"):
        raise TypeError(
            f"X is a lazy {type(X).__name__}, and TableModel needs its rows. Compute or collect "
            "it, or fit its Parquet files on a cluster with `robustkernel fit`."
        )
    if hasattr(X, "to_arrow") and is_frame(X):
        return X.to_arrow()
    X = check_array(X, dtype=None, ensure_all_finite=False)
    return pd.DataFrame(X, columns=numbered(X.shape[1]))


def as_record(X: Any) -> Mapping[Any, Any] | None:
    """Return the cells of a single row by their columns' names, or None for anything else."""
    if isinstance(X, pd.DataFrame) and len(X) == 1 and X.columns.is_unique:
        return dict(zip(X.columns.tolist(), X.to_numpy()[0], strict=True))
    if isinstance(X, list) and len(X) == 1:
        return X[0] if isinstance(X[0], Mapping) else None
    return X if isinstance(X, Mapping) else None


def from_records(X: Any, holds_lists: bool) -> Any:
    """Make a frame of a dict or a list of dicts, and return all else as it is.

    A dict is one row. A dict of lists is columns, unless each cell of a row `holds_lists`.
    """
    if isinstance(X, Mapping):
        is_row = holds_lists or not all(map(pd.api.types.is_list_like, X.values()))
        return pd.DataFrame([dict(X)] if is_row else X)
    are_rows = isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X)
    return pd.DataFrame(list(map(dict, X))) if are_rows else X


def column_names(frame: pd.DataFrame | pa.Table) -> list[str]:
    return frame.column_names if isinstance(frame, pa.Table) else list(map(str, frame.columns))


def has_names(X: Any) -> bool:
    """Whether `X` is a frame with other labels than pandas' default ones."""
    return is_frame(X) and column_names(X) != list(map(str, range(X.shape[1])))


def has_integer_labels(X: Any) -> bool:
    """As a frame has that was made from an array, or read from a file without a header."""
    return isinstance(X, pd.DataFrame) and all(isinstance(c, numbers.Integral) for c in X.columns)


def from_frame(
    frame: pd.DataFrame | pa.Table,
    wanted: Iterable[str] | None = None,
    missing: Iterable[str] = (),
    names: Sequence[str] | None = None,
) -> Table:
    """Convert the columns that may be `wanted`, under their own or these `names`.

    Rows count from 0, as Python does.
    """
    names = column_names(frame) if names is None else names
    keys = None if wanted is None else {fold(name) for name in wanted}
    kept = [at for at, name in enumerate(names) if keys is None or fold(tidy(name)) in keys]
    if isinstance(frame, pa.Table):
        arrays = [whole(frame.column(at)) for at in kept]
    else:
        arrays = [from_series(series) for _, series in frame.iloc[:, kept].items()]
    rows = np.arange(len(frame))
    return make_table(SOURCE, [names[at] for at in kept], arrays, rows, missing=frozenset(missing))


def with_index(table: Table, X: Any, name: Any) -> Table:
    """Add the index of that `name` as a last column, if `X` has one and no such column."""
    if not (isinstance(X, pd.DataFrame) and isinstance(name, str) and name in X.index.names):
        return table
    index = from_frame(X.index.get_level_values(name).to_frame())
    return table if name in table.columns else replace(table, columns=table.columns | index.columns)
