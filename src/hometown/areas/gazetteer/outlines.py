"""The outlines of the world's countries and regions, and which region a point is in.

Neighbours share their corners, and so do a region's extent and its land. The file therefore lists each
corner once, as a step from the one before, and each ring as steps along that list, which are mostly 1.
"""

import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from hometown.core.arrays import Floats, Ints
from hometown.io.zones.locate import NOWHERE, locate_in_pieces
from hometown.io.zones.outlines import Shapes, area_m2, polygon_parts, small_pieces

EXTENTS, COASTED = "extents", "coasted"
"""The layers: regions with their lakes and some 20 km of sea, and the land of regions and countries."""
STEPS_A_DEGREE = 1_000
CREDIT = "Natural Earth, © OpenStreetMap contributors"

_FILE = Path(__file__).with_name("data") / "outlines.npz"
_OFFSHORE_M = 5_000
"""With the sea that the extents hold, this is about the 12 nautical miles of territorial waters."""
_ONE_THREAD = threading.Lock()


def regions_at(lat: Floats, lon: Floats) -> Ints:
    """The gazetteer's row for the region that holds each point, or `NOWHERE`."""
    if not len(lat):
        return np.empty(0, np.int64)
    with _ONE_THREAD:  # GEOS builds an index inside each polygon
        pieces, place = _layer(EXTENTS)
        return np.append(place, NOWHERE)[locate_in_pieces(pieces, lat, lon, within_m=_OFFSHORE_M)]


def land_of(place: Ints) -> Shapes:
    """The shape of each of these countries or regions, in degrees."""
    parts, owner = _layer(COASTED)
    return np.array([shapely.multipolygons(parts[owner == one]) for one in place], object)


@cache
def _layer(name: str) -> tuple[Shapes, Ints]:
    """Polygons, and the place that each belongs to."""
    with np.load(_FILE) as saved:
        corners = saved["corners"].cumsum(axis=1)[:, saved[f"{name}_corners"].cumsum()].T / STEPS_A_DEGREE
        offsets = saved[f"{name}_rings"].cumsum(), saved[f"{name}_polygons"].cumsum()
        polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets)
        return polygons, saved[f"{name}_places"].cumsum()


def write_outlines(layers: Mapping[str, Mapping[int, Any]]) -> None:
    """Write the file, from each layer's shapes by place."""
    arrays: dict[str, Any] = {}
    corners = []
    for name, shapes in layers.items():
        parts, owner = polygon_parts(shapely.set_precision(list(shapes.values()), 1 / STEPS_A_DEGREE))
        if name == EXTENTS:  # as `locate_in_pieces` takes them
            smallest_first = np.argsort(np.bincount(owner, area_m2(parts))[owner], kind="stable")
            pieces, part = small_pieces(parts[smallest_first])
            parts, piece = polygon_parts(pieces)
            owner = owner[smallest_first][part][piece]
        _, points, (rings, polygons) = shapely.to_ragged_array(parts)
        corners.append(pl.DataFrame((points * STEPS_A_DEGREE).round().astype(np.int32), ["x", "y"]))
        arrays |= {f"{name}_rings": rings, f"{name}_polygons": polygons}
        arrays[f"{name}_places"] = np.array(list(shapes))[owner]
    listed = pl.concat(corners).unique(maintain_order=True)
    for name, points in zip(layers, corners, strict=True):
        rows = points.join(listed.with_row_index(), on=["x", "y"], maintain_order="left")
        arrays[f"{name}_corners"] = rows["index"].to_numpy().astype(np.int64)
    arrays["corners"] = listed.to_numpy().T
    steps: dict[str, Any] = {name: np.diff(run, prepend=0).astype(np.int32) for name, run in arrays.items()}
    np.savez_compressed(_FILE, **steps)
