"""A column whose cells are lists of numbers, stored as such or written as `[0.1, 0.2]`."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkernel._tables import typed
from robustkernel._tables.cells import NUMBER_GAPS
from robustkernel._tables.column import Column
from robustkernel._tables.messages import InputError, counted, option, quoted

_SAMPLE = 100
_MOST = 0.9
# What else Python, NumPy and JSON write within a list.
_WRAPPER = re.compile(r"np\.\w+\(|[()\[\],]")
_EMPTY = re.compile(r"(?:np\.\w+\(|[()\[\],\s]|nan|NaN|None|null)+")
_WORDS = {"None": "nan", "null": "nan", "True": "1", "true": "1", "False": "0", "false": "0"}


def list_length(column: Column) -> int | None:
    """The usual length of the lists, or None if the cells are not lists of numbers."""
    if typed.is_number_list(column.cells.type):
        lengths = pc.list_value_length(column.cells).drop_null().to_pylist()
        return next((length for length, _ in Counter(lengths).most_common() if length), 0)
    sample = [text for text in column.texts.values if text not in NUMBER_GAPS][:_SAMPLE]
    sizes = Counter(len(numbers) for numbers in map(_written, sample) if numbers)
    usual, count = sizes.most_common(1)[0] if sizes else (None, 0)
    return usual if count > _MOST * len(sample) else None


def is_cut_short(text: str) -> bool:
    """NumPy prints only the ends of an array of over 1,000 numbers, and pandas saves that."""
    return "..." in text and bool(_written(text.replace("...", "")))


def vectors_of(column: Column, length: int) -> NDArray[np.float64]:
    """Return (rows, `length`), with NaN for no list, an empty one, or a gap within one."""
    cells = column.cells if typed.is_number_list(column.cells.type) else _parsed(column)
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero((lengths > 0) & (lengths != length))):
        raise InputError(
            f"{column.place(odd[0])}: the list has {counted(lengths[odd[0]], 'number')}, not "
            f"{length:,}. Give every row as many, or fit with {option('drop', column.name)}."
        )
    vectors = np.full((len(cells), length), np.nan)
    values = pc.list_flatten(cells).cast(pa.float64(), safe=False)
    vectors[lengths > 0] = values.to_numpy(zero_copy_only=False).reshape(-1, length)
    if len(infinite := np.flatnonzero(np.isinf(vectors).any(axis=1))):
        raise InputError(f"{column.place(infinite[0])}: the list has an infinite value.")
    return vectors


def are_empty(column: Column) -> NDArray[np.bool_]:
    """Which cells have no list, or no number in it."""
    if not typed.is_number_list(column.cells.type):
        texts = column.texts
        return texts.among({t for t in texts.values if t in NUMBER_GAPS or _EMPTY.fullmatch(t)})
    lengths = pc.list_value_length(column.cells).fill_null(0).to_numpy()
    gaps = pc.list_flatten(column.cells).is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    owners = np.arange(len(lengths)).repeat(lengths)
    return np.bincount(owners[gaps], minlength=len(lengths)) == lengths


def _parsed(column: Column) -> pa.Array:
    texts = column.texts
    lists = [[] if text in NUMBER_GAPS else _written(text) for text in texts.values]
    if None in lists:
        text = texts.values[lists.index(None)]
        raise InputError(
            f"{column.place(texts.first(text))}: {quoted(text)} is not a list of numbers, such as "
            "[0.1, 0.2]. Correct it, or leave the cell empty."
        )
    return pa.array(lists, pa.large_list(pa.float64())).take(texts.codes)


def _written(text: str) -> list[float] | None:
    """Python and JSON put commas between the numbers, and NumPy spaces."""
    if text[:1] + text[-1:] not in ("[]", "()"):
        return None
    try:
        return [float(_WORDS.get(piece, piece)) for piece in _WRAPPER.sub(" ", text).split()]
    except ValueError:
        return None
