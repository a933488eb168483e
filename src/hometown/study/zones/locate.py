"""Which polygon each of millions of points lies in, or just beside."""

import numpy as np
import shapely
from numpy.typing import NDArray

from hometown.core.geo import METRES_PER_DEGREE, distance_m
from hometown.study.zones.outlines import Shapes, area_m2

NOWHERE = -1

_MOST_REACH_M = 20_000.0
_GRID = 256

Floats = NDArray[np.float64]


def reach_m(*, edge_m: float, width_m: float, least_m: float = 250) -> float:
    """How far off an outline a point may lie and still belong to it: the coarser the outline, the further."""
    return float(np.clip(min(edge_m, width_m / 20), least_m, _MOST_REACH_M))


def locate(parts: Shapes, lat: Floats, lon: Floats, *, within_m: float) -> NDArray[np.intp]:
    """Each point's polygon: the smallest that holds it, else the nearest within reach, else `NOWHERE`.

    GEOS builds an index inside each polygon, so threads must not share them.
    """
    found = np.full(len(lat), NOWHERE)
    if not len(lat):
        return found
    grid, bounds = _PointGrid(lat, lon), shapely.bounds(parts)
    for part in np.argsort(area_m2(parts), kind="stable"):
        points = grid.within(*bounds[part], unless=found)
        if len(points):
            shapely.prepare(parts[part])
            found[points[shapely.intersects_xy(parts[part], lon[points], lat[points])]] = part
    if within_m and (found == NOWHERE).any():
        _snap(parts, grid, found, within_m)
    return found


class _PointGrid:
    """Points sorted into cells that are small where points are dense."""

    def __init__(self, lat: Floats, lon: Floats) -> None:
        self.lat, self.lon = lat, lon
        sample, levels = slice(None, None, 1 + len(lat) // 20_000), np.arange(1, _GRID) / _GRID
        self._rows, self._columns = np.quantile(lat[sample], levels), np.quantile(lon[sample], levels)
        cell = (self._rows.searchsorted(lat) * _GRID + self._columns.searchsorted(lon)).astype(np.uint16)
        self._order = np.argsort(cell, kind="stable")
        self._starts = np.append(0, np.bincount(cell, minlength=_GRID**2).cumsum())

    def within(
        self, west: float, south: float, east: float, north: float, *, unless: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """The points in a box that have no polygon yet."""
        first, last = self._columns.searchsorted([west, east])
        rows = _GRID * np.arange(self._rows.searchsorted(south), self._rows.searchsorted(north) + 1)
        spans = zip(self._starts[rows + first].tolist(), self._starts[rows + last + 1].tolist(), strict=True)
        points = np.concatenate([self._order[start:end] for start, end in spans])
        points = points[unless[points] == NOWHERE]
        lat, lon = self.lat[points], self.lon[points]
        return points[(lat >= south) & (lat <= north) & (lon >= west) & (lon <= east)]


def _snap(parts: Shapes, grid: _PointGrid, found: NDArray[np.intp], within_m: float) -> None:
    """Give the points that no polygon holds the nearest one within reach."""
    held, gap_m = found.copy(), np.full(len(found), within_m)
    for part, (west, south, east, north) in enumerate(shapely.bounds(parts)):
        up = within_m / METRES_PER_DEGREE
        across = up / max(np.cos(np.radians(max(-south, north))), 0.2)
        points = grid.within(west - across, south - up, east + across, north + up, unless=held)
        if not len(points):
            continue
        shapely.prepare(parts[part])
        if len(points) > 200:  # a rough halo is much quicker to test than a distance
            halo = shapely.buffer(shapely.simplify(parts[part], across / 10), 1.25 * across, quad_segs=3)
            points = points[shapely.intersects_xy(halo, grid.lon[points], grid.lat[points])]
        lines = shapely.shortest_line(parts[part], shapely.points(grid.lon[points], grid.lat[points]))
        shore_lon, shore_lat = shapely.get_coordinates(lines)[::2].T
        away_m = distance_m(grid.lat[points], grid.lon[points], shore_lat, shore_lon)
        nearer = away_m < gap_m[points]
        found[points[nearer]], gap_m[points[nearer]] = part, away_m[nearer]
