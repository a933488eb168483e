"""The locations in the accounts' profiles, read once for the whole corpus."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import polars as pl

from hometown.areas.gazetteer.locations import READINGS, read_locations
from hometown.areas.gazetteer.places import TOWN, places, share_within
from hometown.areas.indexing import matches
from hometown.core.geo import distance_m

SHARE_TRUE = 0.85
"""Of plain locations, about this share are near the account's geotags. The rest are old, or wishes."""
SAME_COUNTRY = 0.6
"""Of those that name the wrong place, about this share name one in the right country."""
CLEAR = 0.8
"""A location is clear if this much of its meaning lies within `_ONE_TOWN_KM` of one point."""
_ONE_TOWN_KM = 60


@dataclass(frozen=True)
class Profiles:
    """Who writes which location, and what each may mean."""

    accounts: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema={"user": str, "location": str})
    )
    """Every `user` of the corpus, with its latest `location` if it has one."""
    readings: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=READINGS))
    """The `READINGS` of those locations, sorted by location and place."""

    @classmethod
    def read(
        cls, accounts: pl.DataFrame, reader: Callable[[pl.Series, pl.Series], pl.DataFrame] = read_locations
    ) -> Self:
        """From a table of `user` and `location`, which may be any text that the `reader` is for."""
        counts = accounts["location"].drop_nulls().value_counts().sort("location")
        return cls(accounts, reader(counts["location"], counts["count"]))

    @cached_property
    def clear_homes(self) -> pl.DataFrame:
        """`user`, `lat` and `lon` of the accounts whose location is one town, or a place as small."""
        if self.readings.is_empty():
            return pl.DataFrame(schema={"user": pl.String, "lat": pl.Float64, "lon": pl.Float64})
        readings = self.readings.hstack(places().select("kind", "lat", "lon")[self.readings["place"]])
        compact = (
            pl.when(kind=TOWN).then(1).otherwise(pl.Series(share_within(readings["place"], _ONE_TOWN_KM)))
        )
        readings = readings.with_columns(pl.col("share") * compact).sort("share", "place")
        best = readings.with_columns(pl.col("lat", "lon").last().over("location").name.prefix("best_"))
        apart_m = distance_m(*(best[name] for name in ("lat", "lon", "best_lat", "best_lon")))
        near = best.filter(apart_m <= _ONE_TOWN_KM * 1000).group_by(
            "location", lat="best_lat", lon="best_lon"
        )
        clear = near.agg(pl.col("share").sum()).filter(pl.col("share") >= CLEAR)
        return self.accounts.join(clear, on="location", maintain_order="left").select("user", "lat", "lon")

    @cached_property
    def clear_regions(self) -> pl.DataFrame:
        """The same with the `place`, for those whose location is within one region, or else one country."""
        if self.readings.is_empty():
            return self.clear_homes.with_columns(place=pl.lit(None, pl.Int32))
        levels = []
        for level in ("in_region", "in_country"):
            within = self.readings.with_columns(place=places()[level].gather(self.readings["place"]))
            sums = within.drop_nulls("place").group_by("location", "place").sum()
            levels.append(
                sums.filter(pl.col("share") >= CLEAR, places()["code"].gather(sums["place"]).is_not_null())
            )
        clear = pl.concat(levels).unique("location", keep="first")
        clear = clear.with_columns(places().select("lat", "lon")[clear["place"]])
        return self.accounts.join(clear, on="location", maintain_order="left").select(
            "user", "lat", "lon", "place"
        )

    @cached_property
    def clear_countries(self) -> pl.Series:
        """For each of the `accounts`, the name of the country that its location lies in, if that is clear."""
        within = self.readings.with_columns(place=places()["in_country"].gather(self.readings["place"]))
        clear = (
            within.drop_nulls("place").group_by("location", "place").sum().filter(pl.col("share") >= CLEAR)
        )
        found = self.accounts.join(clear, on="location", how="left", maintain_order="left")
        return places()["name"].gather(found["place"])


def with_readings(accounts: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """Each account's `row` beside each `place` and `share` of its `location`, in the order of both tables."""
    account, reading = matches(readings["location"], accounts["location"])
    return accounts.select("row")[account].hstack(readings.select("place", "share")[reading])
