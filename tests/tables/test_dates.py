from datetime import date, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrid.errors import MridError
from mrid.tables.dates import parse_times

DAY = datetime(2020, 1, 25)


def parse(dates, times=None, order=None):
    """Each row's moment, or None. Rows are numbered as in a file with a header."""
    index = range(2, 2 + len(dates))
    days = parse_times(pd.Series(dates, index), times and pd.Series(times, index), order)["time"]
    assert days.index.tolist() == list(index)
    return [None if pd.isna(day) else datetime(1970, 1, 1) + timedelta(seconds=round(day * 86400)) for day in days]


@pytest.mark.parametrize(
    "text",
    [
        *("2020-01-25", "2020/1/25", "2020.01.25", "20200125", "20200125.0", "43855", "2020年1月25日"),
        *("25/01/2020", "25.1.2020", "25-01-2020", "1/25/2020", "1/25/20"),
        *("25 Jan 2020", "25-JAN-20", "25JAN2020", "January 25, 2020", "Sat, Jan. 25th 2020", "25th of January 2020"),
    ],
)
def test_any_usual_spelling_of_a_date(text):
    assert parse([text]) == [DAY]


@pytest.mark.parametrize(
    "text",
    [
        *("2020-01-25 14:30", "2020-01-25T14:30:00.000Z", "2020-01-25T16:30:00+02:00", "2020-01-25 09:30:00 -0500"),
        *("1/25/2020 2:30 PM", "25JAN2020:14:30:00", "20200125143000", "20200125T1430", "43855.604166667"),
    ],
)
def test_a_date_with_its_time(text):
    assert parse([text]) == [DAY.replace(hour=14, minute=30)]


@pytest.mark.parametrize(
    "times",
    [
        ["0:07", "9:30", "14:05:00"],
        ["12:07 AM", "9:30 a.m.", "2:05pm"],
        ["0h07", "09h30", "14h05"],
        ["7", "930", "1405"],
        ["0007", "0930", "1405"],
        ["000700", "093000", "140500"],
        ["700.25", "93000.0", "140500.12300000002"],
        ["0.07", "9.3", "14.05"],
        ["0.00486111", "0.39583333", "0.58680556"],
        ["1899-12-30 00:07:00", "1899-12-30 09:30:00", "1899-12-30 14:05:00"],
    ],
)
def test_any_usual_spelling_of_a_time_column(times):
    expected = [DAY.replace(minute=7), DAY.replace(hour=9, minute=30), DAY.replace(hour=14, minute=5)]
    assert parse(["2020-01-25"] * 3, times) == expected


def test_a_blank_time_is_the_dates_own_or_midnight():
    assert parse(["2020-01-25 09:00", "2020-01-25"], ["", "NA"]) == [DAY.replace(hour=9), DAY]


@pytest.mark.parametrize("text", ["", None, "N/A", "unknown", "2020", "2020.0", "Jan 2020", "2020-01", "Jan 25"])
def test_nothing_is_filled_in(text):
    assert parse([text, "2020-01-25"], ["09:30", ""]) == [None, DAY]


def test_the_setting_or_one_clear_cell_settles_the_order_of_the_whole_column():
    assert parse(["01/02/2020"], order="day_first") == [datetime(2020, 2, 1)]
    assert parse(["01/02/2020"], order="month_first") == [datetime(2020, 1, 2)]
    assert parse(["01/02/2020", "25/01/2020"]) == [datetime(2020, 2, 1), DAY]
    assert parse(["01/02/2020", "01/25/2020"]) == [datetime(2020, 1, 2), DAY]
    assert parse(["2020-01-02", "03/03/2020"], order="day_first") == [datetime(2020, 1, 2), datetime(2020, 3, 3)]


@pytest.mark.parametrize(
    ("dates", "order", "cause"),
    [
        (["03/03/2020", "01/02/2020"], None, r"day first or month first \(row 3"),
        (["2020-01-25", "1.2.2020"], None, r"day first or month first \(row 3"),
        (["25/01/2020", "01/25/2020"], "day_first", "mixed: row 2 has the day first, and row 3 the month"),
        (["25/01/2020"], "month_first", "Row 2: the date does not exist"),
        (["20-01-25", "20-02-03"], None, "two-digit years"),
        (["25/01/2020", "2020-03-02", "2020-04-02", "2020-11-02", "13/02/2020"], None, "swapped day and month"),
    ],
)
def test_a_doubtful_order_is_refused_naming_the_setting(dates, order, cause):
    with pytest.raises(MridError, match=rf"{cause}.*") as caught:
        parse(dates, order=order)
    assert "data.date_order" in str(caught.value)


@pytest.mark.parametrize(("last", "order"), [("2020-02-13", None), ("01/02/2020", None), ("", "day_first")])
def test_mixed_spellings_are_read_when_no_spreadsheet_could_have_mixed_them_or_the_user_says_so(last, order):
    moments = parse(["25/01/2020", "2020-03-02", "2020-04-02", "2020-11-02", last], order=order)
    assert moments[:2] == [DAY, datetime(2020, 3, 2)]


@pytest.mark.parametrize("text", ["2020-02-30", "31/31/2020", "25012020", "2020-01-25 25:00", "Ms Secret", "17"])
def test_what_is_no_date_is_refused_by_its_row_and_never_quoted(text):
    with pytest.raises(MridError, match="Row 3: the date is not a real one") as caught:
        parse(["2020-01-25", text])
    assert text not in str(caught.value)


@pytest.mark.parametrize("text", ["25:00", "9:75", "13:00 pm", "975", "noon"])
def test_what_is_no_time_is_refused_by_its_row(text):
    with pytest.raises(MridError, match="Row 2: the time is not a real one"):
        parse(["2020-01-25"], [text])


@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"]),
)
def test_a_column_is_read_right_or_refused_until_its_order_is_stated(days, spelling):
    texts, expected = [day.strftime(spelling) for day in days], [datetime(*day.timetuple()[:3]) for day in days]
    assert parse(texts, order="month_first" if spelling.startswith("%m") else "day_first") == expected
    try:
        assert parse(texts) == expected
    except MridError as error:
        assert "data.date_order" in str(error)
        assert spelling[2] in "/."


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["19-Mar-21", "21-Mar-20", "20-Jan-05"], "two-digit years"),
        (["19-Mar-21", "21-Mar-20"], "two-digit years"),
        (["19/03/21", "21/02/20"], "two-digit years"),
        (["12520", "20320", "10121"], "Row 2: the date is a number that a spreadsheet would put before 1970"),
        (["41520", "50120.0", "90321"], r"serial numbers, or the digits .*\(row 2"),
        (["51020", "61219"], "serial numbers, or the digits"),
    ],
)
def test_short_dates_that_could_run_backwards_are_refused(dates, cause):
    with pytest.raises(MridError, match=cause):
        parse(dates)


def test_short_dates_are_read_when_the_column_or_the_setting_leaves_no_doubt():
    assert parse(["25-Jan-20", "03-Feb-20"]) == [DAY, datetime(2020, 2, 3)]
    assert parse(["19-Mar-21", "21-Mar-20"], order="day_first") == [datetime(2021, 3, 19), datetime(2020, 3, 21)]
    assert parse(["41520", "43855"]) == [datetime(2013, 9, 3), DAY]


def test_times_become_utc_only_for_a_patient_whose_times_all_have_a_zone():
    dates = pd.Series(["2020-01-25T21:00:00-05:00", "2020-01-25", "2020-01-25T19:00:00-05:00", "2020-01-26T06:00Z"])
    found = parse_times(dates, None, None, patients=pd.Series(["a", "a", "b", "b"]))
    assert (found["time"] - found["time"][1]).tolist() == [21 / 24, 0, 1, 1.25]
    assert found["day_only"].tolist() == [False, True, False, False]
