"""Made-up corpora of GPS taggers. They show the ranker what the real corpora lack."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import moved
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.tracks import simulate_tracks

_LATE_RISERS = 0.15
# Spot (0 is home, 1 is work), the chance of having the habit, and the hours between which it falls.
_HABITS = (
    (0, 0.6, 20.5, 24),
    (0, 0.45, 23, 29),
    (0, 0.35, 5.5, 8.5),
    (0, 0.25, 17.5, 22),
    (0, 0.12, 9, 17),
    (1, 0.6, 8.5, 17),
    (1, 0.25, 8.5, 17),
    (1, 0.15, 8.5, 18),
    (2, 0.3, 11, 15),
    (3, 0.2, 9, 19),
    (4, 0.15, 17, 21),
    (5, 0.5, 20, 28),
)
# How far homes spread, the usual length of a record in days, and GPS noise.
_HABIT_TOWNS = (
    (20_000, 4, 0),
    (20_000, 12, 10),
    (250, 30, 0),
    (20_000, 45, 0),
    (1_000, 100, 10),
    (20_000, 250, 0),
)
# How far homes spread, days, minutes between fixes, the share seen while asleep, and GPS noise.
_TRACKED_TOWNS = (
    (3_000, 4, 5, 0.8, 20),
    (8_000, 7, 120, 0.7, 10),
    (20_000, 21, 20, 0.7, 15),
    (5_000, 120, 90, 0.7, 25),
    (20_000, 250, 120, 0.8, 0),
    (8_000, 45, 60, 0.7, 85),
    (20_000, 14, 300, 0.3, 10),
    (5_000, 90, 400, 0.2, 20),
    (20_000, 200, 3_000, 0.3, 0),
)


def simulate_taggers(seed: int) -> Iterator[tuple[pl.DataFrame, dict[str, pl.DataFrame]]]:
    """Each town's posts, and its people's "homes" and "work" places (`user`, `lat`, `lon`)."""
    for posts, homes in _towns(seed):
        work = posts.filter("at_work").group_by("user").agg(pl.col("lat", "lon").median())
        known = {"homes": homes, "work": homes.select("user").join(work, on="user", how="left")}
        yield posts.select("user", "local_time", "lat", "lon"), known


def _towns(seed: int) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Posts and homes of towns of varied density, record and noise; of creatures of habit; and of tracks."""
    rng = np.random.default_rng(seed)
    for people, spread_m, median_posts, days, noise_m in (
        (8_000, 1_200, 50, 300, 15),
        (2_000, 1_500, 60, 120, 25),
        (700, 6_000, 90, 365, 10),
        (700, 8_000, 50, 365, 20),
        (700, 20_000, 10, 200, 15),
        (700, 20_000, 15, 14, 5),
    ):
        homes = scattered_homes(people, spread_m, rng)
        posts = simulate_geotags(
            homes,
            seed=int(rng.integers(2**31)),
            median_posts=median_posts,
            days=days,
            posts_at_home=0.6,
            noise_m=noise_m,
            reach_m=min(1.5 * spread_m, 4_000),
            late_risers=_LATE_RISERS,
        )
        yield posts, homes.head(1_000)
    for spread_m, days, noise_m in _HABIT_TOWNS:
        homes = scattered_homes(400, spread_m, rng)
        yield _creatures_of_habit(homes, days, noise_m, rng), homes
    for spread_m, days, minutes_apart, seen_asleep, noise_m in _TRACKED_TOWNS:
        homes = scattered_homes(200, spread_m, rng)
        fixes = simulate_tracks(
            homes,
            seed=int(rng.integers(2**31)),
            days=days,
            minutes_apart=minutes_apart,
            is_regular=minutes_apart <= 120,
            seen_at_home=0.6,
            seen_asleep=seen_asleep,
            late_risers=_LATE_RISERS,
            noise_m=noise_m,
        )
        yield fixes, homes


def scattered_homes(people: int, spread_m: float, rng: np.random.Generator) -> pl.DataFrame:
    """`user`, `lat` and `lon` of the people of a round town."""
    north_m, east_m = rng.normal(0, spread_m, (2, people))
    lat, lon = moved(20.0, 20.0, north_m=north_m, east_m=east_m)
    return pl.DataFrame({"user": np.arange(people).astype(str), "lat": lat, "lon": lon})


def _creatures_of_habit(
    homes: pl.DataFrame, usual_days: int, noise_m: float, rng: np.random.Generator
) -> pl.DataFrame:
    """People with a few habits, each at its own spot and hour."""
    people, (spots, chances, earliest, latest) = homes.height, map(np.array, zip(*_HABITS, strict=True))
    shape = (people, len(_HABITS))
    has = rng.random(shape) < chances
    # Whoever posts from home at all does so late in the evening or at night.
    has[:, 0] |= ~has[:, 1]
    has[:, spots == 0] &= rng.random((people, 1)) < 0.6
    usual_hour, hour_spread = rng.uniform(earliest, latest, shape), rng.choice([0, 0.3, 1], people)
    rate = np.exp(rng.uniform(np.log(0.15), np.log(2), (people, 1)) + rng.normal(0, 0.6, shape))
    days = np.ceil(usual_days * rng.lognormal(0, 0.4, people)).astype(int)
    person = np.repeat(np.arange(people), days)
    day = (
        np.arange(len(person)) - np.repeat(days.cumsum() - days, days) + rng.integers(7, size=people)[person]
    )
    posted = has[person] & (rng.random((len(person), len(_HABITS))) < rate[person])
    weekly = (rng.random(people) < 0.2) & (days > 20)
    posted[weekly[person]] = (has[person] & (day % 7 == person % 7)[:, None])[weekly[person]]
    # A night out happens once, however long the record.
    posted[:, -1] = has[person, -1] & (np.diff(person, prepend=-1) > 0)
    posted[:, spots == 1] &= ((day % 7 < 5) | (rng.random(people) < 0.5)[person])[:, None]
    row, habit = np.nonzero(posted)
    person, day = person[row], day[row]
    hour = rng.normal(usual_hour[person, habit], hour_spread[person])

    spot_lat, spot_lon = _habit_spots(homes, spots.max() + 1, rng)[:, person, spots[habit]]
    north_m, east_m = rng.normal(0, noise_m, (2, len(person)))
    lat, lon = moved(spot_lat, spot_lon, north_m=north_m, east_m=east_m)
    clock = np.datetime64("2016-01-04", "us") + ((day * 24 + hour) * 3_600).astype("timedelta64[s]")
    return homes.select(
        pl.col("user").gather(person), local_time=clock, lat=lat, lon=lon, at_work=spots[habit] == 1
    )


def _habit_spots(homes: pl.DataFrame, spots: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Latitudes, then longitudes, by person and spot. Some spots are shared."""
    north_m, east_m = rng.normal(0, 6_000, (2, spots * homes.height))
    venues = np.array(moved(20.0, 20.0, north_m=north_m, east_m=east_m))
    chosen = venues[:, (len(north_m) * rng.random((homes.height, spots)) ** 2).astype(int)]
    chosen[:, :, 0] = homes.select("lat", "lon").to_numpy().T
    return chosen
