"""Points that stand for a town or a venue, told apart from buildings where many people sleep.

Apps attach the same coordinates to every post from one town, so its centre looks like the home of all who
tag it. Check-ins at a block of flats share a point too. The difference is in what its users do elsewhere.
"""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Ints
from hometown.core.partitions import Held
from hometown.places.visitor_grid import KINDS, own_counts
from hometown.places.visits import PlaceVisits

SHARED_BY = 5
"""Fewer accounts on one exact point can be a household."""

_VENUE_ACCOUNTS, _VENUE_SLEEPER_SHARE = 50, 0.25
_NEARLY_ALL = 0.8
_OWN_HOME_NIGHTS = 10
_FEW_VISITS = 5


def find_place_tags(held: Held[PlaceVisits]) -> Ints:
    """The keys of the shared points at which accounts seem to sleep, but which are no building."""
    slept_at = np.unique(np.concatenate(list(held.map(_pinned_night_points, label="Finding shared points"))))
    if not slept_at.size:
        return slept_at
    used = np.concatenate(list(held.map(partial(_uses, slept_at), label="Finding shared points")))
    points, accounts = np.unique(used, return_counts=True)
    shared = pl.DataFrame({"point": points, "accounts": accounts}).filter(pl.col("accounts") >= SHARED_BY)
    if shared.is_empty():
        return slept_at[:0]
    votes = pl.concat(held.map(partial(_votes, shared["point"].to_numpy()), label="Judging shared points"))
    verdicts = (
        votes.group_by("point").agg(pl.col("is_tag").mean(), sleepers=pl.len()).join(shared, on="point")
    )
    is_venue = (pl.col("accounts") >= _VENUE_ACCOUNTS) & (
        pl.col("sleepers") < _VENUE_SLEEPER_SHARE * pl.col("accounts")
    )
    return verdicts.filter((pl.col("is_tag") > 0.5) | is_venue)["point"].sort().to_numpy()


def without_place_tags(visits: PlaceVisits, tags: Ints) -> PlaceVisits:
    """The visits, less those at the points that `find_place_tags` found."""
    if not tags.size:
        return visits
    return visits.without(
        np.isin(_point_keys(visits), tags), "a town's centre or a venue that many accounts tag"
    )


def _point_keys(visits: PlaceVisits, places: Ints | slice = slice(None)) -> Ints:
    lat, lon = (np.rint(1e7 * (axis[places] + 180)).astype(np.int64) for axis in (visits.lat, visits.lon))
    return lat << 32 | lon


def _place_counts(visits: PlaceVisits) -> dict[str, NDArray[np.int32]]:
    """The visitor grid's counts, with nights only at the places that are one exact point."""
    counts = dict(zip(KINDS, own_counts(visits).T, strict=True))
    return counts | {name: counts[name] * visits.is_pinned for name in ("sleepers", "night_visits")}


def _pinned_night_points(visits: PlaceVisits) -> Ints:
    if visits.exact_returns.max(initial=0) < 2:
        return np.empty(0, np.int64)
    counts = _place_counts(visits)
    is_slept_at = (counts["sleepers"] > 0) | (counts["night_visits"] >= _OWN_HOME_NIGHTS)
    return _point_keys(visits, np.flatnonzero(is_slept_at))


def _uses(points: Ints, visits: PlaceVisits) -> Ints:
    keys = _point_keys(visits)
    return keys[np.isin(keys, points)]


def _votes(shared: Ints, visits: PlaceVisits) -> pl.DataFrame:
    """For each account that seems to sleep at a shared point, whether its other posts belie that."""
    places = pl.DataFrame(
        {
            "account": visits.place_accounts,
            "point": _point_keys(visits),
            "exact_returns": visits.exact_returns,
            **_place_counts(visits),
        }
    ).with_columns(is_shared=pl.col("point").is_in(pl.Series(shared).implode()))
    is_voter = pl.col("is_shared") & (pl.col("sleepers") > 0)

    def total(column: pl.Expr) -> pl.Expr:
        return column.sum().over("account")

    def elsewhere(column: pl.Expr) -> pl.Expr:
        return column.filter(~pl.col("is_shared")).sum().over("account")

    share, office = pl.col("visits") / total(pl.col("visits")), pl.col("office_visits")
    tags_all_day = (office >= _FEW_VISITS) & (office / total(office) >= pl.max_horizontal(0.9 * share, 0.4))
    returns = elsewhere(pl.col("visits") - 1)
    has_gps_elsewhere = (returns >= _FEW_VISITS) & (elsewhere(pl.col("exact_returns")) < 0.2 * returns)
    has_own_home = elsewhere(pl.col("night_visits") >= _OWN_HOME_NIGHTS) > 0
    return (
        places.filter(is_voter.any().over("account"))
        .with_columns(is_tag=(share >= _NEARLY_ALL) | tags_all_day | has_gps_elsewhere | has_own_home)
        .filter(is_voter)
        .select("point", "is_tag")
    )
