"""Every place of every account by DBSCAN, with the ten features of the cascade paper's Table II.

This module compiles kernels, so it is imported only once a published method runs.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import distance_m
from hometown.core.kernels import kernel, step
from hometown.io.posts.statistics import ReadStatistics
from hometown.places.clock import DAY_STARTS_AT, IS_NIGHT, WEEK_HOURS
from hometown.places.clustering import PLACE_RADIUS_M, pool, sort_order, window, within
from hometown.places.features import PlaceCounts
from hometown.places.points import points_by_account, thin_points
from hometown.places.visits import as_visits

_MIDNIGHT_TO_SEVEN = [(clock - DAY_STARTS_AT) % 24 for clock in range(7)]

DAMPING = 0.85
_PAGERANK_TOLERANCE = 1e-7


class DescribedPlaces(NamedTuple):
    """What the published methods know of one partition."""

    accounts: pl.DataFrame
    """`user` and its count of `visits`, even if that is 0."""
    places: pl.DataFrame
    """`user`, `lat`, `lon`, the `FEATURES`, and the shares that the rules go by."""
    statistics: ReadStatistics


def describe_places(posts: pl.DataFrame) -> DescribedPlaces:
    """Thin the posts, cluster them and describe the clusters, as Kavak et al. (2018) do."""
    points = points_by_account(posts)
    thinned = thin_points(points, drop_tracks=False)
    visits = as_visits(points, thinned, *dbscan(thinned.starts, thinned.rows, thinned.xyz))
    counts = PlaceCounts(visits, most_places=len(visits.lat))
    raw, night_posts = counts.raw, visits.posts * IS_NIGHT[visits.hours % WEEK_HOURS]
    ranks = _pageranks(visits.starts, visits.steps().is_move, visits.places, visits.place_starts)
    ranks = ranks[:, raw.places].astype(np.float32)
    places = pl.DataFrame(
        {
            "user": visits.users.gather(counts.accounts),
            "lat": visits.lat[raw.places],
            "lon": visits.lon[raw.places],
            **_counted_features(counts),
            "pagerank": ranks[0],
            "reverse_pagerank": ranks[1],
            "post_share": _share_of(visits.posts, counts),
            "night_post_share": _share_of(night_posts, counts),
            "office_share": counts.share("office_visits"),
            "day_share": counts.share("days"),
        }
    )
    with_most = np.flatnonzero(counts.here("visits") == counts.best(counts.here("visits")))
    most_visited = places[with_most[np.searchsorted(with_most, raw.starts[counts.accounts])]]  # the first
    away_m = distance_m(places["lat"], places["lon"], most_visited["lat"], most_visited["lon"])
    return DescribedPlaces(
        pl.DataFrame({"user": visits.users, "visits": np.diff(visits.starts)}),
        places.with_columns(distance_from_most_visited_m=away_m.astype(np.float32)),
        ReadStatistics(posts.height, visits.set_aside),
    )


def _share_of(posts: NDArray[np.int32], counts: PlaceCounts) -> NDArray[np.float32]:
    here = counts.count_among(slice(None), posts)
    return np.divide(here, np.maximum(counts.sum(here), 1), dtype=np.float32)


def _counted_features(counts: PlaceCounts) -> dict[str, NDArray[np.float32]]:
    after_midnight = counts.here("by_hour")[_MIDNIGHT_TO_SEVEN].sum(axis=0)
    return {
        "check_in_ratio": counts.share("visits"),
        "daily_check_in_rate": counts.total("visits") / counts.of_account(counts.raw.days_spanned),
        "end_of_day_ratio": counts.share("day_ends"),
        "end_of_inactive_day_ratio": counts.share("weekend_day_ends"),
        "midnight_ratio": after_midnight / np.maximum(counts.sum(after_midnight), 1),
        "check_ins": counts.here("visits"),
        "account_check_ins": counts.total("visits"),
    }


@kernel
def dbscan(starts: Ints, rows: Ints, xyz: Floats) -> tuple[NDArray[np.int32], Ints, Floats]:
    """Exact DBSCAN at 100 m with `min_samples=1`: points are one place if short hops join them.

    It clusters each account's `rows[starts[a]:starts[a + 1]]`.
    Returns each row's place, counted from its account's first; where each account's places start; and
    the sum of each place's positions, which points at their mean.
    """
    places, place_starts = np.empty(len(rows), np.int32), np.zeros(len(starts), np.int64)
    sums, count = np.zeros((len(rows), 3)), 0
    for account in range(len(starts) - 1):
        own = rows[starts[account] : starts[account + 1]]
        cube_of, means, weights, sweep = pool(own, xyz)
        parents = _link_cubes(own, xyz, cube_of, means, weights, sweep)
        place_of = np.zeros(len(parents), np.int64)
        for index, row in enumerate(own):
            root = _root(parents, cube_of[index])
            if not place_of[root]:
                count += 1
                place_of[root] = count
            places[starts[account] + index] = place_of[root] - 1 - place_starts[account]
            for axis in range(3):
                sums[place_of[root] - 1, axis] += xyz[row, axis]
        place_starts[account + 1] = count
    return places, place_starts, sums[:count]


@step
def _link_cubes(rows: Ints, xyz: Floats, cube_of: Ints, means: Floats, weights: Ints, sweep: Ints) -> Ints:
    """Union-find over the cubes. A cube is under 100 m across, so its own points are already joined."""
    members, firsts, parents = sort_order(cube_of), np.zeros(len(means) + 1, np.int64), weights.copy()
    for cube in range(len(means)):
        firsts[cube + 1], parents[cube] = firsts[cube] + weights[cube], cube
    spread_m, widest_m = np.zeros(len(means)), 0.0
    for index in range(len(rows)):
        cube, row = cube_of[members[index]], rows[members[index]]
        members[index], square = row, 0.0
        for axis in range(3):
            square += (xyz[row, axis] - means[cube, axis]) ** 2
        spread_m[cube] = max(spread_m[cube], square**0.5)
        widest_m = max(widest_m, spread_m[cube])
    for cube in range(len(means)):
        x, y, z = means[cube, 0], means[cube, 1], means[cube, 2]
        reach_m = PLACE_RADIUS_M + spread_m[cube]
        for other in range(cube + 1, window(sweep, cube, reach_m + widest_m)[1]):
            if not within(means, other, x, y, z, reach_m + spread_m[other]):
                continue
            root, other_root = _root(parents, cube), _root(parents, other)
            ours, theirs = (
                members[firsts[cube] : firsts[cube + 1]],
                members[firsts[other] : firsts[other + 1]],
            )
            if root != other_root and _touch(xyz, ours, theirs, x, y, z, reach_m):
                parents[other_root] = root
    return parents


@step
def _touch(xyz: Floats, ours: Ints, theirs: Ints, x: float, y: float, z: float, reach_m: float) -> bool:
    """Whether two cubes hold points within 100 m of each other. Ours reach this far from (x, y, z)."""
    for their in theirs:
        if within(xyz, their, x, y, z, reach_m):
            for our in ours:
                if within(xyz, our, xyz[their, 0], xyz[their, 1], xyz[their, 2], PLACE_RADIUS_M):
                    return True
    return False


@step
def _root(parents: Ints, cube: int) -> int:
    while parents[cube] != cube:
        parents[cube] = parents[parents[cube]]
        cube = parents[cube]
    return cube


@kernel
def _pageranks(starts: Ints, is_move: Bools, places: NDArray[np.int32], place_starts: Ints) -> Floats:
    """Two rows: each place's PageRank over its account's moves, and the same with the moves reversed."""
    ranks = np.zeros((2, place_starts[-1]))
    sources, targets = np.empty(len(places), np.int64), np.empty(len(places), np.int64)
    for account in range(len(starts) - 1):
        moves, first, end = 0, place_starts[account], place_starts[account + 1]
        for visit in range(starts[account] + 1, starts[account + 1]):
            if is_move[visit - 1]:
                sources[moves], targets[moves] = places[visit - 1], places[visit]
                moves += 1
        _solve_pagerank(sources[:moves], targets[:moves], ranks[0, first:end])
        _solve_pagerank(targets[:moves], sources[:moves], ranks[1, first:end])
    return ranks


@step
def _solve_pagerank(sources: Ints, targets: Ints, rank: Floats) -> None:
    """Fill in weighted PageRank, a move counting once each time it is listed.

    Solves rank = 1 + damping × inflow and scales the result to sum to 1, which equals
    spreading the rank of places with no way out evenly.
    """
    ways_out, sent, change = np.zeros(len(rank)), np.zeros(len(sources)), np.inf
    for source in sources:
        ways_out[source] += 1
    while change > _PAGERANK_TOLERANCE * len(rank):
        change = 0.0
        for move, source in enumerate(sources):
            flow = DAMPING * (1 + rank[source]) / ways_out[source]
            rank[targets[move]] += flow - sent[move]
            change += flow - sent[move]
            sent[move] = flow
    total = len(rank) + sum(rank)  # NumPy's own sum would make Numba load SciPy
    for place in range(len(rank)):
        rank[place] = (1 + rank[place]) / total
