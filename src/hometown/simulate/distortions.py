"""What a collector, a network or its users do to a corpus, applied to one whose truth is known.

Each distortion takes a `KnownCorpus` and a random generator, and gives another, so any two can be chained.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
import shapely
from numpy.random import Generator

from hometown.core.geo import moved, to_xyz_m

_TIME = pl.col("local_time")


@dataclass(frozen=True)
class KnownCorpus:
    """Real or simulated posts, with the truth that a study of them should find."""

    posts: pl.DataFrame
    """`user`, `local_time`, and `lat` and `lon` or `text`. Other columns are carried along."""
    accounts: pl.DataFrame
    """`user`; the `lat`, `lon` and `zone` of its home; whether that home `is_labelled`; the `first` and
    `last` day on which the collector followed it; and a `value` that its posts carry."""
    zones: Mapping[str, Any]
    """Each zone's outline, by name."""
    event: date
    """The day that parts before from after, for changes in time."""

    @classmethod
    def of(cls, posts: pl.DataFrame, homes: pl.DataFrame, zones: Mapping[str, Any], rng: Generator) -> Self:
        """The corpus of the accounts that have a home in a zone. A third are labelled.

        Args:
            posts: As the field of that name.
            homes: `user`, `lat` and `lon`; and the `zone`, if the zones have no outlines.
            zones: As the field of that name.
            rng: Draws the labels, and the values round a mean that differs by zone.
        """
        homes = homes.select("user", "lat", "lon", "^zone$").join(posts, on="user", how="semi").sort("user")
        homes = (homes.with_columns(zone=zone_of(homes, zones)) if zones else homes).drop_nulls("zone")
        accounts = homes.with_columns(
            is_labelled=rng.random(homes.height) < 1 / 3,
            first=date.min,
            last=date.max,
            value=2 + zone_level(homes["zone"]) + rng.normal(0, 0.5, homes.height),
        )
        middle: Any = posts["local_time"].median()
        posts = posts.join(accounts, on="user", how="semi", maintain_order="left")
        return cls(posts, accounts, zones, middle.date().replace(day=1))

    def posts_of(self, accounts: pl.Expr) -> pl.Expr:
        """Whether a post is by one of these accounts."""
        return pl.col("user").is_in(self.accounts.filter(accounts)["user"].implode())

    def keeping(self, posts: pl.Expr) -> Self:
        """Only these posts, and the accounts that still have one."""
        kept = self.posts.filter(posts)
        return replace(self, posts=kept, accounts=self.accounts.filter(_is_in(kept["user"].unique())))

    def in_every_third_zone(self) -> pl.Expr:
        """Of accounts: the group that a distortion singles out. It holds the largest zone."""
        sizes = self.accounts["zone"].drop_nulls().value_counts().sort("count", "zone", descending=True)
        return pl.col("zone").is_in(sizes["zone"].gather_every(3).implode())


Distortion: TypeAlias = Callable[[KnownCorpus, Generator], KnownCorpus]
DISTORTIONS: dict[str, Distortion] = {}


def zone_of(points: pl.DataFrame, zones: Mapping[str, Any]) -> pl.Series:
    """The name of the zone that holds each point (`lat`, `lon`), or null."""
    lat, lon, found = points["lat"].to_numpy(), points["lon"].to_numpy(), np.full(points.height, len(zones))
    for number, outline in enumerate(zones.values()):
        found[shapely.contains_xy(outline, lon, lat)] = number
    return pl.Series("zone", [*zones, None], pl.String).gather(found)


def zone_level(zones: pl.Series) -> pl.Series:
    """From 0 to 1 in the order of the zones' names, which is unrelated to where they lie."""
    return (zones.rank("dense") - 1) / max(zones.n_unique() - 1, 1)


def _listed(distortion: Distortion) -> Distortion:
    DISTORTIONS[distortion.__name__] = distortion
    return distortion


def _is_in(users: pl.Series) -> pl.Expr:
    return pl.col("user").is_in(users.implode())


def _chance(rows: pl.DataFrame, rng: Generator) -> pl.Expr:
    return pl.lit(pl.Series(rng.random(rows.height)))


def _with_points(corpus: KnownCorpus, which: pl.Expr, lat: Any, lon: Any) -> KnownCorpus:
    points = {axis: pl.when(which).then(new).otherwise(axis) for axis, new in (("lat", lat), ("lon", lon))}
    return replace(corpus, posts=corpus.posts.with_columns(**points))


def _with_windows(corpus: KnownCorpus, accounts: pl.DataFrame) -> KnownCorpus:
    """Only the posts from each account's `first` to its `last` day."""
    windows = corpus.posts.join(accounts, on="user", how="left", maintain_order="left")
    is_followed = windows.select(_TIME.dt.date().is_between("first", "last")).to_series()
    return replace(corpus, accounts=accounts).keeping(pl.lit(is_followed))


@_listed
def favour_labels(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """The accounts of some zones reveal their home three times as often as the others."""
    often = pl.when(corpus.in_every_third_zone()).then(0.6).otherwise(0.2)
    accounts = corpus.accounts.with_columns(is_labelled=_chance(corpus.accounts, rng) < often)
    return replace(corpus, accounts=accounts)


@_listed
def neglect_labels(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """The accounts of the largest zone reveal their home a quarter as often as the others."""
    is_largest = pl.col("zone") == pl.col("zone").drop_nulls().mode().sort().first()
    is_labelled = _chance(corpus.accounts, rng) < pl.when(is_largest).then(0.1).otherwise(0.4)
    return replace(corpus, accounts=corpus.accounts.with_columns(is_labelled=is_labelled))


@_listed
def label_the_busy(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """The half of the accounts that writes most reveals its home five times as often."""
    sizes = corpus.posts.group_by("user").agg(
        size=pl.sum_horizontal(pl.len(), pl.col("^text$").str.len_chars().sum())
    )
    is_busy = _is_in(sizes.filter(pl.col("size") > pl.col("size").median())["user"])
    is_labelled = _chance(corpus.accounts, rng) < pl.when(is_busy).then(0.55).otherwise(0.11)
    return replace(corpus, accounts=corpus.accounts.with_columns(is_labelled=is_labelled))


@_listed
def crop_to_box(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Only the posts in a box round the half of the zones nearest the middle. Outsiders stay in."""
    middle = shapely.Point(corpus.accounts.select(pl.col("lon", "lat").median()).row(0))
    names = sorted(corpus.zones, key=lambda name: corpus.zones[name].centroid.distance(middle))
    zones = {name: corpus.zones[name] for name in names[: max(len(names) // 2, 2)]}
    west, south, east, north = shapely.total_bounds([*zones.values()])
    accounts = corpus.accounts.with_columns(pl.when(pl.col("zone").is_in([*zones])).then("zone"))
    is_inside = pl.col("lat").is_between(south, north) & pl.col("lon").is_between(west, east)
    return replace(corpus, accounts=accounts, zones=zones).keeping(is_inside)


@_listed
def thin_a_group(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """The accounts of some zones post a fifth as much."""
    is_thinned = corpus.posts_of(corpus.in_every_third_zone())
    return corpus.keeping(~is_thinned | (_chance(corpus.posts, rng) < 0.2))


@_listed
def fall_quiet(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """From the event on, the accounts of some zones post a fifth as much. They are still followed."""
    is_quiet = corpus.posts_of(corpus.in_every_third_zone()) & (_TIME.dt.date() >= corpus.event)
    return corpus.keeping(~is_quiet | (_chance(corpus.posts, rng) < 0.2))


@_listed
def cut_timelines(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Only each account's last 40 posts were collected."""
    starts = corpus.posts.group_by("user").agg(start=pl.when(pl.len() > 40).then(_TIME.top_k(40).min()))
    accounts = corpus.accounts.join(starts, on="user", how="left", maintain_order="left")
    first = pl.max_horizontal("first", pl.col("start").dt.date())
    return _with_windows(corpus, accounts.with_columns(first=first).drop("start"))


@_listed
def cut_days_short(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """On three days after the event, collection fails from 16:00."""
    day = (_TIME.dt.date() - corpus.event).dt.total_days()
    return corpus.keeping(~(day.is_between(1, 3) & (_TIME.dt.hour() >= 16)))


@_listed
def tag_the_town(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Three in ten posts made in town carry the town's own point."""
    lat, lon = corpus.accounts.select(pl.col("lat", "lon").median()).row(0)
    is_in_town = ((pl.col("lat") - lat).abs() < 0.15) & ((pl.col("lon") - lon).abs() < 0.15)
    return _with_points(corpus, is_in_town & (_chance(corpus.posts, rng) < 0.3), lat, lon)


@_listed
def replace_accounts(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """At the event, one sample of accounts gives way to another, with a different mix of zones."""
    is_later = _chance(corpus.accounts, rng) < pl.when(corpus.in_every_third_zone()).then(0.2).otherwise(0.7)
    accounts = corpus.accounts.with_columns(
        first=pl.when(is_later).then(corpus.event).otherwise("first"),
        last=pl.when(is_later).then("last").otherwise(corpus.event - timedelta(1)),
    )
    return _with_windows(corpus, accounts)


@_listed
def turn_accounts_over(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Half of the accounts come or go on a day of their own. Those of some zones go, and the others come."""
    days = corpus.posts["local_time"].dt.date()
    day = pl.when(_chance(corpus.accounts, rng) < 0.5).then(
        days.gather(rng.integers(len(days), size=corpus.accounts.height))
    )
    goes = corpus.in_every_third_zone()
    accounts = corpus.accounts.with_columns(
        first=pl.max_horizontal("first", pl.when(~goes).then(day)),
        last=pl.min_horizontal("last", pl.when(goes).then(day)),
    )
    return _with_windows(corpus, accounts)


@_listed
def shift_hours(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """In some zones, half of the accounts sleep by day and work by night."""
    works_nights = corpus.posts_of(corpus.in_every_third_zone() & (_chance(corpus.accounts, rng) < 0.5))
    return replace(corpus, posts=corpus.posts.with_columns(_TIME + pl.duration(hours=12 * works_nights)))


@_listed
def add_tourists(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """For each two residents, a tourist posts for five days as a resident of the largest zone does."""
    hosts = corpus.accounts.filter(pl.col("zone") == pl.col("zone").drop_nulls().mode().sort().first())
    hosts = hosts[rng.integers(hosts.height, size=corpus.accounts.height // 2)].with_columns(
        tourist=pl.format("tourist {}", pl.int_range(pl.len())), zone=None, is_labelled=False
    )
    times = corpus.posts["local_time"]
    arrivals = hosts.select("user", "tourist", arrival=times[rng.integers(len(times), size=hosts.height)])
    trips = corpus.posts.join(arrivals, on="user", maintain_order="left_right").filter(
        (_TIME - pl.col("arrival")).dt.total_days().is_between(0, 19)
    )
    day = pl.col("arrival").dt.date() + pl.duration(days=(_TIME - pl.col("arrival")).dt.total_days() // 4)
    trips = trips.with_columns(user="tourist", local_time=day.dt.combine(_TIME.dt.time()))
    posts, accounts = (
        pl.concat([own, more.select(own.columns)], how="vertical_relaxed")
        for own, more in ((corpus.posts, trips), (corpus.accounts, hosts.with_columns(user="tourist")))
    )
    return replace(corpus, posts=posts, accounts=accounts).keeping(pl.lit(True))


@_listed
def round_points(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Coordinates were cut to two decimals, which is about a kilometre."""
    return _with_points(corpus, pl.lit(True), pl.col("lat").round(2), pl.col("lon").round(2))


@_listed
def blur_points(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Every point was moved by some 50 m."""
    north_m, east_m = rng.normal(0, 50, (2, corpus.posts.height))
    lat, lon = moved(corpus.posts["lat"], corpus.posts["lon"], north_m=north_m, east_m=east_m)
    return _with_points(corpus, pl.lit(True), pl.Series(lat), pl.Series(lon))


@_listed
def snap_to_masts(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Every point is that of the nearest phone mast. Masts stand closer together where more people go."""
    from scipy.spatial import KDTree

    lat, lon = corpus.posts["lat"].to_numpy(), corpus.posts["lon"].to_numpy()
    cells = np.unique(np.column_stack([lat, lon]).round(2), axis=0)
    masts = np.vstack([cells, corpus.posts["lat", "lon"][rng.integers(len(lat), size=len(cells) // 4)]])
    masts = (masts + rng.uniform(-0.005, 0.005, masts.shape)).round(6)
    nearest = KDTree(to_xyz_m(*masts.T)).query(to_xyz_m(lat, lon))[1]
    return _with_points(corpus, pl.lit(True), *map(pl.Series, masts[nearest].T))


@_listed
def post_in_bursts(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """The accounts of some zones repeat half of their posts some minutes later."""
    is_repeated = corpus.posts_of(corpus.in_every_third_zone()) & (_chance(corpus.posts, rng) < 0.5)
    again = corpus.posts.filter(is_repeated)
    again = again.with_columns(_TIME + pl.duration(seconds=60 + 900 * _chance(again, rng)))
    return replace(corpus, posts=pl.concat([corpus.posts, again]))


@_listed
def heavy_tails(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """Values are lognormal, as counts of followers are."""
    value = pl.col("value") * rng.lognormal(0, 1.5, corpus.accounts.height)
    return replace(corpus, accounts=corpus.accounts.with_columns(value.abs()))


@_listed
def rare_values(corpus: KnownCorpus, rng: Generator) -> KnownCorpus:
    """All but one value in twenty are 0."""
    value = pl.col("value") * (_chance(corpus.accounts, rng) < 0.05)
    return replace(corpus, accounts=corpus.accounts.with_columns(value))
