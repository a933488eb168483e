"""Candidate areas fitted to where the teachers live: small where they are many, absent where none is."""

import heapq

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.candidates import Candidates
from hometown.areas.gazetteer import describe_points
from hometown.core.geo import to_lat_lon, to_xyz_m

FEWEST_CELLS, MOST_CELLS = 100, 600
TEACHERS_A_CELL = 5
_TIGHT_M = 3_000
_MOST_POINTS = 200_000


def fit_cells(teachers: pl.DataFrame) -> Candidates:
    """Halve the most scattered cell until there are enough, or all are tight."""
    xyz = to_xyz_m(teachers["lat"], teachers["lon"])[:: teachers.height // _MOST_POINTS + 1]
    wanted = min(max(teachers.height // TEACHERS_A_CELL, FEWEST_CELLS), MOST_CELLS)
    cells, made = [(-_scatter(xyz), 0, xyz)], 0
    while len(cells) < wanted and cells[0][0] < 0:
        for half in _halves(heapq.heappop(cells)[2]):
            made += 1
            heapq.heappush(cells, (-_scatter(half), made, half))
    lat, lon = to_lat_lon(np.array([np.median(points, axis=0) for _, _, points in cells]))
    # Rounded, so that a cell with one teacher does not point at that teacher's door.
    centres = pl.DataFrame({"lat": lat.round(2), "lon": lon.round(2)}).unique().sort("lat", "lon")
    names = describe_points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
    return Candidates(centres.with_columns(name=names).with_columns(name=numbered_repeats(pl.col("name"))))


def numbered_repeats(name: pl.Expr) -> pl.Expr:
    """Names made distinct: Leeds, Leeds (2), Leeds (3)."""
    number = pl.int_range(1, pl.len() + 1).over(name)
    return pl.when(number == 1).then(name).otherwise(pl.format("{} ({})", name, number))


def _scatter(points: NDArray[np.float64]) -> float:
    """The sum of squared distances from the centre, or 0 for a cell too tight to split."""
    squares = ((points - points.mean(axis=0)) ** 2).sum(axis=1)
    return float(squares.sum()) if squares.mean() > _TIGHT_M**2 else 0.0


def _halves(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Cut across the longest axis where that leaves the least scatter, so rarely through a town."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, before = np.argsort(along, kind="stable"), np.arange(1, len(points))
    cut = 1 + np.argmax(np.cumsum(along[order])[:-1] ** 2 / (before * before[::-1]))
    return points[order[:cut]], points[order[cut:]]
