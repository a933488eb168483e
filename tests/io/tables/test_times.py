from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown import InputError
from hometown.core.dates import Period
from hometown.io.tables.times import date_orders, parse_times

TIMES = st.datetimes(datetime(1995, 1, 1), datetime(2029, 1, 1)).map(lambda time: time.replace(microsecond=0))
CLOCK_SPELLINGS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
    "%d-%m-%y %H:%M:%S",
    "%d.%m.%Y, %H:%M:%S",
    "%d-%b-%y %H:%M:%S",
    "%A, %B %d, %Y at %I:%M:%S %p",
    "%Y年%m月%d日 %H:%M:%S",
    "%Y%m%d%H%M%S",
]
ZONED_SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S%z",
    "%Y-%m-%d %H:%M:%S.%f %z",
    "%a %b %d %H:%M:%S %z %Y",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a %b %d %Y %H:%M:%S GMT%z (Some Time)",
    "%Y%m%dT%H%M%S%z",
]


@given(st.lists(st.tuples(TIMES, st.sampled_from(CLOCK_SPELLINGS)), min_size=1, max_size=6))
def test_times_with_no_zone(cases):
    instants, clocks = parse_times(pl.Series([time.strftime(spelling) for time, spelling in cases]), "dmy")
    assert (instants.count(), clocks.to_list()) == (0, [time for time, _ in cases])


@given(
    st.lists(st.tuples(TIMES, st.sampled_from(ZONED_SPELLINGS), st.integers(-24, 28)), min_size=1, max_size=6)
)
def test_mixed_offsets(cases):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=30 * ahead))) for time, _, ahead in cases]
    texts = [time.strftime(spelling) for time, (_, spelling, _) in zip(times, cases, strict=True)]
    assert parse_times(pl.Series(texts)).instants.to_list() == times


@given(TIMES, st.sampled_from([1, 10**3, 10**6, 10**9]), st.sampled_from([int, str, "{}.0".format]))
def test_epoch_numbers(time, per_second, kind):
    time = time.replace(tzinfo=UTC)
    (found,) = parse_times(pl.Series([kind(int(time.timestamp()) * per_second)])).instants
    assert abs(found - time) <= timedelta(microseconds=1)


def test_midnight_on_a_twelve_hour_clock_among_other_spellings():
    texts = ["2019-03-04 00:00", "March 4, 2019 12:00:00 AM", "2019-03-04 00:00 AM"]
    assert parse_times(pl.Series(texts)).clocks.to_list() == [datetime(2019, 3, 4)] * 3


def test_a_spreadsheets_count_of_days():
    assert parse_times(pl.Series(["43528.416666667"])).clocks.to_list() == [datetime(2019, 3, 4, 10)]


@pytest.mark.parametrize(
    "text", ["1.55169E+12", "2019-02-30 10:00", "2019-03-04 25:00", "10:00", "12", "soon"]
)
def test_what_is_no_time(text):
    assert [times.count() for times in parse_times(pl.Series([text]), "dmy")] == [0, 0]


def test_a_period_includes_its_last_day():
    period = Period.of("2024-03-01", "2024-03-31")
    assert (period.start, period.end) == (datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 4, 1, tzinfo=UTC))
    for start, end in [("01/02/2024", None), ("2024-03-02", "2024-03-01")]:
        with pytest.raises(InputError, match="`start`"):
            Period.of(start, end)


@pytest.mark.parametrize(
    "text",
    ["2019-03-04 24:00", "Mar. 5, 2019 12:00 a.m.", "5th of March 2019", "２０１９/３/５ ０:００:００,０"],
)
def test_rare_spellings_of_one_midnight(text):
    assert parse_times(pl.Series([text])).clocks.to_list() == [datetime(2019, 3, 5)]


def test_ten_digits_are_a_date_and_an_hour_in_any_year():
    times = parse_times(pl.Series([1995010203, 2024033118, 2099123123]))
    assert times.clocks.to_list() == [
        datetime(1995, 1, 2, 3),
        datetime(2024, 3, 31, 18),
        datetime(2099, 12, 31, 23),
    ]


@pytest.mark.parametrize("year", [16, 31])
def test_no_short_year_is_too_late_to_come_first(year):
    assert date_orders(pl.Series([f"{year}/01/04", f"{year}/01/05"])) == {None: 0}
