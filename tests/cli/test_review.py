import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import robustkernel

QUICK = "-C 1 --gamma 0.1 --cv 2"
TUTORIAL = Path(__file__).parents[2] / "docs/review.md"


def test_the_commands_of_the_tutorial(run, refuse, frame, read_text):
    truth = frame.rename(columns={"name": "sample"}).replace({"None": "=A1,b"})
    data = truth.copy()
    data.loc[[4, 17], "label"], data.loc[0, "label"] = truth["label"][[5, 18]].tolist(), ""
    data.to_csv("data.csv", index=False)
    before, true = Path("data.csv").read_bytes(), truth.set_index("sample")["label"]
    commands, listed = re.findall("^robustkernel (.*)", TUTORIAL.read_text(), re.M), []
    for command in commands:
        run(f"{command} {QUICK}")
        if name := re.search(r"round\d.xlsx$", command):
            book = openpyxl.load_workbook(name[0])
            sheet, (rule,) = book.active, book.active.data_validations.dataValidation
            assert (sheet.freeze_panes, sheet["H1"].value, rule.sqref) == (
                "A2",
                "verdict",
                "H2:H21",
            )
            assert rule.formula1 == "choices!$A$1:$A$4"
            assert [cell.value for cell in book["choices"]["A"]] == ["007", "=A1,b", "keep", "drop"]
            assert "f" not in {cell.data_type for each in book for row in each for cell in row}
            for row in sheet.iter_rows(min_row=2):
                listed.append(row[0].value)
                row[7].value, row[7].data_type = true[row[0].value], "s"
            book.save(name[0])
    assert len(set(listed)) == 40 and set(listed[:2]) == {"004", "017"}
    assert read_text("clean.csv")["label"].str.lstrip("'").tolist() == ["", *true[1:]]
    assert pd.read_excel("next.xlsx", dtype=str, engine="calamine").iloc[
        :, [0, 3]
    ].to_numpy().tolist() == [["000", "007"]]
    assert len(robustkernel.load("model.rk").audit(100)) == 59 - 40
    assert "holds 20 verdicts" in refuse(commands[0])
    assert "overwrite the input" in refuse(commands[3].replace("clean.csv", "data.csv"))
    assert Path("data.csv").read_bytes() == before


def test_all_lists_every_row_without_a_verdict(run, frame):
    Path("sheet.csv").write_text("row,verdict\n2,keep\n3,drop\n")
    found = run(f"audit data.csv -t label --id name --corrections sheet.csv --all --json {QUICK}")
    assert sorted(each["row"] for each in found.json["suspects"]) == list(range(4, 62))


def test_evaluate_scores_against_the_verdicts(run, model):
    Path("sheet.csv").write_text("name,verdict\n000,none\n001,drop\n")
    for command in ("model.rk data.csv", f"data.csv -t label --id name {QUICK}"):
        result = run(f"evaluate {command} --corrections sheet.csv --json").json
        assert result["rows"] == 59 and result["accuracy"] == pytest.approx(58 / 59)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit --top 3 --all", "either --top or --all"),
        ("audit --corrected out.csv", "add --corrections"),
        ("audit --id name --unlabelled", "nothing to rank"),
        ("audit --corrections sheet.csv -o sheet.csv", "overwrite the input"),
        ("fit --corrections sheet.csv -o m.rk --scheduler none", "Leave out --scheduler"),
    ],
)
def test_flags_that_cannot_be_obeyed(refuse, frame, command, message):
    assert message in refuse(f"{command} data.csv -t label")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "fit data.csv -t label -o m.rk --corrections one.csv two.csv",
            "two.csv is a review sheet",
        ),
        ("audit data.csv -t label --corrections one.csv --corrected two.csv", "holds 1 verdict"),
        ("evaluate data.csv -t label --predictions two.csv", "holds 1 verdict"),
        ("predict m.rk data.csv -o two.csv", "holds 1 verdict"),
        ("audit data.csv -t label -o faulty.csv", "may hold verdicts"),
    ],
)
def test_a_sheet_is_neither_overwritten_nor_taken_for_data(refuse, frame, command, message):
    for name in ("one.csv", "two.csv"):
        Path(name).write_text("name,row,verdict\n000,2,keep\n")
    Path("faulty.csv").write_text("row,verdict,note,note\n2,keep,a,b\n")
    assert message in refuse(f"{command} --id name")


def test_inspect_and_predict_report_by_the_files_own_columns(run, model, frame):
    saved, result = robustkernel.load("model.rk"), run("inspect model.rk --json").json
    names = saved.feature_names_in_
    shares = pd.Series(saved.feature_importances_, names).drop("name")
    assert result["feature_importances"] == pytest.approx(shares.to_dict())
    assert set(list(result["feature_importances_std"])[:2]) == {"a_1", "a_2"}
    assert re.search(rf"a_1 +{shares['a_1']:.3f}", run("inspect model.rk").out)

    run("predict model.rk data.csv --explain 9 -o out.parquet")
    out = pd.read_parquet("out.parquet")
    parts = saved.explain(frame) * np.where(out["prediction"] == "None", 1, -1)[:, None]
    expected = -np.sort(-np.where(parts > 0, parts, np.nan))[:, :4]
    np.testing.assert_allclose(out.filter(like="part_"), expected, atol=1e-5)
    reasons = [f"{name} = {frame[name][row]}" for row, name in enumerate(names[parts.argmax(1)])]
    assert out["reason_1"].tolist() == reasons


def add_a_column(rows, heading="notes"):
    at = rows[0].index("verdict") + 1
    return [[*row[:at], heading if row is rows[0] else "asked", *row[at:]] for row in rows]


WORK = {
    "notes": add_a_column,
    "a second look": lambda rows: add_a_column(rows, "verdict 2"),
    "another heading": lambda rows: [
        [cell.replace("verdict", "Urteil") for cell in row] for row in rows
    ],
    "a note in place of a value": lambda rows: [rows[0], [*rows[1][:-2], "ask", rows[1][-1]]],
    "a note beside": lambda rows: [rows[0], [*rows[1], "ask the lab"]],
    "a note below": lambda rows: [*rows, ["These all look fine"]],
    "a note above": lambda rows: [["These all look fine"], *rows],
}


def test_no_output_replaces_a_sheet_that_was_worked_on(run, refuse, frame):
    frame.assign(free=["=1", "a\nb", "1,5", "2.500", "NA", " é "] * 10).to_csv(
        "data.csv", index=False
    )
    audit = f"audit data.csv -t label --id name --drop free --all {QUICK}"
    for name in ("s.csv", "s.xlsx", "s.parquet"):
        run(f"{audit} -o {name} --report page.html" if name == "s.csv" else f"{audit} -o {name}")
        assert "model.rk" in refuse(f"predict model.rk data.csv -o {name}")  # so far, it may
    run(f"{audit} -o s.csv --report page.html")
    with open("s.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    for number, work in enumerate(WORK.values()):
        with open(f"{number}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(work(rows))
    book = openpyxl.load_workbook("s.xlsx")
    book.copy_worksheet(book.active)["H2"] = "keep"
    book.save("s.xlsx")
    for name in ["s.xlsx", *(f"{number}.csv" for number in range(len(WORK)))]:
        for command in (f"{audit} -o", f"{audit} --report", "predict model.rk data.csv -o"):
            assert "hoose another name" in refuse(f"{command} {name}")


def test_data_may_have_a_column_called_verdict(run, frame):
    frame.rename(columns={"label": "verdict"}).to_csv("data.csv", index=False)
    Path("sheet.csv").write_text("row,verdict\n2,drop\n")
    for _ in range(2):
        run(f"audit data.csv -t verdict --corrections sheet.csv --corrected copy.csv {QUICK}")
    assert len(pd.read_csv("copy.csv")) == 59
