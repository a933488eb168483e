"""Points that stand for a town, told apart from buildings and venues by how the accounts use them.

Apps attach the same coordinates to every post from one town, so its centre looks like the home of all who
tag it. Check-ins at a block of flats share a point too. But a building has hours of its own, and a town's
tag is used at any hour, for much of what its users post. A small network weighs that, and how many such
points are towns is estimated on each corpus.
"""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from hometown.core.arrays import Floats, Ints
from hometown.core.models import load_model
from hometown.core.network import estimate_share, probability_at, score
from hometown.core.partitions import Held, Partitions
from hometown.io.posts.radii import TOWN_RADIUS_M, as_place_tags
from hometown.places.points import point_keys, points_by_account
from hometown.places.visitor_grid import KINDS, own_counts
from hometown.places.visits import PlaceVisits, find_visits

BUNDLED = Path(__file__).with_name("town_tags.model")

_REGULAR_VISITS = 3
_USUAL_SHARE, _IMAGINED_POINTS = 0.15, 20
_CROWD = 30
_MOST_VISITS = 10
"""An account says no more of a point's hours than this many visits do."""


def find_town_tags(held: Held[PlaceVisits]) -> Ints:
    """The keys of the shared points that are likelier a town's than not."""
    points = describe_shared_points(held)
    if points.is_empty():
        return np.empty(0, np.int64)
    odds = score(load_model(BUNDLED), {column.name: column.to_numpy() for column in points})
    # Thousands of small venues say nothing of how many of the few crowded points are towns.
    is_crowded, is_town = points["regulars"].to_numpy() >= np.log1p(_CROWD), np.zeros(len(odds), bool)
    for rows in (is_crowded, ~is_crowded):
        share = estimate_share(odds[rows], _USUAL_SHARE, _IMAGINED_POINTS)
        is_town[rows] = probability_at(odds[rows], share) > 0.5
    return points["point"].to_numpy()[is_town]


def with_town_tags(posts: Partitions) -> Partitions:
    """The posts with a place tag for each point that stands for a town."""
    tags = find_town_tags(posts.hold(_visits, label="Finding places", share=0.5))
    return posts.view(partial(_as_tags, tags)) if tags.size else posts


def without_tags(visits: PlaceVisits, tags: Ints) -> PlaceVisits:
    """The visits, less those at some points."""
    if not tags.size:
        return visits
    return visits.without(
        np.isin(point_keys(visits.lat, visits.lon), tags), "at the point of a town or a place tag"
    )


def describe_shared_points(held: Held[PlaceVisits]) -> pl.DataFrame:
    """The `point` and features of each that several accounts use to the digit, one of them regularly."""
    regular = np.unique(np.concatenate(list(held.map(_regular_points, label="Finding shared points"))))
    if not regular.size:
        return pl.DataFrame()
    used = np.concatenate(list(held.map(partial(_uses, regular), label="Finding shared points")))
    points, accounts = np.unique(used, return_counts=True)
    if not (accounts > 1).any():
        return pl.DataFrame()
    uses = pl.concat(held.map(partial(_describe_uses, points[accounts > 1]), label="Judging shared points"))
    visits, every = pl.col("visits"), pl.col("all_visits")
    weight, share = visits.clip(upper_bound=_MOST_VISITS), (visits - 1) / (every + 2)

    def mean(value: pl.Expr) -> pl.Expr:
        return (weight * value).sum() / weight.sum()

    def beside_usual(kind: str) -> pl.Expr:
        expected = weight * (pl.col(f"all_{kind}") + 1) / (every + 4)
        return (((weight * pl.col(kind) / visits).sum() + 1) / (expected.sum() + 1)).log()

    office, night = beside_usual("office_visits"), beside_usual("night_visits")
    features = {
        "accounts": pl.len().log().clip(upper_bound=5),
        "weight": weight.sum().log().clip(upper_bound=6),
        "regulars": (visits >= _REGULAR_VISITS).sum().log1p().clip(upper_bound=4),
        "regular_share": (visits >= _REGULAR_VISITS).mean(),
        "owner_share": visits.max() / visits.sum(),
        "share": mean(share),
        "usual_share": share.mean(),
        "office": office,
        "night": night,
        "own_hours": (office**2 + night**2).sqrt(),
        "office_rate": mean(pl.col("office_visits") / visits),
        "night_rate": mean(pl.col("night_visits") / visits),
        "sleepers": mean(pl.col("sleepers")),
        "all_day": mean(pl.min_horizontal("office_visits", "night_visits") / (visits + 2)),
        "has_gps": mean(pl.col("inexact_returns") / (every + 2)),
    }
    # Rounded, so that the order in which the partitions came does not matter.
    return (
        uses.group_by("point")
        .agg(value.round(5).alias(name) for name, value in features.items())
        .sort("point")
    )


def _visits(posts: pl.DataFrame) -> PlaceVisits:
    return find_visits(points_by_account(posts))


def _as_tags(tags: Ints, posts: pl.DataFrame) -> pl.DataFrame:
    keys = point_keys(*(posts[axis].fill_null(0).to_numpy() for axis in ("lat", "lon")))
    is_tag = pl.lit(pl.Series(np.isin(keys, tags)))
    radius_m = pl.coalesce(pl.when(is_tag).then(TOWN_RADIUS_M), pl.col("^radius_m$"))
    return as_place_tags(posts.with_columns(radius_m=radius_m), is_tag)


def _regular_points(visits: PlaceVisits) -> Ints:
    is_regular = visits.is_pinned & (visits.exact_returns >= _REGULAR_VISITS - 1)
    return point_keys(visits.lat[is_regular], visits.lon[is_regular])


def _uses(points: Ints, visits: PlaceVisits) -> Ints:
    keys = point_keys(visits.lat, visits.lon)
    return keys[_is_among(keys, points)]


def _is_among(keys: Ints, points: Ints) -> Ints:
    return np.flatnonzero(pl.Series(keys).is_in(pl.Series(points).implode()).to_numpy())


def _describe_uses(points: Ints, visits: PlaceVisits) -> pl.DataFrame:
    """A row for each account at each of the points: its counts there, and those of `all_` its places."""
    keys, account = point_keys(visits.lat, visits.lon), visits.place_accounts
    rows, counts = _is_among(keys, points), dict(zip(KINDS, own_counts(visits).T, strict=True))

    def of_account(values: Ints) -> Floats:
        return np.bincount(account, values)[account[rows]].astype(float)

    kinds = ("visits", "office_visits", "night_visits")
    return pl.DataFrame(
        {"point": keys[rows], "inexact_returns": of_account(counts["visits"] - 1 - visits.exact_returns)}
        | {kind: counts[kind][rows] for kind in (*kinds, "sleepers")}
        | {f"all_{kind}": of_account(counts[kind]) for kind in kinds}
    )
