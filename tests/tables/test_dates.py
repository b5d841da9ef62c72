import numpy as np
import pandas as pd
import pytest

from robustkernel._tables.dates import days_of
from robustkernel._tables.frames import from_frame
from robustkernel._tables.messages import InputError, InputWarning

TIMES = pd.Series(
    pd.to_datetime(["1999-01-25 00:30", "2024-02-03 12:05", None, "2031-12-01 23:59"])
)
DAYS = (TIMES - pd.Timestamp(0)) / pd.Timedelta(days=1)


def read(values, day_first=None):
    return days_of(from_frame(pd.DataFrame({"x": values})).columns["x"], day_first)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M +01:00",
        "%d.%m.%y %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y, %I:%M:%S %p UTC",
        "%A, %B %d, %Y at %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%dth of %B %Y %H:%M",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_written_dates(spelling):
    np.testing.assert_allclose(read(TIMES.dt.strftime(spelling)), DAYS, rtol=1e-12)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_stored_dates_keep_their_local_clock(zone):
    np.testing.assert_allclose(read(TIMES.dt.tz_localize(zone)), DAYS, rtol=1e-12)


def test_the_order_of_day_and_month_is_never_guessed():
    assert [read(["01/02/1970"], order)[0] for order in (True, False)] == [31, 1]
    assert read(["01/02/1970", "01/13/1970"], day_first=True).tolist() == [1, 12]
    with pytest.raises(InputError, match="row 1, column 'x': '01/02/1970' could have the day"):
        read(["01/01/1970", "01/02/1970"])


def test_what_is_no_date_is_named():
    with pytest.warns(InputWarning, match="row 1, column 'x': '2024-02-30' is not a date"):
        assert np.isnan(read(["2024-02-29", "2024-02-30"])).tolist() == [False, True]
