"""Which of many places each post was made in, and which posts were made on a trip there."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import shapely

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import METRES_PER_DEGREE
from hometown.counts.assign import CITY_RADIUS_M
from hometown.counts.periods import day_of
from hometown.counts.relocation import is_near, of_accounts_in
from hometown.counts.visited import shore_reach_m, travellers
from hometown.io.posts.schema import PLACE_BOX
from hometown.io.zones import NOWHERE, Polygons, Zones
from hometown.io.zones.locate import locate
from hometown.io.zones.outlines import Shapes

# Neighbours that were drawn separately share slivers, which are no overlap.
_SLIVER = 0.01
# A place that an account posts from less than from this many others is not taken for its home.
_MOST_TRIPS = 3
# Corner to corner, the posts from one home lie within this distance.
_WIDEST_HOME_M = 500
_VISITS = "^visit .*$"


@dataclass(frozen=True)
class Layer:
    """Polygons that do not overlap. They are held as WKB, so that each worker builds its own shapes."""

    outlines: Sequence[bytes]
    keys: Ints
    reach_m: float

    def locate(self, lat: Floats, lon: Floats) -> Ints:
        part = locate(shapely.from_wkb(self.outlines), lat, lon, within_m=self.reach_m)
        return np.append(self.keys, NOWHERE)[part]


@dataclass(frozen=True)
class Destinations:
    """Places, and the days on which a post there is a visit. A park and its county both get the visit."""

    layers: Sequence[Layer | Zones]
    sizes: pl.DataFrame | float
    """The `width` and `height` of each `destination`, or of all, in degrees."""
    first_day: date
    last_day: date

    @classmethod
    def of(cls, zones: Zones, first_day: date | None, last_day: date | None, *, are_home_zones: bool) -> Self:
        days = first_day or date.min, last_day or date.max
        if not isinstance(zones, Polygons):
            return cls([zones], zones.width_m / METRES_PER_DEGREE, *days)
        parts, keys = zones.parts, zones.key_of_part.astype(np.int64)
        # Whoever passes a park has not visited it, but a post just off a coarse coast was made on land.
        typical = keys == np.argsort(np.bincount(keys, shapely.area(parts)))[zones.table.height // 2]
        reach_m = zones.reach_m if are_home_zones else min(shore_reach_m(parts[typical]), zones.reach_m)
        layer_of = np.zeros(len(parts), int) if are_home_zones else _layers(parts, keys)
        layers = [
            Layer(
                shapely.to_wkb(parts[layer_of == layer]).tolist(),
                keys[layer_of == layer],
                reach_m * (layer == 0),
            )
            for layer in np.unique(layer_of)
        ]
        bounds = pl.DataFrame(shapely.bounds(parts), PLACE_BOX, orient="row").with_columns(destination=keys)
        west, south, east, north = map(pl.col, PLACE_BOX)
        sizes = bounds.group_by("destination").agg(
            width=east.max() - west.min(), height=north.max() - south.min()
        )
        return cls(layers, sizes, *days)

    def mark(self, kept: Sequence[str], posts: pl.DataFrame) -> pl.DataFrame:
        """The `kept` columns, the destinations that each post is a visit to, and whether it is `on_trip`."""
        west, south, east, north = map(pl.col, PLACE_BOX)
        day, is_tag = day_of(posts), pl.col("lat").is_null()
        points = (
            posts.lazy()
            .with_row_index()
            .select(
                "index",
                "user",
                lat=pl.coalesce("lat", (south + north) / 2),
                lon=pl.coalesce("lon", (west + east) / 2),
                tag_width=pl.when(is_tag).then(east - west),
                tag_height=pl.when(is_tag).then(north - south),
                day=day,
                in_dates=day.is_between(self.first_day, self.last_day) if self.dated else True,
                is_usable=~pl.col("bot") & (~is_tag | (east >= west)),
            )
            .filter("is_usable")
            .collect()
        )
        there = [self._within(layer, points) for layer in self.layers]
        visits = {
            f"visit {number}": pl.repeat(None, posts.height, dtype=pl.Int64, eager=True).scatter(
                *found.filter("in_dates")["index", "destination"]
            )
            for number, found in enumerate(there)
        }
        on_trip = np.zeros(posts.height, bool)
        on_trip[_trip_rows(points, pl.concat(there))] = True
        return posts.select(*kept, on_trip=on_trip, **visits)

    @property
    def dated(self) -> bool:
        return (self.first_day, self.last_day) != (date.min, date.max)

    def _within(self, layer: Layer | Zones, points: pl.DataFrame) -> pl.DataFrame:
        """The points in a destination. A place tag counts only if it is no larger than the destination."""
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


def _trip_rows(points: pl.DataFrame, there: pl.DataFrame) -> pl.Series:
    """The posts in destinations that their authors travelled to, by the rule of `count --visited`.

    Only destinations beyond the account's own city are tried. Where they cover the map, the rule would
    otherwise take the quiet home of someone who posts more from elsewhere in town for a trip.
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
    near_base = (
        there.join(bases, on="user", suffix="_place")
        .group_by("user", "destination")
        .agg(posts=pl.len(), is_home=is_near(CITY_RADIUS_M).any())
    )
    tried = (
        near_base.filter(~pl.col("is_home"))
        .sort("posts", "destination", descending=True)
        .group_by("user")
        .head(_MOST_TRIPS)
        .select("user", "destination")
        .with_row_index("trip")
    )
    inside = there.select("index", "destination", there=True)
    seen = points.join(tried, on="user").join(inside, on=["index", "destination"], how="left")
    seen = seen.with_columns(pl.col("there").fill_null(False), user="trip")
    return seen.filter("there", pl.col("trip").is_in(travellers(seen).implode()))["index"]


class Visits(NamedTuple):
    """Who posted where."""

    pairs: pl.DataFrame
    """Each `user` and `destination` with a visit."""
    at_home: pl.DataFrame
    """The pairs whose posts all lie at a candidate home: its `origin` and, as `at_home`, its probability."""
    trips: pl.DataFrame
    """Each `user` with `posts` on a trip."""


def list_visits(homes: pl.DataFrame, marked: pl.DataFrame) -> Visits:
    """From the candidate homes (`user`, `lat`, `lon`, `key`, `probability`) and the marked posts."""
    pair, corner = ["user", "destination"], pl.col("lat", "lon")
    posts = pl.concat(
        marked.lazy().select("user", "lat", "lon", destination=name)
        for name in marked.select(_VISITS).columns
    )
    spans = (
        posts.drop_nulls("destination")
        .group_by(pair)
        .agg(corner.min(), corner.max().name.suffix("_place"))
        .collect()
    )
    spots = spans.filter(is_near(_WIDEST_HOME_M)).select(
        *pair, **{f"{axis}_place": (pl.col(axis) + pl.col(f"{axis}_place")) / 2 for axis in ("lat", "lon")}
    )
    at_home = (
        spots.join(of_accounts_in(spots, homes), on="user")
        .filter(is_near(_WIDEST_HOME_M / 2))
        .group_by(*pair, origin="key")
        .agg(at_home=pl.col("probability").sum())
    )
    return Visits(spans.select(pair), at_home, marked.filter("on_trip").group_by("user").len("posts"))


def without_trips(marked: pl.DataFrame) -> pl.DataFrame:
    """The posts that may tell where someone lives."""
    return marked.drop(_VISITS, "on_trip").filter(~marked["on_trip"])
