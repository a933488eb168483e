"""Who else comes to a place: the one thing about it that needs the whole corpus."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.kernels import kernel, natural, step
from hometown.places.clock import IS_NIGHT, IS_OFFICE_HOUR, WEEK_HOURS
from hometown.places.visits import PlaceVisits

CELL_M = 50.0
_MERGE_CELLS = 1_000_000
_BAND_CELLS, _MARK_CELLS = 32_000, 500

KINDS = (
    "accounts",
    "passers",  # accounts with one or two visits
    "regulars",  # accounts with five visits or more, and over a quarter of all theirs
    "visits",
    "office_visits",
    "night_visits",
    "sleepers",  # accounts with more night visits here than at any other place, and at least three
)
_ACCOUNTS, _PASSERS, _REGULARS, _VISITS, _OFFICE_VISITS, _NIGHT_VISITS, _SLEEPERS = range(len(KINDS))
_KINDS = len(KINDS)
_SLEEPER_NIGHTS = 3

Int32s = NDArray[np.int32]


class VisitorGrid(NamedTuple):
    """Sums over all accounts' places, for each 50 m cell that has any."""

    cells: Ints
    """Sorted, row by row."""
    counts: Int32s
    """A column for each of `KINDS`."""
    accounts: int
    log_visits: int
    """The sum over accounts of log(visits), in thousandths so that the order of adding does not matter."""
    visits: int
    night_visits: int


class VisitorCounts(NamedTuple):
    """Each of `KINDS` for some places, leaving out the place's own account."""

    here: dict[str, NDArray[np.float32]]
    """In the 100 m square around the place."""
    beside: dict[str, NDArray[np.float32]]
    """In a typical square near it."""


def count_visitors(visits: PlaceVisits) -> VisitorGrid:
    """One partition's part of the grid."""
    sizes, cells = np.diff(visits.starts), _cells(visits.lat, visits.lon)
    log_visits = (1_000 * np.log(sizes[sizes > 0])).astype(np.int64)
    summed = _sum_by_cell(cells, own_counts(visits), np.argsort(cells))
    night_visits = int(summed[1][:, _NIGHT_VISITS].sum())
    return VisitorGrid(*summed, len(log_visits), int(log_visits.sum()), int(sizes.sum()), night_visits)


def merge_grids(parts: Iterable[VisitorGrid]) -> VisitorGrid:
    """Add up the partitions' parts as they come, so that memory follows the ground covered."""
    waiting: list[VisitorGrid] = []
    for part in parts:
        waiting.append(part)
        if sum(len(grid.cells) for grid in waiting[1:]) > max(_MERGE_CELLS, len(waiting[0].cells)):
            waiting = [_merged(waiting)]
    return _merged(waiting)


def _merged(parts: list[VisitorGrid]) -> VisitorGrid:
    """A band of rows at a time, which stays in the processor's cache."""
    marks = np.sort(np.concatenate([part.cells[::_MARK_CELLS] for part in parts]))[
        :: _BAND_CELLS // _MARK_CELLS
    ]
    cuts = [pairwise([0, *np.searchsorted(part.cells, marks), len(part.cells)]) for part in parts]
    bands = []
    for band in zip(*cuts, strict=True):
        cells = np.concatenate([part.cells[low:high] for part, (low, high) in zip(parts, band, strict=True)])
        counts = np.concatenate(
            [part.counts[low:high] for part, (low, high) in zip(parts, band, strict=True)]
        )
        bands.append(_sum_by_cell(cells, counts, np.argsort(cells)))
    cells, counts = map(np.concatenate, zip(*bands, strict=True))
    return VisitorGrid(cells, counts, *map(sum, zip(*(part[2:] for part in parts), strict=True)))


def find_visitors(grid: VisitorGrid, visits: PlaceVisits, places: Ints) -> VisitorCounts:
    """The visitors at some of a partition's places."""
    lat, lon = visits.lat[places], visits.lon[places]
    here, beside = _look_up(grid.cells, grid.counts, lat, lon, np.argsort(_cells(lat, lon)))
    here, beside = (here - own_counts(visits)[places].astype(np.float32)).T.copy(), beside.T.copy()
    return VisitorCounts(dict(zip(KINDS, here, strict=True)), dict(zip(KINDS, beside, strict=True)))


def own_counts(visits: PlaceVisits) -> Int32s:
    """A row for each place, with a column for each of `KINDS`."""
    counts = np.zeros((len(visits.lat), _KINDS), np.int32)
    _count_own(visits.starts, visits.hours, visits.places, visits.place_starts, counts)
    return counts


@kernel
def _count_own(starts: Ints, hours: Int32s, places: Int32s, place_starts: Ints, counts: Int32s) -> None:
    for account in range(len(starts) - 1):
        for visit in range(starts[account], starts[account + 1]):
            place, of_week = (
                natural(place_starts[account] + places[visit]),
                natural(hours[visit]) % WEEK_HOURS,
            )
            counts[place, _VISITS] += 1
            counts[place, _OFFICE_VISITS] += IS_OFFICE_HOUR[of_week]
            counts[place, _NIGHT_VISITS] += IS_NIGHT[of_week]
        sleeps_at, most_nights = -1, _SLEEPER_NIGHTS - 1
        for place in range(place_starts[account], place_starts[account + 1]):
            if counts[place, _NIGHT_VISITS] > most_nights:
                sleeps_at, most_nights = place, counts[place, _NIGHT_VISITS]
            visits = counts[place, _VISITS]
            counts[place, _ACCOUNTS] = 1
            counts[place, _PASSERS] = visits <= 2
            counts[place, _REGULARS] = (visits >= 5) & (4 * visits > starts[account + 1] - starts[account])
        if sleeps_at >= 0:
            counts[sleeps_at, _SLEEPERS] = 1


@kernel
def _sum_by_cell(cells: Ints, counts: Int32s, order: Ints) -> tuple[Ints, Int32s]:
    distinct = 0
    for rank in range(len(order)):
        distinct += rank == 0 or cells[order[rank]] != cells[order[rank - 1]]
    kept, sums, last = np.empty(distinct, np.int64), np.zeros((distinct, _KINDS), np.int32), -1
    for row in order:
        last += last < 0 or cells[row] != kept[last]
        kept[last] = cells[row]
        for kind in range(_KINDS):
            sums[last, kind] += counts[row, kind]
    return kept, sums


@step
def _row(lat: float) -> float:
    return (lat + 90) * (METRES_PER_DEGREE / CELL_M) + 1


@step
def _column(row: int, lon: float) -> float:
    row_lat = np.radians((row - 0.5) * (CELL_M / METRES_PER_DEGREE) - 90)
    return (lon + 180) * (METRES_PER_DEGREE / CELL_M) * abs(np.cos(row_lat)) + 8


@kernel
def _cells(lat: Floats, lon: Floats) -> Ints:
    cells = np.empty(len(lat), np.int64)
    for place in range(len(lat)):
        row = int(_row(lat[place]))
        cells[place] = row << 20 | int(_column(row, lon[place]))
    return cells


@kernel
def _look_up(
    cells: Ints, counts: Int32s, lat: Floats, lon: Floats, order: Ints
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Sum five squares of 2 × 2 cells from west to east; the place is in the middle one."""
    here, beside = np.empty((len(lat), _KINDS), np.float32), np.empty((len(lat), _KINDS), np.float32)
    squares = np.zeros((5, _KINDS), np.int32)
    for rank in range(len(order)):  # the cells' order, which keeps the search in the processor's cache
        place = natural(order[rank])
        south = int(_row(lat[place]) - 0.5)
        for row in range(south, south + 2):
            west = row << 20 | int(_column(row, lon[place]) - 4.5)
            index = _first_from(cells, west)
            while index < len(cells) and cells[index] < west + 10:
                square = natural(cells[index] - west) // 2
                for kind in range(_KINDS):
                    squares[square, kind] += counts[index, kind]
                index = natural(index + 1)
        for kind in range(_KINDS):
            here[place, kind] = squares[2, kind]
            # The lesser of each side, so that one busy neighbour does not pass for a busy district.
            sides = min(squares[0, kind], squares[1, kind]) + min(squares[3, kind], squares[4, kind])
            beside[place, kind] = sides / 2
            for square in range(5):
                squares[square, kind] = 0
    return here, beside


@step
def _first_from(cells: Ints, cell: int) -> int:
    low, size = 0, len(cells)
    while size > 1:
        half = size >> 1
        low += half * (cells[natural(low + half - 1)] < cell)
        size -= half
    return natural(low + (cells[natural(low)] < cell))
