"""How fine a corpus's coordinates are. Providers round them, snap them to a grid or masts, or add noise."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints, expand_ranges
from hometown.core.geo import METRES_PER_DEGREE, distance_m, to_xyz_m
from hometown.core.lots import scrambled
from hometown.core.partitions import Held
from hometown.places.clustering import PLACE_RADIUS_M
from hometown.places.noise import find_noise_m, probability_within
from hometown.places.visits import PlaceVisits

FINEST_GRID_M = 180.0
"""Nearly all of a smaller cell lies within 100 m of its centre."""

COARSE_GRID_M = 480.0
"""Those who share a wider cell tell nothing of a building."""

_STEPS_DEGREES = (0.01, 0.1, 1.0)
_TELLING_PLACES = 6
"""Fewer round points than this in one account may be chance, or typed by hand."""

_TELLING_LINES, _TELLING_MOVES = 15, 10
_SAMPLE = 50_000
_NEIGHBOURS = 4
_MORE_PRIVATE, _HARDLY_ANY = 0.2, 0.05


class Resolution(NamedTuple):
    """What a whole corpus shows of its coordinates."""

    grid_m: float
    """The size of the grid on which its points lie, or 0 if most are exact."""
    has_rounded_accounts: bool
    noise_m: float = 0.0
    """The error of a point along each axis, or 0 if it is no more than GPS has."""
    masts: Floats | None = None
    """Where the points are those of masts: their positions. `grid_m` is then the width of a usual cell."""

    @property
    def has_masts(self) -> bool:
        return self.masts is not None

    def probability_within(
        self, radius_m: Any, lat: Floats, lon: Floats, grid_m: Floats, posts: Ints
    ) -> Floats:
        """That each place is this near its point, given its account's grid and the posts made there."""
        if self.masts is not None:  # they are scattered, so a cell may reach far in one direction
            return -np.expm1(-np.pi * (radius_m / _cell_widths_m(self.masts, to_xyz_m(lat, lon))) ** 2)
        in_cell = np.where(grid_m > 0, np.minimum(np.pi * np.square(radius_m) / grid_m.clip(1) ** 2, 1), 1)
        return in_cell * probability_within(radius_m, self.noise_m, posts) if self.noise_m else in_cell

    def of_accounts(self, visits: PlaceVisits) -> Floats:
        """Each account's grid: the corpus's, or its own where that is coarser."""
        if not self.has_rounded_accounts:
            return np.full(len(visits.users), self.grid_m)
        return np.maximum(_rounding_m(visits), self.grid_m)


def find_resolution(visits: Held[PlaceVisits]) -> Resolution:
    """Look for rounding to two decimals or fewer, and then for any other grid, and for noise."""
    parts, gaps = zip(*visits.map(_overview, label="Checking coordinates"), strict=True)
    rounded_m, lots, place_counts, visit_counts = map(np.concatenate, zip(*parts, strict=True))
    is_telling = place_counts >= _TELLING_PLACES
    # The samples are of the accounts with the lowest lots, in whichever partitions they lie.
    sample = partial(_sample, _last_lot(lots, place_counts), _last_lot(lots, visit_counts))
    points, is_base, moves = map(
        np.concatenate, zip(*visits.map(sample, label="Sampling coordinates"), strict=True)
    )
    step_m = float(np.quantile(rounded_m, 0.25, method="lower")) if rounded_m.size else 0.0
    if step_m and (is_telling.any() or min(len(np.unique(axis)) for axis in points.T) >= _TELLING_LINES):
        return Resolution(step_m, True)
    grid_m = _spacing_m(points, moves) if is_telling.any() else 0.0
    if grid_m is None and (masts := _find_masts(points, is_base)) is not None:
        cell_m = float(np.median(_cell_widths_m(masts, to_xyz_m(*points[is_base].T))))
        return Resolution(cell_m, False, masts=masts)
    grid_m = grid_m or 0.0
    return Resolution(grid_m, bool(rounded_m[is_telling].any()), 0.0 if grid_m else find_noise_m(gaps))


def _overview(visits: PlaceVisits) -> tuple[tuple[NDArray[Any], ...], Ints | None]:
    """For each account with places, its rounding, lot, and numbers of places and visits; and the gaps."""
    places = np.diff(visits.place_starts)
    columns = (_rounding_m(visits), _lots(visits), places, np.diff(visits.starts))
    return tuple(column[places > 0] for column in columns), visits.gaps


def _lots(visits: PlaceVisits) -> NDArray[np.uint64]:
    """For each account, from its first visit's hour and a place of its own: far quicker than from its id."""
    keys, seen = np.zeros(len(visits.users), np.int64), np.flatnonzero(np.diff(visits.starts))
    hour, place = visits.hours[visits.starts[seen]].astype(np.int64), visits.place_starts[seen]
    keys[seen] = (hour << 32) + np.rint(1e6 * (visits.lat[place] + visits.lon[place])).astype(np.int64)
    return scrambled(keys)


def _last_lot(lots: NDArray[np.uint64], counts: Ints) -> int:
    """The lot up to which the accounts have `_SAMPLE` of something between them."""
    order = np.argsort(lots)
    beyond = lots[order][counts[order].cumsum() >= _SAMPLE]
    return int(beyond[0]) if beyond.size else 2**64 - 1


def _sample(last_for_places: int, last_for_moves: int, visits: PlaceVisits) -> tuple[Floats, Bools, Floats]:
    """Some places as latitude and longitude; which are their account's most visited; and some moves' ends."""
    lots = _lots(visits)
    placed, moving = np.flatnonzero(lots <= last_for_places), np.flatnonzero(lots <= last_for_moves)
    owner, places = expand_ranges(visits.place_starts[placed], visits.place_starts[placed + 1])
    account, rows = expand_ranges(visits.starts[moving], visits.starts[moving + 1])
    visited = visits.place_starts[moving[account]] + visits.places[rows]
    stops = np.column_stack([visits.lat[visited], visits.lon[visited]])
    moves = np.hstack([stops[:-1], stops[1:]])[(np.diff(account) == 0) & (np.diff(visited) != 0)]
    of_placed, rows = expand_ranges(visits.starts[placed], visits.starts[placed + 1])
    counts = np.bincount(np.searchsorted(owner, of_placed) + visits.places[rows], minlength=len(places))
    is_base = np.zeros(len(places), bool)
    is_base[np.lexsort((-counts, owner))[np.diff(owner, prepend=-1) > 0]] = True
    return np.column_stack([visits.lat[places], visits.lon[places]]).round(6), is_base, moves


def _rounding_m(visits: PlaceVisits) -> Floats:
    """For each account, the coarsest decimal step on which all its places lie; 0 for finer coordinates."""
    step_m, accounts = np.zeros(len(visits.users)), np.flatnonzero(np.diff(visits.place_starts))
    firsts = visits.place_starts[accounts]
    for step in _STEPS_DEGREES:
        if not _is_round(visits.lat[firsts], visits.lon[firsts], step).any():
            break
        is_round = np.logical_and.reduceat(_is_round(visits.lat, visits.lon, step), firsts)
        step_m[accounts[is_round]] = step * METRES_PER_DEGREE
    return step_m


def _is_round(lat: Floats, lon: Floats, step: float) -> Bools:
    # The tolerance lets through coordinates that were stored in single precision.
    return np.maximum(*(np.abs(axis - step * np.rint(axis / step)) for axis in (lat, lon))) < 1e-5


def _spacing_m(points: Floats, moves: Floats) -> float | None:
    """Any other grid, square or hexagonal: no two points are closer than its step, and many as close.

    None if the points are shared and far apart, but in no order.
    """
    distinct = np.unique(points[:, 0] + 1j * points[:, 1])
    # On a grid, accounts share points if they are many, and their shortest moves are all one step long.
    if len(distinct) < _TELLING_LINES or not (len(distinct) < 0.8 * len(points) or _go_by_steps(moves)):
        return 0.0
    xyz = to_xyz_m(distinct.real, distinct.imag)
    nearest_m = _nearest_m(xyz, xyz, 1)
    least_m, step_m = np.quantile(nearest_m, [0.005, 0.25])
    if least_m < PLACE_RADIUS_M or step_m >= 1.6 * least_m:
        return None if np.median(nearest_m) >= PLACE_RADIUS_M else 0.0
    if least_m < COARSE_GRID_M and _is_mask(np.unique(moves, axis=0), least_m):
        return 0.0
    # In an oblong cell, the third neighbour lies across the long side.
    grid_m = float(np.sqrt(step_m * np.clip(np.quantile(_nearest_m(xyz, xyz, 3), 0.005), step_m, 2 * step_m)))
    return grid_m if grid_m >= FINEST_GRID_M else 0.0


def _find_masts(points: Floats, is_base: Bools) -> Floats | None:
    """The distinct points, if others pass by an account's base about as they do by its other places.

    Venues are shared too, but among them a home or an office is the account's own.
    """
    distinct, point = np.unique(points[:, 0] + 1j * points[:, 1], return_inverse=True)
    is_private = np.bincount(point, ~is_base)[point] == ~is_base
    if is_base.all() or (private := is_private[is_base].mean()) > is_private[~is_base].mean() + _MORE_PRIVATE:
        return None
    masts = to_xyz_m(distinct.real, distinct.imag)
    # Where few accounts share them, only this tells masts from tags: hardly any two stand side by side.
    is_spaced = np.quantile(_nearest_m(masts, masts, 1), _HARDLY_ANY) >= PLACE_RADIUS_M
    return masts if is_spaced or private < _MORE_PRIVATE else None


def _cell_widths_m(masts: Floats, xyz: Floats) -> Floats:
    """At each of some masts, the side of the square that a mast has to itself there."""
    return _nearest_m(masts, xyz, _NEIGHBOURS) * (np.pi / _NEIGHBOURS) ** 0.5


def _nearest_m(points: Floats, some: Floats, nth: int) -> Floats:
    """How far each of some of the points is from its nth nearest other."""
    from scipy.spatial import KDTree

    return KDTree(points).query(some, k=[nth + 1])[0][:, 0]


def _go_by_steps(moves: Floats) -> bool:
    lengths_m = distance_m(*moves.T)
    shortest_m = lengths_m.min(initial=np.inf)
    shortest = moves[lengths_m < 1.1 * shortest_m]
    return bool(shortest_m > 1.25 * PLACE_RADIUS_M and len(np.unique(shortest, axis=0)) >= _TELLING_MOVES)


def _is_mask(moves: Floats, step_m: float) -> bool:
    """Whether short moves are no more usual than by chance, as when each venue was given a random cell.

    A point of such a corpus names one venue exactly.
    """
    starts, ends = np.hsplit(moves, 2)
    short, by_chance = (
        np.count_nonzero(distance_m(*starts.T, *others.T) < 2.5 * step_m)
        for others in (ends, np.random.default_rng(0).permutation(ends))
    )
    return bool(short <= 1.5 * by_chance + 0.005 * len(moves))
