import json
import math
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from areas.evidence.world import JAPANESE, START, make_world

from hometown import InputError
from hometown.areas.context import Saved
from hometown.areas.evidence.rain import rain_for
from hometown.areas.methods.published.lexicon import Splitter, rank_words, read_lexicon
from hometown.areas.methods.published.method import WeatherMatchOptions
from hometown.areas.methods.published.weather_match import WeatherMatch, _training_posts, rain_labelled_posts

PLAIN = Splitter(mecab=False)


def fitted(world, **options):
    with world.context() as context:
        return WeatherMatch.fit(context, world.labelled, WeatherMatchOptions(**options))


@pytest.fixture(scope="module")
def world():
    return make_world()


@pytest.fixture(scope="module")
def method(world):
    return fitted(world)


def test_chooses_the_weather_words_and_places_strangers(world, method):
    assert set(method.lexicon[:4]) == {"rain", "umbrella", "sunny", "sunshine"}
    assert world.share_right(method.scores(*world.post_batch())) > 0.8


def test_the_score_is_minus_the_count_of_mismatches(world, method):
    hours = {100: "rain", 200: "sunny", 300: "Umbrella!", 400: "train", 500: "#rain @rain http://a.b/rain"}
    times = [START + timedelta(hours=hour, minutes=30) for hour in hours]
    posts = pl.DataFrame({"row": 0, "time": times, "text": list(hours.values())})
    wet = world.records["precip_mm"].to_numpy().reshape(-1, 12) > 0
    scores = method.scores(posts, 2)
    assert (-scores[0]).tolist() == np.sum([~wet[100], wet[200], ~wet[300]], axis=0).tolist()
    assert np.isneginf(scores[1]).all()


def test_labels_come_from_a_recorded_hour_within_10_km(world):
    wet_end = world.records.filter(pl.col("station") == "S00", pl.col("precip_mm") > 0)["time"][0]
    during = wet_end - timedelta(minutes=1)
    rows = [
        ("9 km", during, 30.081),
        ("11 km", during, 30.099),
        ("no point", during, None),
        ("gap", during, 31.0),
    ]
    posts = pl.DataFrame(rows, ["text", "time", "lat"], orient="row")
    posts = posts.with_columns(user=pl.lit("a"), lon=pl.col("lat") * 0 + 135)
    records = world.records.remove(station="S01", time=wet_end)
    with world._replace(posts=posts, records=records).context() as context:
        labelled = rain_labelled_posts(context, world.labelled, rain_for(context)).table()
    assert labelled.select("text", "area", "wet").rows() == [("9 km", 0, True)]


def test_pmi_and_its_limits(world):
    posts = world.posts.with_row_index().with_columns(
        text=pl.when(pl.col("user") == "g0", pl.col("text").str.contains("rain$|umb"))
        .then(pl.col("text") + " private private private")
        .otherwise("text")
    )
    with world._replace(posts=posts).context() as context:
        labelled = rain_labelled_posts(context, world.labelled, rain_for(context))
        ranked, table = rank_words(labelled, PLAIN), labelled.table()
    uses = [(word, wet) for text, wet in table.select("text", "wet").rows() for word in text.split()]
    together, word, label = (
        uses.count(("rain", True)),
        [w for w, _ in uses].count("rain"),
        sum(w for _, w in uses),
    )
    assert ranked.filter(word="rain")["pmi"].item() == pytest.approx(
        math.log(together * len(uses) / word / label)
    )
    assert "private" not in ranked["word"]


def test_labelled_accounts_have_over_10_weather_posts_and_90_percent_in_one_area():
    areas = {"ten": [0] * 10, "eleven": [0] * 11, "mostly": [0] * 18 + [1] * 2, "roams": [0] * 17 + [1] * 3}
    posts = pl.DataFrame({"user": list(areas), "area": list(areas.values()), "text": "rain"}).explode("area")
    assert set(_training_posts(PLAIN, ["rain"], posts)["user"]) == {"eleven", "mostly"}


@pytest.mark.parametrize("name", ["words.csv", "words.txt"])
def test_the_lexicon_is_exported_and_an_edited_one_replaces_it(world, method, tmp_path, name):
    path = tmp_path / name
    fitted(world, export_lexicon=path)
    assert read_lexicon(path) == method.lexicon
    path.write_text("".join(line for line in path.read_text().splitlines(True) if "umbrella" not in line))
    assert set(fitted(world, lexicon=path).lexicon) == set(method.lexicon) - {"umbrella"}


def test_a_lexicon_matches_whole_words_and_runs_of_words():
    posts = pl.DataFrame(
        {"text": ["my train", "Heavy  rain!", "rain heavy", "今日は土砂降りだ", "土と砂", None]}
    )
    assert PLAIN.having(["heavy rain", "土砂降り", "!"], posts)["text"].to_list() == [
        "Heavy  rain!",
        "今日は土砂降りだ",
    ]


def test_a_saved_method_scores_alike(world, method):
    settings, arrays = method.save()
    with world.context() as context:
        loaded = WeatherMatch.load(Saved(json.loads(json.dumps(settings)), arrays), context)
    np.testing.assert_array_equal(loaded.scores(*world.post_batch()), method.scores(*world.post_batch()))


def test_japanese_is_split_by_mecab():
    pytest.importorskip("fugashi")
    words = Splitter(mecab=True).words(pl.Series(["Rain #tag", "今日は快晴です。 #天気 https://a.b/c"]))
    assert words.rows() == [(0, "rain"), (1, "今日"), (1, "は"), (1, "快晴"), (1, "です")]
    assert set(fitted(make_world(words=JAPANESE)).lexicon[:4]) == {"雨", "傘", "快晴", "青空"}


def test_japanese_without_the_extra_names_it_and_still_works(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "fugashi", None)
    world = make_world(words=JAPANESE)
    assert world.share_right(fitted(world).scores(*world.post_batch())) > 0.8
    assert ".[japanese]" in caplog.text


def test_known_homes_stand_in_for_geotags(world):
    untagged = world._replace(posts=world.posts.drop("lat", "lon"))
    assert world.share_right(fitted(untagged).scores(*world.post_batch())) > 0.8


def test_says_why_it_cannot_learn(world):
    with pytest.raises(InputError, match="within 10 km"):
        fitted(world._replace(stations=world.stations.with_columns(lon=136.0)))
    with pytest.raises(InputError, match="over 10 geotagged weather posts"):
        fitted(world, lexicon=["hail"])
    with pytest.raises(InputError, match="no words"):
        fitted(world, lexicon=[" "])


def test_gaps_make_a_wrong_station_no_likelier_and_no_less(world, method):
    gappy = [f"S{n:02}" for n in range(6)]
    kept = ~pl.col("station").is_in(gappy) | (pl.col("time").dt.day() % 2 == 0)
    with world._replace(records=world.records.filter(kept)).context() as context:
        scores = WeatherMatch.load(method.save(), context).scores(*world.post_batch())
    scores[np.arange(len(scores)), world.targets["area"].to_numpy()] = -np.inf
    assert np.mean(scores.argmax(axis=1) < 6) == pytest.approx(0.5, abs=0.12)
