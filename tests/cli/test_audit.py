from pathlib import Path

import pytest

AUDIT = "audit data.csv -t label -C 1 --gamma 0.1"
HEADER = "row,given_label,suggested_label,score,suggestion_probability,reasons,verdict"
PLANTED = [4, 17, 30]


@pytest.fixture
def noisy(frame):
    wrong = frame["label"].map({"007": "None", "None": "007"})
    return frame.assign(label=frame["label"].mask(frame.index.isin(PLANTED), wrong))


def test_planted_errors_come_first_with_their_place_in_the_file(run, frame, noisy, read_text):
    noisy.loc[0, "label"] = ""
    Path("data.csv").write_text("A title\n" + noisy.to_csv(index=False))
    result = run(f"{AUDIT} --id name -o out.csv --report page.html --json").json
    out = read_text("out.csv")
    assert list(out) == ["name", *HEADER.split(","), "a_1", "a_2", "b_1", "b_2", "row_fingerprint"]
    expected = [[f"{n:03d}", str(n + 3), noisy["label"][n], frame["label"][n]] for n in PLANTED]
    assert sorted(out.iloc[:3, :4].to_numpy().tolist()) == expected
    assert out["score"].astype(float).is_monotonic_increasing
    assert [suspect["name"] for suspect in result["suspects"]] == out["name"].tolist()
    assert "skipped 1 row" in result["warnings"][0]
    assert "skipped 1 row" in Path("page.html").read_text()


def test_clean_labels_give_a_file_with_only_a_header(run, frame):
    assert "0 of 60" in run(f"{AUDIT} --drop name -o out.csv").out
    assert Path("out.csv").read_text() == HEADER + ",name,a_1,a_2,b_1,b_2,row_fingerprint\n"


def test_users_text_stays_text(run, noisy, read_text):
    labels = {"007": "[bold]x[/red] :smile:", "None": "=1+1\x1b[2J\x9b\u202e"}
    noisy = noisy.assign(label=noisy["label"].map(labels), name="@" + noisy["name"])
    noisy.rename(columns={"name": "[/id]\x1b"}).to_csv("data.csv", index=False)
    result = run(f"{AUDIT} --id 1 -o out.csv")
    assert result.out.count(labels["007"]) >= 4
    assert result.out.count("=1+1\\x1b[2J\\x9b\\u202e") >= 4
    assert not set("\x1b\x9b\u202e") & set(result.out + result.err)
    assert not [cell for cell in read_text("out.csv").to_numpy().flat if cell[:1] in ("=", "@")]
