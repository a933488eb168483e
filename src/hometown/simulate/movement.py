"""Moves of house and evacuations, planted in real or made-up posts (`user`, `local_time`, `lat`, `lon`)."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from hometown.core.geo import distance_m, moved

_AT_HOME_M = 250
_SHELTER_M = (20_000, 60_000)


def choose_accounts(users: pl.Series, share: float, *, seed: int = 0) -> pl.Series:
    """A random part of the accounts."""
    users = users.unique().sort()
    return users.gather(np.random.default_rng(seed).permutation(len(users))[: round(share * len(users))])


def with_moves(
    posts: pl.DataFrame, homes: pl.DataFrame, movers: pl.Series, day: date, *, seed: int = 0
) -> pl.DataFrame:
    """From a day on, each mover's posts from home come from a spot near someone else's.

    Work and haunts stay where they were, which makes the move as hard to see as it can be.
    """
    rng = np.random.default_rng(seed)
    old = homes.select("user", "lat", "lon").filter(pl.col("user").is_in(movers.implode()))
    neighbours = homes.select("lat", "lon").to_numpy()[rng.integers(homes.height, size=old.height)]
    north_m, east_m = rng.normal(0, 300, (2, old.height))
    lat, lon = moved(*neighbours.T, north_m=north_m, east_m=east_m)
    shifts = old.with_columns(north=pl.Series(lat) - old["lat"], east=pl.Series(lon) - old["lon"])
    own = posts.join(shifts, on="user", how="left", suffix="_home", maintain_order="left")
    at_home = distance_m(*own.select("lat", "lon", "lat_home", "lon_home").to_numpy().T) < _AT_HOME_M
    is_moved = (own["local_time"].dt.date() >= day) & pl.Series(at_home)
    return posts.with_columns(
        lat=pl.col("lat") + own["north"].fill_null(0) * is_moved,
        lon=pl.col("lon") + own["east"].fill_null(0) * is_moved,
    )


def with_evacuation(
    posts: pl.DataFrame, evacuees: pl.Series, day: date, *, days: int, seed: int = 0
) -> pl.DataFrame:
    """For some days, all of each evacuee's posts come from one spot 20 to 60 km north of any of their own."""
    rng = np.random.default_rng(seed)
    own = posts.filter(pl.col("user").is_in(evacuees.implode())).group_by("user")
    edges = own.agg(pl.col("lat").max(), pl.col("lon").median()).sort("user")
    north_m, east_m = rng.uniform(*_SHELTER_M, edges.height), rng.normal(0, 5_000, edges.height)
    lat, lon = moved(edges["lat"], edges["lon"], north_m=north_m, east_m=east_m)
    shelters = posts.join(
        edges.with_columns(lat=lat, lon=lon), on="user", how="left", suffix="_shelter", maintain_order="left"
    )
    is_gone = pl.col("local_time").dt.date().is_between(day, day + timedelta(days), closed="left")
    return shelters.with_columns(
        pl.coalesce(pl.when(is_gone).then(f"{axis}_shelter"), axis).alias(axis) for axis in ("lat", "lon")
    ).select(posts.columns)


def shuffled(posts: pl.DataFrame, period: str, *, seed: int = 0) -> pl.DataFrame:
    """With each account's days ("1d") or weeks ("1w") in a random order, so that no date is special."""
    posts = posts.with_columns(start=pl.col("local_time").dt.truncate(period))
    starts = posts.select("user", "start").unique().sort("user", "start")
    order = pl.Series(np.random.default_rng(seed).random(starts.height))
    starts = starts.with_columns(order=order).with_columns(to=pl.col("start").sort_by("order").over("user"))
    moved_by = pl.col("to") - pl.col("start")
    return (
        posts.join(starts, on=["user", "start"])
        .with_columns(pl.col("local_time") + moved_by)
        .drop("start", "order", "to")
    )
