"""A partition's usable points: grouped by account, put in time order, and thinned to one for each visit."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import EARTH_RADIUS_M
from hometown.core.kernels import kernel, natural, step
from hometown.io.posts.radii import BOX_CENTRE, VENUE_RADIUS_M
from hometown.io.posts.schema import DURATION, LOCAL_TIME
from hometown.places.clock import HOUR_OF_1970
from hometown.places.clustering import PLACE_RADIUS_M, sort_order, within

_HAS_POINT = pl.col("lat").is_not_null()
_UNUSABLE = {
    "no exact point": ~_HAS_POINT,
    "no time": pl.col(LOCAL_TIME).is_null(),
    "from a bot, a feed or an advert app": pl.col("bot"),
}

_WIDEST_TAG_M = 50_000
_LONGEST_STAY_HOURS = 14 * 24

VISIT_S = 3_600
TRACK_GAP_S = 300
TRACK_POSTS = 12

_WHOLE_DEGREES = np.radians(np.arange(-180, 181))
_SINES, _COSINES = np.sin(_WHOLE_DEGREES), np.cos(_WHOLE_DEGREES)


class Points(NamedTuple):
    """Account `a` made the posts `rows[starts[a]:starts[a + 1]]` of the other arrays, in any order."""

    users: pl.Series
    starts: Ints
    rows: NDArray[np.uint32]
    microseconds: Ints
    """On the poster's clock."""
    lat: Floats
    lon: Floats
    set_aside: Counter[str]


class Thinned(NamedTuple):
    """Account `a` made visits `starts[a]:starts[a + 1]`, in time order. A visit is at `xyz[rows[visit]]`."""

    starts: Ints
    rows: Ints
    hours: NDArray[np.int32]
    posts: NDArray[np.int32]
    xyz: Floats
    seconds: Ints
    """The time of each row of `xyz`."""


def points_by_account(posts: pl.DataFrame, scale_m: float = PLACE_RADIUS_M) -> Points:
    """Group the posts whose points are this fine by account. Every account is there, even one with none."""
    posts = with_stays_by_the_hour(posts)
    usable, set_aside = np.ones(posts.height, bool), Counter[str]()
    vague = {
        f"a point that may be over {scale_m:,.0f} m off": (pl.col("^radius_m$") > scale_m).fill_null(False)
    }
    for fault in posts.select(**_UNUSABLE, **vague):
        if fault.any():
            set_aside[fault.name] = int(np.count_nonzero(fault.to_numpy() & usable))
            usable &= ~fault.to_numpy()
    keys = posts["user"].hash().to_numpy().view(np.int64)
    first_rows, starts, rows = _group(keys, usable, np.zeros(2 << posts.height.bit_length(), np.uint32))
    columns = (posts[LOCAL_TIME].to_physical().fill_null(0), posts["lat"], posts["lon"])
    microseconds, lat, lon = (_read_only(column.to_numpy()) for column in columns)
    return Points(posts["user"].gather(first_rows), starts, rows, microseconds, lat, lon, set_aside)


def with_stays_by_the_hour(posts: pl.DataFrame) -> pl.DataFrame:
    """A row for each hour of a stay, and one for its end."""
    if DURATION not in posts.columns:
        return posts
    length = (
        pl.col(DURATION).fill_null(pl.duration()).clip(upper_bound=pl.duration(hours=_LONGEST_STAY_HOURS))
    )
    hours = (length.dt.total_seconds() + VISIT_S - 1) // VISIT_S
    posts = posts.with_columns(pl.int_ranges(hours + 1).alias("hour of stay")).explode("hour of stay")
    later = pl.min_horizontal(pl.duration(hours="hour of stay"), length)
    return posts.with_columns(pl.col(f"^(time|{LOCAL_TIME})$") + later).drop(DURATION, "hour of stay")


def vague_points(posts: pl.DataFrame, scale_m: float) -> tuple[pl.DataFrame | None, Ints]:
    """What the posts that are vaguer than a scale still tell.

    Returns:
        All the posts, with their place tag's centre if they have no point, or None if none is vague; and the
        keys of the points that stand for a tagged place.
    """
    radius, has_tags = pl.col("^radius_m$"), "place_west" in posts.columns and posts["place_west"].count() > 0
    if not has_tags and not posts.select(pl.any_horizontal(False, (radius > scale_m).any())).item():
        return None, np.empty(0, np.int64)
    is_tag = pl.any_horizontal(~_HAS_POINT, (radius > scale_m) & (radius >= VENUE_RADIUS_M))
    posts = posts.with_columns(is_tag=is_tag)
    if has_tags:
        is_town = pl.all_horizontal(BOX_CENTRE["lat"].abs() <= 90, radius.fill_null(0) <= _WIDEST_TAG_M)
        posts = posts.with_columns(
            pl.coalesce(axis, pl.when(is_town).then(at)) for axis, at in BOX_CENTRE.items()
        )
    tags = posts.filter("is_tag").select("lat", "lon").drop_nulls().unique()
    return posts.drop("radius_m", strict=False), point_keys(tags["lat"].to_numpy(), tags["lon"].to_numpy())


def point_keys(lat: Floats, lon: Floats) -> Ints:
    """One number for each point, to the seventh decimal. No round number lies where two keys meet."""
    north, east = ((1e7 * (axis + 180) + 0.6173).astype(np.int64) for axis in (lat, lon))
    return north << 32 | east


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """As Polars lends them. A copy is writable, and Numba would compile a kernel again for it."""
    values.flags.writeable = False
    return values


@kernel
def _group(keys: Ints, usable: Bools, slots: NDArray[np.uint32]) -> tuple[Ints, Ints, NDArray[np.uint32]]:
    """A counting sort by key, in a fifth of `group_by`'s time.

    Returns each key's first row, and where its rows start in a list of the usable rows.
    """
    first_rows, distinct = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    numbers, starts, accounts = np.empty(len(keys), np.uint32), np.empty(len(keys) + 1, np.int64), 0
    for row, key in enumerate(keys):
        slot = natural((key >> 24) & (len(slots) - 1))
        while slots[slot] and distinct[natural(slots[slot] - 1)] != key:
            slot = natural((slot + 1) & (len(slots) - 1))
        if not slots[slot]:
            first_rows[accounts], distinct[accounts], slots[slot] = row, key, accounts + 1
            accounts += 1
            starts[accounts] = 0
        numbers[row] = slots[slot]
        starts[slots[slot]] += usable[row]
    starts[0] = total = 0
    for number in range(1, accounts + 1):  # each moves on from its start to its end as the rows are listed
        starts[number], total = total, total + starts[number]
    rows = np.empty(total, np.uint32)
    for row in range(len(keys)):
        if usable[row]:
            rows[natural(starts[numbers[row]])] = row
            starts[numbers[row]] += 1
    return first_rows[:accounts], starts[: accounts + 1].copy(), rows


def thin_points(points: Points, *, drop_tracks: bool, widening: float = 1.0) -> Thinned:
    """Keep one point for each visit.

    As in Kavak et al. (2018), a post under an hour and 100 m from the last kept one joins it.
    With `drop_tracks`, the points that a GPS track only passes through are left out as well.
    `xyz` is in units of `widening` metres, which widens every radius that is applied to it.
    """
    seconds, xyz = _in_time_order(
        points.starts, points.rows, points.microseconds, points.lat, points.lon, EARTH_RADIUS_M / widening
    )
    return Thinned(*_thin(points.starts, seconds, xyz, drop_tracks), xyz, seconds)


@step
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """From the nearest whole degree and a short series: as exact as the library's, and five times as fast."""
    whole = natural(int(degrees + 180.5))
    rest = (degrees - (whole - 180)) * (np.pi / 180)
    square = rest * rest
    sine = rest * (1 - square * (1 / 6 - square * (1 / 120)))
    cosine = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    return _SINES[whole] * cosine + _COSINES[whole] * sine, _COSINES[whole] * cosine - _SINES[whole] * sine


@kernel
def _in_time_order(
    starts: Ints, rows: NDArray[np.uint32], microseconds: Ints, lat: Floats, lon: Floats, radius: float
) -> tuple[Ints, Floats]:
    seconds, xyz = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
    for point, row in enumerate(rows):  # nothing but loads, so that the processor waits for many at once
        seconds[point], xyz[point, 0], xyz[point, 1] = microseconds[row] // 1_000_000, lat[row], lon[row]
    for account in range(len(starts) - 1):
        first, end, in_order = natural(starts[account]), natural(starts[account + 1]), True
        for point in range(first + 1, end):
            in_order &= seconds[point - 1] < seconds[point]
        if not in_order:
            _sort_by_time(seconds[first:end], xyz[first:end])
    for point in range(len(rows)):
        (north, ring), (east, forward) = _sine_and_cosine(xyz[point, 0]), _sine_and_cosine(xyz[point, 1])
        xyz[point, 0], xyz[point, 1] = radius * ring * forward, radius * ring * east
        xyz[point, 2] = radius * north
    return seconds, xyz


@step
def _sort_by_time(seconds: Ints, degrees: Floats) -> None:
    """Posts of one second are ordered by a scramble of their position, never by their row."""
    keys, unsorted = np.empty(len(seconds), np.int64), degrees.copy()
    for row in range(len(keys)):
        scramble = int(degrees[row, 0] * 7_919_191_717 + degrees[row, 1] * 3_571_357_303)
        keys[row] = seconds[row] << 24 | scramble & 0xFFFFFF
    for rank, row in enumerate(sort_order(keys)):
        seconds[rank], degrees[rank, 0], degrees[rank, 1] = (
            keys[row] >> 24,
            unsorted[row, 0],
            unsorted[row, 1],
        )


@kernel
def _thin(
    starts: Ints, seconds: Ints, xyz: Floats, drop_tracks: bool
) -> tuple[Ints, Ints, NDArray[np.int32], NDArray[np.int32]]:
    kept_starts, rows, count = np.zeros(len(starts), np.int64), np.empty(len(seconds), np.int64), 0
    hours, posts = np.empty(len(seconds), np.int32), np.empty(len(seconds), np.int32)
    for account in range(len(starts) - 1):
        row = run_start = run_end = natural(starts[account])
        end = natural(starts[account + 1])
        while row < end:
            if row >= run_end:
                run_start, run_end = row, _end_of_run(seconds, row, end)
            after = row + 1
            while after < end and seconds[after] - seconds[row] < VISIT_S:
                if not within(xyz, after, xyz[row, 0], xyz[row, 1], xyz[row, 2], PLACE_RADIUS_M):
                    break
                after += 1
            inside_track = run_end - run_start >= TRACK_POSTS and run_start < row and after < run_end
            # Equal times all along are a coarse clock, not a track.
            inside_track &= seconds[run_end - 1] > seconds[run_start]
            if not (drop_tracks and inside_track and seconds[after] - seconds[row] <= 2 * TRACK_GAP_S):
                rows[count], posts[count] = row, after - row
                hours[count] = max(seconds[row] // 3_600 + HOUR_OF_1970, 0)
                count += 1
            row = after
        kept_starts[account + 1] = count
    return kept_starts, rows[:count], hours[:count], posts[:count]


@step
def _end_of_run(seconds: Ints, start: int, limit: int) -> int:
    """Where posts stop following each other within minutes."""
    end = start + 1
    while end < limit and seconds[end] - seconds[end - 1] <= TRACK_GAP_S:
        end += 1
    return end
