"""What a program holds in memory, as a table: a pandas or polars frame, or an array."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from robustkernel._io.cells import fold, tidy
from robustkernel._io.formats.header import numbered
from robustkernel._io.table import Table, make_table
from robustkernel._io.typed import from_series, whole

SOURCE = "the DataFrame"


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_frame(X: Any) -> pd.DataFrame | pa.Table:
    """Return a frame as it is, polars' as Arrow, and anything else as an array's frame."""
    if isinstance(X, pd.DataFrame | pa.Table):
        return X
    if hasattr(X, "dask") or hasattr(X, "collect"):
        raise TypeError(
            f"X is a lazy {type(X).__name__}, and TableModel needs its rows. Compute or collect "
            "it, or fit its Parquet files with `robustkernel fit --scheduler`."
        )
    if hasattr(X, "to_arrow") and is_frame(X):
        return X.to_arrow()
    return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))


def column_names(frame: pd.DataFrame | pa.Table) -> list[str] | None:
    """The names as given, or None if the columns are only counted, as an array's are."""
    if isinstance(frame, pa.Table):
        return frame.column_names
    names = list(frame.columns)
    return None if names == list(range(len(names))) else list(map(str, names))


def from_frame(
    frame: pd.DataFrame | pa.Table,
    wanted: Iterable[str] | None = None,
    missing: Iterable[str] = (),
    names: Sequence[str] | None = None,
) -> Table:
    """Convert the columns that may be `wanted`, under their own or these `names`.

    Rows count from 0, as Python does. Columns without names count from 1, as a file's do.
    """
    if names is None:
        names = column_names(frame) or numbered(frame.shape[1])
    keys = None if wanted is None else {fold(name) for name in wanted}
    kept = [at for at, name in enumerate(names) if keys is None or fold(tidy(name)) in keys]
    if isinstance(frame, pa.Table):
        arrays = [whole(frame.column(at)) for at in kept]
    else:
        arrays = [from_series(series) for _, series in frame.iloc[:, kept].items()]
    rows = np.arange(len(frame))
    return make_table(SOURCE, [names[at] for at in kept], arrays, rows, missing=frozenset(missing))
