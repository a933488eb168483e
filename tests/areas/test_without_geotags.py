"""Corpora that have profiles, few geotags or labels from one region. The people are simulated."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hometown
from hometown.core.geo import distance_m
from hometown.core.metrics import calibration_error
from hometown.simulate.regions import TOWNS, simulate_region

START = datetime(2023, 1, 1, 18, tzinfo=UTC)
NORTH_EAST = pl.col("lon") > -81, pl.col("lat") > 38


def profiles(counts):
    locations = [location for location, count in counts.items() for _ in range(count)]
    return pl.DataFrame({"user": [f"w{n}" for n in range(len(locations))], "profile_location": locations})


def judged(found, homes):
    rows = homes.select("user", "lat", "lon").join(found, on="user")
    return rows.with_columns(
        hit=distance_m(rows["lat"], rows["lon"], rows["lat_right"], rows["lon_right"]) <= 161_000
    )


def counted(posts, zones="countries", **options):
    table = hometown.count(posts, by="areas", zones=zones, min_count=0, **options)
    return dict(table.filter(pl.col("accounts") > 0).select("zone", "share").rows())


@pytest.fixture(scope="module")
def untagged():
    region = simulate_region(1_200, posts_each=30, days=30, seed=4)
    return region._replace(posts=region.posts.select("user", "time", "text", "profile_location"))


def test_each_profile_is_answered_at_its_own_level():
    said = {"Lyme Regis, England": 1, "Texas": 1, "India": 1, "she/her": 1, None: 1}
    town, state, country, pronouns, silent = hometown.find_areas(profiles(said)).rows(named=True)
    assert (town["area"], town["region"], town["country"], town["status"]) == (
        "Lyme Regis, GB",
        "GB-ENG",
        "GB",
        "found",
    )
    assert town["probability"] <= town["region_probability"] <= town["country_probability"] < 1
    assert (state["lat"], state["region"], state["country"]) == (None, "US-TX", "US")
    assert (country["lat"], country["region"], country["country"]) == (None, None, "IN")
    assert pronouns["status"] == silent["status"] == "unknown: no evidence"


@pytest.mark.parametrize("others", [1, 10])
def test_a_tag_at_sea_is_no_home_and_in_no_country(others):
    tags = [("flies", 0, 45.0, -40.0), ("flies", 1, 41.85, -87.65), ("sails", 0, 30.0, -50.0)]
    tags += [("moored", day, -30.0, -120.0) for day in range(0, 90, 9)]
    tags += [(f"u{n}", day, 41.85, -87.65 + n) for n in range(others) for day in range(0, 90, 9)]
    posts = pl.DataFrame(tags, ["user", "day", "lat", "lon"], orient="row")
    posts = posts.with_columns(time=START + pl.duration(days="day"))
    flies, moored, sails = hometown.find_areas(posts).head(3).rows(named=True)
    assert (flies["area"], flies["status"], sails["status"]) == (
        "Chicago, IL, US",
        "found",
        "unknown: no evidence",
    )
    assert (moored["lon"], moored["country"]) == (pytest.approx(-120), None)
    zones = hometown.assign_zones(posts, by="areas", zones="countries").filter(pl.col("probability") > 0.5)
    assert {zone for zone in zones["zone"] if zone and zone.isalpha()} <= {"US", "CA"}


def test_a_wide_place_is_counted_only_in_a_zone_that_holds_it():
    posts = profiles({"India": 30, "Chennai, TN": 10, "Texas": 10, "the moon": 50})
    assert counted(posts) == pytest.approx({"IN": 0.8, "US": 0.2}, abs=0.01)
    assert counted(posts, "regions") == pytest.approx({"IN-TN": 0.5, "US-TX": 0.5}, abs=0.01)
    with pytest.raises(hometown.InputError, match="much finer"):
        counted(posts, "h3:8")


def test_clear_profiles_train_the_words_and_mentions(untagged):
    stated = untagged.homes[::3].join(TOWNS.select("station", "name", "region"), on="station")
    locations = stated.select("user", profile_location=pl.col("name") + ", " + pl.col("region"))
    posts, others = (
        untagged.posts.drop("profile_location"),
        untagged.homes.join(stated, on="user", how="anti"),
    )
    by_profiles = judged(
        hometown.find_areas(posts.join(locations, on="user", how="left"), min_probability=0), others
    )
    by_known = judged(hometown.find_areas(posts, known=stated, min_probability=0), others)
    assert by_profiles["hit"].mean() > max(by_known["hit"].mean() - 0.03, 0.45)
    assert by_profiles["probability"].mean() == pytest.approx(by_profiles["hit"].mean(), abs=0.1)


def test_untrue_profiles_do_not_deflate_the_probabilities():
    region = simulate_region(2_000, posts_each=80, seed=5)
    rng, said = (
        np.random.default_rng(0),
        region.homes.join(TOWNS.select("station", "name", "region"), on="station"),
    )
    location = (said["name"] + ", " + said["region"])[
        np.where(rng.random(2_000) < 0.7, np.arange(2_000), rng.permutation(2_000))
    ]
    stated = said.select("user", profile_location=location)[::2]
    posts = region.posts.drop("profile_location").join(stated, on="user", how="left")
    others = region.homes.filter(~pl.col("geotags")).join(stated, on="user", how="anti")
    rows = judged(hometown.find_areas(posts, min_probability=0), others)
    assert rows["probability"].mean() == pytest.approx(rows["hit"].mean(), abs=0.04)


def test_a_profile_is_not_scored_against_itself(untagged):
    noise = untagged.posts.with_columns(pl.col("text").shuffle(seed=0))
    scores = hometown.evaluate("areas", noise, folds=2, radius_km=30)
    assert scores.tables["methods"]["accuracy"][0] < 0.2


def test_labels_from_one_region_do_not_draw_everybody_there(untagged):
    local = untagged.homes.filter(*NORTH_EAST)
    known, far = local[::2], untagged.homes.filter(pl.col("lon") < -86)
    seattle = pl.when(user=far["user"][0]).then(pl.lit("Seattle, Washington"))
    found = hometown.find_areas(untagged.posts.with_columns(profile_location=seattle), known=known)
    assert found.filter(user=far["user"][0])["area"].item() == "Seattle, WA, US"
    assert (judged(found, far[1:])["status"] == "found").mean() < 0.15
    assert judged(found, local[1::2])["hit"].mean() > 0.2


def test_with_labels_from_one_region_the_probabilities_add_up_to_the_right_answers():
    region = simulate_region(4_000, posts_each=30, days=30, seed=1)
    known = region.homes.filter(*NORTH_EAST).sample(fraction=0.6, seed=0)
    found = hometown.find_areas(region.posts.select("user", "text"), known=known, min_probability=0)
    rows = judged(found, region.homes.join(known, on="user", how="anti"))
    assert rows["probability"].sum() == pytest.approx(rows["hit"].sum(), rel=0.35)


@pytest.mark.parametrize("seed", range(3))
def test_a_fair_sample_of_a_small_region_is_trusted(seed):
    rng = np.random.default_rng(seed)
    town = rng.integers(2, size=1_200)
    word = np.where(rng.random(1_200) < 0.85, town, 1 - town)
    homes = TOWNS[town * 7].with_columns(user=pl.format("u{}", pl.int_range(1_200)))
    posts = homes.select(
        "user", text=pl.Series([f"{['pop', 'soda'][one]} w{rng.integers(20)}" for one in word])
    )
    rows = judged(hometown.find_areas(posts, known=homes[:200], min_probability=0), homes[200:])
    assert rows["probability"].mean() == pytest.approx(rows["hit"].mean(), abs=0.08)


def test_an_account_that_nothing_ties_to_one_city_is_unknown():
    known = pl.DataFrame(
        {"user": [f"k{n}" for n in range(40)], "lat": np.linspace(41.6, 42.1, 40), "lon": -87.65}
    )
    posts = pl.DataFrame({"user": [*known["user"], *(f"x{n}" for n in range(40))], "text": "good morning"})
    posts = posts.with_columns(pl.col("text") + pl.format(" w{}", pl.int_range(pl.len()) % 7))
    others = hometown.find_areas(posts, known=known).filter(pl.col("user").str.starts_with("x"))
    assert "found" not in others["status"] and others["country"].is_null().all()


def test_a_model_of_one_country_does_not_bend_another(untagged, caplog):
    model = hometown.train("areas", untagged.posts)
    world = profiles({"Chicago, IL": 37, "Mumbai": 7, "Birmingham": 30, "Leeds": 26, None: 100})
    world = world.with_columns(text=untagged.posts["text"].head(200))
    expected = {"US": 0.37, "IN": 0.07, "GB": 0.56}
    assert counted(world, model=model) == pytest.approx(expected, abs=0.04)
    assert "the model is not used" in caplog.text
    few = hometown.find_areas(
        profiles({"Mumbai": 1, "Birmingham, UK": 1}).with_columns(text=pl.lit("hi")), model=model
    )
    assert few["area"].to_list() == ["Mumbai, IN", "Birmingham, GB"]


def test_no_zone_is_shown_where_only_the_prior_puts_accounts(untagged):
    known = pl.concat(
        [
            untagged.homes.select("user", "lat", "lon")[::4],
            pl.DataFrame({"user": "lone", "lat": 64.8, "lon": -147.7}),
        ]
    )
    silent = pl.DataFrame(
        {"user": ["lone", *(f"s{n}" for n in range(3_000))], "text": untagged.posts["text"][0][:5]}
    )
    posts = pl.concat([untagged.posts.select("user", "text"), silent])
    table = hometown.count(posts, by="areas", zones="regions", known=known)
    assert "US-AK" not in table["zone"]


@pytest.mark.parametrize("days", [1, 6])
def test_short_stays_in_a_cropped_corpus_are_unknown(days):
    rng = np.random.default_rng(0)
    rows = [(f"r{n}", day) for n in range(120) for day in rng.choice(270, 12)]
    rows += [(f"t{n}", first + day) for n, first in enumerate(rng.choice(260, 80)) for day in range(days)]
    posts = pl.DataFrame(
        [(user, START + timedelta(days=int(day))) for user, day in rows], ["user", "time"], orient="row"
    )
    posts = posts.with_columns(
        lat=rng.normal(41.85, 0.05, len(rows)), lon=rng.normal(-87.65, 0.05, len(rows))
    )
    found = hometown.find_areas(posts).group_by(pl.col("user").str.head(1), "status").len().sort("user")
    assert found.rows() == [("r", "found", 120), ("t", "unknown: seen too briefly", 80)]


def test_a_lone_geotag_at_an_airport_does_not_unseat_a_profile():
    rng = np.random.default_rng(0)
    homes, airports = (TOWNS[rng.integers(TOWNS.height, size=400)] for _ in range(2))
    at_home = pl.Series(rng.random(400) < 0.25)
    homes = homes.with_columns(user=pl.format("u{}", pl.int_range(400)))
    posts = homes.select(
        "user",
        *(pl.when(at_home).then(axis).otherwise(airports[axis]) for axis in ("lat", "lon")),
        time=pl.Series([START + timedelta(days=int(day)) for day in rng.integers(8, size=400)]),
        text=pl.lit("my flight is late"),
        profile_location=pl.when(pl.int_range(400) < 300).then(pl.col("name") + ", " + pl.col("region")),
    )
    found = hometown.find_areas(posts)
    assert judged(found, homes[:300])["hit"].mean() > 0.95
    assert (judged(found, homes[300:])["status"] == "found").mean() < 0.1


def test_profiles_alone_have_nothing_to_train():
    with pytest.raises(hometown.InputError, match="nothing to train"):
        hometown.train("areas", profiles({"Leeds": 20}))


def test_real_profiles(shared):
    """On the accounts that were set aside while the gazetteer's rules were written."""
    homes = pl.read_csv(shared / "data/text/profiles_homes.csv").filter(pl.col("user") % 4 == 3)
    homes = homes.with_columns(pl.col("user").cast(pl.String))
    found = hometown.find_areas(shared / "data/text/profiles.csv", min_probability=0)
    rows = judged(found, homes).join(homes.select("user", truth="country"), on="user")
    rated = rows.drop_nulls("probability")
    assert rows["hit"].mean() >= 0.72
    assert (rows["country"] == rows["truth"]).sum() / rows.height >= 0.86
    assert calibration_error(rated["probability"], rated["hit"]) <= 0.05


@pytest.mark.slow
def test_real_posts_with_labels_from_the_north_east(shared):
    homes = pl.read_csv(shared / "data/text/geotext_homes.csv")
    found = hometown.find_areas(shared / "data/text/geotext.parquet", known=homes.filter(*NORTH_EAST))
    far = judged(found, homes.filter(pl.col("lon") < -85))
    assert (far["status"] == "found").mean() <= 0.15
