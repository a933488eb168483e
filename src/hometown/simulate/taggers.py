"""Made-up corpora of GPS taggers. They teach the ranker what check-in data cannot."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hometown.core.geo import moved
from hometown.simulate.geotags import simulate_geotags


def simulate_taggers(seed: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Posts and homes of towns that differ in density, length of record and GPS noise, then of creatures of habit."""
    rng = np.random.default_rng(seed)
    for people, spread_m, median_posts, days, noise_m in (
        (8_000, 1_200, 50, 300, 15),
        (2_000, 1_500, 60, 120, 25),
        (700, 6_000, 90, 365, 10),
        (700, 8_000, 50, 365, 20),
        (700, 20_000, 10, 200, 15),
        (700, 20_000, 15, 14, 5),
    ):
        homes = _homes(people, spread_m, rng)
        posts = simulate_geotags(
            homes,
            seed=int(rng.integers(2**31)),
            median_posts=median_posts,
            days=days,
            posts_at_home=0.6,
            noise_m=noise_m,
            reach_m=min(1.5 * spread_m, 4_000),
        )
        yield posts.drop("at_home"), homes.head(1_000)
    homes = _homes(1_200, 200_000, rng)
    yield _creatures_of_habit(homes, rng), homes


def _homes(people: int, spread_m: float, rng: np.random.Generator) -> pl.DataFrame:
    north_m, east_m = rng.normal(0, spread_m, (2, people))
    lat, lon = moved(20.0, 20.0, north_m=north_m, east_m=east_m)
    return pl.DataFrame({"user": np.arange(people).astype(str), "lat": lat, "lon": lon})


def _creatures_of_habit(homes: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """People with a few spots, each with its own set hours: home at bedtime or breakfast, others by day."""
    people, spots = homes.height, 5
    used = rng.random((people, spots)) < [0.6, 0.6, 0.3, 0.2, 0.15]
    usual_hour = rng.uniform([21, 8.5, 11, 9, 18], [28, 17, 19, 20, 22.5], (people, spots))
    hour_spread = rng.choice([0, 0.3, 1.2], (people, 1)) * np.ones(spots)
    days = np.exp(rng.uniform(np.log(3), np.log(300), people)).astype(int)
    rate = np.minimum(
        np.exp(rng.uniform(np.log(0.15), np.log(2), (people, spots))) * [1, 1, 0.5, 0.3, 0.2], 1
    )
    person = np.repeat(np.arange(people), days)
    day = (
        np.arange(len(person)) - np.repeat(days.cumsum() - days, days) + rng.integers(7, size=people)[person]
    )
    posted = used[person] & (rng.random((len(person), spots)) < rate[person])
    posted[:, 1] &= (day % 7 < 5) | (rng.random(people) < 0.4)[person]
    row, spot = np.nonzero(posted)
    person, day = person[row], day[row]
    hour = rng.normal(usual_hour[person, spot], hour_spread[person, spot])
    at_breakfast = (spot == 0) & (rng.random(len(spot)) < rng.uniform(-0.5, 0.5, people)[person])
    hour[at_breakfast] = rng.normal(6.8, 0.6, at_breakfast.sum())
    north_m, east_m = (rng.normal(0, 4_000, (2, people, spots)) * (np.arange(spots) > 0))[:, person, spot]
    lat, lon = moved(homes["lat"].gather(person), homes["lon"].gather(person), north_m=north_m, east_m=east_m)
    monday = np.datetime64("2016-01-04", "us")
    clock = monday + ((day * 24 + hour) * 3_600).astype("timedelta64[s]")
    return homes.select(pl.col("user").gather(person), local_time=clock, lat=lat, lon=lon)
