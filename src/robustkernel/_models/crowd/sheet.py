"""The table of every row's consensus, with those most worth another vote first."""

import numpy as np
import pandas as pd

from robustkernel._classification.crowd.votes import Votes
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.review.headings import id_heading
from robustkernel._models.review.sheet import for_review, id_values, with_ids
from robustkernel._models.training import TrainingSet


def consensus_sheet(
    model: CrowdClassifier, rows: TrainingSet, votes: Votes, top: int | None
) -> pd.DataFrame:
    """After the findings come an empty `verdict` and the row's own values, as in a review sheet."""
    order = model.relabel_order_[:top]
    table, plan = rows.table.take(order), rows.plan
    values = {
        "row": table.rows,
        "consensus": model.consensus_[order],
        "probability": model.consensus_proba_.max(axis=1)[order].round(6),
        "votes": [_tally(counts, votes.classes) for counts in votes.by_row()[order]],
        "gain": model.relabel_gain_[order].round(6),
    }
    sheet = pd.DataFrame(values)
    if rows.ids is not None:
        sheet = with_ids(id_heading(rows.ids.name), id_values(rows.ids)[order], values)
    own, roles = rows.whole.numbered(table.rows), (plan.roles.id, plan.target)
    shown = [name for name in table.columns if name not in roles]
    return for_review(sheet, own, shown, plan.features.numeric, roles)


def _tally(counts: np.ndarray, classes: np.ndarray) -> str:
    given = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return ", ".join(f"{classes[code]} ({counts[code]:.0f})" for code in given)
