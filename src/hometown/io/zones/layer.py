"""One layer of a boundary file as it was read, and its shapes in longitude and latitude."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import shapely

from hometown.core.errors import InputError
from hometown.core.messages import warn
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


class Layer(NamedTuple):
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
