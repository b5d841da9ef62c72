import numpy as np
import pandas as pd
import pytest

from robustkernel._tables.formats.options import ReadOptions
from robustkernel._tables.formats.reading import read_table
from robustkernel._tables.messages import InputError


def test_types_and_the_stored_index(read, learn):
    frame = pd.DataFrame(
        {
            "count": pd.array([0, None, 2], "Int64"),
            "site": pd.Categorical(["5", "7", "5"]),
            "label": [True, False, True],
        },
        index=[7, 3, 9],
    )
    X, y = learn(read(pd.concat([frame, frame]).to_parquet(), "a.parquet"))
    np.testing.assert_allclose(X[:3], [[-(1.5**0.5), 1, 0], [0, 0, 1], [1.5**0.5, 1, 0]])
    assert y[:3] == ["True", "False", "True"]


def test_partitions_are_read_in_order_whatever_their_types(tmp_path):
    for number in range(12):
        value = {0: None, 5: 5.5}.get(number, number)
        pd.DataFrame({"x": [value]}).to_parquet(tmp_path / f"part.{number}.parquet")
    table = read_table(tmp_path, ReadOptions())
    expected = [np.nan, 1, 2, 3, 4, 5.5, 6, 7, 8, 9, 10, 11]
    np.testing.assert_array_equal(table.columns["x"].numbers(), expected)
    assert table.rows.tolist() == list(range(1, 13))


def test_a_column_held_in_folder_names(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "label": ["7", "007", "7"]})
    frame.to_parquet(tmp_path, partition_cols=["label"])
    table = read_table(tmp_path, ReadOptions())
    assert table.columns["label"].texts.by_row().tolist() == ["007", "7", "7"]


def test_a_column_of_lists_of_words_is_named(read, learn):
    frame = pd.DataFrame({"x": [["a"], ["b"], ["c"], ["d"]], "label": list("abab")})
    with pytest.raises(InputError, match=r"column 'x' holds list.*--drop"):
        learn(read(frame.to_parquet(), "a.parquet"))


def test_a_cut_file(read):
    with pytest.raises(InputError, match="damaged"):
        read(pd.DataFrame({"x": [1]}).to_parquet()[:-9], "a.parquet")


def test_a_folder_partitioned_by_polars(tmp_path):
    pl = pytest.importorskip("polars")
    columns = {"x": [1, 2, 3], "year": [9, 10, None], "label": ["a/b", "007", None]}
    frame = pl.DataFrame(columns).with_columns(site=pl.Series(list("uvu"), dtype=pl.Categorical))
    frame.write_parquet(tmp_path / "parts", partition_by=["year", "label"])
    table = read_table(tmp_path / "parts", ReadOptions())
    np.testing.assert_array_equal(table.columns["year"].numbers(), [9, 10, np.nan])
    assert table.columns["label"].texts.by_row().tolist() == ["a/b", "007", ""]
    assert table.columns["site"].texts.by_row().tolist() == list("uvu")


def test_the_decimal_mark_applies_to_text_only(read):
    data = pd.DataFrame({"text": ["1,234", "2.500"], "number": [1.234, 2.5]}).to_parquet()
    for mark, expected in [(",", [1.234, 2500]), (".", [1234, 2.5])]:
        text, number = read(data, "a.parquet", decimal=mark).columns.values()
        assert (text.numbers().tolist(), number.numbers().tolist()) == (expected, [1.234, 2.5])
    with pytest.raises(InputError, match="--decimal"):
        read(data, "a.parquet").columns["text"].numbers()
