from functools import partial

import numpy as np
import polars as pl
import pytest
from areas.evidence.world import make_world

import hometown
from hometown.areas import metrics
from hometown.areas.candidates import CandidateAreas
from hometown.areas.evidence.weather import Weather
from hometown.areas.methods.published.weather_match import WeatherMatch
from hometown.core.tasks import Scored


def test_the_combination_beats_each_kind_alone(region):
    known = region.homes.filter(~pl.col("geotags")).select("user", "lat", "lon")
    scores = hometown.evaluate(
        "areas", region.posts, known=known, weather=region.weather, stations=region.stations, folds=2
    )
    alone = scores.tables["evidence_alone"]
    assert set(alone["evidence"]) == {"profile", "place names", "words", "mentions", "weather"}
    assert scores.tables["methods"]["accuracy"][0] > alone["accuracy"].max() + 0.1
    assert "p1" not in scores.to_json()


@pytest.mark.slow
def test_homes_dealt_at_random_cannot_be_found(region):
    """Any leak of a scored account's home, through any kind of evidence, would beat chance."""
    homes = region.homes.select(
        "user", pl.col("lat", "lon").gather(np.random.default_rng(0).permutation(600))
    )
    tagged = region.posts.select("user", "text", "profile_location").join(homes, on="user")
    chance = region.homes["station"].value_counts()["count"].max() / 600
    for known in (homes, None):
        scores = hometown.evaluate(
            "areas", tagged, known=known, folds=2, radius_km=30, method=["default", "word-sum"]
        )
        assert scores.tables["methods"]["accuracy"].max() < chance + 0.03
    with_tags = hometown.evaluate("areas", tagged, known=homes, folds=2, own_geotags=True)
    assert with_tags.tables["methods"]["accuracy"][0] > 0.99


@pytest.mark.parametrize("own_geotags", [False, True])
def test_no_fit_sees_where_a_scored_account_is(monkeypatch, own_geotags):
    world, seen = make_world(users=40), []

    def spy(fit, context, labelled, *options):
        in_batches = context.accounts.map(lambda batch: batch.users[batch.spots["row"]], label="")
        tables = (
            labelled,
            context.posts.table().drop_nulls("lat"),
            context.accounts.tags,
            context.accounts.points.table(),
        )
        seen.append({*pl.concat(in_batches), *(user for table in tables for user in table["user"])})
        return fit(context, labelled, *options)

    for kind in (Weather, WeatherMatch):
        monkeypatch.setattr(kind, "fit", partial(spy, kind.fit))
    inputs = {"known": world.labelled, "weather": world.records, "stations": world.stations}
    options = {"method": ["default", "weather-match"], "lexicon": ["rain", "sunny"], "folds": 2}
    hometown.evaluate("areas", world.posts, own_geotags=own_geotags, **inputs, **options)
    assert list(map(len, seen)) == [20] * 4
    assert not (seen[0] | seen[1]) & (seen[2] | seen[3])


def test_precision_and_its_macro_average_by_hand():
    # On the equator, 0.5° is 55.6 km.
    stations = {
        "station": list("abc"),
        "lat": 0.0,
        "lon": [0.0, 0.5, 9.0],
        "region": ["west", "east", "east"],
    }
    homes = pl.DataFrame({"user": list("pqrs"), "lat": 0.0, "lon": [0.0, 0.0, 0.0, 9.0], "place": None})
    ranked = [("p", 1, 0), ("p", 2, 1), ("q", 1, 1), ("q", 2, 0), ("r", 1, None), ("s", 1, 2), ("s", 2, 0)]
    answers = pl.DataFrame(ranked, ["user", "rank", "area"], orient="row")
    places = (
        pl.DataFrame(stations)
        .drop("region")
        .with_columns(area=pl.int_range(3), country=pl.lit("XX"), region=pl.lit("XX"))
        .with_columns(probability=None, region_probability=None, country_probability=None)
    )
    answers = answers.join(places, on="area", how="left")
    judged = metrics.judge(answers, homes, CandidateAreas(pl.DataFrame(stations)), 161)
    tables = metrics.tables({"m": Scored(None, [judged])}, 4)
    at = tables["precision"].rows_by_key("km", named=True, unique=True)
    assert list(at) == list(range(10, 161, 10))
    assert [at[50]["precision_at_1"], at[60]["precision_at_1"], at[10]["precision_at_3"]] == [0.5, 0.75, 0.75]
    assert [at[160]["macro_at_1"], at[10]["macro_at_5"]] == pytest.approx([(1 / 3 + 1) / 2, (2 / 3 + 1) / 2])
    assert tables["methods"].select("answered", "accuracy", "right_station").row(0) == (0.75, 0.75, 0.5)
    assert tables["regions"].is_empty()


@pytest.mark.slow
def test_geotext(shared):
    folder = shared / "data/text"
    scores = hometown.evaluate("areas", folder / "geotext.parquet", known=folder / "geotext_homes.csv")
    row = scores.tables["methods"].row(0, named=True)
    assert row["accuracy"] >= 0.57
    assert row["median_km"] <= 70
    assert row["calibration_error"] <= 0.05
