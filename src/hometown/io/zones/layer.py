"""Reads one layer of a boundary file and puts it in degrees, without letting the file open anything else.

GDAL picks a driver by a file's content, and some drivers follow paths and addresses. So it gets only a
private copy of a file whose first bytes are those of the format, and whose content names no other file.
GeoJSON is read without GDAL, which would fetch a `crs` that is a link.
"""

import json
import re
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.io.tables.text import File, encoding_named
from hometown.io.zones.outlines import Shapes

DEGREES = "EPSG:4326"

# The ways in which a coordinate system can name a file or an address, which PROJ then opens.
# A bare name is harmless: it is one of the grids that are installed with PROJ.
_GRIDS = r"@?\w[\w.-]*(,@?\w[\w.-]*)*"
_NAMES_A_FILE = re.compile(
    rf'''PARAMETERFILE(?!\["[^"]*",\s*"{_GRIDS}"[\],])
    | PROJ4_GRIDS(?!",\s*"{_GRIDS}"\])
    | (init|grids|file|model)\s*=(?!({_GRIDS}|epsg:\d+)(\s|"(?!")|$))''',
    re.IGNORECASE | re.VERBOSE,
)

_EXACT_INTEGERS = 2**53

# Each has a zero byte, where GDAL's search for the marks of text formats ends.
_BINARY_FORMATS = {
    ".shp": ("Shapefile", rb"\x00\x00\x27\x0a"),
    ".gpkg": ("GeoPackage", rb"SQLite format 3\x00"),
    ".fgb": ("FlatGeobuf", rb"fgb\x03fgb....\x00"),
}
_JSON_MEMBERS = {
    "TopoJSON": ("type", "transform", "objects", "arcs"),
    "ESRIJSON": ("geometryType", "spatialReference", "fields", "features", "hasZ", "hasM"),
}
_LENGTH_IN_WORDS = slice(24, 28)
_CODE_PAGE_BYTE = 29
_NO_CODE_PAGE, _ANSI = b"\x00", b"\x57"


class BoundaryLayer(NamedTuple):
    """Features in the file's own coordinates."""

    shapes: Shapes
    properties: dict[str, Any]
    """An array of values, one a feature, for each property."""
    crs: Any


class Wanted(NamedTuple):
    """The layer that the user named after a colon, if any, and what they typed before it."""

    source: str
    layer: str | None

    def among(self, names: Sequence[str]) -> str:
        """This layer, or the only one, of a file's layers of polygons."""
        if not names:
            raise InputError(f"{self.source}: it holds no polygons. Points and lines enclose nobody.")
        if self.layer in names or (self.layer is None and len(names) == 1):
            return self.layer or names[0]
        if len(names) == 1:
            raise InputError(f"{self.source}: it has only one layer. Leave out :{self.layer}")
        raise InputError(
            f"{self.source}: its layers are {', '.join(names)}. Choose one, as in {self.source}:{names[0]}"
        )


def check_crs_text(text: str, name: str) -> None:
    """Refuse a coordinate system that would make GDAL or PROJ open something else."""
    if _NAMES_A_FILE.search(text):
        raise InputError(
            f"{name}: its coordinate system refers to another file, which is not opened. "
            "Save it again in a standard one, such as EPSG:4326."
        )


def read_json(file: File, wanted: Wanted) -> BoundaryLayer:
    """The features of a GeoJSON file, or of the `wanted` layer of its kin TopoJSON and Esri JSON."""
    try:
        document = json.loads(b"".join(file.pieces()), object_hook=_as_shape, strict=False)
        if isinstance(document, shapely.Geometry):
            document = {"type": "Feature", "geometry": document}
        elif isinstance(document, list):
            document = {"features": document}
        if "arcs" in document or "geometryType" in document:
            return _read_other_json(document, file.name, wanted)
        wanted.among([str(document.get("name", wanted.source))])
        features = document.get("features", [document])
        shapes = [feature.get("geometry") for feature in features]
        rows = [_properties(feature) for feature in features]
        columns = {name: _column([row.get(name) for row in rows]) for name in dict.fromkeys(chain(*rows))}
        return BoundaryLayer(_shapes(shapes), columns, _geojson_crs(document.get("crs"), file.name))
    except InputError:
        raise
    except UnicodeError:
        raise InputError(f"{file.name}: GeoJSON must be UTF-8 text. Save it again as that.") from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{file.name}: not a readable GeoJSON file ({error}).") from error
    except shapely.errors.GEOSException as error:
        raise InputError(f"{file.name}: a coordinate is not a number.") from error


def _as_shape(member: dict[str, Any]) -> Any:
    """Turn each polygon into a shape as soon as it is parsed, since its lists take ten times the memory."""
    match member:
        case {"type": "Polygon", "coordinates": list(rings)}:
            return polygon_of(rings)
        case {"type": "MultiPolygon", "coordinates": list(polygons)}:
            return shapely.multipolygons(_shapes([polygon_of(rings) for rings in polygons]))
    return member


def polygon_of(rings: Sequence[Any]) -> Any:
    """From lists of positions, the outer ring first. None if that encloses nothing."""
    if not rings or len(rings[0]) < 3:
        return None
    shell, *holes = (_ring(positions) for positions in rings if len(positions) >= 3)
    return shapely.polygons(shell, holes or None)


def _ring(positions: Sequence[Any]) -> Any:
    flat = np.fromiter(chain.from_iterable(map(itemgetter(0, 1), positions)), float)
    return shapely.linearrings(flat.reshape(-1, 2))


def _shapes(geometries: Sequence[Any]) -> Any:
    return np.array([_shape(geometry) for geometry in geometries], object)


def _shape(geometry: Any) -> Any:
    if isinstance(geometry, dict) and (members := geometry.get("geometries")):
        return shapely.geometrycollections(_shapes(members))
    return geometry if isinstance(geometry, shapely.Geometry) else None


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    """A feature's own `id` counts as a property if it is text. A number is just its row."""
    own_id = {"id": feature["id"]} if isinstance(feature.get("id"), str) else {}
    return own_id | (feature.get("properties") or {})


def _column(values: list[Any]) -> Any:
    given = [value for value in values if value is not None]
    if given and all(type(value) is float or _is_exact(value) for value in given):
        return np.array(values, float)
    return np.fromiter(values, object)


def _is_exact(value: Any) -> bool:
    return type(value) is int and abs(value) <= _EXACT_INTEGERS


def _geojson_crs(member: Any, name: str) -> str | None:
    """RFC 7946 has only degrees. Older files name a system, or link to one: a link's EPSG code is used."""
    match member:
        case None:
            return DEGREES
        case {"properties": {"name": str(text)}} | str(text):
            check_crs_text(text, name)
            return DEGREES if text.endswith(("CRS84", ":4326")) else text
    found = re.search(r"(epsg|esri)\b.{0,30}?(\d{4,6})\b", json.dumps(member), re.IGNORECASE)
    return f"{found[1].upper()}:{found[2]}" if found else None


def read_binary(files: Mapping[str, File], wanted: Wanted, encoding: str | None) -> BoundaryLayer:
    """A Shapefile, GeoPackage or FlatGeobuf. `files` holds it and the files that go with it, by suffix."""
    suffix = next(suffix for suffix in _BINARY_FORMATS if suffix in files)
    (kind, start), name = _BINARY_FORMATS[suffix], files[suffix].name
    if not re.match(start, files[suffix].head, re.DOTALL):
        raise InputError(f"{name}: not a readable {kind}. Its content is of another kind.")
    if suffix == ".shp" and ".shx" not in files:
        raise InputError(f"{name}: a Shapefile needs its .shx, .dbf and .prj files beside it.")
    with _private_copy(files) as stem:
        path = stem.with_suffix(suffix)
        # GDAL takes the missing end of a Shapefile for features with no shape.
        if suffix == ".shp" and path.stat().st_size < 2 * int.from_bytes(
            files[suffix].head[_LENGTH_IN_WORDS]
        ):
            raise InputError(f"{name}: the file is cut off. Copy or download it again.")
        check_crs_text(_crs_texts(path, name), name)
        code_page = files[".dbf"].head[_CODE_PAGE_BYTE:][:1] if ".dbf" in files else None
        if ".cpg" in files or code_page not in (_NO_CODE_PAGE, _ANSI):
            return _read_with_gdal(str(path), name, wanted)
        layer = _read_with_gdal(str(path), name, wanted, encoding="ISO-8859-1")  # which keeps every byte
    return _with_shapefile_text(layer, encoding or ("cp1252" if code_page == _ANSI else None), name)


def _read_other_json(document: Mapping[str, Any], name: str, wanted: Wanted) -> BoundaryLayer:
    """TopoJSON or Esri JSON. GDAL sees only the members that hold features, and is told the driver."""
    driver = "TopoJSON" if "arcs" in document else "ESRIJSON"
    members = {member: document[member] for member in _JSON_MEMBERS[driver] if member in document}
    check_crs_text(json.dumps(members.get("spatialReference")).replace("\\", " "), name)
    with _private_copy({".json": File.holding([json.dumps(members).encode()], name=name)}) as stem:
        return _read_with_gdal(f"{driver}:{stem}.json", name, wanted)


@contextmanager
def _private_copy(files: Mapping[str, File]) -> Iterator[Path]:
    """The copy also has a plain name: pyogrio takes a `!` for the mark of an archive."""
    with tempfile.TemporaryDirectory(prefix="hometown-") as folder:
        stem = Path(folder) / "zones"
        for suffix, file in files.items():
            with stem.with_suffix(suffix).open("wb") as copy:
                copy.writelines(file.pieces())
        yield stem


def _crs_texts(path: Path, name: str) -> str:
    if path.suffix == ".gpkg":
        return _geopackage_systems(path, name)
    if path.suffix == ".fgb":
        with path.open("rb") as file:
            return file.read(int.from_bytes(file.read(12)[8:], "little")).decode("latin-1")
    projection = path.with_suffix(".prj")
    return projection.read_text("latin-1") if projection.exists() else ""


def _geopackage_systems(path: Path, name: str) -> str:
    """GDAL adds SQL modules and functions that open files. A table that plain SQLite reads uses none."""
    try:
        with closing(sqlite3.connect(path)) as database:
            tables = "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view')"
            for table, sql in database.execute(tables).fetchall():
                if not re.fullmatch(r'CREATE VIRTUAL TABLE "?\w+"? USING rtree\([\w, ]+\)', sql):
                    database.execute('SELECT * FROM "{}" LIMIT 0'.format(table.replace('"', '""')))
            database.text_factory = lambda text: text.decode("latin-1")
            systems = database.execute("SELECT * FROM gpkg_spatial_ref_sys")
            return " ".join(str(cell) for row in systems for cell in row)
    except (sqlite3.Error, TypeError) as error:
        raise InputError(
            f"{name}: not a readable GeoPackage of plain tables ({error}). Save the layer to a new file."
        ) from error


def _read_with_gdal(path: str, name: str, wanted: Wanted, encoding: str | None = None) -> BoundaryLayer:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = pyogrio.list_layers(path)
            areas = [layer for layer, kind in layers if kind and "Point" not in kind and "Line" not in kind]
            about, _, shapes, columns = pyogrio.raw.read(
                path, layer=wanted.among(areas), encoding=encoding, datetime_as_string=True
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError) as error:
        reason = str(error).split(";")[0].replace(path, "The file")
        raise InputError(f"{name}: not a readable boundary file. {reason}") from error
    properties = dict(zip(about["fields"], columns, strict=True))
    return BoundaryLayer(shapely.from_wkb(shapes, on_invalid="fix"), properties, about["crs"])


def _with_shapefile_text(layer: BoundaryLayer, encoding: str | None, name: str) -> BoundaryLayer:
    """A Shapefile's text, where it states no encoding. UTF-8 goes first: `--encoding` may be the posts'."""

    def text(value: Any, encoding: str) -> Any:
        return value.encode("latin-1").decode(encoding) if isinstance(value, str) else value

    for tried in ("utf-8", encoding_named(encoding)):
        try:
            properties = {
                text(field, tried): np.fromiter((text(value, tried) for value in values), object)
                if values.dtype == object
                else values
                for field, values in layer.properties.items()
            }
        except UnicodeError:
            continue
        return layer._replace(properties=properties)
    raise InputError(
        f"{name}: its text is not {tried.upper()}, and no .cpg file says what it is. Name the encoding with "
        f"--encoding, such as cp932 or cp1252, or write it in a file {Path(name).stem}.cpg beside this one."
    )


def in_degrees(shapes: Shapes, crs: Any, name: str) -> Shapes:
    """The shapes in longitude and latitude."""
    if not shapely.get_num_coordinates(shapes).any():
        return shapes
    if crs is not None and crs != DEGREES:
        shapes = _reprojected(shapes, crs, name)
    lon, lat = shapely.get_coordinates(shapes).T
    if not ((np.abs(lat) <= 90.001) & (np.abs(lon) <= 360)).all():
        raise InputError(
            f"{name}: the coordinates are not longitude then latitude, and no coordinate system in the file "
            "explains them. Keep a Shapefile's .prj beside it, or save the file again with its CRS."
        )
    if crs is None:
        warn(f"{name}: no coordinate system is given, so it is read as longitude and latitude.")
    return shapes


def _reprojected(shapes: Shapes, crs: Any, name: str) -> Shapes:
    import pyproj

    with _offline():
        try:
            to_degrees = pyproj.Transformer.from_crs(crs, DEGREES, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"{name}: its coordinate system is not tied to the Earth. Save it again with its real CRS."
            ) from error
        if pyproj.CRS(crs).is_projected:
            # A long edge that is straight on the map is a curve in degrees.
            west, south, east, north = shapely.total_bounds(shapes)
            shapes = shapely.segmentize(shapes, max(east - west, north - south, 1) / 50)
        return shapely.transform(shapes, to_degrees.transform, interleaved=False)


@contextmanager
def _offline() -> Iterator[None]:
    """With PROJ_NETWORK on, as conda sets it, PROJ would download the grid of the file's datum."""
    network = import_module("pyproj.network")
    was_enabled = network.is_network_enabled()
    network.set_network_enabled(False)
    try:
        yield
    finally:
        network.set_network_enabled(was_enabled)
