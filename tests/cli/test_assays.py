"""Studies with one file per assay, of which some lack samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustkernel
from robustkernel import MKLClassifierCV, TableModel

FILES = "labels.csv rna.csv protein.csv -t kind --id id -C 1 --cv 3 --kernel linear"


@pytest.fixture
def study(tmp_path):
    """Both assays have the same genes. The rna of s0 and s1 is swapped, and s2 is mislabelled."""
    rng, side = np.random.default_rng(0), np.arange(60) % 2
    ids = pd.Index([f"s{n}" for n in range(60)], name="id")
    rna, protein = (
        pd.DataFrame(rng.normal(size=(60, 2)) + shift * side[:, None], ids, ["tp53", "akt"])
        for shift in (6, 4)
    )
    rna.iloc[[0, 1]] = rna.iloc[[1, 0]].to_numpy()
    labels = pd.Series(np.array(["a", "b"])[side ^ (ids == "s2")], ids, name="kind")
    for name, table in {"rna": rna[:50], "protein": protein, "labels": labels[:58]}.items():
        table.to_csv(tmp_path / f"{name}.csv")
    return labels


def test_the_audit_tells_a_swapped_assay_from_a_wrong_label(run, study):
    done = run(f"audit {FILES} -o sheet.csv --report report.html")
    sheet = pd.read_csv("sheet.csv", keep_default_na=False).set_index("id")
    assert sheet.loc[["s0", "s1", "s2"], "finding"].tolist() == ["view", "view", "label"]
    assert sheet.loc[["s0", "s1", "s2"], "view"].tolist() == ["rna", "rna", ""]
    assert sheet.loc[["s0", "s1", "s2"], "suggested_label"].tolist() == ["a", "b", "a"]
    said, page = " ".join((done.out + done.err).split()), Path("report.html").read_text("utf-8")
    assert "Joined 60 samples, of which labels.csv has 58, rna.csv has 50" in said
    assert "'rna' is absent from 8 of 58 rows" in said
    assert "skipped 2 rows without a label" in said
    assert "Imputed" not in said
    assert "AUC alone" in said
    assert "Labels that look wrong: 1 of 58" in said
    assert "one view disagrees with the rest" in page
    assert "is the best view alone" in page


def test_evaluate_takes_absent_views(run, study):
    assert run(f"evaluate {FILES} --json").json["accuracy"] > 0.85


def test_any_of_the_files_will_do_to_predict(run, study):
    run(f"fit {FILES} -o model.rk")
    done = run("predict model.rk protein.csv -o alone.csv")
    assert "has no column of 1 view: 'rna'" in done.err
    run("predict model.rk protein.csv rna.csv -o both.csv")
    alone, both = (pd.read_csv(f"{name}.csv", index_col="id") for name in ("alone", "both"))
    assert (alone["prediction"] == study).mean() > 0.93
    pd.testing.assert_frame_equal(alone[50:], both[50:])


def test_a_view_of_any_kind_of_column_may_be_absent(tmp_path):
    rng, side = np.random.default_rng(0), np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=60) + 6 * side,
            "site": np.array(["north", "south"])[side],
            "day": pd.date_range("2024-01-01", periods=60),
            "note": [f"the pump is {['quiet', 'loud'][s]} on day {n}" for n, s in enumerate(side)],
        }
    )
    frame.loc[:9, ["site", "day"]] = None
    frame.loc[10:19, "note"] = None
    views = {"lab": "x", "visit": ["site", "day"], "notes": "note"}
    classifier = MKLClassifierCV(["linear"], Cs=[1], cv=3)
    model = TableModel(classifier=classifier, views=views, text="note").fit(frame, side)
    assert model.view_scores_["rows"].tolist() == [60, 50, 50]
    robustkernel.save(model, tmp_path / "model.rk")
    for kept in ["x"], ["site", "day"], ["note"]:
        with pytest.warns(UserWarning, match="has no column of 2 views"):
            assert robustkernel.load(tmp_path / "model.rk").score(frame[kept][20:], side[20:]) > 0.9
    with pytest.raises(ValueError, match="lacks 1 of the model's 4 columns"):
        model.predict(frame.drop(columns="day"))
    frame.loc[0, ["x", "note"]] = None
    with pytest.raises(ValueError, match="row 0: there is a label, but no value in any view"):
        model.fit(frame, side)
