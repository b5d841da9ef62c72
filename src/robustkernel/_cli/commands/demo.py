"""`robustkernel demo`: the other commands' work, on data that scikit-learn ships."""

from dataclasses import replace

import numpy as np
from sklearn.datasets import load_breast_cancer

from robustkernel._cli.console import Console
from robustkernel._cli.describing import show_estimator
from robustkernel._cli.fitting import fit_model
from robustkernel._cli.flags import ModelFlags
from robustkernel._cli.nested import cross_validate
from robustkernel._cli.peers import SVC_NAME, tuned_svc
from robustkernel._models.training import Roles, TrainingSet, make_plan
from robustkernel._tables.frames import from_frame
from robustkernel._tables.labels import Tally
from robustkernel._tables.table import Table
from robustkernel.datasets import flip_labels

NOISE = 0.25
FOLDS = 3
_VIEWS = {"mean": ["mean *"], "error": ["* error"], "worst": ["worst *"], "junk": ["junk *"]}


def run(console: Console) -> None:
    table = _tumours()
    console.say(
        f"Wisconsin breast cancer data (Wolberg, Street and Mangasarian): {len(table)} tumours. "
        f"{NOISE:.0%} of the training labels are flipped on purpose."
    )
    result = _compare(console, _rows(table, Roles("diagnosis", drop=["junk *"])))
    console.say("The same measurements as three views, with a fourth that is pure noise:", "bold")
    rows = _rows(table, Roles("diagnosis", views=_VIEWS))
    with console.working("Weighing the views"):
        noisy = replace(rows, y=flip_labels(rows.y, NOISE)[0])
        model = fit_model(noisy, ModelFlags(), quiet=True)
    weights = show_estimator(console, model.estimator)["view_weights"]
    console.say("Next, on your own data: robustkernel fit data.csv --target COLUMN -o model.rk")
    console.result({"noise": NOISE} | result | {"view_weights": weights})


def _tumours() -> Table:
    data = load_breast_cancer(as_frame=True)
    noise = np.random.default_rng(0).normal(size=(10, len(data.data)))
    junk = {f"junk {number}": column for number, column in enumerate(noise)}
    frame = data.data.assign(**junk, diagnosis=data.target_names[data.target])
    return from_frame(frame)


def _rows(table: Table, roles: Roles) -> TrainingSet:
    tally = Tally.of(table.columns["diagnosis"])
    return make_plan(table, roles.resolve(table), tally, {}).select(table)


def _compare(console: Console, rows: TrainingSet) -> dict[str, float]:
    X = rows.encode().X
    evaluation, trials = cross_validate(
        console, rows, X, ModelFlags(), NOISE, FOLDS, lambda *_: {SVC_NAME: tuned_svc}
    )
    ours, theirs = evaluation.scores.accuracy, evaluation.scores.peers[0].accuracy
    scores = [("robustkernel", f"{ours:.1%}"), (SVC_NAME, f"{theirs:.1%}")]
    console.table(["Model", "Accuracy on held-out true labels"], scores, "lr")
    suspects = [trial.model.estimator.suspects_ for trial in trials]
    hits = sum(np.isin(s, t.flipped).sum() for s, t in zip(suspects, trials, strict=True))
    recall = hits / sum(len(trial.flipped) for trial in trials)
    precision = hits / max(1, sum(map(len, suspects)))
    console.say(
        f"The audit found {recall:.0%} of the flipped labels, and {precision:.0%} of its suspects "
        "had been flipped."
    )
    console.say()
    return {"accuracy": ours, "svc_accuracy": theirs, "recall": recall, "precision": precision}
