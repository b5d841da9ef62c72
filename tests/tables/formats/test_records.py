"""Rows that are no records are left out, and named."""

import pytest

from robustkernel._tables.messages import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HEADER = "label,sample,x,grade"
ROWS = [f"{'ab'[n % 2]},S{n},{n / 4},{['low', 'high', 'mid'][n % 3]}" for n in range(300)]


def text(*parts):
    return "\n".join(line for part in parts for line in ([part] if isinstance(part, str) else part))


def records(table):
    return [
        ",".join(row)
        for row in zip(*(c.texts.by_row() for c in table.columns.values()), strict=True)
    ]


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ([HEADER, "Outcome,Who?,Dose in mg,How bad?", "d,s,c,d", ROWS], "rows 2, 3"),
        ([HEADER, ",,mg,scale", ROWS], "row 2"),
        (
            [HEADER, ROWS[:5], HEADER, ROWS[5:280], "\ufeff" + HEADER.upper(), ROWS[280:]],
            "rows 7, 283",
        ),
        ([HEADER, ",,mg,scale", ROWS[:250], HEADER, ",,mg,scale", ROWS[250:]], "row"),
        ([HEADER, ROWS, "Source: the yearly survey"], "row 302"),
        ([HEADER, ROWS, ",All values are rounded,,"], "row 302"),
        ([HEADER, ROWS, "", "Notes", "Exported,yesterday,,"], "rows 303, 304"),
        ([HEADER, ROWS, "!end"], "row 302"),
        ([HEADER, ROWS[:9], "Second batch,,,", ROWS[9:]], "row 11"),
        ([HEADER, ROWS, ",Mean,3.5,", ",SD,1.2,"], "rows 302, 303"),
    ],
)
def test_other_rows_are_left_out_by_number(read, parts, named):
    with pytest.warns(InputWarning, match=f"left out {named}"):
        assert records(read(text(*parts))) == ROWS


@pytest.mark.parametrize(
    "row", [",S999,,", "b,,,", ",S999,,rare", "c,S999,1,new", ",Max,2,", "a,S 9 9,,"]
)
def test_a_sparse_or_rare_record_stays(read, row):
    assert records(read(text(HEADER, row, ROWS))) == [row, *ROWS]
    assert records(read(text(HEADER, ROWS, row))) == [*ROWS, row]


def test_text_without_a_label_stays(read):
    lines = [f"the pump at pier {n} leaks,{n % 2}" for n in range(30)] + [
        "it has been leaking for ever so long,"
    ]
    assert len(read(text("note,label", lines, "", "!!! it broke,"))) == 32


@pytest.mark.parametrize("transpose", [False, True])
def test_lines_of_metadata(read, transpose):
    above = ['!Title\t"A "quoted" study"', "", *['!Sample\t"a"\t"b"\t"c"'] * 250, "!begin"]
    body = ["id\tp\tq\tr", "u\t1\t2\t3", "v\t2\t5\t6", "w\t3\t6\t9"]
    table = read(text(above, body, "!end"), "genes.txt", transpose=transpose)
    assert [column.numbers().sum() for column in list(table.columns.values())[1:]] == [6, 13, 18]
    assert table.rows[0] == (2 if transpose else 255)


def test_a_repeated_header_in_another_order(read):
    with pytest.raises(InputError, match="row 302 repeats the header, with the columns in another"):
        read(text(HEADER, ROWS, "sample,label,grade,x", "S1,a,low,2"))


def test_names_that_no_row_has_cells_for(read):
    with pytest.warns(InputWarning, match="'Approve', 'Reject' at its end count as empty"):
        table = read(text(HEADER + ",Approve,Reject", ROWS, ROWS[0] + ",x"))
    assert records(table) == [row + ",," for row in ROWS] + [ROWS[0] + ",x,"]
