"""All accounts here are simulated, but for the research data of the last two tests."""

import numpy as np
import polars as pl
import pytest

from hometown import describe_posts, read_posts
from hometown.io.posts import feeds
from hometown.io.posts.corpus import open_corpus

START, POSTS, HOUR = 1_551_657_600, 60, 3_600


def person(name, **changes):
    """Posts by day from a few places in one town, in words of its own."""
    rng = np.random.default_rng(list(name.encode()))
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(8 * POSTS)]
    columns = {
        "time": START + 24 * HOUR * rng.integers(0, 40, POSTS) + rng.integers(13 * HOUR, 26 * HOUR, POSTS),
        "lat": 40.7 + rng.integers(0, 4, POSTS) / 50,
        "lon": -74.0,
        "text": [f"the {' '.join(words[n::POSTS])}" for n in range(POSTS)],
    }
    return pl.DataFrame({"user": name, **columns, **changes}, schema_overrides={"text": pl.String})


RNG = np.random.default_rng(0)
NUMBERS = np.arange(POSTS)
HOURLY = START + HOUR * NUMBERS + RNG.integers(0, 40, POSTS)
BY_DAY = START + HOUR * (24 * (NUMBERS // 6) + 14 + NUMBERS % 6)
ANY_HOUR = START + RNG.integers(0, 20 * 24 * HOUR, POSTS)
WEATHER = [f"Wind {n}.2 km/h. Barometer 10{n} hPa, rising. Temperature {n} °C" for n in NUMBERS]
WORDINGS = ["Want to work here?", "Can you recommend anyone?", "See our latest opening"]
FEEDS = {
    "weather station": {"text": WEATHER, "lat": 40.7},
    "all night": {"text": WEATHER, "time": ANY_HOUR},
    "job adverts": {
        "text": [
            f"We are hiring! See our latest opening: {'abcdef'[n % 6] * n}"[:44] + " https://t.co/a"
            for n in NUMBERS
        ]
    },
    "three wordings": {"text": [f"{WORDINGS[n]} https://t.co/a" for n in RNG.integers(0, 3, POSTS)]},
    "on the hour": {"time": START + HOUR * RNG.choice(900, POSTS, replace=False) + 7},
    "every 100 minutes": {"time": START + 6_000 * NUMBERS},
    "a bell": {"time": START + 6_000 * NUMBERS, "text": "1", "lat": None, "lon": None},
    "a beacon": {"time": HOURLY, "lat": 40.7, "text": None},
    "earthquakes": {
        "time": ANY_HOUR[0] + RNG.integers(0, 30 * HOUR, POSTS),
        "lon": RNG.uniform(-170, 170, POSTS),
        "text": None,
    },
}
PEOPLE = {
    "a phone's track": {"time": HOURLY, "text": None},
    "a labelled track": {"time": BY_DAY, "text": RNG.choice(["still", "walking", "cycling"], POSTS).tolist()},
    "a track with one text": {"time": BY_DAY, "text": "ping"},
    "check-ins": {"text": ["I'm at Corner Cafe in New York, NY https://t.co/a"] * POSTS, "time": ANY_HOUR},
    "a burst": {"time": START + NUMBERS},
    "a homebody": {"lat": 40.7},
    "a pilot": {
        "time": START + 9 * HOUR * NUMBERS + RNG.integers(0, HOUR, POSTS),
        "lon": -74.0 * (NUMBERS % 2) + 0.5,
    },
    "reposts of adverts": {
        "text": [f"RT @bob: {text}" for text in WEATHER],
        "lat": None,
        "lon": None,
        "time": ANY_HOUR,
    },
}


@pytest.fixture(scope="module")
def corpus():
    accounts = [person(name, **changes) for name, changes in (FEEDS | PEOPLE).items()]
    return pl.concat([*accounts, *(person(str(n)) for n in range(20))], how="vertical_relaxed")


def bots(source, fields=("bot",), **options):
    with open_corpus(source, fields, options) as read:
        return set(read.posts.table().filter("bot")["user"])


@pytest.mark.parametrize("fields", [["bot"], ["bot", "local_time", "lat"], ["bot", "time", "text"]])
def test_every_command_finds_the_feeds_and_no_person(corpus, fields):
    assert bots(corpus, fields) == set(FEEDS)


def test_a_large_table_of_bare_points_is_screened_first(corpus, monkeypatch):
    monkeypatch.setattr(feeds, "SCREENED_FROM_POSTS", 0)
    assert bots(corpus.drop("text")) == {"a beacon", "earthquakes"}


def test_feeds_are_told_and_can_be_kept(corpus, caplog):
    assert describe_posts(corpus)["feeds"] == len(FEEDS)
    assert "`keep_feeds`" in caplog.text and "No post names its app" in caplog.text
    assert not read_posts(corpus, keep_feeds=True)["bot"].any()


@pytest.mark.parametrize("name", FEEDS)
def test_a_sign_that_most_accounts_show_is_how_the_data_was_made(name):
    assert not bots(pl.concat(person(str(n), **FEEDS[name]) for n in range(8)))


@pytest.mark.parametrize("step", [HOUR, 24 * HOUR])
def test_rounded_times_make_nobody_a_feed(step):
    people = [person(str(n), text=None) for n in range(20)]
    people += [person("daily", time=START + 24 * HOUR * NUMBERS), person("homebody", lat=40.7, text=None)]
    rounded = pl.concat(people).with_columns(pl.col("time") // step * step)
    assert bots(pl.concat([rounded, person("bot", **FEEDS["every 100 minutes"])])) == {"bot"}


@pytest.mark.parametrize("step", [HOUR, 24 * HOUR])
def test_nor_do_they_where_most_accounts_post_in_bursts(step):
    bursts = [person(f"b{n}", time=START + 48 * HOUR * (NUMBERS // 10) + 150 * NUMBERS) for n in range(12)]
    people = pl.concat([*bursts, *(person(str(n)) for n in range(8))])
    assert not bots(people.with_columns(pl.col("time") // step * step))


def test_nor_do_they_where_only_half_the_accounts_have_them():
    exact = [person(str(n)) for n in range(10)]
    rounded = [person(f"r{n}", text=None, **({} if n else {"lat": 40.7})) for n in range(10)]
    assert not bots(pl.concat([*exact, pl.concat(rounded).with_columns(pl.col("time") // HOUR * HOUR)]))


def test_the_most_repetitive_of_a_repetitive_crowd_are_no_feeds():
    rng, words = np.random.default_rng(0), ["tea", "rain", "work", "train", "music", "lunch"]
    crowd = [person(str(n), time=ANY_HOUR, text=rng.choice(words, POSTS).tolist()) for n in range(40)]
    assert not bots(pl.concat(crowd))


def test_an_advert_bot_alone_is_one():
    assert bots(person("a", text="We're hiring", time=ANY_HOUR, lat=40.7)) == {"a"}


def test_a_constant_text_makes_no_real_account_a_feed(shared):
    posts = pl.read_parquet(shared / "data/checkins/nyc.parquet")
    assert not bots(posts.with_columns(text=pl.lit("check-in")))


@pytest.mark.slow
def test_few_real_accounts_are_taken_for_feeds(shared):
    for path in sorted((shared / "data").glob("[ct]*/*.parquet")):
        summary = describe_posts(path)
        assert summary["feeds"] <= (0 if path.parent.name == "tracks" else 0.01 * summary["accounts"]), (
            path.name
        )
