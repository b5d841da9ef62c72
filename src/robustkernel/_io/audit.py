"""The table of training rows whose labels should be checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._io.column import Column


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """For each row that an estimator was fitted on: where it was, its class's position, its id."""

    rows: NDArray
    codes: NDArray
    ids: NDArray | None

    @classmethod
    def of(cls, rows: NDArray, y: NDArray, classes: NDArray, ids: Column | None) -> Self:
        codes = np.searchsorted(classes, y).astype(np.min_scalar_type(len(classes)))
        if ids is None:
            return cls(rows, codes, None)
        if pa.types.is_integer(ids.cells.type) and not ids.cells.null_count:
            return cls(rows, codes, ids.cells.to_numpy())
        return cls(rows, codes, ids.verbatim.texts.by_row())

    def audit(self, estimator: Any, id_name: str | None, top: int | None) -> pd.DataFrame:
        worst = estimator.suspects_
        if top is not None:
            ranked = estimator.label_quality_.argsort(kind="stable")
            worst = np.append(worst, ranked[~np.isin(ranked, worst)])[:top]
        values = {
            "row": self.rows[worst],
            "given_label": estimator.classes_[self.codes[worst]],
            "suggested_label": estimator.suggested_labels_[worst],
            "score": estimator.label_quality_[worst].astype(float).round(6),
        }
        if self.ids is None or id_name is None:
            return pd.DataFrame(values)
        return with_ids(id_name, self.ids[worst], values)


def with_ids(name: str, ids: Any, values: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({f"id_{name}" if name in values else name: ids, **values})
