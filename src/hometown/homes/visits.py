"""Each account's places, and its visits to them in time order."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import to_lat_lon, to_xyz_m
from hometown.core.kernels import kernel
from hometown.homes.clock import DAY_STARTS_AT
from hometown.homes.clustering import density_peaks, sort_order
from hometown.homes.points import Points
from hometown.homes.thinning import thin
from hometown.homes.trips import on_trips


class Visits(NamedTuple):
    """Account `a` made visits `starts[a]:starts[a + 1]`, to places `place_starts[a]:place_starts[a + 1]`."""

    users: pl.Series
    starts: NDArray[np.int64]
    hours: NDArray[np.int32]
    """As `clock.py` counts them."""
    posts: NDArray[np.int32]
    """How many posts the visit stands for."""
    places: NDArray[np.int32]
    """Counted from the account's first place."""
    place_starts: NDArray[np.int64]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    set_aside: Counter[str]


class Thinned(NamedTuple):
    """Account `a` owns `rows[starts[a]:starts[a + 1]]`, in time order."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    posts: NDArray[np.int32]
    xyz: NDArray[np.float64]


def thin_points(points: Points, *, drop_tracks: bool) -> Thinned:
    """Put each account's usable points in time order, and keep one for each visit."""
    xyz = to_xyz_m(points.lat, points.lon)
    return Thinned(
        *_thin_all(points.starts, points.order, points.usable, points.seconds, xyz, drop_tracks), xyz
    )


def find_visits(points: Points) -> Visits:
    """Visits to places of about 100 m, leaving out GPS tracks and trips."""
    thinned = thin_points(points, drop_tracks=True)
    places, place_starts, centres = _cluster_all(thinned.starts, thinned.rows, thinned.xyz)
    visits = as_visits(points, thinned, places, place_starts, centres)
    on_trip = on_trips(visits.starts, visits.hours, places, place_starts, centres)
    return _without_trips(visits, on_trip) if on_trip.any() else visits


def _without_trips(visits: Visits, on_trip: NDArray[np.bool_]) -> Visits:
    first_place = np.repeat(visits.place_starts[:-1], np.diff(visits.starts))
    kept = ~on_trip[first_place + visits.places]
    new_number = np.append(0, np.cumsum(~on_trip))
    return Visits(
        visits.users,
        np.append(0, kept.cumsum())[visits.starts],
        visits.hours[kept],
        visits.posts[kept],
        (new_number[first_place + visits.places] - new_number[first_place])[kept].astype(np.int32),
        new_number[visits.place_starts],
        visits.lat[~on_trip],
        visits.lon[~on_trip],
        visits.set_aside + Counter({"on a trip of over 100 km": int(visits.posts[~kept].sum())}),
    )


def as_visits(
    points: Points,
    thinned: Thinned,
    places: NDArray[np.int32],
    place_starts: NDArray[np.int64],
    centres: NDArray[np.float64],
) -> Visits:
    """Join thinned points to the places that some clustering found for them."""
    passing = int(np.count_nonzero(points.usable) - thinned.posts.sum())
    set_aside = points.set_aside + Counter({"in passing on a GPS track": passing})
    hours = (points.seconds[thinned.rows] // 3_600 - DAY_STARTS_AT).astype(np.int32)
    lat, lon = to_lat_lon(centres)
    return Visits(
        points.users, thinned.starts, hours, thinned.posts, places, place_starts, lat, lon, set_aside
    )


@kernel
def _thin_all(
    starts: NDArray[np.int64],
    order: NDArray[np.uint32],
    usable: NDArray[np.bool_],
    seconds: NDArray[np.int64],
    xyz: NDArray[np.float64],
    drop_tracks: bool,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]:
    kept_starts = np.zeros(len(starts), np.int64)
    kept, posts, count = np.empty(len(order), np.int64), np.empty(len(order), np.int32), 0
    for account in range(len(starts) - 1):
        own = order[starts[account] : starts[account + 1]]
        rows, keys, found = np.empty(len(own), np.int64), np.empty(len(own), np.int64), 0
        for row in own:
            if usable[row]:
                # Posts of one second are ordered by a scramble of their position, never by their row.
                scramble = int((xyz[row, 0] + 3 * xyz[row, 1] + 7 * xyz[row, 2]) * 1_000) & 0xFFFFFF
                rows[found], keys[found] = row, seconds[row] << 24 | scramble
                found += 1
        in_order = sort_order(keys[:found])
        for index in range(found):
            in_order[index] = rows[in_order[index]]
        visit_rows, visit_posts = thin(in_order, seconds, xyz, drop_tracks)
        for index in range(len(visit_rows)):
            kept[count], posts[count] = visit_rows[index], visit_posts[index]
            count += 1
        kept_starts[account + 1] = count
    return kept_starts, kept[:count], posts[:count]


@kernel
def _cluster_all(
    starts: NDArray[np.int64], rows: NDArray[np.int64], xyz: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.float64]]:
    places, place_starts = np.empty(len(rows), np.int32), np.zeros(len(starts), np.int64)
    centres, count = np.empty((len(rows), 3)), 0
    for account in range(len(starts) - 1):
        own_places, own_centres = density_peaks(rows[starts[account] : starts[account + 1]], xyz)
        for index, place in enumerate(own_places):
            places[starts[account] + index] = place
        for place in range(len(own_centres)):
            for axis in range(3):
                centres[count, axis] = own_centres[place, axis]
            count += 1
        place_starts[account + 1] = count
    return places, place_starts, centres[:count]
