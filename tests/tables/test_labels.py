import pytest

from robustkernel._tables.labels import (
    MAX_CLASSES,
    Tally,
    find_classes,
    labelled_rows,
    match_classes,
)
from robustkernel._tables.messages import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def column(read):
    return lambda labels: read("x,y\n" + "".join(f"1,{y}\n" for y in labels)).columns["y"]


@pytest.fixture
def classes(column):
    def classes(labels, exact=False):
        found = find_classes(Tally.of(column(labels)), (), exact=exact)
        return labelled_rows(column(labels), found)[1].tolist()

    return classes


@pytest.mark.parametrize(
    "labels", [["007", "7"], ["None", "Some"], ["+1", "-1"], ["1.10", "1.1"], ["TRUE", "FALSE"]]
)
def test_labels_come_back_as_typed(classes, labels):
    assert classes(labels * 2) == labels * 2


def test_plain_integers_are_integers(classes):
    assert classes(["10", "-2"] * 2) == [10, -2] * 2


@pytest.mark.parametrize("odd", ["Not sick", "not  sick", "not sick."])
def test_lookalike_labels_are_refused(classes, odd):
    with pytest.raises(InputError, match=f"row 3, column 'y': the label '{odd}'.*'not sick'"):
        classes(["not sick", odd, "not sick", "sick"])


def test_outer_spaces_make_no_other_class(classes):
    assert classes(["a", "a ", "\xa0a", "b\t", "b"]) == list("aaabb")


def test_a_code_for_no_label_matches_by_value(column):
    with pytest.warns(InputWarning, match="skipped 1 row"):
        found = find_classes(Tally.of(column([0, 1, -9.0, 0, 1])), ["-9"], exact=False)
    assert found == {"0": 0, "1": 1}


def test_lookalikes_can_be_kept_apart(classes):
    assert classes(["a", "A", "a ", "A", "NA", "NA"], exact=True) == [*"aAaA", "NA", "NA"]


@pytest.mark.parametrize("gap", ["", "?", "NA", "#REF!"])
def test_rows_without_a_label_are_skipped(classes, gap):
    with pytest.warns(InputWarning, match=r"skipped 1 row without a label \(the first is row 3"):
        assert classes(["a", gap, "b", "a", "b"]) == list("abab")


def test_a_common_na_is_a_class(classes):
    with pytest.warns(InputWarning, match="took 'NA' for a class"):
        assert classes(["EU", "NA", "AS"] * 2) == ["EU", "NA", "AS"] * 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", ""], "only one class"),
        (["", ""], "no labels"),
        ([f"p{n}" for n in range(30)], "continuous measurement or an id"),
        ([n / 10 for n in range(30)] * 5, "continuous measurement"),
        ([f"c{n}" for n in range(MAX_CLASSES + 1)] * 3, "limit of 1,000 classes"),
    ],
)
def test_columns_that_are_no_target(classes, labels, message):
    with pytest.raises(InputError, match=message):
        classes(labels)


def test_tallies_add_up(column):
    whole = column(list("abbcac"))
    assert Tally.of(whole.take([0, 1])) + Tally.of(whole.take([2, 3, 4, 5])) == Tally.of(whole)


def test_new_labels_meet_a_models_classes(column):
    with pytest.warns(InputWarning, match="no class '3'"):
        found = match_classes(Tally.of(column(["1.0", "2", "3"])), (), [1, 2])
    assert found == {"1.0": 1, "2": 2, "3": 3}
    assert match_classes(Tally.of(column(["1", "-1"])), (), ["+1", "-1"]) == {"1": "+1", "-1": "-1"}
    with pytest.raises(InputError, match="none of the model's classes"):
        match_classes(Tally.of(column(["x"])), (), [1, 2])
