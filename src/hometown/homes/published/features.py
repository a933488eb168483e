"""Every place of every account, with the ten features of the cascade paper's Table II."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import distance_m
from hometown.homes.published.dbscan import dbscan
from hometown.homes.published.method import best_rows
from hometown.homes.published.pagerank import pageranks
from hometown.io.posts.statistics import ReadStatistics
from hometown.places.clock import DAY_STARTS_AT, IS_NIGHT, WEEK_HOURS
from hometown.places.features import PlaceCounts
from hometown.places.points import points_by_account
from hometown.places.thinning import thin_points
from hometown.places.visits import as_visits

_MIDNIGHT_TO_SEVEN = [(clock - DAY_STARTS_AT) % 24 for clock in range(7)]


class Described(NamedTuple):
    """What the published methods know of one partition."""

    accounts: pl.DataFrame
    """`user` and its count of `visits`, even if that is 0."""
    places: pl.DataFrame
    """`user`, `lat`, `lon`, the `FEATURES`, and the shares that the rules go by."""
    statistics: ReadStatistics


def describe_places(posts: pl.DataFrame) -> Described:
    """Thin the posts, cluster them and describe the clusters, as Kavak et al. (2018) do."""
    points = points_by_account(posts)
    thinned = thin_points(points, drop_tracks=False)
    visits = as_visits(points, thinned, *dbscan(thinned.starts, thinned.rows, thinned.xyz))
    counts = PlaceCounts(visits, most_places=len(visits.lat))
    raw, night_posts = counts.raw, visits.posts * IS_NIGHT[visits.hours % WEEK_HOURS]
    ranks = pageranks(visits.starts, visits.steps().is_move, visits.places, visits.place_starts)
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
    most_visited = places[np.repeat(best_rows(places, places["check_ins"]), counts.sizes[counts.sizes > 0])]
    away_m = distance_m(places["lat"], places["lon"], most_visited["lat"], most_visited["lon"])
    return Described(
        pl.DataFrame({"user": visits.users, "visits": np.diff(visits.starts)}),
        places.with_columns(distance_from_most_visited_m=away_m.astype(np.float32)),
        ReadStatistics(posts.height, visits.set_aside),
    )


def _share_of(posts: NDArray[np.int32], counts: PlaceCounts) -> NDArray[np.float32]:
    here = counts.tally(slice(None), posts)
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
