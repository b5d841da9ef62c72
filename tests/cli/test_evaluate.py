from pathlib import Path

import numpy as np
import pytest

NESTED = "evaluate data.csv -t label --id name -C 1 --gamma 0.1 --cv 2 --json"


def test_a_saved_model(run, frame, model):
    new = frame[:20].copy()
    new.loc[[0, 2], "label"] = "None"
    new.loc[1, "label"] = ""
    new.to_csv("new.csv", index=False)
    result = run("evaluate model.rk new.csv --json --report page.html").json
    assert result["accuracy"] == pytest.approx(17 / 19)
    assert result["confusion"] == {"classes": ["007", "None"], "counts": [[8, 0], [2, 9]]}
    assert len(result["warnings"]) == 1
    assert "89.5" in Path("page.html").read_text()


def test_training_rows_are_not_passed_off_as_a_test(run, model):
    assert "no estimate of its accuracy" in run("evaluate model.rk data.csv").err


def test_noise_reaches_only_the_training_labels(run, frame):
    result = run(f"{NESTED} --noise 0.9").json
    assert max(result["accuracy"], result["peers"][0]["accuracy"]) < 0.1


def test_groups_stop_a_leak(run, frame):
    random = np.random.default_rng(0)
    twins = frame.assign(label=random.permutation(frame["label"]), subject=frame["name"] + "s")
    twins = twins.loc[twins.index.repeat(3)].assign(name=range(180))
    twins["b_1"] += random.normal(0, 0.001, 180)
    twins.to_csv("data.csv", index=False)
    sharp = NESTED.replace("-C 1 --gamma 0.1", "-C 10 --gamma 100")
    assert run(f"{sharp} --drop subject").json["accuracy"] > 0.8
    assert run(f"{sharp} --groups subject").json["accuracy"] < 0.65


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
    assert "0.2 for 20%" in refuse("evaluate data.csv -t label --noise 20")


def test_demo(run):
    result = run("demo --json").json
    assert min(result["accuracy"], result["svc_accuracy"]) > 0.85
    assert min(result["recall"], result["precision"]) > 0.7
    assert result["view_weights"]["junk"] < 0.25
