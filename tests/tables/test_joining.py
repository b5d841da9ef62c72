import re
from pathlib import Path

import numpy as np
import pytest

from robustkernel._models.training import Roles, prepare
from robustkernel._tables.joining import join, view_names
from robustkernel._tables.messages import InputError

LEFT = "id,x,a,label\n007,1,5,yes\n7,2,6,no\n"


def test_rows_follow_the_first_file_and_shared_names_are_told_apart(read):
    right = read("LABEL;ID;x\nno;7;20\nyes;007;10\n", "right.csv")
    table, views = join({"left": read(LEFT), "right": right}, "id", ["label"])
    assert views == {"left": ["left:x", "a"], "right": ["right:x"]}
    assert table.columns["right:x"].numbers().tolist() == [10, 20]
    assert table.columns["right:x"].place(0).endswith("right.csv, row 3, column 'right:x'")
    assert list(table.columns) == ["id", "label", "left:x", "a", "right:x"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("id,b\n7,1\n007,2\n7,3\n", r"right.csv, row 4, column 'id': the id '7' repeats .* row 2"),
        ("id,b\n8,1\n9,2\n", r"right.csv, row 2, column 'id': .*no match for 2 of its 2 ids"),
        ("id,b\n007,1\n07,2\n", r"right.csv, row 3, .* no match for the id '07', but it has '7'"),
        ("id,b\n007,1\n,2\n", "row 3, column 'id': the id is empty"),
        ("id,label\n007,yes\n7,yes\n", r"row 3, column 'label' has 'yes', but .* has 'no'"),
        ("key,b\n007,1\n7,2\n", "right.csv has no column 'id'"),
    ],
)
def test_faults_are_named(read, right, message):
    with pytest.raises(InputError, match=message):
        join({"left": read(LEFT), "right": read(right, "right.csv")}, "id", ["label"])


def test_samples_that_some_files_lack_are_kept(read, caplog):
    caplog.set_level("INFO", "robustkernel")
    tables = {
        "a": read("id,x,label\np,1,yes\nq,2,no\n", "a.csv"),
        "b": read("id,z\nr,30\np,10\n", "b.csv"),
        "labels": read("id,label\nq,no\nr,yes\ns,no\n", "labels.csv"),
    }
    with pytest.warns(UserWarning, match="Left out 1 sample in no file of features: 's'"):
        table, _ = join(tables, "id", ["label"])
    assert table.columns["id"].texts.by_row().tolist() == ["p", "q", "r"]
    assert table.columns["label"].texts.by_row().tolist() == ["yes", "no", "yes"]
    np.testing.assert_array_equal(table.columns["x"].numbers(), [1, 2, np.nan])
    np.testing.assert_array_equal(table.columns["z"].numbers(), [10, np.nan, 30])
    assert table.rows.tolist() == [2, 3, 4]
    assert re.search("Joined 3 samples, of which .*a.csv has 2, .*b.csv has 2", caplog.text)


def test_views_are_named_after_files():
    assert view_names([Path("mrna_new.csv")], ["mrna_train", "mirna_train"]) == ["mrna_train"]
    assert view_names([Path("a/mrna.v2.CSV.gz"), Path("protein")]) == ["mrna.v2", "protein"]
    assert view_names([Path("a/x.csv"), Path("b/x.csv")]) == ["a/x", "b/x"]
    assert view_names([Path("ratios.csv"), Path("x.csv")], ["protein"]) == ["ratios", "x"]
    new = [Path("mirna_new.csv"), Path("labels.csv"), Path("mrna_new.csv")]
    assert view_names(new, ["mrna_train", "mirna_train"]) == ["mirna_train", "labels", "mrna_train"]


def test_a_blank_label_is_filled_from_another_file(read):
    tables = {
        "a": read("id,x,label\np,1,\nq,2,no\n"),
        "b": read("id,z,label\nq,3,?\np,4,yes\n", "b.csv"),
    }
    assert join(tables, "id", ["label"])[0].columns["label"].texts.by_row().tolist() == [
        "yes",
        "no",
    ]


def test_gaps_are_compared_by_sample_and_not_by_their_rows_in_each_file(read):
    def file(name, ids):
        cells = [""] * 5 + [str(n / 2) for n in range(7)]
        lines = (f"s{n},{cell},1.{n},{n % 2}\n" for n, cell in zip(ids, cells, strict=True))
        return read(f"id,{name},other,label\n" + "".join(lines), f"{name}.csv")

    table, views = join(
        {"a": file("a", range(12)), "b": file("b", range(12)[::-1])}, "id", ["label"]
    )
    flags = prepare(table, Roles("label", "id"), views).encode().X[:, 4:]
    np.testing.assert_array_equal(flags.T, [np.arange(12) < 5, np.arange(12) > 6])
