"""What the commands say about a fitted model and about its scores."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from robustkernel._cli.console import Console
from robustkernel._models.reasons import can_explain, column_names
from robustkernel._models.swaps import find_swaps
from robustkernel._models.training import TrainingSet
from robustkernel._report.content import Audit
from robustkernel._report.fitted import beats_chance, chosen_settings, views_of
from robustkernel._report.scores import Scores
from robustkernel._report.view_scores import scored_views
from robustkernel._tables.messages import counted, listed, log, quoted
from robustkernel._views.swaps import FALSE_DISCOVERY_RATE

_SHOWN_COLUMNS = 15


def note_copies(count: int) -> None:
    if count:
        rows = (
            "1 row is a copy of another" if count == 1 else f"{count:,} rows are copies of others"
        )
        log.info(f"{rows}. Every fold keeps a row and its copies together.")


def show_estimator(console: Console, estimator: Any) -> dict[str, Any]:
    """Print the classes, the chosen settings and the view weights, and return them for JSON."""
    name, classes = type(estimator).__name__, estimator.classes_
    console.say(f"{name} with {counted(len(classes), 'class')}: {listed(classes, 12)}.", "bold")
    if chosen := chosen_settings(estimator):
        console.say("Best setting: " + ", ".join(f"{k}={value}" for k, value in chosen.items()))
    if not beats_chance(estimator):
        console.say("It is no better than chance on held-out rows.")
    elif scored := scored_views(estimator):
        titles = ["View", "Rows", "AUC alone", "AUC lost without", "Weight"]
        cells = [(v.name, f"{v.rows:,}", v.alone.text, v.drop.text, v.weight.text) for v in scored]
        console.table(titles, cells, "lrrrr")
        console.say("± is a score's standard error, and a weight's spread over the folds.")
        if swaps := Counter(find_swaps(estimator).views):
            where = ", ".join(f"{count:,} in {quoted(view)}" for view, count in swaps.most_common())
            console.say(f"Rows where one view disagrees with the rest, as if swapped: {where}.")
            console.say(f"They are held to a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}.")
    elif views := views_of(estimator):
        rows = [
            (view.name, f"{view.weight:.3f}", "" if view.spread is None else f"{view.spread:.3f}")
            for view in views
        ]
        console.table(["View", "Weight", "Spread over folds"], rows, "lrr")
    return {
        "estimator": name,
        "classes": classes,
        "beats_chance": getattr(estimator, "_beats_chance", None),
        "best_params": getattr(estimator, "best_params_", None),
        "view_scores": getattr(estimator, "view_scores_", None),
        "view_weights": getattr(estimator, "view_weights_", None),
        "view_weights_std": getattr(estimator, "view_weights_std_", None),
    }


def show_importances(console: Console, model: Any) -> dict[str, Any]:
    """Print the columns that matter most, and return all, largest share first, for JSON."""
    estimator = getattr(model, "estimator", model)
    if not can_explain(estimator):
        return {"feature_importances": None, "feature_importances_std": None}
    shares, spreads = estimator._known_importances(by_source=True)
    names = getattr(model, "feature_names_in_", [f"x{at}" for at in range(len(shares))])
    if model is not estimator:
        names = column_names(model.encoder)
    order = np.argsort(-shares, kind="stable")
    if beats_chance(estimator):
        shown, rest = np.split(order, [_SHOWN_COLUMNS])
        rows = [(names[at], f"{shares[at]:.3f}", f"{spreads[at]:.3f}") for at in shown]
        rows += [(f"({len(rest):,} more)", f"{shares[rest].sum():.3f}", "")] * bool(len(rest))
        console.table(["Column", "Importance", "Spread over folds"], rows, "lrr")
    return {
        "feature_importances": {names[at]: shares[at] for at in order},
        "feature_importances_std": {names[at]: spreads[at] for at in order},
    }


def show_scores(console: Console, scores: Scores, method: str) -> dict[str, Any]:
    low, high = scores.interval
    console.say(
        f"Accuracy {scores.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}) on "
        f"{counted(scores.rows, 'row')}, measured by {method}.",
        "bold",
    )
    console.say(
        f"Balanced accuracy {scores.balanced_accuracy:.1%}. Always answering the largest class "
        f"scores {scores.largest_class.rows / scores.rows:.1%}."
    )
    rows = [
        (each.name, f"{each.rows:,}", *map(_percent, (each.recall, each.precision, each.f1)))
        for each in scores.classes
    ]
    console.table(["Class", "Rows", "Recall", "Precision", "F1"], rows, "lrrrr")
    return {
        "method": method,
        "rows": scores.rows,
        "accuracy": scores.accuracy,
        "accuracy_interval": scores.interval,
        "balanced_accuracy": scores.balanced_accuracy,
        "per_class": [asdict(each) for each in scores.classes],
        "confusion": {"classes": scores.confusion.names, "counts": scores.confusion.values},
    }


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"


def audit_of(rows: TrainingSet, estimator: Any) -> Audit:
    if rows.ids is None:
        return Audit(estimator, rows.y, rows.table.rows, "Row", rows.groups, rows.trusted)
    names = rows.ids.verbatim.texts.by_row()
    return Audit(estimator, rows.y, names, rows.ids.name, rows.groups, rows.trusted)


def settings_of(estimator: Any) -> dict[str, object]:
    """The parameters that repeat a fit, less the long lists that the columns determine."""
    hidden = ("views", "kernel_names", "verbose")
    parameters = estimator.get_params(deep=False).items()
    return {name: value for name, value in parameters if name not in hidden}
