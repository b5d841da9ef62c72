"""The table of training rows whose labels should be checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustkernel._io.column import Column
from robustkernel._io.review.headings import id_heading
from robustkernel._io.swaps import all_suspects, with_findings


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """For each row that an estimator was fitted on: where it was, its class's position, its id."""

    rows: NDArray
    codes: NDArray
    ids: NDArray | None
    trusted: NDArray | None = None

    @classmethod
    def of(
        cls,
        rows: NDArray,
        y: NDArray,
        classes: NDArray,
        ids: Column | None,
        trusted: NDArray | None,
    ) -> Self:
        codes = np.searchsorted(classes, y).astype(np.min_scalar_type(len(classes)))
        return cls(rows, codes, None if ids is None else id_values(ids), trusted)

    def worst(self, estimator: Any, top: int | None) -> NDArray:
        """The suspects, or `top` rows that start with them. None of them is trusted."""
        listed = np.zeros(len(self.rows), bool) if self.trusted is None else self.trusted.copy()
        suspects = all_suspects(estimator)
        suspects = suspects[~listed[suspects]]
        if top is None:
            return suspects
        listed[suspects] = True
        ranked = estimator.label_quality_.argsort(kind="stable")
        return np.append(suspects, ranked[~listed[ranked]])[:top]

    def audit(self, estimator: Any, id_name: str | None, worst: NDArray) -> pd.DataFrame:
        values = {
            "row": self.rows[worst],
            "given_label": estimator.classes_[self.codes[worst]],
            "suggested_label": estimator.suggested_labels_[worst],
            "score": estimator.label_quality_[worst].astype(float).round(6),
            "suggestion_probability": estimator.suggestion_proba_[worst].astype(float).round(6),
        }
        values = with_findings(values, estimator, worst)
        if self.ids is None or id_name is None:
            return pd.DataFrame(values)
        return with_ids(id_heading(id_name), self.ids[worst], values)


def id_values(ids: Column) -> NDArray:
    if pa.types.is_integer(ids.cells.type) and not ids.cells.null_count:
        return ids.cells.to_numpy()
    return ids.verbatim.texts.by_row()


def with_ids(name: str, ids: Any, values: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({f"id_{name}" if name in values else name: ids, **values})
