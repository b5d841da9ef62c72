"""What the commands say about a fitted model and about its scores."""

import shlex
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from robustkernel._cli.console import Console
from robustkernel._models.reasons import can_explain, named_importances
from robustkernel._models.swaps import find_swaps
from robustkernel._models.templates import estimator_of, is_amount
from robustkernel._report.amounts import about_errors
from robustkernel._report.findings import about_peers
from robustkernel._report.fitted import beats_chance, chosen_settings, views_of
from robustkernel._report.view_scores import scored_views, view_score_name
from robustkernel._report.wrong_labels import about_wrong_labels
from robustkernel._tables.messages import counted, listed, quoted
from robustkernel._views.swaps import FALSE_DISCOVERY_RATE
from robustkernel.evaluation._errors import Errors
from robustkernel.evaluation._forecast import Forecast
from robustkernel.evaluation._scores import Scores, show

_SHOWN_COLUMNS = 15


def show_estimator(console: Console, estimator: Any) -> dict[str, Any]:
    """Print the classes, the chosen settings and the view weights, and return them for JSON."""
    name, classes = type(estimator).__name__, getattr(estimator, "classes_", ())
    kind = f"with {counted(len(classes), 'class')}: {listed(classes, 12)}"
    console.say(f"{name} {'for an amount' if is_amount(estimator) else kind}.", "bold")
    if chosen := chosen_settings(estimator):
        console.say("Best setting: " + ", ".join(f"{k}={value}" for k, value in chosen.items()))
    if not beats_chance(estimator):
        console.say("It is no better than chance on held-out rows.")
    elif scored := scored_views(estimator):
        score = view_score_name(estimator)
        titles = ["View", "Rows", f"{score} alone", f"{score} lost without", "Weight"]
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
        "task": "regression" if is_amount(estimator) else "classification",
        "classes": classes,
        "beats_chance": getattr(estimator, "_beats_chance", None),
        "best_params": getattr(estimator, "best_params_", None),
        "view_scores": getattr(estimator, "view_scores_", None),
        "view_weights": getattr(estimator, "view_weights_", None),
        "view_weights_std": getattr(estimator, "view_weights_std_", None),
    }


def show_wrong_labels(console: Console, estimator: Any) -> dict[str, Any]:
    """Print how many labels are wrong, and return that for JSON."""
    if finding := about_wrong_labels(estimator):
        console.say(finding.headline, "bold")
        console.say(finding.detail)
    if (count := getattr(estimator, "_label_count", None)) is None:
        return {"wrong_share": None, "wrong_share_interval": None, "wrong_remaining": None}
    return {
        "wrong_share": estimator.wrong_share_,
        "wrong_share_interval": estimator.wrong_share_interval_,
        "wrong_remaining": (estimator.wrong_share_ - count.found_share) * count.labels,
    }


def show_importances(console: Console, model: Any) -> dict[str, Any]:
    """Print the columns that matter most, and return all, largest share first, for JSON."""
    if not can_explain(estimator := estimator_of(model)):
        return {"feature_importances": None, "feature_importances_std": None}
    known = named_importances(model).sort_values("share", ascending=False, kind="stable")
    if beats_chance(estimator):
        shown, rest = known[:_SHOWN_COLUMNS], known["share"][_SHOWN_COLUMNS:]
        rows = [
            (name, f"{share:.3f}", f"{spread:.3f}") for name, share, spread in shown.itertuples()
        ]
        rows += [(f"({len(rest):,} more)", f"{rest.sum():.3f}", "")] * bool(len(rest))
        console.table(["Column", "Importance", "Spread over folds"], rows, "lrr")
    return {
        "feature_importances": known["share"].to_dict(),
        "feature_importances_std": known["spread"].to_dict(),
    }


def _show_classes(console: Console, scores: Scores, method: str) -> dict[str, Any]:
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
        "balanced_accuracy": scores.balanced_accuracy,
        "per_class": [asdict(each) for each in scores.classes],
        "confusion": {"classes": scores.confusion.names, "counts": scores.confusion.values},
    }


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"


def settings_of(estimator: Any) -> dict[str, object]:
    """The parameters that repeat a fit, less the long lists that the columns determine."""
    hidden = ("views", "kernel_names", "verbose")
    parameters = estimator.get_params(deep=False).items()
    return {name: value for name, value in parameters if name not in hidden}


def show_comparison(console: Console, scores: Scores | Errors, method: str) -> dict[str, Any]:
    """Print our scores with their intervals, beside the others', and return them for JSON."""
    ours, titles = scores.estimates, scores.titles
    if isinstance(scores, Errors):
        first, *findings = about_errors(scores, method)
        console.say(first.headline, "bold")
        console.say(first.detail)
        result: dict[str, Any] = {"method": method, "rows": scores.rows}
    else:
        result, findings = _show_classes(console, scores, method), list(about_peers(scores))

    def line(name: str, values: dict[str, float]) -> list[str]:
        return [name, *(scores.show(key, values.get(key, np.nan)) for key in ours)]

    intervals = [
        (titles[key], scores.show(key, each.value), scores.show_interval(key))
        for key, each in ours.items()
    ]
    console.table(["Score", "Value", "95% interval"], intervals, "lrr")
    rows = [
        line("robustkernel", {key: each.value for key, each in ours.items()}),
        *(line(peer.name, peer.values) for peer in scores.peers),
        line(scores.baseline_name, scores.baseline),
    ]
    console.table(["Model", *(titles[key] for key in ours)], rows, "l" + "r" * len(ours))
    for finding in findings:
        console.say(f"{finding.headline} {finding.detail}")
    if not scores.units.are_rows:
        groups = counted(len(scores.units.shares), "group")
        console.say(f"Intervals and tests allow for related rows or copies, in {groups}.")
    for key in titles:
        result[key], *interval = ours.get(key, [None])
        result[f"{key}_interval"] = interval or None
    peers = [
        {"name": peer.name}
        | {key: peer.values.get(key) for key in titles}
        | {"p_value": peer.p_value, "p_values": peer.p_values, "wins": peer.wins}
        for peer in scores.peers
    ]
    result |= {"baseline": scores.baseline, "beats_chance": scores.beats_chance, "peers": peers}
    return result | (
        {} if isinstance(scores, Errors) else _show_thresholds(console, scores.forecast)
    )


def _show_thresholds(console: Console, forecast: Forecast | None) -> dict[str, Any]:
    if forecast is None or (positive := forecast.positive_class) is None:
        return {"positive_class": None, "thresholds": None}
    table = forecast.thresholds()
    console.say()
    console.say(
        f"Average precision and this table are for {quoted(positive)}, the rarer class. "
        f"`predict --threshold {shlex.quote(f'{positive}=P')}` applies a threshold."
    )
    rows = [
        (f"{p:g}", f"{count:,}", show("accuracy", precision), show("accuracy", recall))
        for p, count, precision, recall in table
    ]
    console.table(["Probability at least", "Rows", "Precision", "Recall"], rows, "lrrr")
    return {"positive_class": positive, "thresholds": [row._asdict() for row in table]}
