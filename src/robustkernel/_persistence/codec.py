"""Turn a model into a tree of JSON values plus a set of arrays, and back.

None, booleans, strings, finite numbers and lists stand for themselves. Every other value is a
JSON object whose "type" is a container below or a record of the schema.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._base.arrays import Matrix, to_numpy
from robustkernel._persistence.record import Parts, Record
from robustkernel._persistence.schema import RECORDS

_NAMES = {record.cls: name for name, record in RECORDS.items()}


class Encoder:
    """Encodes values, collecting their arrays by file name, and their training rows in tables."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray] = {}
        self._files: dict[int, str] = {}
        self._tables: dict[tuple[Any, ...], RowTable] = {}

    def encode(self, value: Any, place: str) -> Any:
        """Return the JSON form of `value`, which errors call `place`."""
        if type(value) in _NAMES:
            return self._record(value, place)
        if isinstance(value, np.generic):
            item = self.encode(value.item(), place)
            return {"type": "scalar", "dtype": value.dtype.str, "value": item}
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple | Mapping | slice | range | pd.Interval):
            return self._container(value, place)
        return self._array(_as_array(to_numpy(value), place), place)

    def row_tables(self) -> list[Any]:
        """Return the JSON form of the tables, once every value has been encoded."""
        return [self._array(table.stacked(), "row_tables") for table in self._tables.values()]

    def _record(self, value: Any, place: str) -> dict[str, Any]:
        record = RECORDS[kind := _NAMES[type(value)]]
        parts = record.split(value, place)
        members = {
            "parameters": self._members(parts.parameters, place),
            "fields": {
                name: (self._rows if record.fields[name].rows else self.encode)(
                    item, f"{place}.{name}"
                )
                for name, item in parts.fields.items()
            },
            "extra": self._members(parts.extra, place),
        }
        record.check(parts, place)  # never write what `load` would refuse
        return {"type": kind, **{part: nodes for part, nodes in members.items() if nodes}}

    def _rows(self, value: Any, place: str) -> Any:
        if isinstance(value, tuple):
            return {"type": "tuple", "items": [self._rows(item, place) for item in value]}
        if np.ndim(value) != 2:
            return self.encode(value, place)
        dense = not sparse.issparse(value)
        rows = to_numpy(value) if dense else sparse.csr_array(value)
        key = dense, rows.dtype, rows.shape[1]
        positions = self._tables.setdefault(key, RowTable()).add(rows)
        return {
            "type": "rows",
            "table": list(self._tables).index(key),
            "positions": self._array(positions, place),
            # A matrix product rounds differently in the other memory order.
            "column_major": dense and np.isfortran(rows),
        }

    def _members(self, members: dict[str, Any], place: str) -> dict[str, Any]:
        return {name: self.encode(item, f"{place}.{name}") for name, item in members.items()}

    def _container(self, value: Any, place: str) -> Any:
        if isinstance(value, Mapping):
            pairs = [self.encode([key, item], place) for key, item in value.items()]
            return {"type": "dict", "items": pairs}
        if isinstance(value, slice | range):
            bounds = self.encode([value.start, value.stop, value.step], place)
            return {"type": type(value).__name__, "items": bounds}
        if isinstance(value, pd.Interval):
            ends = self.encode([value.left, value.right, value.closed], place)
            return {"type": "interval", "items": ends}
        items = [self.encode(item, place) for item in value]
        return items if isinstance(value, list) else {"type": "tuple", "items": items}

    def _array(self, value: Any, place: str) -> dict[str, Any]:
        if sparse.issparse(value):
            rows = value.tocsr()
            parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
            return {"type": "csr", "shape": list(rows.shape), **self._members(parts, place)}
        if isinstance(value, np.ma.MaskedArray):
            parts = {"data": value.data, "mask": np.ma.getmaskarray(value)}
            return {"type": "masked_array", **self._members(parts, place)}
        if value.dtype.hasobject:
            return {"type": "object_array", **self._members(_factorise(value), place)}
        # `arrays` keeps each array alive, so no other can take its id.
        file = self._files.setdefault(id(value), f"arrays/{len(self._files)}.npy")
        self.arrays[file] = value
        return {"type": "array", "file": file}


def _as_array(value: Any, place: str) -> Any:
    if isinstance(value, np.ndarray) or sparse.issparse(value):
        return value
    if isinstance(value, pd.Index | pd.Series):
        return np.asarray(value)
    if callable(value) and "kernel" in place:
        raise ValueError(
            f"Cannot save a callable kernel ({place}), because a model file holds no code. "
            'Use a named kernel or "precomputed", or pickle the model for your own use.'
        )
    raise ValueError(
        f"Cannot save {place}: a model file holds plain data and robustkernel's own classes, "
        f"not {type(value).__name__}. Replace it, or pickle the model for your own use."
    )


def _factorise(array: NDArray) -> dict[str, Any]:
    """Store each distinct object once, so that a label per row does not swell the JSON."""
    # Numbers are not merged by value: 1, 1.0 and True are equal, yet not interchangeable.
    items = array.astype(object).ravel()
    keys = np.array(
        [item if type(item) in (str, pd.Interval) else id(item) for item in items], dtype=object
    )
    codes = pd.factorize(keys)[0]
    first = np.unique(codes, return_index=True)[1]
    return {"values": list(items[first]), "codes": codes.reshape(array.shape)}


class Decoder:
    """Decodes what `Encoder` wrote, given a function that reads an array by file name."""

    def __init__(
        self, read_array: Callable[[str], NDArray], row_tables: Sequence[Any] = ()
    ) -> None:
        self._selections: dict[tuple[Any, ...], Matrix] = {}
        self._builders: dict[str, Callable[..., Any]] = {
            "array": lambda file: read_array(file),
            "csr": _csr,
            "dict": lambda items: dict(items),
            "float": lambda value: float(value),
            "interval": lambda items: pd.Interval(*items),
            "masked_array": lambda data, mask: np.ma.MaskedArray(data, mask),
            "object_array": lambda values, codes: np.fromiter(values, dtype=object)[codes],
            "range": lambda items: range(*items),
            "rows": self._rows,
            "scalar": lambda dtype, value: np.dtype(dtype).type(value),
            "slice": lambda items: slice(*items),
            "tuple": lambda items: tuple(items),
        }
        self._tables = [self.decode(table, "row_tables") for table in row_tables]

    def decode(self, node: Any, place: str) -> Any:
        """Return the value whose JSON form is `node`, which errors call `place`."""
        if isinstance(node, list):
            return [self.decode(item, place) for item in node]
        if not isinstance(node, dict):
            return node
        members = dict(node)
        kind = members.pop("type", None)
        if kind in RECORDS:
            return self._record(RECORDS[kind], members, place)
        if kind not in self._builders:
            raise ValueError(f"{place} has an unknown type, {kind!r}")
        return self._builders[kind](**{k: self.decode(item, place) for k, item in members.items()})

    def _record(self, record: Record, members: dict[str, Any], place: str) -> Any:
        parts = Parts(*(self._members(members.pop(part, {}), place) for part in Parts._fields))
        if members:
            raise ValueError(f"{place} has an unknown part, {next(iter(members))!r}")
        record.check(parts, place)
        return record.build(parts)

    def _rows(self, table: int, positions: NDArray, column_major: bool) -> Matrix:
        # Terms that have the same centres share them in memory too.
        if (key := (table, positions.tobytes(), column_major)) not in self._selections:
            rows = self._tables[table][positions]
            self._selections[key] = np.asfortranarray(rows) if column_major else rows
        return self._selections[key]

    def _members(self, members: dict[str, Any], place: str) -> dict[str, Any]:
        return {name: self.decode(node, f"{place}.{name}") for name, node in members.items()}


def _csr(shape: list[int], data: NDArray, indices: NDArray, indptr: NDArray) -> sparse.csr_array:
    rows = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    # SciPy's compiled loops trust the indices.
    rows.check_format(full_check=True)
    return rows


class RowTable:
    """The distinct rows of some matrices of one width and type, all dense or all CSR.

    Rows are alike if their bytes are, so 0.0 differs from -0.0, and from a sparse row's gap.
    """

    def __init__(self) -> None:
        self._positions: dict[bytes, int] = {}
        self._blocks: list[Matrix] = []

    def add(self, matrix: Matrix) -> np.ndarray:
        """Take in the rows that are new, and return where each row of `matrix` is in the table."""
        known, count = self._positions, len(self._positions)
        digests = (sha256(row).digest() for row in _row_bytes(matrix))
        positions = np.fromiter((known.setdefault(each, len(known)) for each in digests), np.int64)
        distinct, first = np.unique(positions, return_index=True)
        self._blocks.append(matrix[first[distinct >= count]])
        return positions

    def stacked(self) -> Matrix:
        if sparse.issparse(self._blocks[0]):
            return sparse.vstack(self._blocks, format="csr")
        return np.concat(self._blocks)


def _row_bytes(matrix: Matrix) -> Iterator[bytes]:
    if not sparse.issparse(matrix):
        return (row.tobytes() for row in matrix)
    indices, spans = matrix.indices.astype(np.int64), map(slice, matrix.indptr, matrix.indptr[1:])
    return (indices[span].tobytes() + matrix.data[span].tobytes() for span in spans)
