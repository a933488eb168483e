"""Each account's places, and its visits to them in time order."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import to_lat_lon
from hometown.core.kernels import kernel, natural, step
from hometown.places.clock import WEEK_HOURS
from hometown.places.clustering import density_peaks, within
from hometown.places.extent import Ground
from hometown.places.noise import count_gaps
from hometown.places.points import VISIT_S, Points, Thinned, thin_points

STAY_S = 9_000
"""An unbroken stay counts as one visit for each span of this length, however many posts it has."""

_PINNED_SHARE = 0.6

_FAR_M = 100_000.0
_LONGEST_TRIP_WEEKS = 5


class Steps(NamedTuple):
    """Row `i` is the step from visit `i` to visit `i + 1`."""

    in_account: Bools
    """Whether one account made both."""
    hours: NDArray[np.int32]
    is_move: Bools
    """To another place on the same day."""
    is_stay: Bools
    """To the same place on the same day."""


class PlaceVisits(NamedTuple):
    """Account `a` made visits `starts[a]:starts[a + 1]`, to places `place_starts[a]:place_starts[a + 1]`."""

    users: pl.Series
    starts: Ints
    hours: NDArray[np.int32]
    """As `clock.py` counts them."""
    posts: NDArray[np.int32]
    """How many posts the visit stands for."""
    places: NDArray[np.int32]
    """Counted from the account's first place."""
    place_starts: Ints
    lat: Floats
    lon: Floats
    exact_returns: NDArray[np.int32]
    """For each place, the visits whose point is that of the visit before to it, to the digit."""
    is_pinned: Bools
    """Whether most of a place's visits are at one exact point, which is then its centre."""
    set_aside: Counter[str]
    gaps: Ints | None = None
    """What `find_noise_m` needs of the posts."""
    ground: Ground | None = None
    """Where the places lay before any were left out."""
    presence: pl.DataFrame | None = None
    """From all the located posts, however vague."""
    tags: Ints | None = None
    """The keys of the points that the posts give as a tagged place's."""

    @property
    def place_accounts(self) -> Ints:
        """The account of each place."""
        return np.repeat(np.arange(len(self.users)), np.diff(self.place_starts))

    @property
    def place_indices(self) -> Ints:
        """Each visit's place, as an index among all accounts' places."""
        return np.repeat(self.place_starts[:-1], np.diff(self.starts)) + self.places

    def steps(self) -> Steps:
        """How each visit follows the one before it."""
        days, has_previous = self.hours // 24, np.ones(len(self.hours) + 1, bool)
        has_previous[self.starts] = False
        has_previous = has_previous[1:-1]
        same_day, same_place = (days[1:] == days[:-1]) & has_previous, self.places[1:] == self.places[:-1]
        return Steps(has_previous, np.diff(self.hours), same_day & ~same_place, same_day & same_place)

    def without(self, is_dropped: NDArray[np.bool_], reason: str) -> "PlaceVisits":
        """The same with some places left out, and their posts counted under a reason."""
        if not is_dropped.any():
            return self
        first_place = np.repeat(self.place_starts[:-1], np.diff(self.starts))
        places = first_place + self.places
        kept = ~is_dropped[places]
        new_number = np.append(0, np.cumsum(~is_dropped))
        return self._replace(
            starts=np.append(0, kept.cumsum())[self.starts],
            hours=self.hours[kept],
            posts=self.posts[kept],
            places=(new_number[places] - new_number[first_place])[kept].astype(np.int32),
            place_starts=new_number[self.place_starts],
            lat=self.lat[~is_dropped],
            lon=self.lon[~is_dropped],
            exact_returns=self.exact_returns[~is_dropped],
            is_pinned=self.is_pinned[~is_dropped],
            set_aside=self.set_aside + Counter({reason: int(self.posts[~kept].sum())}),
        )


def find_visits(points: Points, widening: float = 1.0) -> PlaceVisits:
    """Visits to places of about `widening` times 100 m, leaving out GPS tracks and trips."""
    thinned = thin_points(points, drop_tracks=True, widening=widening)
    places, place_starts, centres = _cluster_all(thinned.starts, thinned.rows, thinned.xyz)
    count, exact_returns, is_pinned = _join_stays(*thinned, places, place_starts, centres)
    joined = thinned._replace(hours=thinned.hours[:count], posts=thinned.posts[:count])
    visits = as_visits(points, joined, places[:count], place_starts, centres)
    centres *= widening
    on_trip = _on_trips(visits.starts, visits.hours, visits.places, place_starts, centres)
    visits = visits._replace(
        exact_returns=exact_returns,
        is_pinned=is_pinned,
        gaps=count_gaps(points.starts, thinned.xyz),
        ground=Ground.of(visits.lat, visits.lon),
    )
    return visits.without(on_trip, "on a trip of over 100 km")


def as_visits(
    points: Points, thinned: Thinned, places: NDArray[np.int32], place_starts: Ints, centres: Floats
) -> PlaceVisits:
    """Join thinned points to the places that some clustering found for them."""
    passing = len(points.rows) - int(thinned.posts.sum())
    set_aside = points.set_aside + Counter({"in passing on a GPS track": passing})
    per_place = (*to_lat_lon(centres), np.zeros(len(centres), np.int32), np.zeros(len(centres), bool))
    return PlaceVisits(
        points.users,
        thinned.starts,
        thinned.hours,
        thinned.posts,
        places,
        place_starts,
        *per_place,
        set_aside,
    )


@kernel
def _cluster_all(starts: Ints, rows: Ints, xyz: Floats) -> tuple[NDArray[np.int32], Ints, Floats]:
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


@kernel
def _join_stays(
    starts: Ints,
    rows: Ints,
    hours: NDArray[np.int32],
    posts: NDArray[np.int32],
    xyz: Floats,
    seconds: Ints,
    places: NDArray[np.int32],
    place_starts: Ints,
    centres: Floats,
) -> tuple[int, NDArray[np.int32], Bools]:
    """Join each visit to the last at its place, if that was within an hour or in the same unbroken stay.

    The arrays of visits are compacted in place. Returns how many remain, each place's exact returns, and
    whether it is pinned.
    """
    latest, visits = np.empty(len(centres), np.int64), np.zeros(len(centres), np.int32)
    exact_returns, pin = np.zeros(len(centres), np.int32), np.empty(len(centres), np.int64)
    lead = np.zeros(len(centres), np.int32)
    count = first = 0
    for account in range(len(starts) - 1):
        for visit in range(first, starts[account + 1]):
            place, row = natural(place_starts[account] + places[visit]), natural(rows[visit])
            if visits[place]:
                last = natural(latest[place])
                last_row = natural(rows[last])
                if seconds[row] - seconds[last_row] < (STAY_S if last == count - 1 else VISIT_S):
                    posts[last] += posts[visit]
                    continue
                if _is_same_point(xyz, row, last_row):
                    exact_returns[place] += 1
                    # A running majority vote (Boyer and Moore) finds the point that most returns are to.
                    pinned = pin[place] = pin[place] if lead[place] else row
                    lead[place] += 1 if _is_same_point(xyz, row, pinned) else -1
            rows[count], hours[count] = row, hours[visit]
            posts[count], places[count] = posts[visit], places[visit]
            latest[place] = count
            visits[place] += 1
            count += 1
        first, starts[account + 1] = starts[account + 1], count
    is_pinned = np.empty(len(centres), np.bool_)
    for place in range(len(centres)):
        is_pinned[place] = exact_returns[place] >= max(_PINNED_SHARE * (visits[place] - 1), 1)
        if is_pinned[place]:
            for axis in range(3):
                centres[place, axis] = xyz[pin[place], axis]
    return count, exact_returns, is_pinned


@step
def _is_same_point(xyz: Floats, row: int, other: int) -> bool:
    return within(xyz, row, xyz[other, 0], xyz[other, 1], xyz[other, 2], 0.0)


@kernel
def _on_trips(
    starts: Ints, hours: NDArray[np.int32], places: NDArray[np.int32], place_starts: Ints, centres: Floats
) -> NDArray[np.bool_]:
    """Mark the places that are far from the account's most lasting one, and seen in few weeks beside it.

    A holiday's burst of posts must not outweigh a quiet home.
    """
    weeks, last_week = np.zeros(len(centres), np.int64), np.empty(len(centres), np.int64)
    on_trip = np.zeros(len(centres), np.bool_)
    for account in range(len(starts) - 1):
        base = place_starts[account]
        if _stays_in_town(centres, base, place_starts[account + 1]):
            continue
        for visit in range(starts[account], starts[account + 1]):
            place, this_week = place_starts[account] + places[visit], hours[visit] // WEEK_HOURS
            weeks[place] += weeks[place] == 0 or last_week[place] != this_week
            last_week[place] = this_week
            if weeks[place] > weeks[base]:
                base = place
        for place in range(place_starts[account], place_starts[account + 1]):
            if weeks[place] <= _LONGEST_TRIP_WEEKS and 2 * weeks[place] < weeks[base]:
                x, y, z = centres[base, 0], centres[base, 1], centres[base, 2]
                on_trip[place] = not within(centres, place, x, y, z, _FAR_M)
    return on_trip


@step
def _stays_in_town(centres: Floats, first: int, end: int) -> bool:
    near = True
    for place in range(first + 1, end):
        near &= within(centres, place, centres[first, 0], centres[first, 1], centres[first, 2], _FAR_M / 2)
    return near
