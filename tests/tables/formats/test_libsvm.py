import pytest

from robustkernel._tables.messages import InputError


@pytest.mark.parametrize("name", ["heart_scale", "a.txt", "a.libsvm"])
def test_labels_stay_as_typed_and_indices_stay_put(read, name):
    table = read("# comment\n+1 1:0.5 3:2 # why\n\n-1\t2:1e-1\n3:4\n", name)
    assert table.columns["label"].texts.by_row().tolist() == ["+1", "-1", ""]
    assert table.matrix.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, 0.1, 0], [0, 0, 0, 4]]
    assert table.rows.tolist() == [2, 4, 5]


def test_parts_of_different_widths(read):
    matrix = read("1 1:1\n" * 300 + "2 9:5\n", "a.svm", cells_per_part=1).matrix
    assert (matrix.shape, matrix[300, 9], matrix.nnz) == ((301, 10), 5, 301)


@pytest.mark.parametrize(
    "bad", ["1 2:x", "1 3:1 2:1", "1 2", "1 2:nan", "1 99999999999999999999:1"]
)
def test_the_bad_row_is_named(read, bad):
    with pytest.raises(InputError, match="row 4: "):
        read("1 1:1\n" * 3 + bad + "\n" + "1 1:1\n" * 5, "a.svm")


def test_labels_with_one_value_are_one_class(read):
    labels = read(
        "+1 1:1\n-1 1:2\n" * 200 + "1 1:1\n1.0 1:1\n-1.0 1:1\n", "a.svm", cells_per_part=1
    ).columns["label"]
    assert labels.texts.values == ["+1", "-1"]
    assert labels.texts.counts().tolist() == [202, 201]


def test_indices_can_be_shifted_but_not_below_zero(read):
    assert read("1 1:5 2:6\n", "a.svm", shift_indices=-1).matrix.toarray().tolist() == [[5, 6]]
    with pytest.raises(InputError, match="row 3 has the index 0"):
        read("1 1:5\n1\n1 0:5\n", "a.svm", shift_indices=-1)
