import datetime
import decimal
import io
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError

ID = uuid.UUID(int=2**100 + 5)


def column(values, missing=()):
    return from_frame(pd.DataFrame({"x": values}), ["x"], missing).columns["x"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12345678900.0, np.nan, 0.5], ["12345678900", "", "0.5"]),
        (np.float32([0.1, 3]), ["0.1", "3"]),
        (np.uint64([2**64 - 1]), ["18446744073709551615"]),
        ([ID, None, 2**70], [str(ID), "", str(2**70)]),
        (
            pd.to_datetime(["2024-05-01 00:00", "2024-05-01 09:30"]),
            ["2024-05-01", "2024-05-01 09:30:00"],
        ),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
        (pd.cut([1, 3, 9], [0, 2, 4]), ["(0, 2]", "(2, 4]", ""]),
        (pd.Categorical([True, None, False]), ["True", "", "False"]),
    ],
)
def test_values_as_text(values, expected):
    assert column(values).texts.by_row().tolist() == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            [1.234, "0,5", "1.234", decimal.Decimal("2.125"), "NA"],
            [1.234, 0.5, 1234, 2.125, np.nan],
        ),
        (pd.arrays.SparseArray([0, 2.5]), [0, 2.5]),
        (pd.Categorical([1.234, 5]), [1.234, 5]),
        (["06:00", "18:00", "12:00 AM", "12:00:00 PM", "6:00pm"], [0.25, 0.75, 0, 0.5, 0.75]),
        (["true", "FALSE", "?"], [1, 0, np.nan]),
        (
            ["36:00:00", "-6:00:00", "PT12H", "-1 day, 18:00:00", "2 days"],
            [1.5, -0.25, 0.5, -0.25, 2],
        ),
    ],
)
def test_values_as_numbers(values, expected):
    np.testing.assert_array_equal(column(values).numbers(), expected)


@pytest.mark.parametrize(
    "values", [[45, datetime.timedelta(hours=1)], ["45", "01:00:00"], [2, True]]
)
def test_a_duration_or_boolean_among_numbers_is_a_fault(values):
    with pytest.raises(InputError, match=r"row 1, column 'x': .* is not a number"):
        column(values).numbers()


@pytest.mark.parametrize(
    "values",
    [
        [-999.9, -99.0, 1],
        np.float32([-999.9, -99, 1]),
        ["-999.90", "-9.9e1", "1"],
        ["-999,9", " -99,00 ", "1"],
        [-999.9, "-99.0", 1],
        pd.Categorical([-999.9, -99, 1]),
    ],
)
def test_codes_for_a_gap_match_by_value(values):
    found = column(values, ["-999.9", "-99"])
    np.testing.assert_array_equal(found.numbers(), [np.nan, np.nan, 1])
    assert found.texts.by_row().tolist() == ["", "", "1"]


@pytest.mark.parametrize("values", [[True, False], ["True", "False"], ["1 days", "0 days"]])
def test_codes_leave_booleans_and_durations_alone(values):
    assert column(values, ["0", "1"]).numbers().tolist() == [1, 0]


def test_uuids_in_parquet(read):
    file, raw = io.BytesIO(), pa.array([ID.bytes, None], pa.binary(16))
    typed = raw.cast(pa.uuid()) if hasattr(pa, "uuid") else raw  # from pyarrow 18
    pq.write_table(pa.table({"id": typed, "raw": raw}), file)
    columns = read(file.getvalue(), "a.parquet").columns.values()
    assert [each.texts.values for each in columns] == [[str(ID), ""]] * 2
