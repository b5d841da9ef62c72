"""What the commands say about annotators and their consensus."""

from pathlib import Path
from typing import Any

from robustkernel._cli.console import Console
from robustkernel._models.crowd.classifier import CrowdClassifier
from robustkernel._models.crowd.sheet import consensus_sheet
from robustkernel._models.review.headings import verdict_choices
from robustkernel._models.training import TrainingSet
from robustkernel._report.annotators import annotators_of
from robustkernel._tables.formats.writing import write_table
from robustkernel._tables.messages import counted

_SHOWN_ANNOTATORS, _SHOWN_ROWS = 50, 10


def show_annotators(console: Console, model: CrowdClassifier | None) -> dict[str, Any]:
    """Print the annotators, if there are any, and return them for JSON."""
    if model is None:
        return {}
    annotators = annotators_of(model)
    counts = counted(len(annotators), "annotator"), counted(model.annotator_votes_.sum(), "vote")
    console.say("{} gave {}. The most surely inaccurate come first.".format(*counts), "bold")
    rows = [
        (
            each.name,
            f"{each.votes:,}",
            f"{each.accuracy:.1%}",
            "{:.1%} to {:.1%}".format(*each.interval),
            each.remark,
        )
        for each in annotators[:_SHOWN_ANNOTATORS]
    ]
    console.table(["Annotator", "Votes", "Accuracy", "95% interval", "Usual error"], rows, "lrrrl")
    if len(annotators) > len(rows):
        console.say(f"--json also lists the other {len(annotators) - len(rows):,}.")
    console.say("A mistake that most annotators share passes for the truth, and flatters them.")
    return {
        "annotators": [
            {
                "name": each.name,
                "votes": each.votes,
                "accuracy": each.accuracy,
                "accuracy_interval": each.interval,
                "confusion": {"classes": each.confusion.names, "rates": each.confusion.values},
            }
            for each in annotators
        ]
    }


def show_consensus(
    console: Console,
    model: CrowdClassifier,
    rows: TrainingSet,
    top: int | None,
    output: Path | None,
) -> dict[str, Any]:
    """Print the rows most worth another vote, write the `top` rows or all, and return them."""
    assert rows.votes is not None
    sheet = consensus_sheet(model, rows, rows.votes, top)
    if output is not None:
        *classes, _keep, drop = verdict_choices(model.classes_)
        write_table(output, [sheet], choices={"verdict": [*classes, drop]})
    findings = sheet.iloc[:, : list(sheet).index("verdict")]
    shown = findings if top and output is None else findings.head(_SHOWN_ROWS)
    shown = shown.assign(**{n: shown[n].map("{:.3f}".format) for n in ("probability", "gain")})
    console.say("The rows most worth another vote:", "bold")
    console.table(list(shown), shown.itertuples(index=False), "lrlrlr"[-shown.shape[1] :])
    console.say(
        "The gain is what one more vote would tell, in bits. Rows are numbered as in the file, "
        "header included."
    )
    if waiting := len(rows.unlabelled):
        console.say(f"--unlabelled ranks the {counted(waiting, 'row')} without a vote.")
    if output is None:
        console.say("-o FILE writes every row's consensus.")
    else:
        console.say(f"Wrote the consensus of {counted(len(sheet), 'row')} to {output}.")
    return {"consensus": findings.to_dict("records")}
