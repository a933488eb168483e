"""Boundary files and GeoDataFrames as polygons in longitude and latitude, with their properties."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.options import Source
from hometown.io.zones.bundles import read_layer
from hometown.io.zones.layer import Layer, in_degrees
from hometown.io.zones.outlines import Shapes, polygon_parts

_POLYGONAL = (
    shapely.GeometryType.POLYGON,
    shapely.GeometryType.MULTIPOLYGON,
    shapely.GeometryType.GEOMETRYCOLLECTION,
)


@dataclass(frozen=True)
class Boundaries:
    """The features of one layer."""

    name: str
    properties: dict[str, Any]
    """An array of values, one a feature, for each property."""
    features: int
    parts: Shapes
    """Valid polygons, none of which crosses 180°."""
    feature_of_part: np.typing.NDArray[np.intp]

    def find(self, names: Collection[str]) -> str | None:
        """The first of the names that a property has, in any letter case."""
        by_name = {known.casefold(): known for known in self.properties} | {k: k for k in self.properties}
        matches = (by_name.get(name) or by_name.get(name.casefold()) for name in names)
        return next(filter(None, matches), None)

    def values(self, name: str, *, option: str = "") -> pl.Series:
        """A property, with blanks as nulls and whole numbers as integers."""
        found = self.find([name])
        if found is None:
            known = ", ".join(self.properties) or "none"
            raise InputError(f"{self.name}: no property `{name}` for {option}. Its properties: {known}.")
        raw = self.properties[found]
        if raw.dtype.kind in "iuf":
            numbers = pl.Series(raw, nan_to_null=True)
            whole = numbers.cast(pl.Int64, strict=False)
            return whole if numbers.eq_missing(whole).all() else numbers
        text = pl.Series([_text(value) for value in raw], dtype=pl.String)
        return text.str.replace_all(r"[\p{Cc}\uFFFE\uFFFF]", " ").str.strip_chars().replace("", None)


def read_boundaries(source: Source, *, encoding: str | None = None) -> Boundaries:
    """Read `FILE`, `FILE:LAYER` or a GeoDataFrame. `encoding` is for a Shapefile that states none."""
    if is_path(source):
        path, layer = split_layer(source)
        name, (shapes, properties, crs) = path.name, read_layer(path, layer, encoding)
    elif getattr(source, "active_geometry_name", None):
        name, (shapes, properties, crs) = "GeoDataFrame", _from_geopandas(source)
    else:
        raise InputError(f"Expected a boundary file or a GeoDataFrame, not {type(source).__name__}.")
    shapes = shapely.force_2d(shapes)
    shapes[~np.isin(shapely.get_type_id(shapes), _POLYGONAL)] = None
    parts, feature_of_part = polygon_parts(in_degrees(shapes, crs, name))
    if not len(parts):
        raise InputError(f"{name}: it holds no polygons. Points and lines enclose nobody.")
    if without := len(shapes) - len(np.unique(feature_of_part)):
        warn(f"{name}: {without:,} of {len(shapes):,} features have no polygon, and are left out.")
    return Boundaries(name, properties, len(shapes), parts, feature_of_part)


def split_layer(source: Source) -> tuple[Path, str | None]:
    """The file that `FILE` or `FILE:LAYER` names, and the layer."""
    file, layer = str(source), None
    while not Path(file).expanduser().exists():
        file = file.rpartition(":")[0]
        if len(file) < 2:  # nothing is left, or only a Windows drive
            return Path(source).expanduser(), None
        layer = str(source)[len(file) + 1 :]
    return Path(file).expanduser(), layer


def _text(value: Any) -> str | None:
    """Some portals wrap every value in a list."""
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(filter(None, map(_text, value)))
    return None if value is None or value != value else str(value).encode(errors="replace").decode()


def _from_geopandas(table: Any) -> Layer:
    named_index = [name for name in table.index.names if name is not None and name not in table.columns]
    plain = (table.reset_index(named_index) if named_index else table).select_dtypes(exclude="geometry")
    properties = {
        str(name): values.to_numpy(None if values.dtype.kind in "iuf" else object, na_value=np.nan)
        if values.hasnans
        else values.to_numpy()
        for name, values in plain.items()
    }
    return Layer(table.geometry.to_numpy(), properties, table.crs)
