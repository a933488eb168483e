"""Who posted in a region, and which of those posts were made on a trip and so say nothing of home."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Self

import numpy as np
import polars as pl
import shapely

from hometown.core.options import Source, checked_box
from hometown.core.partitions import Partitions
from hometown.counts.periods import day_of
from hometown.io.posts.schema import PLACE_BOX
from hometown.io.zones import NOWHERE
from hometown.io.zones.files import read_boundaries
from hometown.io.zones.locate import locate, reach_m
from hometown.io.zones.outlines import Shapes, area_m2, median_edge_m, polygon_parts, small_pieces

FIELDS = ("lat", "lon", "bot", *PLACE_BOX)

_LONGEST_TRIP_DAYS = 90
_DAYS_OF_A_BASE = 7
_STAYS_OF_A_ROUTINE = 5
_COMMUTE_DEGREES = 1.0
_CORNERS_BY_HAND = 12
_WIDEST_CITY_M = 50_000
_NUMBERS = re.compile(r"[-+\d.,\s]+")


@dataclass(frozen=True)
class Visit:
    """A region, and the days on which a post there counts as a visit."""

    name: str
    outlines: Sequence[bytes]
    """As WKB, so that each worker builds its own shapes."""
    reach_m: float
    first_day: date | None
    last_day: date | None

    @classmethod
    def read(
        cls, region: Source, first_day: date | None, last_day: date | None, *, encoding: str | None = None
    ) -> Self:
        """The region is a boundary file, a GeoDataFrame, or a box as text or four numbers."""
        if isinstance(region, list | tuple | np.ndarray):
            region = ",".join(map(str, region))
        if isinstance(region, str) and _NUMBERS.fullmatch(region):
            name, parts, reach = f"the box {region}", _box(region), 0.0
        else:
            boundaries = read_boundaries(region, encoding=encoding)
            name, parts = f"the region of {boundaries.name}", boundaries.parts
            reach = shore_reach_m(parts)
        return cls(name, shapely.to_wkb(small_pieces(parts)[0]).tolist(), reach, first_day, last_day)

    def __str__(self) -> str:
        first, last = self.first_day, self.last_day
        return self.name + (f" from {first}" if first else "") + (f" through {last}" if last else "")

    @property
    def dated(self) -> bool:
        return bool(self.first_day or self.last_day)

    def mark(self, posts: Partitions) -> Partitions:
        """The posts with two more columns: whether each is a `visit`, and whether it is `on_trip`."""
        return posts.rewrite(partial(_marked, self), label="Finding visits")


def without_trips(marked: pl.DataFrame) -> pl.DataFrame:
    """The posts that may tell where someone lives."""
    return marked.filter(~pl.col("on_trip")).drop("visit", "on_trip")


def _box(text: str) -> Shapes:
    west, south, east, north = checked_box(f"`--visited {text}`", text)
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    boxes = [shapely.segmentize(shapely.box(left, south, right, north), 90) for left, right in spans]
    return polygon_parts(np.array(boxes))[0]


def shore_reach_m(parts: Shapes) -> float:
    """A coarse coast misses its beaches, but a part of town or a hand-drawn shape means just what it says."""
    width_m = np.sqrt(area_m2(parts).sum())
    is_coast = width_m > _WIDEST_CITY_M and shapely.get_num_coordinates(parts).sum() > _CORNERS_BY_HAND
    return reach_m(edge_m=median_edge_m(parts), width_m=width_m) if is_coast else 0.0


def _marked(visit: Visit, posts: pl.DataFrame) -> pl.DataFrame:
    day = day_of(posts)
    in_dates = (
        day.is_between(visit.first_day or date.min, visit.last_day or date.max) if visit.dated else True
    )
    seen = _located(visit, posts).with_columns(posts.select("user", day=day, in_dates=in_dates))
    on_trips = travellers(seen.drop_nulls("there").filter(pl.col("there").any().over("user")))
    marks = seen.select(
        visit=pl.col("there") & pl.col("in_dates"),
        on_trip=pl.col("there") & pl.col("user").is_in(on_trips.implode()),
    )
    return posts.hstack(marks.fill_null(False))


def _located(visit: Visit, posts: pl.DataFrame) -> pl.DataFrame:
    """Whether each post is `there`, by its point or a place tag no larger than the region; else null."""
    parts = shapely.from_wkb(visit.outlines)
    west, south, east, north = shapely.total_bounds(parts)
    tag_west, tag_south, tag_east, tag_north = map(pl.col, PLACE_BOX)
    small = (tag_east - tag_west).is_between(0, east - west) & (tag_north - tag_south <= north - south)
    lat, lon = (
        posts.select(pl.when(~pl.col("bot")).then(pl.coalesce(name, pl.when(small).then(middle))))
        .to_series()
        .to_numpy()
        for name, middle in (("lat", (tag_south + tag_north) / 2), ("lon", (tag_west + tag_east) / 2))
    )
    known = ~np.isnan(lat)
    there = np.zeros(len(lat), bool)
    there[known] = locate(parts, lat[known], lon[known], within_m=visit.reach_m) != NOWHERE
    return pl.DataFrame({"lat": lat, "lon": lon, "there": pl.Series(there).set(pl.Series(~known), None)})


def travellers(seen: pl.DataFrame) -> pl.Series:
    """Of the accounts seen in the region, those that are based elsewhere and do not go there routinely."""
    there, in_dates, day = pl.col("there"), pl.col("in_dates"), pl.col("day").to_physical()

    def span_days(where: pl.Expr) -> pl.Expr:
        return (day.filter(where).max() - day.filter(where).min()).fill_null(0)

    days_away = day.filter(~there).n_unique()
    stays = (there & ~there.shift(fill_value=False)).sum()
    based_elsewhere = (days_away >= day.filter(there).n_unique()) | (span_days(~there) >= span_days(there))
    one_long_trip = (stays == 1) & (span_days(there) <= _LONGEST_TRIP_DAYS) & (days_away >= _DAYS_OF_A_BASE)
    only_in_dates = in_dates.filter(there).all() & (~in_dates).any()
    # Someone in and out of a part of town all year may live there or work there: the model decides.
    routine = (stays >= _STAYS_OF_A_ROUTINE) & (2 * span_days(there) >= span_days(~there))
    for axis in map(pl.col, ("lat", "lon")):
        routine &= (axis.filter(there).median() - axis.filter(~there).median()).abs() < _COMMUTE_DEGREES
    travels = (~there).any() & (only_in_dates | ((based_elsewhere | one_long_trip) & ~routine))
    return seen.sort("day", "there").group_by("user").agg(travels=travels).filter("travels")["user"]
