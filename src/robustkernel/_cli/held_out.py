"""The rows that `evaluate` scored, and the file of their predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from robustkernel._cli.predicting import frame_with_ids
from robustkernel._report.content import Evaluation
from robustkernel._tables.column import Column
from robustkernel._tables.formats.writing import write_table
from robustkernel._tables.table import Table


@dataclass(frozen=True, eq=False)
class HeldOut:
    evaluation: Evaluation
    table: Table
    ids: Column | None
    folds: NDArray | None = None

    def write(self, path: Path) -> None:
        evaluation, labels = self.evaluation, pd.Series(self.evaluation.labels).infer_objects()
        values: dict[str, Any] = {"row": self.table.rows}
        if self.folds is not None:
            values["fold"] = self.folds
        # A label that a saved model lacks may be a word among numbers, which Parquet refuses.
        values["given_label"] = labels.map(str) if labels.dtype == object else labels
        values["prediction"] = evaluation.predictions
        if evaluation.probabilities is not None:
            values |= evaluation.probabilities.add_prefix("probability_").to_dict("series")
        write_table(path, [frame_with_ids(self.ids, values)])
