"""The accounts that are followed through an event, and on which days each was seen at home or away.

The days before the event are split. The earlier ones choose the homes, and the later ones show what is usual:
on the days that chose it, a home is seen too often.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.errors import InputError
from hometown.core.geo import distance_m
from hometown.core.partitions import Partitions
from hometown.counts.assignment import UNPLACED, Assignment, evidence
from hometown.counts.events.days import covered_days, dated, days_off
from hometown.counts.locators import GivenHomes, Located, require_residents
from hometown.counts.periods import Period
from hometown.counts.relocation import of_accounts_in, settled_homes
from hometown.counts.run import Run
from hometown.io.posts.radii import BOX_CENTRE, TOWN_RADIUS_M, VENUE_RADIUS_M
from hometown.io.posts.schema import LOCAL_TIME
from hometown.report.publication import DaysOff

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_USUAL_DAYS, FEWEST_DAYS_BEFORE = 21, 7
_FEWEST_USUAL_DAYS = 3

_TO_CORNER = 1.5
"""No part of a tag's box is further from its centre than this many radii."""
_WIDEST_TOWN_M, _WIDEST_HOME_TOWN_M = 15_000, 50_000
_TOWN_DEGREES = 0.05


@dataclass(frozen=True)
class Cohort:
    """Days are counted from the event."""

    event: date
    days: Ints
    """Those that the corpus covers: the usual ones before the event, and the later ones."""
    gaps: list[date]
    """The days among and next to those that it covers only in part."""
    days_off: DaysOff
    homes: Assignment
    """With the zones that are too small to show pooled."""
    sightings: pl.DataFrame
    """For each `account` and place of a `day` in `days`: the hours with a post `near` home and `far` from it.
    Where there are only far ones from the event on, the furthest's `km`, `lat`, `lon` and `radius_m`."""
    reach_km: pl.Series
    """For each account that was seen, how far from home a post must be to be far."""

    @property
    def is_usual(self) -> Bools:
        return self.days < 0

    @cached_property
    def zones(self) -> Ints:
        return np.unique(self.homes.rows["zone"])

    @cached_property
    def members(self) -> "csr_array":
        """A row of the accounts' probabilities for each of the `zones`, and a last one for all together."""
        from scipy.sparse import csr_array, vstack

        rows = self.homes.rows
        where = np.searchsorted(self.zones, rows["zone"]), rows["account"].to_numpy()
        table = csr_array((rows["probability"].to_numpy(), where), (len(self.zones), len(self.homes.users)))
        return vstack([table, csr_array(table.sum(axis=0)[None])], format="csr")

    def by_zone(self, by_account: "csr_array") -> Floats:
        """A table's rows added up as the `members` say."""
        return (self.members @ by_account).toarray()

    def by_day(self, values: Any) -> "csr_array":
        """A value for each sighting, as a table of accounts by days."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(values := np.asarray(values, float))
        where = tuple(self.sightings[name].to_numpy()[rows] for name in ("account", "day"))
        return csr_array((values[rows], where), (len(self.homes.users), len(self.days)))


def follow_cohort(run: Run, event: date, until: date | None, km: float, *, with_places: bool) -> Cohort:
    """Choose the homes, and follow their accounts.

    Args:
        run: With the posts' points and tags.
        event: The first day on which people may have left.
        until: The last day to follow them, if not the corpus's.
        km: How far from an exact home an exact point must be to be far.
        with_places: Whether the sightings say where the accounts were when away.
    """
    run.require_days_round(event, 1)
    request, (active, days) = run.request, covered_days(run.corpus.posts, event)
    is_given = isinstance(request.locator, GivenHomes)
    usual = _usual_days(active[active < 0], days[days < 0], homes_given=is_given)
    last = ((min(until, run.last_day) if until else run.last_day) - event).days
    days = days[(days >= usual[0]) & (days <= last)]
    if days[-1] < 0:
        raise InputError(f"The posts cover no whole day from {event} on.")
    homes = _find_homes(run, date.max if is_given else event + timedelta(int(usual[0])), km)
    accounts = Assignment.of(homes.with_columns(is_evidence=True), by_city=False)
    accounts = accounts.pooled(request.publisher.shown(evidence(accounts.rows, "zone")))
    points = homes.select("user", "lat", "lon", "radius_m").unique("user")
    points = points.join(accounts.users.to_frame().with_row_index("account"), on="user")
    step = partial(_sightings, points, dated(days, event), 1_000 * km, event if with_places else None)
    sightings, reaches = map(
        pl.concat, zip(*run.corpus.posts.map(step, label="Following the cohort"), strict=True)
    )
    middle = (
        points.sort("lon", "lat").select("lat", "lon").row(points.height // 2) if points.height else (0, 0)
    )
    gaps = dated(np.setdiff1d(np.arange(usual[0], min(days[-1] + 1, last) + 1), days), event)
    calendar = days_off(*middle, *dated(days[[0, -1]], event))
    return Cohort(event, days, gaps, calendar, accounts, sightings, reaches)


def _usual_days(active: Ints, whole: Ints, *, homes_given: bool) -> Ints:
    """The whole days of the later half, and no fewer than it takes. A part of a day can still show a home."""
    if len(active) < FEWEST_DAYS_BEFORE and not homes_given:
        raise InputError(
            f"The posts cover {len(active)} earlier days, and it takes {FEWEST_DAYS_BEFORE} days before "
            "--event to tell where the accounts live and how often they are away. Give earlier posts."
        )
    if not homes_given:
        whole = whole[whole >= active[2]]
        whole = whole[-max(int((whole >= active[len(active) // 2]).sum()), _FEWEST_USUAL_DAYS) :]
    if len(whole) < _FEWEST_USUAL_DAYS:
        raise InputError(
            f"It takes {_FEWEST_USUAL_DAYS} days shortly before --event, with no gap in collection, to "
            "tell how often the accounts are usually away. Give earlier posts."
        )
    return whole[-MOST_USUAL_DAYS:]


def _find_homes(run: Run, end: date, km: float) -> pl.DataFrame:
    """From the posts before `end`: `user`, `lat`, `lon`, `radius_m`, and zones' `key` and `probability`."""
    posts, zones = run.corpus.posts.view(Period("before", date.min, end).posts), run.request.zones
    is_given, towns = isinstance(run.request.locator, GivenHomes), []
    if not is_given:
        found = run.of_members(_home_towns(posts, 1_000 * km))
        keys = pl.Series(zones.locate(found["lat"].to_numpy(), found["lon"].to_numpy()))
        key = pl.when(2 * pl.col("radius_m") <= zones.width_m).then(keys).otherwise(UNPLACED)
        towns = [found.with_columns(key=key.cast(pl.Int64), probability=1.0)] * bool(found.height)
    exact = []
    try:
        if is_given or run.corpus.filled["lat"]:
            places = run.of_members(run.locate(posts, remark=", when placing homes").places)
            places = places.filter(pl.coalesce(pl.col("^visits$"), 1) > 0)
            exact = [settled_homes(places, 1_000 * km).with_columns(radius_m=0.0).drop("certainty")]
    except InputError:  # the points show no homes, as venues alone do not
        if not towns:
            raise
    towns = [found.join(exact[0], on="user", how="anti") if exact else found for found in towns]
    if not exact and not towns:
        raise InputError(f"No account has the same town on two days before {end}. Give earlier posts.")
    homes = pl.concat([*exact, *towns], how="diagonal_relaxed").sort("user", "key")
    if homes.height:
        require_residents(Located(homes, run.unused))
    return homes


def _located(posts: pl.DataFrame) -> pl.LazyFrame:
    """`user`, the `time`, the point or a tag's centre, and a `radius_m` that is 0 for an exact point."""
    has_tags, stated = "place_west" in posts.columns, [pl.col("radius_m")] * ("radius_m" in posts.columns)
    centre = [pl.coalesce(axis, at) if has_tags else pl.col(axis) for axis, at in BOX_CENTRE.items()]
    radius_m = pl.coalesce(*stated, pl.when(pl.col("lat").is_null()).then(TOWN_RADIUS_M).otherwise(0.0))
    return (
        posts.lazy()
        .filter(~pl.col("bot"))
        .select("user", *centre, time=LOCAL_TIME, radius_m=radius_m)
        .drop_nulls()
    )


def _apart_m(pairs: pl.DataFrame) -> pl.Series:
    return pl.Series(distance_m(*pairs["lat", "lon", "lat_home", "lon_home"]))


def _home_towns(posts: Partitions, reach_m: float) -> pl.DataFrame:
    return pl.concat(posts.map(partial(_towns, reach_m), label="Finding home towns")).sort("user")


def _towns(reach_m: float, posts: pl.DataFrame) -> pl.DataFrame:
    """For each account that tags places: the town where it was on most of its days, and on two or more."""
    if "radius_m" not in posts.columns and "place_west" not in posts.columns:
        posts = posts.clear()
    time, radius_m, days = pl.col("time"), pl.col("radius_m"), pl.col("time").dt.date()
    towns_posts = _located(posts).filter(radius_m <= _WIDEST_HOME_TOWN_M)
    points = towns_posts.filter((radius_m >= VENUE_RADIUS_M).any().over("user")).collect()
    is_at_work = (time.dt.weekday() <= 5) & time.dt.hour().is_between(9, 16)
    cells = points.group_by("user", (pl.col("lat", "lon") // _TOWN_DEGREES).name.suffix("_cell")).agg(
        pl.col("lat", "lon").median(),
        radius_m.median().clip(TOWN_RADIUS_M),
        score=days.n_unique() + days.filter(~is_at_work).n_unique(),
    )
    towns = (
        cells.sort("score", "lat", "lon").unique("user", keep="last").select("user", "lat", "lon", "radius_m")
    )
    pairs = points.join(towns, on="user", suffix="_home")
    pairs = pairs.with_columns(near=_apart_m(pairs) <= reach_m + _TO_CORNER * pairs["radius_m_home"])
    seen = pairs.group_by("user").agg(there=days.filter("near").n_unique(), days=days.n_unique())
    return towns.join(
        seen.filter(pl.col("there") >= 2, 2 * pl.col("there") > pl.col("days")), on="user", how="semi"
    )


def _sightings(
    homes: pl.DataFrame, days: list[date], least_m: float, places_from: date | None, posts: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """An account that ever tags its town is measured at that scale on all days, so that they compare."""
    calendar = pl.LazyFrame({"date": days}).with_row_index("day")
    on_days = _located(posts).with_columns(date=pl.col("time").dt.date()).join(calendar, on="date")
    points = on_days.join(of_accounts_in(posts, homes).lazy(), on="user", suffix="_home").collect()
    apart_m, radius_m, own_m = pl.col("apart_m"), pl.col("radius_m"), pl.col("radius_m_home")
    may_be_near = apart_m <= least_m + 2 * radius_m
    # A county or a state that may hold the home says nothing.
    points = points.with_columns(apart_m=_apart_m(points)).filter(
        ~may_be_near | (radius_m <= own_m.clip(_WIDEST_TOWN_M))
    )
    scale_m = pl.max_horizontal(own_m, radius_m * (may_be_near & (radius_m >= VENUE_RADIUS_M)))
    points = points.with_columns(reach_m=least_m + _TO_CORNER * scale_m.max().over("account"))
    hours = points.group_by("account", "day", pl.col("time").dt.hour()).agg(
        near=(apart_m <= pl.col("reach_m")).any()
    )
    seen = hours.group_by("account", "day").agg(pl.col("near").sum(), far=(~pl.col("near")).sum())
    seen = seen.cast({"near": pl.UInt8, "far": pl.UInt8})
    if places_from:
        furthest = points.filter(apart_m > pl.col("reach_m"), pl.col("date") >= places_from).sort(
            "apart_m", "lat"
        )
        furthest = furthest.unique(["account", "day"], keep="last")
        places = furthest.select("account", "day", "lat", "lon", "radius_m", km=apart_m / 1_000)
        seen = seen.join(places, on=["account", "day"], how="left")
    return seen, points.group_by("account").agg(pl.col("reach_m").first() / 1_000)["reach_m"]
