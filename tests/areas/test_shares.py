"""Shares and rates by area, whoever reveals a location. The accounts and their words are simulated."""

import numpy as np
import polars as pl
import pytest

import hometown
from hometown.simulate.regions import TOWNS

STATES = {"Chicago": "US-IL", "Seattle": "US-WA", "Boston": "US-MA", "Houston": "US-TX", "Denver": "US-CO"}
CITIES = TOWNS.filter(pl.col("name").is_in([*STATES])).with_columns(zone=pl.col("name").replace(STATES))
CITIES = CITIES.sort("zone").select("lat", "lon", "zone")


def speak(rng, posts, dialect, local=0.1):
    """Each post has eight words, and each word is of the account's dialect with some chance."""
    account = np.repeat(np.arange(len(dialect)), posts)
    is_local = rng.random((len(account), 8)) < local
    words = np.where(is_local, 100 * (dialect[account, None] + 1) + rng.integers(15, size=is_local.shape), 0)
    words = np.where(is_local, words, rng.integers(60, size=is_local.shape))
    text = [" ".join(f"w{word}" for word in row) for row in words]
    return pl.DataFrame({"user": account.astype(str), "text": text})


def population(rng, size=3_000, posts=1, local=0.1):
    city = rng.integers(5, size=size)
    homes = CITIES[city].with_columns(user=np.arange(size).astype(str))
    return homes, speak(rng, posts, city, local), city


def counted(posts, **options):
    table = hometown.count(posts, by="areas", zones="regions", keep_feeds=True, **options)
    return table.filter(pl.col("zone").is_in(CITIES["zone"].implode())).sort("zone")


def covers(table, column, truth):
    return (
        (table[f"{column}_low"].to_numpy() <= truth) & (truth <= table[f"{column}_high"].to_numpy())
    ).all()


@pytest.mark.parametrize("source", ["points", "regions", "profiles", "model"])
def test_shares_hold_where_two_cities_are_labelled_four_times_as_often(source):
    homes, posts, city = population(rng := np.random.default_rng(0))
    is_labelled = rng.random(homes.height) < np.where(city < 2, 0.6, 0.15)
    labelled, truth = homes.filter(is_labelled), np.bincount(city) / len(city)
    options = {"known": labelled["user", "lat", "lon"]}
    if source == "regions":
        options = {"known": labelled.select("user", state="zone")}
    if source == "profiles":
        names = {state: f"{name}, {state[3:]}" for name, state in STATES.items()}
        said = labelled.select("user", profile_location=pl.col("zone").replace(names))
        posts, options = posts.join(said, on="user", how="left"), {}
    if source == "model":
        options = {"model": hometown.train("areas", posts, keep_feeds=True, **options)}
        _, posts, city = population(rng)
        posts, truth = posts.with_columns(pl.col("user") + "new"), np.bincount(city) / len(city)
    table = counted(posts, **options)
    assert np.abs(table["share"] - truth).sum() / 2 < 0.05
    assert covers(table, "share", truth) and (table["share_high"] - table["share_low"]).max() < 0.25


@pytest.mark.parametrize("are_words_unknown", [False, True])
def test_where_the_words_tell_nothing_the_intervals_allow_for_the_labels_bias(are_words_unknown):
    homes, posts, city = population(rng := np.random.default_rng(1), local=0)
    known = homes.filter(rng.random(homes.height) < np.where(city < 2, 0.3, 0.1))
    if are_words_unknown:
        is_kept = pl.col("user").is_in(known["user"].implode())
        posts = posts.with_columns(pl.when(is_kept).then("text").otherwise(pl.lit("hello")))
    table = counted(posts, known=known["user", "lat", "lon"])
    assert table["share"][0] > 0.28 and covers(table, "share", 0.2)


def test_a_saved_model_gives_one_citys_accounts_to_that_city():
    homes, posts, _ = population(rng := np.random.default_rng(2))
    model = hometown.train("areas", posts, known=homes["user", "lat", "lon"], keep_feeds=True)
    for city in range(5):
        others = speak(rng, 1, np.full(400, city)).with_columns(pl.col("user") + "new")
        assert counted(others, model=model).filter(zone=CITIES["zone"][city])["share"].item() > 0.85


def test_busy_accounts_match_more_and_are_easier_to_place_yet_no_rate_is_inflated():
    rng = np.random.default_rng(3)
    homes, posts, _ = population(rng, 4_000, np.where(rng.random(4_000) < 0.2, 20, 1), local=0.04)
    posts = posts.with_columns(
        pl.col("text") + pl.Series(np.where(rng.random(posts.height) < 0.05, " flu", ""))
    )
    truth = posts.group_by("user").agg(pl.col("text").str.contains("flu").any())["text"].mean()
    table = counted(posts, known=homes[::4]["user", "lat", "lon"], matching="flu")
    assert table["rate"].to_numpy() == pytest.approx(truth, abs=0.04)


@pytest.mark.parametrize("follows", ["home", "dialect"])
def test_the_labels_tell_whether_a_topic_follows_the_home_or_the_dialect(follows):
    """Half of the accounts speak the dialect of a city drawn at random."""
    homes, _, city = population(rng := np.random.default_rng(4), 5_000)
    dialect = np.where(rng.random(5_000) < 0.5, city, rng.integers(5, size=5_000))
    matches = rng.random(5_000) < np.where((city if follows == "home" else dialect) == 0, 0.7, 0.1)
    posts = speak(rng, 1, dialect, 0.4).with_columns(
        pl.col("text") + pl.Series(np.where(matches, " flu", ""))
    )
    table = counted(posts, known=homes[::4]["user", "lat", "lon"], matching="flu")
    truth = np.bincount(city, matches) / np.bincount(city)
    assert table["rate"].to_numpy() == pytest.approx(truth, abs=0.05) and covers(table, "rate", truth)


def test_the_people_of_unlabelled_regions_are_not_given_to_the_labelled_ones(caplog):
    homes, posts, city = population(np.random.default_rng(5), 4_000, posts=3)
    names = pl.Series(sorted(STATES, key=STATES.get)).gather(np.repeat(city, 3))
    posts = posts.with_columns(
        pl.col("text") + pl.when(pl.int_range(pl.len()) % 5 == 0).then(" " + names).otherwise(pl.lit(""))
    )
    table = counted(posts, known=homes.filter(city < 2)[::3]["user", "lat", "lon"]).head(2)
    assert table["share"].max() < 0.3 and covers(table, "share", 0.2)
    assert "where no labelled account does" in caplog.text


def test_evaluate_tells_the_error_of_the_shares_also_with_another_mix(tmp_path):
    def shares(local):
        homes, posts, _ = population(np.random.default_rng(6), 2_000, local=local)
        options = {"known": homes["user", "lat", "lon"], "zones": "regions", "folds": 2, "keep_feeds": True}
        scores = hometown.evaluate("areas", posts, **options)
        assert scores.tables["methods"]["right_region"].item() == scores.tables["methods"]["accuracy"].item()
        return scores.tables["shares"].rows_by_key("mix", named=True, unique=True)

    telling, silent = shares(0.3), shares(0)
    assert telling["changed"]["in_wrong_zone"] < 0.03 and telling["changed"]["coverage"] >= 0.9
    assert silent["as labelled"]["in_wrong_zone"] < 0.08 < 0.15 < silent["changed"]["in_wrong_zone"]
    assert silent["changed"]["median_width"] > 3 * telling["changed"]["median_width"]


def test_the_default_radius_of_an_evaluation_suits_the_labels():
    homes, posts, _ = population(np.random.default_rng(7), 300)
    for scale, radius_km in ((1, 161), (0.05, 20)):
        known = homes.select("user", (pl.col("lat") - 40) * scale + 47, (pl.col("lon") + 95) * scale + 8)
        assert hometown.evaluate("areas", posts, known=known, folds=2).settings["radius_km"] == radius_km


def test_with_a_saved_model_a_topic_that_it_knows_stays_where_it_belongs():
    """Boston's accounts have no word of their own but the topic."""
    rng = np.random.default_rng(8)

    def corpus():
        homes, posts, city = population(rng)
        plain, matches = speak(rng, 1, city, 0)["text"], (city == 2) & (rng.random(len(city)) < 0.5)
        text = pl.when(pl.Series(city == 2)).then(plain).otherwise("text") + pl.Series(
            np.where(matches, " sox", "")
        )
        return homes, posts.with_columns(text=text)

    homes, posts = corpus()
    model = hometown.train("areas", posts, known=homes["user", "lat", "lon"], keep_feeds=True)
    table = counted(corpus()[1].with_columns(pl.col("user") + "new"), model=model, matching="sox")
    assert table.filter(pl.col("zone") != "US-MA")["rate_low"].max() < 0.005


def test_with_a_saved_model_a_dialect_word_is_not_exaggerated():
    """Half of the accounts speak the dialect of a city drawn at random."""
    rng = np.random.default_rng(9)

    def corpus():
        homes, _, city = population(rng, 5_000)
        dialect = np.where(rng.random(5_000) < 0.5, city, rng.integers(5, size=5_000))
        matches = rng.random(5_000) < np.where(dialect == 0, 0.7, 0.02)
        posts = speak(rng, 1, dialect, 0.15).with_columns(
            pl.col("text") + pl.Series(np.where(matches, " nöd", ""))
        )
        return homes, posts, np.bincount(city, matches) / np.bincount(city)

    homes, posts, _ = corpus()
    model = hometown.train("areas", posts, known=homes["user", "lat", "lon"], keep_feeds=True)
    _, posts, truth = corpus()
    table = counted(posts.with_columns(pl.col("user") + "new"), model=model, matching="nöd")
    assert table["rate"].to_numpy() == pytest.approx(truth, abs=0.07)


@pytest.mark.parametrize(("word", "rate"), [("absent", 0), ("w", 1)])
def test_a_topic_of_nobody_or_everybody_has_that_rate(word, rate):
    homes, posts, _ = population(np.random.default_rng(10), 600)
    known = homes[::2]["user", "lat", "lon"]
    for options in (
        {"known": known},
        {"model": hometown.train("areas", posts, known=known, keep_feeds=True)},
    ):
        table = counted(posts.with_columns(pl.col("text") + " hi"), matching=rf"\b{word}\d", **options)
        assert table["rate"].to_list() == [rate] * 5 and covers(table, "rate", rate)
