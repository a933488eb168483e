"""A small simulated country whose posters talk about the rain, by rules that the tests choose."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.areas.accounts import CORE_FIELDS, AccountBatch, AccountTables
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.indexing import Index
from hometown.io.posts.corpus import open_corpus
from hometown.io.weather import read_stations, read_weather

START = datetime(2024, 4, 1, tzinfo=UTC)
HOURS, STATIONS, CAPITAL = 24 * 90, 12, 3
ENGLISH = (["rain", "umbrella"], ["sunny", "sunshine"], ["train", "lunch", "music", "coffee", "work"], " ")
JAPANESE = (["雨", "傘"], ["快晴", "青空"], ["電車", "昼食", "音楽", "会議", "仕事"], "と")


class World(NamedTuple):
    stations: pl.DataFrame
    records: pl.DataFrame
    posts: pl.DataFrame
    homes: pl.DataFrame
    """`user`, `lat`, `lon`, `area`. Users g* geotag, and users t* never do."""

    @property
    def labelled(self):
        return self.homes.filter(pl.col("user").str.starts_with("g"))

    @property
    def targets(self):
        return self.homes.filter(pl.col("user").str.starts_with("t"))

    def batch(self):
        """Of the targets, in their order."""
        with open_corpus(self.posts, CORE_FIELDS, {}) as corpus:
            whole = AccountBatch.concat(list(AccountTables.read(corpus).map(lambda batch: batch, label="")))
        return whole.take(Index(whole.users).positions(self.targets["user"]))

    def post_batch(self):
        users = self.targets.select("user").with_row_index("row")
        return self.posts.join(users, on="user").sort("row"), users.height

    def share_right(self, scores):
        return np.mean(scores.argmax(axis=1) == self.targets["area"].to_numpy())

    @contextmanager
    def context(self):
        stations = read_stations(self.stations, {})
        with open_corpus(self.posts, CORE_FIELDS, {}) as corpus:
            yield Context(
                corpus.posts,
                AccountTables.read(corpus),
                CandidateAreas(stations.with_columns(labelled=1)),
                read_weather(self.records, stations, {}),
            )


def make_world(*, seed=0, lift=6.0, lag_hours=0, about_capital=0.0, words=ENGLISH, users=120):
    """Wet words come `lift` times as often in rain, and dry words that many times less."""
    rng = np.random.default_rng(seed)
    wet_words, dry_words, other_words, joint = words
    rainy_days = np.repeat(rng.random((HOURS // 24, STATIONS)) < 0.3, 24, axis=0)
    wet = rainy_days & np.repeat(rng.random((HOURS // 3, STATIONS)) < 0.5, 3, axis=0)
    stations = pl.DataFrame(
        {"station": [f"S{n:02}" for n in range(STATIONS)], "lat": 30.0 + np.arange(STATIONS)}
    )
    stations = stations.with_columns(lon=135.0)
    ends = pl.datetime_range(START + timedelta(hours=1), START + timedelta(hours=HOURS), "1h", eager=True)
    records = ends.to_frame("time").join(stations.select("station"), how="cross", maintain_order="left_right")
    posts, homes = [], []
    for user in [f"{kind}{number}" for kind in "gt" for number in range(users)]:
        home = int(rng.integers(STATIONS))
        spell = rng.integers(24, HOURS // 2) + np.arange(HOURS // 2 - 24)
        meant = (1 - about_capital) * wet[spell - lag_hours, home] + about_capital * wet[
            spell - lag_hours, CAPITAL
        ]
        rates = {0.1: [""], 0.012: wet_words, 0.02: dry_words}
        factors = (np.ones(len(spell)), 1 + (lift - 1) * meant, 1 + (1 / lift - 1) * meant)
        point = (30.0 + home, 135.0) if user[0] == "g" else (None, None)
        for (rate, pool), factor in zip(rates.items(), factors, strict=True):
            for hour in np.repeat(spell, rng.poisson(rate * factor)).tolist():
                text = other_words[rng.integers(len(other_words))] + joint + pool[rng.integers(len(pool))]
                posts.append((user, START + timedelta(hours=hour + rng.random()), text, *point))
        homes.append((user, 30.0 + home, 135.0, home))
    return World(
        stations,
        records.with_columns(precip_mm=wet.ravel() * 1.5),
        pl.DataFrame(posts, ["user", "time", "text", "lat", "lon"], orient="row"),
        pl.DataFrame(homes, ["user", "lat", "lon", "area"], orient="row").with_columns(place=None),
    )
