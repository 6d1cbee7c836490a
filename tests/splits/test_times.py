from datetime import UTC, date, datetime

import polars as pl
import pytest

from holdout_service.messages import FileRefused
from holdout_service.splits.times import read_times


def read(values, time_format=None):
    return read_times(pl.Series("when", values), time_format).dt.to_string("%F %T%.f").to_list()


@pytest.mark.parametrize(
    "value",
    [
        *["2024-12-31", " 2024/12/31 ", "2024.12.31", "20241231", 20241231, "2025-W01-2"],
        *["31/12/2024", "12/31/2024", "31.12.2024", "31-12-24", "12/31/24", "12/31/2024 12:00 AM"],
        *["Dec 31 2024", "December 31st, 2024", "31-Dec-2024", "31-DEC-24", "Tue, 31 Dec 2024"],
        *[1735603200, 1735603200.0, "1735603200000", 1735603200 * 10**6, 1735603200 * 10**9],
        date(2024, 12, 31),
    ],
)
def test_a_day_is_read_however_it_is_spelled(value):
    assert read([value, None]) == ["2024-12-31 00:00:00", None]


@pytest.mark.parametrize(
    "value",
    [
        *["2024-12-31T18:30:00", "2024-12-31 18:30", "2024-12-31T18:30:00.000Z", 20241231183000],
        *["2025-01-01T00:00:00+05:30", "2024-12-31 13:30:00-0500", "2024-12-31 19:30:00+01"],
        *[
            "31/12/2024 18:30",
            "12/31/2024 6:30:00 PM",
            "Dec 31, 2024 at 6:30 p.m.",
            "31.12.2024, 18:30",
        ],
        *["Tue Dec 31 10:30:00 PST 2024", "Tue Dec 31 18:30:00 +0000 2024", "20241231T183000Z"],
        *[
            "Tue, 31 Dec 2024 18:30:00 GMT",
            "2024-12-31 18:30:00 UTC",
            "2024-12-31 19:30:00 +0100 CET",
        ],
        *["2025-01-01 03:30 JST", "2024-12-31 12:30 CST", "2024-12-31 21:30 EEST"],
        datetime(2024, 12, 31, 18, 30, tzinfo=UTC),
    ],
)
def test_a_clock_is_read_in_its_zone(value):
    assert read([value]) == ["2024-12-31 18:30:00"]


@pytest.mark.parametrize(
    "value", ["2024-10", "Oct 2024", "10/2024", 202410, "2024Q4", "Q4 2024", "1.10.2024"]
)
def test_a_month_or_quarter_is_its_first_day(value):
    assert read([value]) == ["2024-10-01 00:00:00"]


def test_one_telling_date_settles_the_order_for_the_column():
    assert read(["01/02/2024", "13/02/2024"])[0].startswith("2024-02-01")
    assert read(["01/02/2024", "02/13/2024"])[0].startswith("2024-01-02")


def test_a_format_settles_what_is_ambiguous():
    assert read(["01/02/2024"], "%m/%d/%Y") == ["2024-01-02 00:00:00"]
    assert read_times(pl.Series([1999, 2000]), "number").to_list() == [1999.0, 2000.0]


@pytest.mark.parametrize(
    ("values", "time_format", "code", "says"),
    [
        (["07/08/2019", "09/08/2019"], None, "ambiguous_time", "day or the month first"),
        (["27/08/2019", "08/27/2019"], None, "ambiguous_time", "in one way"),
        (["2019-08-07", "secret"], None, "unreadable_time", "not a time"),
        (["2019-08-07", "2019-02-30"], None, "unreadable_time", "not a time"),
        (["2019-08-07", "2019-08-07 27:00"], None, "unreadable_time", "not a time"),
        (["2019-08-07", "Aug 27"], None, "unreadable_time", "not a time"),
        (["2019-08-07", "2019-08-07 10:00 IST"], None, "unreadable_time", "not a time"),
        (["2019-08-07"], "%d/%m/%Y", "unreadable_time", "not a time"),
        (["2019-08-07"], "%Q", "unreadable_time", "not a time"),
    ],
)
def test_unclear_times_are_refused_without_quoting_them(values, time_format, code, says):
    with pytest.raises(FileRefused, match=says) as refusal:
        read(values, time_format)
    assert refusal.value.problems[0].code == code
    assert not any(value in refusal.value.message for value in values)
