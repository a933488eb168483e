"""The world's countries or regions as zones to count by, with no boundary file."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.gazetteer.locations import read_divisions
from hometown.areas.gazetteer.outlines import land_of, regions_at
from hometown.areas.gazetteer.places import COUNTRY, REGION, WHOLE, places
from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.errors import InputError
from hometown.io.zones import NOWHERE
from hometown.io.zones.outlines import Shapes

LEAST_WIDTH_BY_TOWNS_M = 20_000
"""Profiles and the middle of an account's tags point at the centre of town, not at a district."""
_SHORT_NAMES = {"United States": "US", "United Kingdom": "UK", "United Arab Emirates": "UAE"}


@dataclass(frozen=True)
class WorldZones:
    """A zone's `key` is its row in the gazetteer."""

    LEVELS: ClassVar = {
        "countries": (COUNTRY, "in_country", 500_000),
        "regions": (REGION, "in_region", 100_000),
    }
    """For each: the kind of place, the towns' column for it, and its usual width in metres."""

    level: str
    countries: tuple[int, ...] = ()
    """The rows of those whose zones these are, if not all."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The zones that a text such as "countries" or "regions:US,CA" names, if it names such zones."""
        level, colon, listed = text.partition(":")
        if (level := level.strip().lower()) not in cls.LEVELS:
            return None
        names = pl.Series(re.split("[,;+]", listed) if colon else [], dtype=pl.String)
        found = read_divisions(pl.repeat(None, len(names), dtype=pl.String, eager=True), names)
        if found.has_nulls():
            raise InputError(
                f"{text}: {names.filter(found.is_null())[0].strip()!r} is no country's code. "
                f"Write ISO 3166 codes with commas between them, as in {level}:US,CA"
            )
        return cls(level, tuple(found.unique().sort()))

    @property
    def width_m(self) -> float:
        return self.LEVELS[self.level][2]

    @cached_property
    def table(self) -> pl.DataFrame:
        """`key`, the code as `zone`, `name`, and the row of the `country`."""
        zones = places().filter(self._is_chosen, kind=self.LEVELS[self.level][0])
        return zones.select(
            "name", key=pl.col("place").cast(pl.Int64), zone="code", country="in_country"
        ).sort("zone")

    @property
    def are_of_one_state(self) -> bool:
        """Whether the zones are those of one country, with or without its territories."""
        chosen = places().filter(pl.col("place").is_in(self.countries))
        return chosen.select(pl.coalesce("state", "place")).n_unique() == 1

    def with_countries(self) -> pl.DataFrame:
        """The `table`. If the regions are of several countries, each name has its own: "Georgia, US"."""
        if self.level == "countries" or self.are_of_one_state:
            return self.table
        country = places()["name"].gather(self.table["country"]).replace(_SHORT_NAMES)
        name = pl.when(pl.col("zone").str.ends_with(WHOLE)).then("name")
        return self.table.with_columns(name.otherwise(pl.col("name") + ", " + country))

    @property
    def _is_chosen(self) -> pl.Expr:
        return pl.col("in_country").is_in(self.countries) if self.countries else pl.lit(True)

    def locate(self, lat: Floats, lon: Floats) -> Ints:
        region = regions_at(lat, lon)
        return np.where(region == NOWHERE, NOWHERE, self._key_of_place[region])

    def holding(self, place: pl.Series) -> Ints:
        """The key of the zone that holds each of the gazetteer's places, or `NOWHERE`."""
        return self._key_of_place[place.to_numpy()]

    def spans_several(self, place: pl.Series) -> Bools:
        """Whether each place is made up of several zones, as a country is of its regions."""
        is_wider = pl.col(self.LEVELS[self.level][1]).is_null() & self._is_chosen
        return places()[place].select(is_wider).to_series().to_numpy()

    @cached_property
    def _key_of_place(self) -> Ints:
        key = pl.when(self._is_chosen).then(self.LEVELS[self.level][1]).fill_null(NOWHERE)
        return places().select(key.cast(pl.Int64)).to_series().to_numpy()

    def listing(self, occupied: pl.Series) -> pl.DataFrame:
        """Every zone, and a country's people; but of the whole world's regions, only the occupied ones."""
        zones = self.table.select("key", "zone", "name")
        if self.level == "countries":
            return zones.with_columns(population=places()["population"].gather(zones["key"]).cast(float))
        return zones if self.countries else zones.filter(pl.col("key").is_in(occupied.implode()))

    def outlines(self, keys: Ints) -> Shapes:
        return land_of(keys)
