"""Parquet: one file, or a folder of partitions."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.messages import NoRowsError
from robustkernel._tables.table import Table, make_table
from robustkernel._tables.typed import whole

# In nanoseconds, the timestamps of Spark and Hive would wrap around after the year 2262.
_FORMAT = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
_UNNAMED_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class Partition:
    """A row group, which any process that sees the same files can read.

    pandas stores an evenly spaced index as a note. Here it is a last column, as any other index is.
    """

    source: str
    fragment: ds.ParquetFileFragment
    schema: pa.Schema
    rows: range
    options: ReadOptions
    index: dict[str, range]

    def read(self) -> Table:
        return self._table(self.fragment.to_table(schema=self.schema), self.rows.start)

    def stream(self) -> Iterator[Table]:
        start, size = self.rows.start, self.options.rows_per_part(len(self.schema))
        for batch in self.fragment.to_batches(schema=self.schema, batch_size=size):
            yield self._table(batch, start)
            start += len(batch)

    def _table(self, data: pa.Table | pa.RecordBatch, start: int) -> Table:
        rows = range(start, start + len(data))
        own = slice(start - self.rows.start, rows.stop - self.rows.start)
        index = [pa.array(np.asarray(values[own])) for values in self.index.values()]
        names, arrays = [*data.schema.names, *self.index], [*map(whole, data.columns), *index]
        spelling = {"missing": self.options.missing, "decimal": self.options.decimal}
        return make_table(self.source, names, arrays, rows, **spelling)


def partitions(path: Path, options: ReadOptions) -> list[Partition]:
    dataset = _open(path.resolve())
    files = sorted(dataset.get_fragments(), key=lambda fragment: _natural(fragment.path))
    schema = _common_schema([dataset.schema, *(file.physical_schema for file in files)])
    found, start = [], 1
    for file, index in zip(files, _range_indexes(files, schema), strict=True):
        first = start
        for group in file.split_by_row_group():
            if rows := range(start, start + group.row_groups[0].num_rows):
                own = {name: values[start - first :] for name, values in index.items()}
                found.append(Partition(str(path), group, schema, rows, options, own))
            start = rows.stop
    if not found:
        raise NoRowsError(f"{path} holds no Parquet rows.")
    return found


def stored_schema(path: Path) -> pa.Schema:
    """The schema under which the columns, as they were read, give pandas the same frame again."""
    first = partitions(path, ReadOptions())[0]
    schema, notes = first.schema, _pandas_notes(first.schema)
    for name in first.index:
        schema = schema.append(pa.field(name, pa.int64()))
        level = notes["index_columns"][0]["name"]
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        notes["columns"].append({"name": level, "field_name": name, **types})
        notes["index_columns"] = [name]
        schema = schema.with_metadata(schema.metadata | {b"pandas": json.dumps(notes)})
    return schema


def _common_schema(schemas: list[pa.Schema]) -> pa.Schema:
    """A column that is empty in one file has no type there, and one with gaps may be float."""
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for at, field in enumerate(schema):
        if len(schemas) > 2 and pa.types.is_dictionary(field.type):
            # Each file numbers only its own categories, with as few bits as those need.
            wide = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            schema = schema.set(at, field.with_type(wide))
    return schema


def _range_indexes(files: list[Any], schema: pa.Schema) -> list[dict[str, range]]:
    """Each file's, if all have one, and it says more than which row is which."""
    indexes: list[dict[str, range]] = []
    for file in files:
        match _pandas_notes(file.physical_schema).get("index_columns"):
            case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
                is_idle = name is None and (start, step) == (0, 1) and not indexes
                name, values = (
                    _UNNAMED_INDEX if name is None else str(name),
                    range(start, stop, step),
                )
                if not (is_idle or name in schema.names) and len(values) == file.metadata.num_rows:
                    indexes.append({name: values})
                    continue
        return [{}] * len(files)
    return indexes


def _pandas_notes(schema: pa.Schema) -> dict[str, Any]:
    return schema.pandas_metadata or {}


def read(path: Path, options: ReadOptions) -> Iterator[Table]:
    for partition in partitions(path, options):
        yield from partition.stream()


def _open(path: Path) -> ds.Dataset:
    """Folders named `column=value` give columns of text, so that 007 does not become 7."""
    dataset = ds.dataset(path, format=_FORMAT)
    inside = dataset.files[:1] if path.is_dir() else []
    folders = [folder for file in inside for folder in Path(file).relative_to(path).parts[:-1]]
    keys = [folder.partition("=")[0] for folder in folders if "=" in folder]
    # Polars stores these columns in the files as well, with their types.
    keys = [key for key in keys if key not in dataset.schema.names]
    if not keys:
        return dataset
    hive = ds.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
    return ds.dataset(path, format=_FORMAT, partitioning=hive)


def _natural(name: str) -> list[str | int]:
    """Sort part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]
