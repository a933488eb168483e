"""The `--known` files, and the accounts that they label. For work, `home_lat` and the like are of work."""

from functools import partial

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import each_table, is_path, listed, to_polars
from hometown.core.geo import distance_m
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.core.partitions import Partitions
from hometown.io.known import read_known_homes
from hometown.io.tables import USER_ALIASES, Column, read_table
from hometown.io.tables.opening import open_table
from hometown.io.tables.text import File

HIT_M = 100.0
"""A stated probability is that of being this near the home."""

FEWEST_TO_SCORE = 10
FEWEST_TO_FIT = 20

HAS_HOME = pl.col("home_lat").is_not_null()
_USERS = {"user": Column("id", (*USER_ALIASES, "id"))}


def read_labels(known: Source | None, options: ReadOptions, place: str = "home") -> pl.DataFrame:
    """`user`, `lat`, `lon` from one table or several. One with only `user` lists never-home accounts."""
    if known is None or not listed(known):
        raise InputError(f"This needs known {place}s. Give --known, a table of user, lat and lon.")
    tables = [_read(table, options) for table in each_table(known)]
    no_homes = pl.DataFrame(schema={"user": pl.String, "lat": pl.Float64, "lon": pl.Float64})
    return read_known_homes(pl.concat([no_homes, *tables], how="diagonal"), {})


def _read(table: Source, options: ReadOptions) -> pl.DataFrame:
    header = (
        open_table(File.at(table), _USERS, options).header if is_path(table) else to_polars(table).columns
    )
    # Any other column could be a misnamed coordinate, and must not pass for "never posts from home".
    if sum(map(bool, header)) == 1:
        return read_table(table, _USERS, options, what="list of accounts that never post from home")
    return read_known_homes(table, options)


def match_labels(posts: Partitions, known: pl.DataFrame, place: str) -> pl.DataFrame:
    """The labelled accounts: `user`, `home_lat`, `home_lon`, geotagged `posts`, and `seen_at_home`."""
    homes = known.rename({"lat": "home_lat", "lon": "home_lon"})
    labelled = pl.concat(posts.map(partial(_count_posts, homes), label="Matching labels")).sort("user")
    if labelled.is_empty():
        raise InputError(
            f"None of the {known.height:,} accounts in --known is in the posts. "
            "Check that both name accounts the same way: by id, or by handle."
        )
    if labelled.height < known.height:
        warn(f"{known.height - labelled.height:,} of the {known.height:,} accounts in --known have no posts.")
    with_home = labelled.select(HAS_HOME.sum()).item()
    note(
        f"{with_home:,} accounts have a known {place}, and "
        f"{labelled.height - with_home:,} never post from their {place}."
    )
    return labelled


def require_labels(labelled: pl.DataFrame, place: str, *, to_fit: bool) -> None:
    """Refuse labels that are too few to fit to, or to score on."""
    with_home, seen_at_home = labelled.select(HAS_HOME.sum(), pl.col("seen_at_home").sum()).row(0)
    fewest = FEWEST_TO_FIT if to_fit else FEWEST_TO_SCORE
    if with_home < fewest:
        raise InputError(
            f"Too few labels: {with_home} accounts have both posts and a known {place}, and "
            f"{'fitting' if to_fit else 'scoring'} needs {fewest}."
        )
    if seen_at_home < (fewest if to_fit else 1):
        raise InputError(
            f"Too few labels: only {seen_at_home} of {with_home:,} accounts ever post within {HIT_M:g} m of "
            f"their known {place}. Check that `lat` and `lon` in --known are neither swapped nor rounded."
        )


def _count_posts(homes: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("user", "lat", "lon").join(homes, on="user")
    return (
        with_error(posts)
        .group_by("user", "home_lat", "home_lon")
        .agg(posts=pl.col("lat").count(), seen_at_home=(pl.col("error_m") <= HIT_M).any())
    )


def with_error(points: pl.DataFrame) -> pl.DataFrame:
    """Add `error_m`, from `lat`, `lon` to `home_lat`, `home_lon`. It is infinite if either is missing."""
    error_m = distance_m(*(points[name].to_numpy() for name in ("lat", "lon", "home_lat", "home_lon")))
    return points.with_columns(error_m=pl.Series(error_m).fill_nan(float("inf")))


def mark_homes(places: pl.DataFrame, labelled: pl.DataFrame) -> pl.DataFrame:
    """Add each place's `error_m`. An account's nearest place within 100 m of home `is_home`."""
    homes, error_m = labelled.select("user", "home_lat", "home_lon"), pl.col("error_m")
    return with_error(places.join(homes, on="user", maintain_order="left")).with_columns(
        is_home=(error_m <= HIT_M) & (error_m == error_m.min().over("user"))
    )
