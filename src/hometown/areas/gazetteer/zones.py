"""The world's countries or regions as zones to count by, with no boundary file."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from hometown.areas.gazetteer.places import (
    COUNTRY,
    FARTHEST_TOWN_KM,
    REGION,
    nearest_towns,
    places,
    towns,
    towns_in,
)
from hometown.core.arrays import Floats, Ints
from hometown.core.geo import to_lat_lon, to_xyz_m
from hometown.io.zones import NOWHERE
from hometown.io.zones.outlines import Shapes

LEAST_WIDTH_BY_TOWNS_M = 20_000
"""Profiles and the middle of an account's tags point at the centre of town, not at a district."""


@dataclass(frozen=True)
class WorldZones:
    """A point is in the zone of its nearest town. A zone's `key` is its row in the gazetteer."""

    LEVELS: ClassVar = {
        "countries": (COUNTRY, "in_country", 500_000),
        "regions": (REGION, "in_region", 100_000),
    }
    """For each: the kind of place, the towns' column for it, and its usual width in metres."""

    level: str

    @property
    def width_m(self) -> float:
        return self.LEVELS[self.level][2]

    @cached_property
    def table(self) -> pl.DataFrame:
        """`key`, the ISO 3166 code as `zone`, and `name`."""
        zones = places().filter(pl.col("code").is_not_null(), kind=self.LEVELS[self.level][0])
        return zones.select("name", key=pl.col("place").cast(pl.Int64), zone="code").sort("zone")

    def locate(self, lat: Floats, lon: Floats) -> Ints:
        nearest = nearest_towns(lat, lon)
        return np.where(nearest["km"] <= FARTHEST_TOWN_KM, self.holding(nearest["place"]), NOWHERE)

    def holding(self, place: pl.Series) -> Ints:
        """The key of the zone that holds each of the gazetteer's places, or `NOWHERE`."""
        key = places()[self.LEVELS[self.level][1]].gather(place).cast(pl.Int64)
        return np.where(key.is_in(self.table["key"].implode()).fill_null(False), key.fill_null(0), NOWHERE)

    def listing(self, occupied: pl.Series) -> pl.DataFrame:
        """Every country, with its people; of the thousands of regions, only the occupied ones."""
        zones = self.table.select("key", "zone", "name")
        if self.level == "countries":
            return zones.with_columns(population=places()["population"].gather(zones["key"]).cast(float))
        return zones.filter(pl.col("key").is_in(occupied.implode()))

    def outlines(self, keys: Ints) -> Shapes:
        """Points amid each zone's towns, to be drawn as symbols."""
        import shapely

        members = towns_in(pl.Series(keys, dtype=pl.Int32), towns())
        xyz = to_xyz_m(members["lat"], members["lon"])
        sums = [np.bincount(members["wide"], axis, places().height)[keys] for axis in xyz.T]
        return shapely.points(np.column_stack(to_lat_lon(np.column_stack(sums))[::-1]))
