from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hometown
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core import partitions
from hometown.core.geo import distance_m
from hometown.core.metrics import calibration_error
from hometown.simulate.regions import TOWNS, simulate_region


def hits(found, homes, km=161):
    rows = homes.filter(~pl.col("geotags")).join(found, on="user").drop_nulls("probability")
    error_m = distance_m(rows["lat"], rows["lon"], rows["lat_right"], rows["lon_right"])
    return rows["probability"].to_numpy(), error_m <= km * 1000


def place(labelled, unlabelled, **options):
    """Each unlabelled account's row, by user."""
    posts = pl.concat([labelled.drop("lat", "lon"), pl.DataFrame(unlabelled)], how="diagonal_relaxed")
    found = hometown.find_areas(posts, known=labelled.select("user", "lat", "lon").unique(), **options)
    return found.rows_by_key("user", named=True, unique=True)


@pytest.fixture(scope="module")
def found(region):
    return hometown.find_areas(region.posts, min_probability=0)


def test_geotaggers_label_and_the_probabilities_are_honest(region, found):
    assert found.columns[:6] == ["user", "lat", "lon", "probability", "status", "area"]
    assert found["user"].to_list() == region.homes["user"].to_list()
    probability, hit = hits(found, region.homes)
    assert hit.mean() > 0.55
    assert calibration_error(probability, hit) < 0.08


def test_the_probability_follows_the_radius(region):
    probability, hit = hits(
        hometown.find_areas(region.posts, min_probability=0, radius_km=3), region.homes, 3
    )
    assert hit.mean() < 0.45
    assert probability.mean() == pytest.approx(hit.mean(), abs=0.12)


def test_spilled_shuffled_pandas_input_gives_the_same_answers(region, found, monkeypatch):
    monkeypatch.setattr(partitions, "SPILL_BYTES", 0)
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    again = hometown.find_areas(
        region.posts.sample(fraction=1, shuffle=True, seed=0).to_pandas(), min_probability=0
    )
    columns = ["user", "lat", "lon", "probability", "area"]
    assert_frame_equal(pl.from_pandas(again[columns]), found.select(columns), abs_tol=0.005)


def test_a_saved_model_places_new_people_who_never_geotag(region, tmp_path):
    hometown.train("areas", region.posts, weather=region.weather, stations=region.stations).save(
        tmp_path / "m"
    )
    other = simulate_region(300, posts_each=40, days=30, seed=2)
    posts = other.posts.select(
        "time", "profile_location", user="n" + pl.col("user"), text=pl.col("text").str.replace("@", "@n")
    )
    found = hometown.find_areas(
        posts, model=tmp_path / "m", weather=other.weather, stations=other.stations, min_probability=0
    )
    probability, hit = hits(found.with_columns(pl.col("user").str.slice(1)), other.homes)
    assert hit.mean() > 0.45
    assert probability.mean() == pytest.approx(hit.mean(), abs=0.1)
    assert {"weather", "place names", "profile"} <= set(found["evidence"])


def test_a_saved_model_links_new_accounts_to_its_labelled_accounts(labelled):
    club = pl.format("@club{}", pl.int_range(pl.len()) // 8)
    model = hometown.train("areas", labelled.select("user", text=club), known=labelled)
    found = hometown.find_areas(pl.DataFrame({"user": ["x", "y"], "text": ["@CLUB0", "hi @k8"]}), model=model)
    assert found["area"].to_list() == ["Chicago, IL, US", "Peoria, IL, US"]


def test_profiles(labelled):
    said = ["Springfield", "Springfield, IL", "the moon", None]
    rows = place(labelled, {"user": list("abcd"), "profile_location": said}, min_probability=0)
    assert {rows["a"][rank] for rank in ("area", "runner_up", "third")} == {
        f"Springfield, {state}, US" for state in ("IL", "MO", "MA")
    }
    assert rows["a"]["probability"] < 0.5 < rows["b"]["probability"]
    assert (rows["b"]["area"], rows["b"]["evidence"]) == ("Springfield, IL, US", "profile")
    assert rows["c"]["status"] == rows["d"]["status"] == "unknown: no evidence"
    assert (rows["k0"]["area"], rows["k0"]["evidence"]) == ("Chicago, IL, US", "known home")


def test_unspaced_words_count_unless_a_bot_or_a_repost_brings_them(labelled):
    dialect = [
        f"今日は{chr(0x5000 + row // 8)}{chr(0x6000 + row // 8)}です" for row in range(labelled.height)
    ]
    unlabelled = {
        "user": list("abc"),
        "text": dialect[0],
        "bot": [False, True, False],
        "is_repost": [False, False, True],
    }
    rows = place(labelled.with_columns(text=pl.Series(dialect)), unlabelled)
    assert (rows["a"]["area"], rows["a"]["evidence"]) == ("Chicago, IL, US", "words")
    assert rows["b"]["status"] == rows["c"]["status"] == "unknown: no evidence"


def test_mentions_find_accounts_by_handle(labelled):
    friend = pl.format("@Name{}", pl.int_range(pl.len()) ^ 1)
    named = labelled.with_columns(handle=pl.format("name{}", pl.int_range(pl.len())), text=friend)
    rows = place(
        named,
        {"user": ["a", "b"], "handle": ["aa", "bb"], "text": ["@NAME8 @name9 @name10", "@aa"]},
        min_probability=0,
    )
    assert rows["a"]["area"] == rows["b"]["area"] == "Peoria, IL, US"


def test_own_geotags_place_an_account_anywhere(labelled):
    tags = {
        "user": ["near", "abroad", "torn", "torn"],
        "lat": [41.9, 51.5, 41.9, 39.7],
        "lon": [-87.7, -0.1, -87.7, -105.0],
    }
    rows = place(labelled, tags, min_probability=0.6)
    assert (rows["near"]["area"], rows["near"]["evidence"]) == ("Chicago, IL, US", "geotags")
    assert (rows["abroad"]["area"], rows["abroad"]["country"]) == ("London, GB", "GB")
    assert rows["torn"]["status"] == "unknown: under the minimum probability"


def test_the_probabilities_for_counting_add_up_to_the_population(region):
    zones = WorldZones("regions")
    rows = hometown.assign_zones(region.posts, "regions", by="areas", stations=TOWNS)
    assert rows.group_by("user").agg(pl.col("probability").sum())["probability"].max() <= 1.001
    counted = rows.group_by("zone").agg(pl.col("probability").sum()).join(zones.table, on="zone")
    truth = region.homes.join(TOWNS, on="station")["region"].value_counts()
    both = counted.join(truth, left_on="name", right_on="region")
    assert (both["probability"] - both["count"]).abs().sum() < 0.2 * region.homes.height


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Too few accounts to learn from"),
        ({"known": pl.DataFrame({"user": ["z"], "lat": 1.0, "lon": 1.0})}, "same ids"),
        ({"method": "guess"}, "no method"),
        ({"method": "weather-match"}, "needs weather records"),
        ({"weather": "rain.csv"}, "needs `stations`"),
        ({"lexicon": ["rain"]}, "applies only to"),
        ({"radius_km": float("nan")}, "radius"),
        ({"min_probability": 50}, "between 0 and 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(hometown.InputError, match=message):
        hometown.find_areas(pl.DataFrame({"user": ["a"], "text": ["hello"]}), **options)


def test_stations_in_another_country_are_refused(region):
    with pytest.raises(hometown.InputError, match="miss the posts' places"):
        hometown.find_areas(region.posts, stations=TOWNS.with_columns(pl.col("lon") + 200))


@pytest.mark.parametrize("lost", ["candidates/name.json", "candidates/spread_km", "method/ratios"])
def test_a_model_that_lacks_an_array_is_called_damaged(labelled, lost):
    posts = labelled.select("user", text=pl.lit("hello"))
    model = hometown.train("areas", posts, known=labelled)
    arrays = {name: array for name, array in model.arrays.items() if name != lost}
    with pytest.raises(hometown.ModelError, match="damaged"):
        hometown.find_areas(posts, model=replace(model, arrays=arrays))
