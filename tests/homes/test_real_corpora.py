"""The bundled models on the real data that they were fitted to: a guard, not a measure of accuracy."""

import polars as pl
import pytest

import hometown
from hometown.core.geo import distance_m


def judged(shared, corpus, labels, **options):
    path = shared / "data" / f"{corpus}.parquet"
    found = hometown.find_homes(path, **options)
    if options.get("work"):
        found = found.select("user", lat="work_lat", lon="work_lon", probability="work_probability")
    known = pl.read_csv(path.with_name(f"{path.stem}_{labels}.csv"), schema_overrides={"user": pl.String})
    table = known.join(found, on="user", how="left")
    error_m = distance_m(*table.select("lat", "lon", "lat_right", "lon_right"))
    return found, table.with_columns(is_right=error_m <= 100)


@pytest.mark.parametrize(
    ("corpus", "least"),
    [("tweets/sandy", 0.9), ("tracks/stops_dense", 0.98), ("checkins/nyc", 0.65), ("checkins/jakarta", 0.85)],
)
def test_known_homes_are_answered_and_right(shared, corpus, least):
    assert judged(shared, corpus, "homes")[1]["is_right"].mean() >= least


def test_most_accounts_of_gps_tweets_have_a_home(shared):
    assert judged(shared, "tweets/sandy", "homes")[0]["lat"].count() > 300


@pytest.mark.parametrize("corpus", ["checkins/nyc", "checkins/kualalumpur", "tracks/stops"])
def test_few_never_home_accounts_are_given_one(shared, corpus):
    path = shared / "data" / f"{corpus}.parquet"
    never = pl.read_csv(path.with_name(f"{path.stem}_never_home.csv"), schema_overrides={"user": pl.String})
    assert hometown.find_homes(path).join(never, on="user")["lat"].is_not_null().mean() < 0.2


def test_flat_dwellers_who_share_a_building_have_a_home(shared):
    posts = pl.read_parquet(shared / "data/checkins/kualalumpur.parquet")
    sharing = posts.group_by("lat", "lon").agg(accounts=pl.col("user").n_unique())
    flats = judged(shared, "checkins/kualalumpur", "flats")[1].join(sharing, on=["lat", "lon"])
    own, together = flats.filter(accounts=1), flats.filter(pl.col("accounts") >= 5)
    assert together["probability"].mean() >= max(2 / 3 * own["probability"].mean(), 0.5)


@pytest.mark.parametrize("corpus", ["checkins/nyc", "checkins/california", "tracks/stops_dense"])
def test_known_work_places_are_found(shared, corpus):
    assert judged(shared, corpus, "works", work=True, min_probability=0)[1]["is_right"].mean() >= 0.8


def test_one_towns_tag_among_thousands_of_venues_is_no_home(shared):
    posts = pl.read_parquet(shared / "data/checkins/nyc.parquet").filter(pl.col("user").rank("dense") <= 200)
    is_tag = pl.int_range(pl.len()).shuffle(seed=0) % 10 < 3
    tagged = posts.with_columns(
        pl.when(is_tag).then(at).otherwise(axis).alias(axis)
        for axis, at in (("lat", 40.7412), ("lon", -73.9731))
    )
    assert 40.7412 not in hometown.find_homes(tagged, keep_feeds=True)["lat"]
