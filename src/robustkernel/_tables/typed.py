"""Cells that have a type, from a workbook, Parquet or a DataFrame, as numbers and as text."""

import datetime
import decimal
import uuid
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._tables.cells import SECONDS_PER_DAY

# A column in which each cell has a type of its own. `number` is null where it is no number, and
# `stored` tells any other type, such as a date, from text that only reads like it.
MIXED = pa.struct({"text": pa.string(), "number": pa.float64(), "stored": pa.bool_()})

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UUID_BYTES = pa.binary(16)


class Stored(str):
    """The text of a cell that holds something else."""

    __slots__ = ()


class StoredNumber(Stored):
    """The text of a cell that holds a true number, to which no decimal mark applies."""

    __slots__ = ("value",)
    value: float

    @classmethod
    def of(cls, value: Any, digits: int = 0) -> Self:
        """A whole number is written in full, with leading zeros up to `digits`."""
        is_whole = abs(value) < 1e16 and value % 1 == 0
        cell = cls(str(int(value)).zfill(digits) if is_whole else value)
        cell.value = float(value)
        return cell


def to_cell(value: Any) -> str:
    """One text for a value, whichever source it came from. No value is the empty string."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or pd.isna(value) is True:
        return ""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return Stored(pd.Timedelta(value))
    if isinstance(value, datetime.datetime):
        return Stored(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, float | int | np.floating | np.integer | decimal.Decimal):
        return Stored(value) if isinstance(value, bool) else StoredNumber.of(value)
    return Stored(value)


def mixed(cells: Sequence[str]) -> pa.Array:
    numbers = [cell.value if isinstance(cell, StoredNumber) else None for cell in cells]
    stored = pa.array([isinstance(cell, Stored) for cell in cells], pa.bool_())
    fields = [pa.array(cells, pa.string()), pa.array(numbers, pa.float64()), stored]
    return pa.StructArray.from_arrays(fields, fields=list(MIXED))


def from_series(series: pd.Series) -> pa.Array:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes, categories = series.cat.codes.to_numpy(), from_series(pd.Series(dtype.categories))
        return pa.DictionaryArray.from_arrays(codes, to_text(categories), mask=codes < 0)
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense())
    if dtype == np.dtype(object) and (lists := _number_lists(series)) is not None:
        return lists
    is_foreign = isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype)
    if is_foreign or (dtype in (object, complex) and pd.api.types.infer_dtype(series) != "string"):
        return mixed([to_cell(value) for value in series])
    return whole(pa.array(series, from_pandas=True))


def _number_lists(series: pd.Series) -> pa.Array | None:
    """Cells may be lists, arrays or tensors of any shape, as a model's (1, length) output is."""
    gaps = series.isna().to_numpy()
    if gaps.all() or not pd.api.types.is_list_like(series.iloc[gaps.argmin()]):
        return None
    try:
        pairs = zip(series, gaps, strict=True)
        lists = [None if gap else np.asarray(cell, np.float64).ravel() for cell, gap in pairs]
    except (TypeError, ValueError):
        return None
    return whole(pa.array(lists, pa.large_list(pa.float64())))


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def plain(array: pa.Array) -> pa.Array:
    """Arrow's views of text lack most of its functions."""
    if pa.types.is_dictionary(array.type) and array.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(array.indices, plain(array.dictionary))
    if array.type in (pa.string_view(), pa.binary_view()):
        kind = pa.large_string() if array.type == pa.string_view() else pa.large_binary()
        return pa.array(array.to_pylist(), kind)
    return array


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_number_list(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and (is_number(kind.value_type) or kind.value_type == pa.bool_())


def may_be_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), MIXED)


def has_text(kind: pa.DataType) -> bool:
    """Lists, records and bytes have none."""
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    return kind == MIXED or not (pa.types.is_nested(kind) or is_bytes)


def to_numbers(array: pa.Array) -> NDArray[np.float64] | None:
    """Booleans count as 0 and 1, and durations and times of day in days. Text gives None."""
    kind, per_unit = array.type, 1
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        array = array.cast(f"int{kind.bit_width}")
        per_unit = _TICKS_PER_SECOND[kind.unit] * SECONDS_PER_DAY
    elif not (is_number(kind) or pa.types.is_boolean(kind)):
        return None
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / per_unit


def to_text(array: pa.Array) -> pa.Array:
    """Each cell as `to_cell` writes it. Raises `ArrowException` for lists and the like."""
    array = decoded(array)
    kind = array.type
    if kind == MIXED:
        return array.field("text")
    if getattr(kind, "storage_type", kind) == _UUID_BYTES:
        stored = getattr(array, "storage", array).to_pylist()
        values = [each and uuid.UUID(bytes=each) for each in stored]
    elif pa.types.is_floating(kind):
        # NumPy's scalars print only the digits that their own precision has.
        values = array.to_numpy(zero_copy_only=False)
    elif pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        values = array.to_pylist()
    elif isinstance(kind, pa.ExtensionType):
        values = array.to_pandas()
    else:
        return array.cast(pa.string())
    return pa.array([to_cell(value) for value in values], pa.string())
