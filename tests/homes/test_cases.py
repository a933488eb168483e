"""Small inputs whose right answer is plain."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from homes.people import HOME, HOTEL, MONDAY, WORK, commuter, posts_at

import hometown
from hometown.core.geo import distance_m, moved
from hometown.simulate.geotags import simulate_geotags


def homes(*tables, **options):
    return hometown.find_homes(pl.concat(tables), **{"times": "local", **options})


def is_at(table, point, user="a"):
    row = table.row(by_predicate=pl.col("user") == user, named=True)
    return row["lat"] is not None and distance_m(row["lat"], row["lon"], *point) < 30


@pytest.mark.parametrize("hour", [22, 23, 25])
def test_ten_nights_in_one_place_are_a_home(hour):
    assert is_at(homes(posts_at(HOME, range(10), [hour])), HOME)


def test_three_nights_beat_one_busy_afternoon():
    afternoon = posts_at(WORK, [0], np.arange(13, 18, 0.5))
    assert is_at(homes(afternoon, posts_at(HOME, range(3), [23])), HOME)


def test_an_office_is_not_given_as_a_home():
    office = posts_at(WORK, [day for day in range(60) if day % 7 < 5], [10, 13, 16])
    assert homes(office).select("lat", "status").rows() == [(None, "unknown: no place looks like a home")]
    assert is_at(homes(office, min_probability=0), WORK)


@pytest.mark.parametrize(("first", "second"), [(23, 12), (23, 23), (2, 22)])
def test_one_post_each_gives_a_row_and_a_reason(first, second):
    table = homes(posts_at(HOME, [0], [first], "a"), posts_at(WORK, [0], [second], "b"))
    assert table.columns[:5] == ["user", "lat", "lon", "probability", "status"]
    assert table.select("user", "lat", "status").rows() == [
        (user, None, "unknown: too few posts") for user in "ab"
    ]


@pytest.mark.parametrize("days", [7, 30, 200])
def test_utc_times_are_read_on_the_local_clock(days):
    night, noon = (35.70, 139.70), (35.66, 139.76)
    assert is_at(
        homes(posts_at(night, range(days), [14]), posts_at(noon, range(days), [2]), times="utc"), night
    )


def test_a_home_on_the_antimeridian_stays_there():
    east, west = (-16.8, 179.9999), (-16.8, -179.9999)
    assert is_at(
        homes(posts_at(east, range(0, 30, 2), [23]), posts_at(west, range(1, 30, 2), [23])), (-16.8, 180)
    )


def test_ids_stay_text(tmp_path):
    ids = ["007", "7", "1152921504606846977", "1152921504606846978"]
    pl.concat(commuter(user) for user in ids).write_csv(tmp_path / "posts.csv")
    assert sorted(hometown.find_homes(tmp_path / "posts.csv", times="local")["user"]) == sorted(ids)


def track(start_hour, seconds=5, points=3_000):
    lat, lon = moved(*WORK, north_m=np.arange(points) * 12.0, east_m=0)
    times = [MONDAY + timedelta(hours=start_hour, seconds=seconds * point) for point in range(points)]
    return pl.DataFrame({"user": "a", "time": times, "lat": lat, "lon": lon})


NUISANCES = {
    "null island": posts_at((0.0, 0.0), range(300), [1, 23]),
    "missing points": posts_at((float("nan"), float("nan")), range(300), [23]),
    "one row many times": pl.concat([posts_at(HOTEL, [3], [23])] * 500),
    "a week's holiday": posts_at(HOTEL, range(100, 107), np.arange(7, 26, 0.5)),
    "a fortnight's holiday": posts_at(HOTEL, range(100, 114), np.arange(7, 26, 1.5)),
    "three weeks of nights away": posts_at(HOTEL, range(100, 121), [0.5, 7, 22, 23.2]),
    "a week's stay across town": posts_at((41.7, -87.7), range(100, 107), np.arange(7, 26, 0.5)),
    "a fortnight's stay across town": posts_at((41.7, -87.7), range(100, 114), [0.5, 7, 22, 23.2]),
    "a logger left on for a night": posts_at(HOTEL, [50], np.arange(20, 32, 0.005)),
    "night drives": pl.concat(track(24 * day + 22) for day in range(0, 60, 10)),
}


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_nuisances_do_not_move_a_home(nuisance):
    assert is_at(homes(commuter(), NUISANCES[nuisance]), HOME)


def test_a_shared_town_centre_changes_nothing(caplog):
    people = [commuter(f"u{number}", (41.9 + number / 100, -87.7)) for number in range(20)]
    rng = np.random.default_rng(0)  # their own points are GPS fixes, so the shared one is no block of flats
    people = [own.with_columns(pl.col("lat") + rng.normal(0, 1e-4, own.height)) for own in people]
    cross_posts = [posts_at((41.85, -87.65), range(150), [1, 23], f"u{number}") for number in range(20)]
    tagged, plain = homes(*people, *cross_posts), homes(*people)
    assert tagged["user", "lat", "lon", "status"].equals(plain["user", "lat", "lon", "status"])
    assert tagged["probability"].to_list() == pytest.approx(plain["probability"].to_list(), abs=0.02)
    assert "at the point of a town" in caplog.text


def test_a_household_on_one_exact_point_has_a_home():
    table = homes(*(posts_at(HOME, range(30), [23], f"u{number}") for number in range(4)))
    assert table["lat"].to_list() == [HOME[0]] * 4


def test_many_posts_on_one_spot_are_one_home():
    rng = np.random.default_rng(0)
    north_m, east_m = rng.uniform(-35, 35, (2, 200_000))
    lat, lon = moved(*HOME, north_m=north_m, east_m=east_m)
    times = np.datetime64("2000-01-01", "us") + np.arange(200_000) * np.timedelta64(61, "m")
    assert is_at(homes(pl.DataFrame({"user": "a", "time": times, "lat": lat, "lon": lon})), HOME)


def test_an_account_keeps_its_home_alone_or_in_company():
    assert is_at(homes(commuter()), HOME)
    assert is_at(homes(commuter(), *(commuter(f"u{n}", (42 + n / 50, -87.7)) for n in range(10))), HOME)


@pytest.mark.parametrize("days", [range(10), range(90), range(0, 90, 3), range(0, 300, 5)], ids=str)
@pytest.mark.parametrize(("at_home", "at_work"), [([23], []), ([2], [12]), ([7, 22], [10, 14]), ([], [12])])
def test_a_town_of_identical_habits(days, at_home, at_work):
    """Estimating the share with a home magnifies any wrong lean that all accounts have in common."""
    spots = ((HOME, at_home), (WORK, at_work))
    people = (
        posts_at((lat + n / 200, lon), days, hours, f"u{n}")
        for n in range(30)
        for (lat, lon), hours in spots
        if hours
    )
    probability = homes(*people)["probability"]
    assert probability.min() > 0.85 if at_home else probability.max() < 0.1


def test_a_corpus_without_points_is_sent_to_areas():
    with pytest.raises(hometown.InputError, match="find_areas"):
        homes(posts_at((0.0, 0.0), range(5), [23]))


def test_pandas_in_pandas_out():
    assert isinstance(hometown.find_homes(commuter().to_pandas(), times="local"), pd.DataFrame)


@pytest.mark.parametrize("share_at_home", [0.25, 1])
def test_probabilities_add_up_to_the_hits_in_a_simulated_town(share_at_home):
    lat, lon = np.random.default_rng(5).normal([-34.6, -58.4], 0.05, (1_500, 2)).T
    truth = pl.DataFrame({"user": np.arange(1_500).astype(str), "lat": lat, "lon": lon})
    posts = simulate_geotags(truth, seed=99, posts_at_home=share_at_home).rename({"local_time": "time"})
    found = homes(posts, min_probability=0).join(truth, on="user")
    hits = distance_m(found["lat"], found["lon"], found["lat_right"], found["lon_right"]) < 100
    assert hits.mean() > 0.6 * share_at_home
    # Where everyone posts from home the probabilities run low, as docs/homes.md says.
    assert -0.1 < found["probability"].mean() - hits.mean() < 0.05
