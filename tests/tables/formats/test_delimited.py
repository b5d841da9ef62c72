import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pytest

from robustkernel._tables.messages import InputError, InputWarning

LINES = [
    "size,city,dose,label",
    "1.5,Zürich,10,yes",
    "2.25,New York,,no",
    "-0.75,Zürich,30,no",
    "1.125,New York,20,yes",
]
CLEAN = "\n".join(LINES) + "\n"
SIZE = np.array([1.5, 2.25, -0.75, 1.125])
DOSE = np.array([10, 20, 30, 20])
EXPECTED = np.column_stack(
    [(SIZE - SIZE.mean()) / SIZE.std(), (DOSE - 20) / DOSE.std(), [0, 1, 0, 1], [1, 0, 1, 0]]
)
SEMICOLONS = CLEAN.replace(",", ";")


def with_index(name, start):
    rows = (f"{number},{line}" for number, line in enumerate(LINES[1:], start))
    return "\n".join([name + LINES[0], *rows])


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", data)
        archive.writestr("__MACOSX/._data.csv", "")
    return buffer.getvalue()


VARIANTS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  ").replace("New York", '"New York"'),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("New York", '"New York"'),
    "empty rows": "\n" + CLEAN.replace("no\n", "no\n\n , ,,\n") + ",,,\n",
    "title": "Trial results\n\n" + CLEAN,
    "title with commas": "Trial results, wave 2, final\n" + CLEAN,
    "padded title": "Trial results,,,\nExported,2024-05-01,,\n,,,\n" + CLEAN,
    "group names": "body,body,drug,outcome\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "pandas index": with_index(",", 0),
    "pandas index read twice": with_index("Unnamed: 0,", 0),
    "reset index": with_index("index,", 0),
    "R write.csv": with_index('"",', 1),
    "R write.table": with_index("", 1).replace(",", "\t"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ", ? ,"),
    "capital names": CLEAN.replace(LINES[0], LINES[0].upper()),
    "separate accents": CLEAN.replace("ü", "u\u0308", 1),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_result(read, learn, variant):
    X, y = learn(read(VARIANTS[variant]))
    np.testing.assert_allclose(X, EXPECTED)
    assert y == ["yes", "no", "no", "yes"]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zip", zipped)],
)
def test_compressed(read, learn, suffix, compress):
    packed = compress(CLEAN.encode("utf-16"))
    np.testing.assert_allclose(learn(read(packed, f"data.csv.{suffix}"))[0], EXPECTED)
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-20], f"data.csv.{suffix}")


def test_a_legacy_code_page_needs_its_name(read, learn):
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(CLEAN.encode("cp1252"))
    table = read(CLEAN.encode("cp1252"), encoding="cp1252")
    assert table.columns["city"].texts.values == ["Zürich", "New York"]


def test_rows_keep_their_numbers_in_a_spreadsheet(read):
    assert read('Title\n\na,b\n1,"x\ny"\n\n2,z\n').rows.tolist() == [4, 6]


def test_one_column_with_decimal_commas(read):
    assert read("the dose\n1,5\n2,5\n").columns["the dose"].numbers().tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("a,b;c,d\n1,x;y,u\n2,z;y,v\n", ["1", "x;y", "u"]),
        ("a,b,c;d\n1,2,x;y\n3,4,z;y\n", ["1", "2", "x;y"]),
        ("a,b,c|d\n1,2,x|y\n3,4,z|y\n", ["1", "2", "x|y"]),
        ("a, kg;b, cm\n1,5;2,5\n3,5;4,5\n", ["1,5", "2,5"]),
        ("a,b,c\td\nx,y,z\t1\nu,v,w\t2\n", ["x,y,z", "1"]),
    ],
)
def test_another_separator_on_every_line(read, text, row):
    assert [column.texts.values[0] for column in read(text).columns.values()] == row


def test_a_cell_may_hold_a_document(read):
    document = "Some words, and a line end.\n" * 6000
    table = read(f'x,text\n1,"{document}"\n2,{"ACGT" * 40_000}\n')
    assert table.columns["text"].as_typed().values == [document, "ACGT" * 40_000]


@pytest.mark.parametrize("last", ["4.125,Total,60,", "TOTAL:,,60,", "Grand total,60"])
def test_a_closing_total_is_left_out(read, learn, last):
    with pytest.warns(InputWarning, match="left out row 6, which says"):
        table = read(CLEAN + last)
    np.testing.assert_allclose(learn(table)[0], EXPECTED)


def test_a_last_row_that_may_be_data_is_kept(read):
    assert len(read("x,resection\n1,total\n2,partial\n3,total\n")) == 3
    with pytest.warns(InputWarning, match="row 4 says 'Total'"):
        assert len(read("firm,x,label\nShell,1,a\nEni,2,b\nTotal,3,a\n")) == 3


def test_parts_join_up(read):
    table = read("a,b\n" + "".join(f"{n},x\n" for n in range(700)), cells_per_part=1)
    assert table.columns["a"].numbers().tolist() == list(range(700))
    assert table.rows.tolist() == list(range(2, 702))


def test_a_missing_header_is_noticed_and_the_suggested_flags_work(read, learn):
    text = "5,N,1.5\n7,R,?\n8,N,3.5\n2,R,0.5\n"
    with pytest.raises(InputError, match=r"--no-header .* --target 2\b"):
        read(text)
    X, y = learn(read(text, header=False), "2")
    assert (X.shape, y) == ((4, 2), ["N", "R", "N", "R"])


@pytest.mark.parametrize("header", ["400,402.5,label", "0,1,2", "a,b,label"])
def test_numbers_can_be_names(read, header):
    assert list(read(f"{header}\n1,2,0\n3,4,1\n5,6,0\n").columns) == header.split(",")


def test_a_table_of_words_keeps_its_first_row_as_header(read):
    table = read(",colour,label\nann,red,a\nbo,blue,b\ncy,red,a\n")
    assert (list(table.columns)[1:], len(table)) == (["colour", "label"], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no data rows"),
        ("a,b,a\n1,2,3\n", "duplicate column name 'a', in columns 1 and 3"),
        ("a,b,c\n1,2,x\n3,4\n5,6,y\n", "row 3 has 2 cells, but the table has 3 columns"),
        ("a,b\n1,x\n3,y,z\n5,y\n", "row 3 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "row 3 has a quote"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
