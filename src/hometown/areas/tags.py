"""Where accounts say they were: exact points and place tags, and whether they were only visiting."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hometown.areas.gazetteer.locations import read_locations
from hometown.areas.gazetteer.places import TOWN, nearest_towns, places
from hometown.areas.indexing import matches
from hometown.core.arrays import Floats, Ints
from hometown.core.geo import distance_m, to_lat_lon, to_xyz_m
from hometown.io.posts.schema import PLACE_BOX

STAY_KM = 50
"""Spots this close count as one area."""
STEADY_DAYS = 3
"""Tags on fewer days than this may all be from one trip."""
# A wider box is a state or a country, whose centre is nowhere in particular.
_WIDEST_BOX_KM = 150
_LEAST_SHARE_OF_NAME = 0.7
_REMOTE_KM = 100
# Spots are compared by squares of the map, and only with an account's busiest ones.
_SQUARE_DEGREES, _MOST_SQUARES = 0.2, 20
_LONGEST_VISIT_DAYS, _LONGEST_VISIT_SHARE = 21, 0.25
# A corpus with this share of its tags around one point was cropped to a city, and holds its visitors too.
_CROPPED_SHARE, _CROPPED_KM, _CROPPED_ACCOUNTS = 0.9, 161, 20
_VISITORS_IF_CROPPED = 0.6


def tagged_spots(posts: pl.DataFrame) -> pl.DataFrame:
    """`row`, `lat`, `lon`, `days`, and the `first` and `last` day there. A day is shared among its tags.

    The posts have their account's `row` and their `hour`. One without an hour counts as a day of its own.
    """
    has_point, has_box = pl.col("lat").is_not_null(), pl.all_horizontal(pl.col(PLACE_BOX).is_not_null())
    posts = posts.select("row", "lat", "lon", "place_name", *PLACE_BOX, day=pl.col("hour") // 24)
    spots = pl.concat(
        part.select("row", "day", "lat", "lon")
        for part in (
            posts.filter(has_point),
            _box_centres(posts.filter(~has_point, has_box)),
            _named_towns(posts.filter(~has_point, ~has_box, pl.col("place_name").is_not_null())),
        )
    )
    days = pl.when(pl.col("day").is_null()).then(1.0).otherwise(1 / pl.len().over("row", "day"))
    rounded = spots.select("row", "day", pl.col("lat", "lon").round(3), days=days).group_by(
        "row", "lat", "lon"
    )
    summed = rounded.agg(pl.col("days").sum(), first=pl.col("day").min(), last=pl.col("day").max())
    return _without_passages(summed).sort("row", "lat", "lon")


def _without_passages(spots: pl.DataFrame) -> pl.DataFrame:
    """Less those far from any town, unless the account stays there. Most are from ships and planes."""
    if spots.is_empty():
        return spots
    squares = spots.select((pl.col("lat", "lon") / _SQUARE_DEGREES).round() * _SQUARE_DEGREES)
    distinct = squares.unique()
    remote = distinct.filter(nearest_towns(distinct["lat"], distinct["lon"])["km"] > _REMOTE_KM)
    if remote.is_empty():
        return spots
    is_remote = squares.to_struct().is_in(remote.to_struct().implode())
    days_there = pl.col("days").sum().over("row", pl.col("lat").round(), pl.col("lon").round())
    return spots.filter(~is_remote | (days_there >= STEADY_DAYS - 0.01))


def stays(spots: pl.DataFrame) -> pl.DataFrame:
    """For each account's `row`: its tagged `days`, their `span` in days, and the spot with most of them."""
    busiest = pl.col("lat", "lon").get(pl.col("days").arg_max())
    span = pl.col("last").max() - pl.col("first").min() + 1
    return spots.group_by("row", maintain_order=True).agg(pl.col("days").sum().round(3), busiest, span=span)


def summarise_tags(spots: pl.DataFrame) -> pl.DataFrame:
    """The `stays`, with what labelling and fitting ask of an account's spots.

    `usual_lat` and `usual_lon` are its median spot, and `share_near` the share of its days around that.
    `agreement` is the probability that two of its days were spent near each other, if it has several.
    """
    table = stays(spots)
    account, days = spots["row"].rle_id().to_numpy(), spots["days"].to_numpy()
    xyz = to_xyz_m(spots["lat"], spots["lon"])
    lat, lon = to_lat_lon(np.column_stack([_weighted_medians(axis, days, account) for axis in xyz.T]))
    is_near = np.linalg.norm(xyz - to_xyz_m(lat, lon)[account], axis=1) <= STAY_KM * 1000
    share_near = np.bincount(account, days * is_near) / np.bincount(account, days)
    table = table.with_columns(usual_lat=lat, usual_lon=lon, share_near=share_near)
    days_apart = pl.col("days") * (pl.col("days") - 1)
    agreement = pl.when(pl.col("days") > 1.5).then((pl.col("together") - pl.col("days")) / days_apart)
    return (
        table.join(_days_together(spots), on="row")
        .with_columns(agreement=agreement.clip(0, 1))
        .drop("together")
    )


def _weighted_medians(values: Floats, weights: Floats, group: Ints) -> Floats:
    """For groups 0, 1, ... that stand in that order."""
    order, total = np.lexsort([values, group]), np.bincount(group, weights)
    halfway = np.cumsum(total) - total / 2 - 1e-6
    return values[order[np.searchsorted(np.cumsum(weights[order]), halfway)]]


def _days_together(spots: pl.DataFrame) -> pl.DataFrame:
    """For each `row`, how many ordered pairs of its days lie `together`, each day with itself included."""
    days = pl.col("days")
    grouped = spots.group_by("row", (pl.col("lat", "lon") / _SQUARE_DEGREES).round() * _SQUARE_DEGREES)
    squares = grouped.agg(days.sum()).sort("row", "days", "lat", "lon")
    busiest = np.flatnonzero(squares["row"].ne_missing(squares["row"].shift(-_MOST_SQUARES)))
    one, other = matches(squares["row"][busiest], squares["row"])
    xyz, weight, other = to_xyz_m(squares["lat"], squares["lon"]), squares["days"].to_numpy(), busiest[other]
    is_near = np.linalg.norm(xyz[one] - xyz[other], axis=1) <= STAY_KM * 1000
    together = np.bincount(one, weight[one] * weight[other] * is_near, squares.height)
    return squares.select("row", together=together).group_by("row").sum()


class Away(NamedTuple):
    """The share of tagged days that are spent away from the home town."""

    usual: float = 0.2
    if_rare: float = 0.3
    """For accounts that tag on under `STEADY_DAYS`."""

    def rate(self, days: ArrayLike) -> Floats:
        """For accounts with so many tagged days."""
        return np.where(np.less(days, STEADY_DAYS - 0.01), self.if_rare, self.usual)


@dataclass(frozen=True)
class VisitorModel:
    """Tells visitors from residents, whose tagged days are spread over the whole corpus."""

    corpus_days: int = 0
    share: float = 0.0
    """Of the accounts with tags."""

    @classmethod
    def fit(cls, tags: pl.DataFrame, hours: pl.Series) -> Self:
        """Visitors are the accounts with brief `stays`, beyond as many as chance would give."""
        table = tags.drop_nulls("span")
        if table.is_empty():
            return cls()
        model = cls(int(np.ptp(hours.to_numpy() // 24)) + 1)
        several = table.filter(pl.col("days") > 1.5)
        brief, by_chance = model._is_brief(several).sum(), model._brief_by_chance(several).sum()
        share = (brief - by_chance - 2 * np.sqrt(by_chance + 1)) / (several.height - by_chance + 1)
        xyz = to_xyz_m(table["lat"], table["lon"])
        near = np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1) <= _CROPPED_KM * 1000
        least = (
            _VISITORS_IF_CROPPED if near.mean() >= _CROPPED_SHARE and len(near) >= _CROPPED_ACCOUNTS else 0.0
        )
        return cls(model.corpus_days, max(float(share), least))

    def probability(self, table: pl.DataFrame) -> Floats:
        """That each of the `stays` was a visit."""
        if not self.share:
            return np.zeros(table.height)
        as_resident = (1 - self.share) * self._brief_by_chance(table)
        return self._is_brief(table) * self.share / (self.share + as_resident)

    @property
    def _longest_visit(self) -> float:
        return max(min(_LONGEST_VISIT_DAYS, _LONGEST_VISIT_SHARE * self.corpus_days), 1)

    def _is_brief(self, table: pl.DataFrame) -> Floats:
        return (table["span"] <= self._longest_visit).fill_null(False).to_numpy().astype(float)

    def _brief_by_chance(self, table: pl.DataFrame) -> Floats:
        """The distribution of the range of so many days, drawn evenly from the corpus's."""
        days, part = table["days"].to_numpy().clip(min=1), self._longest_visit / self.corpus_days
        return days * part ** (days - 1) - (days - 1) * part**days


def _box_centres(posts: pl.DataFrame) -> pl.DataFrame:
    west, south, east, north = (posts[name].to_numpy() for name in PLACE_BOX)
    lat, lon = to_lat_lon(to_xyz_m(south, west) + to_xyz_m(north, east))
    # Opposite corners of a box that circles the globe can lie close together.
    width_m = distance_m(south, west, north, east) + np.where(east - west > 180, np.inf, 0)
    return posts.with_columns(lat=lat, lon=lon).filter(width_m <= _WIDEST_BOX_KM * 1000)


def _named_towns(posts: pl.DataFrame) -> pl.DataFrame:
    if posts.is_empty():
        return posts
    meant = read_locations(posts["place_name"].unique()).filter(pl.col("share") >= _LEAST_SHARE_OF_NAME)
    towns = meant.hstack(places().select("kind", "lat", "lon")[meant["place"]]).filter(kind=TOWN)
    return posts.drop("lat", "lon").join(towns, left_on="place_name", right_on="location")
