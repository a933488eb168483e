import json
import pickle
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from areas.evidence.world import CAPITAL, JAPANESE, START, make_world
from scipy.special import softmax

from hometown import InputError
from hometown.areas.context import Saved
from hometown.areas.evidence.weather import Weather


def fitted(world):
    with world.context() as context:
        return Weather.fit(context, world.labelled)


@pytest.fixture(scope="module")
def world():
    return make_world()


@pytest.fixture(scope="module")
def weather(world):
    return fitted(world)


def test_finds_the_weather_words_and_their_rates(weather):
    lifts = dict(zip(weather.terms.words, weather.rate_model.wet / weather.rate_model.dry, strict=True))
    assert lifts.keys() == {"rain", "umbrella", "sunny", "sunshine"}
    assert lifts["rain"] == pytest.approx(6, rel=0.3)
    assert lifts["sunny"] < 0.35


def test_places_strangers_with_honest_probabilities(world, weather):
    (scores,) = weather.scores(world.batch())
    assert world.share_right(scores) > 0.9
    assert softmax(scores, axis=1).max(axis=1).mean() == pytest.approx(world.share_right(scores), abs=0.05)


def test_works_in_an_unspaced_script():
    world = make_world(words=JAPANESE)
    assert world.share_right(fitted(world).scores(world.batch())[0]) > 0.9


def test_learns_the_lag_and_what_is_about_elsewhere():
    rate_model = fitted(make_world(lift=12, lag_hours=2, about_capital=0.3)).rate_model
    assert max(rate_model.lags, key=rate_model.lags.get) == 2
    assert rate_model.hubs == {CAPITAL: pytest.approx(0.3, abs=0.06)}


def test_a_wrong_time_zone_is_told_and_allowed_for(world, caplog):
    shifted = world._replace(records=world.records.with_columns(pl.col("time") + timedelta(hours=9)))
    assert world.share_right(fitted(shifted).scores(world.batch())[0]) > 0.9
    assert "9 hours before the recorded rain" in caplog.text


def test_talk_that_ignores_the_rain_is_no_evidence(caplog):
    assert fitted(make_world(lift=1)) is None
    assert "the weather is not used" in caplog.text


def test_the_names_of_rainy_towns_are_no_weather_words(world):
    records = world.records.with_columns(
        precip_mm=pl.when(pl.col("station") < "S04", pl.col("time").dt.day() % 2 == 0)
        .then(1.0)
        .otherwise("precip_mm")
    )
    local = (
        pl.when(pl.col("lat") < 34, pl.int_range(pl.len()) % 3 == 0)
        .then(pl.lit(" bergen"))
        .otherwise(pl.lit(""))
    )
    posts = world.posts.with_columns(pl.col("text") + local)
    assert "bergen" not in fitted(world._replace(records=records, posts=posts)).terms.words


def test_accounts_without_weather_posts_have_rows_of_zeros(world, weather):
    user = pl.col("user")
    posts = world.posts.with_columns(
        text=pl.when(user == "t0").then(pl.lit("train")).when(user != "t1").then("text"),
        time=pl.when(user == "t2").then(START - timedelta(days=9)).when(user != "t3").then("time"),
    )
    (scores,) = weather.scores(world._replace(posts=posts).batch())
    assert not scores[:4].any()
    np.testing.assert_allclose(scores[4:], weather.scores(world.batch())[0][4:], atol=1e-3)
    assert not weather.scores(world._replace(posts=world.posts.drop("text")).batch())[0].any()


def test_stations_with_missing_hours_neither_gain_nor_lose():
    world = make_world(users=400)
    gappy = [f"S{n:02}" for n in range(6)]
    kept = ~pl.col("station").is_in(gappy) | (pl.col("time").dt.day() % 3 == 0)
    (scores,) = fitted(world._replace(records=world.records.filter(kept))).scores(world.batch())
    expected_share = softmax(scores, axis=1)[:, :6].sum(axis=1).mean()
    assert expected_share == pytest.approx((world.targets["area"] < 6).mean(), abs=0.04)


def test_daily_records_serve_too(world):
    day_end = (pl.col("time") + timedelta(hours=23)).dt.truncate("1d")
    days = world.records.group_by("station", day_end).sum()
    assert world.share_right(fitted(world._replace(records=days)).scores(world.batch())[0]) > 0.6


def test_a_saved_or_pickled_fit_scores_alike(world, weather):
    settings, arrays = weather.save()
    saved = Saved(json.loads(json.dumps(settings)), arrays)
    with world.context() as context:
        copies = [Weather.load(saved, context), pickle.loads(pickle.dumps(weather))]
        assert Weather.load(saved, replace(context, weather=None)) is None
    for copy in copies:
        np.testing.assert_allclose(copy.scores(world.batch())[0], weather.scores(world.batch())[0])


def test_records_that_miss_the_dates_are_refused(world):
    records = world.records.with_columns(pl.col("time").dt.offset_by("-1y"))
    with pytest.raises(InputError, match=r"miss the posts' dates.*2023-04-01.*2024-04"):
        fitted(world._replace(records=records))


def test_posts_without_times_are_refused(world):
    with pytest.raises(InputError, match="No post has both a time and a text"):
        fitted(world._replace(posts=world.posts.drop("time")))


def test_records_that_miss_the_places_are_refused(world):
    with pytest.raises(InputError, match="miss the posts' places"):
        fitted(world._replace(stations=world.stations.with_columns(lon=10.0)))
