"""`--scheduler`: Dask's workers read the partitions, so that no process holds all rows."""

import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from robustkernel._cli.console import Console, naming_flags
from robustkernel._cli.fitting import by_view, fitting
from robustkernel._cli.flags import ColumnFlags, FileFlags, ModelFlags
from robustkernel._cli.inputs import read_options, roles_from
from robustkernel._cli.predicting import Predicted, predict_table
from robustkernel._models.table_base import TableEstimator
from robustkernel._models.tasks import with_task
from robustkernel._models.templates import scaling_for
from robustkernel._models.training import Encoded, Plan, make_plan
from robustkernel._tables.encoding.encoder import ColumnEncoder, Summary
from robustkernel._tables.encoding.scaling import Shapes
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.parquet import Partition, partitions
from robustkernel._tables.formats.reading import explain_damage, refuse_transposing
from robustkernel._tables.labels import Tally
from robustkernel._tables.messages import InputError, collecting_warnings, counted, log, warn

_SECONDS_TO_CONNECT = 10


def fit(
    console: Console,
    address: str,
    data: Sequence[Path],
    columns: ColumnFlags,
    files: FileFlags,
    settings: ModelFlags,
) -> tuple[TableEstimator, Any]:
    """Return the model and the groups. Of the rows, workers send only those, labels and sums."""
    parts = _partitions(data, read_options(files), settings.device)
    log.info(f"Reading {counted(parts[-1].rows[-1], 'row')} in {counted(len(parts), 'partition')}.")
    first = parts[0].read()
    roles = with_task(first, roles_from(columns))
    with _connect(address) as client:
        with console.working("Reading"):
            tallies = partial(_each, client, _tally, parts, roles.target)
            plan = make_plan(first, roles, {}, lambda: reduce(operator.add, tallies()))
            asked = plan, plan.select(first).shapes(), by_view(settings, plan)
            summaries, *vectors = zip(*_each(client, _summarise, parts, *asked), strict=True)
        summary = reduce(operator.add, summaries)
        y, weights, groups, rows = (None if v[0] is None else np.concatenate(v) for v in vectors)
        if plan.classes is None and (skipped := parts[-1].rows[-1] - len(np.asarray(y))):
            warn(f"{first.source}: skipped {counted(skipped, 'row')} without a target.")
        with fitting(plan, None, settings, console.shows_progress) as model:
            scaling = scaling_for(model._template)
            encoder = summary.encoder(scaling)
            X = _matrix(parts, plan, encoder, [len(labels) for labels in vectors[0]])
            encoded = Encoded(encoder, X, (*plan.notes, *summary.notes(scaling)))
            by_row = {"sample_weight": weights, "groups": groups}
            model._fit_encoded(plan, encoded, np.asarray(y), by_row, np.asarray(rows))
    return model, groups


def predict(
    address: str,
    data: Sequence[Path],
    options: ReadOptions,
    model: TableEstimator,
    id_name: str | None,
    device: str | None,
    *asked: Any,
) -> Iterator[Predicted]:
    parts = _partitions(data, options, device)
    with _connect(address) as client:
        shared = client.scatter(model, hash=False), id_name, *asked
        yield from _each(client, _predict, parts, *shared)


def _partitions(data: Sequence[Path], options: ReadOptions, device: str | None) -> list[Partition]:
    if device is not None:
        raise InputError("Use either --scheduler or --device.")
    path = data[0]
    path.stat()
    if len(data) > 1 or not (path.is_dir() or path.suffix.lower() in (".parquet", ".pq")):
        raise InputError("--scheduler reads one Parquet file, or one folder of them.")
    refuse_transposing(path, options)
    with explain_damage(path):
        return partitions(path, options)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from dask import config, utils
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'robustkernel[dask]'.") from None
    patience = utils.parse_timedelta(config.get("distributed.comm.timeouts.connect"))
    try:
        client = Client(address, timeout=min(patience, _SECONDS_TO_CONNECT))
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError:
            raise InputError(f"{address} has no workers. Start `dask worker {address}`.") from None
        yield client


def _each(client: Any, function: Callable, parts: list[Partition], *shared: Any) -> Iterator[Any]:
    """Yield `function(partition, *shared)` in order, keeping only a few results waiting."""
    ahead = 2 * sum(client.nthreads().values())
    running: deque[Any] = deque()
    for part in [*parts, *[None] * ahead]:
        if part is not None:
            running.append(client.submit(_with_warnings, function, part, *shared, pure=False))
        if running and (part is None or len(running) > ahead):
            result, raised = running.popleft().result()
            for warning in raised:
                warnings.warn(warning, stacklevel=1)
            yield result


def _with_warnings(function: Callable, *arguments: Any) -> tuple[Any, list[Any]]:
    with naming_flags(), collecting_warnings() as raised:
        return function(*arguments), raised


def _tally(part: Partition, target: str) -> Tally:
    return Tally.of(part.read().columns[target])


def _summarise(
    part: Partition, plan: Plan, shapes: Shapes, views: bool
) -> tuple[Summary, NDArray, Any, Any, NDArray]:
    rows = plan.select(part.read())
    return rows.summary(shapes, by_view=views), rows.y, rows.weights, rows.groups, rows.table.rows


def _encode(part: Partition, plan: Plan, encoder: ColumnEncoder) -> NDArray:
    with naming_flags():
        return encoder.transform(plan.select(part.read()).table)


def _predict(part: Partition, model: TableEstimator, id_name: str | None, *asked: Any) -> Predicted:
    return predict_table(part.read(), model, id_name, None, *asked)


def _matrix(parts: list[Partition], plan: Plan, encoder: ColumnEncoder, sizes: list[int]) -> Any:
    import dask.array
    from dask import delayed

    blocks = [
        dask.array.from_delayed(
            delayed(partial(_encode, part, plan, encoder), pure=False)(),
            (size, encoder.width),
            meta=(sparse.csr_array if encoder.is_sparse else np.empty)((0, 0), dtype=float),
        )
        for part, size in zip(parts, sizes, strict=True)
        if size
    ]
    return dask.array.concatenate(blocks).persist()
