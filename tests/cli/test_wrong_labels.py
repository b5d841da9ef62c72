"""The count of wrong labels, other models' probabilities, new batches, sets and subjects."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from robustkernel import CrowdClassifier, TableModel, datasets, load, report, save

QUICK = ["-t", "label", "--C", "1", "--gamma", "0.1"]
NAMES = np.array(["no", "yes"])


@pytest.fixture
def run(run):
    def with_words(*words, **expected):
        done = run(" ".join(map(str, words)), **expected)
        done.text = " ".join((done.out + done.err).split())
        return done

    return with_words


def table(n_rows, flip, seed=0):
    data = datasets.make_gaussians(n_rows, separation=4, random_state=seed)
    given, flipped = datasets.flip_labels(NAMES[data.y], flip, random_state=seed + 1)
    frame = pd.DataFrame(data.X).add_prefix("x").assign(label=given)
    return frame, NAMES[data.y], flipped, data.posterior(data.X)


def test_the_count_leads_and_a_review_says_how_many_remain(run, tmp_path):
    frame, true, flipped, _ = table(500, 0.2)
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    page, sheet = tmp_path / "page.html", tmp_path / "sheet.csv"
    said = run("audit", data, *QUICK, "--top", 40, "-o", sheet, "--report", page).text
    line = re.search(r"About (\d+) labels are wrong \((\d+) to (\d+)\)", said)
    assert int(line[1]) == pytest.approx(len(flipped), abs=12)
    assert 0 < page.read_text().index(line[0]) < page.read_text().index("worth checking")

    filled = pd.read_csv(sheet)
    filled.assign(verdict=true[filled["row"] - 2]).to_csv(sheet, index=False)
    left = np.setdiff1d(flipped + 2, filled["row"])
    after = run("audit", data, *QUICK, "--corrections", sheet, "--json").json
    assert after["wrong_remaining"] == pytest.approx(len(left), abs=8)
    assert np.isin(left, [row["row"] for row in after["suspects"]]).mean() > 0.8
    assert "probably remain" in run("audit", data, *QUICK, "--corrections", sheet).text


def test_where_overlap_could_be_flips_it_asks_for_twenty_rows_or_a_rate(run, refuse, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=600)
    labels = NAMES[(random.random(600) < expit(0.8 * x)) * 1]
    pd.DataFrame({"x": x, "label": labels}).to_csv(data := tmp_path / "data.csv", index=False)
    assert "Checking twenty rows" in run("audit", data, *QUICK).text
    assert run("audit", data, *QUICK, "--flip-rate", 0, "--json").json["n_suspects"] == 0
    assert "no better than chance" in refuse("audit", data, *QUICK, "--flip-rate", 0.5)


@pytest.mark.parametrize(
    "names", [["p_yes", "p_no"], ["P(Yes)", "P(No)"], ["yes_score", "no_score"], ["prob_yes"]]
)
def test_another_models_probabilities_are_matched_to_classes_by_name(run, tmp_path, names):
    frame, true, flipped, proba = table(400, 0.2)
    frame[names] = proba[:, ::-1][:, : len(names)].round(3)
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    line = ["audit", data, "-t", "label", "--probabilities", ",".join(names)]
    found = run(*line, "-o", sheet := tmp_path / "sheet.csv", "--json").json
    filled = pd.read_csv(sheet)
    assert len(np.setxor1d(filled["row"] - 2, flipped)) < 15 and "x0" in filled
    assert found["wrong_share"] == pytest.approx(0.2, abs=0.03)
    filled.assign(verdict=true[filled["row"] - 2]).to_csv(sheet, index=False)
    run(*line, "--corrections", sheet, "--corrected", copy := tmp_path / "copy.csv")
    assert np.mean(pd.read_csv(copy)["label"] == true) > 0.97


@pytest.mark.parametrize(
    ("columns", "more", "message"),
    [
        ({"p0": 0.5, "p1": 0.5}, [], "needs a column for each class ('no', 'yes')"),
        ({"p_no": 50, "p_yes": 50}, [], "row 2 has a value outside 0 to 1"),
        ({"p_no": 0.5, "p_yes": 0.5}, ["--C", "1"], "fits no model, so leave out --C"),
    ],
)
def test_columns_that_are_no_probabilities_are_refused(refuse, tmp_path, columns, more, message):
    table(30, 0)[0].assign(**columns).to_csv(data := tmp_path / "data.csv", index=False)
    assert message in refuse("audit", data, "-t", "label", "--probabilities", "p*", *more)


def test_a_saved_model_judges_a_new_batch_and_gives_sets(run, refuse, tmp_path):
    table(500, 0.05)[0].to_csv(data := tmp_path / "data.csv", index=False)
    run("fit", data, *QUICK, "--class-weight", "balanced", "-o", path := tmp_path / "m.rk")
    batch, true, flipped, _ = table(300, 0.25, seed=5)
    batch.to_csv(new := tmp_path / "new.csv", index=False)
    found = run("audit", path, new, "-o", sheet := tmp_path / "sheet.csv", "--json").json
    filled, model = pd.read_csv(sheet), load(path)
    assert found["wrong_share"] == pytest.approx(0.25, abs=0.03)
    assert len(np.setxor1d(filled["row"] - 2, flipped)) < 15
    assert filled.query("score < 0.5")["reasons"].notna().all()
    ours = model.audit(X=batch.drop(columns="label"), y=batch["label"])
    assert ours["row"].tolist() == (filled["row"] - 2).tolist()
    assert ours.attrs["wrong_share"] == pytest.approx(found["wrong_share"])
    assert model.wrong_share_ < 0.08 and not len(model.audit(X=batch, y=true))
    one = model.audit(1, X=batch.iloc[flipped[:1]], y=batch["label"].iloc[flipped[:1]])
    assert one["suggested_label"][0] == true[flipped[0]]

    filled.assign(verdict=true[filled["row"] - 2]).to_csv(sheet, index=False)
    assert run("audit", path, new, "--corrections", sheet, "--json").json["wrong_remaining"] < 10
    assert "was fitted on these rows" in run("audit", path, data).text
    assert "--C cannot change a saved model" in refuse("audit", path, new, "--C", 1)

    run("predict", path, new, "--confidence", 0.995, "-o", out := tmp_path / "out.csv")
    sets = model.predict_set(batch, 0.995)
    assert pd.read_csv(out)["set"].tolist() == ["; ".join(NAMES[row]) for row in sets]
    assert "between 0 and 1" in refuse("predict", path, new, "--confidence", 90)


def test_a_verdict_on_a_patient_mends_or_drops_all_of_their_rows(run, tmp_path):
    frame, true, flipped, _ = table(60, 0.15)
    frame = frame.assign(patient=[f"P{n:03}" for n in range(60)]).loc[np.repeat(range(60), 4)]
    frame["x0"] += np.random.default_rng(0).normal(0, 0.3, 240)
    frame["x1"] += np.random.default_rng(1).normal(0, 0.3, 240)
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    line = ["audit", data, *QUICK, "--id", "patient"]
    run(*line, "--all", "-o", sheet := tmp_path / "sheet.csv")
    filled = pd.read_csv(sheet, dtype={"verdict": object})
    assert len(filled) == 60 == filled["patient"].nunique()
    first, second = (int(name[1:]) for name in filled["patient"][:2])
    assert first in flipped
    filled.loc[[0, 1], "verdict"] = true[first], "drop"
    filled.to_csv(sheet, index=False)
    run(*line, "--corrections", sheet, "--corrected", copy := tmp_path / "copy.csv")
    mended = pd.read_csv(copy).set_index("patient")["label"]
    assert mended[f"P{first:03}"].tolist() == [true[first]] * 4
    assert len(mended) == 236 and f"P{second:03}" not in mended
    y = frame.pop("label")
    model = TableModel(id="patient").fit(frame.reset_index(drop=True), y.to_numpy())
    assert "one for each group" in report(model)


def test_votes_without_features_get_a_consensus(run, refuse, tmp_path):
    true = np.arange(300) % 3
    rates = [0.05, 0.3, 0.3, 0.6]
    votes = pd.DataFrame(
        {
            f"v{n}": datasets.flip_labels(true, rate, random_state=n)[0]
            for n, rate in enumerate(rates)
        }
    )
    save(CrowdClassifier().fit(None, votes), tmp_path / "crowd.rk")
    crowd = load(tmp_path / "crowd.rk")
    assert np.mean(crowd.consensus_ == true) > np.mean(votes.mode(axis=1)[0] == true) + 0.03
    with pytest.raises(ValueError, match="without features, so it cannot predict"):
        crowd.predict([[1.0]])
    assert "4 annotators" in run("inspect", tmp_path / "crowd.rk").text

    votes.to_csv(wide := tmp_path / "wide.csv", index=False)
    votes.reset_index(names="item").melt("item").to_csv(long := tmp_path / "long.csv", index=False)
    by_row = [long, "--id", "item", "--annotator", "variable", "-t", "value"]
    for line in ([wide, "--votes", "v*"], by_row):
        found = pd.DataFrame(run("audit", *line, "--json").json["consensus"]).sort_values("row")
        np.testing.assert_array_equal(found["consensus"].astype(int), crowd.consensus_)
    assert "no columns left" in refuse("fit", wide, "--votes", "v*", "-o", tmp_path / "m.rk")
