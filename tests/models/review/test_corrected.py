"""The corrected copy differs from the data only where a verdict says so."""

import datetime
import decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robustkernel._models.review.corrected import write_corrected
from robustkernel._models.review.corrections import read_sheets
from robustkernel._models.training import Roles, prepare
from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table
from robustkernel._tables.messages import InputError

pytestmark = pytest.mark.filterwarnings("ignore::robustkernel._tables.messages.InputWarning")
BASE = {"x": [0.5, 0.1 + 0.2, 2.5, 3.5], "label": ["a", "b", "a", "b"]}
CODES = {
    "zip": ["01234", "02139", "10001", "10002"],
    "icd": ["250.10", "250.1", "038.9", "250.0"],
    "phone": ["+4915112345678", "+33612345678", "+1", "+2"],
    "answer": ["-999", "4", "NA", "5"],
    "power": ["1e3", "1E5", "2e3", "3e3"],
    "version": ["1.0", "2.0", "3.0", "4.0"],
    "amount": ["$1,200", "12%", "(3)", "4"],
    "long": ["12345678901234567890", "1", "2", "3"],
    "odd": ["_x0041_", "_x005F_x4E2D_", "a\x1bb", "=1+1"],
}


@pytest.fixture
def correct(tmp_path, monkeypatch):
    """Relabel the first row as b, and drop the last."""
    monkeypatch.chdir(tmp_path)

    def correct(source, copy, **options):
        source, copy = tmp_path / source, tmp_path / copy
        table = read_table(source, ReadOptions(**options))
        sheet = pd.DataFrame({"row": table.rows[[0, -1]], "verdict": ["b", "drop"]})
        others = [name for name in table.columns if name not in BASE]
        rows = prepare(table, Roles("label", drop=others), {}, read_sheets(sheet))
        write_corrected(copy, [source], None, rows.review, rows.plan)
        return read_table(copy, ReadOptions())

    return correct


def write_workbook(name, columns):
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(name)


@pytest.mark.parametrize("source", ["csv", "parquet"])
@pytest.mark.parametrize("copy", ["tsv", "xlsx", "parquet"])
def test_codes_come_back_as_they_were_typed(correct, source, copy):
    getattr(pd.DataFrame(BASE | CODES), f"to_{source}")(f"data.{source}", index=False)
    table = correct(f"data.{source}", f"copy.{copy}", missing=frozenset(["-999"]))
    found = {name: column.as_typed().by_row().tolist() for name, column in table.columns.items()}
    assert found.pop("label") == ["b", "b", "a"]
    assert found.pop("x") == ["0.5", "0.30000000000000004", "2.5"]
    assert found == {name: cells[:3] for name, cells in CODES.items()}


def test_each_cell_of_a_workbook_keeps_its_type(correct):
    day = datetime.datetime(2024, 1, 2)
    columns = BASE | {
        "mixed": [7, "7", "007", 1],
        "day": [day, "2024-01-02", day.replace(hour=9), day],
        "flag": [True, "True", None, False],
        "clock": [datetime.time(9, 30), datetime.timedelta(hours=36), "09:30:00", 1],
        "code": [-999, 4, 5, 6],
    }
    write_workbook("data.xlsx", columns)
    correct("data.xlsx", "copy.xlsx", missing=frozenset(["-999"]))
    before, after = (
        list(openpyxl.load_workbook(f"{n}.xlsx").active.values) for n in ("data", "copy")
    )
    assert after == [before[0], (0.5, "b", *before[1][2:]), *before[2:4]]


def test_only_the_label_of_a_relabelled_line_changes(correct, tmp_path):
    lines = ['!made "here', '"zip", x ,"label","note"', '"01234", 0.50,"a","say ""hi"", twice"']
    lines += [',1,b,""', "3,2,a,", "4,3,b,"]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    correct("data.csv", "copy.csv")
    assert (tmp_path / "copy.csv").read_text() == "\n".join([*lines[:-1], ""]).replace('"a"', '"b"')


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(list("pqrs"), name="sample"),
        pd.RangeIndex(1000, 1008, 2, name="sample"),
        pd.RangeIndex(5, 9),
        pd.RangeIndex(4),
        pd.MultiIndex.from_product([["p", "q"], [1, 2]], names=["site", "visit"]),
    ],
)
def test_pandas_reads_the_same_frame_from_the_copy(correct, index):
    more = {
        " spaced ": pd.array([1, None, 3, 4], "Int8"),
        "grade": pd.Categorical(list("zyzy"), ["z", "y"], ordered=True),
        "when": pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo"),
        "price": [decimal.Decimal("250.10")] * 4,
    }
    pd.DataFrame(BASE | more).set_axis(index).to_parquet("data.parquet", row_group_size=3)
    correct("data.parquet", "copy.parquet")
    expected = pd.read_parquet("data.parquet")[:3].assign(label=["b", "b", "a"])
    pd.testing.assert_frame_equal(pd.read_parquet("copy.parquet"), expected)


def test_far_dates_and_views_of_text(correct):
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 2)] * 2
    data = pa.table(BASE | {"end": pa.array(ends, pa.timestamp("us"))})
    pq.write_table(data, "data.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    correct("data.parquet", "copy.parquet")
    assert pq.read_table("copy.parquet")["end"].to_pylist() == ends[:3]
    found = correct("data.parquet", "copy.xlsx").columns["end"]
    assert found.texts.values == ["9999-12-31", "0001-01-02"]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="cannot write such a file")
def test_views_of_text(correct):
    data = pa.table(BASE | {"label": pa.array(BASE["label"], pa.string_view())})
    pq.write_table(data, "data.parquet")
    assert correct("data.parquet", "copy.parquet").columns["label"].texts.values == ["b", "a"]
    assert pq.read_schema("copy.parquet").types == data.schema.types


def test_parts_with_their_own_categories(correct, tmp_path):
    (tmp_path / "parts").mkdir()
    shops = [f"shop{n}" for n in range(200)]
    frame = pd.DataFrame(BASE).loc[[0, 1, 2, 3] * 50].assign(shop=shops)
    for start in (0, 100):
        part = frame[start : start + 100].astype({"shop": "category"})
        part.to_parquet(f"parts/{start}.parquet", index=False)
    assert correct("parts", "copy.parquet").columns["shop"].texts.values == shops[:-1]


@pytest.mark.parametrize("text", ["a" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_text_that_no_cell_can_hold(correct, tmp_path, text):
    pd.DataFrame(BASE).assign(note=[text, "", "", ""]).to_csv("data.csv", index=False)
    with pytest.raises(InputError, match=r"'note' has a text of .* holds 32,767"):
        correct("data.csv", "copy.xlsx")
    assert not (tmp_path / "copy.xlsx").exists()
    pd.DataFrame(BASE).assign(note=[text[1:], "", "", ""]).to_csv("data.csv", index=False)
    assert correct("data.csv", "copy.xlsx").columns["note"].texts.values[0] == text[1:]
