from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustkernel import load

GRID = "-C 1 --gamma 0.3 --cv 2"
WIDE = f"wide.csv --votes ann_* --id item {GRID}"
LONG = f"--annotator who --id item -t vote {GRID}"


@pytest.fixture
def wide(tmp_path):
    """Votes as pandas writes them: 1.0 in a column with gaps, and 1 in a full one."""
    random, truth = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame({"item": [f"s{n}" for n in range(60)]})
    table["x"] = (8 * truth + random.normal(size=60)).round(3)
    table["ann_a"] = truth ^ np.isin(np.arange(60), [1, 2, 4])
    table["ann_b"] = np.where(np.arange(60) % 3, truth ^ (np.arange(60) % 7 == 6), np.nan)
    table["ann_<c>"] = np.where(np.arange(60) % 5, 1, np.nan)
    table.to_csv(tmp_path / "wide.csv", index=False, na_rep="NA")
    return table


@pytest.fixture
def long(wide):
    return wide.melt(["item", "x"], var_name="who", value_name="vote").dropna()


def test_all_layouts_give_one_answer(run, wide, long):
    expected = run(f"audit {WIDE} --json -o sheet.csv --report page.html").json
    page = Path("page.html").read_text(encoding="utf-8")
    assert "ann_<c>" not in page
    assert "<h3>ann_&lt;c&gt;</h3>" in page
    assert "148 votes by 3 annotators" in page
    sheet = pd.read_csv("sheet.csv")
    assert sheet["gain"].is_monotonic_decreasing
    assert np.sum(sheet["consensus"] == (sheet["row"] % 2)) >= 59
    assert [each["name"] for each in expected["annotators"]] == ["ann_<c>", "ann_b", "ann_a"]

    long.assign(seconds=range(len(long))).to_csv("long.csv", index=False)
    wide[["item", "x"]].to_csv("features.csv", index=False)
    long.drop(columns="x")[::-1].to_csv("votes.csv", index=False)
    for files, warned in (("long.csv", True), ("votes.csv features.csv", False)):
        found = run(f"audit {files} {LONG} --json").json
        assert ("Left out 'seconds'" in str(found["warnings"])) == warned
        for key in ("annotators", "consensus"):
            ours, theirs = (pd.DataFrame(each[key]) for each in (found, expected))
            pd.testing.assert_frame_equal(ours.iloc[:, :3], theirs.iloc[:, :3], atol=1e-3)


def test_one_wrong_vote_does_not_head_the_list(run, wide):
    wide.assign(ann_once=pd.Series({8: 1})).to_csv("wide.csv", index=False)
    found = run(f"audit {WIDE} --json --report page.html").json["annotators"]
    assert min(found, key=lambda each: each["accuracy"])["name"] == "ann_once"
    assert [each["name"] for each in found[:2]] == ["ann_<c>", "ann_b"]
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index(">ann_b<") < page.index(">ann_once<")


def test_a_model_is_saved_inspected_and_used(run, wide):
    wide.assign(gold=np.arange(60) % 2).to_csv("wide.csv", index=False)
    assert "Left out 'gold'" in run(f"fit {WIDE} -o model.rk").err
    model = load("model.rk")
    assert model.estimator_.encoder_.names == ("x",)
    assert "always 1" in run("inspect model.rk").out
    wide[["item", "x"]].to_csv("new.csv", index=False)
    run("predict model.rk new.csv -o predictions.csv")
    assert pd.read_csv("predictions.csv")["prediction"].tolist() == model.predict(wide).tolist()
    refitted = load("model.rk").fit(wide[["item", "x"]].assign(gold=0), wide.filter(like="ann_"))
    np.testing.assert_allclose(refitted.consensus_proba_, model.consensus_proba_, atol=1e-6)


def test_verdicts_settle_rows(run, refuse, wide):
    wide["ann_a"] = wide["ann_a"].mask(wide.index == 0)
    wide.to_csv("wide.csv", index=False)
    verdicts = pd.DataFrame({"item": ["s10", "s11"], "verdict": ["1", "drop"]})
    verdicts.to_csv("checked.csv", index=False)
    found = run(f"audit {WIDE} --corrections checked.csv --json").json
    assert found["warnings"] == ["wide.csv: skipped 1 row without a vote (the first is row 2)."]
    rows = pd.DataFrame(found["consensus"]).set_index("item")
    assert rows.loc["s10", ["consensus", "probability", "gain"]].tolist() == [1, 1, 0]
    assert "s11" not in rows.index
    verdicts.assign(verdict="Keep").to_csv("checked.csv", index=False)
    assert "Write the class" in run(f"audit {WIDE} --corrections checked.csv", code=1).err


def test_nested_cross_validation_takes_votes(run, wide):
    assert run(f"evaluate {WIDE} --json").json["accuracy"] > 0.8


def test_the_last_of_repeated_votes_counts(run, long):
    again = long[long["who"] == "ann_a"].iloc[[1, 2, 4]].assign(vote=[1, 0, 0])
    pd.concat([long, again]).to_csv("long.csv", index=False)
    found = run(f"audit long.csv {LONG} --json").json
    assert "3 repeats" in str(found["warnings"])
    assert found["annotators"][-1]["votes"] == 60
    assert found["annotators"][-1]["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit wide.csv --votes voter_*", "no column 'voter_*' for --votes"),
        ("audit wide.csv --votes ann_* --annotator item", "not both"),
        ("audit wide.csv --votes ann_* --weight x", "--weight cannot"),
        ("audit wide.csv --votes ann_* -t ann_a", "both --votes and --target"),
        ("audit wide.csv --votes x", "continuous measurement"),
        ("audit long.csv --annotator who -t vote", "needs --id"),
        (f"audit long.csv {LONG} --groups who", "must describe the item"),
        (f"audit nameless.csv {LONG}", "row 4, column 'who': the annotator is missing"),
        (f"audit slip.csv {LONG}", "column 'x' differs from row 4, which has the same id"),
        (f"audit long.csv few.csv {LONG}", "few.csv has no match for 1 id: 's59'"),
        (f"evaluate {WIDE} --noise 0.1", "not votes"),
    ],
)
def test_faults_are_named(run, wide, long, line, message):
    long.to_csv("long.csv", index=False)
    long.assign(who=long["who"].mask(long.index == 2)).to_csv("nameless.csv", index=False)
    long.assign(x=long["x"].mask(long.index == 2, 99)).to_csv("slip.csv", index=False)
    wide[["item", "x"]][:59].to_csv("few.csv", index=False)
    assert message in run(line, code=1).err.splitlines()[-1]
