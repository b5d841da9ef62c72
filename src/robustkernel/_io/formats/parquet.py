"""Parquet: one file, or a folder of partitions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from robustkernel._io.formats.options import ReadOptions, rows_per_part
from robustkernel._io.messages import NoRowsError
from robustkernel._io.table import Table, make_table
from robustkernel._io.typed import whole


@dataclass(frozen=True)
class Partition:
    """A row group, which any process that sees the same files can read."""

    source: str
    fragment: ds.ParquetFileFragment
    schema: pa.Schema
    rows: range
    missing: frozenset[str]
    decimal: str | None

    def read(self) -> Table:
        return self._table(self.fragment.to_table(schema=self.schema), self.rows.start)

    def stream(self) -> Iterator[Table]:
        start, size = self.rows.start, rows_per_part(len(self.schema))
        for batch in self.fragment.to_batches(schema=self.schema, batch_size=size):
            yield self._table(batch, start)
            start += len(batch)

    def _table(self, data: pa.Table | pa.RecordBatch, start: int) -> Table:
        rows = range(start, start + len(data))
        arrays = map(whole, data.columns)
        spelling = {"missing": self.missing, "decimal": self.decimal}
        return make_table(self.source, data.schema.names, arrays, rows, **spelling)


def partitions(path: Path, options: ReadOptions) -> list[Partition]:
    dataset = _open(path.resolve())
    fragments = sorted(dataset.get_fragments(), key=lambda fragment: _natural(fragment.path))
    # A column that is empty in one partition has no type there, and one with gaps may be float.
    schemas = [dataset.schema, *(fragment.physical_schema for fragment in fragments)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    found, start = [], 1
    for group in (group for fragment in fragments for group in fragment.split_by_row_group()):
        rows = range(start, start + group.row_groups[0].num_rows)
        if rows:
            found.append(
                Partition(str(path), group, schema, rows, options.missing, options.decimal)
            )
        start = rows.stop
    if not found:
        raise NoRowsError(f"{path} holds no Parquet rows.")
    return found


def read(path: Path, options: ReadOptions) -> Iterator[Table]:
    for partition in partitions(path, options):
        yield from partition.stream()


def _open(path: Path) -> ds.Dataset:
    """Folders named `column=value` give columns of text, so that 007 does not become 7."""
    dataset = ds.dataset(path, format="parquet")
    inside = dataset.files[:1] if path.is_dir() else []
    folders = [folder for file in inside for folder in Path(file).relative_to(path).parts[:-1]]
    keys = [folder.partition("=")[0] for folder in folders if "=" in folder]
    # Polars stores these columns in the files as well, with their types.
    keys = [key for key in keys if key not in dataset.schema.names]
    if not keys:
        return dataset
    hive = ds.partitioning(pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive")
    return ds.dataset(path, format="parquet", partitioning=hive)


def _natural(name: str) -> list[str | int]:
    """Sort part.2 before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]
