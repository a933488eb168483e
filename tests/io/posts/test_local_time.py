from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import tzfpy

from hometown.core.dates import zone_rules
from hometown.io.posts.local_time import fill_times

CHICAGO = {"lat": 41.9, "lon": -87.7}


@pytest.mark.parametrize(
    ("south", "north", "west", "east"),
    [(-90, 90, -180, 180), (41, 42, -87.6, -86), (32.4, 32.7, -117.2, -114), (-28.3, -28.1, 153.3, 153.6)],
    ids=["the world", "Indiana", "the Mexican border", "the Gold Coast"],
)
@pytest.mark.parametrize("days", [200, 6_000])
def test_local_times_match_a_lookup_for_each_post(south, north, west, east, days):
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(south, north, 2_000), rng.uniform(west, east, 2_000)
    times = [
        datetime.fromtimestamp(second, UTC)
        for second in rng.integers(1.2e9, 1.2e9 + days * 86_400, 2_000).tolist()
    ]
    posts = fill_times(
        pl.DataFrame({"user": "a", "time": times, "lat": lat, "lon": lon}), ["local_time"], by_account=False
    )
    zones = map(zone_rules, map(tzfpy.get_tz, lon, lat))
    expected = [time.astimezone(zone).replace(tzinfo=None) for time, zone in zip(times, zones, strict=True)]
    assert posts["local_time"].to_list() == expected


def test_clock_times_across_daylight_saving():
    clocks = [datetime(2015, 3, 7, 23), datetime(2015, 3, 8, 2, 30), datetime(2015, 11, 1, 1, 30)]
    posts = fill_times(
        pl.DataFrame({"user": "a", "local_time": clocks, **CHICAGO}), ["time"], by_account=False
    )
    assert posts["time"].dt.to_string("%d %H:%M").to_list() == ["08 05:00", "08 08:30", "01 06:30"]


def test_a_post_without_a_point_takes_its_accounts_zone():
    noon = datetime(2015, 1, 5, 12, tzinfo=UTC)
    rows = {"user": ["a", "a", "b"], "time": noon, "lat": [41.9, None, None], "lon": [-87.7, None, None]}
    assert fill_times(pl.DataFrame(rows), ["local_time"], by_account=True)[
        "local_time"
    ].dt.hour().to_list() == [6, 6, None]
