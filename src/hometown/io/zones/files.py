"""Boundaries as polygons in longitude and latitude, with their properties.

They come from a GeoDataFrame, or from a layer that is found in a file, a folder or an archive.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl
import shapely

from hometown.core.errors import InputError
from hometown.core.files import find_files
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.options import Source
from hometown.io.tables.archives import is_archive, unpacked
from hometown.io.tables.text import File
from hometown.io.zones.kml import read_kml
from hometown.io.zones.layer import BoundaryLayer, Wanted, in_degrees, read_binary, read_json
from hometown.io.zones.outlines import Shapes, polygon_parts

_POLYGONAL = (
    shapely.GeometryType.POLYGON,
    shapely.GeometryType.MULTIPOLYGON,
    shapely.GeometryType.GEOMETRYCOLLECTION,
)

# The best format first, for a download that holds one layer in several. A Shapefile may not state its
# encoding, and SQLite keeps the latest edits of an open GeoPackage in a second file.
_COMPANIONS = {
    ".gpkg": (".gpkg-wal",),
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".geojson": (),
    ".fgb": (),
    ".json": (),
    ".topojson": (),
    ".kml": (),
}
_JSON = (".geojson", ".json", ".topojson")
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
_SHAPE_TYPE_BYTE, _SHAPEFILE_POLYGONS = 32, (b"\x05", b"\x0f", b"\x19")

Bundle = dict[str, File]
"""A layer's files by suffix, the main one first."""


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
        name, (shapes, properties, crs) = path.name, _find_layer(path, layer, encoding)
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


def _from_geopandas(table: Any) -> BoundaryLayer:
    named_index = [name for name in table.index.names if name is not None and name not in table.columns]
    plain = (table.reset_index(named_index) if named_index else table).select_dtypes(exclude="geometry")
    properties = {
        str(name): values.to_numpy(None if values.dtype.kind in "iuf" else object, na_value=np.nan)
        if values.hasnans
        else values.to_numpy()
        for name, values in plain.items()
    }
    return BoundaryLayer(table.geometry.to_numpy(), properties, table.crs)


def _find_layer(path: Path, layer: str | None, encoding: str | None) -> BoundaryLayer:
    """The named layer, or the only one of polygons."""
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if path.is_dir():
        found = find_files(path)
        files = [File.at(file) for file in found if _is_part(file.name)]
        files += [
            member for file in found if file.suffix.lower() == ".kmz" for member in unpacked(File.at(file))
        ]
    elif is_archive(named := File.at(path)):
        files = list(unpacked(named))
    else:
        is_own_name = layer == _split(path.name)[0] and path.suffix.lower() != ".gpkg"
        return _read_bundle(_alone(named), Wanted(str(path), None if is_own_name else layer), encoding)
    layers = _layers(files, path)
    if len(layers) == 1 and layer not in layers:  # a GeoPackage has layers of its own
        return _read_bundle(next(iter(layers.values())), Wanted(str(path), layer), encoding)
    outer, _, inner = (layer or "").partition(":")
    chosen = Wanted(str(path), outer or None).among(list(layers))
    return _read_bundle(layers[chosen], Wanted(f"{path}:{chosen}", inner or None), encoding)


def _read_bundle(bundle: Bundle, wanted: Wanted, encoding: str | None) -> BoundaryLayer:
    suffix, main = next(iter(bundle.items()))
    if suffix == ".kml":
        return read_kml(main, wanted)
    return read_json(main, wanted) if suffix in _JSON else read_binary(bundle, wanted, encoding)


def _split(name: str) -> tuple[str, str]:
    """The name up to its suffix, and that suffix in lower case, with any of compression left off."""
    plain = _COMPRESSED.sub("", name)
    suffix = PurePath(plain).suffix
    return plain.removesuffix(suffix), suffix.lower()


def _is_part(name: str) -> bool:
    return any(_split(name)[1] in (main, *others) for main, others in _COMPANIONS.items())


def _alone(file: File) -> Bundle:
    path = Path(file.name)
    stem, suffix = _split(path.name)
    if suffix not in _COMPANIONS:
        raise InputError(
            f"{path}: a boundary file's name must end in {', '.join(_COMPANIONS)}, or it must be a KMZ, "
            "zip or tar archive that holds one."
        )
    beside = {_split(other.name): other for other in path.parent.iterdir()} if _COMPANIONS[suffix] else {}
    parts = (part for part in _COMPANIONS[suffix] if (stem, part) in beside)
    return {suffix: file} | {part: File.at(beside[stem, part]) for part in parts}


def _layers(files: Iterable[File], source: Path) -> dict[str, Bundle]:
    """Each layer of polygons under its file's name or, where two share that, its path."""
    by_stem: dict[str, Bundle] = defaultdict(dict)
    for file in files:
        stem, suffix = _split(file.name)
        by_stem[stem][suffix] = file
    if not any(parts.keys() & _COMPANIONS for parts in by_stem.values()):
        raise InputError(f"{source}: it holds no GeoJSON, GeoPackage or Shapefile, and no KML.")
    bundles = {PurePath(stem): bundle for stem, parts in by_stem.items() if (bundle := _best(parts))}
    uses = Counter(stem.name for stem in bundles)
    return {
        stem.name if uses[stem.name] == 1 else stem.as_posix().removeprefix(f"{source.as_posix()}/"): bundle
        for stem, bundle in bundles.items()
    }


def _best(parts: Bundle) -> Bundle | None:
    formats = [
        suffix for suffix in _COMPANIONS if suffix in parts and _may_hold_polygons(suffix, parts[suffix])
    ]
    formats.sort(key=lambda suffix: suffix == ".shp" and ".cpg" not in parts)
    if not formats:
        return None
    return {suffix: parts[suffix] for suffix in (formats[0], *_COMPANIONS[formats[0]]) if suffix in parts}


def _may_hold_polygons(suffix: str, file: File) -> bool:
    """Downloads also hold the borders as lines, the names as points, and notes in JSON."""
    if suffix == ".shp":
        return file.head[_SHAPE_TYPE_BYTE:][:1] in _SHAPEFILE_POLYGONS
    if suffix not in _JSON or b'Polygon"' in file.head:
        return True
    has_shapes = re.search(rb'"(coordinates|arcs)"', file.head) is not None
    return has_shapes and re.search(rb'(Point|LineString)"', file.head) is None
