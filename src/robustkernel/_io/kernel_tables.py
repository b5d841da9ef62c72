"""Precomputed kernels that came as a LIBSVM file or as tables, turned into a stack."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from robustkernel._io.column import Column
from robustkernel._io.matrix_encoders import StackEncoder
from robustkernel._io.messages import InputError, counted, log, quoted
from robustkernel._io.table import Table
from robustkernel._io.views import restrict


def libsvm_kernel(table: Table) -> StackEncoder | None:
    """The way to a stack, if the rows are `0:serial 1:k(x, x_1) 2:k(x, x_2) ...`.

    The serial is the row's own index among the others, so rows may be shuffled or a subset.
    """
    if not sparse.issparse(table.matrix) or (width := table.matrix.shape[1] - 1) < len(table):
        return None
    serials = table.matrix[:, :1].toarray().ravel()
    is_index = (serials >= 1) & (serials <= width) & (serials % 1 == 0)
    if not is_index.all() or len(np.unique(serials)) < len(serials):
        return None
    encoder = StackEncoder(width, serials.astype(np.intp) - 1, ())
    if width > len(table):
        # Features with a row number at index 0 would pass so far.
        square = encoder.transform(table)[:, :, 0]
        if not np.allclose(square, square.T, rtol=1e-3):
            return None
    log.info(f"Read {table.source} as a precomputed kernel, since index 0 numbers its rows.")
    return encoder


def table_kernels(
    table: Table, names: Sequence[str], files: Mapping[str, Sequence[str]], id: str | None
) -> StackEncoder:
    """The way to a stack from the columns `names`, with a kernel for each of the `files`."""
    first = next(iter(table.columns.values()))
    ids = table.columns[id] if id else None
    if ids is None and table.columns.keys() >= set(first.texts.values):
        # The row names, which R and pandas write first.
        ids = first
    names = [name for name in names if table.columns[name] is not ids]
    return _column_kernels(table, restrict(files, names) or {table.source: names}, ids)


def _column_kernels(
    table: Table, kernels: Mapping[str, Sequence[str]], ids: Column | None
) -> StackEncoder:
    """Match each kernel's columns with the rows by their `ids`, or else in order."""
    by_row, columns = ids.verbatim.texts.by_row().tolist() if ids else [], []
    for kernel, names in kernels.items():
        # A join puts `view:` before a name that several files have.
        by_id = {name.removeprefix(f"{kernel}:"): name for name in names}
        matches = len(by_id.keys() & by_row)
        if matches == len(table):
            columns.append(tuple(by_id[each] for each in by_row))
        elif len(names) == len(table) and not matches:
            columns.append(tuple(names))
        else:
            raise InputError(
                f"A precomputed kernel has a column for each row, but {quoted(kernel)} has "
                f"{counted(len(table), 'row')} and {counted(len(names), 'column')}, {matches:,} "
                "of them named after a row. Name the ids with --id and other columns with --drop, "
                "or save the kernel as .npy."
            )
    names = tuple(kernels) if len(kernels) > 1 else ()
    return StackEncoder(len(table), np.arange(len(table)), names, tuple(columns))


def as_stack(table: Table, encoder: StackEncoder) -> Table:
    return replace(table, matrix=encoder.transform(table), kernel_names=encoder.kernel_names)
