import io

import pandas as pd
import pytest

from robustkernel._tables.messages import InputError

TEXT = "gene\tp\tq\tr\ts\nTP53\t1,5\t2\t\t4\nsite\tx\tx\ty\ty\nlabel\ta\tb\ta\tb\n"


def as_workbook(text):
    file = io.BytesIO()
    pd.read_table(io.StringIO(text), header=None).to_excel(file, header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (TEXT, "a.tsv"),
        ("!Series_title\tTumours\n\n" + TEXT, "a.txt"),
        (TEXT.removeprefix("gene\t"), "a.tsv"),
        (TEXT.replace("\n", "\t\n"), "a.tsv"),
        (as_workbook(TEXT), "a.xlsx"),
    ],
    ids=["plain", "title", "no corner", "trailing tabs", "workbook"],
)
def test_columns_become_rows(read, content, name):
    table = read(content, name, transpose=True, id="sample")
    assert list(table.columns) == ["sample", "TP53", "site", "label"]
    assert table.columns["sample"].texts.values == list("pqrs")
    assert table.columns["TP53"].numbers()[[0, 1, 3]].tolist() == [1.5, 2, 4]
    assert table.columns["TP53"].place(1).endswith("row 'TP53', column 3")


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.partition("\n")[2],
        "label,a,b,a,b,a\nx,1,2,3,4,5\nz,2,3,1,2,2\n",
        "gene,p,q\n" + "".join(f"g{n},1,2\n" for n in range(300)) + "label,a,b\n",
    ],
    ids=["ids on top", "no ids", "labels on top", "labels far down"],
)
def test_it_is_suggested(read, learn, text):
    with pytest.raises(InputError, match="pass --transpose"):
        learn(read(text, wanted=["label"]))


def test_a_class_named_like_its_column_is_no_sign_of_it(read):
    assert len(read("spam,x\nspam,1\nham,2\nspam,3\n", wanted=["spam"])) == 3


def test_faults_are_named(read):
    with pytest.raises(InputError, match="'site', which starts two rows"):
        read(TEXT + "site\t1\t2\t3\t4\n", transpose=True)
    with pytest.raises(InputError, match="row 5 has 2 cells"):
        read(TEXT + "BRCA1\t1\n", transpose=True)
    with pytest.raises(InputError, match="--transpose reads CSV"):
        read("1 1:2\n", "a.svm", transpose=True)
