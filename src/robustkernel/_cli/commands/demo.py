"""`robustkernel demo`: the other commands' work, on data that scikit-learn ships."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import precision_recall_fscore_support, r2_score

from robustkernel._cli.console import Console
from robustkernel._cli.describing import show_estimator
from robustkernel._cli.fitting import fit_model, table_model
from robustkernel._cli.flags import ModelFlags
from robustkernel._models.table_regressor import TableRegressor
from robustkernel._models.training import Roles, TrainingSet, make_plan
from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import counted, quietly
from robustkernel._tables.table import Table
from robustkernel.datasets import flip_labels
from robustkernel.evaluation._nested import TableCandidate, cross_validate
from robustkernel.evaluation._peers import SVC_NAME, PeerFold, tuned_svc
from robustkernel.evaluation._regressors import tuned_ridge, tuned_svr

NOISE = 0.25
SLIPS = 0.1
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
        model, _ = fit_model(noisy, ModelFlags(), quiet=True)
    weights = show_estimator(console, model.estimator)["view_weights"]
    result |= _mend_amounts(console)
    console.say("Next, on your own data: robustkernel fit data.csv --target COLUMN -o model.rk")
    console.result({"noise": NOISE} | result | {"view_weights": weights})


def _mend_amounts(console: Console) -> dict[str, Any]:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    train, test = y.index % FOLDS > 0, y.index % FOLDS == 0
    slipped = np.random.default_rng(0).random(train.sum()) < SLIPS
    console.say()
    console.say(
        f"An amount: the progress of diabetes in {len(y)} patients (Efron, Hastie, Johnstone and "
        f"Tibshirani). The decimal point has slipped in {slipped.sum()} training rows.",
        "bold",
    )
    given = y[train] * np.where(slipped, 10, 1)
    with console.working("Fitting"), quietly():
        model = TableRegressor().fit(X[train], given)
        features, held_out = (model._encode(X[rows]) for rows in (train, test))
        fold = PeerFold(features, given.to_numpy(), None, None, held_out, None, 0, True)
        peers = {"Tuned SVR": tuned_svr(fold), "Tuned ridge regression": tuned_ridge(fold)}
    scores = {"robustkernel": model.score(X[test], y[test])}
    scores |= {name: r2_score(y[test], each.predictions) for name, each in peers.items()}
    cells = [(name, f"{score:.2f}") for name, score in scores.items()]
    console.table(["Model", "R² on held-out true amounts"], cells, "lr")
    sheet = model.audit()
    found = int(slipped[sheet["row"]].sum())
    console.say(f"The audit lists {counted(len(sheet), 'row')}, and {found} of them had slipped.")
    for row in sheet.head(1).itertuples():
        console.say(f"The first, {row.given_label:g}, {row.reasons.partition(';')[0]}.")
    console.say()
    return {"r2": scores, "slips": int(slipped.sum()), "slips_found": found}


def _tumours() -> Table:
    data = load_breast_cancer(as_frame=True)
    noise = np.random.default_rng(0).normal(size=(10, len(data.data)))
    junk = {f"junk {number}": column for number, column in enumerate(noise)}
    frame = data.data.assign(**junk, diagnosis=data.target_names[data.target])
    return from_frame(frame)


def _rows(table: Table, roles: Roles) -> TrainingSet:
    return make_plan(table, roles.resolve(table), {}).select(table)


def _compare(console: Console, rows: TrainingSet) -> dict[str, float]:
    candidate = TableCandidate(table_model(rows.plan, None, ModelFlags()), rows)
    found = cross_validate(
        candidate, FOLDS, NOISE, lambda *_: {SVC_NAME: tuned_svc}, console.working
    )
    ours, theirs = found.scores["estimate"]["accuracy"], found.peers["accuracy"][SVC_NAME]
    scores = [("robustkernel", f"{ours:.1%}"), (SVC_NAME, f"{theirs:.1%}")]
    console.table(["Model", "Accuracy on held-out true labels"], scores, "lr")
    flipped, listed = [], []
    for sheet in (model.audit(top=len(rows.y)) for model in found.models):
        flipped.append(sheet["given_label"] != rows.y[sheet["row"]])
        listed.append(sheet["given_label"] != sheet["suggested_label"])
    precision, recall, *_ = precision_recall_fscore_support(
        np.concat(flipped), np.concat(listed), average="binary", zero_division=0
    )
    console.say(
        f"The audit found {recall:.0%} of the flipped labels, and {precision:.0%} of its suspects "
        "had been flipped."
    )
    console.say()
    return {"accuracy": ours, "svc_accuracy": theirs, "recall": recall, "precision": precision}
