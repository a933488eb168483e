"""Made-up geotagged posts by people whose homes are given. The habits are assumptions, not measurements."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import moved

HAUNTS = 12
HOME, WORK, FRIEND = 0, 1, 2  # the first of each person's spots; haunts follow
_SPOTS = 3 + HAUNTS


def simulate_geotags(
    homes: pl.DataFrame,
    *,
    seed: int = 0,
    median_posts: float = 60,
    first_day: date = date(2016, 1, 4),
    days: int = 270,
    posts_at_home: float = 0.85,
    noise_m: float = 15,
    reach_m: float = 2_500,
    late_risers: float = 0.05,
) -> pl.DataFrame:
    """Posts (`user`, `local_time`, `lat`, `lon`, `at_home`, `at_work`) for homes (`user`, `lat`, `lon`).

    `posts_at_home` is the share of people who ever post from home. Work and outings lean to the centre,
    give or take `reach_m`. The share `late_risers` wakes in the afternoon or evening, and so works at night.
    """
    rng = np.random.default_rng(seed)
    people = homes.height
    posts_each = np.clip(rng.lognormal(np.log(median_posts), 1.0, people), 3, 40 * median_posts).astype(int)
    person = np.repeat(np.arange(people), posts_each)
    spot_lat, spot_lon = daily_spots(homes, reach_m, rng)

    day = rng.integers(days, size=len(person))
    weekday = (day + first_day.weekday()) % 7
    sleepless = rng.random(len(person)) < rng.beta(1, 14, people)[person]
    hours_awake = np.where(
        sleepless, rng.uniform(17, 24, len(person)), 17.5 * rng.beta(1.35, 1.15, len(person))
    )
    spot = _whereabouts(person, weekday, hours_awake, rng, people)
    home_keenness = rng.beta(1.3, 1.3, people) * (rng.random(people) < posts_at_home)
    posted = (spot != HOME) | (rng.random(len(person)) < home_keenness[person])

    wakes_at = np.where(
        rng.random(people) < late_risers, rng.uniform(12, 20, people), rng.normal(7.3, 1.0, people)
    )
    hour = wakes_at[person] + hours_awake + 1.2 * (weekday >= 5)
    clock = np.datetime64(first_day, "us") + ((day * 24 + hour) * 3600).astype("timedelta64[s]")

    wandering = (spot > FRIEND) & (rng.random(len(person)) < rng.uniform(0.1, 0.6, people)[person])
    error_m = np.where(wandering, reach_m, noise_m * np.where(rng.random(len(person)) < 0.06, 7, 1))
    north_m, east_m = rng.normal(0, error_m, (2, len(person)))
    lat, lon = moved(spot_lat[person, spot], spot_lon[person, spot], north_m=north_m, east_m=east_m)
    posts = {"local_time": clock, "lat": lat.round(6), "lon": lon.round(6), "at_home": spot == HOME}
    posts["at_work"] = spot == WORK
    return homes.select(pl.col("user").gather(person), **posts).filter(posted).sort("local_time", "user")


def daily_spots(
    homes: pl.DataFrame, reach_m: float, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each person's home, workplace, friend's home and haunts."""
    points = homes.select("lat", "lon").to_numpy()
    people = len(points)

    def downtown(count: int, spread_m: float) -> NDArray[np.float64]:
        pull = rng.uniform(0.3, 1, (count, 1))
        lat, lon = (
            pull * np.median(points, axis=0) + (1 - pull) * points[rng.integers(people, size=count)]
        ).T
        north_m, east_m = rng.normal(0, spread_m, (2, count))
        return np.column_stack(moved(lat, lon, north_m=north_m, east_m=east_m))

    venues, offices = downtown(20 + 2 * people, reach_m), downtown(5 + people, 1.2 * reach_m)
    spots = venues[(len(venues) * rng.random((people, _SPOTS)) ** 2.5).astype(int)]
    spots[:, HOME] = points
    spots[:, WORK] = offices[(len(offices) * rng.random(people) ** 2).astype(int)]
    north_m, east_m = rng.normal(0, 0.8 * reach_m, (2, people))
    spots[:, FRIEND] = np.column_stack(moved(*points.T, north_m=north_m, east_m=east_m))
    return spots[..., 0], spots[..., 1]


def _whereabouts(
    person: NDArray[np.intp],
    weekday: NDArray[np.int64],
    hours_awake: NDArray[np.float64],
    rng: np.random.Generator,
    people: int,
) -> NDArray[np.intp]:
    """Which of their spots each person is at."""
    draws = rng.random((4, len(person)))
    day_off = np.where(rng.random(people) < 0.8, 5, rng.integers(7, size=people))
    on_duty = (rng.random(people) < 0.7)[person] & ((weekday - day_off[person]) % 7 > 1)
    shift_start = rng.choice([1.3, 2.0, 7.0], people, p=[0.5, 0.38, 0.12])[person]
    at_work = on_duty & (hours_awake > shift_start) & (hours_awake < shift_start + 8.5) & (draws[0] < 0.85)
    indoors = np.interp(hours_awake, [0, 1.5, 4, 10, 13, 16, 21], [0.9, 0.65, 0.35, 0.3, 0.5, 0.72, 0.92])
    at_home = draws[1] < indoors ** rng.lognormal(0, 0.5, people)[person]
    at_friends = (hours_awake > 9) & (draws[2] < rng.beta(0.5, 8, people)[person])
    loyalty = rng.uniform(1.5, 7, people)[person]
    haunt = FRIEND + 1 + (HAUNTS * draws[3] ** loyalty).astype(np.intp)
    return np.select([at_work, at_friends, at_home], [WORK, FRIEND, HOME], haunt)
