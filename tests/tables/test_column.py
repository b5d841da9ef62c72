import numpy as np
import pytest

from robustkernel._tables.messages import InputError


@pytest.fixture
def numbers(read):
    def numbers(*cells, **options):
        text = "x\tname\n" + "".join(f"{cell}\ta\n" for cell in cells)
        return read(text, header=True, **options).columns["x"].numbers().tolist()

    return numbers


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "5"], [1.234, 5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234,5", "1\xa0234,5", "1,5E-3"], [1234.5, 1234.5, 0.0015]),
        (["\u22122", "(2.5)", "3-", "+4", " 5 "], [-2, -2.5, -3, 4, 5]),
        (["$1,200.50", "12%", "\uff11\uff12"], [1200.5, 0.12, 12]),
        (["NA", "?", "", "n/a", "None", "#N/A", "1"], [np.nan] * 6 + [1]),
    ],
)
def test_spellings(numbers, cells, expected):
    np.testing.assert_array_equal(numbers(*cells), expected)


def test_a_number_with_two_readings_needs_the_mark(numbers):
    with pytest.raises(InputError, match=r"row 3, column 'x': '1,234' could be 1.234 or 1234"):
        numbers("5", "1,234")
    assert numbers("5", "1,234", decimal=",") == [5, 1.234]
    assert numbers("5", "1,234", decimal=".") == [5, 1234]
    with pytest.raises(InputError, match="mixes decimal points and commas"):
        numbers("0.5", "0,5", "1,234")


@pytest.mark.parametrize(
    "cell", ["high", "0.1 kg", "1_000", "0x1F", "1.2.3", "inf", "1e999", "1e200"]
)
def test_a_stray_cell_is_named_and_can_be_declared_missing(numbers, cell):
    with pytest.raises(InputError, match=f"row 3, column 'x': '{cell}' is .* --missing"):
        numbers("1", cell, "2")
    np.testing.assert_array_equal(numbers("1", cell, missing=frozenset([cell])), [1, np.nan])


def test_a_row_of_units_is_named(numbers):
    with pytest.raises(InputError, match=r"row 2, column 'x': 'kg' .* If the row holds units"):
        numbers("kg", "1", "2")


def test_a_number_can_stand_for_a_gap(numbers):
    np.testing.assert_array_equal(numbers("1", "-999", missing=frozenset(["-999"])), [1, np.nan])
