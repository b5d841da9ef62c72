import pytest

from robustkernel._models.training import Roles, prepare
from robustkernel._tables.messages import InputError, InputWarning

HEADER = """% A comment
@RELATION 'a b'
@attribute 'the size' numeric
@ATTRIBUTE\tsite {1, 2}
@attribute note string
@attribute class { 'not, sick', sick}

@data
"""


def cells(table):
    return [column.texts.by_row().tolist() for column in table.columns.values()]


def test_dense_and_sparse_rows(read):
    rows = """1.5, 2, 'it\\'s',"not, sick"\n% skipped\n,1,é,sick\n{0 4, 2 'a, b', 3 sick}\n{}\n"""
    table = read(HEADER + rows, "a.arff")
    assert cells(table) == [
        ["1.5", "", "4", "0"],
        ["2", "1", "1", "1"],
        ["it's", "é", "a, b", "0"],
        ["not, sick", "sick", "sick", "not, sick"],
    ]
    assert (table.target, table.rows.tolist()) == ("class", [9, 11, 12, 13])
    assert table.columns["site"].declared_categorical
    assert not table.columns["the size"].declared_categorical


@pytest.mark.parametrize(
    "row",
    [
        "1.5,2,'50% a',sick % measured twice, it's {2}",
        "1.5,2,'50% a',sick%",
        "1.5\t2\t'50% a'\tsick",
        "1.5  2 , '50% a' sick",
        "1.5,2,'50% a',sick,",
        "1.5 2,'50% a',sick,",
        "{0 1.5,1 2,2 '50% a',3 sick} % sparse",
        "{0 1.5 1 2 2 '50% a' 3 sick},",
    ],
)
def test_the_ways_to_write_a_row(read, row):
    header = HEADER.replace("numeric", "numeric % in cm").replace("2}", "2} % {3}")
    assert cells(read(header + row, "a.arff")) == [["1.5"], ["2"], ["50% a"], ["sick"]]


def test_spaces_and_gaps_without_quotes(read):
    assert cells(read(HEADER + ",1,New York,sick", "a.arff")) == [
        [""],
        ["1"],
        ["New York"],
        ["sick"],
    ]


def test_weights_in_braces_reach_the_fit(read):
    rows = "1,1,a,sick\n" * 300 + "2,1,a,?,{9}\n2,1,a,'not, sick',{2}\n{0 3} {0.5}\n"
    with pytest.warns(InputWarning, match="skipped 1 row"):
        weights = prepare(read(HEADER + rows, "a.arff", cells_per_part=1), Roles(), {}).weights
    assert weights.tolist() == [1] * 300 + [2, 0.5]


def test_dates_are_no_numbers_and_the_class_need_not_be_last(read, caplog):
    text = "@relation r\n@attribute Class {a b}\n@attribute day date yyyyMMdd\n@attribute x real\n"
    table = read(text + "@data\n" + "a,20240101,1\nb,20240102,2\n" * 2, "a.arff")
    with caplog.at_level("INFO"):
        plan = prepare(table, Roles(), {}).plan
    assert (plan.target, plan.features.numeric) == ("Class", ("x",))
    assert list(plan.features.dates) == ["day"]
    assert table.columns["day"].texts.values == ["2024-01-01 00:00:00", "2024-01-02 00:00:00"]
    assert "Took 'Class' as the target" in caplog.text


def test_keel(read):
    text = "@relation r\n@attribute C{-1.0,1.0}\n@attribute A real[0,2]\n@inputs A\n@outputs C\n"
    table = read(text + "@data\n-1.0,2\n\n1.0,0\n", "a.dat")
    assert (table.target, cells(table)) == ("C", [["-1.0", "1.0"], ["2", "0"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,2,x\n", "row 9 has 3 values"),
        (HEADER + "1,2,x,sick\n1,2,x,Sick\n", "row 10, column 'class': 'Sick' is not among"),
        (HEADER + "big,2,x,sick\n", "row 9, column 'the size': 'big' is not a number"),
        (HEADER + "1,2,x,sick,{-1}\n", "row 9: the weight in braces is '-1'"),
        (HEADER.replace("string", "relational"), "row 5: attribute 'note' has the type"),
        (HEADER + "{0 1, 0 2}\n", "row 9: a sparse row"),
        (HEADER + "{4 1}\n", "row 9: a sparse row"),
        (HEADER.replace("@attribute note", "attribute note"), "row 5: an ARFF header"),
        (HEADER.replace("@data", ""), "no '@data' line"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, "a.arff")
