"""Where the row blocks of a fit go: into this process, or to the workers that hold the rows."""

import numpy as np

from robustkernel._base.arrays import (
    Matrix,
    dask_client,
    is_dask,
    is_tensor,
    on_accelerator,
    row_spans,
)
from robustkernel._solvers.rows.features import FeatureBlock
from robustkernel._solvers.rows.local import Blocks, LocalBlocks

BLOCK_ROWS, _DEVICE_ROWS = 4096, 2**21


def place_rows(X: Matrix, weights: np.ndarray) -> Blocks:
    """Return the rows as feature blocks that have no basis yet."""
    if not is_dask(X):
        return _local_blocks(X, weights)
    if (client := dask_client()) is None:
        return _local_blocks(X.compute(), weights)
    from robustkernel._solvers.rows.cluster import ClusterBlocks  # Dask is optional

    return ClusterBlocks.of_chunks(client, _local_blocks, X, weights)


def _local_blocks(X: Matrix, weights: np.ndarray) -> LocalBlocks:
    spans = row_spans(X.shape[0], _DEVICE_ROWS if on_accelerator(X) else BLOCK_ROWS)
    blocks = [FeatureBlock(X, span, weights[span]) for span in spans]
    return LocalBlocks(blocks, spans, serial=is_tensor(X))
