"""Points that stand in one cell: a pair of numbers, named degrees, WKT, WKB or GeoJSON."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from hometown.io.tables.names import Column, match_columns, plain_name
from hometown.io.tables.table import InputTable
from hometown.io.tables.values import as_text, is_missing

# The fields under which `--column` names such a column, and whether each puts longitude first.
PAIR_FIELDS = {"lat_lon": False, "lon_lat": True}

# Usual names, by whether they put longitude first.
_NAMES = {
    True: (
        "lon_lat",
        "long_lat",
        "lng_lat",
        "longitude_latitude",
        "coordinates.coordinates",
        "geo.coordinates.coordinates",
    ),
    False: ("lat_lon", "lat_long", "lat_lng", "latitude_longitude", "location_latlong"),
    None: (
        *("coordinates", "coords", "coordinate", "tweet_coordinates", "tweet_coord", "geometry", "geom"),
        *(
            "the_geom",
            "wkb_geometry",
            "wkt",
            "point",
            "geo_point",
            "geo_coordinates",
            "geo",
            "geolocation",
            "geotag",
        ),
    ),
}
_VAGUE_NAMES = ("location", "position", "gps", "loc", "shape")
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_KEYED = rf"""(?i)\b(?:%s)["']?\s*[:=]\s*["']?({_NUMBER})"""
_WKT = rf"(?i)^\s*(?:SRID=\d+;)?(?:MULTI)?POINT\s*Z?M?[\s(]+({_NUMBER})\s+({_NUMBER})[^,]*$"
_GEOJSON = rf"""coordinates["']\s*:\s*[\[(]\s*({_NUMBER})\s*,\s*({_NUMBER})"""
_PAIR = rf"""^c?[\s\[({{"']*({_NUMBER})["']?\s*[,;|/ ]\s*["']?({_NUMBER})[\s\])}}"']*$"""
_COMMA_PAIR = r"^[\s\[(]*([-+]?\d+,\d+)\s*[;|/ ]\s*([-+]?\d+,\d+)[\s\])]*$"
# As R writes it; and a geotag that names only a place.
_NO_POINT = r"(?i)^c?\W*((na|nan|none|null)\W*)*$|^POINT EMPTY|^[^\[]*place_id[^\[]*($|bbox)"
_HEX_WKB = r"^(0101000[0-9A-Fa-f]|00[0-9A-Fa-f]0000001)[0-9A-Fa-f]{32,}$"
# Hardly anybody posts from beyond these.
_LIVED_LATITUDES = (-60, 84)
_POINTS_TO_SETTLE = 20


@dataclass(frozen=True)
class PointColumn:
    """How to read a column of points."""

    cell: str
    is_lon_first: bool | None = None
    """Of the pairs that do not say so themselves."""
    crs: str | None = None

    def settled(self, first: pl.Series) -> Self:
        """With the order that the table's first values show, if they are enough."""
        pairs = self._pairs(first).drop_nulls("a")
        if self.is_lon_first is not None or pairs.height < _POINTS_TO_SETTLE:
            return self
        return replace(self, is_lon_first=_order_shown(pairs))

    def parse(self, values: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series] | None:
        """`lat`, `lon`, and which cells are unreadable. None if nothing tells which number is which."""
        pairs = self._pairs(values)
        bare = pairs.filter(~pl.col("says_order") & (pl.col("a") != pl.col("b")))
        is_lon_first = _order_shown(bare) if self.is_lon_first is None else self.is_lon_first
        if is_lon_first is None and bare.height:
            return None
        swaps = ~pairs["says_order"] & (not is_lon_first)
        lon, lat = pairs["b"].zip_with(swaps, pairs["a"]), pairs["a"].zip_with(swaps, pairs["b"])
        if self.crs:
            from pyproj import Transformer

            to_degrees = Transformer.from_crs(self.crs, 4326, always_xy=True)
            lon, lat = (pl.Series(axis) for axis in to_degrees.transform(lon.to_numpy(), lat.to_numpy()))
        return lat.fill_nan(None).alias("lat"), lon.fill_nan(None).alias("lon"), pairs["unreadable"]

    def _pairs(self, values: pl.Series) -> pl.DataFrame:
        """Each cell's two numbers `a` and `b`. If it `says_order`, longitude is first."""
        text = _as_text(values)
        # Twitter's `geo` looks like GeoJSON, but puts latitude first unless it holds a second `coordinates`.
        is_geojson = plain_name(self.cell) != "geo" or text.str.count_matches("coordinates").max() != 1
        is_geojson &= self.is_lon_first is not False
        a = b = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        says_order = pl.repeat(False, len(text), eager=True)
        is_filled = ~(is_missing(text) | text.str.contains(_NO_POINT))
        for pattern, is_ordered in (
            (_PAIR, False),
            (_WKT, True),
            (_GEOJSON, is_geojson),
            (_COMMA_PAIR, False),
            ("", True),
        ):
            if not (is_filled & a.is_null()).any():
                break
            found = (
                text.str.extract_groups(pattern).struct.unnest().get_columns()
                if pattern
                else [text.str.extract(_KEYED % keys) for keys in ("longitude|long?|lng|x", "latitude|lat|y")]
            )
            first, second = (part.str.replace(",", ".", literal=True).cast(pl.Float64) for part in found)
            is_new = a.is_null() & first.is_not_null() & second.is_not_null()
            a, b, says_order = (
                first.zip_with(is_new, a),
                second.zip_with(is_new, b),
                says_order | (is_new & is_ordered),
            )
        unreadable = is_filled & a.is_null()
        return pl.DataFrame({"a": a, "b": b, "says_order": says_order, "unreadable": unreadable})

    def share_of_points(self, first: pl.Series) -> float | None:
        """How many of a column's first values are points. None if all are empty."""
        pairs = self._pairs(first)
        # Under any other name, two whole numbers are likelier something else.
        is_point = pairs["says_order"] | (pairs["a"] % 1 != 0) | (pairs["b"] % 1 != 0)
        points = pairs["a"].count() if named_points([self.cell]) else is_point.sum()
        filled = pairs["a"].count() + pairs["unreadable"].sum()
        return float(points) / int(filled) if filled else None


def _order_shown(pairs: pl.DataFrame) -> bool | None:
    """Whether longitude is first, if many of one number and hardly any of the other cannot be latitudes."""
    a, b = (1 - pairs[name].is_between(*_LIVED_LATITUDES).sum() / max(pairs.height, 1) for name in "ab")
    return a > b if max(a, b) >= 0.1 and 10 * min(a, b) < max(a, b) else None


def _as_text(values: pl.Series) -> pl.Series:
    """Any column as text, with WKB as WKT."""
    values = values.ext.storage() if isinstance(values.dtype, pl.BaseExtension) else values
    if values.dtype != pl.Binary and not (values.dtype == pl.String and values.str.contains(_HEX_WKB).any()):
        return as_text(values)
    import shapely

    shapes = shapely.from_wkb(values.to_numpy(), on_invalid="ignore")
    x, y = (pl.Series(axis(shapes)).fill_nan(None).cast(pl.String) for axis in (shapely.get_x, shapely.get_y))
    return ("POINT(" + x + " " + y + ")").set(
        pl.Series(shapely.get_num_coordinates(shapes) > 1), "another shape"
    )


def named_points(header: Sequence[str]) -> list[PointColumn]:
    """The columns whose names say that they hold points, the surest first."""
    cells = {plain_name(cell): cell for cell in reversed(header)}
    return [
        PointColumn(cells[plain_name(name)], is_lon_first)
        for is_lon_first, names in _NAMES.items()
        for name in names
        if plain_name(name) in cells
    ]


def chosen_points(header: Sequence[str], mapped: Mapping[str, str]) -> PointColumn | None:
    """The column that `--column lat_lon=NAME` or `--column lon_lat=NAME` names."""
    for field, is_lon_first in PAIR_FIELDS.items():
        if cell := match_columns(header, {"": Column("text", (mapped.get(field, ""),))}).get(""):
            return PointColumn(cell, is_lon_first)
    return None


def find_points(table: InputTable, taken: Collection[str]) -> PointColumn | None:
    """The column of a table's points: as the file declares, or else by its name and its values."""
    if table.geometry:
        return PointColumn(table.geometry[0], True, table.geometry[1])
    named = [*named_points(table.outer_header), *named_points(list(table.nested))]
    vague = [PointColumn(cell) for cell in table.sample.columns if plain_name(cell) in _VAGUE_NAMES]
    shares = {
        one: one.share_of_points(table.first_values(one.cell))
        for one in named + vague
        if one.cell not in taken
    }
    # Few posts have a point, so a column that starts empty may still hold them.
    fitting = [one for one in shares if (shares[one] or 0) > 0.5] + [
        one for one in named if shares.get(one, 0) is None
    ]
    return next((one.settled(table.first_values(one.cell)) for one in fitting), None)
