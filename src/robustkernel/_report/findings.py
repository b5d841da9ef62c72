"""The report's opening: its results in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

from robustkernel._report.fitted import LabelCheck, View
from robustkernel._tables.messages import counted
from robustkernel.evaluation._scores import SIGNIFICANCE, Comparison, PeerScore, Scores

MIN_CLASS_ROWS = 5  # the recall of a smaller class is mostly luck
NEGLIGIBLE = 0.01  # a weight, rate or difference that is not worth a sentence


class Finding(NamedTuple):
    headline: str
    detail: str
    section: str


def percent(share: float, digits: int = 1) -> str:
    return "\N{EN DASH}" if share != share else f"{share:.{digits}%}"


def about_chance(section: str) -> Finding:
    return Finding(
        "The model is no better than chance.",
        "On rows that it did not train on, there is no evidence that the features predict the "
        "label. So nothing can be said of which labels are wrong, or of which features matter.",
        section,
    )


def about_accuracy(scores: Scores, method: str) -> Iterator[Finding]:
    low, high = scores.interval
    largest = scores.largest_class
    guess = largest.rows / scores.rows
    verdict = "" if low > guess else ", so the model is not clearly better than that"
    yield Finding(
        f"The model's accuracy is {percent(scores.accuracy)} on {counted(scores.rows, 'row')}.",
        f"This was measured by {method}; the 95% interval is {percent(low)} to {percent(high)}. "
        f"Always answering “{largest.name}” would score {percent(guess)}{verdict}.",
        "comparison",
    )
    yield from about_peers(scores)
    yield from _about_hardest_class(scores)


def about_peers(scores: Scores) -> Iterator[Finding]:
    """Those that win come first."""
    for peer in sorted(scores.peers, key=lambda peer: not peer.wins):
        yield about_winner(peer, scores) if peer.wins else _about_peer(peer, scores.accuracy)


def about_winner(peer: PeerScore, scores: Comparison) -> Finding:
    names = [
        name if name.isupper() else name.lower()
        for name in map(scores.titles.__getitem__, peer.wins)
    ]
    figures = [
        f"{scores.titles[key]} is {scores.show(key, peer.values[key])} against this model's "
        f"{scores.show(key, scores.estimates[key].value)} ({_p(peer.p_values[key])})."
        for key in peer.wins
    ]
    if isinstance(scores, Scores) and "accuracy" not in peer.wins:
        figures.append(f"Its accuracy is {percent(peer.accuracy)}.")
        figures.append(_about_peer(peer, scores.accuracy).detail)
    joined = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return Finding(f"{peer.name} wins on {joined}.", " ".join(figures), "comparison")


def _about_peer(peer: PeerScore, accuracy: float) -> Finding:
    lead = 100 * (accuracy - peer.accuracy)
    headline = f"{peer.name} scores {percent(peer.accuracy)} on the same rows."
    if lead == 0:
        return Finding(headline, "The two are level.", "comparison")
    chance = "more than chance explains" if peer.p_value < SIGNIFICANCE else "within chance"
    return Finding(
        headline,
        f"This model is {abs(lead):.1f} points {'ahead' if lead > 0 else 'behind'}, "
        f"which is {chance} ({_p(peer.p_value)}).",
        "comparison",
    )


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _about_hardest_class(scores: Scores) -> Iterator[Finding]:
    classes = [each for each in scores.classes if each.rows >= MIN_CLASS_ROWS]
    classes.sort(key=lambda each: each.recall)
    if not classes or classes[-1].recall - classes[0].recall < NEGLIGIBLE:
        return
    hardest = classes[0]
    position = scores.classes.index(hardest)
    mistakes = scores.confusion.values[position].copy()
    mistakes[position] = 0
    yield Finding(
        f"“{hardest.name}” is the hardest class to recognise.",
        f"The model finds {percent(hardest.recall, 0)} of its {counted(hardest.rows, 'row')}, "
        f"and takes {mistakes.max():,} for “{scores.confusion.names[mistakes.argmax()]}”.",
        "confusion",
    )


def about_missing_accuracy(section: str) -> Finding:
    return Finding(
        "This run did not measure accuracy.",
        "The same folds chose the settings and gave the scores below, so those scores flatter "
        "the model. “robustkernel evaluate”, or evaluate() in Python, gives a fair estimate.",
        section,
    )


def about_views(views: list[View]) -> Finding:
    first, second = views[:2]
    unused = [view for view in views if view.weight < NEGLIGIBLE]
    detail = f"Next is “{second.name}”, with {percent(second.weight, 0)}."
    if first.weight - second.weight < max(NEGLIGIBLE, (first.spread or 0) + (second.spread or 0)):
        detail += " The two are too close to rank."
    if unused:
        verb = "gets" if len(unused) == 1 else "get"
        detail += f" Of the {len(views)} views, {len(unused)} {verb} less than 1%."
    return Finding(
        f"The view “{first.name}” carries {percent(first.weight, 0)} of the weight.",
        detail,
        "views",
    )


def about_labels(check: LabelCheck) -> Iterator[Finding]:
    if not check.n_suspects:
        detail = "The other rows give no strong reason to doubt any of them."
        yield Finding(f"None of the {check.rows:,} labels looks wrong.", detail, "suspects")
        return
    verb = "is" if check.n_suspects == 1 else "are"
    changes = [
        f"The commonest case, with {counted(int(cell.value), 'row')}, is a label of "
        f"“{cell.row}” on a row that looks like “{cell.column}”."
        for cell in (check.changes.largest_mix_ups(1) if check.changes else ())
    ]
    yield Finding(
        f"{check.n_suspects:,} of {check.rows:,} labels "
        f"({percent(check.n_suspects / check.rows)}) {verb} worth checking.",
        " ".join([*changes, "A suspect may also be an unusual row that is labelled correctly."]),
        "suspects",
    )
    for cell in check.flip_rates.largest_mix_ups(1) if check.flip_rates else ():
        if cell.value >= NEGLIGIBLE:
            yield Finding(
                f"About {percent(cell.value, 0)} of true “{cell.row}” rows seem to be labelled "
                f"“{cell.column}”.",
                "That is the highest of the estimated flip rates.",
                "flips",
            )
