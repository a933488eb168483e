"""Which polygon each of millions of points lies in, or just beside."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from hometown.core.arrays import Floats, expand_ranges
from hometown.core.geo import METRES_PER_DEGREE, distance_m
from hometown.io.zones.outlines import Shapes, area_m2, small_pieces

NOWHERE = -1

_LEAST_REACH_M = 250.0
_MOST_REACH_M = 20_000.0
_GRID = 256
_STEPS_A_DEGREE = 4096
_STEPS_A_REACH = 5
_ROUGH_STEP_REACHES = 8
_BATCH_PAIRS = 100_000


def reach_m(*, edge_m: float, width_m: float) -> float:
    """How far off an outline a point may lie and still belong to it: the coarser the outline, the further."""
    return float(np.clip(min(edge_m, width_m / 20), _LEAST_REACH_M, _MOST_REACH_M))


def locate(
    parts: Shapes, lat: Floats, lon: Floats, *, within_m: float, sizes: Floats | None = None
) -> NDArray[np.intp]:
    """Each point's polygon: the smallest that holds it, else the nearest within reach, else `NOWHERE`.

    `sizes` ranks the polygons in place of their own areas. GEOS builds an index inside each polygon, so
    threads must not share them.
    """
    smallest_first = np.argsort(area_m2(parts) if sizes is None else sizes, kind="stable")
    pieces, source = small_pieces(parts[smallest_first])
    return np.append(smallest_first[source], NOWHERE)[locate_in_pieces(pieces, lat, lon, within_m=within_m)]


def locate_in_pieces(pieces: Shapes, lat: Floats, lon: Floats, *, within_m: float) -> NDArray[np.intp]:
    """As `locate`, for polygons that are already cut up. The first that holds a point wins."""
    if not len(lat):
        return np.empty(0, np.intp)
    shapely.prepare(pieces)
    found = _holding(pieces, _PointGrid(lat, lon))
    missed = np.flatnonzero(found == NOWHERE)
    if within_m:
        # A distance is slow to find, so a rough search first sets aside the points that are far from all.
        rough_m = _ROUGH_STEP_REACHES * within_m
        missed = missed[_beside(pieces, lat[missed], lon[missed], 1.5 * rough_m, step_m=rough_m) != NOWHERE]
        found[missed] = _beside(pieces, lat[missed], lon[missed], within_m, step_m=within_m / _STEPS_A_REACH)
    return found


class _Strips:
    """Cuts an axis into strips with about as many points each. A table of fine steps spares a search."""

    def __init__(self, degrees: Floats) -> None:
        self._least = degrees.min()
        so_far = np.bincount(self._steps(degrees)).cumsum()
        self._strip_of_step = (so_far * _GRID // (len(degrees) + 1)).astype(np.uint16)

    def of(self, degrees: Floats) -> NDArray[np.uint16]:
        return self._strip_of_step.take(self._steps(degrees), mode="clip")

    def _steps(self, degrees: Floats) -> NDArray[np.intp]:
        return ((degrees - self._least) * _STEPS_A_DEGREE).astype(np.intp)


class _PointGrid:
    """Points sorted into cells that are small where points are dense."""

    def __init__(self, lat: Floats, lon: Floats) -> None:
        self._rows, self._columns = _Strips(lat), _Strips(lon)
        cell = self._rows.of(lat) * _GRID + self._columns.of(lon)
        self._order = np.argsort(cell, kind="stable")
        self._starts = np.append(0, np.bincount(cell, minlength=_GRID**2).cumsum())
        self.lat, self.lon = lat[self._order], lon[self._order]

    def pairs(self, boxes: Floats) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Each box with each point in it, as two arrays of indexes, in batches and in the boxes' order."""
        west, south, east, north = boxes.T
        box, row = expand_ranges(self._rows.of(south).astype(np.intp), self._rows.of(north) + 1)
        starts = self._starts[row * _GRID + self._columns.of(west)[box]]
        stops = self._starts[row * _GRID + self._columns.of(east)[box] + 1]
        batch_ends = np.flatnonzero(np.diff((stops - starts).cumsum() // _BATCH_PAIRS)) + 1
        for batch in np.split(np.arange(len(box)), batch_ends):
            run, points = expand_ranges(starts[batch], stops[batch])
            boxed, lat, lon = box[batch][run], self.lat[points], self.lon[points]
            inside = (
                (lat >= south[boxed]) & (lat <= north[boxed]) & (lon >= west[boxed]) & (lon <= east[boxed])
            )
            yield boxed[inside], points[inside]

    def unsorted(self, values: NDArray[np.intp]) -> NDArray[np.intp]:
        """Values for the sorted points, in the order that the points were given."""
        given = np.empty_like(values)
        given[self._order] = values
        return given


def _holding(pieces: Shapes, grid: _PointGrid) -> NDArray[np.intp]:
    """The first piece that holds each point."""
    found = np.full(len(grid.lat), len(pieces))
    for piece, points in grid.pairs(shapely.bounds(pieces)):
        unplaced = found[points] == len(pieces)
        piece, points = piece[unplaced], points[unplaced]
        holds = shapely.intersects_xy(pieces[piece], grid.lon[points], grid.lat[points])
        np.minimum.at(found, points[holds], piece[holds])
    return grid.unsorted(np.where(found == len(pieces), NOWHERE, found))


def _beside(pieces: Shapes, lat: Floats, lon: Floats, within_m: float, *, step_m: float) -> NDArray[np.intp]:
    """The nearest piece within reach. A city may lie off a coarse coast, so neighbours share a search."""
    if not len(lat):
        return np.empty(0, np.intp)
    step = step_m / METRES_PER_DEGREE
    spots = pl.DataFrame({"lat": (lat / step).round(), "lon": (lon / step).round()})
    distinct = spots.unique()
    nearest = _nearest(pieces, _PointGrid(*distinct.to_numpy().T * step), within_m)
    answers = spots.join(distinct.with_columns(piece=nearest), on=["lat", "lon"], maintain_order="left")
    return answers["piece"].to_numpy()


def _nearest(pieces: Shapes, grid: _PointGrid, within_m: float) -> NDArray[np.intp]:
    found, gap_m = np.full(len(grid.lat), NOWHERE), np.full(len(grid.lat), within_m)
    west, south, east, north = shapely.bounds(pieces).T
    up = within_m / METRES_PER_DEGREE
    across = up / np.cos(np.radians(np.maximum(-south, north))).clip(0.2)
    for piece, points in grid.pairs(np.c_[west - across, south - up, east + across, north + up]):
        lines = shapely.shortest_line(pieces[piece], shapely.points(grid.lon[points], grid.lat[points]))
        shore_lon, shore_lat = shapely.get_coordinates(lines)[::2].T
        away_m = distance_m(grid.lat[points], grid.lon[points], shore_lat, shore_lon).round(3)
        # Of equally near pieces the first wins, as the smallest does among those that hold a point.
        order = np.argsort(away_m, kind="stable")
        best = order[np.unique(points[order], return_index=True)[1]]
        best = best[away_m[best] < gap_m[points[best]]]
        found[points[best]], gap_m[points[best]] = piece[best], away_m[best]
    return grid.unsorted(found)
