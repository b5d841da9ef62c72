"""What `evaluate` says of the probabilities, the peers and the thresholds."""

import shlex
from typing import Any

from robustkernel._cli.console import Console
from robustkernel._report.findings import about_peers
from robustkernel._tables.messages import counted, quoted
from robustkernel.evaluation._forecast import Forecast
from robustkernel.evaluation._scores import TITLES, Scores, show, show_interval


def show_comparison(console: Console, scores: Scores) -> dict[str, Any]:
    """Print our scores with their intervals, beside the others', and return them for JSON."""
    ours = scores.estimates

    def line(name: str, values: dict[str, float]) -> list[str]:
        return [name, *(show(key, values.get(key, float("nan"))) for key in ours)]

    intervals = [
        (TITLES[key], show(key, each.value), show_interval(key, each)) for key, each in ours.items()
    ]
    console.table(["Score", "Value", "95% interval"], intervals, "lrr")
    rows = [
        line("robustkernel", {key: each.value for key, each in ours.items()}),
        *(line(peer.name, peer.values) for peer in scores.peers),
        line("Always the class shares", scores.baseline),
    ]
    console.table(["Model", *(TITLES[key] for key in ours)], rows, "l" + "r" * len(ours))
    for finding in about_peers(scores):
        console.say(f"{finding.headline} {finding.detail}")
    if not scores.units.are_rows:
        groups = counted(len(scores.units.shares), "group")
        console.say(f"Intervals and tests allow for related rows or copies, in {groups}.")
    result: dict[str, Any] = {}
    for key in TITLES:
        result[key], *interval = ours.get(key, [None])
        result[f"{key}_interval"] = interval or None
    peers = [
        {"name": peer.name}
        | {key: peer.values.get(key) for key in TITLES}
        | {"p_value": peer.p_value, "p_values": peer.p_values, "wins": peer.wins}
        for peer in scores.peers
    ]
    result |= {"baseline": scores.baseline, "beats_chance": scores.beats_chance, "peers": peers}
    return result | _show_thresholds(console, scores.forecast)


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
