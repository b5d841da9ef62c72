import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from robustkernel._tables.messages import InputError, InputWarning


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def test_the_table_is_found_behind_a_cover_and_below_a_title(read):
    rows = [["Results"], [], [None, "x", "label"], [None, 1.5, "007"], [], [None, None, "None"]]
    data = saved(workbook(cover=[["Made by the lab"]], data=rows, more=[["z", "y"], [1, 2]]))
    table = read(data, "book.xlsx")
    assert table.rows.tolist() == [4, 6]
    assert table.columns["label"].texts.values == ["007", "None"]
    assert table.columns["x"].numbers()[0] == 1.5
    assert list(read(data, "book.xlsx", sheet="MORE").columns) == ["z", "y"]
    with pytest.raises(InputError, match=r"no sheet 'date'.*'data'"):
        read(data, "book.xlsx", sheet="date")


def test_labels_are_what_the_sheet_shows(read):
    book = workbook(data=[["x", "label"], [1, 7], [2, 1.0]])
    book["data"]["B2"].number_format = "000"
    assert read(saved(book), "book.xlsx").columns["label"].texts.values == ["007", "1"]


def test_true_numbers_beside_text_with_decimal_commas(read):
    rows = [["a", "b", "c"], ["0,5", 1.234, "2,5"], ["1,004", 2, "3,5"]]
    table = read(saved(workbook(data=rows)), "book.xlsx")
    assert [table.columns[name].numbers().tolist() for name in "ab"] == [[0.5, 1.004], [1.234, 2]]


def as_xlsx(rows):
    return saved(workbook(data=rows))


def as_xls(rows):
    book, file = pytest.importorskip("xlwt").Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for number, row in enumerate(rows):
        for position, value in enumerate(row):
            sheet.write(number, position, value)
    book.save(file)
    return file.getvalue()


def as_ods(rows):
    pytest.importorskip("odf")
    file = io.BytesIO()
    pd.DataFrame(rows).to_excel(file, engine="odf", header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "save"), [("a.xlsx", as_xlsx), ("a.XLS", as_xls), ("a.ods", as_ods)]
)
def test_each_kind_of_workbook_keeps_its_values(read, name, save):
    values = [1.234e-05, 1.234e20, 1.234, 12345678900.0]
    rows = [["x", "flag", 2024], *([value, value > 2, "007"] for value in values)]
    x, flag, year = read(save(rows), name).columns.values()
    assert (x.numbers().tolist(), x.texts.values[3]) == (values, "12345678900")
    assert flag.numbers().tolist() == [0, 1, 0, 1]
    assert (year.name, year.texts.values) == ("2024", ["007"])


def test_error_cells_are_gaps(read):
    rows = [["x", "label", "z"], ["#DIV/0!", "a", 1], [2, "#REF!", 2], [3, "b", 3]]
    x, label, _ = read(as_xlsx(rows), "a.xlsx").columns.values()
    np.testing.assert_array_equal(x.numbers(), [np.nan, 2, 3])
    assert label.texts.values == ["a", "", "b"]


def test_the_sheet_with_the_wanted_columns_beats_one_that_describes_them(read):
    about = [["Column", "Meaning"], ["x", "Dose in mg"], ["label", "Outcome"]]
    turned = [["x", 1, 2, 3], ["label", "a", "b", "a"]]
    data = saved(workbook(about=about, data=[["x", "Label"], [1, "a"], [2, "b"]]))
    assert list(read(data, "a.xlsx", wanted=["label"]).columns) == ["x", "Label"]
    data = saved(workbook(data=[["a", "b"], [1, 2], [3, 4]], turned=turned))
    assert len(read(data, "a.xlsx", wanted=["label"], transpose=True)) == 3


def test_a_note_far_from_the_table_is_left_out(read):
    book = workbook(data=[["x", "label"], [1, "a"], [2, "b"]])
    book["data"]["XFD1"] = "checked"
    with pytest.warns(InputWarning, match="column 16,384 and beyond"):
        assert list(read(saved(book), "a.xlsx").columns) == ["x", "label"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.ods"])
def test_other_files_are_refused(read, name):
    with pytest.raises(InputError, match="damaged"):
        read("a,b\n1,2\n", name)


def test_an_empty_workbook(read):
    with pytest.raises(InputError, match="is empty"):
        read(saved(workbook(other=[])), "a.xlsx")


def test_merged_cells_all_have_the_value(read):
    rows = [
        ["Results"],
        ["x", "site", "label", "again"],
        *([n, "north", "a", "b"] for n in range(4)),
    ]
    book = workbook(data=rows)
    for cells in ("A1:D1", "B3:B5", "C6:D6"):
        book["data"].merge_cells(cells)
    table = read(saved(book), "a.xlsx")
    assert table.columns["site"].texts.values == ["north"]
    assert table.columns["again"].texts.by_row().tolist() == list("bbba")
