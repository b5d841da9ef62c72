from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import robustkernel as rk

QUICK = "-t yield --kernel rbf --gamma 0.1 -C 10 --cv 3"


@pytest.fixture
def plots(tmp_path):
    """Row 3 is ten times too large, and row 8 has the wrong sign. Saved as data.csv."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"plot": [f"p{n}" for n in range(150)], "rain": random.normal(size=150)})
    frame["soil"] = random.choice(["clay", "sand"], 150)
    true = 40 + 6 * frame["rain"] + 8 * (frame["soil"] == "clay") + random.normal(size=150)
    frame["yield"] = true.round(2) * np.select([frame.index == 3, frame.index == 8], [10, -1], 1)
    frame.round(2).to_csv(tmp_path / "data.csv", index=False)
    return frame.round(2)


def test_fit_predict_and_inspect_agree_with_python(run, refuse, plots):
    fitted = run(f"fit data.csv {QUICK} --id plot -o m.rk --report fit.html --json").json
    assert (fitted["task"], fitted["n_suspects"]) == ("regression", 2)
    assert "Took 'yield' for an amount, since it has fractions." in fitted["notes"][1]
    page = Path("fit.html").read_text(encoding="utf-8")
    assert page.count('class="suspect"/>') == 4 and "too large by a factor of 10" in page

    run("predict m.rk data.csv --confidence 0.8 --explain 1 -o p.csv")
    written = pd.read_csv("p.csv")
    assert list(written) == ["plot", "prediction", "low", "high", "reason_1", "part_1"]
    template = rk.RobustSVRCV(kernel="rbf", gammas=[0.1], Cs=[10], cv=3)
    model = rk.TableRegressor(regressor=template, id="plot").fit(plots, plots["yield"])
    assert written["prediction"].to_numpy() == pytest.approx(model.predict(plots))
    assert written[["low", "high"]].to_numpy() == pytest.approx(model.predict_interval(plots, 0.8))
    parts = model.explain(plots)
    largest = parts[np.arange(150), np.abs(parts).argmax(axis=1)]
    assert written["part_1"].to_numpy() == pytest.approx(largest)
    assert list(run("inspect m.rk --json").json["feature_importances"]) == ["rain", "soil"]
    assert "only a tuned classifier" in refuse("predict m.rk data.csv --threshold 4=0.5")

    assert [row["row"] for row in run("audit m.rk data.csv --json").json["suspects"]] == [5, 10]
    tested = run("evaluate m.rk data.csv --json").json
    assert tested["mae"] == pytest.approx(
        mean_absolute_error(plots["yield"], written["prediction"])
    )


@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_takes_a_number_as_its_verdict(run, refuse, plots, sheet):
    run(f"audit data.csv {QUICK} --id plot --top 4 -o {sheet}")
    read, write = (pd.read_csv, "to_csv") if sheet.endswith("csv") else (pd.read_excel, "to_excel")
    found = read(sheet).sort_values("score", kind="stable")
    reasons = found.set_index("plot")["reasons"]
    assert f"factor of 10: {plots['yield'][3] / 10:g} would fit" in reasons["p3"]
    assert "the sign looks wrong" in reasons["p8"]

    verdicts = found["plot"].map({"p3": 41.5, "p8": "drop"}).fillna("keep")
    getattr(found.assign(verdict=verdicts), write)(sheet, index=False)
    again = f"audit data.csv {QUICK} --id plot --corrections {sheet}"
    assert run(f"{again} --corrected clean.csv --json").json["n_suspects"] == 0
    before, after = (set(Path(name).read_text().split()) for name in ("data.csv", "clean.csv"))
    assert [line.split(",")[::3] for line in after - before] == [["p3", "41.5"]]
    assert {line.split(",")[0] for line in before - after} == {"p3", "p8"}

    getattr(found.assign(verdict="about 40"), write)(sheet, index=False)
    assert "Write the right amount as a number" in run(again, code=1).err


def test_evaluate_scores_its_held_out_predictions_beside_the_peers(run, plots):
    plots.drop(index=[3, 8]).to_csv("data.csv", index=False)
    flags = "--noise 0.1 --predictions p.csv --report e.html --json"
    found, held_out = run(f"evaluate data.csv {QUICK} {flags}").json, pd.read_csv("p.csv")
    pair = held_out["given_label"], held_out["prediction"]
    assert found["rmse"] == pytest.approx(root_mean_squared_error(*pair))
    assert found["r2"] == pytest.approx(r2_score(*pair)) and found["r2"] > 0.95
    assert found["coverage"] == pytest.approx(pair[0].between(held_out.low, held_out.high).mean())
    assert found["rmse_interval"][0] < found["rmse"] < found["rmse_interval"][1]
    assert [peer["r2"] > 0.7 for peer in found["peers"]] == [True] * 3
    page = Path("e.html").read_text(encoding="utf-8")
    assert "Given against predicted" in page and "Residuals" in page and "Tuned SVR" in page


def test_whole_numbers_are_an_amount_only_if_neighbouring_ones_are_alike(run):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (300, 2)), columns=["a", "b"])
    scores = (6.5 + 6 * frame["a"] + random.normal(0, 0.3, 300)).astype(int)
    frame.assign(**{"yield": scores}).to_csv("scores.csv", index=False)
    frame.assign(**{"yield": random.permutation(14)[scores]}).to_csv("codes.csv", index=False)
    for data, task, note in [
        ("scores.csv", "regression", "rows with neighbouring values are alike"),
        ("codes.csv", "classification", "For an amount, pass --task 'regression'"),
        ("scores.csv --task classification", "classification", ""),
        ("codes.csv --task regression", "regression", ""),
    ]:
        found = run(f"fit {data} {QUICK} -o m.rk --json").json
        assert found["task"] == task and note in " ".join(found["notes"])


@pytest.mark.parametrize(
    ("cell", "message"), [("inf", "row 7"), ("heavy", "row 7"), (None, "the constant 2.5")]
)
def test_a_bad_target_is_an_error_that_names_its_row(run, plots, cell, message):
    cells = 2.5 if cell is None else plots["yield"].astype(object).mask(plots.index == 5, cell)
    plots.assign(**{"yield": cells}).to_csv("data.csv", index=False)
    task = " --task regression" * (cell is None)
    assert message in run(f"fit data.csv {QUICK} -o m.rk{task}", code=1).err


def test_rows_without_an_amount_are_skipped_and_ranked(run, plots):
    plots.assign(**{"yield": plots["yield"].mask(plots.index > 146)}).to_csv(
        "data.csv", index=False
    )
    found = run(f"audit data.csv {QUICK} --unlabelled --json").json
    assert "skipped 3 rows without a target (the first is row 149)" in " ".join(found["warnings"])
    for row in found["unlabelled"]:
        assert row["suggested_label"] == pytest.approx(plots["yield"][row["row"] - 2], abs=4)
    assert len(found["unlabelled"]) == 3


def test_flags_for_classes_are_refused(run, plots):
    said = run(f"fit data.csv {QUICK} --class-weight balanced -o m.rk", code=1).err
    assert "an amount, which has no --class-weight" in said


def test_one_wild_amount_does_not_make_a_model_no_better_than_chance(plots):
    X, y = plots[["rain"]], plots["yield"].mask(plots.index == 3, 1e7)
    found = rk.evaluate(rk.RobustSVR(), X, y, cv=2, peers=False)
    assert found.beats_chance and found.scores["estimate"]["r2"] < 0.01
    with pytest.warns(UserWarning, match="no better than chance"):
        rk.evaluate(rk.RobustSVR(), X, y.to_numpy()[::-1], cv=2, peers=False)
