import csv
import os

import openpyxl
import pandas as pd
import pytest

from robustkernel._tables.formats.atomic import atomic_path
from robustkernel._tables.formats.writing import check_format, write_table
from robustkernel._tables.messages import InputError

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "'=1", "'-1"]
PLAIN = ["+", "-", "+/-", "'a", "-1", "+1", "-1.5e-3", "007", "a=b", 'x,"y"\nz']
FRAME = pd.DataFrame({"=id": FORMULAS + PLAIN, "score": -0.5})


def test_csv_has_no_formulas(tmp_path):
    write_table(tmp_path / "out.csv", [FRAME[:4], FRAME[4:]])
    with open(tmp_path / "out.csv", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert list(first) == ["'=id", *("'" + text for text in FORMULAS), *PLAIN]
    assert set(second[1:]) == {"-0.5"}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.parquet"])
def test_what_was_written_reads_back_unchanged(tmp_path, read, name):
    write_table(tmp_path / name, [FRAME])
    table = read((tmp_path / name).read_bytes(), name)
    assert table.columns["=id"].as_typed().values == FORMULAS + PLAIN


def test_a_carriage_return_does_not_end_a_row(tmp_path):
    write_table(tmp_path / "out.csv", [pd.DataFrame({"note": ["a\rb"], "score": 1})])
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file)) == [["note", "score"], ["a\rb", "1"]]


@pytest.mark.skipif(os.name != "posix", reason="reads permissions as modes")
def test_permissions_come_from_the_folder_or_from_the_replaced_file(tmp_path):
    (tmp_path / "usual").mkdir()
    (tmp_path / "out.csv").touch(0o600)
    with atomic_path(tmp_path / "out.csv") as temporary:
        # Windows makes a folder of mode 700 private, and a file takes that along when it moves.
        assert temporary.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode
        temporary.write_text("private")
        assert temporary.stat().st_mode & 0o777 == 0o600


def test_excel_cells_are_text_as_typed(tmp_path):
    write_table(tmp_path / "out.xlsx", [FRAME, pd.DataFrame({"=id": ["\x1b"], "score": [1.0]})])
    first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in first] == ["=id", *FORMULAS, *PLAIN, "_x001B_"]
    assert {cell.data_type for cell in first} == {"s"}
    assert second[1].value == -0.5


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.parquet", pd.read_parquet),
        ("out.csv.gz", pd.read_csv),
        ("out.csv.zip", pd.read_csv),
        ("out.TSV", pd.read_table),
    ],
)
def test_parts_become_one_file(tmp_path, name, load):
    frame = pd.DataFrame({"label": ["é", "b", "c"], "p": [0.1, 0.2, 0.3]})
    write_table(tmp_path / name, [frame[:1], frame[1:]])
    pd.testing.assert_frame_equal(load(tmp_path / name), frame)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_failure_midway_leaves_the_earlier_file(tmp_path, name):
    def parts():
        yield FRAME
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(tmp_path / name, parts())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize("name", ["out.json", "out.xls", "out.xlsx.gz"])
def test_a_name_that_promises_another_format(tmp_path, name):
    with pytest.raises(InputError, match="end its name with"):
        check_format(tmp_path / name)
