"""How people post, who shares their building and how fine their points are, in simulated towns."""

from datetime import datetime, timedelta

import h3
import numpy as np
import polars as pl
import pytest

import hometown
from hometown.core.geo import METRES_PER_DEGREE, distance_m, moved
from hometown.homes.methods.ranker.network import BUNDLED
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import simulate_town
from hometown.simulate.tracks import simulate_tracks

TRUTH = simulate_town(1_000, seed=3).homes.select("user", "lat", "lon")


def timed(posts):
    return posts.select("user", pl.col("local_time").alias("time"), "lat", "lon")


POSTS = timed(simulate_geotags(TRUTH, seed=4))


def homes(posts, truth=TRUTH, **options):
    found = hometown.find_homes(posts, times="local", **options).join(truth, on="user", how="left")
    error_m = distance_m(found["lat"], found["lon"], found["lat_right"], found["lon_right"])
    return found.with_columns(is_right=error_m <= 100, is_found=pl.col("status") == "found")


@pytest.fixture(scope="module")
def usual():
    return homes(POSTS)


@pytest.mark.parametrize(("share", "minutes"), [(0.1, 10), (0.5, 10), (0.5, 1), (1, 25)])
def test_repeated_posts_change_no_answer(usual, share, minutes):
    again = POSTS.sample(fraction=share, seed=1).with_columns(pl.col("time") + timedelta(minutes=minutes))
    bursty = homes(pl.concat([POSTS, again]))
    assert bursty["is_found"].sum() == pytest.approx(usual["is_found"].sum(), rel=0.02)
    assert (bursty["probability"] - usual["probability"]).abs().mean() < 0.02


@pytest.mark.parametrize(
    ("minutes_apart", "days"), [(1, 7), (5, 7), (5, 60), (30, 21), (90, 7), (120, 7), (120, 365)]
)
def test_a_track_gives_the_home_at_any_rate_and_length(minutes_apart, days):
    found = homes(timed(simulate_tracks(TRUTH.head(60), seed=7, days=days, minutes_apart=minutes_apart)))
    assert found["is_right"].mean() >= 0.9
    assert found["probability"].mean() > 0.85


@pytest.mark.parametrize(("noise_m", "hours"), [(70, (0, 23)), (15, (8, 21))], ids=["poor fixes", "by day"])
def test_a_poor_track_still_gives_the_home(noise_m, hours):
    fixes = timed(simulate_tracks(TRUTH.head(60), seed=7, days=90, minutes_apart=30, noise_m=noise_m))
    assert homes(fixes.filter(pl.col("time").dt.hour().is_between(*hours)))["is_right"].mean() > 0.7


def with_noise(posts, noise_m):
    north_m, east_m = np.random.default_rng(0).normal(0, noise_m, (2, posts.height))
    lat, lon = moved(posts["lat"].to_numpy(), posts["lon"].to_numpy(), north_m=north_m, east_m=east_m)
    return posts.with_columns(lat=pl.Series(lat, nan_to_null=True), lon=pl.Series(lon, nan_to_null=True))


@pytest.mark.parametrize("noise_m", [60, 100, 200])
def test_noise_that_was_added_for_privacy_leaves_honest_probabilities(usual, noise_m, caplog):
    caplog.set_level("INFO")
    guessed = homes(with_noise(POSTS, noise_m), min_probability=0)
    assert float(caplog.text.split("scatter about ")[1].split()[0]) == pytest.approx(noise_m, rel=0.25)
    assert -0.15 < guessed["probability"].mean() - guessed["is_right"].mean() < 0.05
    assert guessed["is_right"].sum() > 0.6 * usual["is_right"].sum()


def test_a_citys_zones_are_not_counted_from_points_that_noisy():
    with pytest.raises(hometown.InputError, match="so much noise"):
        hometown.count(with_noise(POSTS, 120), zones="h3:7", times="local")


def test_the_noise_of_gps_widens_no_place(caplog):
    caplog.set_level("INFO")
    homes(with_noise(POSTS, 20))
    assert "accounts" in caplog.text and "scatter" not in caplog.text


@pytest.mark.parametrize("residents", [5, 40, 400])
@pytest.mark.parametrize("noise_m", [0, 15], ids=["check-ins", "gps"])
def test_a_block_of_flats_is_a_home(residents, noise_m):
    row = pl.int_range(pl.len())
    in_block, first_resident = row < 400, row // residents * residents
    block = TRUTH.with_columns(
        pl.when(in_block).then(pl.col(axis).gather(first_resident)).otherwise(axis) for axis in ("lat", "lon")
    )
    apart, together = (
        homes(timed(simulate_geotags(truth, seed=4, noise_m=noise_m)), truth).filter(in_block)
        for truth in (TRUTH, block)
    )
    assert together["is_right"].sum() >= 0.9 * apart["is_right"].sum() > 150


def tagging_the_centre(posts, users, share):
    """Some of these accounts' posts carry one of two towns' centres."""
    is_tag = pl.col("user").is_in(users.implode()) & (np.random.default_rng(0).random(posts.height) < share)
    centre_lat = pl.when(pl.col("user").is_in(users.head(5).implode())).then(31.012345).otherwise(30.987654)
    return posts.with_columns(
        lat=pl.when(is_tag).then(centre_lat).otherwise("lat"),
        lon=pl.when(is_tag).then(-46.012345).otherwise("lon"),
    )


def test_accounts_that_only_tag_a_centre_are_unknown():
    taggers = TRUTH["user"].head(10)
    found = homes(tagging_the_centre(POSTS, taggers, 1)).head(10)
    assert found["status"].unique().to_list() == ["unknown: no usable points"]


def test_tags_of_a_centre_among_gps_fixes_are_never_the_home():
    found = homes(tagging_the_centre(POSTS, TRUTH["user"].head(10), 0.6), min_probability=0).head(10)
    assert (found["lon"] != -46.012345).all()
    assert found["is_right"].sum() >= 4


def snapped(step_m):
    """To a grid in metres, whose lines are no round numbers of degrees."""
    step = step_m / METRES_PER_DEGREE
    return [(pl.col("lat") / step).round() * step, (pl.col("lon") / (1.17 * step)).round() * 1.17 * step]


@pytest.mark.parametrize(
    "grid",
    [
        pl.col("lat", "lon").round(2),
        pl.col("lat", "lon").round(2).cast(pl.Float32),
        snapped(1_000),
        snapped(600),
    ],
    ids=["2 decimals", "single precision", "1 km", "600 m"],
)
def test_no_home_is_claimed_on_a_coarse_grid(grid, caplog):
    found = homes(POSTS.with_columns(grid))
    assert found["status"].unique().to_list() == ["unknown: coordinates too coarse"]
    assert "those of a grid" in caplog.text
    guessed = homes(POSTS.with_columns(grid), min_probability=0)
    assert guessed["probability"].mean() == pytest.approx(guessed["is_right"].mean(), abs=0.03)


@pytest.mark.parametrize("step_m", [230, 330, 450])
def test_probabilities_allow_for_a_finer_grid(step_m):
    guessed = homes(POSTS.with_columns(snapped(step_m)), min_probability=0)
    assert guessed["probability"].max() <= np.pi * 100**2 / (0.99 * step_m) ** 2
    assert 0 < guessed["probability"].mean() <= guessed["is_right"].mean()


def test_the_hexagons_of_a_few_accounts_are_seen_to_be_a_grid():
    few = POSTS.filter(pl.col("user") < "sim000060").drop_nulls("lat")
    lat, lon = zip(
        *(h3.cell_to_latlng(h3.latlng_to_cell(*point, 9)) for point in few["lat", "lon"].rows()), strict=True
    )
    found = homes(few.with_columns(lat=pl.Series(lat), lon=pl.Series(lon)))
    assert found["status"].unique().to_list() == ["unknown: coordinates too coarse"]


def test_venues_that_were_each_given_a_random_cell_keep_their_homes(caplog):
    on_grid = POSTS.drop_nulls("lat").with_columns(snapped(330))
    cells = on_grid["lat", "lon"].unique().sort("lat", "lon")
    moved = cells.hstack(cells.sample(fraction=1, shuffle=True, seed=1).rename({"lat": "y", "lon": "x"}))
    found = homes(on_grid.join(moved, on=["lat", "lon"]).with_columns(lat="y", lon="x").drop("y", "x"))
    assert found["is_found"].sum() > 100 and "grid" not in caplog.text


def test_only_the_rounded_accounts_of_a_mixed_corpus_are_too_coarse():
    is_rounded = pl.col("user") < "sim000100"
    mixed = POSTS.with_columns(
        pl.when(is_rounded).then(pl.col(axis).round(2)).otherwise(axis) for axis in ("lat", "lon")
    )
    found = homes(mixed)
    assert found.filter(is_rounded)["is_found"].sum() == 0
    assert found.filter(~is_rounded)["is_found"].mean() > 0.5


@pytest.mark.parametrize("decimals", [3, 4])
def test_a_fine_rounding_keeps_the_homes(usual, decimals):
    found = homes(POSTS.with_columns(pl.col("lat", "lon").round(decimals)))
    assert found["is_right"].sum() > 0.8 * usual["is_right"].sum()


def tourists(count, days=6):
    rng = np.random.default_rng(2)
    lat, lon = moved(31.0, -46.0, north_m=rng.normal(0, 600, count), east_m=rng.normal(0, 600, count))
    hotels = pl.DataFrame({"user": [f"tourist{number}" for number in range(count)], "lat": lat, "lon": lon})
    posts = timed(simulate_tracks(hotels, days=days, minutes_apart=200, is_regular=False))
    arrival = hotels.select("user", arrival=rng.integers(260, size=count))
    posts = posts.join(arrival, on="user").with_columns(pl.col("time") + pl.duration(days="arrival"))
    return posts.drop("arrival"), hotels


@pytest.mark.parametrize("count", [300, 3_000])
def test_tourists_are_seen_too_briefly_and_leave_the_residents_alone(usual, count):
    found = homes(pl.concat([POSTS, tourists(count)[0]]))
    is_tourist = pl.col("user").str.starts_with("tourist")
    assert found.filter(is_tourist)["status"].unique().to_list() == ["unknown: seen too briefly"]
    assert found.filter(~is_tourist)["is_right"].sum() == pytest.approx(usual["is_right"].sum(), rel=0.12)


def test_a_crowd_of_one_off_accounts_elsewhere_does_not_cost_the_others_their_homes(usual):
    rng = np.random.default_rng(3)
    strays = POSTS.sample(12_000, seed=3).with_columns(
        user=pl.Series(rng.integers(6_000, size=12_000)).cast(pl.String), lat=rng.uniform(32, 33, 12_000)
    )
    assert homes(pl.concat([POSTS, strays]))["is_right"].sum() > 0.95 * usual["is_right"].sum()


def test_a_survey_of_one_week_for_each_person_still_works():
    assert homes(*tourists(100, days=7))["is_right"].mean() > 0.8


def test_plain_homes_hold_up_a_model_that_doubts_everything(usual, caplog):
    model = hometown.load_model(BUNDLED)
    model.arrays["bias"] = model.arrays["bias"] - 12
    found = homes(POSTS, model=model)
    assert found["is_right"].sum() > 0.5 * usual["is_right"].sum()
    assert "unlike those that the model knows" in caplog.text


def test_a_corpus_with_hardly_a_home_is_said_to_be_doubtful(usual, caplog):
    homes(POSTS)
    assert "cannot vouch" not in caplog.text
    homes(POSTS.filter(pl.col("time").dt.hour().is_between(10, 15), pl.col("time").dt.weekday() < 6))
    assert "cannot vouch" in caplog.text


def test_bare_dates_are_refused_since_every_place_would_be_slept_at():
    dated = POSTS.with_columns(pl.col("time").dt.truncate("1d")).filter(pl.col("time") > datetime(2016, 1, 1))
    with pytest.raises(hometown.InputError, match="no time of day"):
        homes(dated)
    assert homes(dated, method="most-days")["is_right"].mean() > 0.25
