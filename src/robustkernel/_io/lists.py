"""A column whose cells are lists of numbers, stored as such or written as `[0.1, 0.2]`."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustkernel._io import typed
from robustkernel._io.cells import NUMBER_GAPS
from robustkernel._io.column import Column
from robustkernel._io.messages import InputError, counted, option, quoted

_SAMPLE = 100
_MOST = 0.9


def list_length(column: Column) -> int | None:
    """The usual length of the lists, or None if the cells are not lists of numbers."""
    if typed.is_number_list(column.cells.type):
        lengths = pc.list_value_length(column.cells).drop_null().to_pylist()
        return next((length for length, _ in Counter(lengths).most_common() if length), 0)
    sample = [text for text in column.texts.values if text not in NUMBER_GAPS][:_SAMPLE]
    sizes = Counter(len(numbers) for numbers in map(_written, sample) if numbers)
    usual, count = sizes.most_common(1)[0] if sizes else (None, 0)
    return usual if count > _MOST * len(sample) else None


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
    if text[:1] + text[-1:] != "[]":
        return None
    try:
        return [float(piece) for piece in text[1:-1].replace(",", " ").split()]
    except ValueError:
        return None
