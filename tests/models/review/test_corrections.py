import datetime
import io
from itertools import product

import openpyxl
import pandas as pd
import pytest

from robustkernel._models.review.corrected import write_corrected
from robustkernel._models.review.corrections import read_sheets
from robustkernel._models.review.headings import value_headings, verdict_choices
from robustkernel._models.review.matching import may_be
from robustkernel._models.training import Roles, prepare
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table
from robustkernel._tables.messages import InputError, InputWarning

DATA = """id,x,label
007,1.5,café
7,2.5,tea
SEPT2,3.5,café
1234567890123456789,4.5,tea
1234567890123456790,5.5,café
twin,6.5,tea
twin,7.5,café
new,8.5,
last,9.5,tea
"""
LABELS = {2: "café", 3: "tea", 4: "café", 5: "tea", 6: "café", 7: "tea", 8: "café", 10: "tea"}
pytestmark = pytest.mark.filterwarnings("ignore:.*(repeats|skipped 1 row|Left out|only one row)")


@pytest.fixture
def correct(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def correct(*sheets, data=DATA, id="id", encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(data.encode())
        paths = [tmp_path / f"sheet{number}.csv" for number in range(len(sheets))]
        for path, sheet in zip(paths, sheets, strict=True):
            path.write_bytes(sheet.encode(encoding))
        table = read_table(tmp_path / "data.csv", ReadOptions())
        return prepare(table, Roles("label", id), {}, read_sheets(paths))

    return correct


def labels_of(rows):
    return dict(zip(rows.table.rows.tolist(), rows.y.tolist(), strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_sheet_as_a_spreadsheet_saves_it(correct, encoding):
    sheet = """Verdict;my note;x;row;given_label;id
DROP;;5,5;6;café;1,23457E+18
;unsure;9,5;10;tea;last
 Tea ;;1,5;2;café;7
CAFÉ;;8,5;9;;new
Keep;;3,5;4;café;02-Sep
tea;;7,5;8;café;twin
;;;;;
"""
    rows = correct(sheet.replace("\n", "\r\n"), encoding=encoding)
    expected = LABELS | {2: "tea", 8: "tea", 9: "café"}
    assert labels_of(rows) == {row: label for row, label in expected.items() if row != 6}
    assert rows.table.rows[rows.trusted].tolist() == [2, 4, 8, 9]
    assert not len(rows.unlabelled)


def test_ids_find_their_rows_after_the_data_is_sorted(correct):
    header, *lines = DATA.splitlines(keepends=True)
    sheet, data = "id,row,x,verdict\nSEPT2,4,3.5,tea\n", header + "".join(lines[::-1])
    rows = correct(sheet, data=data)
    assert rows.table.rows[rows.trusted].tolist() == [8] and labels_of(rows)[8] == "tea"
    with pytest.raises(InputError, match=r"row 2, column 'id' has 'SEPT2', but row 4 .* moved"):
        correct(sheet, data=data, id=None)


@pytest.mark.parametrize("idle_columns", [0, 40])
def test_moved_rows_are_noticed_where_neighbours_look_alike(correct, idle_columns):
    values = [(0,) * idle_columns + each for each in product((0, 1), repeat=5)]
    data = pd.DataFrame(values).add_prefix("x").assign(label=["a"] * 16 + ["b"] * 16)
    sheet = data.rename(columns={"label": "given_label"})[4:5].assign(row=6, verdict="b")
    sheet = sheet.to_csv(index=False)
    assert labels_of(correct(sheet, data=data.to_csv(index=False), id=None))[6] == "b"
    with pytest.raises(InputError, match="row 5 has the sheet's values"):
        correct(sheet, data=data[1:].to_csv(index=False), id=None)
    data.iloc[4, -2] = 7  # a cell that was mended since
    assert labels_of(correct(sheet, data=data.to_csv(index=False), id=None))[6] == "b"


def test_a_sheet_without_rows_changes_nothing(correct):
    with pytest.warns(InputWarning, match="has no rows"):
        assert labels_of(correct("id,row,verdict\n")) == LABELS


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("id,verdict\n7,tea\nnobody,tea", r"row 3, column 'id': .* has no id 'nobody'"),
        ("id,row,verdict\nnobody,3,tea", "has no id 'nobody'"),
        ("id,verdict\ntwin,tea", "fits both row 7 and row 8"),
        ("id,verdict\n1.23457E+18,tea", "fits both row 5 and row 6"),
        ("id,verdict\n,tea", "row 2, column 'id': the id is empty"),
        ("row,verdict\n11,tea", "row 2, column 'row': .* has no row '11'"),
        ("id,verdict\n7,cocoa", "row 2, column 'verdict': unknown verdict 'cocoa'"),
        ("id,verdict\nnew,keep", "row 2, column 'verdict': this row has no label to keep"),
        ("id,given_label,verdict\n7,café,keep", "row 2, .* has 'café', but .* row 3, .* has 'tea'"),
        ("id,given_label,verdict\n7,,tea", "has '', but"),
        ("id,given_label,verdict\nlast,tea,keep\n7,café,", "row 3, column 'given_label'"),
        ("id,verdict\n7,keep\n7,drop", "row 3, .* says 'drop', but .* row 2, .* says 'keep'"),
        ("id,label\n7,tea", "no column 'verdict'"),
        ("name,verdict\n7,tea", "no column 'id' or 'row'"),
    ],
)
def test_a_faulty_sheet_is_refused_by_its_row(correct, sheet, message):
    with pytest.raises(InputError, match=message):
        correct(sheet)


def test_the_later_sheet_counts(correct):
    with pytest.warns(InputWarning, match="later sheet counts"):
        rows = correct("id,verdict\n7,drop\nlast,café", "id,verdict\n7,café")
    assert labels_of(rows) == LABELS | {3: "café", 10: "café"}


def test_classes_may_be_named_like_actions_or_numbers(correct):
    data = DATA.replace("café", "Drop").replace("tea", "01")
    rows = correct("row,given_label,verdict\n3,1,drop\n2,Drop,1\n10,1,drop row", data=data)
    assert [labels_of(rows).get(row) for row in (2, 3, 10)] == ["01", "Drop", None]
    assert verdict_choices(["01", "Drop"]) == ["01", "Drop", "keep", "drop row"]


def test_a_data_column_never_takes_a_heading_of_the_sheet():
    headings = value_headings(["Verdict", "score", "data_score"])
    assert list(headings.values()) == ["data_Verdict", "data_data_score", "data_score"]


@pytest.mark.parametrize(
    ("cell", "text", "expected"),
    [
        ("100000", "1E5", True),
        ("45293", "2024-01-02", True),
        ("'=1+1", "=1+1", True),
        ("45294", "2024-01-02", False),
        ("TRUE", "true", True),
        ("2026-03-01", "MARCH1", True),
        ("1/2/2026 0:00", "1-2", True),
        ("02.01.24", "2024-01-02", True),
        ("1234567890123450000", "1234567890123456789", True),
        ("1.23456789012346e+18", "1234567890123456789", True),
        ("1234567890123556789", "1234567890123456789", False),
        ("1.23459E+18", "1234567890123456789", False),
        ("2-1", "1-2", False),
        ("3-Sep", "SEPT2", False),
        ("8", "007", False),
        ("marker 1", "march1", False),
        ("cafÃ©", "café", True),
        ("cafÃ¨", "café", False),
    ],
)
def test_what_a_spreadsheet_may_make_of_a_text(cell, text, expected):
    assert may_be(cell, text) == expected


def test_a_corrected_csv_differs_only_in_the_reviewed_rows(correct, tmp_path):
    lines = ["\ufeffA title", "x;note;label", '"1,50";"two\r\nlines";a', "", "2,5;@me;b"]
    lines += ["3,5;'=1;a", "4,5;-;b", '5,5;"x;y";a']
    rows = correct("row,verdict\n3,keep\n7,drop\n8,b", data="\r\n".join(lines), id=None)
    write_corrected(tmp_path / "out.csv", [tmp_path / "data.csv"], None, rows.review, rows.plan)
    assert (tmp_path / "out.csv").read_bytes().decode() == "\r\n".join([*lines[:6], '5,5;"x;y";b'])


@pytest.mark.parametrize(("source", "copy"), [("parquet",) * 2, ("xlsx",) * 2, ("csv", "parquet")])
def test_a_corrected_copy_keeps_its_types(tmp_path, source, copy):
    def read(path):
        return (
            pd.read_parquet(path)
            if copy == "parquet"
            else pd.read_excel(path, dtype=object, engine="calamine")
        )

    frame = pd.read_csv(io.StringIO(DATA), dtype={"id": str}).dropna().reset_index(drop=True)
    data, out = tmp_path / f"data.{source}", tmp_path / f"out.{copy}"
    getattr(frame, f"to_{source}".replace("xlsx", "excel"))(data, index=False)
    sheets = read_sheets(pd.DataFrame({"id": ["007", "last"], "verdict": ["tea", "drop"]}))
    rows = prepare(read_table(data, ReadOptions()), Roles("label", "id"), {}, sheets)
    write_corrected(out, [data], None, rows.review, rows.plan)
    frame.loc[0, "label"] = "tea"
    assert read(out).to_numpy().tolist() == frame[:-1].to_numpy().tolist()


def copy_of(data, out, sheet, roles, header=None):
    table = read_table(data, ReadOptions(header=header))
    rows = prepare(table, roles, {}, read_sheets(pd.DataFrame(sheet)))
    write_corrected(out, [data], None, rows.review, rows.plan, header=header is not False)
    return out


@pytest.mark.parametrize("suffix", ["data", "csv", "xlsx"])
def test_the_copy_of_a_file_without_a_header_has_none(tmp_path, suffix):
    (data := tmp_path / "in.data").write_text("4 0.5 a\n3 1.5 b\n2 2.5 a\n1 3.5 b\n")
    sheet, roles = {"row": [1], "verdict": ["b"]}, Roles("3", "1")
    out = copy_of(data, tmp_path / f"out.{suffix}", sheet, roles, header=False)
    assert list(read_table(out, ReadOptions(header=False)).columns["3"].texts.by_row()) == [*"bbab"]
    assert suffix != "data" or out.read_text() == data.read_text().replace("a", "b", 1)


@pytest.mark.parametrize("source", ["csv", "xlsx", "parquet"])
def test_dates_booleans_and_numbers_stay_so_in_a_workbook(tmp_path, source):
    days = [datetime.datetime(2024, 1, day) for day in (1, 2, 3, 4)]
    frame = pd.DataFrame({"x": [0.5, 1, 2, 3], "day": days, "ok": [True, False] * 2})
    frame = frame.assign(code=["01", "1", "2", "3"], label=[0, 0, 1, 1])
    data = tmp_path / f"data.{source}"
    getattr(frame, f"to_{source}".replace("xlsx", "excel"))(data, index=False)
    roles, sheet = Roles("label", "code", drop=["day"]), {"code": ["01"], "verdict": [1]}
    out = copy_of(data, tmp_path / "out.xlsx", sheet, roles)
    assert list(openpyxl.load_workbook(out).active.values)[1] == (0.5, days[0], True, "01", 1)


def test_pandas_reads_the_copy_of_a_table_with_embeddings(tmp_path):
    frame = pd.DataFrame({"vector": [[0.0, 1], [1, 2], [2, 3], [3, 5]], "label": [0, 0, 1, 1]})
    frame.to_parquet(data := tmp_path / "data.parquet")
    sheet = {"row": [1], "verdict": [1]}
    copy = pd.read_parquet(copy_of(data, tmp_path / "out.parquet", sheet, Roles("label")))
    pd.testing.assert_frame_equal(copy, pd.read_parquet(data).assign(label=[1, 0, 1, 1]))
    with pytest.raises(InputError, match="Only Parquet can hold the lists"):
        copy_of(data, tmp_path / "out.csv", sheet, Roles("label"))
