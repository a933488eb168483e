import pickle
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
import tzdata
from hypothesis import given
from hypothesis import strategies as st

import hometown
from hometown.core.dates import Period, clock_to_utc, utc_to_clock, zone_names, zone_rules
from hometown.io.posts.local_time import fill_times


@given(st.sampled_from(sorted(zone_names())), st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)))
def test_a_year_of_times_agrees_with_the_standard_library(name, start):
    zone, clocks = zone_rules(name), [start + timedelta(minutes=97 * step) for step in range(5_500)]
    instants = [clock.replace(tzinfo=UTC) for clock in clocks]
    shown = [instant.astimezone(zone).replace(tzinfo=None) for instant in instants]
    assert utc_to_clock(pl.Series(instants), name).to_list() == shown
    meant = [clock.replace(tzinfo=zone).astimezone(UTC) for clock in clocks]
    assert clock_to_utc(pl.Series(clocks), name).to_list() == meant


def test_the_second_of_a_change_and_a_far_year():
    change = datetime(2015, 3, 8, 8, tzinfo=UTC)
    times = pl.Series(
        [change - timedelta(microseconds=1), None, change, datetime(9000, 12, 1, 12, tzinfo=UTC)]
    )
    assert utc_to_clock(times, "America/Chicago").dt.hour().to_list() == [1, None, 3, 6]
    assert utc_to_clock(times.clear(), "America/Chicago").is_empty()


@pytest.mark.skipif(tzdata.IANA_VERSION < "2026f", reason="these rules came in 2026")
@pytest.mark.parametrize(
    ("zone", "lat", "lon", "hour"),
    [("America/Vancouver", 49.25, -123.1, 5), ("Africa/Casablanca", 33.5, -7.6, 12)],
)
def test_recent_changes_of_the_rules_hold(zone, lat, lon, hour):
    noon, clock = datetime(2027, 1, 1, 12, tzinfo=UTC), datetime(2027, 1, 1, hour)
    post = {"user": ["a"], "lat": lat, "lon": lon}
    filled = fill_times(pl.DataFrame(post | {"time": noon}), ["local_time"], by_account=False)
    assert filled["local_time"][0] == clock
    assert hometown.read_posts(pl.DataFrame(post | {"time": clock}), times=zone)["time"][0] == noon
    assert pickle.loads(pickle.dumps(Period.of(clock, None, times=zone))).start == noon
