"""How many other accounts come to a place: the one thing about it that needs the whole corpus."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.kernels import kernel, step
from hometown.homes.visits import Visits

CELL_M = 50.0
_MERGE_ROWS = 4_000_000

Floats = NDArray[np.float64]


class Crowd(NamedTuple):
    """Sums over all accounts' places, for each 50 m cell that has any."""

    cells: NDArray[np.int64]
    """Sorted, row by row."""
    counts: NDArray[np.int32]
    """Columns: accounts, regulars (accounts with three visits or more), visits."""
    accounts: int


class Company(NamedTuple):
    """Other accounts in the 100 m square around each place, and in a typical square beside it."""

    accounts: NDArray[np.float32]
    regulars: NDArray[np.float32]
    visits: NDArray[np.float32]
    accounts_beside: NDArray[np.float32]
    regulars_beside: NDArray[np.float32]
    visits_beside: NDArray[np.float32]


def count_crowd(visits: Visits) -> Crowd:
    """One partition's part of the crowd."""
    place_of_visit = visits.places + np.repeat(visits.place_starts[:-1], np.diff(visits.starts))
    counts = _own_counts(np.bincount(place_of_visit, minlength=len(visits.lat)))
    return Crowd(_cells(visits.lat, visits.lon), counts, int(np.count_nonzero(np.diff(visits.starts))))


def merge_crowds(parts: Iterable[Crowd]) -> Crowd:
    """Add up the partitions' parts as they come, so that memory follows the ground covered."""
    waiting: list[Crowd] = []
    for part in parts:
        waiting.append(part)
        if sum(len(crowd.cells) for crowd in waiting[1:]) > max(_MERGE_ROWS, len(waiting[0].cells)):
            waiting = [_merged(waiting)]
    return _merged(waiting)


def _merged(parts: list[Crowd]) -> Crowd:
    table = pl.concat(pl.DataFrame(part.counts, orient="row").with_columns(cell=part.cells) for part in parts)
    table = table.group_by("cell").sum().sort("cell")
    counts = table.drop("cell").to_numpy(order="c", writable=True)
    return Crowd(table["cell"].to_numpy(writable=True), counts, sum(part.accounts for part in parts))


def _own_counts(visits: NDArray[np.number]) -> NDArray[np.int32]:
    return np.column_stack([np.ones(len(visits), np.int32), visits >= 3, visits.astype(np.int32)])


def find_company(crowd: Crowd, lat: Floats, lon: Floats, own_visits: NDArray[np.float32]) -> Company:
    """The crowd at some places, less what their own accounts add to it."""
    here, beside = _look_up(crowd.cells, crowd.counts, lat, lon)
    return Company(*np.maximum(here - _own_counts(own_visits).T, 0, dtype=np.float32), *beside)


@step
def _row(lat: float) -> float:
    return (lat + 90) * METRES_PER_DEGREE / CELL_M + 1


@step
def _column(row: int, lon: float) -> float:
    row_lat = np.radians((row - 0.5) * CELL_M / METRES_PER_DEGREE - 90)
    return (lon + 180) * METRES_PER_DEGREE * abs(np.cos(row_lat)) / CELL_M + 8


@kernel
def _cells(lat: Floats, lon: Floats) -> NDArray[np.int64]:
    cells = np.empty(len(lat), np.int64)
    for place in range(len(lat)):
        row = int(_row(lat[place]))
        cells[place] = row << 20 | int(_column(row, lon[place]))
    return cells


@kernel
def _look_up(
    cells: NDArray[np.int64], counts: NDArray[np.int32], lat: Floats, lon: Floats
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Sum five squares of 2 × 2 cells from west to east; the place is in the middle one."""
    here, beside = np.empty((3, len(lat)), np.float32), np.empty((3, len(lat)), np.float32)
    squares = np.empty((5, 3), np.int64)
    for place in range(len(lat)):
        squares[:] = 0
        south = int(_row(lat[place]) - 0.5)
        for row in range(south, south + 2):
            west = row << 20 | int(_column(row, lon[place]) - 4.5)
            index = np.searchsorted(cells, west)
            while index < len(cells) and cells[index] < west + 10:
                for kind in range(3):
                    squares[(cells[index] - west) // 2, kind] += counts[index, kind]
                index += 1
        for kind in range(3):
            here[kind, place] = squares[2, kind]
            # The lesser of each side, so that one busy neighbour does not pass for passers-by.
            sides = min(squares[0, kind], squares[1, kind]) + min(squares[3, kind], squares[4, kind])
            beside[kind, place] = sides / 2
    return here, beside
