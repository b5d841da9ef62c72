import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from robustkernel._cli.commands import demo
from robustkernel._cli.describing import show_estimator
from robustkernel._models.swaps import find_swaps

NESTED = "evaluate data.csv -t label --id name -C 1 --gamma 0.1 --cv 2 --json"


def test_a_saved_model(run, frame, model):
    new = frame[:20].copy()
    new.loc[[0, 2], "label"] = "None"
    new.loc[1, "label"] = ""
    new.to_csv("new.csv", index=False)
    result = run("evaluate model.rk new.csv --json --report page.html").json
    assert result["accuracy"] == pytest.approx(17 / 19)
    assert result["confusion"] == {"classes": ["007", "None"], "counts": [[8, 0], [2, 9]]}
    skipped, seen = result["warnings"]
    assert "skipped 1 row" in skipped and "copies of rows that the model was fitted on" in seen
    assert "89.5" in Path("page.html").read_text()


def test_a_saved_model_on_groups_and_a_class_that_it_lacks(run, frame, model):
    frame.loc[0, "label"] = "new"
    frame[:40].assign(site=np.arange(40) // 10).to_csv("new.csv", index=False)
    alone = run("evaluate model.rk new.csv --json --predictions out.parquet").json
    grouped = run("evaluate model.rk new.csv --json --groups site").json
    assert grouped["accuracy_interval"][0] < alone["accuracy_interval"][0] - 0.05
    written = pd.read_parquet("out.parquet")
    assert written.iloc[0, :4].tolist() == ["000", 2, "new", "007"]
    stated = written.filter(like="probability_").assign(new=0)
    assert alone["log_loss"] == pytest.approx(metrics.log_loss(written["given_label"], stated))


def test_scores_are_those_of_the_predictions_and_a_winning_peer_is_named(run, frame):
    frame = frame.assign(a_1=frame["a_1"].mask(frame.index == 3, 1000)).drop(index=[5, 7])
    frame.to_csv("data.csv", index=False)
    # So narrow a kernel learns nothing.
    result = run(f"{NESTED.replace('0.1', '1e6')} --predictions out.csv --report page.html").json
    written = pd.read_csv("out.csv", dtype={"name": str}, keep_default_na=False)
    assert written["name"].tolist() == frame["name"].tolist()
    assert written["given_label"].tolist() == frame["label"].tolist()
    assert written["fold"].value_counts().to_dict() == {1: 29, 2: 29}
    truth, stated = written["given_label"] == "None", written["probability_None"]
    assert result["positive_class"] == "None"
    assert result["log_loss"] == pytest.approx(metrics.log_loss(truth, stated))
    assert result["log_loss_interval"][0] < result["log_loss"] < result["log_loss_interval"][1]
    assert result["baseline"]["average_precision"] == pytest.approx(28 / 58)
    assert result["thresholds"][0]["predicted"] == (stated >= 0.01).sum()
    svc, *others = result["peers"]
    assert (svc["name"], svc["wins"], svc["log_loss"]) == ("Tuned SVC", ["accuracy"], None)
    for peer in others:
        assert peer["roc_auc"] > 0.95 and "log_loss" in peer["wins"]
        assert f"{peer['name']} wins on accuracy, ROC AUC" in Path("page.html").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--weight w --drop second --gamma 0.1",
        "--votes label,second --gamma 0.1",
        "--prefix-views --drop w,second --kernel rbf",
    ],
)
def test_training_rows_are_not_passed_off_as_a_test(run, frame, flags):
    frame = frame.assign(w=1 + frame.index % 3, second=frame["label"])
    frame[:40].to_csv("data.csv", index=False)
    target = "" if "--votes" in flags else "-t label"
    run(f"fit data.csv {target} --id name -o model.rk -C 1 --cv 2 {flags}")

    def warnings(rows):
        rows.to_csv("new.csv", index=False)
        return " ".join(run("evaluate model.rk new.csv -t label --json").json["warnings"])

    assert "no estimate of its accuracy" in warnings(frame[:40][::-1])
    assert re.search(r"At least (\d|1\d|20) of these 40 rows are copies", warnings(frame[20:]))
    assert warnings(frame[40:]) == ""


def test_rows_that_are_equal_by_chance_are_not_training_rows(run):
    values = np.random.default_rng(0).integers(2, size=(120, 3))
    frame = pd.DataFrame(values, columns=[*"abc"]).assign(label=values[:, 0])
    frame[:60].to_csv("data.csv", index=False)
    frame[60:].to_csv("new.csv", index=False)
    run("fit data.csv -t label -o model.rk -C 1 --gamma 0.1 --cv 2")
    assert run("evaluate model.rk new.csv").err == ""


def test_noise_reaches_only_the_training_labels(run, frame):
    result = run(f"{NESTED} --noise 0.9").json
    assert max(result["accuracy"], result["peers"][0]["accuracy"]) < 0.1
    assert max(peer["roc_auc"] for peer in result["peers"][1:]) < 0.3


def test_groups_stop_a_leak(run, frame):
    random = np.random.default_rng(0)
    twins = frame.assign(label=random.permutation(frame["label"]), subject=frame["name"] + "s")
    twins = twins.loc[twins.index.repeat(3)].assign(name=range(180))
    twins["b_1"] += random.normal(0, 0.001, 180)
    twins.to_csv("data.csv", index=False)
    sharp = NESTED.replace("-C 1 --gamma 0.1", "-C 10 --gamma 100")
    assert run(f"{sharp} --drop subject --groups name").json["accuracy"] > 0.8
    assert run(f"{sharp} --drop subject").json["accuracy"] < 0.65
    assert run(f"{sharp} --groups subject").json["accuracy"] < 0.65


@pytest.mark.parametrize(("shift", "beats"), [(0, False), (1.2, True)])
def test_there_is_one_verdict_and_it_is_that_of_the_intervals(run, monkeypatch, shift, beats):
    # Every fold's own search says the opposite.
    needed = 1e9 if beats else -1e9
    monkeypatch.setattr(
        "robustkernel._classification.calibration.significant_gain", lambda _: needed
    )
    y = np.arange(120) % 2
    x = np.random.default_rng(0).normal(size=120) + shift * y
    pd.DataFrame({"name": range(120), "x": x, "label": y}).to_csv("data.csv", index=False)
    done = run(f"{NESTED} --report page.html")
    assert (done.json["roc_auc_interval"][0] > 0.5) == done.json["beats_chance"] == beats
    for said in done.err, str(done.json["warnings"]), Path("page.html").read_text("utf-8"):
        assert ("no better than chance" not in said) == beats


def test_discrete_rows_that_are_written_twice(run):
    values = np.random.default_rng(0).integers([6, 5, 4, 3, 2], size=(400, 5))
    frame = pd.DataFrame(values, columns=[*"abcd", "label"])
    pd.concat([frame[:150]] * 2).to_csv("twice.csv", index=False)
    sharp = "-t label -C 10 --gamma 10 --cv 3"
    assert run(f"evaluate twice.csv {sharp} --json").json["accuracy"] < 0.62
    frame[150:].to_csv("data.csv", index=False)
    run(f"fit data.csv {sharp} -o model.rk")
    assert "fitted on" not in run("evaluate model.rk twice.csv").err


def test_a_class_of_one_row(run, frame):
    frame.assign(label=frame["label"].mask(frame.index == 0, "rare")).to_csv(
        "data.csv", index=False
    )
    result = run(NESTED).json
    assert result["per_class"][2] == {
        "name": "rare",
        "rows": 1,
        "recall": 0,
        "precision": None,
        "f1": 0,
    }
    assert result["accuracy"] > 0.9


def test_mistakes(refuse, model):
    assert "after the model" in refuse("evaluate model.rk")
    assert "--noise cannot change a saved" in refuse("evaluate model.rk data.csv --noise 0.1")
    assert "overwrite the input" in refuse("evaluate model.rk data.csv --predictions data.csv")
    assert "0.2 for 20%" in refuse("evaluate data.csv -t label --noise 20")


def test_demo(run, monkeypatch):
    shown = []
    monkeypatch.setattr(
        demo, "show_estimator", lambda *args: shown.append(args[1]) or show_estimator(*args)
    )
    result = run("demo --json").json
    assert not len(find_swaps(*shown).rows)
    assert min(result["accuracy"], result["svc_accuracy"]) > 0.85
    assert min(result["recall"], result["precision"]) > 0.7
    assert result["view_weights"]["junk"] < 0.25
