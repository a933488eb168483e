"""Made-up people who go through whole days, seen at any rate from a few posts a week to a phone's track."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import moved
from hometown.simulate.geotags import FRIEND, HAUNTS, HOME, WORK, daily_spots

_TRAVEL_HOURS = 0.4


def simulate_tracks(
    homes: pl.DataFrame,
    *,
    seed: int = 0,
    days: int = 60,
    minutes_apart: float = 60,
    is_regular: bool = True,
    seen_at_home: float = 1,
    seen_asleep: float = 1,
    noise_m: float = 15,
    late_risers: float = 0.04,
) -> pl.DataFrame:
    """Fixes (`user`, `local_time`, `lat`, `lon`, `at_work`) for a town's homes (`user`, `lat`, `lon`).

    Fixes are `minutes_apart`, by the clock if `is_regular` and else on average. `seen_at_home` and
    `seen_asleep` are the shares of people whose phones report from home, and while they sleep. The share
    `late_risers` wakes in the afternoon or evening, and so works at night.
    """
    rng = np.random.default_rng(seed)
    people, fixes = homes.height, round(days * 1_440 / minutes_apart)
    person = np.repeat(np.arange(people), fixes)
    steps = (
        np.arange(fixes) + rng.random((people, 1)) if is_regular else rng.uniform(0, fixes, (people, fixes))
    )
    awake_for = steps.ravel() * minutes_apart / 60  # since waking on the first day
    day, hour = np.minimum(awake_for // 24, days - 1).astype(int), awake_for % 24

    ends, spots = _daily_plans(people, days, rng)
    stay = (hour[:, None] >= ends[person, day]).sum(axis=1)
    spot, last_spot = spots[person, day, stay], spots[person, day, np.maximum(stay - 1, 0)]
    to_go = np.clip(1 - (hour - ends[person, day, stay - 1]) / _TRAVEL_HOURS, 0, 1) * (stay > 0)
    lat, lon = (
        axis[person, spot] * (1 - to_go) + axis[person, last_spot] * to_go
        for axis in daily_spots(homes, 4_000, rng)
    )
    error_m = noise_m * np.where(rng.random(len(person)) < 0.04, 7, 1)
    lat, lon = moved(lat, lon, north_m=rng.normal(0, error_m), east_m=rng.normal(0, error_m))

    is_seen = (spot != HOME) | (rng.random(people) < seen_at_home)[person]
    is_seen &= (hour < rng.normal(16.5, 1, people)[person]) | (rng.random(people) < seen_asleep)[person]
    wakes_at = np.where(
        rng.random(people) < late_risers, rng.uniform(12, 21, people), rng.normal(7, 1, people)
    )
    since_s = ((awake_for + wakes_at[person]) * 3_600).astype("timedelta64[s]")
    fixed = {
        "local_time": np.datetime64("2016-01-04", "us") + since_s,
        "lat": lat.round(6),
        "lon": lon.round(6),
        "at_work": (spot == WORK) & (to_go == 0),
    }
    return homes.select(pl.col("user").gather(person), **fixed).filter(is_seen)


def _daily_plans(
    people: int, days: int, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """By person and day: the hours after waking at which three stays end, and the spots of all four."""
    shape = (people, days)

    def sometimes(usual: float, spread: float) -> NDArray[np.bool_]:
        return rng.random(shape) < rng.beta(usual * spread, (1 - usual) * spread, (people, 1))

    def haunts() -> NDArray[np.intp]:
        return FRIEND + 1 + (HAUNTS * rng.random(shape) ** rng.uniform(1.5, 6, (people, 1))).astype(np.intp)

    attendance = rng.uniform(0.35, 0.9)  # some towns work from home
    day_off = np.where(rng.random((people, 1)) < 0.8, 5, rng.integers(7, size=(people, 1)))
    works = (
        (rng.random((people, 1)) < 0.7) & ((np.arange(days) - day_off) % 7 > 1) & sometimes(attendance, 2.5)
    )
    shift_start = rng.choice([1.0, 2.0, 6.0], (people, 1), p=[0.5, 0.38, 0.12]) + rng.normal(0, 0.3, shape)
    leaves = np.where(works, shift_start, rng.uniform(2, 8, shape))
    returns = leaves + np.where(works, rng.normal(8.7, 0.8, shape), rng.uniform(1, 5, shape))
    ends = np.stack([leaves, returns, returns + rng.lognormal(0.6, 0.6, shape)], axis=-1)
    by_day = np.where(works, WORK, np.where(sometimes(0.65, 5), haunts(), HOME))
    at_night = np.where(sometimes(0.07, 4), FRIEND, HOME)
    in_the_evening = np.where(sometimes(0.4, 5), haunts(), at_night)
    return ends, np.stack([np.roll(at_night, 1, axis=1), by_day, in_the_evening, at_night], axis=-1)
