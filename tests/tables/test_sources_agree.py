"""One table gives one matrix, whichever way it was stored."""

import datetime
import io
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from robustkernel._models.training import Roles, prepare
from robustkernel._tables.frames import from_frame

pytestmark = pytest.mark.filterwarnings("ignore::robustkernel._tables.messages.InputWarning")

ROWS = 8
NUMERIC = ["clock", "count", "flag", "huge", "plain", "tiny", "wait"]
MISSING = frozenset({"-999"})
WORDS = ["red", "Zürich", "a, b", 'say "so"', "=1+1", "+", "None"]


def column(values, *first):
    """`first` keeps a column from being empty or constant."""
    size = ROWS - len(first)
    return st.lists(st.none() | values, min_size=size, max_size=size).map([*first].__add__)


def numbers(exponent):
    # openpyxl writes only 16 digits.
    values = st.integers(-(10**12), 10**12).map(lambda digits: float(f"{digits}e{exponent - 12}"))
    return column(values | st.just(-999.0), float(f"1.234e{exponent}"), float(f"-5e{exponent}"))


SECOND = datetime.timedelta(seconds=1)
TABLES = st.fixed_dictionaries(
    {
        "tiny": st.integers(-100, -3).flatmap(numbers),
        "plain": st.integers(-2, 5).flatmap(numbers),
        "huge": st.integers(6, 100).flatmap(numbers),
        "count": column(st.integers(-(10**14), 10**14) | st.just(-999), 0, 10**13),
        "flag": column(st.booleans(), True, False),
        "wait": column(st.integers(-(10**7), 10**7).map(SECOND.__mul__), SECOND, 90_000 * SECOND),
        "clock": column(
            st.times().map(lambda t: t.replace(microsecond=0)), datetime.time(9, 30)
        ).map(lambda times: [*times[:-1], datetime.time(23, 0, 5)]),
        "day": column(
            st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)),
            datetime.date(2024, 2, 29),
        ),
        "word": column(st.sampled_from(WORDS), "red", "+"),
    }
)


def as_workbook(columns):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    for cell in list(book.active.columns)[list(columns).index("word")]:
        # Text, not a formula.
        cell.data_type = "s"
    book.save(file)
    return file.getvalue()


def expected_matrix(columns):
    def value(cell):
        if isinstance(cell, datetime.time):
            return 3600 * cell.hour + 60 * cell.minute + cell.second
        if isinstance(cell, datetime.timedelta):
            return cell.total_seconds()
        return None if cell == -999 else cell

    X = np.array([[value(cell) for cell in columns[name]] for name in NUMERIC], dtype=float).T
    gaps, filled = np.isnan(X), np.nansum(abs(X) > 0, axis=0)
    mostly_zero = 2 * filled < (~gaps).sum(axis=0)
    X = np.where(gaps, np.nanmean(X, axis=0), X)
    entries = np.sqrt((X.var(axis=0) + X.mean(axis=0) ** 2) * (~gaps).sum(axis=0) / filled)
    scales = np.maximum(X.std(axis=0), mostly_zero * entries / 2)
    flags = dict.fromkeys(tuple(each) for each in gaps.T if each.sum() >= 5)
    words = [np.equal(columns["word"], w) for w in sorted(set(columns["word"]) - {None})]
    return np.column_stack([(X - ~mostly_zero * X.mean(axis=0)) / scales, *flags, *words])


@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(TABLES, st.sampled_from(["s", "ms", "us", "ns"]))
def test_any_pairing_of_sources_gives_the_same_matrix(read, columns, unit):
    columns = {**dict(sorted(columns.items())), "label": [True, False] * (ROWS // 2)}
    objects = pd.DataFrame(columns, dtype=object)
    dtypes = dict.fromkeys(["tiny", "plain", "huge"], float) | {"count": "Int64", "flag": "boolean"}
    frame = objects.astype(dtypes | {"wait": f"timedelta64[{unit}]", "day": "datetime64[ms]"})
    tables = [
        from_frame(frame, columns, MISSING),
        from_frame(objects, columns, MISSING),
        read(frame.to_csv(index=False), missing=MISSING),
        read(frame.to_csv(index=False, sep=";", decimal=","), missing=MISSING),
        read(as_workbook(columns), "data.xlsx", missing=MISSING),
        read(frame.to_parquet(), "data.parquet", missing=MISSING),
    ]
    fitted = [prepare(table, Roles("label"), {}) for table in tables]
    assert {tuple(rows.y) for rows in fitted} == {("True", "False") * (ROWS // 2)}
    encoder, expected, _ = fitted[0].encode()
    assert encoder.names == (*NUMERIC, "word", "day")
    plain = encoder.positions((*NUMERIC, "word"))
    np.testing.assert_allclose(expected[:, plain], expected_matrix(columns), atol=1e-9)
    for encoder, table in product([rows.encode().encoder for rows in fitted], tables):
        np.testing.assert_allclose(encoder.transform(table), expected, atol=1e-9)
