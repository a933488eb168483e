"""A made-up population whose posts carry every kind of evidence of the home area, weakly.

The towns are real. The people, their words and the rain are not, and the rates are assumptions.
"""

from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import moved, to_xyz_m

TOWNS = pl.DataFrame(
    [
        ("Chicago", "Illinois", 41.85, -87.65),
        ("Peoria", "Illinois", 40.69, -89.59),
        ("Springfield", "Illinois", 39.80, -89.64),
        ("Springfield", "Missouri", 37.22, -93.30),
        ("Kansas City", "Missouri", 39.10, -94.58),
        ("Springfield", "Massachusetts", 42.10, -72.59),
        ("Boston", "Massachusetts", 42.36, -71.06),
        ("Buffalo", "New York", 42.89, -78.88),
        ("Pittsburgh", "Pennsylvania", 40.44, -80.00),
        ("Philadelphia", "Pennsylvania", 39.95, -75.16),
        ("Cincinnati", "Ohio", 39.13, -84.51),
        ("Detroit", "Michigan", 42.33, -83.05),
        ("Minneapolis", "Minnesota", 44.98, -93.26),
        ("Omaha", "Nebraska", 41.26, -95.94),
        ("Nashville", "Tennessee", 36.17, -86.78),
        ("Memphis", "Tennessee", 35.15, -90.05),
        ("Atlanta", "Georgia", 33.75, -84.39),
        ("Raleigh", "North Carolina", 35.77, -78.64),
        ("Tampa", "Florida", 27.95, -82.46),
        ("Houston", "Texas", 29.76, -95.36),
        ("Dallas", "Texas", 32.78, -96.81),
        ("Denver", "Colorado", 39.74, -104.98),
        ("Phoenix", "Arizona", 33.45, -112.07),
        ("Seattle", "Washington", 47.61, -122.33),
    ],
    schema=["name", "region", "lat", "lon"],
    orient="row",
).with_columns(station=pl.format("S{}", pl.int_range(101, pl.len() + 101)))

_FIRST_HOUR = np.datetime64(datetime(2023, 4, 1), "us")
_WORDS = pl.Series(["".join(parts) + "q" for parts in product("bdfgklmnprstvz", "aeiou", repeat=2)])
_COMMON_WORDS, _WORDS_A_POST, _WORDS_A_TOWN = 2_000, 8, 6
_WEATHER_WORDS = pl.Series(["sunshine", "sunny", "clear skies", "rain", "umbrella", "soaked"])
_JOKES = pl.Series(["the moon", "Earth", "somewhere", "in your heart"])
_FRIENDS = 3
_CHUNK_POSTS = 500_000


class Region(NamedTuple):
    """The tables that `find_areas` takes, and the truth."""

    posts: pl.DataFrame
    homes: pl.DataFrame
    """`user`, `lat`, `lon`, `station`, and `geotags`: whether it ever gives a point or a place tag."""
    stations: pl.DataFrame
    weather: pl.DataFrame


def simulate_region(
    people: int = 1_500,
    *,
    posts_each: int = 60,
    days: int = 60,
    share_with_points: float = 0.1,
    towns: pl.DataFrame = TOWNS,
    seed: int = 0,
) -> Region:
    """People of the `towns` (`station`, `name`, `region`, `lat`, `lon`).

    Three in ten geotag: `share_with_points` of their posts have a point, and a tenth a place tag.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, 0.6, towns.height)
    town = np.sort(rng.choice(towns.height, people, p=sizes / sizes.sum()))
    north_m, east_m = rng.normal(0, 2_500, (2, people))
    lat, lon = moved(towns["lat"][town], towns["lon"][town], north_m=north_m, east_m=east_m)
    homes = pl.DataFrame(
        {
            "user": "p" + pl.Series(rng.permutation(people)).cast(pl.String),
            "lat": lat.round(5),
            "lon": lon.round(5),
            "station": towns["station"][town],
            "geotags": rng.random(people) < 0.3,
        }
    )
    wet = _rain(towns, days * 24, rng)
    population = _Population(homes, town, towns, wet, _friends(town, rng), _profiles(town, towns, rng))
    keenness = rng.lognormal(0, 0.7, people)
    person = np.r_[
        np.arange(people), rng.choice(people, people * (posts_each - 1), p=keenness / keenness.sum())
    ]
    chunks = np.array_split(person, len(person) // _CHUNK_POSTS + 1)
    posts = pl.concat(population.posts(chunk, share_with_points, rng) for chunk in chunks).sort("time")
    station, hour = np.indices(wet.shape).reshape(2, -1)
    weather = {
        "station": towns["station"][station],
        "time": _times(hour + 1.0),
        "precip_mm": wet.ravel() * 1.5,
    }
    return Region(posts, homes.sort("user"), towns, pl.DataFrame(weather))


class _Population(NamedTuple):
    homes: pl.DataFrame
    town: NDArray[np.int64]
    towns: pl.DataFrame
    wet: NDArray[np.bool_]
    friends: NDArray[np.int64]
    profiles: pl.Series

    def posts(
        self, person: NDArray[np.int64], share_with_points: float, rng: np.random.Generator
    ) -> pl.DataFrame:
        count = len(person)
        is_away = rng.random(count) < 0.08
        at = np.where(is_away, rng.integers(self.towns.height, size=count), self.town[person])
        hour = rng.uniform(0, self.wet.shape[1], count)
        lat, lon = (
            np.where(is_away, self.towns[axis][at], self.homes[axis][person]) for axis in ("lat", "lon")
        )
        north_m, east_m = rng.normal(0, 1_500, (2, count))
        lat, lon = moved(lat, lon, north_m=north_m, east_m=east_m)
        tagging = np.where(self.homes["geotags"][person], rng.random(count), 1)
        has_point = pl.Series(tagging < share_with_points)
        has_place = ~has_point & pl.Series(tagging < min(share_with_points + 0.1, 1))
        box = {
            f"place_{side}": pl.when(has_place).then(self.towns[axis][at] + reach)
            for side, axis, reach in (
                ("west", "lon", -0.1),
                ("south", "lat", -0.1),
                ("east", "lon", 0.1),
                ("north", "lat", 0.1),
            )
        }
        return pl.select(
            user=self.homes["user"][person],
            time=_times(hour),
            lat=pl.when(has_point).then(pl.Series(lat.round(5))),
            lon=pl.when(has_point).then(pl.Series(lon.round(5))),
            text=self._texts(person, at, self.wet[at, hour.astype(int)], rng),
            profile_location=self.profiles[person],
        ).with_columns(**box)

    def _texts(
        self,
        person: NDArray[np.int64],
        at: NDArray[np.int64],
        is_wet: NDArray[np.bool_],
        rng: np.random.Generator,
    ) -> pl.Expr:
        count = len(person)

        def sometimes(rate: float | NDArray[np.float64], words: pl.Series) -> pl.Expr:
            return pl.when(pl.Series(rng.random(count) < rate)).then(words)

        def talked_of() -> NDArray[np.int64]:
            return np.where(rng.random(count) < 0.6, at, rng.integers(self.towns.height, size=count))

        common = (_COMMON_WORDS * rng.random((_WORDS_A_POST, count)) ** 3).astype(int)
        local = (talked_of() * _WORDS_A_TOWN + rng.integers(_WORDS_A_TOWN, size=count)) % (
            len(_WORDS) - _COMMON_WORDS
        )
        says_wet = is_wet == (rng.random(count) < 0.85)
        friend = self.friends[person, rng.integers(_FRIENDS, size=count)]
        return pl.concat_str(
            sometimes(0.05, "@" + self.homes["user"][friend]),
            *(pl.lit(_WORDS[words]) for words in common),
            sometimes(0.04, _WORDS[_COMMON_WORDS + local]),
            sometimes(0.01, self.towns["name"][talked_of()]),
            sometimes(
                np.where(is_wet, 0.3, 0.08), _WEATHER_WORDS[3 * says_wet + rng.integers(3, size=count)]
            ),
            separator=" ",
            ignore_nulls=True,
        )


def _times(hours: NDArray[np.floating]) -> pl.Series:
    return pl.Series(_FIRST_HOUR + (hours * 3600).astype("timedelta64[s]")).dt.replace_time_zone("UTC")


def _rain(towns: pl.DataFrame, hours: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Towns by hours: the crests of waves that cross the map, some hundreds of kilometres long."""
    waves = 60
    phase = to_xyz_m(towns["lat"], towns["lon"]) @ rng.normal(0, 1 / 200_000, (3, waves))
    drift = rng.normal(0, 0.25, (waves, hours)).cumsum(axis=1) + rng.uniform(0, 2 * np.pi, (waves, 1))
    height = np.cos(phase) @ np.cos(drift) - np.sin(phase) @ np.sin(drift)
    return height > np.quantile(height, 0.88)


def _friends(town: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
    """Most live in the same town. People are in order of town."""
    first, end = (np.searchsorted(town, town, side)[:, None] for side in ("left", "right"))
    shape = (len(town), _FRIENDS)
    return np.where(
        rng.random(shape) < 0.6, rng.integers(first, end, shape), rng.integers(len(town), size=shape)
    )


def _profiles(town: NDArray[np.int64], towns: pl.DataFrame, rng: np.random.Generator) -> pl.Series:
    """A town with its region, a bare name, a joke or nothing. Some name a town that the person has left."""
    said = np.where(rng.random(len(town)) < 0.85, town, rng.integers(towns.height, size=len(town)))
    name, style = towns["name"][said], pl.lit(pl.Series(rng.random(len(town))))
    return pl.select(
        pl.when(style < 0.15).then(name + ", " + towns["region"][said])
        .when(style < 0.35).then(name)
        .when(style < 0.5).then(_JOKES[rng.integers(len(_JOKES), size=len(town))])
    ).to_series()  # fmt: skip
