"""Which of some places each post was made in, and which were made on a trip and so say nothing of home."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import shapely

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.options import Source, checked_box
from hometown.core.partitions import Partitions
from hometown.counts.assignment import CITY_RADIUS_M
from hometown.counts.periods import day_of
from hometown.counts.relocation import is_near, of_accounts_in
from hometown.io.posts.radii import BOX_CENTRE
from hometown.io.posts.schema import EXTENT, PLACE_BOX
from hometown.io.zones import NOWHERE, Polygons, Zones
from hometown.io.zones.files import read_boundaries
from hometown.io.zones.locate import locate, reach_m
from hometown.io.zones.outlines import Shapes, area_m2, median_edge_m, polygon_parts, small_pieces

FIELDS = ("lat", "lon", "bot", EXTENT)

_LONGEST_TRIP_DAYS = 90
_DAYS_OF_A_BASE = 7
_STAYS_OF_A_ROUTINE = 5
_COMMUTE_DEGREES = 1.0
_CORNERS_BY_HAND = 12
_NUMBERS = re.compile(r"[-+\d.,\s]+")
# Neighbours that were drawn separately share slivers, which are no overlap.
_SLIVER = 0.01
# A place that an account posts from less than from this many others is not taken for its home.
_MOST_TRIPS = 3
# Corner to corner, the posts from one home lie within this distance.
_WIDEST_HOME_M = 500
_LEAST_HOME = 0.01
_VISITS = "^visit .*$"


@dataclass(frozen=True)
class _Layer:
    """Polygons that do not overlap. They are held as WKB, so that each worker builds its own shapes."""

    outlines: Sequence[bytes]
    keys: Ints
    reach_m: float

    @classmethod
    def of(cls, parts: Shapes, keys: Ints, within_m: float) -> Self:
        pieces, part = small_pieces(parts)
        return cls(shapely.to_wkb(pieces).tolist(), keys[part], within_m)

    def locate(self, lat: Floats, lon: Floats) -> Ints:
        part = locate(shapely.from_wkb(self.outlines), lat, lon, within_m=self.reach_m)
        return np.append(self.keys, NOWHERE)[part]


@dataclass(frozen=True)
class Destinations:
    """Places, and the days on which a post there is a visit. A park and its county both get the visit."""

    name: str
    layers: Sequence[_Layer | Zones]
    sizes: pl.DataFrame | float
    """The `width` and `height` of each `destination`, or of all, in degrees."""
    first_day: date | None
    last_day: date | None
    are_home_zones: bool = False

    @classmethod
    def of(cls, zones: Zones, first_day: date | None, last_day: date | None, *, are_home_zones: bool) -> Self:
        """Each of some zones."""
        if not isinstance(zones, Polygons):
            return cls(
                "the zones", [zones], zones.width_m / METRES_PER_DEGREE, first_day, last_day, are_home_zones
            )
        parts, keys = zones.parts, zones.key_of_part.astype(np.int64)
        # Whoever passes a park has not visited it, but a post just off a coarse coast was made on land.
        typical = keys == np.argsort(np.bincount(keys, shapely.area(parts)))[zones.table.height // 2]
        within_m = zones.reach_m if are_home_zones else _shore_reach_m(parts[typical])
        layer_of = np.zeros(len(parts), int) if are_home_zones else _layers(parts, keys)
        layers = [
            _Layer.of(parts[layer_of == layer], keys[layer_of == layer], within_m * (layer == 0))
            for layer in np.unique(layer_of)
        ]
        return cls(zones.source, layers, _sizes(parts, keys), first_day, last_day, are_home_zones)

    @classmethod
    def of_region(
        cls, region: Source, first_day: date | None, last_day: date | None, *, encoding: str | None = None
    ) -> Self:
        """One destination: a boundary file, a GeoDataFrame, or a box as text or four numbers."""
        if isinstance(region, list | tuple | np.ndarray):
            region = ",".join(map(str, region))
        if isinstance(region, str) and _NUMBERS.fullmatch(region):
            name, parts, within_m = f"the box {region}", _box(region), 0.0
        else:
            boundaries = read_boundaries(region, encoding=encoding)
            name, parts = f"the region of {boundaries.name}", boundaries.parts
            within_m = _shore_reach_m(parts)
        keys = np.zeros(len(parts), np.int64)
        return cls(name, [_Layer.of(parts, keys, within_m)], _sizes(parts, keys), first_day, last_day)

    @property
    def dated(self) -> bool:
        return bool(self.first_day or self.last_day)

    def marked(self, posts: Partitions) -> Partitions:
        """The posts with the destinations that each is a visit to, and whether it is `on_trip`."""
        return posts.rewrite(self._mark, label="Finding visits")

    def days_in(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Each `user`, `destination` and `day` with a post there."""
        points = self._points(posts)
        there = (self._within(layer, points).filter("in_dates") for layer in self.layers)
        return pl.concat(found.select("user", "destination", "day") for found in there).unique()

    def _points(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Where each post was made, and over how many degrees that is in doubt."""
        west, south, east, north = map(pl.col, PLACE_BOX)
        absent = [
            pl.lit(None, pl.Float64).alias(name) for name in (*PLACE_BOX, "radius_m") if name not in posts
        ]
        day, is_tag, across = (
            day_of(posts),
            pl.col("lat").is_null(),
            2 * pl.col("radius_m") / METRES_PER_DEGREE,
        )
        in_dates = day.is_between(self.first_day or date.min, self.last_day or date.max)
        return (
            posts.lazy()
            .with_row_index()
            .with_columns(absent)
            .filter(~pl.col("bot"))
            .select(
                "index",
                "user",
                *(pl.coalesce(axis, centre) for axis, centre in BOX_CENTRE.items()),
                tag_width=pl.when(is_tag).then((east - west) % 360).otherwise(across),
                tag_height=pl.when(is_tag).then(north - south).otherwise(across),
                day=day,
                in_dates=in_dates if self.dated else True,
            )
            .drop_nulls("lat")
            .collect()
        )

    def _mark(self, posts: pl.DataFrame) -> pl.DataFrame:
        points = self._points(posts)
        there = [self._within(layer, points) for layer in self.layers]
        visits = {
            f"visit {number}": pl.repeat(None, posts.height, dtype=pl.Int64, eager=True).scatter(
                *found.filter("in_dates")["index", "destination"]
            )
            for number, found in enumerate(there)
        }
        on_trip = np.zeros(posts.height, bool)
        on_trip[_trip_rows(points, pl.concat(there), self.are_home_zones)] = True
        return posts.with_columns(on_trip=on_trip, **visits)

    def _within(self, layer: _Layer | Zones, points: pl.DataFrame) -> pl.DataFrame:
        """The points in a destination. A place tag or a vague point counts only if it is no larger."""
        keys = layer.locate(points["lat"].to_numpy(), points["lon"].to_numpy())
        found = points.with_columns(destination=keys).filter(pl.col("destination") != NOWHERE)
        if not found["tag_width"].count():
            return found
        if isinstance(self.sizes, pl.DataFrame):
            found = found.join(self.sizes, on="destination")
        else:
            found = found.with_columns(width=self.sizes, height=self.sizes)
        fits = (pl.col("tag_width") <= pl.col("width")) & (pl.col("tag_height") <= pl.col("height"))
        return found.filter(pl.col("tag_width").is_null() | fits).drop("width", "height")


class Visits(NamedTuple):
    """Who posted where."""

    pairs: pl.DataFrame
    """Each `user` and `destination` with a visit, any `period`, and whether it was `on_trip`."""
    at_home: pl.DataFrame
    """The pairs whose posts all lie at a candidate home: its `zone` and, as `at_home`, its probability."""

    @classmethod
    def of(cls, marked: Partitions, places: pl.DataFrame, period: str | None = None) -> Self:
        """From the marked posts and the candidate homes. `period` is a length such as "1mo"."""
        homes = places.filter(pl.col("probability") > _LEAST_HOME).select(
            "user", "lat", "lon", "key", "probability"
        )
        parts = marked.map(partial(_list_visits, homes, period), label="Listing visits")
        return cls(*map(pl.concat, zip(*parts, strict=True)))


def without_trips(marked: pl.DataFrame) -> pl.DataFrame:
    """The posts that may tell where someone lives."""
    return marked.drop(_VISITS, "on_trip").filter(~marked["on_trip"])


def trip_posts(marked: pl.DataFrame) -> int:
    """How many posts `without_trips` leaves out."""
    return int(marked["on_trip"].sum())


def _list_visits(homes: pl.DataFrame, period: str | None, marked: pl.DataFrame) -> Visits:
    periods = {"period": day_of(marked).dt.truncate(period)} if period else {}
    pair, corner = ["user", "destination", *periods], pl.col("lat", "lon")
    posts = pl.concat(
        marked.lazy().select("user", "lat", "lon", "on_trip", destination=name, **periods)
        for name in marked.select(_VISITS).columns
    )
    spans = (
        posts.drop_nulls("destination")
        .group_by(pair)
        .agg(corner.min(), corner.max().name.suffix("_place"), pl.col("on_trip").all())
        .collect()
    )
    spots = spans.filter(is_near(_WIDEST_HOME_M)).select(
        *pair, **{f"{axis}_place": (pl.col(axis) + pl.col(f"{axis}_place")) / 2 for axis in ("lat", "lon")}
    )
    at_home = (
        spots.join(of_accounts_in(spots, homes), on="user")
        .filter(is_near(_WIDEST_HOME_M / 2))
        .group_by(*pair, zone="key")
        .agg(at_home=pl.col("probability").sum())
    )
    return Visits(spans.select(*pair, "on_trip"), at_home)


def _sizes(parts: Shapes, keys: Ints) -> pl.DataFrame:
    bounds = pl.DataFrame(shapely.bounds(parts), PLACE_BOX, orient="row").with_columns(destination=keys)
    west, south, east, north = map(pl.col, PLACE_BOX)
    return bounds.group_by("destination").agg(width=east.max() - west.min(), height=north.max() - south.min())


def _box(text: str) -> Shapes:
    west, south, east, north = checked_box(f"`--visited {text}`", text)
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    boxes = [shapely.segmentize(shapely.box(left, south, right, north), 90) for left, right in spans]
    return polygon_parts(np.array(boxes))[0]


def _shore_reach_m(parts: Shapes) -> float:
    """A coarse coast misses its beaches, but a part of town or a hand-drawn shape means just what it says."""
    width_m = np.sqrt(area_m2(parts).sum())
    is_coast = width_m > CITY_RADIUS_M and shapely.get_num_coordinates(parts).sum() > _CORNERS_BY_HAND
    return reach_m(edge_m=median_edge_m(parts), width_m=width_m) if is_coast else 0.0


def _layers(parts: Shapes, keys: Ints) -> Ints:
    """For each polygon, the first layer in which no larger one overlaps it."""
    area = shapely.area(parts)
    small, large = shapely.STRtree(parts).query(parts, predicate="intersects")
    rank = np.argsort(np.argsort(-area, kind="stable"))
    small, large = (
        side[(rank[small] > rank[large]) & (keys[small] != keys[large])] for side in (small, large)
    )
    overlaps = shapely.area(shapely.intersection(parts[small], parts[large])) > _SLIVER * area[small]
    layer = np.zeros(len(parts), np.int64)
    for inner, outer in sorted(
        zip(small[overlaps], large[overlaps], strict=True), key=lambda pair: rank[pair[0]]
    ):
        layer[inner] = max(layer[inner], layer[outer] + 1)
    return layer


def _trip_rows(points: pl.DataFrame, there: pl.DataFrame, are_home_zones: bool) -> pl.Series:
    """The posts in destinations that their authors travelled to.

    A destination is compared with the posts beyond its city. Otherwise the quiet home of someone who posts
    more from elsewhere in town would be taken for a trip.
    """
    day = pl.col("day").to_physical()
    far = (
        points.group_by("user")
        .agg(pl.col("lat", "lon").min(), pl.col("lat", "lon").max().name.suffix("_place"))
        .filter(~is_near(CITY_RADIUS_M))
    )
    points, there = (rows.filter(pl.col("user").is_in(far["user"].implode())) for rows in (points, there))
    # An account's base is the cell, about a degree across, that it is seen in for longest.
    cells = points.group_by("user", pl.col("lat", "lon").round().name.suffix("_cell")).agg(
        pl.col("lat", "lon").median(), span=day.max() - day.min(), posts=pl.len()
    )
    bases = cells.sort("span", "posts", "lat", "lon").unique("user", keep="last").select("user", "lat", "lon")
    visited = (
        there.join(bases, on="user", suffix="_place")
        .group_by("user", "destination")
        .agg(pl.col("lat", "lon").median(), posts=pl.len(), is_base=is_near(CITY_RADIUS_M).any())
    )
    # A long stay may outlast the posts from home, but not in the zones that the corpus is of.
    tried = (
        visited.filter(~(pl.col("is_base") & are_home_zones))
        .sort("posts", "destination", descending=True)
        .group_by("user")
        .head(_MOST_TRIPS)
        .select("user", "destination", "lat", "lon")
        .with_row_index("trip")
    )
    inside = there.select("index", "destination", is_inside=True)
    seen = points.join(tried, on="user", suffix="_place").join(
        inside, on=["index", "destination"], how="left"
    )
    seen = seen.with_columns(there=pl.col("is_inside").is_not_null() | is_near(CITY_RADIUS_M))
    trips = seen.filter("is_inside", pl.col("trip").is_in(_trips(seen).implode()))["index"]
    is_trip = pl.col("index").is_in(trips.implode())
    return points.filter(is_trip, ~is_trip.all().over("user"))["index"]


def _trips(seen: pl.DataFrame) -> pl.Series:
    """Each `trip` whose account is based elsewhere, and does not go there routinely."""
    there, in_dates, day = pl.col("there"), pl.col("in_dates"), pl.col("day").to_physical()

    def span_days(where: pl.Expr) -> pl.Expr:
        return (day.filter(where).max() - day.filter(where).min()).fill_null(0)

    days_away = day.filter(~there).n_unique()
    stays = (there & ~there.shift(fill_value=False)).sum()
    based_elsewhere = (days_away >= day.filter(there).n_unique()) | (span_days(~there) >= span_days(there))
    one_long_trip = (stays == 1) & (span_days(there) <= _LONGEST_TRIP_DAYS) & (days_away >= _DAYS_OF_A_BASE)
    only_in_dates = in_dates.filter(there).all() & (~in_dates).any()
    # Someone in and out of the next town all year may live there or work there: the model decides.
    routine = (stays >= _STAYS_OF_A_ROUTINE) & (2 * span_days(there) >= span_days(~there))
    for axis in map(pl.col, ("lat", "lon")):
        routine &= (axis.filter(there).median() - axis.filter(~there).median()).abs() < _COMMUTE_DEGREES
    travels = (~there).any() & (only_in_dates | ((based_elsewhere | one_long_trip) & ~routine))
    return seen.sort("day", "there").group_by("trip").agg(travels=travels).filter("travels")["trip"]
